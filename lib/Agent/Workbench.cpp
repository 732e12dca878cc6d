#include "Agent/Workbench.h"

#include "Agent/Draft.h"
#include "Agent/Untrusted.h"
#include "Core/Diff.h"
#include "Core/Error.h"
#include "Pipeline/Analyze.h"
#include "Pipeline/Fix.h"

#include <algorithm>

namespace cuperf::agent {
namespace {

constexpr size_t kMaxChanges = 16;
constexpr size_t kMaxParseErrors = 5;

using optimize::bareName;

/// The user's policy, which also leaves alone what the model may not see.
RewritePolicy confinedTo(const Sources &sources, RewritePolicy policy) {
  policy.veto = [&sources, veto = policy.veto](const Proposal &proposal) {
    if (!sources.contains(proposal.subject.file) ||
        (proposal.refusal && !sources.contains(proposal.refusal->where.file)) ||
        !std::ranges::all_of(proposal.edits,
                             [&](const TextEdit &edit) { return sources.contains(edit.file); }))
      return std::optional<std::string>("");
    return veto ? veto(proposal) : std::nullopt;
  };
  return policy;
}

} // namespace

Workbench::Workbench(Terms terms)
    : terms_(std::move(terms)), survey_(surveyProject(terms_.request)),
      sources_(survey_, terms_.root), unconfined_(analyze(survey_, terms_.request)),
      analysis_(sources_.confined(unconfined_)) {
  terms_.request.onProgress = nullptr;
}

void Workbench::runOriginal() {
  if (!terms_.target)
    return;
  lab_ = optimize::openLab(*terms_.target, terms_.lab);
  if (!terms_.profiles)
    return;
  const auto builder = optimize::builderFor(*terms_.target, terms_.lab);
  const Program program = builder->build({.flags = {"-lineinfo"}});
  if (!program.isBuilt())
    throw UserError("the program does not compile with -lineinfo\n", program.build.output);
  profile_ = cuperf::profile({program.command, terms_.lab.backend, terms_.lab.cudaPath});
  // The profiler knows the files by their paths in a copy of the project.
  for (MeasuredLine &line : profile_->lines) {
    const std::string path = canonicalPath(line.file);
    const auto own = std::ranges::find_if(
        sources_.files(), [&](const std::string &file) { return path.ends_with(file); });
    line.file = own == sources_.files().end() ? "" : displayPath(*own);
  }
  std::erase_if(profile_->lines, [](const MeasuredLine &line) { return line.file.empty(); });
  std::ranges::stable_sort(profile_->lines, std::greater(), [](const MeasuredLine &line) {
    return (line.cost - line.ideal) * static_cast<double>(line.requests);
  });
}

const Plan &Workbench::plan() {
  if (!plan_) {
    plan_ = makePlan(terms_.request, confinedTo(sources_, terms_.policy));
    std::erase_if(plan_->opportunities,
                  [&](const Opportunity &item) { return !sources_.contains(item.where.file); });
    for (const Finding &finding : unconfined_.findings)
      for (Opportunity &item : plan_->opportunities)
        if (!sources_.contains(finding.where.file))
          std::erase_if(item.evidence, [&](const std::string &evidence) {
            return evidence.ends_with(finding.message);
          });
  }
  return *plan_;
}

Workbench::Rewritten Workbench::rewrite(const std::string &file, const std::string &kernel,
                                        const std::string &only) {
  RewritePolicy policy = confinedTo(sources_, terms_.policy);
  if (!only.empty())
    policy.only = {only};
  policy.veto = [&, veto = policy.veto](const Proposal &proposal) {
    const bool isWanted = (file.empty() || proposal.kernelLocation.file == file) &&
                          (kernel.empty() || bareName(proposal.kernel) == bareName(kernel));
    return isWanted ? veto(proposal) : std::optional<std::string>("");
  };
  const bool isPlanned = plan_ && file.empty() && kernel.empty() && only.empty();
  Rewrites rewrites = isPlanned ? plan_->rewrites : fix(terms_.request, policy);
  if (rewrites.diff.empty())
    return {nullptr, std::move(rewrites.refused)};
  Change change{.files = rewrites.after, .kernels = kernelsChangedBy(rewrites.after, false)};
  for (const Proposal &applied : rewrites.applied) {
    change.summary.push_back(concat(applied.rewrite, " (", nameOf(applied.level), ") in ",
                                    applied.kernel, ": ", applied.summary));
    change.kernels.insert(bareName(applied.kernel));
  }
  return {&keep(std::move(change)), std::move(rewrites.refused)};
}

Workbench::Proposed Workbench::propose(const std::string &summary, FileContents files) {
  std::erase_if(files, [](const auto &file) { return file.second == readFile(file.first); });
  Change change{.isProposal = true,
                .summary = {shortened(summary, 400)},
                .files = files,
                .kernels = kernelsChangedBy(files, true)};
  if (change.kernels.empty())
    throw UserError("the proposal changes no kernel");
  const Analysis changed = analysisWith(files);
  std::vector<Finding> findings = changed.findings;
  findings.insert(findings.end(), changed.minor.begin(), changed.minor.end());
  std::erase_if(findings, [&](const Finding &finding) {
    return !change.kernels.contains(bareName(finding.kernel));
  });
  return {keep(std::move(change)), std::move(findings)};
}

std::vector<size_t> Workbench::unitsReading(const FileContents &files) const {
  std::vector<size_t> units;
  for (size_t index = 0; index < survey_.units.size(); ++index)
    if (std::ranges::any_of(files, [&](const auto &file) {
          return survey_.units[index].run.userFiles.contains(file.first);
        }))
      units.push_back(index);
  return units;
}

Names Workbench::kernelsChangedBy(const FileContents &files, bool isProposal) const {
  // Units that were not parsed may use a changed header's constants too.
  FileContents unparsed;
  for (size_t index = 0; index < survey_.units.size() && isProposal; ++index)
    if (const std::string &unit = survey_.project.members[index].unit.file;
        !survey_.units[index].wasRun && isFile(unit))
      for (const auto &[file, changed] : files)
        if (std::string text = readFile(unit); text.find(fileName(file)) != std::string::npos)
          unparsed[unit] = std::move(text);
  Names kernels;
  for (const size_t index : unitsReading(files)) {
    FileContents before = unparsed, after = unparsed;
    for (const std::string &file : survey_.units[index].run.userFiles) {
      before[file] = readFile(file);
      after[file] = files.contains(file) ? files.at(file) : before[file];
    }
    const auto old = outlinesOf(before), changed = outlinesOf(after);
    if (isProposal)
      requireDeviceOnly(old, changed);
    kernels.merge(affectedKernels(old, changed));
  }
  return kernels;
}

Analysis Workbench::analysisWith(const FileContents &files) const {
  Survey survey = survey_;
  for (const size_t index : unitsReading(files)) {
    Survey::Unit &unit = survey.units[index];
    const UnitRun &original = survey_.units[index].run;
    unit.models.clear();
    unit.run = runUnit(survey.project.members[index].unit, terms_.request, {files, unit.incoming},
                       [&](const UnitModel &model) {
                         for (const UnitModel::Kernel &kernel : model.kernels())
                           std::ranges::copy(kernel.models, std::back_inserter(unit.models));
                       });
    // In case Clang sees a directive where the outline saw none: its errors would quote the file.
    if (!std::ranges::includes(original.userFiles, unit.run.userFiles))
      throw UserError("a proposal may not include another file");
    if (unit.run.report.errors.size() <= original.report.errors.size())
      continue;
    Strings errors;
    for (const auto &[where, text] : unit.run.report.errors)
      if (sources_.contains(where.file) && errors.size() < kMaxParseErrors)
        errors.push_back(concat("\n", displayPath(where.file), ":", where.line, ": ", text));
    throw UserError("the proposal does not parse", join(errors, ""));
  }
  Request request = terms_.request;
  request.unsaved = files;
  request.sizes.reset();
  return sources_.confined(analyze(survey, request));
}

const Change &Workbench::keep(Change change) {
  for (const Change &known : changes_)
    if (known.files == change.files)
      return known;
  if (changes_.size() == kMaxChanges)
    throw UserError("there are ", kMaxChanges, " changes already, which is the limit");
  change.id = concat(change.isProposal ? "proposal-" : "rewrite-", changes_.size() + 1);
  for (const auto &[file, text] : change.files)
    change.diff += unifiedDiff(relativePath(file), readFileIfThere(file), text);
  return changes_.emplace_back(std::move(change));
}

const Change &Workbench::validate(const std::string &id) {
  const auto change = std::ranges::find(changes_, id, &Change::id);
  if (change == changes_.end())
    throw UserError("there is no such change; rewrite and propose return the names of theirs");
  if (!mayRun(*change))
    throw UserError("the user has not allowed this to be compiled or run");
  if (change->comparison)
    return *change;
  try {
    lab_->run({{change->files}}, optimize::Rigour::Final,
              [&](size_t, const optimize::Observation &observation) {
                judge(*change, observation);
                return true;
              });
  } catch (const UserError &error) {
    // What follows the first line is a log.
    const std::string_view message = error.what();
    change->comparison = {Verdict::Inconclusive, std::string(message, 0, message.find('\n'))};
  }
  return *change;
}

void Workbench::judge(Change &change, const optimize::Observation &observation) const {
  Comparison &comparison = change.comparison.emplace(observation.comparison);
  if (!comparison.coverage.isKnown)
    return;
  for (const ChangedKernel &kernel : comparison.coverage.kernels)
    if (kernel.launches == 0)
      change.unlaunched.insert(bareName(kernel.name));
  if (comparison.verdict == Verdict::Match && change.isProposal && !comparison.byCapture) {
    comparison.verdict = Verdict::Inconclusive;
    comparison.reason =
        "only the program's own lines could be compared, and a proposal needs its buffers";
  }

  // A capture knows kernels by name alone.
  std::map<std::string, Names> homes;
  for (const KernelReport &kernel : unconfined_.kernels)
    homes[bareName(kernel.model.name)].insert(kernel.model.where.file);
  for (const std::string &kernel : change.kernels)
    if (homes[kernel].size() > 1 && !change.unlaunched.contains(kernel))
      comparison.notes.push_back(
          concat("several files define ", kernel, ", and only this program's was checked"));
}

} // namespace cuperf::agent
