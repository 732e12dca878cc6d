#include "Transform/Promote.h"

#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Operands.h"

#include <algorithm>

namespace cuperf::ir {

bool promoteToRegisters(Nest &nest, const Refs &statements, const std::set<Var> &running,
                        const std::set<Symbol> &except) {
  const Refs body = statementsOf(nest.body);
  const Addressing addressing(nest);
  const size_t last = std::ranges::find(body, statements.back()) - body.begin();
  std::vector<Refs> before(body.size()), after(body.size());
  std::set<Symbol> done = except;
  Replacements replacements;
  for (const MemoryAccess *access : nest.execution.accessesIn(scope(statements))) {
    if (access->isAtomic() || !nest.execution.isWritten(access->buffer) ||
        (access->buffer && !done.insert(*access->buffer).second))
      continue;
    const std::string quoted = access->quoted();
    if (!isReplaceable(nest, *access) || nest.algebra.has(access->offset, Meaning::Kind::Counter))
      refuse(access->site, "the loop writes to ", quoted, ", whose address changes as it runs");
    const auto isAlike = [&](const MemoryAccess *other) {
      return other->hasElementOf(*access) && isReplaceable(nest, *other) &&
             other->needs == access->needs;
    };
    Operand element;
    size_t first = body.size(), end = 0;
    for (size_t position = 0; position < body.size(); ++position) {
      std::vector<const MemoryAccess *> uses = nest.execution.accessesIn(body[position]);
      std::erase_if(uses,
                    [&](const MemoryAccess *other) { return other->buffer != access->buffer; });
      const auto stranger = std::ranges::find_if_not(uses, isAlike);
      if (position > last && (stranger != uses.end() || jumpOutOf(body[position])))
        break;
      if (stranger != uses.end())
        refuse((*stranger)->site, (*stranger)->quoted(), " may be the same memory as ", quoted);
      if (const Ref jump =
              first < body.size() || !uses.empty() ? jumpOutOf(body[position]) : nullptr)
        refuse(jump, "a thread may exit here before ", quoted, " is stored");
      if (!uses.empty())
        std::tie(first, end) = std::pair(std::min(first, position), position);
      element.accesses.insert(element.accesses.end(), uses.begin(), uses.end());
    }
    const auto runs = [&](const MemoryAccess *use) {
      return use->conditions.empty() && std::ranges::all_of(use->loops, [&](const LoopFacts *loop) {
               return running.contains(loop->counter);
             });
    };
    const auto certain = std::ranges::find_if(element.accesses, runs);
    if (certain == element.accesses.end())
      refuse(access->site, "a thread may skip ", quoted, ", whose address may then be invalid");
    const bool isStored = std::ranges::any_of(element.accesses, &MemoryAccess::writes);
    if (isStored && std::ranges::none_of(element.accesses, [&](const MemoryAccess *use) {
          return use->writes && runs(use);
        }))
      requireOwnElements(nest, *access->buffer);
    const Ref place = addressing.placeOf(**certain, [&](const Var &variable) {
      return std::any_of(body.begin(), body.begin() + first, [&](const Ref &each) {
        return each->is(Kind::Let) && each->variable == variable;
      });
    });
    const bool startsUnset =
        certain == element.accesses.begin() && !(*certain)->reads && (*certain)->loops.empty();
    const Var held = newVariable(nameFor(nest, *access, "Value"), element.type());
    before[first].push_back(declare(held, startsUnset ? nullptr : valueOf(duplicate(place))));
    if (isStored)
      after[std::max(end, last)].push_back(assign(duplicate(place), held));
    element.replaceWith(held, replacements);
  }
  if (replacements.empty())
    return false;
  Refs all;
  for (size_t position = 0; position < body.size(); ++position) {
    all.insert(all.end(), before[position].begin(), before[position].end());
    all.push_back(replace(body[position], replacements));
    all.insert(all.end(), after[position].begin(), after[position].end());
  }
  nest.setBody(scope(all));
  return true;
}

} // namespace cuperf::ir
