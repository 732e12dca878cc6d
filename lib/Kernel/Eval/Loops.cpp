#include "Kernel/Eval/Interpreter.h"

#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

/// A loop of at most this many iterations runs to its end, steps permitting.
constexpr int kMaxIterations = 32;
/// Of a longer counted loop this many run: enough to meet every alignment of a 4-byte element.
constexpr int kSampledIterations = 8;
/// Two iterations show how addresses move.
constexpr int kMinIterations = 2;
/// The steps after which a loop is cut short, by nesting depth.
constexpr int64_t kStepsByDepth[] = {8000, 2000, 500};
// While counting.
/// A loop runs in full if what is left of it is within both.
constexpr int64_t kTurnsInFull = 32;
constexpr int64_t kStepsInFull = 16000;
/// About what is spent on the turns in the middle, which stand for those that are skipped.
constexpr int64_t kStepsInMiddle = 6000;
constexpr int kMaxCountedTurns = 128;

struct LoopParts {
  std::vector<const Stmt *> setup;
  const Stmt *conditionVariable = nullptr;
  const Expr *condition = nullptr;
  std::vector<const Stmt *> body;
  const Expr *step = nullptr;
};

LoopParts partsOf(const Stmt &statement) {
  if (const auto *loop = dyn_cast<ForStmt>(&statement))
    return {{loop->getInit()},
            loop->getConditionVariableDeclStmt(),
            loop->getCond(),
            {loop->getBody()},
            loop->getInc()};
  if (const auto *loop = dyn_cast<WhileStmt>(&statement))
    return {{}, loop->getConditionVariableDeclStmt(), loop->getCond(), {loop->getBody()}};
  if (const auto *loop = dyn_cast<DoStmt>(&statement))
    return {{}, nullptr, loop->getCond(), {loop->getBody()}};
  const auto &loop = cast<CXXForRangeStmt>(statement);
  return {{loop.getInit(), loop.getRangeStmt(), loop.getBeginStmt(), loop.getEndStmt()},
          nullptr,
          loop.getCond(),
          {loop.getLoopVarStmt(), loop.getBody()},
          loop.getInc()};
}

template <class Event>
void scaleWeights(std::vector<Event> &events, size_t first, size_t last, double factor) {
  for (size_t index = first; index < last; ++index)
    events[index].weight *= factor;
}

} // namespace

/// One execution of a loop statement.
class Interpreter::Loop {
public:
  Loop(Interpreter &interpreter, const Stmt &statement)
      : in_(interpreter), path_(in_.path_), trace_(in_.trace_), statement_(statement),
        parts_(partsOf(statement)) {}

  void run() {
    for (const Stmt *setup : parts_.setup)
      in_.execute(setup);
    const Path before = path_;
    const Mask outerBroke = std::exchange(in_.frame().broke, 0);
    const Mask outerContinued = std::exchange(in_.frame().continued, 0);
    const Marks start = marks();
    const int64_t stepLimit =
        in_.steps_ + kStepsByDepth[std::min(in_.loops_.size(), std::size(kStepsByDepth) - 1)];
    const int run = static_cast<int>(trace_.loops.size());
    trace_.loops.push_back({&statement_});
    in_.loops_.emplace_back(run, 0);

    if (in_.counting_)
      countTurns();
    else
      while (path_.active && enterIteration() && !(cut_ = mustStop(stepLimit)))
        iterate();

    in_.loops_.pop_back();
    trace_.loops[run].hasRunTimeLength = hasRunTimeLength_;
    trace_.cutALoopShort |= cut_;

    const Mask remaining = path_.active;
    path_.active |= left_ | std::exchange(in_.frame().broke, outerBroke);
    in_.frame().continued = outerContinued;
    if (!in_.counting_)
      weighSamples(start, firstLane(before.active), remaining);
    trace_.loops[run].sampledTurns = std::ranges::max(tripsOfLane_);
    if (!inDoubt_ && !in_.counting_)
      trace_.loops[run].turns = trace_.loops[run].sampledTurns;
    if (cut_ || inDoubt_)
      forgetChanges(cut_);
    noteDivergence(before, trace_.work - start.work);

    path_.doubt = before.doubt;
    path_.threadCondition = before.threadCondition;
    path_.lanesMayBeMissing = before.lanesMayBeMissing;
  }

private:
  struct Marks {
    size_t accesses, branches, narrowings, operations, hostEvents;
    double work;
    Tally tally;
  };

  void weighSamples(const Marks &start, int lane, Mask remaining) {
    if (inDoubt_)
      favourSmallSteps(lane);
    if (cut_)
      extrapolate(start, remaining);
    else if (endsOnData_)
      scale(start, marks(), std::max(1.0, kTripsOnData / iterations_));
  }

  /// Runs the first turns, some in the middle and the last, and skips those between.
  void countTurns() {
    const Marks start = marks();
    Leaps leaps(in_.memory_);
    bool isCounted = false;
    for (int64_t steps = in_.steps_; takeTurn(leaps); steps = in_.steps_) {
      const std::optional<int64_t> left = leaps.turnsLeft(path_.active);
      isCounted |= left.has_value();
      if (in_.isOverBudget() || iterations_ >= kMaxCountedTurns ||
          (inDoubt_ && !isCounted && iterations_ > kMinIterations)) {
        cut_ = true;
        if (left)
          scale(starts_.back(), marks(), 1.0 + *left);
        else
          guessLength(start);
        return;
      }
      const int64_t stepsInTurn = std::max<int64_t>(1, in_.steps_ - steps);
      if (left && (*left > kTurnsInFull || *left * stepsInTurn > kStepsInFull))
        leapOver(leaps, *left, stepsInTurn);
    }
    if (inDoubt_ && isCounted)
      trace_.boundedLoops.insert(&statement_);
  }

  void guessLength(const Marks &start) {
    scale(start, marks(), std::max(1.0, kTripsOnData / iterations_));
    trace_.guessedLoops.insert(&statement_);
    for (Trace::HostEvent &event : llvm::drop_begin(trace_.hostEvents, start.hostEvents))
      event.isWeightKnown = false;
  }

  /// Returns whether any lane is left to go round again.
  bool takeTurn(Leaps &leaps) {
    if (!path_.active)
      return false;
    Gaps gaps;
    in_.memory_.openJournal();
    Gaps *const outer = std::exchange(in_.testedGaps_, &gaps);
    const bool enters = enterIteration();
    in_.testedGaps_ = nullptr;
    if (enters)
      iterate();
    in_.testedGaps_ = outer;
    leaps.noteTurn(std::move(gaps), in_.memory_.commit(), path_.active);
    return path_.active != 0;
  }

  /// The mean of a count that grows steadily, as in a triangular nest, is its value in the middle.
  void leapOver(Leaps &leaps, int64_t left, int64_t stepsInTurn) {
    const auto sampled = static_cast<int64_t>(std::bit_floor<uint64_t>(
        std::clamp<int64_t>(kStepsInMiddle / stepsInTurn, 1, kSampledIterations)));
    // One turn more fills the cache for the others.
    const int64_t warming = sampled > 1 ? 1 : 0;
    const int64_t skipped = left - sampled - warming - 1;
    if (skipped <= 0)
      return;
    const int64_t first = skipped / 2 / sampled * sampled;
    skip(leaps, first);
    if (warming && !takeTurn(leaps))
      return;
    const Marks middle = marks();
    int64_t turns = 1;
    while (takeTurn(leaps) && turns < sampled)
      ++turns;
    // Where all lanes have left, some turn before the middle was the last.
    scale(middle, marks(), 1 + static_cast<double>(path_.active ? skipped : first / 2) / turns);
    skip(leaps, skipped - first);
  }

  void skip(Leaps &leaps, int64_t turns) {
    leaps.skip(turns);
    // A kernel's other counters pick buffers and phases, and any value serves; a size does not.
    if (laneCount(path_.live) == 1)
      leaps.forEachUnsteady([&](LaneValue &value) { value = value + in_.arithmetic().fresh(0); });
  }

  /// Tests the condition, and leaves active the lanes that go round again.
  bool enterIteration() {
    if (!parts_.condition || (iterations_ == 0 && isa<DoStmt>(statement_)))
      return true;
    in_.execute(parts_.conditionVariable);
    in_.lastGap_.reset();
    const Tested tested = in_.test(parts_.condition);
    if (in_.lastGap_ && gaps_.size() < 3)
      gaps_.push_back(*in_.lastGap_);
    const Condition &condition = tested.condition;
    origins_ |= tested.origins;
    hasRunTimeLength_ = origins_ && !hasConstantBound(parts_.condition);
    Mask goes = path_.active & condition.mayHold;
    if (goes & condition.mayFail) {
      inDoubt_ = true;
      path_.doubt = std::max(path_.doubt, condition.doubt);
      endsOnData_ |= condition.doubt == Doubt::Data;
      path_.lanesMayBeMissing |=
          dependsOnThread() && condition.doubt >= Doubt::Guard && !tested.splitsNoBlock;
      const bool likely = condition.doubt != Doubt::Data && (goes & condition.typically);
      goes = in_.counting_ || likely || iterations_ < kMinIterations ? goes : 0;
    }
    if (dependsOnThread())
      path_.threadCondition = parts_.condition;
    left_ |= path_.active & ~goes;
    path_.active = goes;
    return goes != 0;
  }

  /// `i < 8 && i < n` still lets the compiler unroll the loop.
  bool hasConstantBound(const Expr *condition) {
    const auto *test = dyn_cast<BinaryOperator>(condition->IgnoreParenImpCasts());
    if (test && test->getOpcode() == BO_LAnd)
      return hasConstantBound(test->getLHS()) || hasConstantBound(test->getRHS());
    return test && condition != parts_.condition && test->isRelationalOp() &&
           variableOf(test->getLHS()) && in_.folded(*test->getRHS()) &&
           !in_.evaluate(test->getLHS()).origins;
  }

  bool dependsOnThread() {
    return (origins_ & FromThread) && !(origins_ & FromOtherLanes) && !in_.frame().isLibrary;
  }

  /// The lane's number of iterations, if the two sides of the condition close in at a steady rate.
  std::optional<double> countedTrips(int lane) const {
    if (gaps_.size() < 3)
      return std::nullopt;
    const auto gap = [&](size_t index) { return static_cast<double>(gaps_[index][lane]); };
    const double step = gap(1) - gap(0);
    if (step == 0 || step != gap(2) - gap(1) || gap(0) / step >= 0)
      return std::nullopt;
    return std::ceil(-gap(0) / step);
  }

  /// A loop that doubles up to an unknown limit, or halves down from one, takes its small steps
  /// whatever the limit is. Each larger step counts half as much as the one before.
  void favourSmallSteps(int lane) {
    if (gaps_.size() < 3)
      return;
    const auto step = [&](size_t index) {
      return std::abs(static_cast<double>(gaps_[index + 1][lane]) -
                      static_cast<double>(gaps_[index][lane]));
    };
    const bool doubles = step(0) > 0 && step(1) >= 2 * step(0);
    if (!doubles && (step(1) == 0 || step(0) < 2 * step(1)))
      return;
    starts_.push_back(marks());
    for (int iteration = 0; iteration < iterations_; ++iteration)
      scale(starts_[iteration], starts_[iteration + 1],
            std::min(1.0, std::exp2(1 - (doubles ? iteration : iterations_ - 1 - iteration))));
  }

  Marks marks() const {
    return {trace_.accesses.size(),
            trace_.branches.size(),
            trace_.narrowings.size(),
            trace_.operations.size(),
            trace_.hostEvents.size(),
            trace_.work,
            trace_.tally};
  }

  void scale(const Marks &from, const Marks &to, double factor) {
    scaleWeights(trace_.accesses, from.accesses, to.accesses, factor);
    scaleWeights(trace_.branches, from.branches, to.branches, factor);
    scaleWeights(trace_.narrowings, from.narrowings, to.narrowings, factor);
    scaleWeights(trace_.operations, from.operations, to.operations, factor);
    trace_.work += (to.work - from.work) * (factor - 1);
    scaleWeights(trace_.hostEvents, from.hostEvents, to.hostEvents, factor);
    trace_.tally.add(to.tally, factor - 1);
    trace_.tally.add(from.tally, 1 - factor);
  }

  bool mustStop(int64_t stepLimit) const {
    if (iterations_ >= (in_.isOverBudget() ? 1 : kMaxIterations))
      return true;
    if (in_.steps_ > stepLimit &&
        iterations_ >= (2 * in_.steps_ > in_.stepBudget_ ? 1 : kMinIterations))
      return true;
    const auto trips = countedTrips(firstLane(path_.active));
    return iterations_ >= kSampledIterations &&
           (trips ? inDoubt_ || *trips > kMaxIterations : mayBreak_);
  }

  void iterate() {
    Frame &frame = in_.frame();
    const Mask entered = path_.active;
    const size_t pendingExits = frame.pendingExits.size();
    in_.loops_.back().second = iterations_++;
    forEachLane(entered, [&](int lane) { ++tripsOfLane_[lane]; });
    starts_.push_back(marks());
    if (origins_)
      in_.startRegion();
    if (hasRunTimeLength_)
      markCounterAsRunTime();
    in_.memory_.openJournal();
    for (const Stmt *part : parts_.body)
      in_.execute(part);
    in_.settleExits(pendingExits);
    path_.active |= std::exchange(frame.continued, 0);
    mayBreak_ |= (frame.broke & path_.active) != 0;
    inDoubt_ |= mayBreak_;
    in_.execute(parts_.step);
    beforeLast_ = in_.memory_.commit();
    for (const auto &[object, contents] : beforeLast_)
      written_.insert(in_.memory_[object].declaration);
    // The compiler cannot unroll a loop of run-time length, so its counters are run-time values.
    if (hasRunTimeLength_)
      forEachChange([](LaneValue &value, const LaneValue *) { value.origins |= FromLoop; });
  }

  void markCounterAsRunTime() {
    const auto counter =
        in_.frame().addresses.find(parts_.step ? variableOf(targetOf(*parts_.step)) : nullptr);
    if (iterations_ == 1 && counter != in_.frame().addresses.end() &&
        !in_.memory_[counter->second.base].space)
      for (auto &[offset, cell] : in_.memory_.modify(counter->second.base).cells)
        cell.value.origins |= FromLoop;
  }

  /// Visits the values that the last iteration changed, with what they were.
  void forEachChange(llvm::function_ref<void(LaneValue &, const LaneValue *)> visit) {
    for (const auto &[object, old] : beforeLast_)
      for (auto &[offset, cell] : in_.memory_.modify(object).cells) {
        const auto previous = old.cells.find(offset);
        if (previous == old.cells.end())
          visit(cell.value, nullptr);
        else if (previous->second.value.hash(path_.live) != cell.value.hash(path_.live))
          visit(cell.value, &previous->second.value);
      }
  }

  /// After iterations that did not run, whatever was changing has moved on by an unknown amount.
  void forgetChanges(bool cut) {
    const Arithmetic math = in_.arithmetic();
    forEachChange([&](LaneValue &value, const LaneValue *previous) {
      const bool movesTogether = !previous || (value - *previous).isUniform(path_.active);
      value.real.reset();
      value = movesTogether
                  ? value + math.fresh(0)
                  : value.dependOn(in_.unknown("a loop changes it differently in each thread"));
    });
    const bool uniform = laneCount(path_.live) == 1;
    for (const auto &[object, old] : beforeLast_)
      if (Contents &contents = in_.memory_.modify(object); contents.cells.size() > old.cells.size())
        contents.fill = std::max(contents.fill, Contents::Fill::Unknown);
    if (!cut && !uniform)
      return;
    // An assignment that no sampled iteration reached may still happen in a later one.
    for (const Stmt *part : parts_.body)
      forEach<Expr>(part, [&](const Expr &expression) {
        const VarDecl *variable =
            targetOf(expression) ? rootVariableOf(targetOf(expression)) : nullptr;
        const auto local = in_.frame().addresses.find(variable);
        if (variable && local != in_.frame().addresses.end() && !written_.contains(variable) &&
            !variable->getType()->isPointerType() && written_.insert(variable).second)
          in_.forget(local->second.base, uniform);
      });
  }

  /// Lets the iterations that ran stand for all.
  void extrapolate(const Marks &start, Mask remaining) {
    double trips = iterations_;
    forEachLane(remaining, [&](int lane) {
      tripsOfLane_[lane] = std::max<double>(iterations_, countedTrips(lane).value_or(0));
      trips = std::max(trips, tripsOfLane_[lane]);
    });
    scale(start, marks(), trips / iterations_);
  }

  void noteDivergence(const Path &before, double weightedWork) {
    if (!dependsOnThread() || inDoubt_ || before.weight <= 0 || iterations_ == 0)
      return;
    double most = 0;
    double fewest = Symbol::kInfinity;
    double total = 0;
    forEachLane(before.active, [&](int lane) {
      most = std::max(most, tripsOfLane_[lane]);
      fewest = std::min(fewest, tripsOfLane_[lane]);
      total += tripsOfLane_[lane];
    });
    // One more turn for some lanes is the ragged end of a strided loop.
    const double work = weightedWork / before.weight;
    trace_.branches.push_back({parts_.condition, Branch::Kind::Loop, before.active, 0, work, work,
                               work * (laneCount(before.active) - total / most), before.weight,
                               most - fewest <= 1});
  }

  Interpreter &in_;
  Path &path_;
  Trace &trace_;
  const Stmt &statement_;
  const LoopParts parts_;
  int iterations_ = 0;
  Mask left_ = 0;
  uint16_t origins_ = 0;
  bool hasRunTimeLength_ = false;
  bool inDoubt_ = false;
  bool endsOnData_ = false;
  bool mayBreak_ = false;
  bool cut_ = false;
  std::vector<Coefficient> gaps_;
  std::vector<Marks> starts_;
  std::array<double, kWarpSize> tripsOfLane_{};
  Memory::Snapshot beforeLast_;
  llvm::DenseSet<const ValueDecl *> written_;
};

void Interpreter::executeLoop(const Stmt &statement) { Loop(*this, statement).run(); }

} // namespace cuperf
