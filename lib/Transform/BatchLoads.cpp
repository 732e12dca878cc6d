#include "Transform/BatchLoads.h"

#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/Definitions.h"
#include "Transform/Simplify.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// What all parts may hold in registers together.
constexpr int64_t kMaxBatchBytes = 128;

bool isExit(const Ref &code) {
  const Refs statements = statementsOf(code);
  return statements.size() == 1 && statements[0]->is(Kind::Return) && !statements[0]->operand(0);
}

class Batcher {
public:
  Batcher(const Ref &body, const Var &part, const Ref &parts, Algebra &algebra)
      : algebra_(algebra), execution_(execute(body, algebra)),
        definitions_(body, execution_, false), part_(part), parts_(parts) {}

  /// The loads of the statements, with the definitions and guards that lead to them.
  Ref loadsIn(const Ref &code) {
    Refs taken;
    const Refs statements = statementsOf(code);
    for (const Ref &statement : statements) {
      const Ref &first = statement->operand(0);
      const bool isStore = statement->is(Kind::Evaluate) && first->is(Kind::Store);
      const bool isGuard = statement->is(Kind::If) && statement->name.empty() &&
                           !statement->operand(kElse) && definitions_.canRepeat(first);
      if (statement->is(Kind::Let) && definitions_.defines(statement->variable)) {
        taken.push_back(withComment(statement, ""));
      } else if (isGuard && isExit(statement->operand(kThen))) {
        taken.push_back(withComment(statement, ""));
        continue;
      } else if (isGuard && statement == statements.back()) {
        taken.push_back(ifThen(first, loadsIn(statement->operand(kThen))));
      } else if (isStore ? std::ranges::all_of(first->operands, isPure)
                         : (statement->is(Kind::Let) || statement->is(Kind::If)) && first &&
                               isPure(first)) {
        takeFrom(first, taken);
      }
      if (statement->is(Kind::Declaration) || jumpOutOf(statement) ||
          effectsOf(statement) != kNoEffect ||
          std::ranges::any_of(execution_.accessesIn(statement), [](const MemoryAccess *access) {
            return access->writes || access->type->isVolatile;
          }))
        break;
    }
    while (!taken.empty() && taken.back()->is(Kind::If) && isExit(taken.back()->operand(kThen)))
      taken.pop_back();
    return scope(taken);
  }

  Ref withLoadsReplaced(const Ref &body) const {
    return rewrite(body, [&](const Ref &node) -> Ref {
      const auto found = loaded_.find(node.get());
      if (found == loaded_.end())
        return nullptr;
      if (node->is(Kind::Load))
        return valueOf(found->second);
      return assign(node->operand(0), binary(node->name.substr(0, 1), found->second,
                                             withLoadsReplaced(node->operand(1))))
          ->operand(0);
    });
  }

  Refs arrays;

private:
  void takeFrom(const Ref &expression, Refs &taken) {
    walk(expression, [&](const Ref &node) {
      const bool chooses = node->is(Kind::Select) || isOneOf(node->name, {"&&", "||"});
      if (chooses)
        takeFrom(node->operand(0), taken);
      const bool updates = node->is(Kind::Store) && isOneOf(node->name, {"+=", "-=", "*="}) &&
                           node->type->isArithmetic() && isSame(node->type, node->operand(1)->type);
      if (node->is(Kind::Load) || updates)
        take(node, taken);
      return !chooses && !node->is(Kind::Lambda) && !node->is(Kind::Opaque);
    });
  }

  void take(const Ref &node, Refs &taken) {
    const Ref &place = node->operand(0);
    const Type type = withConst(place->type, false);
    const auto access = std::ranges::find(execution_.accesses, node, &MemoryAccess::node);
    const Var buffer = access != execution_.accesses.end() && access->buffer && access->isDirect()
                           ? algebra_[*access->buffer].variable
                           : nullptr;
    if (!buffer || !buffer->isPrivate() || place->isBitField || type->isVolatile ||
        !type->isArithmetic() || type->spelling.empty() || !node->mentions.empty() ||
        algebra_.isUniform(access->offset) || !canAddress(place))
      return;
    const auto known = std::ranges::find_if(
        places_, [&](const auto &each) { return isSameCode(each.first, place); });
    if (known != places_.end()) {
      loaded_[node.get()] = known->second;
    } else if (const int64_t more = type->mostBytes * constantOf(parts_).value_or(1);
               bytes_ + more <= kMaxBatchBytes) {
      bytes_ += more;
      const Var array =
          newVariable(nameAfter(buffer->name, "loaded"), arrayOf(type, valueOf(parts_)));
      arrays.push_back(declare(array, zeroOf(array->type)));
      loaded_[node.get()] = places_.emplace_back(place, Ref(array)[part_]).second;
      taken.push_back(assign(loaded_[node.get()], node->is(Kind::Load) ? node : valueOf(place)));
    }
  }

  bool canAddress(const Ref &place) const {
    if (place->is(Kind::Member))
      return canAddress(place->operand(0));
    return place->is(Kind::Element) && std::ranges::all_of(place->operands, [&](const Ref &each) {
             return each->type->isArray() && each->isPlace() ? canAddress(each)
                                                             : definitions_.canRepeat(each);
           });
  }

  Algebra &algebra_;
  const Execution execution_;
  const Definitions definitions_;
  const Var part_;
  const Ref parts_;
  std::vector<std::pair<Ref, Ref>> places_;
  Replacements loaded_;
  int64_t bytes_ = 0;
};

} // namespace

BatchedLoads batchLoads(const Ref &body, const Var &part, const Ref &parts, Algebra &algebra) {
  Batcher batcher(body, part, parts, algebra);
  const Ref loads = batcher.loadsIn(body);
  if (batcher.arrays.empty())
    return {.rest = body};
  return {batcher.arrays, duplicate(simplify(loads)), batcher.withLoadsReplaced(body)};
}

} // namespace cuperf::ir
