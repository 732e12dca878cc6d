#include "Pipeline/Fix.h"

#include "Core/Diff.h"
#include "Core/Error.h"
#include "Core/LineEnds.h"
#include "Core/Parallel.h"
#include "Edit/Formatter.h"
#include "Frontend/Dialect.h"
#include "Pipeline/Analyze.h"
#include "Pipeline/ProgramViews.h"
#include "Pipeline/StaleCopies.h"
#include "Pipeline/UnitProposals.h"
#include "checks/Check.h"

#include <algorithm>
#include <filesystem>
#include <utility>

namespace cuperf {
namespace {

/// Each rewrite lowers a cost, so this is only a backstop.
constexpr int kMaxRewritesPerKernel = 32;

bool touches(const Proposal &proposal, const std::set<std::string> &files) {
  return std::any_of(proposal.edits.begin(), proposal.edits.end(),
                     [&](const TextEdit &edit) { return files.contains(edit.file); });
}

/// ": `a` for `b`", from the closest of the forms that were meant.
std::string firstDifference(const Strings &meant, const std::string &form) {
  const auto shortened = [](std::string_view line) {
    constexpr size_t kMostBytes = 80;
    return concat(trim(line).substr(0, kMostBytes), trim(line).size() > kMostBytes ? "..." : "");
  };
  const std::vector<std::string_view> lines = splitLines(form);
  std::pair<ptrdiff_t, std::string> closest{-1, ""};
  for (const std::string &each : meant) {
    const std::vector<std::string_view> others = splitLines(each);
    const auto [line, other] = std::ranges::mismatch(lines, others);
    if (line != lines.end() && other != others.end())
      closest = std::max(closest, {line - lines.begin(), concat(": `", shortened(*line), "` for `",
                                                                shortened(*other), "`")});
  }
  return closest.second;
}

bool mayHoldHeader(const std::string &file) {
  return isFile(file) ? withLineFeeds(readFile(file)) == generatedHeaderText()
                      : !std::filesystem::exists(std::filesystem::symlink_status(file));
}

class FixRun {
public:
  /// `original` has the text on disk of the files that the request's overlay changes.
  FixRun(const Request &request, RewritePolicy policy, Survey survey, const FileContents &original)
      : request_(request), policy_(std::move(policy)), survey_(std::move(survey)),
        asRead_(original) {
    for (const auto &[file, text] : request.overlay) {
      original_[file] = withLineFeeds(asRead_.at(file));
      text_[file] = withLineFeeds(text);
    }
  }

  /// If it `explains`, each kernel with a finding gets a rewrite or a refusal.
  Rewrites run(bool explains = false) {
    result_.analysis = analyze(survey_, request_);
    for (const Finding &finding : explains ? result_.analysis.findings : std::vector<Finding>())
      // Fusion answers for the first kernel of a chain, whichever has the finding.
      if (!isOneOf(finding.check, {kStaleCopyCheck, "cuda-fusable-launches"}))
        policy_.findings.emplace(finding.kernel, finding.check);
    chooseUnits();
    std::vector<Proposal> pending;
    for (FileContents previous = text_;;) {
      const auto broken = reparse(!pending.empty());
      if (broken && pending.empty())
        throw UserError(displayPath(broken->where.file),
                        " could not be read again, perhaps as it has changed: ", broken->text);
      if (broken)
        blame(pending, *broken);
      if (broken || rejectMisprinted(pending)) {
        changed_ = previousChanges_;
        text_ = previous;
        pending.clear();
        continue;
      }
      result_.applied.insert(result_.applied.end(), pending.begin(), pending.end());
      if (policy_.oneStep && !pending.empty())
        break;
      previous = text_;
      pending = nextStep();
      if (pending.empty())
        break;
      apply(pending);
    }
    // That a rewrite cannot improve on itself is no refusal.
    std::erase_if(result_.refused, [&](const Proposal &refused) {
      return std::any_of(result_.applied.begin(), result_.applied.end(),
                         [&](const Proposal &applied) {
                           return refused.isExplanation ? applied.kernel == refused.kernel
                                                        : applied.rewrite == refused.rewrite &&
                                                              applied.subject == refused.subject;
                         });
    });
    refuseUnanswered();
    for (const auto &[file, text] : text_)
      if (text != original_[file]) {
        result_.before[file] = asRead_[file];
        result_.after[file] = withLineEndsOf(asRead_[file], text);
        result_.diff += unifiedDiff(relativePath(file), asRead_[file], result_.after[file]);
      }
    for (const Proposal &applied : result_.applied)
      if (const std::string &file = applied.header;
          !file.empty() && !isFile(file) && result_.before.try_emplace(file).second)
        result_.diff +=
            unifiedDiff(relativePath(file), "", result_.after[file] = generatedHeaderText());
    return std::move(result_);
  }

private:
  struct ActiveUnit {
    size_t member;
    ProgramView program;
    UnitProposals latest;
  };
  using Subject = std::pair<std::string, Location>;

  /// For the kernels with a finding of which no rewrite has had anything to say.
  void refuseUnanswered() {
    std::set<std::string> answered;
    for (const auto *proposals : {&result_.applied, &result_.refused})
      for (const Proposal &proposal : *proposals)
        answered.insert(proposal.kernel);
    for (const Finding &finding : result_.analysis.findings)
      if (policy_.findings.contains({finding.kernel, finding.check}) &&
          answered.insert(finding.kernel).second)
        result_.refused.push_back(
            {.kernel = finding.kernel,
             .kernelLocation = finding.where,
             .subject = finding.where,
             .finding = finding.where,
             .refusal = Remark{finding.where, concat("no rewrite fits this case of ", finding.check,
                                                     "; `analyze` gives advice")}});
  }

  /// The files of the kernels that some rewriter may want to change.
  std::set<std::string> promisingFiles() const {
    std::set<Location> reported;
    for (const KernelReport &kernel : result_.analysis.kernels)
      reported.insert(kernel.model.where);
    std::set<std::string> files;
    for (const Survey::Unit &unit : survey_.units)
      for (const KernelModel &model : unit.models)
        for (const Rewriter &rewriter : Registered<Rewriter>::all())
          if (reported.contains(model.where) && policy_.mayApply(rewriter, model))
            files.insert(model.where.file);
    return files;
  }

  /// Every unit that reads a file has a say in changing it, whether it was asked for or not.
  void chooseUnits() {
    editable_ = promisingFiles();
    const auto &members = survey_.project.members;
    std::set<std::string> headers = editable_;
    for (const Project::Member &member : members)
      headers.erase(member.unit.file);
    if (std::any_of(survey_.units.begin(), survey_.units.end(),
                    [](const Survey::Unit &unit) { return !unit.wasRun; })) {
      const auto included = findIncluders(survey_.project, headers, request_);
      std::vector<size_t> includers;
      for (size_t index = 0; index < members.size(); ++index)
        if (!included[index].empty())
          includers.push_back(index);
      extendSurvey(survey_, includers, request_);
    }
    ProgramViews views(survey_);
    std::set<size_t> launching;
    for (size_t index = 0; index < members.size(); ++index)
      for (const KernelModel &model : survey_.units[index].models)
        if (editable_.contains(model.where.file) && policy_.mayAddKernelFor(model))
          launching.merge(views.otherUnitsLaunching(model, index));
    for (size_t index = 0; index < members.size(); ++index) {
      const UnitRun &run = survey_.units[index].run;
      if ((members[index].isHostCode() && !members[index].isSelected) ||
          (!launching.contains(index) &&
           std::none_of(run.userFiles.begin(), run.userFiles.end(),
                        [&](const std::string &file) { return editable_.contains(file); })))
        continue;
      if (run.report.status != UnitStatus::Ok || run.differsFromText)
        frozen_.push_back(&run);
      if (run.report.status != UnitStatus::Ok)
        continue;
      active_.push_back({index, views.from(index)});
      for (const std::string &file : run.userFiles)
        if (changed_.insert(file).second && !text_.contains(file))
          text_[file] = original_[file] = withLineFeeds(asRead_[file] = request_.read(file));
    }
  }

  size_t staleCopies() const {
    size_t count = 0;
    for (const ActiveUnit &active : active_)
      count += std::ranges::count_if(active.latest.opinions, &KernelProposals::hasStaleCopy);
    return count;
  }

  /// Parses the units whose text changed; returns what the latest step broke, if there was one.
  std::optional<Remark> reparse(bool followsStep) {
    const size_t stale = staleCopies();
    parallelFor(active_.size(), request_.jobs, [&](size_t position) {
      ActiveUnit &active = active_[position];
      const Survey::Unit &surveyed = survey_.units[active.member];
      if (std::none_of(changed_.begin(), changed_.end(), [&](const std::string &file) {
            return surveyed.run.userFiles.contains(file);
          }))
        return;
      active.latest = proposeInUnit(survey_.project.members[active.member].unit, request_,
                                    {text_, surveyed.incoming}, surveyed.run.userFiles,
                                    active.program, policy_);
    });
    previousChanges_ = std::exchange(changed_, {});
    for (const ActiveUnit &active : active_)
      if (active.latest.run.report.status != UnitStatus::Ok ||
          active.latest.run.differsFromText != survey_.units[active.member].run.differsFromText) {
        const UnitReport &report = active.latest.run.report;
        return Remark{{report.file},
                      "the rewritten code does not parse" +
                          (report.errors.empty() ? "" : ": " + report.errors[0].text)};
      }
    if (followsStep && staleCopies() > stale)
      return Remark{{}, "it changes code that the copy of another kernel was made from"};
    return std::nullopt;
  }

  /// A macro or a name may mean something else in a new kernel than where it was taken from.
  bool rejectMisprinted(const std::vector<Proposal> &step) {
    bool hasFound = false;
    for (const Proposal &proposal : step)
      for (const ActiveUnit &active : active_)
        for (const KernelProposals &opinion : active.latest.opinions)
          if (!proposal.meant.forms.empty() && !opinion.isUnused &&
              opinion.name == proposal.meant.name &&
              opinion.kernel.file == proposal.kernelLocation.file &&
              std::ranges::count(proposal.meant.forms, opinion.form) == 0) {
            rejected_[{proposal.rewrite, proposal.subject}] =
                "its text would mean something else in the new kernel" +
                firstDifference(proposal.meant.forms, opinion.form);
            hasFound = true;
          }
    return hasFound;
  }

  /// With several suspects the rewrites are tried again one at a time.
  void blame(const std::vector<Proposal> &suspects, const Remark &broken) {
    oneAtATime_ = suspects.size() > 1;
    if (!oneAtATime_)
      rejected_[{suspects[0].rewrite, suspects[0].subject}] = broken.text;
  }

  void toOriginalLines(Proposal &proposal,
                       std::map<std::string, std::vector<LineChange>> &changes) {
    for (Location *where : {&proposal.subject, &proposal.kernelLocation, &proposal.finding,
                            proposal.refusal ? &proposal.refusal->where : nullptr}) {
      if (!where || !text_.contains(where->file))
        continue;
      if (!changes.contains(where->file))
        changes[where->file] = changedLines(original_[where->file], text_[where->file]);
      where->line = originalLine(changes[where->file], where->line);
    }
  }

  bool hasWord(const ActiveUnit &active, const std::string &word) const {
    return std::ranges::any_of(survey_.units[active.member].run.userFiles,
                               [&](const std::string &file) {
                                 return findWord(text_.at(file), word) != std::string::npos;
                               });
  }

  /// A unit in which the host function's name means something already keeps the original.
  void redirectOtherUnits(Proposal &proposal) const {
    if (!proposal.exported)
      return;
    for (const ActiveUnit &active : active_)
      for (const ForeignLaunches &launches : active.latest.foreignLaunches)
        if (launches.key == proposal.exported->key && !hasWord(active, proposal.exported->name))
          for (const TextEdit &edit : launches.editsFor(proposal.exported->name))
            if (std::ranges::find(proposal.launchEdits, edit) == proposal.launchEdits.end()) {
              proposal.launchEdits.push_back(edit);
              proposal.edits.push_back(edit);
            }
    if (proposal.launchEdits.empty())
      proposal.refusal = Remark{proposal.kernelLocation, std::string(kNoLaunchToEdit)};
  }

  /// The proposals to apply next. The refusals are those of the latest text.
  std::vector<Proposal> nextStep() {
    std::vector<KernelProposals> opinions;
    std::map<std::string, std::vector<LineChange>> changes;
    for (const ActiveUnit &active : active_)
      for (KernelProposals opinion : active.latest.opinions) {
        if (!editable_.contains(opinion.kernel.file))
          continue;
        for (Proposal &proposal : opinion.proposals) {
          redirectOtherUnits(proposal);
          toOriginalLines(proposal, changes);
          if (const auto reason = vetoOf(proposal);
              reason && (!proposal.refusal || reason->text.empty()))
            proposal.refusal = reason;
        }
        std::erase_if(opinion.proposals, [](const Proposal &proposal) {
          return proposal.refusal && proposal.refusal->text.empty();
        });
        opinions.push_back(std::move(opinion));
      }
    std::erase_if(result_.refused, [&](const Proposal &refused) {
      return !policy_.settled.contains({refused.kernelLocation.file, refused.kernel});
    });
    settle(opinions);
    std::vector<Proposal> step;
    for (Proposal &proposal : agreeOn(opinions))
      if (proposal.refusal || step.empty() || !oneAtATime_)
        (proposal.refusal ? result_.refused : step).push_back(std::move(proposal));
    return step;
  }

  /// Later parses need not model the kernels that get no edits, nor ask about them again.
  void settle(std::vector<KernelProposals> &opinions) {
    std::map<KernelNames::value_type, std::vector<KernelProposals>> byName;
    for (KernelProposals &opinion : opinions) {
      // A unit that was not parsed again still has the proposals that were noted then.
      if (policy_.settled.contains({opinion.kernel.file, opinion.plainName}))
        opinion.proposals.clear();
      byName[{opinion.kernel.file, opinion.plainName}].push_back(opinion);
    }
    for (const auto &[name, own] : byName)
      if (std::ranges::all_of(agreeOn(own),
                              [](const Proposal &each) { return each.refusal.has_value(); }))
        policy_.settled.insert(name);
  }

  std::optional<Remark> vetoOf(const Proposal &proposal) {
    const bool regenerates =
        policy_.toRegenerate(proposal.rewrite, proposal.kernelLocation.file, proposal.kernel)
            .has_value();
    if (const auto reason = policy_.veto && !regenerates ? policy_.veto(proposal) : std::nullopt)
      return Remark{proposal.subject, *reason};
    if (const auto rejected = rejected_.find({proposal.rewrite, proposal.subject});
        rejected != rejected_.end())
      return Remark{proposal.subject, rejected->second};
    if (rewritesOfKernel_[proposal.kernelLocation] >= kMaxRewritesPerKernel)
      return Remark{proposal.subject,
                    concat("the kernel has had ", kMaxRewritesPerKernel, " rewrites already")};
    if (!proposal.header.empty() && !mayHoldHeader(proposal.header))
      return Remark{proposal.subject, concat(displayPath(proposal.header),
                                             " is not what this version writes; delete it first")};
    for (const UnitRun *run : frozen_)
      if (touches(proposal, run->userFiles))
        return Remark{proposal.subject,
                      concat(displayPath(run->report.file),
                             " reads this file, and Clang could not parse it as it stands")};
    return std::nullopt;
  }

  void apply(const std::vector<Proposal> &proposals) {
    EditSet edits;
    for (const Proposal &proposal : proposals) {
      edits.insert(edits.end(), proposal.edits.begin(), proposal.edits.end());
      ++rewritesOfKernel_[proposal.kernelLocation];
    }
    for (const TextEdit &edit : edits)
      changed_.insert(edit.file);
    for (const std::string &file : changed_)
      text_[file] =
          formatChangedLines(file, text_.at(file), applyEdits(file, text_.at(file), edits));
  }

  const Request &request_;
  RewritePolicy policy_;
  Survey survey_;
  Rewrites result_;
  std::vector<ActiveUnit> active_;
  std::vector<const UnitRun *> frozen_;
  std::set<std::string> editable_, changed_, previousChanges_;
  FileContents asRead_, original_, text_;
  std::map<Subject, std::string> rejected_;
  std::map<Location, int> rewritesOfKernel_;
  bool oneAtATime_ = false;
};

} // namespace

bool addsFile(const Proposal &proposal) {
  return !proposal.header.empty() && !isFile(proposal.header);
}

Rewrites fix(const Request &request, const RewritePolicy &policy) {
  Request quick = request;
  quick.ptxas = PtxasUse::Never;
  return FixRun(quick, policy, surveyProject(quick), {}).run();
}

Rewrites regenerateAndFix(const Request &request, const RewritePolicy &policy) {
  Request quick = request;
  quick.ptxas = PtxasUse::Never;
  Survey survey = surveyProject(quick);
  const StaleCopies stale = removeStaleCopies(survey, quick);
  FileContents original;
  for (const auto &[file, text] : stale.texts)
    original[file] = quick.read(file);
  quick.overlay = stale.texts;
  RewritePolicy again = policy;
  again.staleCopies = stale.options;
  Rewrites rewrites =
      FixRun(quick, again, stale.texts.empty() ? std::move(survey) : surveyProject(quick), original)
          .run(policy.only.empty());
  std::ranges::copy(stale.notes, std::back_inserter(rewrites.analysis.problems));
  return rewrites;
}

void applyInPlace(const Rewrites &rewrites) {
  for (const auto &[file, text] : rewrites.before)
    if (readFileIfThere(file) != text)
      throw UserError(displayPath(file),
                      " changed while it was being rewritten; nothing was written");
  writeFilesAtomically(rewrites.after);
}

} // namespace cuperf
