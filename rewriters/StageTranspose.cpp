#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Operands.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
constexpr int kSmallestSide = 16;

/// The loads that are contiguous along `across`, and strided along the stores' axis.
std::vector<Operand> turnedOperands(const Nest &nest, size_t lanes, size_t across) {
  std::vector<Operand> operands = operandsOf(nest, [&](const MemoryAccess &access) {
    return access.loops.empty() && across != lanes &&
           nest.hasUnitStride(access, nest.axes[across].symbol) &&
           nest.dependsOn(access.offset, lanes) &&
           !nest.hasUnitStride(access, nest.axes[lanes].symbol);
  });
  llvm::erase_if(operands, [](const Operand &operand) { return !operand.isCertain(); });
  return operands;
}

void stageTranspose(Specialisation &copy, const Ref &body) {
  Nest nest(copy.launch, body, {});
  const size_t lanes = nest.contiguousAxis();
  size_t across = 0;
  while (across < nest.axes.size() && turnedOperands(nest, lanes, across).empty())
    ++across;
  requireIndependence(nest);
  if (across == nest.axes.size() ||
      llvm::any_of(nest.execution.accesses,
                   [](const MemoryAccess &access) { return !access.loops.empty(); }))
    copy.launch.mismatch(
        "the kernel does not read along one index and write along another, outside loops");
  const std::vector<Operand> operands = turnedOperands(nest, lanes, across);
  for (const size_t axis : {lanes, across})
    nest.preferSize(axis, kSmallestSide);
  separateBuffers(nest, readsComeFirst(nest) ? Separation::Expected : Separation::Needed);

  int64_t bytes = 0;
  for (const Operand &operand : operands)
    bytes += operand.type()->mostBytes;
  const int size = copy.context.parameter("tile").value_or(bytes <= 4 ? 64 : 32);
  if (size * (size + 1) * bytes > kMaxSharedBytes)
    throw Refusal(copy.original.where, "the tiles do not fit in shared memory");

  Code code;
  const Ref tile = code.constant("kTile", size);
  const Ref lines = code.constant("kLines", kThreads / tile);
  code.addAll(scope(nest.preamble));
  code.addAll(Nest::at(nest.othersThan({lanes, across}), nullptr));
  const Ref firstX = code.let("firstX", nest.firstOf(lanes, 0, tile));
  const Ref firstY = code.let("firstY", nest.firstOf(across, 1, tile));
  const Ref lane = code.let("lane", threadIndex() % tile);
  const Var pass = newVariable("pass", intType());
  const Var line = newVariable("line", withConst(intType()));
  const Addressing addressing(nest);
  Code loads;
  Replacements replacements;
  code.comment("The extra column puts a column's elements in different banks.");
  for (const Operand &operand : operands) {
    const Ref staged = code.shared(nameFor(nest, operand.access(), "Tile"),
                                   arrayOf(arrayOf(operand.type(), tile + 1), valueOf(tile)));
    loads.add(assign(staged[line][lane], addressing.placeOf(operand.access())));
    operand.replaceWith(staged[lane][line], replacements);
  }
  const Var &x = nest.axes[lanes].variable;
  const Var &y = nest.axes[across].variable;
  const auto forEachElement = [&](const Ref &alongX, const Ref &alongY, const Ref &work) {
    return unrolledLoop(pass, tile / lines,
                        Nest::at({{line, threadIndex() / tile + pass * lines},
                                  {x, firstX + alongX},
                                  {y, firstY + alongY}},
                                 ifThen(nest.isInside({{x, x}, {y, y}}), work)));
  };
  code.add(forEachElement(line, lane, addressing.at({}, loads.block())));
  code.add(barrier());
  code.add(forEachElement(lane, line, withOwnReturns(replace(nest.body, replacements))));
  copy.finish(
      {"staged",
       "Each tile is transposed in shared memory, so that both the loads and the stores coalesce.",
       code.block(),
       {kThreads},
       {{.grid = nest.gridOf({{lanes, size}, {across, size}}), .block = {kThreads}}}},
      concat("transpose ", counted(operands.size(), "operand"), " in padded ", size, "x", size,
             " tiles"));
}

bool isTurned(const Access &access) { return access.pattern == AccessPattern::Transpose; }

bool isPromising(const KernelModel &model) {
  return mayBeGridKernel(model) && llvm::any_of(model.accesses, [](const Access &access) {
           return access.space == Space::Global && !access.isInLoop &&
                  access.alignedCost > 1.5 * access.ideal;
         });
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, isPromising) ||
      findingIn(context, KernelShape::Transpose))
    specialiseOnStrides(context, findingIn(context, isTurned), stageTranspose);
}

const Registered<Rewriter> rewriter{{
    "stage-transpose",
    "cuda-uncoalesced-access",
    "Routes the strided side of a transpose through a padded tile.",
    R"(It applies if the stores are contiguous along one thread index and some loads along another:
transposes, also batched or with any arithmetic, and layout changes. Strides may be arguments,
if the host code shows which of them is 1.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). In
addition, the loads must be unconditional apart from bounds checks. An in-place transpose is
refused.)",
    R"(static __global__ void transpose(const float *in, float *out, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < rows && column < columns)
    out[column * rows + row] = in[row * columns + column];
}

void run(const float *in, float *out, int rows, int columns) {
  transpose<<<dim3((columns + 31) / 32, (rows + 7) / 8), dim3(32, 8)>>>(in, out, rows, columns);
})",
    3,
    nullptr,
    run,
    {{"tile", "Elements along each side of a tile", {32, 64}}},
    [](const KernelModel &model) {
      return isPromising(model) ||
             (mayBeGridKernel(model) && model.shape == KernelShape::Transpose);
    },
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
