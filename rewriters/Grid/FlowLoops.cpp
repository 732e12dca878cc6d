#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Follower.h"

using namespace clang;

namespace cuperf::grid {
namespace {

/// The last statement of a `while`, where every iteration comes to it.
const Expr *closingStatementOf(const WhileStmt &loop) {
  const auto *block = dyn_cast<CompoundStmt>(loop.getBody());
  return block && !hasOwn<ContinueStmt>(block) ? dyn_cast_or_null<Expr>(block->body_back())
                                               : nullptr;
}

/// Whether `counter != end` stops the loop where `counter < end` would. A signed counter that
/// started beyond its end would overflow, unless something else ended the loop.
bool stopsAsIfBelow(const Loop &loop, const VarDecl &counter) {
  if (loop.step != 1)
    return false;
  return loop.comparesUnsigned
             ? loop.begin == 0
             : counter.getType()->isSignedIntegerType() && !hasOtherExit(loop.body);
}

} // namespace

bool hasOtherExit(const Stmt *body) {
  bool found = false;
  forEach<Stmt>(body, [&](const Stmt &part) { found |= isa<BreakStmt, ReturnStmt>(part); });
  return found;
}

void Follower::forget(const Stmt &code) {
  for (const VarDecl *variable : variablesChangedBy(&code))
    if (const auto found = variables_.find(variable); found != variables_.end()) {
      // A pointer that is only stepped stays in its buffer.
      const bool isStepped = llvm::none_of(usesOf(*variable, index_), [&](const Use &use) {
        const auto *assignment = dyn_cast_or_null<BinaryOperator>(use.by);
        return use.kind == Use::Kind::Write && assignment && assignment->getOpcode() == BO_Assign;
      });
      found->second = {algebra_.unknown(),
                       isStepped && !found->second.isBytes ? found->second.buffer : std::nullopt};
    }
}

const VarDecl *Follower::readHeader(Loop &loop) const {
  const auto *header = dyn_cast<ForStmt>(loop.statement);
  if (const auto *tested = dyn_cast<WhileStmt>(loop.statement))
    std::tie(loop.test, loop.increment) = std::pair(tested->getCond(), closingStatementOf(*tested));
  else if (header)
    std::tie(loop.test, loop.increment) = std::pair(header->getCond(), header->getInc());
  const Expr *target = loop.increment ? targetOf(*loop.increment->IgnoreParens()) : nullptr;
  const VarDecl *counter = target ? variableOf(target) : nullptr;
  if (!counter || !loop.test || variablesChangedBy(loop.increment).size() != 1 ||
      !variablesChangedBy(loop.test).empty() ||
      llvm::count(variablesChangedBy(loop.body), counter) != (header ? 0 : 1))
    return nullptr;

  const Stmt *first = header ? header->getInit() : nullptr;
  const auto *declaration = dyn_cast_or_null<DeclStmt>(first);
  const auto *assignment = dyn_cast_or_null<BinaryOperator>(first);
  if (declaration && declaration->isSingleDecl() && declaration->getSingleDecl() == counter) {
    loop.start = counter->getInit();
  } else if (assignment && assignment->getOpcode() == BO_Assign &&
             variableOf(assignment->getLHS()) == counter) {
    loop.start = assignment->getRHS();
  } else if (!first && !isa<ParmVarDecl>(counter) &&
             llvm::count(variablesChangedBy(kernel_.getBody()), counter) == 1) {
    // An outer loop would come back to it with the counter run out.
    for (const Stmt *part = loop.statement; part != kernel_.getBody();
         part = index_.parentOf(*part, kernel_))
      if (part != loop.statement && isa<ForStmt, WhileStmt, DoStmt>(part))
        return nullptr;
    loop.start = counter->getInit();
    loop.startsAhead = true;
  }
  return loop.start ? counter : nullptr;
}

void Follower::recogniseCounting(const Variables &before, Loop &loop) {
  const VarDecl *counter = readHeader(loop);
  const auto *test = counter ? dyn_cast<BinaryOperator>(loop.test->IgnoreParenImpCasts()) : nullptr;
  if (!test || (!test->isRelationalOp() && test->getOpcode() != BO_NE) ||
      !isIndexType(counter->getType(), ast_))
    return;

  const Symbol symbol = algebra_.leaf(concat("counter ", loop.statement->getID(ast_)),
                                      {Meaning::Kind::Counter, counter->getNameAsString()});
  const Polynomial position = Polynomial::of(symbol);
  // A trial run of the header, which leaves no touches behind.
  const Value unknown = std::exchange(variables_[counter], Value{position});
  const size_t touches = flow_.touches.size();
  const bool ascends = test->getOpcode() == BO_NE
                           ? variableOf(test->getLHS()) == counter
                           : test->getOpcode() == BO_LT || test->getOpcode() == BO_LE;
  const Polynomial low = evaluate(ascends ? *test->getLHS() : *test->getRHS()).number;
  const Polynomial high = evaluate(ascends ? *test->getRHS() : *test->getLHS()).number;
  evaluate(*loop.increment);
  flow_.touches.resize(touches);
  loop.step = variables_[counter].number - position;
  loop.begin = before.lookup(counter).number;
  if (counter->getType()->isSignedIntegerType() &&
      (loop.begin != loop.begin.positivePart() ||
       llvm::any_of(loop.begin.symbols(), [&](Symbol each) {
         return algebra_[each].kind != Meaning::Kind::Axis && algebra_[each].value.value_or(-1) < 0;
       })))
    signedCounters_.insert(symbol);
  loop.end = high + (test->getOpcode() == BO_LE || test->getOpcode() == BO_GE);
  loop.comparesUnsigned = test->getLHS()->getType()->isUnsignedIntegerType();
  const bool counts = low == position && isIndexType(test->getLHS()->getType(), ast_) &&
                      algebra_.isKnown(loop.end) && !algebra_.dependsOn(loop.end, symbol) &&
                      algebra_.isUniform(loop.step) && loop.step.number().value_or(1) > 0 &&
                      (test->isRelationalOp() || stopsAsIfBelow(loop, *counter));
  // A plainer form's counter may stand for more iterations than its type can count.
  if (counts &&
      ast_.getTypeSize(test->getLHS()->getType()) > ast_.getTypeSize(counter->getType()) &&
      algebra_.isOnHost(loop.end) && algebra_.valueOf(loop.end).value_or(INT_MAX) > (1 << 30))
    presume(algebra_.print(loop.end, true) + " <= (1 << 30)");
  const auto lifted = settings_.liftedLoops.find(loop.statement);
  variables_[counter] =
      counts ? Value{lifted == settings_.liftedLoops.end() ? position : lifted->second} : unknown;
  loop.counter = counts ? counter : nullptr;
  loop.symbol = counts ? symbol : -1;
}

unsigned Follower::executeLoop(const Stmt &statement) {
  const auto *counted = dyn_cast<ForStmt>(&statement);
  const auto *tested = dyn_cast<WhileStmt>(&statement);
  const auto *repeated = dyn_cast<DoStmt>(&statement);
  if ((counted && counted->getConditionVariable()) || (tested && tested->getConditionVariable()))
    throw Refusal(index_.source().locate(statement.getBeginLoc()),
                  "the analysis does not follow this kind of statement");
  Loop loop{&statement, counted  ? counted->getBody()
                        : tested ? tested->getBody()
                                 : repeated->getBody()};
  execute(counted ? counted->getInit() : nullptr);
  const Variables before = variables_;
  forget(statement);
  recogniseCounting(before, loop);

  const bool isAxis = loop.counter && settings_.liftedLoops.contains(&statement);
  if (!isAxis)
    loops_.push_back(&statement);
  if (!repeated)
    execute(counted ? counted->getCond() : tested->getCond());
  const unsigned jumps = execute(loop.body);
  if (!loop.counter)
    forget(statement);
  conditions_.push_back({nullptr, false, &statement});
  execute(counted ? counted->getInc() : repeated ? repeated->getCond() : nullptr);
  conditions_.pop_back();
  if (!isAxis)
    loops_.pop_back();
  forget(statement);
  loop.mayStopEarly = (jumps & (Breaks | Returns)) != 0;
  flow_.loops[&statement] = std::move(loop);
  return jumps & Returns;
}

} // namespace cuperf::grid
