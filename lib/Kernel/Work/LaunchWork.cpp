#include "Kernel/Work/LaunchWork.h"

#include "Kernel/Work/BlockTraffic.h"

using namespace clang;

namespace cuperf {
namespace {

/// Beyond two warps and one block, samples are taken only while this many steps have not been.
constexpr int64_t kStepsInBlock = 30000;
constexpr int64_t kStepsInLaunch = 100000;
/// Where samples lie along each axis, in sixths. They also straddle a grid's diagonal.
constexpr Extent kSampledSixths[] = {{3, 3, 3}, {1, 5, 1}, {5, 1, 5}};
constexpr double kEndlessInstructions = 1e24;
constexpr int kBaseRegisters = 32;
constexpr int kMaxRegisters = 255;

class LaunchCounter {
public:
  LaunchCounter(const UnitIndex &index, const FunctionDecl &kernel, Launch launch,
                Counting &counting, Workload &workload)
      : index_(index), kernel_(kernel), launch_(std::move(launch)), counting_(counting),
        workload_(workload),
        warps_(static_cast<int>(ceilDivide(volumeOf(launch_.block), kWarpSize))) {}

  void run() {
    workload_.block = launch_.block;
    const Strings open = settleArguments();
    if (!settleGrid(open))
      return;
    busy_ = workload_.grid;
    busy_[0] = busyBlocks();
    const std::vector<Extent> samples = sampledBlocks();
    int blocks = 0;
    for (const Extent &block : samples)
      if (blocks == 0 || (steps_ < kStepsInLaunch && workload_.isCounted())) {
        addBlock(block);
        ++blocks;
      }
    if (!workload_.isCounted())
      return;
    // The first and the last warp show how far the addresses reach.
    const Extent &grid = busy_;
    addReach({0, 0, 0}, 0);
    addReach({grid[0] - 1, grid[1] - 1, grid[2] - 1}, warps_ - 1);
    finish(blocks);
  }

private:
  void assume(const std::string &assumption) {
    if (!llvm::is_contained(workload_.assumptions, assumption))
      workload_.assumptions.push_back(assumption);
  }

  void settle(HostValue &value) {
    if (value.certainty == Certainty::Assumed) {
      value.certainty = Certainty::Exact;
      assume(kDefaultSizes);
    }
  }

  /// Returns the integer parameters that stay unknown.
  Strings settleArguments() {
    std::vector<ArgumentPart> &parts = launch_.call.arguments;
    std::erase_if(
        parts, [](const ArgumentPart &part) { return part.value.certainty == Certainty::Unknown; });
    for (ArgumentPart &part : parts)
      settle(part.value);
    Strings open;
    for (const ParmVarDecl *parameter : kernel_.parameters()) {
      const QualType type = parameter->getType();
      // Textures and surfaces are handles, though their type is an integer.
      if (!type->isIntegerType() || type->isBooleanType() || !parameter->isReferenced() ||
          type.getUnqualifiedType().getAsString().ends_with("Object_t"))
        continue;
      const unsigned position = parameter->getFunctionScopeIndex();
      const auto known = std::ranges::find(parts, position, &ArgumentPart::parameter);
      if (const auto value = known != parts.end() ? known->value.value : counting_.take(*parameter))
        workload_.arguments.emplace_back(parameter->getNameAsString(), *value);
      else
        open.push_back(parameter->getNameAsString());
    }
    return open;
  }

  bool settleGrid(const Strings &open) {
    HostCall &call = launch_.call;
    settle(call.dynamicSharedBytes);
    for (HostValue &size : call.grid)
      settle(size);
    if (!launch_.isBlockExact())
      assume(concat("blocks are ", nameOf(launch_.block), ", ", launch_.blockAssumption));
    if (!launch_.blockCount() && counting_.sizes.grid)
      for (size_t axis = 0; axis < 3; ++axis)
        call.grid[axis] = {(*counting_.sizes.grid)[axis], Certainty::Exact};
    if (!launch_.blockCount() && !open.empty() && counting_.sizes.values.empty()) {
      workload_.missing = open;
      return false;
    }
    if (!launch_.blockCount() && !coverBounds())
      return false;
    workload_.grid = {call.grid[0].value, call.grid[1].value, call.grid[2].value};
    for (size_t axis = 0; axis < 3; ++axis)
      if (workload_.grid[axis] < 1 || workload_.grid[axis] > longestGrid(axis))
        workload_.obstacle = concat("no GPU launches a grid of ", nameOf(workload_.grid));
    return workload_.isCounted();
  }

  static int64_t longestGrid(size_t axis) {
    return axis == 0 ? INT32_MAX : ArchLimits::kMaxGridHeight;
  }

  /// Takes the smallest grid beyond which the kernel's own tests leave nothing to do.
  bool coverBounds() {
    auto &grid = launch_.call.grid;
    std::array<bool, 3> isOpen{};
    for (size_t axis = 0; axis < 3; ++axis) {
      isOpen[axis] = !grid[axis].isExact();
      grid[axis] = {isOpen[axis] ? 1 : grid[axis].value, Certainty::Exact};
    }
    uint16_t indexesRead = 0;
    // A reduction's idle blocks still store, so loads decide, where there are any.
    bool goesByLoads = true;
    const auto works = [&](size_t axis, int64_t position) {
      Extent block{};
      block[axis] = position;
      grid[axis].value = isOpen[axis] ? position + 1 : grid[axis].value;
      return llvm::any_of(std::set{0, warps_ / 2}, [&](int number) {
        WarpInterpreter warp(index_, launch_, block, number, counting_);
        runWarp(warp);
        indexesRead |= warp.trace().indexesRead;
        return llvm::any_of(warp.trace().accesses, [&](const Trace::MemoryEvent &event) {
          return event.space == Space::Global &&
                 (!goesByLoads ||
                  (event.kind == AccessKind::Load && (event.address.origins & FromBlock)));
        });
      });
    };
    goesByLoads = works(0, 0);
    for (size_t axis = 0; axis < 3 && workload_.isCounted(); ++axis) {
      if (!isOpen[axis] || !(indexesRead & (FromBlockX << axis)))
        continue;
      // Indexes in 32 bits wrap beyond this.
      const int64_t limit = std::min(longestGrid(axis), INT32_MAX / launch_.block[axis]);
      int64_t busy = 0;
      int64_t idle = 1;
      if (works(axis, limit - 1) && workload_.isCounted())
        workload_.missing = {"grid"};
      for (; idle < limit && workload_.isCounted() && works(axis, idle); idle *= 2)
        busy = idle;
      while (idle - busy > 1 && workload_.isCounted())
        if (const int64_t middle = (busy + idle) / 2; works(axis, middle))
          busy = middle;
        else
          idle = middle;
      grid[axis].value = idle;
    }
    steps_ = 0;
    assume("the grid just covers the bounds that the kernel tests");
    return workload_.isCounted();
  }

  /// Along x. A grid that is far larger than the kernel's bound would leave all samples idle.
  int64_t busyBlocks() {
    const auto works = [&](int64_t position) {
      return llvm::any_of(std::set{0, warps_ / 2}, [&](int number) {
        WarpInterpreter warp(index_, launch_,
                             {position, workload_.grid[1] / 2, workload_.grid[2] / 2}, number,
                             counting_);
        warp.run(kernel_);
        return llvm::is_contained(
            llvm::map_range(warp.trace().accesses, std::mem_fn(&Trace::MemoryEvent::space)),
            Space::Global);
      });
    };
    int64_t busy = 0, idle = workload_.grid[0] / 2;
    if (idle < 2 || works(idle) || !works(0))
      return workload_.grid[0];
    while (idle - busy > 1)
      if (const int64_t middle = (busy + idle) / 2; works(middle))
        busy = middle;
      else
        idle = middle;
    return idle;
  }

  std::vector<Extent> sampledBlocks() const {
    std::vector<Extent> blocks;
    for (Extent block : kSampledSixths) {
      for (size_t axis = 0; axis < 3; ++axis)
        block[axis] = block[axis] * busy_[axis] / 6;
      if (!llvm::is_contained(blocks, block))
        blocks.push_back(block);
    }
    return blocks;
  }

  void runWarp(WarpInterpreter &warp) {
    warp.run(kernel_);
    steps_ += warp.steps();
    const Trace &trace = warp.trace();
    arrays_.insert_range(trace.arrays);
    if (trace.metErrors)
      workload_.obstacle = "the kernel has errors";
    else if (!trace.uncountable.empty())
      workload_.obstacle = concat("`", trace.uncountable, "` is not modelled");
    else if (trace.exceededBudget || steps_ > 4 * WarpInterpreter::kCountingBudget)
      workload_.obstacle = "the kernel is past the model's budget";
    const auto named = [&](const std::set<std::string> &bounds, bool orAny) {
      Strings names;
      for (const std::string &name : warp.openSizes())
        if (llvm::any_of(bounds, [&](const std::string &bound) {
              return (orAny && bound.empty()) || findWord(bound, name) != std::string::npos;
            }))
          names.push_back(name);
      return names;
    };
    if (workload_.missing.empty())
      workload_.missing = named(trace.openBounds, true);
    for (const std::string &name : named(trace.loadedBounds, false))
      assume(concat("`", name, "` is loaded, and excludes no thread; --set gives its value"));
  }

  void noteGuesses(const Trace &trace) {
    const auto lineOf = [&](const Stmt *loop) {
      return index_.source().locate(loop->getBeginLoc()).line;
    };
    for (const Stmt *loop : trace.guessedLoops)
      assume(concat("the loop at line ", lineOf(loop), ", whose length is not known, is short"));
    for (const Stmt *loop : trace.boundedLoops)
      assume(concat("the loop at line ", lineOf(loop), " runs to its bound"));
    for (const std::string &name : trace.skippedCalls)
      assume(concat("`", name, "` is one instruction, as it was not followed"));
    if (llvm::any_of(trace.accesses, [](const auto &event) { return event.dependsOnData; }))
      assume("tests of data hold half of the time");
  }

  void addUses(const BlockTraffic::Warp &counted, double times) {
    for (const auto &[buffer, use] : counted.buffers) {
      BlockTraffic::Use &all = uses_[buffer];
      all = {all.read + times * use.read, all.written + times * use.written,
             all.needed + times * use.needed, std::min(all.lowest, use.lowest),
             std::max(all.highest, use.highest)};
    }
  }

  void addBlock(const Extent &block) {
    BlockTraffic traffic;
    std::vector<BlockTraffic::Warp> counted;
    for (const int64_t start = steps_;
         std::ssize(counted) < warps_ && (counted.size() < 2 || steps_ - start < kStepsInBlock);) {
      WarpInterpreter warp(index_, launch_, block, static_cast<int>(counted.size()), counting_);
      runWarp(warp);
      if (!workload_.isCounted())
        return;
      noteGuesses(warp.trace());
      counted.push_back(traffic.add(warp));
    }
    // The first warp is like no other: it finds the cache empty, and often has tasks of its own.
    for (const BlockTraffic::Warp &warp : counted) {
      const double times = &warp == counted.data() ? 1 : (warps_ - 1.0) / (counted.size() - 1);
      workload_.total.add(warp.tally, times);
      addUses(warp, times);
      for (const unsigned line : warp.guessedLines)
        assume(concat("the addresses at line ", line, ", which data choose, are scattered"));
    }
    const auto length = [](const Tally &tally) { return tally[Tally::Instructions]; };
    const Tally &slowest = std::ranges::max_element(counted, {}, [&](const auto &warp) {
                             return length(warp.tally);
                           })->tally;
    workload_.slowestWarp.add(slowest);
    slowestOfAll_ = std::ranges::max(slowestOfAll_, slowest, {}, length);
  }

  void addReach(const Extent &block, int outermost) {
    // A warp on the very edge may have nothing to do.
    for (const int number : {outermost, warps_ / 2}) {
      WarpInterpreter warp(index_, launch_, block, number, counting_);
      warp.run(kernel_);
      const BlockTraffic::Warp counted = BlockTraffic().add(warp);
      addUses(counted, 0);
      if (!counted.buffers.empty())
        return;
    }
  }

  void finish(int sampledBlocks) {
    const double times = static_cast<double>(volumeOf(busy_)) / sampledBlocks;
    workload_.total.add(Tally(workload_.total), times - 1);
    if (!(workload_.total[Tally::Instructions] < kEndlessInstructions))
      workload_.obstacle = "at these sizes the launch would never end";
    workload_.slowestWarp.add(Tally(workload_.slowestWarp), 1.0 / sampledBlocks - 1);
    if (volumeOf(workload_.grid) <= counting_.multiprocessors)
      workload_.slowestWarp = slowestOfAll_;
    for (const auto &[buffer, use] : uses_)
      workload_.buffers.push_back(
          {buffer.first,
           use.highest > use.lowest ? static_cast<double>(use.highest - use.lowest) : 0,
           times * use.read, times * use.written, times * std::max(0.0, use.read - use.needed)});

    const HostValue &dynamic = launch_.call.dynamicSharedBytes;
    workload_.sharedBytes = dynamic.isExact() ? dynamic.value : 0;
    int64_t registers = kBaseRegisters;
    for (const VarDecl *array : arrays_)
      if (const int64_t bytes = sizeOf(array->getType(), index_.context());
          spaceOf(*array) == Space::Shared)
        workload_.sharedBytes += array->hasExternalStorage() ? 0 : bytes;
      else if (array->getType()->isArrayType())
        registers += bytes / 4;
    const std::vector<int64_t> bounds = launchBoundsOf(kernel_);
    const int64_t warps = warps_ * (bounds.size() < 2 ? 1 : std::max<int64_t>(1, bounds[1]));
    // Registers are handed out by eights, to warps by fours.
    const int64_t room = ArchLimits::kRegistersPerSm / (roundUp(warps, 4) * kWarpSize) / 8 * 8;
    workload_.registers = static_cast<int>(std::min<int64_t>({registers, room, kMaxRegisters}));
  }

  const UnitIndex &index_;
  const FunctionDecl &kernel_;
  Launch launch_;
  Counting &counting_;
  Workload &workload_;
  const int warps_;
  int64_t steps_ = 0;
  /// The part of the grid that has work.
  Extent busy_{};
  /// It decides where all blocks run at once.
  Tally slowestOfAll_;
  std::map<BlockTraffic::Buffer, BlockTraffic::Use> uses_;
  llvm::SetVector<const VarDecl *> arrays_;
};

} // namespace

void countLaunch(const UnitIndex &index, const FunctionDecl &kernel, Launch launch,
                 Counting &counting, Workload &workload) {
  LaunchCounter(index, kernel, std::move(launch), counting, workload).run();
}

} // namespace cuperf
