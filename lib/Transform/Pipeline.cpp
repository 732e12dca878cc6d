#include "Transform/Pipeline.h"

#include "IR/Dump.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Neighbouring loops of one length become one.
Ref withLoopsFused(const Refs &loops) {
  Refs fused;
  for (const Ref &loop : loops) {
    if (fused.empty() ||
        !isSameCode(fused.back()->operand(kLoopCondition), loop->operand(kLoopCondition))) {
      fused.push_back(loop);
      continue;
    }
    // Each starts by declaring the same slot.
    Refs statements = fused.back()->operand(kLoopBody)->operands;
    const Refs &more = loop->operand(kLoopBody)->operands;
    statements.insert(statements.end(), more.begin() + 1, more.end());
    fused.back() = withOperand(fused.back(), kLoopBody, scope(statements));
  }
  // A loop with one operand needs no scope for it.
  for (Ref &loop : fused)
    if (const Refs &parts = loop->operand(kLoopBody)->operands; parts.size() == 2) {
      Refs statements = statementsOf(parts.back());
      statements.insert(statements.begin(), parts.front());
      loop = withOperand(loop, kLoopBody, scope(statements));
    }
  return scope(fused);
}

} // namespace

Pipeline::Pipeline(Nest &nest, const LoopFacts &loop, Sizes sizes, TypeNamer nameType)
    : nest_(nest), addressing_(nest), counter_(loop.counter), symbol_(loop.symbol),
      begin_(loop.begin), end_(loop.end), sizes_(std::move(sizes)), nameType_(std::move(nameType)),
      step_(newVariable("step", intType())), stage_(newVariable("stage", intType())),
      depth_(newVariable("depth", intType())), pass_(newVariable("pass", intType())),
      slot_(newVariable("slot", withConst(intType()))), item_(newVariable("item", intType())) {}

const Packet &Pipeline::packetOf(const Operand &operand) {
  const std::string &element = operand.type()->spelling;
  if (!packets_.contains(element)) {
    const std::string name =
        nameType_(packets_.empty() ? "Vector" : nameFor(nest_, operand.access(), "Vector"));
    declarations_.add(packets_.emplace(element, Packet(name, operand.type(), sizes_.width))
                          .first->second.declaration);
  }
  return packets_.at(element);
}

Ref Pipeline::stage(const Operand &operand, std::optional<size_t> axis, const Ref &first,
                    const std::vector<size_t> &tiled, int padding) {
  const MemoryAccess &access = operand.access();
  // Neighbouring threads load along whichever is contiguous.
  const bool isAlongLoop = !axis || !nest_.hasUnitStride(access, nest_.axes[*axis].symbol);
  const Symbol along = isAlongLoop ? symbol_ : nest_.axes[*axis].symbol;
  const int64_t width = constantOf(sizes_.width).value_or(1);
  Refs tests = width > 1 && nest_.hasUnitStride(access, along)
                   ? alignmentOf(nest_, access, along, width)
                   : Refs();
  const Packet *packet = tests.empty() ? nullptr : &packetOf(operand);
  if (packet)
    tests.push_back(
        isMultiple(nest_.launch, isAlongLoop ? end_ - begin_ : nest_.axes[*axis].size(), width));
  for (const Ref &test : tests)
    if (std::ranges::none_of(alignment_, [&](const Ref &known) { return isSameCode(known, test); }))
      alignment_.push_back(test);

  const Ref reach = packet ? sizes_.width : Ref(1);
  const Ref run = isAlongLoop ? sizes_.depth : sizes_.tile;
  const Ref fast = slot_ % run;
  const Ref slow = slot_ / run;
  const Ref count = axis ? sizes_.tile * sizes_.depth / sizes_.threads / reach
                         : divideUp(sizes_.depth, sizes_.threads);
  const auto forEachSlot = [&](const Ref &code) {
    return unrolledLoop(
        pass_, count,
        scope({declare(slot_, (threadIndex() + pass_ * sizes_.threads) * reach), code}));
  };
  const Type line = axis ? arrayOf(operand.type(), sizes_.tile + padding) : operand.type();
  const Ref tile = declarations_.shared(nameFor(nest_, access, "Tile"),
                                        arrayOf(arrayOf(line, valueOf(sizes_.depth)), Ref(2)), 16);
  const Ref across = packet ? fast + item_ : fast;
  const Ref cell = !axis         ? tile[stage_][fast]
                   : isAlongLoop ? tile[stage_][across][slow]
                                 : tile[stage_][slow][across];
  const Ref place = addressing_.placeOf(access);
  const Ref loopEnd = nest_.inKernel(end_);
  if (access.writes) {
    const Var &index = nest_.axes[*axis].variable;
    const Positions own = {{index, first + (isAlongLoop ? slow : fast)},
                           {counter_, step_ + (isAlongLoop ? fast : slow)}};
    const Ref isInside =
        allOf({nest_.isInside({{index, index}}), less(convert(counter_, intType()), loopEnd)});
    writeBack_.add(
        forEachSlot(Nest::at(own, ifThen(isInside, addressing_.at({}, assign(place, cell))))));
  }
  if (std::ranges::none_of(operand.accesses, &MemoryAccess::reads))
    return tile[stage_][depth_];

  const Type held = arrayOf(packet ? packet->type : operand.type(), count);
  const Ref next = Ref(declarations_.variable(nameFor(nest_, access, "Next"), held,
                                              operand.isCertain() ? nullptr : zeroOf(held)))[pass_];
  // Past an edge, a thread loads the last element again: every address is one that the original
  // reads.
  const auto clamped = [&](const Ref &start, const Ref &end, bool isFast) {
    return minimum(start + (isFast ? fast : slow), end - (isFast ? reach : Ref(1)));
  };
  Positions positions;
  for (const size_t other : tiled)
    positions.emplace_back(nest_.axes[other].variable,
                           other == axis ? clamped(first, nest_.endOf(other), !isAlongLoop)
                                         : nest_.inKernel(nest_.axes[other].begin));
  positions.emplace_back(counter_, clamped(step_, loopEnd, isAlongLoop));
  const Ref load = assign(next, packet ? reinterpreted(place, withConst(packet->type)) : place);
  fetch_.add(forEachSlot(addressing_.at(positions, addressing_.guarded(access, load))));
  stash_.add(forEachSlot(
      packet ? unrolledLoop(item_, sizes_.width, assign(cell, packet->itemOf(next, item_)))
             : ifThen(axis ? nullptr : less(slot_, sizes_.depth), assign(cell, next))));
  return tile[stage_][depth_];
}

Ref Pipeline::around(const Ref &work, const Ref &guard, bool breaks) const {
  Code code = declarations_;
  const Ref begin = nest_.inKernel(begin_);
  const Ref end = nest_.inKernel(end_);
  const Closure fetch = code.function("fetch", {step_}, withLoopsFused(fetch_.statements()));
  code.add(fetch({begin}));

  Code step;
  step.addAll(withLoopsFused(stash_.statements()));
  step.add(barrier());
  const Closure iterate =
      step.function("iterate", {depth_}, Nest::at({{counter_, step_ + depth_}}, work));
  Refs remainder = {
      ifThen(guard, withUnroll(forLoop(depth_, 0, end - step_, 1, iterate({depth_})), "1"))};
  if (breaks && writeBack_.statements().empty())
    remainder.push_back(jump(Kind::Break));
  step.add(ifThen(atLeast(end - step_, sizes_.depth),
                  scope({fetch({step_ + sizes_.depth}),
                         ifThen(guard, unrolledLoop(depth_, sizes_.depth, iterate({depth_})))}),
                  scope(remainder)));
  if (!writeBack_.statements().empty()) {
    step.add(barrier());
    step.addAll(withLoopsFused(writeBack_.statements()));
  }
  const Ref next = binary(",", assign(step_, sizes_.depth, "+=")->operand(0),
                          assign(stage_, 1, "^=")->operand(0));
  code.add(make({.kind = Kind::Loop,
                 .name = "for",
                 .operands = {scope({declare(step_, begin), declare(stage_, 0)}), less(step_, end),
                              next, step.block()}}));
  return scope(code.statements());
}

} // namespace cuperf::ir
