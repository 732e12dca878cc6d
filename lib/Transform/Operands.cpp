#include "Transform/Operands.h"

#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {
namespace {

std::set<Var> countersOf(const Nest &nest) {
  std::set<Var> counters;
  for (const auto &loop : nest.execution.loops)
    if (loop->isRegular)
      counters.insert(loop->counter);
  return counters;
}

} // namespace

void Operand::replaceWith(const Ref &copy, Replacements &replacements) const {
  for (const MemoryAccess *each : accesses)
    if (each->node->is(Kind::Load))
      replacements[each->node.get()] = valueOf(copy);
    else
      replacements[each->place().get()] = copy;
}

bool isReplaceable(const Nest &nest, const MemoryAccess &access) {
  return access.buffer && access.isDirect() && nest.algebra.isKnown(access.offset) &&
         isPure(access.place()) && !access.place()->isBitField &&
         !access.place()->is(Kind::Select) && !access.type->isVolatile && access.type->isPlain &&
         !access.type->isPointer() && !access.type->spelling.empty();
}

std::vector<Operand> operandsOf(const Nest &nest,
                                const std::function<bool(const MemoryAccess &)> &isWanted,
                                const LoopFacts *within) {
  std::vector<Operand> operands;
  for (const MemoryAccess *access : nest.execution.accessesIn(nest.body)) {
    if (!isReplaceable(nest, *access) || nest.execution.isWritten(access->buffer, within) ||
        !isWanted(*access))
      continue;
    const auto same = std::ranges::find_if(operands, [&](const Operand &operand) {
      return operand.access().hasElementOf(*access) && operand.access().loops == access->loops &&
             operand.access().needs == access->needs;
    });
    auto &accesses = (same == operands.end() ? operands.emplace_back() : *same).accesses;
    const bool leads =
        !accesses.empty() && access->conditions.size() < accesses.front()->conditions.size();
    accesses.insert(leads ? accesses.begin() : accesses.end(), access);
  }
  return operands;
}

std::string nameFor(const Nest &nest, const MemoryAccess &access, std::string_view suffix) {
  const Meaning &buffer = nest.algebra[*access.buffer];
  const Ref start = bare(buffer.form);
  const std::string base = start && start->is(Kind::Member) && !start->name.ends_with(')')
                               ? start->name
                           : buffer.variable ? buffer.variable->name
                                             : "text";
  return nameAfter(base.substr(base.rfind(':') + 1), std::string(suffix));
}

Addressing::Addressing(Nest &nest)
    : nest_(nest), loading_(nest.body, nest.execution, true, countersOf(nest)),
      computing_(nest.body, nest.execution, false, countersOf(nest)) {}

Ref Addressing::placeOf(const MemoryAccess &access) const {
  const Definitions &definitions = access.conditions.empty() ? loading_ : computing_;
  const auto countsAround = [&](const Var &variable) {
    return !countersOf(nest_).contains(variable) ||
           std::ranges::count(access.loops, variable, &LoopFacts::counter) > 0;
  };
  if (access.isDirect() && definitions.canRepeat(access.place()) &&
      std::ranges::all_of(definitions.inputsOf(access.place()), countsAround))
    return access.place();
  // As for a pointer that the loop steps: from the address that the analysis has found.
  const Algebra &algebra = nest_.algebra;
  const Ref start = access.buffer ? algebra[*access.buffer].form : nullptr;
  const bool isOfElements = start && access.index() && isSame(start->type->element, access.type);
  const Polynomial offset = isOfElements ? *access.index() : access.offset;
  const Ref distance = algebra.formOf(
      offset,
      algebra.toFit(offset, intType()).empty() && offset.degree() < 2 ? intType() : longType());
  if (!start || !distance || !nest_.launch.tryToRequire(access.needs))
    refuse(access.site, "the address of ", access.quoted(), " cannot be computed in advance");
  const Type bytes = withConst(charType(), start->type->element->isConst);
  return isOfElements ? start[distance]
                      : dereference(convert(convert(start, pointerTo(bytes)) + distance,
                                            pointerTo(withConst(access.type, bytes->isConst))));
}

Ref Addressing::placeOf(const MemoryAccess &access,
                        const std::function<bool(const Var &)> &isInScope) const {
  return loading_.expanded(placeOf(access), isInScope);
}

Ref Addressing::guarded(const MemoryAccess &access, Ref code) const {
  for (const Condition &condition : access.conditions | std::views::reverse) {
    if (!condition.test || !computing_.canRepeat(condition.test))
      refuse(access.site, "the condition that guards ", access.quoted(),
             " cannot be evaluated in advance");
    code = ifThen(condition.holds ? condition.test : negated(condition.test), code);
  }
  return code;
}

Packet::Packet(const std::string &name, const Type &element, const Ref &width) {
  const Var items = std::make_shared<const Variable>(
      Variable{.name = "at", .type = arrayOf(withConst(element, false), valueOf(width))});
  type = std::make_shared<const TypeInfo>(TypeInfo{.kind = TypeInfo::Kind::Record,
                                                   .name = name,
                                                   .spelling = name,
                                                   .bytes = items->type->bytes,
                                                   .mostBytes = items->type->mostBytes});
  declaration = make(
      {.kind = Kind::Declaration, .name = name, .variable = items, .mentions = {valueOf(width)}});
}

Ref Packet::itemOf(const Ref &packet, const Ref &item) const {
  return member(packet, declaration->variable->name, declaration->variable->type, 0)[item];
}

} // namespace cuperf::ir
