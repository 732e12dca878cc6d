#include "Optimize/Attempt.h"

#include "Exec/Statistics.h"

#include <algorithm>
#include <cmath>

namespace cuperf::optimize {
namespace {

/// A few registers spilt outside the hot loop cost next to nothing.
constexpr int64_t kHarmlessSpillBytes = 32;
/// About what fills a large GPU. With fewer warps in a launch, latency shows.
constexpr double kEnoughWarps = 4096;

} // namespace

double predictedCost(const Observation &run, const std::string &kernel) {
  const auto work = run.comparison.work.find(kernel);
  const Launched &launched = run.kernels.at(kernel);
  return work == run.comparison.work.end()
             ? 0
             : work->second *
                   std::sqrt(std::max(1.0, kEnoughWarps * launched.launches / launched.warps));
}

Attribution::Attribution(const Bundle &bundle, Pick pick, const Observation &baseline)
    : bundle_(bundle), kernel_(bundle.kernels[pick.kernel]),
      variant_(kernel_.variants[pick.variant]), baseline_(baseline), name_(bareName(kernel_.name)) {
}

bool Attribution::isOriginal(const std::string &kernel) const {
  return bareName(kernel) == name_ || std::ranges::count(variant_.followers, bareName(kernel)) > 0;
}

bool Attribution::isAdded(const std::string &kernel) const {
  const std::string name = bareName(kernel);
  return !name.empty() && std::ranges::any_of(variant_.edits, [&](const LineEdit &edit) {
    return findWord(edit.text, name) != std::string::npos &&
           findWord(bundle_.originals.at(edit.file), name) == std::string::npos;
  });
}

std::optional<Attempt> Attribution::spilling(const Observation &observation) const {
  int64_t before = 0;
  for (const auto &[kernel, bytes] : baseline_.spills)
    if (isOriginal(kernel))
      before = std::max(before, bytes);
  // A launch chooses among instantiations, so one that does not spill earns the variant a run.
  std::optional<int64_t> least;
  for (const auto &[kernel, bytes] : observation.spills)
    if (variant_.addsKernel ? isAdded(kernel) : isOriginal(kernel))
      least = std::min(bytes, least.value_or(bytes));
  if (!least || *least <= before + kHarmlessSpillBytes)
    return std::nullopt;
  return Attempt{"spills", concat("ptxas spills ", *least, " bytes, and ", before, " before")};
}

Attempt Attribution::attempt(const Observation &observation, bool isMeasured) const {
  if (variant_.addsKernel && std::ranges::none_of(observation.kernels, [&](const auto &kernel) {
        return isAdded(kernel.first);
      }))
    return {"unreached", "on this run's sizes and buffers, each launch chose the original"};
  if (isMeasured) {
    const auto measured = gain(observation.comparison);
    return measured ? Attempt{"valid", {}, measured->speedup}
                    : Attempt{"inconclusive", "it could not be timed"};
  }
  const auto costIn = [&](const Observation &run) {
    double cost = 0;
    for (const auto &[kernel, launched] : run.kernels)
      cost += isOriginal(kernel) || isAdded(kernel) ? predictedCost(run, kernel) : 0;
    return cost;
  };
  const double before = costIn(baseline_), after = costIn(observation);
  return {"valid", {}, after > 0 ? before / after : 0};
}

std::set<std::string> Attribution::idleKernels(const Comparison &comparison) const {
  std::set<std::string> idle;
  for (const ChangedKernel &kernel : comparison.coverage.kernels)
    if (kernel.launches == 0 && isAdded(kernel.name))
      idle.insert(kernel.name);
  return idle;
}

bool Attribution::isUncompared(const Comparison &comparison) const {
  bool ran = false;
  for (const ChangedKernel &kernel : comparison.coverage.kernels)
    if (kernel.launches > 0 && (isOriginal(kernel.name) || isAdded(kernel.name))) {
      if (kernel.isCompared)
        return false;
      ran = true;
    }
  return ran && comparison.verdict == Verdict::Inconclusive && comparison.coverage.isKnown;
}

std::vector<double> Attribution::samplesOf(const Timings &timings) const {
  std::vector<double> sums;
  for (const KernelTime &kernel : timings.kernels) {
    if (!isOriginal(kernel.name) && !isAdded(kernel.name))
      continue;
    sums.resize(kernel.samples.size());
    std::ranges::transform(sums, kernel.samples, sums.begin(), std::plus());
  }
  return sums;
}

std::optional<Gain> Attribution::gain(const Comparison &comparison) const {
  Comparison own = comparison;
  if (comparison.timedByReplay) {
    own.baseline = {samplesOf(comparison.baseline)};
    own.candidate = {samplesOf(comparison.candidate)};
  }
  if (own.baseline.samples.empty() || !own.speedup())
    return std::nullopt;
  return Gain{own.baseline.median(), own.candidate.median(), *own.speedup(), own.interval()};
}

} // namespace cuperf::optimize
