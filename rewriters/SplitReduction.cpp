#include "rewriters/Grid/Team.h"

namespace cuperf::grid {
namespace {

constexpr int kShortestLoop = 128;
/// With fewer blocks than this, narrower ones spread the work better.
constexpr int kEnoughBlocks = 128;

void splitLoops(GridRewrite &grid) {
  Names &names = grid.names;
  const SerialLoop serial = findSerialLoop(grid);
  if (serial.walksRows && !grid.context.isRequested())
    grid.mismatch("the threads each walk along a row");
  Team team(grid, serial, kShortestLoop);
  preferSmallGrid(grid);
  int threads = grid.context.parameter("threads").value_or(1024);
  while (threads * team.reducedBytes() > ArchLimits::kDefaultSharedBytes)
    threads /= 2;

  int combined = 0;
  const auto combine = [&](const std::string &name, const std::string &type,
                           const Reduction &reduction) {
    const std::string parts = names(concat(name, "Parts", combined++ == 0 ? "" : concat(combined)));
    return names.fill(
        R"(__shared__ ${type} ${parts}[$kThreads];
${parts}[threadIdx.x] = ${name};
__syncthreads();
for (int $half = $kThreads / 2; $half >= $kWidth; $half /= 2) {
if (threadIdx.x < $half) {
const ${type} $other = ${parts}[threadIdx.x + $half];
${parts}[threadIdx.x] = ${name} = ${combined};
}
__syncthreads();
}
${name} = ${parts}[threadIdx.x % $kWidth];
)",
        {{"name", name},
         {"type", type},
         {"parts", parts},
         {"combined", names.fill(reduction.combine, {{"a", name}, {"b", names("other")}})}});
  };
  const std::string body = names.fill(
      R"(constexpr int $kThreads = ${threads};
constexpr int $kTeam = $kThreads / $kWidth;
const int $member = threadIdx.x / $kWidth;
${team}
)",
      {{"threads", concat(threads)},
       {"team",
        team.text(grid.firstOf(serial.axis, 'x', names.fill("$kWidth + threadIdx.x % $kWidth")),
                  combine, team.reducedBytes() == 0 ? "__syncthreads();" : "", true)}});

  const Axis &axis = grid.nest.axes[serial.axis];
  std::vector<int> widths = {32, 8, 1};
  if (const auto width = grid.context.parameter("width"))
    widths = {*width};
  else if (serial.walksRows || llvm::is_contained(axis.upper, Polynomial(1)))
    widths = {1};
  std::vector<Variant> variants;
  variants.reserve(widths.size());
  for (const int width : widths)
    variants.push_back({"",
                        width == widths.back()
                            ? ""
                            : concat(grid.nest.algebra.print(axis.size()), " >= ",
                                     width == widths.front() ? width * kEnoughBlocks : width),
                        {concat(width)},
                        grid.gridOf({{serial.axis, width}}),
                        concat(threads)});
  grid.finish(
      {"split",
       "Too few threads cannot hide the memory's latency, so many share each one's loop.",
       {names.fill("int $kWidth")},
       concat(threads),
       body},
      variants,
      concat("share each thread's loop among ", threads / widths.front(), " threads or more"));
}

void run(RewriteContext &context) {
  constexpr int64_t kFewThreads = 32768;
  const KernelModel &model = context.models.front();
  const bool isSeenSmall = model.shape == KernelShape::Reduction && mayBeGridKernel(model) &&
                           threadsOf(model).value_or(kFewThreads + 1) <= kFewThreads &&
                           !findingIn(context, walksARow);
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    attemptOnGrid(context, isSeenSmall ? std::optional(model.where) : std::nullopt,
                  {.splitsFlatAxis = false}, splitLoops);
}

const Registered<Rewriter> rewriter{{
    "split-reduction",
    "cuda-occupancy",
    "Shares the loops of a grid that is too small among many more threads and blocks.",
    R"(It serves column sums, transposed matrix-vector products, and a single thread that sums an array. Neighbouring
lanes keep neighbouring columns, a block's other threads share the iterations, and shared memory combines their results. The
launch chooses how many columns a block takes, and keeps the original above 32,768 threads. One output's loop stays within
one block, since the code after the loop needs the whole sum.

It takes the same loops as [`warp-per-row`](warp-per-row.md), at the same levels, and refuses for the same reasons.)",
    R"(static __global__ void columnMaxima(const float *matrix, float *maxima, int rows, int columns) {
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= columns)
    return;
  float largest = matrix[column];
  for (int row = 1; row < rows; ++row)
    largest = fmaxf(largest, matrix[row * columns + column]);
  maxima[column] = largest;
}

void run(const float *matrix, float *maxima, int rows) {
  columnMaxima<<<4, 256>>>(matrix, maxima, rows, 1024);
})",
    5,
    nullptr,
    run,
    {{"width", "Original threads that one block stands for", {1, 8, 16, 32}},
     {"threads", "Threads in a block", {256, 512, 1024}},
     {"unroll", "Iterations whose loads are in flight together", {1, 4, 8, 16}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
