#include "rewriters/Grid/Remap.h"

#include "rewriters/Grid/Phases.h"

namespace cuperf::grid {

void remapThreads(GridRewrite &grid, int threads, int outputs, NewKernel kernel,
                  std::string summary) {
  constexpr int kLanesAcross = 64;
  const Nest &nest = grid.nest;
  Names &names = grid.names;
  std::vector<size_t> axes = {grid.contiguousAxis()};
  if (nest.axes.size() > 1)
    axes.push_back(axes.front() == 0 ? 1 : 0);
  const int across = axes.size() == 1 ? threads : std::min(threads, kLanesAcross);
  std::vector<Share> shares = {{axes.front(), across}};
  if (axes.size() > 1) {
    shares.push_back({axes.back(), threads / across});
    grid.preferSize(axes.front(), across / 2);
  }
  shares.back().perBlock *= outputs;

  // Along the lanes, a thread's outputs are a block apart, so that accesses still coalesce.
  const std::string step = axes.size() == 1 ? names.fill(" * $kThreads") : "";
  Bindings bindings = grid.bindOthers(axes);
  Strings firsts;
  std::string code = concat("constexpr int ", names("kThreads"), " = ", across, ";\n");
  if (outputs > 1)
    code += concat("constexpr int ", names("kOutputs"), " = ", outputs, ";\n");
  for (const auto [position, share] : llvm::enumerate(shares)) {
    const char letter = "xy"[position];
    const bool repeats = outputs > 1 && position + 1 == shares.size();
    const std::string size = position == 0 ? names("kThreads") : "blockDim.y";
    const std::string first =
        grid.firstOf(share.axis, letter,
                     concat(size, repeats ? " * " + names("kOutputs") : "", " + threadIdx.", letter,
                            repeats && position == 1 ? " * " + names("kOutputs") : ""));
    if (outputs == 1) {
      bindings.push_back(grid.writer.bind(share.axis, first));
      continue;
    }
    firsts.push_back(names(concat("first", "XY"[position])));
    code += concat("const int ", firsts.back(), " = ", first, ";\n");
    bindings.push_back(grid.writer.bind(
        share.axis, concat(firsts.back(), repeats ? concat(" + ", names("output"), step) : "")));
  }
  const std::string body = grid.writer.steps(nest.body);
  const std::string guarded = grid.writer.scope(bindings, body, grid.isInside(axes));
  if (outputs == 1) {
    code += guarded;
  } else {
    Strings isWhole;
    for (const auto [first, axis] : llvm::zip(firsts, axes))
      isWhole.push_back(concat(first,
                               axis == axes.back() ? names.fill(" + ($kOutputs - 1)") + step : "",
                               " < ", grid.endOf(axis)));
    code += names.fill("// Without tests between them, the outputs can share their loads.\nif "
                       "(${isWhole}) {\n${fast}\n} else {\n"
                       "#pragma unroll 1\nfor (int $output = 0; $output < $kOutputs; ++$output) "
                       "{\n${guarded}\n}\n}\n",
                       {{"isWhole", join(isWhole, " && ")},
                        {"fast", unrolled(names("output"), names("kOutputs"),
                                          grid.writer.scope(bindings, body, grid.isInside({})))},
                        {"guarded", guarded}});
  }
  kernel.launchBounds = concat(threads);
  kernel.body = code;
  grid.finish(
      std::move(kernel),
      {{"",
        "",
        {},
        grid.gridOf(shares),
        axes.size() == 1 ? concat(threads) : concat("dim3(", across, ", ", threads / across, ")")}},
      std::move(summary));
}

} // namespace cuperf::grid
