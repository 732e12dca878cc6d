#include "Emit/Naming.h"

#include "IR/Query.h"

#include <algorithm>
#include <ranges>
#include <utility>

namespace cuperf::emit {

using namespace ir;

const std::string &Naming::operator()(const Var &variable) {
  const auto [entry, isNew] = names_.try_emplace(variable, variable->name);
  if (isNew && variable->isGenerated && isTaken_(variable->name))
    rename(variable);
  given_.insert(entry->second);
  return entry->second;
}

void Naming::rename(const Var &variable) {
  std::string name;
  for (int number = 2; name.empty() || isTaken_(name) || given_.contains(name); ++number)
    name = concat(variable->name, number);
  given_.insert(names_[variable] = name);
}

void Naming::declare(const Var &variable) {
  const std::string name = (*this)(variable);
  for (size_t position = 0; position < visible_.size(); ++position)
    if (const Var &other = visible_[position];
        other != variable && !name.empty() && names_[other] == name &&
        (position >= scope_ || other->storage == Storage::Template)) {
      rename(variable);
      break;
    }
  visible_.push_back(variable);
}

void Naming::nameAll(const std::vector<Var> &parameters, const Ref &code) {
  visible_.clear();
  scope_ = 0;
  for (const Var &parameter : parameters)
    declare(parameter);
  visit(code, true);
}

void Naming::visit(const Ref &node, bool sharesScope) {
  if (!node)
    return;
  if (node->is(Kind::Variable))
    for (const Var &inner : visible_ | std::views::reverse) {
      if (inner == node->variable)
        break;
      if (names_[inner] == (*this)(node->variable))
        rename(inner);
    }
  if (node->is(Kind::Let)) {
    std::ranges::for_each(extentsOf(node->variable->type),
                          [&](const Ref &extent) { visit(extent); });
    declare(node->variable);
  }
  // A loop's or a lambda's body may not declare again what its head does.
  const bool hasHead = node->is(Kind::Loop) || node->is(Kind::Lambda);
  const bool opens = hasHead || (node->is(Kind::Block) && !sharesScope);
  const size_t outer = opens ? std::exchange(scope_, visible_.size()) : scope_;
  for (const Var &parameter : node->parameters)
    declare(parameter);
  for (const Refs *parts : {&node->mentions, &node->operands})
    for (const Ref &part : *parts)
      visit(part, hasHead);
  if (opens)
    visible_.resize(std::exchange(scope_, outer));
}

} // namespace cuperf::emit
