#include "Exec/Judge/Audit.h"

#include "Exec/Coverage/Accesses.h"
#include "Exec/Coverage/Changes.h"
#include "Exec/Coverage/Functions.h"
#include "Exec/Coverage/Stores.h"
#include "Exec/Coverage/Unreached.h"

#include <algorithm>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// Each costs a replay, so these bound what is tried for one kernel or variable.
constexpr size_t kMaxEarlySettings = 2;
constexpr size_t kMaxWords = 8;
/// About 12 as a float. Zero serves where only a flag's truth matters, and 51,015 where a
/// shift cancels out, as a softmax's maximum does.
constexpr std::array<uint8_t, 3> kSpoiltBytes = {0x41, 0, 0x47};

class Auditor {
public:
  Auditor(const Agreed &agreed, Comparison &result)
      : agreed_(agreed), changes_(agreed.given.changes), script_(agreed.candidate.script()),
        arch_(agreed.backend.arch().value_or(Arch{}).number), links_(agreed.backend.gpu().empty()),
        accesses_(script_, arch_), stores_(script_, arch_, links_), result_(result),
        coverage_(result.coverage) {
    coverage_.isKnown = true;
    coverage_.kernels = changes_.kernels;
    for (const ChangedKernel &kernel : coverage_.kernels)
      if (kernel.launches > 0)
        launched_.push_back(kernel.symbol);
    for (const Revision &revision : changes_.revisions) {
      before_.emplace_back(revision.before, revision.after);
      after_.emplace_back(revision.after, revision.before);
    }
  }

  void run(bool isComparable) {
    if (isComparable) {
      findLostResults();
      findUncompared();
      findUnreadValues();
    }
    followLines(isComparable);
    followDropped();
    const auto known = findEarlyAccesses(agreed_.baseline, arch_);
    for (const std::string &hazard : findEarlyAccesses(script_, arch_))
      if (!known.contains(hazard))
        coverage_.gaps.push_back(hazard);
  }

private:
  /// Any launch, if `kernels` is empty.
  bool isLaunchOf(size_t line, const Strings &kernels) const {
    const Capture::Step &step = script_.capture.steps[line];
    return step.kind == Kind::Launch &&
           (kernels.empty() || std::ranges::count(kernels, step.launch.kernel) > 0);
  }

  /// NaN agrees with NaN, however it came about.
  void findLostResults() {
    std::set<uint32_t> lost = agreed_.trials.at(0).lost;
    for (const Agreed::Trial &trial : agreed_.trials)
      std::erase_if(lost, [&](uint32_t buffer) { return !trial.lost.contains(buffer); });
    std::set<uint32_t> affected;
    for (size_t line = 0; line < script_.capture.steps.size() && !lost.empty(); ++line) {
      const Kind kind = script_.capture.steps[line].kind;
      const std::vector<uint32_t> named = script_.buffersOf(line);
      if (!isLaunchOf(line, launched_) &&
          std::ranges::none_of(named, [&](uint32_t buffer) { return affected.contains(buffer); }))
        continue;
      const Footprint footprint = kind == Kind::Launch ? accesses_.of(line) : Footprint();
      affected.insert(footprint.written.begin(), footprint.written.end());
      if (footprint.writesElsewhere)
        affected.insert(lost.begin(), lost.end());
      if (kind == Kind::Copy)
        affected.insert(named.back());
    }
    for (const uint32_t buffer : lost)
      if (affected.contains(buffer))
        coverage_.gaps.push_back(
            concat(script_.buffers[buffer].label,
                   " is NaN or infinite on every input tried; give the program "
                   "arguments that make it finite"));
  }

  /// Whether the comparison fails on some input once the candidate is broken as `how` says.
  bool notices(const std::string &how, Player &player, const std::vector<size_t> &order) const {
    const Step step{Step::Blame::Intended, how};
    if (agreed_.given.skipped.contains(how))
      return true;
    // The input that noticed the last one mostly notices the next.
    for (size_t tried = 0; tried < agreed_.trials.size(); ++tried) {
      const Agreed::Trial &trial = agreed_.trials[keenest_];
      const Outcome outcome = [&] {
        const auto turn = agreed_.begin(step);
        return player.play(trial.inputs, order);
      }();
      if (!trial.agreesWith(outcome))
        return true;
      keenest_ = (keenest_ + 1) % agreed_.trials.size();
    }
    return false;
  }

  bool noticesWithout(const std::string &what, const std::function<bool(size_t)> &isLeftOut) const {
    std::vector<size_t> others = script_.programOrder();
    std::erase_if(others, isLeftOut);
    return notices("without " + what, agreed_.candidate, others);
  }

  bool noticesSpoilt(const std::string &kernel, const Stores::Set &stores) {
    std::string how = concat("with the stores of ", kernel, " spoilt at");
    for (const size_t store : stores)
      how += concat(" ", store);
    return !stores.empty() && std::ranges::any_of(kSpoiltBytes, [&](uint8_t byte) {
      Player player(script_, agreed_.device, stores_.spoiled(kernel, stores, byte));
      return notices(how, player, script_.programOrder());
    });
  }

  /// Another kernel may leave the same results, so that leaving these out changes nothing.
  bool isNoticed(const Strings &kernels) {
    return noticesWithout(join(kernels, ", "),
                          [&](size_t line) { return isLaunchOf(line, kernels); }) ||
           std::ranges::any_of(kernels, [&](const std::string &kernel) {
             return noticesSpoilt(kernel, stores_.of(kernel));
           });
  }

  /// A kernel may have several results, of which only some are compared.
  void findUncomparedLines(const ChangedKernel &kernel, const Reach &reach) {
    std::set<Stores::Set> tried{{}, stores_.of(kernel.symbol)};
    const bool comparesAll = agreed_.given.checks.scope == Checks::Scope::Buffers;
    const auto isUncompared = [&](Stores::Line line) {
      if (const auto arrays = stores_.byArray(kernel.symbol, line);
          arrays.size() > 1 && (reach.straightLines.contains(line) || !comparesAll))
        return !std::ranges::all_of(
            arrays, [&](const auto &array) { return noticesSpoilt(kernel.symbol, array.second); });
      const Stores::Set fed = stores_.fedBy(kernel.symbol, line);
      return tried.insert(fed).second && !noticesSpoilt(kernel.symbol, fed);
    };
    for (const auto &[line, place] : reach.edited)
      if (isUncompared(line))
        coverage_.gaps.push_back(concat("nothing that was compared depends on the change at ",
                                        place, "; make the program fetch what that writes"));
  }

  bool isGlimpsed(size_t line) const {
    return std::ranges::any_of(agreed_.trials, [&](const Agreed::Trial &trial) {
      return std::ranges::count(trial.inputs.glimpses, line, &Inputs::Glimpse::line) > 0;
    });
  }

  /// A warm-up with other arguments may take a path whose results are then overwritten.
  void addWastedLaunches(const std::string &kernel, std::set<size_t> &wasted) const {
    std::map<std::string, std::set<size_t>> bySettings;
    std::string last;
    for (size_t line = 0; line < script_.capture.steps.size(); ++line)
      if (const Capture::Step &step = script_.capture.steps[line];
          step.kind == Kind::Launch && step.launch.kernel == kernel) {
        last = script_.settingsOf(line);
        bySettings[last].insert(line);
      }
    bySettings.erase(last);
    // The later settings are tried all at once, but for those that were seen before they were lost.
    std::vector<std::set<size_t>> groups;
    for (const auto &[settings, lines] : bySettings)
      if (std::ranges::none_of(lines, [&](size_t line) { return isGlimpsed(line); }))
        groups.push_back(lines);
    std::ranges::sort(groups);
    for (; groups.size() > kMaxEarlySettings + 1; groups.pop_back())
      groups[kMaxEarlySettings].merge(groups.back());
    for (const std::set<size_t> &lines : groups)
      if (!noticesWithout(concat("the launches like ", *lines.begin()),
                          [&](size_t line) { return lines.contains(line); }))
        wasted.insert(lines.begin(), lines.end());
  }

  /// Results may agree though a table has changed, because the changed part was never read.
  void findUnreadValues() {
    const std::vector<Capture::Buffer> &ours = script_.capture.buffers;
    for (uint32_t buffer = 0; buffer < ours.size(); ++buffer)
      for (const Capture::Buffer &old : agreed_.baseline.capture.buffers)
        if (const Capture::Buffer &own = ours[buffer];
            !own.name.empty() && old.bytes == own.bytes && !old.name.empty() &&
            changes_.variables.contains({stableName(own.name), stableName(old.name)}) &&
            !areChangesRead(buffer, old))
          coverage_.gaps.push_back(unreadData("the initial value of " + stableName(own.name)));
  }

  bool areChangesRead(uint32_t buffer, const Capture::Buffer &old) const {
    constexpr size_t kWord = 4;
    const Capture::Buffer &own = script_.capture.buffers[buffer];
    Player player(script_, agreed_.device);
    const auto [value, oldValue] = [&] {
      const auto turn = agreed_.begin({Step::Blame::Candidate, "while its variables were read"});
      return std::pair(
          player.readVariable(own.image, own.name, own.bytes),
          Player(agreed_.baseline, agreed_.device).readVariable(old.image, old.name, old.bytes));
    }();
    std::vector<size_t> words;
    for (size_t at = 0; at < value.size(); at += kWord)
      if (value.compare(at, kWord, oldValue, at, kWord) != 0)
        words.push_back(at);
    const size_t count = std::min(words.size(), kMaxWords);
    for (size_t sample = 0; sample < count; ++sample) {
      // The low word of a double would change too little alone.
      const size_t at = words[sample * (words.size() - 1) / std::max<size_t>(count - 1, 1)];
      const size_t width = own.bytes % 8 == 0 && typeOfContents(value, {}).size == 8 ? 8 : kWord;
      std::string spoilt = value;
      std::fill_n(&spoilt[at - at % width], std::min(width, value.size() - (at - at % width)),
                  kSpoiltBytes[0]);
      player.setInitialValue(buffer, spoilt);
      if (!notices(concat("with ", own.name, " spoilt at ", at), player, script_.programOrder()))
        return false;
    }
    return true;
  }

  void findUncompared() {
    if (launched_.empty() && coverage_.kernels.empty() && !isNoticed({}))
      coverage_.gaps.emplace_back("nothing that a kernel writes was compared");
    // A library's kernels work together, and some have nothing to do at some sizes.
    Strings library;
    for (const ChangedKernel &kernel : coverage_.kernels)
      if (kernel.launches > 0 && kernel.isLibrary)
        library.push_back(kernel.symbol);
    const bool isLibraryNoticed = !library.empty() && isNoticed(library);
    for (ChangedKernel &kernel : coverage_.kernels)
      kernel.isCompared =
          kernel.launches > 0 && (kernel.isLibrary ? isLibraryNoticed : isNoticed({kernel.symbol}));
  }

  /// Plays one set of inputs after another, until `isDone`. Returns false if that cannot be done.
  bool probe(Probes &probes, const std::string &whose, const std::function<bool()> &isDone,
             const std::set<size_t> &leftOut = {}) const {
    const Step step{Step::Blame::Nobody, "while it followed the changed lines of the " + whose};
    if (agreed_.given.skipped.contains(step.name))
      return false;
    for (const Agreed::Trial &trial : agreed_.trials) {
      if (!trial.inputs.glimpses.empty())
        continue;
      const auto turn = agreed_.begin(step);
      probes.play(trial.inputs, leftOut);
      if (isDone())
        break;
    }
    return true;
  }

  static std::vector<std::vector<Site>> sitesOf(Probes &probes, const Strings &kernels) {
    std::vector<std::vector<Site>> sites;
    for (const std::string &kernel : kernels)
      sites.push_back(probes.sitesOf(kernel));
    return sites;
  }

  static bool isComplete(const std::vector<Reach> &reaches) {
    return std::ranges::all_of(reaches, [](const Reach &reach) { return reach.unreached.empty(); });
  }

  /// Of the same name; or else the only other instance of its template.
  std::optional<std::string> originalOf(const std::string &kernel) const {
    Strings instances;
    for (const std::string &other : changes_.replaced) {
      if (stableName(other) == stableName(kernel))
        return other;
      if (templateNameOf(other) == templateNameOf(kernel) &&
          record::shortName(other) != record::shortName(kernel))
        instances.push_back(other);
    }
    return instances.size() == 1 ? std::optional(instances[0]) : std::nullopt;
  }

  void addDroppedCode(const std::set<std::string> &places) {
    if (!places.empty())
      coverage_.gaps.push_back(unreachedOriginals(places));
  }

  /// To drop a kernel's launches is to drop its lines.
  void followDropped() {
    if (changes_.dropped.empty() || before_.empty())
      return;
    Probes probes(agreed_.baseline, changes_.dropped, agreed_.device, arch_, links_);
    std::set<std::string> places;
    probe(probes, "baseline", [&] {
      places.clear();
      for (const std::vector<Site> &sites : sitesOf(probes, changes_.dropped))
        std::ranges::copy(idleStoresOf(sites, before_), std::inserter(places, places.end()));
      return places.empty();
    });
    addDroppedCode(places);
  }

  Instrumented instrumented(Probes &probes, const Strings &kernels, Side side,
                            const std::set<size_t> &wasted = {}) const {
    Instrumented sources =
        instrumentedFor(sitesOf(probes, kernels), side == Side::Candidate ? after_ : before_, side);
    for (const std::string &kernel : kernels)
      sources.kernels.insert(stableName(kernel));
    for (const Agreed::Trial &trial : agreed_.trials)
      if (trial.inputs.glimpses.empty())
        sources.inputs.insert(static_cast<int>(trial.inputs.values()));
    const std::vector<size_t> launches = script_.launches();
    for (const size_t line : wasted)
      sources.wastedLaunches.insert(std::ranges::lower_bound(launches, line) - launches.begin());
    return sources;
  }

  void followLines(bool isComparable) {
    Probes originals(agreed_.baseline, changes_.replaced, agreed_.device, arch_, links_);
    Probes probes(script_, launched_, agreed_.device, arch_, links_);
    const auto reachOfOriginals = [&] {
      return reachOf(sitesOf(originals, changes_.replaced), before_, Side::Baseline);
    };

    std::vector<Reach> reaches =
        reachOf(sitesOf(probes, launched_), after_, Side::Candidate, changes_.unusedLines);
    std::set<size_t> wasted;
    for (size_t index = 0; index < launched_.size(); ++index)
      if (isComparable && !reaches[index].edited.empty())
        addWastedLaunches(launched_[index], wasted);
    const auto isDone = [&] {
      const auto sites = sitesOf(probes, launched_);
      reaches = reachOf(sites, after_, Side::Candidate, changes_.unusedLines);
      for (size_t index = 0; index < sites.size(); ++index)
        if (const auto original = originalOf(launched_[index]);
            original && reaches[index].unreached.empty())
          if (const auto place = unreachedDifference(sites[index], originals.sitesOf(*original),
                                                     reaches[index].lines > 0))
            reaches[index].unreached.push_back(*place);
      return isComplete(reaches);
    };
    const bool isFollowed = !launched_.empty() && probe(probes, "candidate", isDone, wasted);
    if (!isFollowed)
      reaches.clear();
    if (std::ranges::any_of(coverage_.kernels, [&](const ChangedKernel &kernel) {
          return kernel.launches > 0 && !kernel.isLibrary &&
                 (!isFollowed || !probes.follows(kernel.symbol));
        }))
      if (const auto gap = findUnfollowedChange(changes_.revisions))
        coverage_.gaps.push_back(*gap);
    size_t index = 0;
    for (ChangedKernel &kernel : coverage_.kernels) {
      if (kernel.launches == 0 || !isFollowed)
        continue;
      const Reach &reach = reaches[index++];
      std::tie(kernel.lines, kernel.linesRun, kernel.unreached) =
          std::tie(reach.lines, reach.linesRun, reach.unreached);
      // Each line costs a replay, so a search on a GPU tries only those of its leaders.
      if (isComparable && kernel.isCovered() &&
          (!agreed_.given.timing.reuseBaseline || agreed_.backend.gpu().empty()))
        findUncomparedLines(kernel, reach);
      if (!probes.follows(kernel.symbol))
        result_.notes.push_back(concat("the branches of ", kernel.name,
                                       " were not followed, as it has no PTX of its own"));
    }
    if (isFollowed)
      coverage_.added = instrumented(probes, launched_, Side::Candidate, wasted);
    if (!isComplete(reaches))
      return;

    // What a patch deletes leaves no trace in the candidate.
    coverage_.dropped = instrumented(originals, changes_.replaced, Side::Baseline);
    reaches = reachOfOriginals();
    if (isComplete(reaches) ||
        !probe(originals, "baseline", [&] { return isComplete(reaches = reachOfOriginals()); }))
      return;
    std::set<std::string> places;
    for (const Reach &reach : reaches)
      places.insert(reach.unreached.begin(), reach.unreached.end());
    addDroppedCode(places);
  }

  const Agreed &agreed_;
  const Changes &changes_;
  const Script &script_;
  int arch_;
  /// Whether the device takes several units of PTX as one image.
  bool links_;
  Accesses accesses_;
  Stores stores_;
  Comparison &result_;
  Coverage &coverage_;
  Strings launched_;
  mutable size_t keenest_ = 0;
  std::vector<RevisedText> before_, after_;
};

} // namespace

void audit(const Agreed &agreed, Comparison &result) { Auditor(agreed, result).run(true); }
void auditLines(const Agreed &agreed, Comparison &result) { Auditor(agreed, result).run(false); }

} // namespace cuperf
