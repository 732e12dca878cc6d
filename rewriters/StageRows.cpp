#include "rewriters/Grid/Phases.h"
#include "rewriters/Grid/Results.h"
#include "rewriters/Grid/SerialLoop.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr int kThreads = 256;
constexpr int kRows = 32;
constexpr int kShortestLoop = 128;

/// What one long loop moves through shared memory.
struct StagedLoop {
  const Loop *loop;
  std::vector<Operand> operands;
  std::vector<ResultStream> results;
};

class RowStaging {
public:
  explicit RowStaging(GridRewrite &grid)
      : grid_(grid), nest_(grid.nest), names_(grid.names), serial_(findSerialLoop(grid)) {}

  void run() {
    std::vector<const Loop *> loops;
    for (const Step &step : nest_.body)
      if (const Loop *loop = nest_.loopOf(step); loop && isLongLoop(nest_, *loop)) {
        loops.push_back(loop);
        staged_.push_back(stagedLoop(*loop));
      }
    grid_.begin();
    for (const StagedLoop &each : staged_)
      requireStageable(each);
    if (!serial_.walksRows)
      preferSmallGrid(grid_);
    const Phases phases(grid_, loops, loops, "", "", passedOn_);
    grid_.separateBuffers(!phases.holdsMemory() && grid_.readsComeFirst(), passedOn_);
    const int depth = chooseDepth();
    grid_.finish(
        {"staged",
         "The whole block loads the operands, coalesced and ahead of time; one warp runs the loops "
         "in their own order.",
         {},
         concat(kThreads),
         body(phases, depth)},
        {{"", "", {}, grid_.gridOf({{serial_.axis, kRows}}), concat(kThreads)}},
        concat("load the loop's operands through shared memory, ", depth, " iterations at a time"));
  }

private:
  StagedLoop stagedLoop(const Loop &loop) {
    if (!loop.isPlain() || !nest_.algebra.isOnHost(loop.begin) || !nest_.algebra.isOnHost(loop.end))
      grid_.mismatch("the loop does not count up by one, to the same end in all threads");
    const auto streams = [&](const Touch &touch) {
      return touch.isIn(loop) && nest_.algebra.dependsOn(touch.index, loop.symbol);
    };
    StagedLoop staged{
        &loop,
        operandsOf(
            nest_, [&](const Touch &touch) { return streams(touch) && touch.loops.size() == 1; },
            &loop)};
    std::set<size_t> written;
    for (const Touch &touch : nest_.flow.touches) {
      if (!streams(touch))
        continue;
      if (nest_.flow.isWritten(touch.buffer))
        passedOn_.insert(touch.buffer);
      if (nest_.flow.isWritten(touch.buffer, &loop))
        written.insert(touch.buffer);
      else if (llvm::none_of(staged.operands, [&](const Operand &operand) {
                 return operand.isCertain() && llvm::is_contained(operand.touches, &touch);
               }))
        grid_.mismatch(grid_.context.quote(*touch.node), " cannot be loaded ahead");
    }
    for (const size_t buffer : written) {
      staged.results.push_back(resultStreamOf(grid_, loop, buffer));
      llvm::append_range(staged.operands, staged.results.back().ahead);
    }
    return staged;
  }

  void requireStageable(const StagedLoop &staged) {
    const Loop &loop = *staged.loop;
    grid_.requireOwnCounter(loop);
    grid_.requireTrips(loop, kMaxLag, kShortestLoop);
    for (const ResultStream &result : staged.results) {
      const Polynomial stride = *nest_.algebra.strideOf(result.own.touch().index, loop.symbol);
      grid_.require((stride.positivePart() == 0 ? 0 - stride : stride) - 1);
    }
  }

  bool isPerThread(const Operand &operand) const {
    return operand.touch().writes || nest_.dependsOn(operand.touch().index, serial_.axis);
  }

  int chooseDepth() const {
    int64_t bytesPerIteration = 0;
    const auto add = [&](const Operand &operand) {
      bytesPerIteration +=
          grid_.bytesOf(operand.touch().buffer) * (isPerThread(operand) ? kRows + 1 : 1);
    };
    for (const StagedLoop &staged : staged_) {
      llvm::for_each(staged.operands, add);
      for (const ResultStream &result : staged.results)
        add(result.own);
    }
    int depth = grid_.context.parameter("depth").value_or(128);
    while (2 * depth * bytesPerIteration > ArchLimits::kDefaultSharedBytes)
      depth /= 2;
    if (depth < kThreads / kRows)
      throw Refusal(grid_.context.models.front().where, "the operands do not fit in shared memory");
    return depth;
  }

  /// The code in a scope that has the axes and the state.
  std::string inScope(const Bindings &state, const std::string &code) const {
    Bindings bindings = grid_.bindOthers({serial_.axis});
    bindings.push_back(grid_.writer.bind(serial_.axis, names_.fill("$first + threadIdx.x")));
    llvm::append_range(bindings, state);
    return grid_.writer.scope(bindings, code);
  }

  std::string byComputingWarp(const Bindings &state, const std::string &code) const {
    return code.empty() ? ""
                        : concat("if (", names_("computes"), ") {\n", inScope(state, code), "}\n");
  }

  /// The loaders and the computing warp must see one another's stores.
  std::string barrier() const { return passedOn_.empty() ? "" : "__syncthreads();\n"; }

  std::string loopText(const StagedLoop &staged, const Phases &phases, Bindings state) {
    const Loop &loop = *staged.loop;
    Pipeline pipeline(grid_, loop, grid_.bindOthers({serial_.axis}));
    Substitutions substitutions = phases.substitutions();
    const auto stage = [&](const Operand &operand) {
      const auto axis = isPerThread(operand) ? std::optional(serial_.axis) : std::nullopt;
      const std::string cell =
          pipeline.stage(operand, axis, names_("first"), 1, 1) + (axis ? "[threadIdx.x]" : "");
      operand.replaceWith(cell, substitutions);
      return cell;
    };
    llvm::for_each(staged.operands, stage);
    RecentResults recent;
    for (const ResultStream &result : staged.results) {
      const RecentResults own = keepRecent(grid_, loop, result, stage(result.own), substitutions);
      recent = {recent.declaration + own.declaration, recent.load + own.load,
                recent.shift + own.shift};
    }
    std::string work = grid_.writer.contents(loop, substitutions);
    if (jumpOutOf(loop.body))
      work = concat("do {\n", work, "} while (false);\n");
    state.push_back(pipeline.counter());
    return concat(recent.declaration, byComputingWarp({}, recent.load), barrier(),
                  pipeline.text(inScope(state, work + recent.shift), names_("computes")));
  }

  std::string body(const Phases &phases, int depth) {
    std::string parts;
    for (const auto [position, staged] : llvm::enumerate(staged_)) {
      const std::string loop = loopText(staged, phases, phases.state(position));
      parts += concat(position == 0 ? "" : barrier(),
                      byComputingWarp(position == 0 ? Bindings() : phases.state(position - 1),
                                      phases.prologue(position)),
                      "\n", staged_.size() == 1 ? loop : concat("{\n", loop, "}\n"), "\n");
    }
    const std::string epilogue = byComputingWarp(phases.state(), phases.epilogue());
    return names_.fill(R"(constexpr int $kThreads = ${threads};
constexpr int $kTile = ${rows};
constexpr int $kDepth = ${depth};
const int $first = ${first};
const bool $computes = threadIdx.x < $kTile && $first + (int)threadIdx.x < ${end};

${state}
${parts}

${epilogue}
)",
                       {{"threads", concat(kThreads)},
                        {"rows", concat(kRows)},
                        {"depth", concat(depth)},
                        {"first", grid_.firstOf(serial_.axis, 'x', names_("kTile"))},
                        {"end", grid_.endOf(serial_.axis)},
                        {"state", phases.declarations()},
                        {"parts", parts},
                        {"epilogue", epilogue.empty() ? "" : barrier() + epilogue}});
  }

  GridRewrite &grid_;
  const Nest &nest_;
  Names &names_;
  const SerialLoop serial_;
  std::vector<StagedLoop> staged_;
  /// The written buffers that a loop streams through.
  std::set<size_t> passedOn_;
};

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    attemptOnGrid(context, findingIn(context, walksARow), {.splitsFlatAxis = false},
                  [](GridRewrite &grid) { RowStaging(grid).run(); });
}

const Registered<Rewriter> rewriter{{
    "stage-rows",
    "cuda-uncoalesced-access",
    "Feeds each thread's serial loop from shared memory, without changing the order of anything.",
    R"(Where each thread walks a row, or where a small grid walks columns, eight warps load tiles for the one warp
that computes. The loop itself is untouched, so this serves floating-point sums at level `exact`, and loops that are no
reductions at all: recurrences, scans, running maxima with their index, hashes. What a loop stores along its row goes back
through a tile too, and a kernel may have several such loops, as a softmax does.

Beyond what [all second kernels need](../rewrites.md#second-kernels), each long loop must count up by one to the same end in all
threads, and read its operands unconditionally. A store must keep its address as the loop runs, or happen in every iteration; the
loop may then also read the elements of the four iterations before and after.)",
    R"(static __global__ void smooth(const float *samples, float *last, int series, int length) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= series)
    return;
  float level = 0.0f;
  for (int t = 0; t < length; ++t)
    level = 0.9f * level + 0.1f * samples[row * length + t];
  last[row] = level;
}

void run(const float *samples, float *last, int series, int length) {
  smooth<<<(series + 127) / 128, 128>>>(samples, last, series, length);
})",
    6,
    nullptr,
    run,
    {{"depth", "Iterations staged at a time, at most", {32, 64, 128}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
