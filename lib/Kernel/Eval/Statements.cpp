#include "Kernel/Eval/Interpreter.h"

using namespace clang;

namespace cuperf {
namespace {

/// What an elected lane does at most, and the arm of a guard that fills in for missing data.
constexpr double kLeaderWork = 16;
constexpr double kEdgeWork = 8;
/// A run of lanes that `==` picks for this much work is no edge.
constexpr double kCaseWork = 200;

/// How often an arm is taken to run, for ranking and for means over requests.
double weightOfArm(Doubt doubt, bool typical) {
  return doubt == Doubt::Data              ? 0.5
         : doubt == Doubt::None || typical ? 1
         : doubt == Doubt::Guard           ? 0.1
                                           : 0.25;
}

/// Whether `part` is one run of the lanes in `whole`, or all but one run: the shape of a bound.
bool isOneRun(Mask part, Mask whole) {
  int changes = 0;
  bool previous = hasLane(part, firstLane(whole));
  forEachLane(whole, [&](int lane) {
    changes += std::exchange(previous, hasLane(part, lane)) != hasLane(part, lane);
  });
  return changes <= 2;
}

/// Whether the condition only tests against bounds or, if `edges`, for the first or last index.
bool onlyBounds(const Expr *condition, bool edges) {
  condition = condition->IgnoreParenImpCasts();
  if (const auto *negation = dyn_cast<UnaryOperator>(condition))
    return onlyBounds(negation->getSubExpr(), edges);
  const auto *binary = dyn_cast<BinaryOperator>(condition);
  if (binary && binary->isLogicalOp())
    return onlyBounds(binary->getLHS(), edges) && onlyBounds(binary->getRHS(), edges);
  bool interleaves = false;
  forEach<BinaryOperator>(condition, [&](const BinaryOperator &part) {
    interleaves |= part.getOpcode() == BO_Rem || part.getOpcode() == BO_And;
  });
  return binary && (binary->isRelationalOp() || (edges && binary->isEqualityOp())) && !interleaves;
}

} // namespace

void Interpreter::exitLanes() {
  trace_.exitedEarly |= path_.threadCondition != nullptr;
  path_.live &= ~path_.active;
  path_.active = 0;
}

void Interpreter::executeSequence(ArrayRef<Stmt *> statements) {
  for (const Stmt *statement : statements)
    execute(statement);
}

void Interpreter::execute(const Stmt *statement) {
  if (const auto *label = dyn_cast_or_null<LabelStmt>(statement)) {
    path_.active |= std::exchange(frame().waitingAt[label->getDecl()], 0);
    return execute(label->getSubStmt());
  }
  if (!statement || !path_.active)
    return;
  trace_.exceededBudget |= isOverBudget();
  if (const auto *expression = dyn_cast<Expr>(statement)) {
    evaluate(expression);
  } else if (const auto *declarations = dyn_cast<DeclStmt>(statement)) {
    for (const Decl *declaration : declarations->decls())
      if (const auto *variable = dyn_cast<VarDecl>(declaration))
        declare(*variable);
  } else if (const auto *block = dyn_cast<CompoundStmt>(statement)) {
    executeSequence({block->body_begin(), block->size()});
  } else if (const auto *choice = dyn_cast<IfStmt>(statement)) {
    executeIf(*choice);
  } else if (isa<ForStmt, WhileStmt, DoStmt, CXXForRangeStmt>(statement)) {
    executeLoop(*statement);
  } else if (const auto *exit = dyn_cast<ReturnStmt>(statement)) {
    executeReturn(*exit);
  } else if (const auto *attributed = dyn_cast<AttributedStmt>(statement)) {
    execute(attributed->getSubStmt());
  } else if (const auto *selection = dyn_cast<SwitchStmt>(statement)) {
    executeSwitch(*selection);
  } else if (const auto *label = dyn_cast<SwitchCase>(statement)) {
    execute(label->getSubStmt());
  } else if (isa<BreakStmt>(statement)) {
    frame().broke |= std::exchange(path_.active, 0);
  } else if (isa<ContinueStmt>(statement)) {
    frame().continued |= std::exchange(path_.active, 0);
  } else if (const auto *jump = dyn_cast<GotoStmt>(statement)) {
    frame().waitingAt[jump->getLabel()] |= std::exchange(path_.active, 0);
  } else if (const auto *assembly = dyn_cast<GCCAsmStmt>(statement)) {
    runAssembly(*assembly);
  } else if (const auto *attempt = dyn_cast<CXXTryStmt>(statement)) {
    execute(attempt->getTryBlock());
  }
}

void Interpreter::runAssembly(const GCCAsmStmt &statement) {
  for (const Expr *input : statement.inputs())
    evaluate(input);
  for (const Expr *output : statement.outputs())
    store(evaluate(output), anyValue(output->getType(), laneCount(path_.live) == 1),
          output->getType(), output);
  addWork(1);
  countInstructions(1);
}

void Interpreter::executeIf(const IfStmt &statement) {
  if (statement.isConsteval())
    return execute(statement.isNegatedConsteval() ? statement.getThen() : statement.getElse());
  execute(statement.getInit());
  execute(statement.getConditionVariableDeclStmt());
  branch(
      test(statement.getCond()), [&] { execute(statement.getThen()); },
      [&] { execute(statement.getElse()); });
}

void Interpreter::branch(const Tested &tested, Action ifHolds, Action ifFails) {
  const Condition &condition = tested.condition;
  const Path before = path_;
  const Mask masks[2] = {before.active & condition.mayHold, before.active & condition.mayFail};
  const bool inDoubt = masks[0] & masks[1];
  const Doubt doubt = inDoubt ? condition.doubt : Doubt::None;
  const bool perThread =
      (tested.origins & FromThread) && !(tested.origins & FromOtherLanes) && !frame().isLibrary;

  const std::optional<bool> holds = countBranch(tested);

  struct Outcome {
    Path path;
    double work = 0;
    /// Lanes that left the arm for a later place in the same function.
    Mask jumped = 0;
    Memory::Snapshot writes;
  } outcomes[2];
  for (const int arm : {0, 1}) {
    path_ = before;
    path_.active = masks[arm];
    if (!inDoubt && arm == 1)
      path_.live = outcomes[0].path.live;
    const bool typical = masks[arm] & (arm == 0 ? condition.typically : ~condition.typically);
    // A bound that was loaded has no sample worth going by.
    path_.weight *= holds ? *holds == (arm == 0)
                          : weightOfArm(doubt, typical || (counting_ && doubt == Doubt::Guard));
    path_.arm = inDoubt ? ++regionCount_ : before.arm;
    path_.typical &= typical || !inDoubt;
    path_.doubt = std::max(path_.doubt, doubt);
    if (perThread) {
      path_.threadCondition = tested.expression;
      path_.lanesMayBeMissing |= doubt >= Doubt::Guard && !tested.splitsNoBlock;
    }
    if (tested.origins)
      startRegion();
    const double workBefore = trace_.work;
    const double weight = path_.weight;
    const Mask brokeEarlier = std::exchange(frame().broke, 0);
    const Mask continuedEarlier = std::exchange(frame().continued, 0);
    if (inDoubt)
      memory_.openJournal();
    if (path_.active)
      (arm == 0 ? ifHolds : ifFails)();
    Mask jumped = frame().broke | frame().continued;
    frame().broke |= brokeEarlier;
    frame().continued |= continuedEarlier;
    for (const auto &[label, lanes] : frame().waitingAt)
      jumped |= lanes;
    outcomes[arm] = {path_, weight > 0 ? (trace_.work - workBefore) / weight : 0,
                     jumped & masks[arm], inDoubt ? memory_.rollBack() : Memory::Snapshot()};
  }

  auto &[first, second] = outcomes;
  path_ = before;
  path_.active = first.path.active | second.path.active;
  path_.live = inDoubt ? (before.live & ~before.active) | (first.path.live & masks[0]) |
                             (second.path.live & masks[1])
                       : second.path.live;
  if (!tested.origins)
    path_.region = std::max(first.path.region, second.path.region);
  for (const int arm : {0, 1})
    if (outcomes[arm].path.active != masks[arm])
      path_.doubt = std::max(path_.doubt, outcomes[arm].path.doubt);

  // Lanes that broke or continued are missing from the rest of the loop.
  if (perThread && (first.jumped | second.jumped) && !loops_.empty()) {
    path_.threadCondition = tested.expression;
    path_.lanesMayBeMissing |= doubt >= Doubt::Guard && !tested.splitsNoBlock;
  }

  std::set<ObjectId> written;
  for (const Outcome &outcome : outcomes)
    for (const auto &[object, contents] : outcome.writes)
      written.insert(object);
  for (const ObjectId object : written) {
    // A write counts for the lanes that can still read it: a returning lane takes its locals along.
    const bool isLocal = object >= frame().firstObject && !memory_[object].isGlobal;
    const auto readers = [&](int arm) {
      return isLocal ? outcomes[arm].path.active | outcomes[arm].jumped
                     : outcomes[arm].path.live & masks[arm];
    };
    const auto contentsIn = [&](const Outcome &outcome) -> const Contents & {
      return outcome.writes.contains(object) ? outcome.writes.at(object) : memory_[object].contents;
    };
    Contents merged = merge({readers(0), readers(1), condition.typically, doubt},
                            readers(0) | readers(1), contentsIn(first), contentsIn(second));
    for (auto &[offset, cell] : merged.cells)
      cell.value.origins |= cell.value.isConcrete(before.active) ? 0 : tested.origins;
    memory_.modify(object) = std::move(merged);
  }

  if (perThread)
    noteSplit(tested, before, first.work, second.work);
}

void Interpreter::noteSplit(const Tested &tested, const Path &before, double workIfHolds,
                            double workIfFails) {
  const Condition &condition = tested.condition;
  const Mask entered = before.active;
  const bool onData = (entered & condition.inDoubt()) && condition.doubt == Doubt::Data;
  // A guard that may go either way for every lane splits only the warps at an edge.
  const bool picksCase = selectorOf(*tested.expression, context_) && workIfHolds >= kCaseWork;
  if (!onData && (entered & condition.inDoubt()) &&
      (!(entered & ~condition.inDoubt()) || (tested.assumption && !picksCase)))
    return;
  // Beside a test that does split the warp, as in `i < n && i % 2`, the guard is passed.
  const Mask taken =
      entered & (entered & ~condition.mayHold ? condition.mayHold : ~condition.mayFail);
  const double taking = onData ? laneCount(entered) / 2.0 : laneCount(taken);
  const double others = laneCount(entered) - taking;
  if (taking == 0 || others == 0)
    (taking == 0 ? workIfHolds : workIfFails) = 0;
  const double work = workIfHolds + workIfFails;
  const bool oneArmed = std::min(workIfHolds, workIfFails) <= 1;
  const double minority = std::min(taking, others);
  // A few lanes that each speak for a group, with little to do, are elected leaders too.
  const bool elects = minority <= 1 || (oneArmed && 4 * minority <= kWarpSize && loops_.empty() &&
                                        work <= kLeaderWork);
  const bool isAnEdge = std::min(workIfHolds, workIfFails) <= kEdgeWork ||
                        8 * minority <= kWarpSize || (entered & condition.inDoubt());
  const bool bounds = (oneArmed && isOneRun(taken, entered)) ||
                      (isAnEdge && onlyBounds(tested.expression, 3 * minority <= kWarpSize));
  trace_.branches.push_back({tested.expression, Branch::Kind::If, entered, taken, work,
                             std::max(workIfHolds, workIfFails),
                             workIfHolds * others + workIfFails * taking, before.weight,
                             !onData && (elects || (bounds && !picksCase)), onData});
  if (!onData && oneArmed && path_.active != entered)
    frame().pendingExits.push_back(
        {trace_.branches.size() - 1, trace_.work, entered & ~path_.active});
}

void Interpreter::settleExits(size_t first) {
  std::vector<PendingExit> &exits = frame().pendingExits;
  for (; exits.size() > first; exits.pop_back()) {
    Trace::BranchEvent &event = trace_.branches[exits.back().branch];
    const double rest =
        event.weight > 0 ? (trace_.work - exits.back().workBefore) / event.weight : 0;
    event.kind = Branch::Kind::EarlyExit;
    event.work += rest;
    event.longestArm += rest;
    event.idleLaneWork += rest * laneCount(exits.back().left);
  }
}

void Interpreter::executeSwitch(const SwitchStmt &statement) {
  execute(statement.getInit());
  execute(statement.getConditionVariableDeclStmt());
  const LaneValue selector = evaluate(statement.getCond());
  const auto *block = dyn_cast<CompoundStmt>(statement.getBody());
  if (!block)
    return;
  const ArrayRef<Stmt *> body(block->body_begin(), block->size());
  const Path before = path_;
  const Mask outerBroke = std::exchange(frame().broke, 0);
  if (!selector.isConcrete(before.active)) {
    executeSwitchInDoubt(statement, selector, body, 0);
  } else {
    llvm::DenseMap<const Stmt *, Mask> entering;
    Mask unmatched = before.active;
    const SwitchCase *fallback = nullptr;
    for (const SwitchCase *label = statement.getSwitchCaseList(); label;
         label = label->getNextSwitchCase()) {
      if (const auto *match = dyn_cast<CaseStmt>(label))
        unmatched &=
            ~(entering[label] =
                  before.active & arithmetic()
                                      .truth(arithmetic().compare(
                                          Relation::Equal, selector, evaluate(match->getLHS()),
                                          intTypeOf(statement.getCond()->getType())))
                                      .mayHold);
      else
        fallback = label;
    }
    if (fallback)
      entering[fallback] = std::exchange(unmatched, 0);
    Trace::BranchEvent event{statement.getCond(),
                             Branch::Kind::Switch,
                             before.active,
                             0,
                             0,
                             0,
                             0,
                             before.weight,
                             selector.isUniform(before.active)};
    const bool perThread =
        (selector.origins & FromThread) && !frame().isLibrary && before.weight > 0;
    path_.threadCondition = perThread ? statement.getCond() : path_.threadCondition;
    path_.active = 0;
    double arm = 0;
    for (const Stmt *child : body) {
      arm = path_.active ? arm : 0;
      for (; isa<SwitchCase>(child); child = cast<SwitchCase>(child)->getSubStmt())
        path_.active |= entering.lookup(child);
      const int idle = laneCount(before.active & ~path_.active);
      const double workBefore = trace_.work;
      execute(child);
      const double work = perThread ? (trace_.work - workBefore) / before.weight : 0;
      event.work += work;
      event.idleLaneWork += work * idle;
      event.longestArm = std::max(event.longestArm, arm += work);
    }
    path_.active |= unmatched;
    if (perThread)
      trace_.branches.push_back(event);
  }
  path_.active |= std::exchange(frame().broke, outerBroke);
  path_.threadCondition = before.threadCondition;
  path_.doubt = before.doubt;
}

void Interpreter::executeSwitchInDoubt(const SwitchStmt &statement, const LaneValue &selector,
                                       ArrayRef<Stmt *> body, size_t from) {
  const auto labelled = [](const Stmt *child) { return isa<SwitchCase>(child); };
  const size_t start = std::find_if(body.begin() + from, body.end(), labelled) - body.begin();
  if (start == body.size())
    return;
  // Each label is one more arm that may be taken; with a default, the last one must be.
  bool hasDefault = false;
  for (const SwitchCase *label = statement.getSwitchCaseList(); label;
       label = label->getNextSwitchCase())
    hasDefault |= isa<DefaultStmt>(label);
  const bool mustEnter = hasDefault && llvm::none_of(body.drop_front(start + 1), labelled);
  const Doubt doubt = selector.isUniform(path_.active) ? Doubt::Uniform : Doubt::Data;
  const Condition enters{kAllLanes, mustEnter ? 0 : kAllLanes, mustEnter ? kAllLanes : 0, doubt};
  const double weight = path_.weight;
  branch(
      {enters, statement.getCond(), static_cast<uint16_t>(selector.origins & ~FromThread)},
      [&] {
        const Mask outerBroke = std::exchange(frame().broke, 0);
        executeSequence(body.drop_front(start));
        path_.active |= std::exchange(frame().broke, outerBroke);
      },
      [&] {
        path_.weight = weight;
        executeSwitchInDoubt(statement, selector, body, start + 1);
      });
}

} // namespace cuperf
