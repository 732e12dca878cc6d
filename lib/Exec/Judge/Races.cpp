#include "Exec/Judge/Races.h"

#include <algorithm>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

constexpr double kSecondsPerKernel = 0.5;
constexpr size_t kMaxKernels = 32;
constexpr size_t kMaxSettings = 3;

/// The first launches that give a kernel other arguments or another grid.
void addOtherSettings(const Script &script, std::set<size_t> &lines) {
  std::map<std::string_view, std::set<std::string>> seen;
  for (size_t line = 0; line < script.capture.steps.size(); ++line)
    if (const Capture::Step &step = script.capture.steps[line];
        step.kind == Kind::Launch && (lines.contains(line) || seen.contains(step.launch.kernel)))
      if (std::set<std::string> &settings = seen[step.launch.kernel];
          settings.size() < kMaxSettings && settings.insert(script.settingsOf(line)).second)
        lines.insert(line);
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
        step.kind == Kind::Launch &&
        seen.emplace(step.launch.kernel, step.launch.shape.block).second)
      firsts.insert(line);
  if (firsts.size() > kMaxKernels) {
    search.gaps.push_back(
        concat("only the first ", kMaxKernels, " kernels were searched for races"));
    firsts.erase(std::next(firsts.begin(), kMaxKernels), firsts.end());
  }
  addOtherSettings(script, firsts);
  std::map<std::string, Strings> missed;
  player.playUntil(inputs, [&](size_t line) {
    if (!firsts.erase(line))
      return false;
    const std::string name = record::shortName(script.capture.steps[line].launch.kernel);
    try {
      search.race = mirror.findRace(player, line, kSecondsPerKernel);
    } catch (const record::DeviceError &error) {
      if (Strings &names = missed[error.what()]; std::ranges::count(names, name) == 0)
        names.push_back(name);
    }
    if (search.race && search.race->find(name) == std::string::npos)
      search.race = concat("in ", name, ", ", *search.race);
    return search.race || firsts.empty();
  });
  for (const auto &[reason, names] : missed)
    search.gaps.push_back(
        concat("no search for races was made in ", names[0],
               names.size() > 1 ? concat(" and ", counted(names.size() - 1, "other kernel")) : "",
               ": ", reason));
  return search;
}

} // namespace cuperf
