#include "Optimize/Sample.h"

#include "Optimize/Triage.h"

#include <algorithm>

namespace cuperf::optimize {
namespace {

using Kind = record::Event::Kind;

/// A run is long if it passes one of these.
constexpr size_t kManyLaunches = 20'000;
constexpr double kLongGpuSeconds = 5;
constexpr double kLongSeconds = 20;

/// A sample must be this many times shorter than a run that could be made whole.
constexpr size_t kLeastSaving = 4;
/// The first launches of a simulation may see little but zeros.
constexpr size_t kWantedLaunches = 2000;
constexpr double kWantedGpuSeconds = 0.5;
constexpr size_t kWantedPart = 8;
/// Of the time, that of launches whose kernel and shape are in the sample.
constexpr double kCoveredShare = 0.95;

using Launches = std::vector<const Capture::Step *>;

/// Without a GPU's times, each thread counts the same.
std::vector<double> sharesOf(const Launches &launches) {
  const bool isTimed = std::ranges::any_of(launches, &Capture::Step::nanoseconds);
  std::vector<double> shares;
  double total = 0;
  for (const Capture::Step *step : launches) {
    double threads = 1;
    for (const size_t axis : {0, 1, 2})
      threads *=
          static_cast<double>(step->launch.shape.grid[axis]) * step->launch.shape.block[axis];
    total += shares.emplace_back(isTimed ? step->nanoseconds : threads);
  }
  for (double &share : shares)
    share /= total;
  return shares;
}

/// How many launches it takes to meet each instantiation of the kernels that matter, and the shapes
/// in which nearly all the time is spent.
size_t typicalCount(const Launches &launches) {
  struct Group {
    size_t first = 0;
    double share = 0;
  };
  const std::vector<double> shares = sharesOf(launches);
  std::map<std::string, Group> kernels;
  std::map<std::tuple<std::string_view, std::array<uint32_t, 3>, std::array<uint32_t, 3>>, Group>
      shapes;
  for (size_t index = 0; index < launches.size(); ++index) {
    const auto &[kernel, shape] =
        std::tie(launches[index]->launch.kernel, launches[index]->launch.shape);
    kernels.try_emplace(kernel, index).first->second.share += shares[index];
    shapes.try_emplace({kernel, shape.grid, shape.block}, index).first->second.share +=
        shares[index];
  }
  std::map<std::string, Group> templates;
  for (const auto &[kernel, group] : kernels) {
    Group &all = templates[bareName(record::shortName(kernel))];
    all = {std::max(all.first, group.first), all.share + group.share};
  }
  size_t last = 0;
  for (const auto &[name, group] : templates)
    last = std::max(last, group.share >= kLeastShare ? group.first : 0);
  std::map<size_t, double> inOrder;
  for (const auto &[shape, group] : shapes)
    inOrder[group.first] = group.share;
  double covered = 0;
  for (auto next = inOrder.begin(); next != inOrder.end() && covered < kCoveredShare; ++next) {
    covered += next->second;
    last = std::max(last, next->first);
  }
  return last + 1;
}

size_t wantedCount(const Launches &launches) {
  size_t count = 0;
  for (double seconds = 0; count < std::min(kWantedLaunches, launches.size() / kWantedPart) &&
                           seconds < kWantedGpuSeconds;
       ++count)
    seconds += launches[count]->nanoseconds / 1e9;
  return std::max(count, typicalCount(launches));
}

} // namespace

std::optional<Cut> chooseCut(const Capture &run, double seconds, bool isUnfinished) {
  Launches launches;
  // For each download, the number of launches ahead of it.
  std::vector<size_t> downloads;
  size_t captured = 0;
  double gpuSeconds = 0;
  for (const Capture::Step &step : run.steps) {
    if (step.kind == Kind::Launch || step.kind == Kind::Listed)
      launches.push_back(&step);
    if (step.kind == Kind::Launch && captured + 1 == launches.size())
      ++captured;
    if (step.kind == Kind::Download)
      downloads.push_back(launches.size());
    gpuSeconds += step.kind == Kind::Time ? 0 : step.nanoseconds / 1e9;
  }
  const bool mustCut = isUnfinished || run.obstacle();
  if (run.processes != 1 || launches.empty() || run.count(Kind::Fault) > 0 ||
      (!mustCut && launches.size() <= kManyLaunches && gpuSeconds <= kLongGpuSeconds &&
       seconds <= kLongSeconds))
    return std::nullopt;
  const size_t wanted = wantedCount(launches);
  const size_t most = mustCut ? captured : std::min(captured, launches.size() / kLeastSaving);
  if (wanted > most)
    return std::nullopt;
  // A candidate that fuses launches still comes to the same download.
  auto download = std::ranges::lower_bound(downloads, wanted);
  if (download != downloads.end() && *download <= std::min(most, wanted + kManyLaunches)) {
    download = std::upper_bound(download, downloads.end(), *download);
    return Cut{.lastDownload = static_cast<uint64_t>(download - downloads.begin())};
  }
  if (mustCut || gpuSeconds > kLongGpuSeconds)
    return Cut{.lastLaunch = wanted};
  return std::nullopt;
}

} // namespace cuperf::optimize
