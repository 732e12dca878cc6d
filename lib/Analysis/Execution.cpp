#include "Analysis/Executor.h"
#include "Core/ScopedValue.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>
#include <ranges>

namespace cuperf::ir {
namespace {

constexpr size_t kMaxStatements = 200000;
/// Only a lambda that is handed to itself can go deeper than the lowering did.
constexpr int kMaxCallDepth = 64;

} // namespace

bool MemoryAccess::isIn(const LoopFacts &loop) const {
  return std::ranges::count(loops, &loop) > 0;
}

std::string MemoryAccess::quoted() const { return quote(isDirect() ? place() : site); }

bool MemoryAccess::hasElementOf(const MemoryAccess &other) const {
  return buffer && buffer == other.buffer && offset == other.offset && isSame(type, other.type);
}

std::optional<Polynomial> MemoryAccess::index() const {
  const Polynomial whole = offset.quotientBy(type->bytes);
  return whole * type->bytes == offset ? std::optional(whole) : std::nullopt;
}

const Number *Execution::numberOf(const Ref &expression) const {
  const auto found = numbers.find(expression.get());
  return found == numbers.end() ? nullptr : &found->second;
}

const LoopFacts *Execution::loopOf(const Ref &statement) const {
  const auto isOwn = [&](const auto &loop) { return loop->node == statement; };
  return std::ranges::count_if(loops, isOwn) == 1 ? std::ranges::find_if(loops, isOwn)->get()
                                                  : nullptr;
}

std::vector<const MemoryAccess *> Execution::accessesIn(const Ref &code) const {
  std::set<const Node *> nodes;
  walk(code, [&](const Ref &node) { return nodes.insert(node.get()).second; });
  std::vector<const MemoryAccess *> found;
  for (const MemoryAccess &access : accesses)
    if (nodes.contains(access.site.get()))
      found.push_back(&access);
  return found;
}

bool Execution::isWritten(std::optional<Symbol> buffer, const LoopFacts *within) const {
  return std::ranges::any_of(accesses, [&](const MemoryAccess &access) {
    return access.writes && (!within || access.isIn(*within)) &&
           (!buffer || !access.buffer || access.buffer == buffer);
  });
}

Execution execute(const Ref &code, Algebra &algebra) {
  for (std::set<Symbol> written;;) {
    Executor executor(algebra, written);
    Execution result = executor.run(code);
    const size_t before = written.size();
    for (const Symbol buffer : executor.trusted())
      if (result.isWritten(buffer))
        written.insert(buffer);
    if (written.size() == before)
      return result;
  }
}

Execution Executor::run(const Ref &code) {
  Exit end;
  breaks_ = continues_ = returns_ = &end;
  for (const Var &variable : freeVariablesOf(code))
    if (const Value place = bufferOf(variable); isOwn(*place.buffers.begin()))
      state_.objects[*place.buffers.begin()].origin = std::make_shared<const Value>(place);
  statement(code);
  for (const Symbol buffer : escaped_)
    markChanged(buffer);
  result_.statements = steps_;
  return std::move(result_);
}

void Executor::statement(const Ref &code) {
  if (!code)
    return;
  if (++steps_ > kMaxStatements)
    refuse(site_ ? site_ : code, "the kernel is too long to follow");
  switch (code->kind) {
  case Kind::Block:
    for (const Ref &part : code->operands)
      statement(part);
    return;
  case Kind::Evaluate: {
    const std::vector<Symbol> outer = liveObjects();
    evaluate(code->operand(0));
    return endObjectsBut(outer);
  }
  case Kind::Let: {
    // A reference, also one within a record, keeps a temporary alive.
    if (code->variable->isReference || !code->variable->type->isArithmetic() ||
        !code->variable->isPrivate())
      return declare(code->variable, code->operand(0));
    state_.objects[*bufferOf(code->variable).buffers.begin()];
    const std::vector<Symbol> outer = liveObjects();
    declare(code->variable, code->operand(0));
    return endObjectsBut(outer);
  }
  case Kind::If:
    return branch(code->operand(kCondition), evaluate(code->operand(kCondition)),
                  [&](bool holds) { statement(code->operand(holds ? kThen : kElse)); });
  case Kind::Loop:
    return loop(code);
  case Kind::Switch:
    return choose(code);
  case Kind::Break:
    return leave(*breaks_);
  case Kind::Continue:
    return leave(*continues_);
  case Kind::Return:
    ++returnCount_;
    if (const Ref &result = code->operand(0))
      return leave(*returns_, returnsPlace_ ? placeOf(result) : evaluate(ir::valueOf(result)));
    return leave(*returns_);
  default:
    return;
  }
}

std::vector<Symbol> Executor::liveObjects() const {
  const auto symbols = std::views::keys(state_.objects);
  return {symbols.begin(), symbols.end()};
}

void Executor::endObjectsBut(const std::vector<Symbol> &outer) {
  std::erase_if(state_.objects,
                [&](const auto &each) { return !std::ranges::binary_search(outer, each.first); });
}

void Executor::declare(const Var &variable, const Ref &initialiser) {
  const auto keepAlive = [&, first = algebra_.nextSymbol()](const Value &pointer) {
    for (const Symbol buffer : pointer.buffers)
      if (buffer >= first && algebra_[buffer].operation == "temporary")
        namedTemporaries_[buffer] = variable;
  };
  if (variable->isReference) {
    keepAlive(references_[variable] = placeOf(initialiser));
  } else if (variable->isPrivate()) {
    const Value value = initialiser ? evaluate(initialiser) : Value();
    if (value.object)
      for (const auto &[offset, cell] : value.object->cells)
        keepAlive(cell.value);
    Object &object = state_.objects[*bufferOf(variable).buffers.begin()] = {};
    if (initialiser)
      write(object, 0, variable->type, value);
    if (value.object)
      object.origin = value.object->origin;
    else if (initialiser && initialiser->syntax == Syntax::Construction &&
             innermost(variable->type)->holdsPointer)
      escape(bufferOf(variable)); // its constructor may have kept its address
  }
}

void Executor::leave(Exit &exit, const std::optional<Value> &result) {
  ++jumps_;
  if (result && !state_.isDead)
    exit.result = exit.result ? merged(*exit.result, *result, resultType_, nullptr) : *result;
  exit.state = merged(exit.state, state_, nullptr);
  state_.isDead = true;
}

void Executor::branch(const Ref &test, const Value &condition,
                      const std::function<void(bool)> &arm) {
  const size_t outer = conditions_.size();
  std::array<State, 2> ends = {state_, {}};
  std::swap(state_, ends[1]);
  std::array<size_t, 2> jumps{};
  for (const bool holds : {true, false}) {
    const size_t before = jumps_;
    conditions_.push_back({test, holds, condition.value});
    std::swap(state_, ends[holds]);
    arm(holds);
    std::swap(state_, ends[holds]);
    conditions_.resize(outer);
    jumps[holds] = jumps_ - before;
  }
  state_ = merged(ends[true], ends[false], &condition);
  // What follows runs only where nothing jumped.
  for (const bool holds : {true, false})
    if (jumps[holds] > 0)
      conditions_.push_back(ends[holds].isDead
                                ? Condition{test, !holds, condition.value}
                                : Condition{nullptr, true, unknown(boolType()).value});
}

void Executor::choose(const Ref &code) {
  evaluate(code->operand(0));
  const size_t outer = conditions_.size();
  const Condition unclear{nullptr, true, unknown(boolType()).value};
  const State entry = state_;
  Exit after{entry};
  const ScopedValue inSwitch(breaks_, &after);
  const size_t jumps = jumps_;
  conditions_.push_back(unclear);
  state_.isDead = true;
  for (const Ref &part : statementsOf(code->operand(1)))
    if (part->is(Kind::Case))
      state_ = merged(state_, entry, nullptr);
    else
      statement(part);
  state_ = merged(state_, after.state, nullptr);
  conditions_.resize(outer);
  if (jumpOutOf(code))
    conditions_.push_back(unclear);
  else
    jumps_ = jumps;
}

Executor::Value Executor::call(const Ref &node, const std::vector<Var> &parameters, const Ref &body,
                               size_t firstArgument) {
  if (depth_ > kMaxCallDepth)
    refuse(node, quote(node), " calls itself");
  const bool hasArguments =
      node->operands.size() == firstArgument + parameters.size() && !node->is(Kind::Opaque);
  std::vector<Value> arguments;
  for (const Var &parameter : parameters) {
    const Ref &argument = node->operand(firstArgument + arguments.size());
    arguments.push_back(!hasArguments ? unknown(parameter->isReference ? pointerTo(parameter->type)
                                                                       : parameter->type)
                        : parameter->isReference ? placeOf(argument)
                                                 : evaluate(ir::valueOf(argument)));
  }
  const std::vector<Symbol> outer = liveObjects();
  for (size_t position = 0; position < parameters.size(); ++position)
    if (const Var &parameter = parameters[position]; parameter->isReference) {
      references_[parameter] = arguments[position];
    } else {
      Object &object = state_.objects[*bufferOf(parameter).buffers.begin()] = {};
      write(object, 0, parameter->type, arguments[position]);
      object.origin = arguments[position].object ? arguments[position].object->origin : nullptr;
    }
  Exit end;
  const Type type = node->givesPlace ? pointerTo(node->type) : node->type;
  const ScopedValue toEnd(returns_, &end);
  const ScopedValue ofType(resultType_, type);
  const ScopedValue ofPlace(returnsPlace_, node->givesPlace);
  const ScopedValue atSite(site_, site_ ? site_ : node);
  const ScopedValue deeper(depth_, depth_ + 1);
  const ScopedValue ownConditions(conditions_, conditions_);
  const ScopedValue ownJumps(jumps_, jumps_);
  const ScopedValue ownReturns(returnCount_, returnCount_);
  const bool wasDead = state_.isDead;
  // Most helpers end in their only `return`, which needs no copy of the state.
  const Refs statements = body ? statementsOf(body) : Refs();
  for (const Ref &part : statements)
    if (&part == &statements.back() && part->is(Kind::Return) && part->operand(0) &&
        end.state.isDead && !state_.isDead)
      end.result =
          returnsPlace_ ? placeOf(part->operand(0)) : evaluate(ir::valueOf(part->operand(0)));
    else
      statement(part);
  if (!end.state.isDead)
    state_ = state_.isDead ? std::move(end.state) : merged(end.state, state_, nullptr);
  state_.isDead = wasDead;
  // An object that points into itself is not the same as a copy of it.
  if (node->callee && node->callee->isConstructor && end.result && end.result->object) {
    const Symbol self = *bufferOf(body->operand(0)->variable).buffers.begin();
    if (std::ranges::any_of(end.result->object->cells, [&](const auto &cell) {
          return cell.second.value.buffers.contains(self);
        })) {
      escape(*end.result);
      return unknown(type);
    }
  }
  endObjectsBut(outer);
  return end.result && !node->is(Kind::Opaque) ? *end.result : unknown(type);
}

Executor::Value Executor::opaque(const Ref &node) {
  std::set<Symbol> seen;
  std::vector<std::pair<Value, Type>> given;
  for (const Ref &operand : node->operands)
    given.emplace_back(operand->isPlace() ? placeOf(operand) : evaluate(operand),
                       operand->isPlace() ? pointerTo(operand->type) : operand->type);
  const auto mayHoldPointer = [](const Type &type) {
    return innermost(type)->isPointer() || innermost(type)->holdsPointer;
  };
  const bool mayKeep = node->givesPlace || mayHoldPointer(node->type) ||
                       std::ranges::any_of(given, [&](const auto &each) {
                         return each.second->isPointer() && mayHoldPointer(each.second->element);
                       });
  for (const auto &[value, type] : given) {
    give(value, type, node, seen);
    if (mayKeep)
      escape(value);
  }
  if (node->effects & (kReadsAnything | kWritesAnything))
    note(unknown(pointerTo(charType())), charType(), node, true, node->effects & kWritesAnything);
  return unknown(node->givesPlace ? pointerTo(node->type) : node->type);
}

} // namespace cuperf::ir
