#include "Exec/Registers.h"

#include "Core/Files.h"
#include "Core/Process.h"
#include "Core/PtxasReport.h"
#include "Core/Symbol.h"
#include "Core/Toolkit.h"
#include "Emulator/Ptx/FatBinary.h"
#include "Exec/Coverage/PtxCode.h"
#include "Warp/Occupancy.h"

#include <algorithm>

namespace cuperf {
namespace {

/// Blocks up to this size fit with the most registers that a thread can have.
constexpr int64_t kThreadsThatFit = 256;
constexpr double kPtxasSeconds = 120;

int64_t threadsOf(const Capture::Step &step) {
  const auto &[x, y, z] = step.launch.shape.block;
  return int64_t{x} * y * z;
}

/// By the stable name of each kernel.
std::map<std::string, const Capture::Step *> largestLaunches(const Capture &capture) {
  std::map<std::string, const Capture::Step *> largest;
  for (const Capture::Step &step : capture.steps)
    if (step.kind == record::Event::Kind::Launch && threadsOf(step) > kThreadsThatFit)
      if (const Capture::Step *&known = largest[stableName(step.launch.kernel)];
          !known || threadsOf(step) > threadsOf(*known))
        known = &step;
  return largest;
}

/// The word after `key`, or nothing.
std::string_view valueOf(std::string_view text, std::string_view key) {
  const size_t at = text.find(key);
  text = at == std::string_view::npos ? "" : text.substr(at + key.size());
  const auto *const begin = std::ranges::find_if(text, isIdentifierChar);
  return {begin, std::find_if_not(begin, text.end(), isIdentifierChar)};
}

/// 0 where ptxas cannot tell, as for a kernel that calls into another unit.
int registersOf(const std::string &kernel, const std::string &ptx, std::string_view limit,
                const std::string &ptxas) {
  const ScratchDirectory scratch;
  Command command{{ptxas, "-v", "--entry", kernel, "--gpu-name",
                   std::string(valueOf(ptx, "\n.target")), "-o", scratch.path() + "/unit.cubin",
                   scratch.write("unit.ptx", ptx)}};
  if (!limit.empty())
    command.arguments.push_back(concat("--maxrregcount=", limit));
  command.timeLimitSeconds = kPtxasSeconds;
  return parsePtxasReport(runProcess(command).output)[readableSymbol(kernel)].registers;
}

std::optional<std::string> whyOversized(const Capture &capture, const Capture::Step &step, int arch,
                                        const std::string &ptxas) {
  const std::string &kernel = step.launch.kernel;
  for (const emulator::EmbeddedCode &code : emulator::findPtx(capture.images[step.image], arch)) {
    std::string ptx = code.text();
    std::erase(ptx, '\0');
    if (ptx.find(concat(".entry ", kernel, "(")) == std::string::npos)
      continue;
    // The entry's header holds the options that the build gave for ptxas.
    const int registers = registersOf(kernel, ptx, valueOf(code.entry, "-maxrregcount"), ptxas);
    if (computeOccupancy(limitsOf({arch}), {threadsOf(step), 0, registers}).blocksPerSm == 0)
      return concat(record::shortName(kernel), " takes ", registers, " registers a thread on ",
                    Arch{code.arch}.name(), ", so a GPU refuses its blocks of ", threadsOf(step),
                    " threads; make them smaller, or add __launch_bounds__");
  }
  return std::nullopt;
}

} // namespace

std::optional<std::string> findOversizedBlock(const Capture &baseline, const Capture &candidate,
                                              const std::vector<ChangedKernel> &changed, int arch,
                                              const std::string &cudaPath) {
  auto known = largestLaunches(baseline);
  for (const auto &[name, step] : largestLaunches(candidate)) {
    const Capture::Step *old = known[name];
    if ((old && threadsOf(*old) >= threadsOf(*step) &&
         std::ranges::count(changed, step->launch.kernel, &ChangedKernel::symbol) == 0) ||
        !emulator::isFatBinary(candidate.images[step->image]))
      continue;
    const auto toolkit = findToolkit(cudaPath);
    if (!toolkit || toolkit->nvcc.empty())
      break;
    const std::string ptxas = parentPath(canonicalPath(toolkit->nvcc)) + "/ptxas";
    if (auto reason = whyOversized(candidate, *step, arch, ptxas))
      return reason;
  }
  return std::nullopt;
}

} // namespace cuperf
