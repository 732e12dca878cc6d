#include "Exec/Judge/Races.h"

#include "Exec/Replay/Orders.h"

#include <algorithm>
#include <chrono>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

constexpr double kSecondsPerKernel = 0.5;
constexpr double kSecondsPerLaterLaunch = 0.15;
constexpr size_t kMaxKernels = 32;
constexpr size_t kMaxSettings = 64;
constexpr std::chrono::seconds kTimeForExtras{2};

/// By line, the launches to watch together once the replay has come that far.
using Probings = std::multimap<size_t, std::vector<size_t>>;

constexpr const char *kOutOfTime =
    "not every kind of launch was searched for races, for lack of time";

/// Which of a launch's pointers lead into one buffer, as in a step that works in place.
std::string sharingIn(const Script &script, size_t line) {
  const std::vector<uint32_t> buffers = script.buffersOf(line);
  std::string pattern;
  for (const uint32_t buffer : buffers)
    pattern += concat(" ", std::ranges::find(buffers, buffer) - buffers.begin());
  return pattern;
}

Probings extrasOf(const Script &script, const std::set<size_t> &firsts, Strings &gaps) {
  Probings extras;
  std::map<std::string_view, std::set<std::string>> seen;
  for (const size_t line : script.launches())
    if (const std::string &kernel = script.capture.steps[line].launch.kernel;
        firsts.contains(line) || seen.contains(kernel))
      if (std::set<std::string> &settings = seen[kernel];
          settings.size() <= kMaxSettings &&
          settings.insert(script.settingsOf(line) + sharingIn(script, line)).second &&
          !firsts.contains(line)) {
        if (settings.size() > kMaxSettings)
          gaps.emplace_back(kOutOfTime);
        else
          extras.insert({line, {line}});
      }
  for (const std::vector<size_t> &pair : overlappingLaunches(script))
    extras.emplace(pair[0], pair);
  return extras;
}

/// Each kernel's middle and last launch. The first may have little to do, or only store what is
/// there already, as on a field of zeros.
std::set<size_t> latersOf(const Script &script, const std::set<size_t> &firsts) {
  std::map<std::string_view, std::vector<size_t>> byKernel;
  for (const size_t line : script.launches())
    if (const std::string &kernel = script.capture.steps[line].launch.kernel;
        firsts.contains(line) || byKernel.contains(kernel))
      byKernel[kernel].push_back(line);
  std::set<size_t> laters;
  for (const auto &[kernel, lines] : byKernel)
    for (const size_t line : {lines[lines.size() / 2], lines.back()})
      if (!firsts.contains(line))
        laters.insert(line);
  return laters;
}

std::string listed(const Strings &kernels) {
  return kernels.size() > 1
             ? concat(kernels[0], " and ", counted(kernels.size() - 1, "other kernel"))
             : kernels[0];
}

} // namespace

RaceSearch searchForRaces(Player &player, const Inputs &inputs, record::Device &inspector) {
  const Script &script = player.script();
  RaceSearch search;
  Player mirror(script, inspector);
  std::set<std::pair<std::string, std::array<uint32_t, 3>>> seen;
  std::set<size_t> firsts;
  for (size_t line = 0; line < script.capture.steps.size(); ++line)
    if (const Capture::Step &step = script.capture.steps[line];
        step.kind == Kind::Launch && !script.pinned.contains(line) &&
        seen.emplace(step.launch.kernel, step.launch.shape.block).second)
      firsts.insert(line);
  if (firsts.size() > kMaxKernels) {
    search.gaps.push_back(
        concat("only the first ", kMaxKernels, " kernels were searched for races"));
    firsts.erase(std::next(firsts.begin(), kMaxKernels), firsts.end());
  }
  Probings extras = extrasOf(script, firsts, search.gaps);
  std::set<size_t> laters = latersOf(script, firsts);
  std::map<std::string, Strings> missed, interrupted;
  const auto inspect = [&](const std::vector<size_t> &lines, double seconds = kSecondsPerKernel) {
    const std::string &kernel = script.capture.steps[lines[0]].launch.kernel;
    const std::string name = record::shortName(kernel);
    if (search.racing.contains(kernel) || script.pinned.contains(lines[0]))
      return;
    const auto addTo = [&](Strings &names) {
      if (std::ranges::count(names, name) == 0)
        names.push_back(name);
    };
    try {
      record::Hazards found = mirror.findHazards(player, lines, seconds);
      if (found.race)
        search.racing.insert(kernel);
      else if (!found.doubts.empty())
        search.doubtful.insert(kernel);
      search.doubts.merge(found.doubts);
      if (found.mayVary && lines.size() == 1)
        search.suspects.insert(lines[0]);
      if (found.interruption && seconds == kSecondsPerKernel)
        addTo(interrupted[*found.interruption]);
      if (found.race && !search.race)
        search.race = found.race->find(name) == std::string::npos
                          ? concat("in ", name, ", ", *found.race)
                          : *found.race;
    } catch (const record::DeviceError &error) {
      addTo(missed[error.what()]);
    }
  };
  std::chrono::nanoseconds spent{0};
  player.playUntil(inputs, [&](size_t line) {
    if (firsts.erase(line))
      inspect({line});
    if (laters.erase(line))
      inspect({line}, kSecondsPerLaterLaunch);
    while (extras.contains(line)) {
      const auto start = std::chrono::steady_clock::now();
      inspect(extras.extract(line).mapped());
      spent += std::chrono::steady_clock::now() - start;
      if (spent > kTimeForExtras) {
        if (!extras.empty())
          search.gaps.emplace_back(kOutOfTime);
        extras.clear();
      }
    }
    return firsts.empty() && laters.empty() && extras.empty();
  });
  for (const auto &[reason, names] : missed)
    search.gaps.push_back(concat("no search for races was made in ", listed(names), ": ", reason));
  for (const auto &[reason, names] : interrupted)
    search.gaps.push_back(
        concat("the search for races covered only part of ", listed(names), ": ", reason));
  return search;
}

} // namespace cuperf
