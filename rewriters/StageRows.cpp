#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Jam.h"
#include "Transform/Loops.h"
#include "Transform/Pipeline.h"
#include "Transform/Promote.h"
#include "Transform/SerialLoop.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
/// Left to itself, ptxas saves registers by waiting for each load of the tile before the next.
constexpr int kResidentBlocks = 2;
constexpr int kRows = 32;
constexpr int kShortestLoop = 128;
/// How many iterations from its own an iteration may read.
constexpr int64_t kMaxLag = 4;

/// The elements of one buffer that a loop writes, one in each iteration, and may also read.
struct ResultStream {
  /// The accesses of the iteration's own element; the first is a store that always happens.
  Operand own;
  /// Reads of what earlier iterations wrote, by how many iterations earlier.
  std::map<int64_t, Operand> behind;
};

/// What one long loop moves through shared memory.
struct StagedLoop {
  const LoopFacts *loop;
  std::vector<Operand> operands;
  std::vector<ResultStream> results;
};

class RowStaging {
public:
  explicit RowStaging(Specialisation &copy)
      : copy_(copy), launch_(copy.launch), nest_(launch_, copy.body, {.splitsFlatAxis = false}) {}

  void run() {
    serial_ = findSerialLoop(nest_);
    findStreams();
    requireIndependence(nest_);
    std::set<Var> running;
    Refs loops;
    for (const StagedLoop &each : staged_) {
      requireOwnCounter(*each.loop);
      requireTrips(nest_, *each.loop, kMaxLag, kShortestLoop);
      running.insert(each.loop->counter);
      loops.push_back(each.loop->node);
    }
    if (!serial_.walksRows) {
      requireFewThreads(copy_.context, kSmallGrid);
      preferFewerThreads(nest_, kSmallGrid);
    }
    const bool readsFirst = readsComeFirst(nest_);
    const bool holdsMemory = promoteToRegisters(nest_, loops, running, passedOn_);
    separateBuffers(nest_, readsFirst && !holdsMemory ? Separation::Expected : Separation::Needed,
                    passedOn_);
    findStreams();
    const int depth = chooseDepth();
    copy_.finish(
        {"staged",
         "The whole block prefetches the operands with coalesced loads; one warp runs the loops in "
         "their original order.",
         body(depth),
         {kThreads, kResidentBlocks},
         {{.grid = nest_.gridOf({{serial_.axis, kRows}}), .block = {kThreads}}}},
        concat("load the loop's operands through shared memory, ", depth, " iterations at a time"));
  }

private:
  void findStreams() {
    staged_.clear();
    for (const LoopFacts *loop : longLoopsOf(nest_)) {
      if (!isUniformLoop(nest_, *loop))
        launch_.mismatch("the loop does not count up by one, to the same end in all threads");
      const auto streams = [&](const MemoryAccess &access) {
        return access.isIn(*loop) && nest_.algebra.dependsOn(access.offset, loop->symbol);
      };
      StagedLoop &staged = staged_.emplace_back(
          StagedLoop{loop, operandsOf(
                               nest_,
                               [&](const MemoryAccess &access) {
                                 return streams(access) && access.loops.size() == 1;
                               },
                               loop)});
      std::set<Symbol> written;
      for (const MemoryAccess &access : nest_.execution.accesses) {
        if (!streams(access))
          continue;
        if (access.buffer && nest_.execution.isWritten(access.buffer))
          passedOn_.insert(*access.buffer);
        if (access.buffer && nest_.execution.isWritten(access.buffer, loop))
          written.insert(*access.buffer);
        else if (llvm::none_of(staged.operands, [&](const Operand &operand) {
                   return operand.isCertain() && llvm::is_contained(operand.accesses, &access);
                 }))
          launch_.mismatch(access.quoted(), " cannot be prefetched");
      }
      for (const Symbol buffer : written)
        addResults(staged, buffer);
    }
  }

  /// Reads of what later iterations write, which is still in memory, become operands.
  void addResults(StagedLoop &staged, Symbol buffer) {
    std::vector<const MemoryAccess *> accesses = nest_.execution.accessesIn(staged.loop->node);
    llvm::erase_if(accesses, [&](const MemoryAccess *each) { return each->buffer != buffer; });
    const auto store = llvm::find_if(accesses, [](const MemoryAccess *each) {
      return each->writes && each->conditions.empty();
    });
    if (store == accesses.end())
      launch_.mismatch("an iteration may leave ",
                       (*llvm::find_if(accesses, std::mem_fn(&MemoryAccess::writes)))->quoted(),
                       " unwritten");
    const auto stride = (*store)->index()
                            ? nest_.algebra.strideOf(*(*store)->index(), staged.loop->symbol)
                            : std::nullopt;
    std::map<int64_t, Operand> byOffset = {{0, {{*store}}}};
    for (const MemoryAccess *access : accesses) {
      const auto offsets = llvm::seq_inclusive(-kMaxLag, kMaxLag);
      const auto offset = llvm::find_if(offsets, [&](int64_t each) {
        return stride && access->index() == *(*store)->index() + *stride * each;
      });
      if (offset == offsets.end() || *stride == 0 || !nest_.algebra.isOnHost(*stride) ||
          !isReplaceable(nest_, *access) || !isSame(access->type, (*store)->type) ||
          access->loops.size() != 1 || (*offset != 0 && access->writes) ||
          !launch_.tryToRequire(access->needs))
        launch_.mismatch(access->quoted(), " cannot share a tile with ", (*store)->quoted());
      std::vector<const MemoryAccess *> &alike = byOffset[*offset].accesses;
      if (access != *store)
        alike.insert(*offset != 0 && access->conditions.empty() ? alike.begin() : alike.end(),
                     access);
    }
    launch_.require((stride->positivePart() == 0 ? 0 - *stride : *stride) - 1);
    ResultStream &stream = staged.results.emplace_back();
    for (const auto &[offset, operand] : byOffset) {
      if (!operand.isCertain())
        launch_.mismatch(operand.access().quoted(), " cannot be prefetched");
      (offset == 0  ? stream.own
       : offset > 0 ? staged.operands.emplace_back()
                    : stream.behind[-offset]) = operand;
    }
  }

  bool isPerThread(const Operand &operand) const {
    return operand.access().writes || nest_.dependsOn(operand.access().offset, serial_.axis);
  }

  int chooseDepth() const {
    int64_t bytesPerIteration = 0;
    const auto add = [&](const Operand &operand) {
      bytesPerIteration += operand.type()->mostBytes * (isPerThread(operand) ? kRows + 1 : 1);
    };
    for (const StagedLoop &staged : staged_) {
      llvm::for_each(staged.operands, add);
      for (const ResultStream &result : staged.results)
        add(result.own);
    }
    int depth = copy_.context.parameter("depth").value_or(128);
    while (2 * depth * bytesPerIteration > kMaxSharedBytes)
      depth /= 2;
    if (depth < kThreads / kRows)
      throw Refusal(copy_.original.where, "the operands do not fit in shared memory");
    return depth;
  }

  /// The loaders and the computing warp must see one another's stores.
  Ref handOver() const { return passedOn_.empty() ? nullptr : barrier(); }

  /// Keeps a stream's latest results in registers, for the reads that lag behind. Returns what ends
  /// each iteration.
  Ref keepRecent(const LoopFacts &loop, const ResultStream &stream, const Ref &current, Code &code,
                 Replacements &replacements) {
    if (stream.behind.empty())
      return nullptr;
    const auto &[longest, oldest] = *stream.behind.rbegin();
    const Addressing addressing(nest_);
    const Type type = longest == 1 ? oldest.type() : arrayOf(oldest.type(), constant(longest));
    const Ref recent = code.variable(nameFor(nest_, oldest.access(), "Before"), type, zeroOf(type));
    const auto slot = [&](int64_t lag) {
      return longest == 1 ? recent : recent[constant(lag - 1)];
    };
    Code loads, shifts;
    // The first iterations' oldest reads are of all the elements ahead of the loop's.
    for (int64_t lag = longest; lag > 0; --lag) {
      loads.add(addressing.at({{loop.counter, nest_.inKernel(loop.begin + (longest - lag))}},
                              assign(slot(lag), addressing.placeOf(oldest.access()))));
      shifts.add(assign(slot(lag), lag == 1 ? current : slot(lag - 1)));
    }
    code.add(ifThen(computes_, loads.block()));
    for (const auto &[lag, operand] : stream.behind)
      operand.replaceWith(slot(lag), replacements);
    return shifts.block();
  }

  Ref pipelined(const StagedLoop &staged, const Pipeline::Sizes &sizes) {
    Pipeline pipeline(nest_, *staged.loop, sizes, nullptr);
    Replacements replacements;
    const auto stage = [&](const Operand &operand) {
      const auto axis = isPerThread(operand) ? std::optional(serial_.axis) : std::nullopt;
      const Ref line = pipeline.stage(operand, axis, first_, {serial_.axis}, 1);
      const Ref cell = axis ? line[threadIndex()] : line;
      operand.replaceWith(cell, replacements);
      return cell;
    };
    llvm::for_each(staged.operands, stage);
    Code code;
    Refs work = {nullptr};
    for (const ResultStream &result : staged.results)
      work.push_back(keepRecent(*staged.loop, result, stage(result.own), code, replacements));
    work.front() = replace(staged.loop->node->operand(kLoopBody), replacements);
    code.add(handOver());
    code.addAll(pipeline.around(block(work), computes_));
    return scope(code.statements());
  }

  Ref body(int depth) {
    Code code;
    const Ref threads = code.constant("kThreads", kThreads);
    const Ref tile = code.constant("kTile", kRows);
    const Pipeline::Sizes sizes{tile, code.constant("kDepth", depth), threads};
    code.addAll(scope(nest_.preamble));
    code.addAll(Nest::at(nest_.othersThan({serial_.axis}), nullptr));
    first_ = code.let("first", nest_.firstOf(serial_.axis, 0, tile));
    const Ref position = first_ + convert(threadIndex(), intType());
    computes_ = code.let(
        "computes", allOf({less(threadIndex(), tile), less(position, nest_.endOf(serial_.axis))}),
        boolType());
    code.add(declare(nest_.axes[serial_.axis].variable,
                     minimum(position, nest_.endOf(serial_.axis) - 1)));
    const Refs statements = statementsOf(nest_.body);
    std::map<Var, Var> names;
    auto done = statements.begin();
    for (const StagedLoop &staged : staged_) {
      const auto loop = llvm::find(statements, staged.loop->node);
      if (done != statements.begin())
        code.add(handOver());
      code.addAll(underCondition(computes_, scope(Refs(statements.begin(), done)), Refs(done, loop),
                                 scope(Refs(loop, statements.end())), names));
      const Ref own = pipelined(staged, sizes);
      staged_.size() == 1 ? code.addAll(own) : code.add(own);
      done = loop + 1;
    }
    if (done != statements.end()) {
      code.add(handOver());
      code.add(ifThen(computes_, scope(Refs(done, statements.end()))));
    }
    return rename(code.block(), names);
  }

  Specialisation &copy_;
  Launch &launch_;
  Nest nest_;
  SerialLoop serial_{};
  std::vector<StagedLoop> staged_;
  /// The written buffers that a loop streams through.
  std::set<Symbol> passedOn_;
  /// The block's first row, and whether this thread has one.
  Ref first_, computes_;
};

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    specialise(context, findingIn(context, walksARow),
               [](Specialisation &copy) { RowStaging(copy).run(); });
}

const Registered<Rewriter> rewriter{{
    "stage-rows",
    "cuda-uncoalesced-access",
    "Feeds each thread's serial loop from shared memory, and keeps the order of its operations.",
    R"(It applies if each thread walks a row, or a small grid walks columns. Eight warps load tiles for
the one warp that computes. The loop itself is unchanged, so floating-point sums stay
bit-identical. It also suits loops that are not reductions, such as recurrences, scans, argmax
and hashes. Stores along the row go through a tile too. A kernel may have several such loops, as
a softmax does.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). In
addition, each long loop must count up by one to the same bound in all threads, and read its
operands unconditionally. A store must either keep one address throughout the loop, or happen in
every iteration. The loop may then also read the elements of the four iterations before and
after.)",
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
    {{"depth", "Maximum iterations staged at a time", {32, 64, 128}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
