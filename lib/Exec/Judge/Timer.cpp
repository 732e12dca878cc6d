#include "Exec/Judge/Timer.h"

#include "Exec/Statistics.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// The fewest whose range holds the median with 95% confidence.
constexpr size_t kFewestSamples = 6;
constexpr size_t kMostSamples = 400;
constexpr std::chrono::milliseconds kLongReplay{150};
/// Long after the time is up, two pairs suffice if each shows a gain or a loss of this much.
constexpr double kClearRatio = 1.2;
constexpr double kOvertime = 3;

class Series {
public:
  Series(Player &player, const Inputs &inputs, Stopwatch &stopwatch, bool cold)
      : player_(player), inputs_(inputs), stopwatch_(stopwatch), cold_(cold) {}

  /// With `mayCount`, a long replay is a sample too: what warms up is a small part of it.
  void warmUp(bool mayCount) {
    const auto start = std::chrono::steady_clock::now();
    sample();
    isSlow = mayCount && std::chrono::steady_clock::now() - start > kLongReplay;
    if (!isSlow) {
      totals.clear();
      kernels_.clear();
    }
  }

  void sample() {
    totals.push_back(0);
    for (const auto &[line, milliseconds] : player_.time(inputs_, stopwatch_, cold_)) {
      const Capture::Step &step = player_.script().capture.steps[line];
      Kernel &kernel = kernels_[step.kind == Kind::Launch ? step.launch.kernel
                                : step.kind == Kind::Fill ? "(fills)"
                                                          : "(copies)"];
      kernel.launches += totals.size() == 1;
      kernel.times.resize(totals.size());
      kernel.times.back() += milliseconds;
      totals.back() += milliseconds;
    }
  }

  Timings timings() const {
    Timings timings{totals};
    for (const auto &[name, kernel] : kernels_)
      timings.kernels.push_back({name.starts_with('(') ? name : record::shortName(name),
                                 kernel.launches, medianOf(kernel.times), kernel.times});
    std::sort(
        timings.kernels.begin(), timings.kernels.end(),
        [](const KernelTime &a, const KernelTime &b) { return a.milliseconds > b.milliseconds; });
    return timings;
  }

  Samples totals;
  /// Its one sample is all that a screening takes.
  bool isSlow = false;

private:
  struct Kernel {
    uint64_t launches = 0;
    Samples times;
  };

  Player &player_;
  const Inputs &inputs_;
  Stopwatch &stopwatch_;
  bool cold_;
  std::map<std::string, Kernel> kernels_;
};

} // namespace

std::pair<Timings, Timings> timeInTurn(Player *baseline, Player &candidate, const Inputs &inputs,
                                       Stopwatch &stopwatch, const TimingOptions &options,
                                       const std::function<void()> &progress) {
  std::vector<Series> series{{candidate, inputs, stopwatch, options.cold}};
  if (baseline)
    series.emplace_back(*baseline, inputs, stopwatch, options.cold);
  for (Series &one : series) {
    progress();
    one.warmUp(options.screens);
  }
  const auto start = std::chrono::steady_clock::now();
  const auto isPast = [&](double seconds) {
    return std::chrono::steady_clock::now() - start > std::chrono::duration<double>(seconds);
  };
  const Samples &taken = series[0].totals;
  const auto isEnough = [&] {
    if (options.runs > 0)
      return std::ranges::all_of(series, [&](const Series &one) {
        return one.isSlow || std::cmp_greater_equal(one.totals.size(), options.runs);
      });
    if (baseline && taken.size() >= 2 && isPast(kOvertime * options.seconds))
      if (const auto [least, most] = std::ranges::minmax(ratiosOf(series[1].totals, taken));
          least > kClearRatio || most < 1 / kClearRatio)
        return true;
    return taken.size() >= kFewestSamples &&
           (taken.size() >= kMostSamples || isPast(options.seconds) ||
            isSettled(baseline ? series[1].totals : Samples{1}, taken));
  };
  // Each goes first as often as the other, so that a drift of the clocks favours neither.
  for (size_t round = 0; !isEnough(); ++round)
    for (size_t turn = 0; turn < series.size(); ++turn) {
      progress();
      if (Series &one = series[(round + turn) % series.size()]; !one.isSlow)
        one.sample();
    }
  return {baseline ? series[1].timings() : Timings(), series[0].timings()};
}

} // namespace cuperf
