#include "rewriters/Grid/Team.h"

namespace cuperf::grid {
namespace {

constexpr int kThreads = 256;
/// Rows whose lengths are in the data, as in a sparse matrix, tend to be short.
constexpr int kLanesForRaggedRows = 8;

void shareRows(GridRewrite &grid) {
  Names &names = grid.names;
  const SerialLoop serial = findSerialLoop(grid);
  if (!serial.walksRows)
    grid.mismatch("the threads do not each walk along a row");
  const Algebra &algebra = grid.nest.algebra;
  const int lanes = grid.context.parameter("lanes").value_or(
      algebra.isPrintable(serial.loop->end) ? 32 : kLanesForRaggedRows);
  Team team(grid, serial, lanes);
  const auto combine = [&](const std::string &name, const std::string &type,
                           const Reduction &reduction) {
    return names.fill(
        R"(for (int $offset = $kTeam / 2; $offset > 0; $offset /= 2) {
const ${type} $other = __shfl_xor_sync(0xffffffff, ${name}, $offset);
${name} = ${combined};
}
)",
        {{"name", name},
         {"type", type},
         {"combined", names.fill(reduction.combine, {{"a", name}, {"b", names("other")}})}});
  };
  const std::string body = names.fill(
      R"(constexpr int $kTeam = ${lanes};
constexpr int $kRows = ${threads} / $kTeam;
const int $member = threadIdx.x % $kTeam;
${exit}
${team}
)",
      {{"lanes", concat(lanes)},
       {"threads", concat(kThreads)},
       {"exit", lanes == kWarpSize
                    ? ""
                    : concat("if (",
                             grid.firstOf(serial.axis, 'x',
                                          names.fill("$kRows + threadIdx.x / 32 * (32 / $kTeam)")),
                             " >= ", grid.endOf(serial.axis), ") return;")},
       {"team",
        team.text(grid.firstOf(serial.axis, 'x', names.fill("$kRows + threadIdx.x / $kTeam")),
                  combine, "__syncwarp();", lanes < kWarpSize)}});
  grid.finish({"warp",
               "The lanes of a warp share each row, so that their accesses coalesce.",
               {},
               concat(kThreads),
               body},
              {{"", "", {}, grid.gridOf({{serial.axis, kThreads / lanes}}), concat(kThreads)}},
              concat("share each thread's row among ", lanes, " lanes"));
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    attemptOnGrid(context, findingIn(context, walksARow), {.splitsFlatAxis = false}, shareRows);
}

const Registered<Rewriter> rewriter{{
    "warp-per-row",
    "cuda-uncoalesced-access",
    "Shares the loops of a thread that walks a row among the lanes of a warp.",
    R"(Each long loop may update any number of variables or elements by `+`, `-`, `*`, `&`, `|`, `^`, `fma`, a
minimum or a maximum, and may write elements of its own. So it serves matrix-vector products, dense or sparse, and
kernels of several passes such as a softmax. Floating-point sums make the level `reorder`; all else is `exact`. Floating-point products are
left to [`stage-rows`](stage-rows.md), and so are floating-point maxima that are written with `>` rather than `fmaxf`.

Beyond what [all second kernels need](../rewrites.md#second-kernels), it refuses where an iteration needs the one before
in any other way, where a loop may stop early, and where an integer sums floating-point terms.)",
    R"(static __global__ void countAbove(const float *matrix, int *counts, int rows, int columns) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows)
    return;
  int count = 0;
  for (int column = 0; column < columns; ++column)
    if (matrix[row * columns + column] > 0.5f)
      ++count;
  counts[row] = count;
}

void run(const float *matrix, int *counts, int rows, int columns) {
  countAbove<<<(rows + 127) / 128, 128>>>(matrix, counts, rows, columns);
})",
    4,
    nullptr,
    run,
    {{"lanes", "Lanes that share a row", {4, 8, 16, 32}},
     {"unroll", "Iterations whose loads are in flight together", {1, 4, 8, 16}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
