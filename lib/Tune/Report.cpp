#include "Tune/Report.h"

#include "Core/Error.h"

#include <algorithm>
#include <map>
#include <set>

namespace cuperf::tune {
namespace {

constexpr size_t kMaxRows = 15;

std::string basisOf(const Group &group) {
  if (group.backend == "model")
    return "predicted by the static model; nothing was run or validated";
  const std::string source = group.best() ? group.best()->source : "";
  if (!group.gpu.empty())
    return "validated and measured on " + group.gpu;
  return source == "measured" ? "validated and timed by the program itself, without a GPU"
         : source == "predicted"
             ? "validated on the CPU backend; speeds are the static model's predictions"
             : "validated on the CPU backend, and not ranked";
}

} // namespace

Standings rank(const std::vector<Findings> &findings) {
  Standings standings;
  std::map<std::pair<std::string, std::string>, std::map<Settings, Trial>> groups;
  std::set<std::string> shards;
  for (const Findings &part : findings) {
    if (part.search != findings[0].search)
      throw UserError(
          "the journals are of different searches: their sources, spaces or checks differ");
    standings.size = part.size;
    shards.insert(part.shard);
    auto &trials = groups[{part.backend, part.gpu}];
    for (const Trial &trial : part.trials)
      // A variant that has once been wrong cannot win.
      if (Trial &known = trials.try_emplace(trial.settings, trial).first->second;
          known.canWin() && (trial.confirms || !trial.canWin()))
        known = trial;
  }
  for (const auto &[hardware, trials] : groups) {
    Group &group = standings.groups.emplace_back(Group{hardware.first, hardware.second});
    for (const auto &[settings, trial] : trials)
      group.trials.push_back(trial);
    // The best of many noisy figures flatters, so those that were measured again come first.
    std::stable_sort(group.trials.begin(), group.trials.end(), [](const Trial &a, const Trial &b) {
      return std::tuple(a.canWin(), a.confirms, !a.build.empty(), a.speedup) >
             std::tuple(b.canWin(), b.confirms, !b.build.empty(), b.speedup);
    });
  }
  if (groups.size() > 1)
    standings.notes.emplace_back("results from different hardware are ranked apart");
  if (const Strings parts = shards.empty() ? Strings() : split(*shards.begin(), '/');
      parts.size() == 2 && static_cast<int64_t>(shards.size()) < parseInteger(parts[1]))
    standings.notes.push_back(concat("this is ", shards.size(), " of ", parts[1], " shards"));
  return standings;
}

std::string describeResult(const Trial &trial) {
  if (!trial.canWin())
    return concat(trial.verdict, " (", trial.reason, ")");
  if (trial.source.empty())
    return trial.verdict;
  const std::string ratio = formatNumber(trial.speedup, 2) + "x";
  return trial.source == "measured"
             ? concat(ratio, ", ", formatNumber(trial.milliseconds, 4), " ms")
             : ratio + " predicted";
}

std::string renderText(const Standings &standings) {
  std::string text;
  for (const Group &group : standings.groups) {
    text += concat(group.trials.size(), " of ", counted(standings.size, "variant"), ", ",
                   basisOf(group), "\n");
    size_t shown[2] = {};
    for (const Trial &trial : group.trials)
      if (shown[trial.canWin()]++ < kMaxRows)
        text += concat("  ", describe(trial.settings), ": ", describeResult(trial), "\n");
    if (std::max(shown[0], shown[1]) > kMaxRows)
      text += "  (--format json lists all)\n";
    const Trial *best = group.best();
    if (!best) {
      text +=
          group.trials.empty() ? "best: none was tried\n" : "best: none, as no variant passed\n";
      continue;
    }
    text += concat("best: ", describe(best->settings), ": ", describeResult(*best));
    if (best->source == "measured")
      text +=
          concat(" (",
                 !best->timesDiffer  ? "no difference from the baseline: "
                 : best->speedup < 1 ? "slower than the baseline: "
                                     : "",
                 formatNumber(best->interval.low, 3), " to ", formatNumber(best->interval.high, 3),
                 best->confirms ? ", measured afresh)" : ")");
    text += "\n";
  }
  for (const std::string &note : standings.notes)
    text += concat("note: ", note, "\n");
  return printable(text);
}

} // namespace cuperf::tune
