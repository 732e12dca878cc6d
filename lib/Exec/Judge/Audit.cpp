#include "Exec/Judge/Audit.h"

#include "Exec/Coverage/Accesses.h"
#include "Exec/Coverage/Unreached.h"

#include <algorithm>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

class Auditor {
public:
  Auditor(const Agreed &agreed, Comparison &result)
      : agreed_(agreed), changes_(agreed.given.changes), script_(agreed.candidate.script()),
        arch_(agreed.backend.arch().value_or(Arch{}).number), accesses_(script_, arch_),
        result_(result), coverage_(result.coverage) {
    coverage_ = {true, changes_.kernels};
    for (const ChangedKernel &kernel : coverage_.kernels)
      if (kernel.launches > 0)
        launched_.push_back(kernel.symbol);
  }

  void run(bool isComparable) {
    if (isComparable) {
      findLostResults();
      findUncompared();
    }
    followLines();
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

  /// Whether the comparison fails without these kernels; or else, as another kernel may leave the
  /// same results, once what they write is overwritten.
  bool isNoticed(const Strings &kernels) {
    const Step step{Step::Blame::Intended, "without " + join(kernels, ", ")};
    if (agreed_.given.skipped.contains(step.name))
      return true;
    const auto fails = [&](const Agreed::Trial &trial, const std::vector<size_t> &order,
                           const Player::Spoiled &spoiled) {
      const Outcome outcome = [&] {
        const GpuTurn turn = agreed_.begin(step);
        return agreed_.candidate.play(trial.inputs, order, spoiled);
      }();
      return !trial.agreesWith(outcome);
    };
    std::vector<size_t> others = script_.programOrder();
    std::erase_if(others, [&](size_t line) { return isLaunchOf(line, kernels); });
    if (std::ranges::any_of(agreed_.trials,
                            [&](const Agreed::Trial &trial) { return fails(trial, others, {}); }))
      return true;
    Player::Spoiled spoiled;
    for (size_t line = 0; line < script_.capture.steps.size() && !kernels.empty(); ++line)
      if (isLaunchOf(line, kernels))
        for (const uint32_t buffer : accesses_.of(line).written)
          spoiled.emplace(line, buffer);
    return !spoiled.empty() && fails(agreed_.trials[0], script_.programOrder(), spoiled);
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
  bool probe(Probes &probes, const std::string &whose, const std::function<bool()> &isDone) const {
    const Step step{Step::Blame::Nobody, "while it followed the changed lines of the " + whose};
    if (agreed_.given.skipped.contains(step.name))
      return false;
    for (const Agreed::Trial &trial : agreed_.trials) {
      const GpuTurn turn = agreed_.begin(step);
      probes.play(trial.inputs);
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

  static std::set<std::string> signaturesOf(Probes &probes, const Strings &kernels) {
    std::set<std::string> signatures;
    for (const std::vector<Site> &sites : sitesOf(probes, kernels))
      for (const Site &site : sites)
        signatures.insert(site.signature);
    return signatures;
  }

  static bool isComplete(const std::vector<Reach> &reaches) {
    return std::ranges::all_of(reaches, [](const Reach &reach) { return reach.unreached.empty(); });
  }

  void followLines() {
    const bool links = agreed_.backend.gpu().empty();
    std::vector<RevisedText> before, after;
    for (const Revision &revision : changes_.revisions) {
      before.emplace_back(revision.before, revision.after);
      after.emplace_back(revision.after, revision.before);
    }
    Probes originals(agreed_.baseline, changes_.replaced, agreed_.device, arch_, links);
    Probes probes(script_, launched_, agreed_.device, arch_, links);
    std::map<std::string, std::vector<Site>> originalSites;
    for (const std::string &kernel : changes_.replaced)
      originalSites[stableName(kernel)] = originals.sitesOf(kernel);

    const std::set<std::string> oldSignatures = signaturesOf(originals, changes_.replaced);
    const std::set<std::string> newSignatures = signaturesOf(probes, launched_);
    const auto reachOfOriginals = [&] {
      return reachOf(sitesOf(originals, changes_.replaced), before, Side::Baseline, newSignatures);
    };

    std::vector<Reach> reaches;
    const auto isDone = [&] {
      const auto sites = sitesOf(probes, launched_);
      reaches = reachOf(sites, after, Side::Candidate, oldSignatures);
      for (size_t index = 0; index < sites.size(); ++index)
        if (const auto original = originalSites.find(stableName(launched_[index]));
            original != originalSites.end() && reaches[index].unreached.empty())
          if (const auto place = unreachedDifference(sites[index], original->second))
            reaches[index].unreached.push_back(*place);
      return isComplete(reaches);
    };
    const bool isFollowed = !launched_.empty() && probe(probes, "candidate", isDone);
    size_t index = 0;
    for (ChangedKernel &kernel : coverage_.kernels) {
      if (kernel.launches == 0 || !isFollowed)
        continue;
      const Reach &reach = reaches[index++];
      std::tie(kernel.lines, kernel.linesRun, kernel.unreached) =
          std::tie(reach.lines, reach.linesRun, reach.unreached);
      if (!probes.follows(kernel.symbol))
        result_.notes.push_back(concat("the branches of ", kernel.name,
                                       " were not followed, as it has no PTX of its own"));
    }
    if (!isComplete(reaches))
      return;

    // What a patch deletes leaves no trace in the candidate.
    reaches = reachOfOriginals();
    if (isComplete(reaches) ||
        !probe(originals, "baseline", [&] { return isComplete(reaches = reachOfOriginals()); }))
      return;
    std::set<std::string> places;
    for (const Reach &reach : reaches)
      places.insert(reach.unreached.begin(), reach.unreached.end());
    if (!places.empty())
      coverage_.gaps.push_back(concat(
          "the candidate drops or replaces the baseline's ",
          join({places.begin(), places.end()}, ", "),
          ", which this run does not exercise; give the program a size or an input that does"));
  }

  const Agreed &agreed_;
  const Changes &changes_;
  const Script &script_;
  int arch_;
  Accesses accesses_;
  Comparison &result_;
  Coverage &coverage_;
  Strings launched_;
};

} // namespace

void audit(const Agreed &agreed, Comparison &result) { Auditor(agreed, result).run(true); }
void auditLines(const Agreed &agreed, Comparison &result) { Auditor(agreed, result).run(false); }

} // namespace cuperf
