#include "Exec/Judge/Work.h"

#include "Exec/Replay/Requests.h"

#include <bit>
#include <utility>

namespace cuperf {
namespace {

// A sector and a pass through shared memory take about one cycle each.
constexpr double kInstructionCycles = 0.25;
constexpr double kAtomicLaneCycles = 4;

double cyclesOf(const record::TracedRequest &traced) {
  const WarpRequest request = requestOf(traced);
  if (traced.kind == "atomic")
    return traced.isShared ? mostLanesOnOneAddress(request) * wavefrontCount(request)
                           : kAtomicLaneCycles * std::popcount(traced.lanes);
  return traced.isShared ? wavefrontCount(request) : sectorCount(request);
}

} // namespace

std::map<std::string, double> countWork(Player &player, const Inputs &inputs,
                                        record::Device &device) {
  double forMemory = 0;
  uint64_t instructions = 0;
  device.meter([&](const record::TracedRequest &traced) { forMemory += cyclesOf(traced); },
               &instructions);
  const auto stop = [](record::Device *metered) { metered->meter(nullptr, nullptr); };
  const std::unique_ptr<record::Device, decltype(stop)> metering(&device);
  const auto &steps = player.script().capture.steps;
  std::map<std::string, double> work;
  double latest = 0;
  const auto charge = [&](size_t next) {
    if (next == 0 || steps[next - 1].kind != record::Event::Kind::Launch)
      return false;
    // A launch that was left out repeats the one before.
    if (instructions > 0)
      latest = std::exchange(forMemory, 0) + kInstructionCycles * std::exchange(instructions, 0);
    work[record::shortName(steps[next - 1].launch.kernel)] += latest;
    return false;
  };
  player.playUntil(inputs, charge);
  charge(steps.size());
  return work;
}

} // namespace cuperf
