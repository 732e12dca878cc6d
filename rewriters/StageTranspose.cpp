#include "rewriters/Grid/Phases.h"
#include "rewriters/Grid/Staging.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr int kThreads = 256;
constexpr int kSmallestSide = 16;

/// The loads that are contiguous along `across`, and strided along the stores' axis.
std::vector<Operand> turnedOperands(const Nest &nest, size_t lanes, size_t across) {
  std::vector<Operand> operands = operandsOf(nest, [&](const Touch &touch) {
    return touch.loops.empty() && across != lanes &&
           nest.hasUnitStride(touch, nest.axes[across].symbol) &&
           nest.dependsOn(touch.index, lanes) &&
           !nest.hasUnitStride(touch, nest.axes[lanes].symbol);
  });
  llvm::erase_if(operands, [](const Operand &operand) { return !operand.isCertain(); });
  return operands;
}

void stageTranspose(GridRewrite &grid) {
  const Nest &nest = grid.nest;
  const Writer &writer = grid.writer;
  Names &names = grid.names;
  const size_t lanes = grid.contiguousAxis();
  size_t across = 0;
  while (across < nest.axes.size() && turnedOperands(nest, lanes, across).empty())
    ++across;
  if (across == nest.axes.size() ||
      llvm::any_of(nest.flow.touches, [](const Touch &touch) { return !touch.loops.empty(); }))
    grid.mismatch(
        "the kernel does not read along one index and write along another, outside loops");
  const std::vector<Operand> operands = turnedOperands(nest, lanes, across);
  grid.begin();
  grid.requireRepeatableBody();
  for (const size_t axis : {lanes, across})
    grid.preferSize(axis, kSmallestSide);
  grid.separateBuffers(grid.readsComeFirst());

  int64_t bytes = 0;
  for (const Operand &operand : operands)
    bytes += grid.bytesOf(operand.touch().buffer);
  const int tile = grid.context.parameter("tile").value_or(bytes <= 4 ? 64 : 32);
  if (tile * (tile + 1) * bytes > ArchLimits::kDefaultSharedBytes)
    throw Refusal(grid.context.models.front().where, "the tiles do not fit in shared memory");

  std::string declarations;
  std::string loads;
  Substitutions substitutions;
  for (const Operand &operand : operands) {
    const Touch &touch = operand.touch();
    grid.requireStorable(touch);
    const Names::Arguments parts = {{"type", writer.elementType(nest.flow.buffers[touch.buffer])},
                                    {"tile", grid.nameFor(touch, "Tile")},
                                    {"value", writer.text(*touch.node)}};
    declarations += names.fill("__shared__ ${type} ${tile}[$kTile][$kTile + 1];\n", parts);
    loads += writer.reach(touch, names.fill("${tile}[$line][$lane] = ${value};\n", parts));
    operand.replaceWith(names.fill("${tile}[$lane][$line]", parts), substitutions);
  }
  const auto forEachElement = [&](size_t alongLanes, const std::string &code,
                                  const Substitutions &changes) {
    Bindings bindings = grid.bindOthers({lanes, across});
    for (const size_t axis : {lanes, across})
      bindings.push_back(writer.bind(axis, concat(names(axis == lanes ? "firstX" : "firstY"), " + ",
                                                  names(axis == alongLanes ? "lane" : "line"))));
    return unrolled(names("pass"), names.fill("$kTile / $kLines"),
                    names.fill("const int $line = threadIdx.x / $kTile + $pass * $kLines;\n") +
                        writer.scope(bindings, code, grid.isInside({lanes, across}), changes));
  };
  const std::string body = names.fill(
      R"(constexpr int $kTile = ${tile};
constexpr int $kLines = ${threads} / $kTile;
// The extra column puts a column's elements in different banks.
${declarations}
const int $firstX = ${firstX};
const int $firstY = ${firstY};
const int $lane = threadIdx.x % $kTile;
${loads}
__syncthreads();
${work}
)",
      {{"tile", concat(tile)},
       {"threads", concat(kThreads)},
       {"declarations", declarations},
       {"firstX", grid.firstOf(lanes, 'x', names("kTile"))},
       {"firstY", grid.firstOf(across, 'y', names("kTile"))},
       {"loads", forEachElement(across, loads, {})},
       {"work", forEachElement(lanes, writer.steps(nest.body, substitutions), substitutions)}});
  grid.finish({"staged",
               "A tile turns in shared memory, so that both the loads and the stores coalesce.",
               {},
               concat(kThreads),
               body},
              {{"", "", {}, grid.gridOf({{lanes, tile}, {across, tile}}), concat(kThreads)}},
              concat("turn ", counted(operands.size(), "operand"), " in padded ", tile, "x", tile,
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
    attemptOnGrid(context, findingIn(context, isTurned), {}, stageTranspose);
}

const Registered<Rewriter> rewriter{{
    "stage-transpose",
    "cuda-uncoalesced-access",
    "Routes the strided side of a transpose through a padded tile.",
    R"(It applies where the stores are contiguous along one of the thread's indexes and some loads along another: transposes,
batched or with any arithmetic, and changes of layout. The loads must be unconditional, apart from the guards on the indexes. A
transpose in place is refused. See also what [all second kernels need](../rewrites.md#second-kernels).)",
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
} // namespace cuperf::grid
