#include "Exec/Judge/Schedules.h"

#include <chrono>

namespace cuperf {
namespace {

using record::Progress;

constexpr uint64_t kThreads = 32768;
constexpr double kSecondsPerLaunch = 1;
/// A launch that takes this many times as long in another order hangs.
constexpr double kPatience = 10;
constexpr std::chrono::seconds kTimeForAll{10};

struct Circumstances {
  const char *how;
  bool isReversed;
  uint8_t undefinedByte;
};

constexpr Circumstances kUsual{"", false, 0xFF};
/// A minimum or a maximum passes over NaN and -1, but not over both of these.
constexpr std::array<Circumstances, 2> kOthers{
    {{"when its blocks and warps run in reverse and unwritten shared memory and variables hold "
      "zeros",
      true, 0},
     {"when unwritten shared memory, variables and inactive lanes hold large numbers", false,
      0x7F}}};

/// Throws DeviceError if the launch cannot be run even in the usual way.
void vary(Player &mirror, Player &live, record::Device &inspector, size_t line,
          std::vector<Perturbation> &variations) {
  uint64_t threads = kThreads;
  const auto run = [&](const Circumstances &circumstances, double seconds) {
    inspector.setReversed(circumstances.isReversed);
    inspector.setUndefinedByte(circumstances.undefinedByte);
    return mirror.findEffect(live, line, threads, seconds);
  };
  Player::Effect usual = run(kUsual, kSecondsPerLaunch);
  if (usual.progress == Progress::Unfinished) {
    threads = 0;
    usual = run(kUsual, kSecondsPerLaunch);
  }
  if (usual.progress == Progress::Unfinished)
    throw record::DeviceError("it takes too long");
  for (const Circumstances &circumstances : kOthers) {
    Perturbation variation{circumstances.how, usual};
    try {
      variation.other = run(circumstances, kPatience * kSecondsPerLaunch);
      if (variation.other.progress == Progress::Unfinished)
        variation.fault = "it hangs";
    } catch (const record::DeviceError &error) {
      variation.fault = concat("it faults (", error.what(), ")");
    }
    if (variation.fault || variation.other.pages != usual.pages)
      variations.push_back(std::move(variation));
  }
}

} // namespace

VariationSearch searchForVariations(Player &player, const Inputs &inputs, record::Device &inspector,
                                    std::set<size_t> lines) {
  const Script &script = player.script();
  VariationSearch search;
  // A program that repeats its work overwrites what the first launch did.
  std::map<std::pair<std::string_view, std::string>, size_t> lasts;
  const auto kindOf = [&](size_t line) {
    return std::pair<std::string_view, std::string>(script.capture.steps[line].launch.kernel,
                                                    script.settingsOf(line));
  };
  for (const size_t line : script.launches())
    lasts[kindOf(line)] = line;
  for (const size_t line : std::set(lines))
    lines.insert(lasts[kindOf(line)]);
  Player mirror(script, inspector);
  std::chrono::nanoseconds spent{0};
  player.playUntil(inputs, [&](size_t line) {
    if (!lines.erase(line))
      return lines.empty();
    const auto start = std::chrono::steady_clock::now();
    try {
      vary(mirror, player, inspector, line, search.variations);
    } catch (const record::DeviceError &error) {
      search.gaps.push_back(concat("no other order of blocks was tried in ",
                                   record::shortName(script.capture.steps[line].launch.kernel),
                                   ": ", error.what()));
    }
    spent += std::chrono::steady_clock::now() - start;
    return lines.empty() || spent > kTimeForAll;
  });
  if (!lines.empty())
    search.gaps.emplace_back(
        "not every launch was tried in another order of blocks, for lack of time");
  return search;
}

} // namespace cuperf
