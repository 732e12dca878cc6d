#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Jam.h"
#include "Transform/Loops.h"
#include "Transform/Pipeline.h"
#include "Transform/Promote.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// Fewer blocks than this leave a large GPU idle, and a smaller tile does better. Half
/// of a triangle's blocks have no work.
constexpr int kEnoughBlocks = 200;
constexpr int kSmallestSide = 8;
constexpr int kShortestLoop = 4;
/// What a thread keeps for each of its outputs must fit in its registers.
constexpr int64_t kMaxStateBytes = 32;

struct Shape {
  int tile, outputs;
  int threads() const { return (tile / outputs) * (tile / outputs); }
};

/// Each output then has an operand in common with the one before, which stays in the register
/// file's reuse cache.
Ref zigzagged(const Ref &work, const std::vector<Replicas> &replicas) {
  const Replicas &down = replicas.front(), &across = replicas.back();
  const auto bodyOver = [](const Ref &node, const Replicas &each) {
    return node->is(Kind::Loop) && uses(node->operand(kLoopStep), each.counter)
               ? statementsOf(node->operand(kLoopBody))
               : Refs();
  };
  return rewrite(work, [&](const Ref &node) -> Ref {
    const Refs outer = bodyOver(node, down);
    Refs inner = outer.size() == 1 ? bodyOver(outer.front(), across) : Refs();
    if (inner.empty())
      return nullptr;
    const Var turn = newVariable("turn", intType());
    inner.insert(inner.begin(), declare(down.counter, select(equal(across.counter % 2, 0), turn,
                                                             down.count - 1 - turn)));
    return unrolledLoop(across.counter, across.count, unrolledLoop(turn, down.count, scope(inner)));
  });
}

class Tiling {
public:
  explicit Tiling(Specialisation &copy)
      : copy_(copy), nest_(copy.launch, copy.body, {.liftsOuterLoop = true}) {}

  void run() {
    normaliseLoops(nest_);
    if (!findLoop() && !(collapseLoops(nest_) && findLoop()))
      lacksLoop(nest_,
                "no loop reads one operand that rows of threads share and one that columns share");
    requireUniformLoop();
    requireIndependence(nest_);
    requireTrips(nest_, loop(), 1, kShortestLoop);
    for (const size_t axis : {columns_, rows_})
      nest_.preferSize(axis, kSmallestSide);
    const bool readsFirst = readsComeFirst(nest_);
    const bool holdsMemory = promoteToRegisters(nest_, {loop().node}, {counter_});
    areSeparate_ = separateBuffers(nest_, readsFirst && !holdsMemory ? Separation::Expected
                                                                     : Separation::Needed);
    operands_ = operandsIn(loop());
    chooseSizes();
    whole_ = nest_.axes[0];
    nest_.trimToBody();

    SpecialisedKernel kernel{
        "tiled", "Each block keeps tiles of the operands in shared memory, and each thread several "
                 "outputs in registers. Every output sees the same operations in the same order."};
    const Ref tile = kernel.addTemplateParameter("kTile", shapes_.front().tile);
    const Ref outputs = kernel.addTemplateParameter("kOutputs", shapes_.front().outputs);
    const Ref width = kernel.addTemplateParameter("kWidth", width_);
    kernel.launchBounds = {(tile / outputs) * (tile / outputs)};
    if (isLean())
      kernel.launchBounds.emplace_back(2);
    const Refs alignment = writeBody(kernel, tile, outputs, width);
    addVariants(kernel, alignment);
    copy_.finish(kernel, concat("stage ", counted(operands_.size(), "operand"),
                                " in shared memory, with up to ", shapes_.front().outputs, "x",
                                shapes_.front().outputs, " outputs per thread"));
  }

private:
  const LoopFacts &loop() const { return nest_.loopOf(counter_); }
  /// Two blocks of the largest tile fit a multiprocessor, whose arithmetic is then the limit.
  bool isLean() const { return stateBytes_ <= 4 && operands_.size() <= 2; }
  bool variesAlong(const MemoryAccess &access, size_t axis) const {
    return nest_.dependsOn(access.offset, axis);
  }

  /// As in `isTransposed ? a[k * m + row] : a[row * n + k]`.
  bool isReadByAllOrNone(const Operand &operand) const {
    return llvm::all_of(operand.access().conditions, [&](const Condition &condition) {
      return condition.test && nest_.algebra.isUniform(condition.value) &&
             llvm::all_of(operand.accesses, [&](const MemoryAccess *each) {
               return llvm::is_contained(each->conditions, condition);
             });
    });
  }

  std::vector<Operand> operandsIn(const LoopFacts &loop) const {
    std::vector<Operand> operands = operandsOf(nest_, [&](const MemoryAccess &access) {
      return access.loops == std::vector{&loop} &&
             nest_.algebra.dependsOn(access.offset, loop.symbol) &&
             variesAlong(access, rows_) != variesAlong(access, columns_);
    });
    llvm::erase_if(operands, [&](const Operand &each) { return !isReadByAllOrNone(each); });
    return operands;
  }

  bool findLoop() {
    columns_ = nest_.contiguousAxis();
    for (const LoopFacts *candidate : countedLoopsOf(nest_))
      for (rows_ = 0; rows_ < nest_.axes.size(); ++rows_)
        if (const std::vector<Operand> operands = operandsIn(*candidate);
            llvm::all_of(std::array{rows_, columns_}, [&](size_t axis) {
              return llvm::any_of(
                  operands, [&](const Operand &each) { return variesAlong(each.access(), axis); });
            })) {
          counter_ = candidate->counter;
          return true;
        }
    return false;
  }

  void requireUniformLoop() const {
    if (!isUniformLoop(nest_, loop()))
      refuse(loop().node, "the loop must count up by one, to the same end in all threads");
    requireOwnCounter(loop());
    requireNoExitBefore(nest_, loop());
    if (const auto &triangle = nest_.triangle;
        triangle && std::minmax(triangle->high, triangle->low) != std::minmax(rows_, columns_))
      copy_.launch.mismatch("a guard relates the tiled indexes to a third");
    for (const MemoryAccess *access : nest_.execution.accessesIn(loop().node))
      if (variesAlong(*access, rows_) && variesAlong(*access, columns_) &&
          nest_.algebra.dependsOn(access->offset, loop().symbol) &&
          !nest_.execution.isWritten(access->buffer))
        copy_.launch.mismatch("no two threads share ", access->quoted(),
                              ", so tiles would not help");
  }

  void chooseSizes() {
    const RewriteContext &context = copy_.context;
    for (const Var &variable : freeVariablesOf(loop().node))
      stateBytes_ += nest_.execution.changed.contains(variable) ? variable->type->mostBytes : 0;
    int64_t largest = 1;
    int64_t total = 0;
    for (const Operand &operand : operands_) {
      largest = std::max(largest, operand.type()->mostBytes);
      total += operand.type()->mostBytes;
    }
    run_ = largest <= 4 ? 4 : largest <= 8 ? 2 : 1;
    width_ = context.parameter("width").value_or(run_);
    // What a thread loads ahead, and what it sums, must fit in its registers.
    const int outputs =
        context.parameter("outputs").value_or(stateBytes_ <= 8 && total <= 16 ? 8 : 4);
    depth_ = context.parameter("depth").value_or(total <= 8 ? 16 : 8);
    if (const auto tile = context.parameter("tile"))
      shapes_ = {{*tile, outputs}};
    else if (outputs == 8)
      shapes_ = {{128, 8}, {64, context.parameter("outputs").value_or(4)}, {32, 4}};
    else
      shapes_ = {{64, 4}, {32, 4}};
    llvm::erase_if(shapes_, [&](const Shape &shape) {
      return 2 * depth_ * (shape.tile + run_) * total > kMaxSharedBytes ||
             shape.threads() < kWarpSize || shape.tile * depth_ % shape.threads() != 0;
    });
    if (shapes_.empty() || stateBytes_ > kMaxStateBytes)
      throw Refusal(copy_.original.where,
                    "no tile of that size has room for the operands and the accumulators");
  }

  void addVariants(SpecialisedKernel &kernel, const Refs &alignment) {
    Launch &launch = copy_.launch;
    Ref isAligned;
    for (const Shape &shape : shapes_) {
      const bool isLast = &shape == &shapes_.back();
      Ref blocks = 1;
      for (size_t axis = 0; axis < nest_.axes.size(); ++axis)
        blocks = blocks * (launch.onHost(nest_.axes[axis].size()) /
                           (axis == rows_ || axis == columns_ ? shape.tile : 1));
      const auto add = [&](const Ref &condition, int width) {
        kernel.variants.push_back(
            {{shape.tile, shape.outputs, width},
             nest_.gridOf({{columns_, shape.tile}, {rows_, shape.tile}}),
             {shape.threads()},
             condition,
             isLast ? nullptr : atLeast(blocks, kEnoughBlocks * (nest_.triangle ? 2 : 1))});
      };
      // Each further instantiation costs compile time, so only those that matter most are made.
      const bool packs = !alignment.empty() &&
                         shape.tile * depth_ % (shape.threads() * width_) == 0 &&
                         (!isLast || shapes_.size() == 1);
      if (packs && !isAligned)
        isAligned = launch.compute("isAligned", allOf(alignment));
      if (packs)
        add(isAligned, width_);
      if (!packs || &shape == &shapes_.front())
        add(nullptr, 1);
    }
  }

  /// Returns what the packets need.
  Refs writeBody(SpecialisedKernel &kernel, const Ref &tile, const Ref &outputs, const Ref &width) {
    Code code;
    const Ref depth = code.constant("kDepth", depth_);
    const Ref side = code.constant("kSide", tile / outputs);
    const Ref threads = code.constant("kThreads", side * side);
    code.comment("A thread's outputs are in contiguous groups, so that it reads the tiles with "
                 "vector loads.");
    const Ref run = code.constant("kRun", run_);
    const Ref stride = code.constant("kStride", side * run);
    code.addAll(scope(nest_.preamble));
    code.addAll(Nest::at(nest_.othersThan({columns_, rows_}), nullptr));
    std::map<size_t, Ref> firsts, places;
    std::vector<Replicas> replicas;
    for (const size_t axis : {rows_, columns_}) {
      const bool isRow = axis == rows_;
      const Var counter = newVariable(isRow ? "down" : "across", intType());
      firsts[axis] = code.let(isRow ? "firstRow" : "firstColumn", nest_.firstOf(axis, isRow, tile));
      // Where pairs of lanes share a column, shared memory serves a vector load in fewer passes.
      const Ref place = !isLean() ? isRow ? threadIndex() / side : threadIndex() % side
                        : isRow   ? threadIndex() / (side * 2) * 2 + threadIndex() % 2
                                  : threadIndex() / 2 % side;
      const Ref own = code.let(isRow ? "ownRow" : "ownColumn", place * run);
      places[axis] = own + counter / run * stride + counter % run;
      replicas.push_back({counter, outputs, nest_.axes[axis].variable, firsts[axis] + places[axis],
                          nest_.endOf(axis)});
    }
    if (nest_.head) {
      const Var slot = newVariable("slot", intType());
      const int along = rows_ == 0;
      // The grid has up to eight threads for each value, and `slot` must not overflow.
      copy_.launch.require(kLargestIndex / 8 - whole_.end);
      code.add(ifThen(
          equal(blockIndex(1 - along), 0),
          forLoop(slot, nest_.inKernel(whole_.begin) + blockIndex(along) * threads + threadIndex(),
                  nest_.inKernel(whole_.end), coordinate(Builtin::GridDim, along) * threads,
                  Nest::at({{whole_.variable, slot}}, nest_.head))));
    }
    if (const auto &triangle = nest_.triangle)
      code.add(ifThen(
          atMost(firsts[triangle->high] + tile, firsts[triangle->low] + constant(triangle->gap)),
          jump(Kind::Return)));

    Pipeline pipeline(nest_, loop(), {tile, depth, threads, width},
                      [&](const std::string &wish) { return copy_.freshName(wish); });
    Replacements replacements;
    for (const Operand &operand : operands_) {
      const size_t axis = variesAlong(operand.access(), rows_) ? rows_ : columns_;
      operand.replaceWith(
          pipeline.stage(operand, axis, firsts[axis], {rows_, columns_}, run_)[places[axis]],
          replacements);
    }
    const auto isTiled = [&](const Ref &node) {
      return node->is(Kind::Loop) && uses(node->operand(kLoopStep), counter_);
    };
    const Refs jammed = statementsOf(jam(replace(nest_.body, replacements), replicas, nest_.algebra,
                                         {isTiled, nest_.isInside({}), areSeparate_}));
    if (llvm::none_of(jammed, isTiled))
      refuse(loop().node, "the outputs of one thread cannot share this loop");
    for (const Ref &statement : jammed) {
      const Ref work = isTiled(statement) ? statement->operand(kLoopBody) : nullptr;
      // In another order, nvcc moves a product into the branches, and no longer fuses it.
      const bool zigzags =
          work && isLean() && !findNode(work, [](const Ref &node) {
            return node->is(Kind::If) || (node->is(Kind::Select) && !node->type->isInteger());
          });
      code.addAll(
          !work ? scope({statement})
                : pipeline.around(zigzags ? zigzagged(work, replicas) : work, nullptr, zigzags));
    }
    kernel.body = code.block();
    return pipeline.alignment();
  }

  Specialisation &copy_;
  Nest nest_;
  Var counter_;
  /// The first axis, with the values for which only the code ahead of the loop runs.
  Axis whole_;
  size_t rows_ = 0, columns_ = 0;
  std::vector<Operand> operands_;
  /// Largest first.
  std::vector<Shape> shapes_;
  int depth_ = 0, run_ = 0, width_ = 0;
  int64_t stateBytes_ = 0;
  bool areSeparate_ = false;
};

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    specialise(context, findingIn(context, KernelShape::MatrixProduct),
               [](Specialisation &copy) { Tiling(copy).run(); });
}

const Registered<Rewriter> rewriter{{
    "tile-shared",
    "cuda-repeated-loads",
    "Tiles a loop's common operands in shared memory, and computes several outputs per thread.",
    R"(It applies to any loop that reads one operand shared by a row of threads and another shared by a
column: matrix products in any layout, batched or triangular, distance matrices, min-plus
products, and convolution layers without padding. The loop's body, the element types and the
code around the loop are kept as written. A kernel with one thread per output row and a loop
over the columns is also tiled, if those iterations are independent.

The launcher chooses the tile from the sizes at each launch. Operands are prefetched one step
ahead, 16 bytes at a time if they are aligned.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if the loop does not count up by one to the same bound in all threads, or writes to an
address that changes between iterations.)",
    R"(static __global__ void multiply(const float *a, const float *b, float *c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n)
    return;
  float sum = 0.0f;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

void run(const float *a, const float *b, float *c, int n) {
  multiply<<<dim3((n + 15) / 16, (n + 15) / 16), dim3(16, 16)>>>(a, b, c, n);
})",
    1,
    nullptr,
    run,
    {{"tile", "Outputs along each side of a block's tile", {32, 64, 128}},
     {"outputs", "Outputs along each side of a thread's register tile", {4, 8}},
     {"depth", "Iterations staged at a time", {8, 16, 32}},
     {"width", "Elements in one load, where aligned", {1, 2, 4}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
