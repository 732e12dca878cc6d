#include "Analysis/Executor.h"
#include "Core/ScopedValue.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {

Executor::Value Executor::iterate(const Ref &code, Exit &after) {
  Exit next;
  const ScopedValue toEnd(breaks_, &after);
  const ScopedValue toNext(continues_, &next);
  const ScopedValue ownConditions(conditions_, conditions_);
  Value condition = unknown(boolType());
  const auto test = [&] {
    if (code->operand(kLoopCondition))
      condition = evaluate(code->operand(kLoopCondition));
    after.state = merged(after.state, state_, nullptr);
  };
  if (code->name != "do")
    test();
  statement(code->operand(kLoopBody));
  state_ = merged(state_, next.state, nullptr);
  if (code->operand(kLoopStep))
    evaluate(code->operand(kLoopStep));
  if (code->name == "do")
    test();
  return condition;
}

/// Adds what an iteration changed. Returns whether that was anything new.
bool Executor::widen(const State &entry, const State &end, std::map<Address, Cell> &changing) {
  bool hasGrown = false;
  for (const auto &[buffer, before] : entry.objects) {
    const auto later = end.objects.find(buffer);
    if (end.isDead || later == end.objects.end())
      continue;
    const Object &after = later->second;
    // The whole object has changed.
    if (before.origin && before.origin != after.origin)
      hasGrown |= escaped_.insert(buffer).second;
    std::map<int64_t, Cell> cells = after.cells;
    cells.insert(before.cells.begin(), before.cells.end());
    for (const auto &[offset, cell] : cells) {
      if (!before.cells.contains(offset) && !before.origin) {
        escape(cell.value);
        continue;
      }
      const Value first = read(before, offset, cell.type, nullptr);
      const Value last = read(after, offset, cell.type, nullptr);
      if (first.isSameAs(last))
        continue;
      const Value both = merged(first, last, cell.type, nullptr);
      const auto [known, isNew] = changing.try_emplace({buffer, offset}, Cell{cell.type, both});
      hasGrown |= isNew || both.buffers != first.buffers;
      known->second.value = both;
    }
  }
  return hasGrown;
}

void Executor::loop(const Ref &code) {
  statement(code->operand(kLoopStart));
  const State entry = state_;
  const size_t returnsBefore = returnCount_;
  const size_t jumpsBefore = jumps_;
  std::map<Address, Cell> &changing = changing_[code.get()];
  std::map<Address, Polynomial> starts;
  std::map<Address, Polynomial> steps;
  const auto enter = [&](const std::function<void(const Address &, Value &)> &refine) {
    state_ = entry;
    for (const auto &[address, cell] : changing)
      if (const auto object = state_.objects.find(address.first); object != state_.objects.end()) {
        Value value = merged(read(object->second, address.second, cell.type, nullptr), cell.value,
                             cell.type, nullptr);
        static_cast<Number &>(value) = unknown(cell.type->isPointer() ? longType() : cell.type);
        refine(address, value);
        write(object->second, address.second, cell.type, value);
      }
  };

  Exit after;
  Value condition;
  Symbol firstInLoop = 0;
  for (bool hasGrown = true; hasGrown;) {
    const ScopedValue inTrial(isTrial_, true);
    const size_t escapes = escaped_.size();
    firstInLoop = algebra_.nextSymbol();
    enter([&](const Address &address, Value &value) { starts[address] = value.value; });
    const State start = state_;
    after = {};
    condition = iterate(code, after);
    hasGrown = widen(start, state_, changing) || escaped_.size() != escapes;
  }
  if (!isTrial_) {
    for (const auto &[address, start] : starts) {
      const Type &type = changing[address].type;
      const Value last = read(state_.objects[address.first], address.second, type, nullptr);
      const std::set<Symbol> leaves = algebra_.leavesOf(last.value - start);
      const bool counts =
          type->isPointer() ? last.buffers.size() == 1 : type->isInteger() && type->bytes >= 4;
      if (counts && !state_.isDead && std::ranges::none_of(leaves, [&](Symbol leaf) {
            return leaf >= firstInLoop && algebra_[leaf].kind == Meaning::Kind::Unknown;
          }))
        steps[address] = last.value - start;
    }
    const auto facts = result_.loops.emplace_back(std::make_shared<LoopFacts>(LoopFacts{code}));
    count(*facts, condition, entry, starts, steps, firstInLoop);
    const Polynomial position = Polynomial::of(facts->symbol);
    const Polynomial travelled = position - facts->begin;
    const State end = state_;
    enter([&](const Address &address, Value &value) {
      const auto step = steps.find(address);
      if (step == steps.end())
        return;
      const Type &type = changing[address].type;
      const Value first = read(state_.objects[address.first], address.second, type, nullptr);
      if (facts->counter && algebra_[address.first].variable == facts->counter) {
        static_cast<Number &>(value) = {position, facts->needs};
        return;
      }
      const Polynomial multiple = step->second.quotientBy(facts->step);
      const Value last = read(end.objects.at(address.first), address.second, type, nullptr);
      static_cast<Number &>(value) = first;
      value.value =
          first.value + (multiple * facts->step == step->second
                             ? multiple * travelled
                             : step->second * algebra_.divide("/", travelled, facts->step));
      addAll(value.needs, last.needs);
      addAll(value.needs, facts->needs);
      value.mayWrap |= last.mayWrap;
    });
    loops_.push_back(facts.get());
    after = {};
    iterate(code, after);
    loops_.pop_back();
    // What holds of an iteration does not hold of the counter's last value.
    for (auto &[buffer, object] : after.state.objects)
      for (auto &[offset, cell] : object.cells)
        if (algebra_.dependsOn(cell.value.value, facts->symbol))
          static_cast<Number &>(cell.value) =
              unknown(cell.type->isPointer() ? longType() : cell.type);
    if (returns_->result && returnCount_ != returnsBefore) {
      static_cast<Number &>(*returns_->result) = unknown(longType());
      escape(Value{{}, {}, std::exchange(returns_->result->object, nullptr)});
    }
  }
  state_ = after.state;
  if (returnCount_ == returnsBefore)
    jumps_ = jumpsBefore;
  else
    conditions_.push_back({nullptr, true, unknown(boolType()).value});
}

void Executor::count(LoopFacts &facts, const Value &condition, const State &entry,
                     const std::map<Address, Polynomial> &starts,
                     const std::map<Address, Polynomial> &steps, Symbol firstInLoop) {
  const Ref &code = facts.node;
  const auto isInvariant = [&](const Polynomial &value) {
    return std::ranges::none_of(algebra_.leavesOf(value), [&](Symbol leaf) {
      return leaf >= firstInLoop && algebra_[leaf].kind == Meaning::Kind::Unknown;
    });
  };
  // `i != n` ends a loop that moves by one as `i < n` would.
  auto tests = algebra_.inequalitiesOf(condition.value, true);
  const auto opposite = algebra_.inequalitiesOf(condition.value, false);
  const bool isInequality =
      !tests && opposite && opposite->size() == 2 && (*opposite)[0] + (*opposite)[1] == 0;
  if (isInequality)
    tests = {(*opposite)[0] - 1, (*opposite)[1] - 1};
  for (const Polynomial &slack : code->name == "do" ? Polynomials() : tests.value_or(Polynomials()))
    for (const auto &[address, step] : steps) {
      const Var variable = algebra_[address.first].variable;
      const Polynomial &start = starts.at(address);
      const int direction = step.positivePart() == 0 ? -1 : 1;
      const Polynomial rest = slack + start * direction;
      if (!variable || !variable->type->isInteger() || step == 0 || !isInvariant(rest) ||
          (isInequality && step != direction))
        continue;
      const Value first =
          exact(read(entry.objects.at(address.first), 0, variable->type, nullptr), variable->type);
      facts.counter = variable;
      std::tie(facts.begin, facts.end, facts.step) =
          std::tuple(first.value, (rest + 1) * direction, step);
      const Polynomial last = facts.end - direction;
      // What the condition does, it also does past the end.
      const Polynomial reached = isPure(code->operand(kLoopCondition)) ? last : last + step;
      const auto [least, most] =
          direction > 0 ? std::pair(facts.begin, reached) : std::pair(reached, facts.begin);
      facts.symbol = algebra_.fresh({.kind = Meaning::Kind::Counter,
                                     .type = withConst(variable->type, false),
                                     .form = ir::valueOf(variable),
                                     .variable = variable,
                                     .least = least,
                                     .most = most});
      facts.needs = first.needs;
      // The condition is also tested once past the end.
      for (const Polynomial &need : condition.needs)
        for (const Polynomial &value : {facts.begin, last + step})
          facts.needs.push_back(algebra_.substitute(need, *start.symbol(), value));
      facts.needs.push_back(step * direction - 1);
      if (isInequality)
        facts.needs.push_back((facts.end - facts.begin) * direction);
      const Value next = read(state_.objects[address.first], 0, variable->type, nullptr);
      for (const Polynomial &need : next.needs)
        for (const Polynomial &value : {facts.begin, last})
          addAll(facts.needs, {algebra_.substitute(need, *start.symbol(), value)});
      if (next.mayWrap)
        addAll(facts.needs, algebra_.toFit(last + step, variable->type));
      std::erase_if(facts.needs,
                    [&](const Polynomial &need) { return algebra_.isNonNegative(need); });
      algebra_[facts.symbol].needs = facts.needs;
      const Ref &stepper = code->operand(kLoopStep);
      facts.isRegular =
          (tests->size() == 1 || isInequality) && !jumpOutOf(code->operand(kLoopBody)) &&
          isPure(code->operand(kLoopCondition)) && !mayChange(code->operand(kLoopBody), variable) &&
          stepper && stepper->is(Kind::Store) && variableOf(stepper->operand(0)) == variable &&
          (!stepper->operand(1) || isPure(stepper->operand(1)));
      return;
    }
  facts.step = 1;
  facts.symbol = algebra_.fresh({.kind = Meaning::Kind::Counter, .type = longType(), .least = 0});
}

} // namespace cuperf::ir
