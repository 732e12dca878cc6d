#include "checks/Check.h"

#include "Core/Files.h"

#include <cmath>
#include <deque>
#include <set>
#include <stdexcept>

namespace cuperf {
namespace {

constexpr double kLeastLaterSaving = 0.3;

Remark launchNote(const KernelModel &kernel) {
  const Launch &launch = kernel.launch;
  const std::string blocks = concat("blocks of ", nameOf(launch.block),
                                    volumeOf(launch.block) == 1 ? " thread" : " threads");
  if (!launch.isSeen())
    return {kernel.where, concat("no launch of `", kernel.instantiation, "` was seen; assuming ",
                                 blocks, ", ", launch.blockAssumption)};
  const std::string launched = concat("`", kernel.instantiation, "` is launched here");
  return {launch.call.where, launch.isBlockExact() ? concat(launched, " with ", blocks)
                                                   : concat(launched, "; assuming ", blocks, ", ",
                                                            launch.blockAssumption)};
}

/// What a fix would save of some work on its GPU.
struct Saving {
  double share = 0;
  const GpuSpec *gpu = nullptr;
};

/// Where no GPU is named, the code may also run on one with more bandwidth for its arithmetic.
Saving savingOf(const CheckContext::Gain &gain, BlockWork work, const KernelModel &kernel) {
  constexpr Arch kDataCentre{90};
  Saving best{0, work.gpu};
  for (const GpuSpec *gpu :
       {work.gpu, kernel.isGpuNamed ? work.gpu : &targetGpu(nullptr, kDataCentre)}) {
    work.gpu = gpu;
    if (const auto [before, after] = gain.times(work);
        before > 0 && 1 - after / before > best.share)
      best = {std::min(1 - after / before, 0.99), gpu};
  }
  return best;
}

/// One cause may hide another, so a finding also counts by what it saves once the rest are fixed.
void weigh(Finding &finding, Saving now, Saving later, double least) {
  finding.saving = now.share;
  const bool isHidden = later.share >= std::max({least, kLeastLaterSaving, 3 * now.share});
  finding.isMinor = now.share < least && !isHidden;
  const Saving &told = isHidden ? later : now;
  finding.notes.push_back(
      {finding.where,
       concat("predicted to save ", percent(told.share), " of the time on the ", told.gpu->name,
              isHidden ? ", once the kernel's other findings are fixed" : "",
              finding.rewrite.empty()
                  ? ""
                  : concat("; try `cuda-rewrite fix` with `--only ", finding.rewrite,
                           finding.level.empty() ? "" : " --allow ", finding.level, "`"))});
}

} // namespace

double CheckContext::option(std::string_view name) const {
  if (const auto set = settings_.find(concat(check_.name, ".", name)); set != settings_.end())
    return set->second;
  for (const CheckOption &option : check_.options)
    if (option.name == name)
      return option.byDefault;
  throw std::logic_error(concat(check_.name, " declares no option ", name));
}

Finding &CheckContext::report(const Location &where, std::string message, double estimatedCost,
                              Advice advice) {
  gains.emplace_back();
  return findings.emplace_back(
      Finding{.check = std::string(check_.name),
              .where = where,
              .message = std::move(message),
              .kernel = kernel_.name,
              .notes = {launchNote(kernel_)},
              .certainty = kernel_.launch.isBlockExact() ? Certainty::Exact : Certainty::Assumed,
              .estimatedCost = estimatedCost,
              .advice = std::move(advice.text),
              .rewrite = std::string(advice.rewrite),
              .level = std::string(advice.level),
              .isLaunched = kernel_.launch.isSeen() && !kernel_.isAbsentFromCapture});
}

Finding &CheckContext::report(const AccessGroup &accesses, std::string message,
                              double estimatedCost, Advice advice) {
  const Access &first = *accesses.front();
  Finding &finding = report(first.where, std::move(message), estimatedCost, std::move(advice));
  if (first.certainty == Certainty::Assumed && !first.caveat.empty())
    assumes(first.caveat);
  std::vector<Remark> others;
  for (const Access *access : accesses)
    others.push_back({access->where, access->text});
  addRelated(others);
  return finding;
}

Finding &CheckContext::report(const std::vector<const SlowOperation *> &operations, double share,
                              const std::function<std::string(const SlowOperation &)> &describe,
                              Advice advice) {
  Tally all;
  std::map<KernelPlace, double> lines;
  std::vector<Remark> others;
  for (const SlowOperation *operation : operations) {
    all.add(operation->tally, share);
    lines[kernelPlace(operation->where)] += operation->tally[Tally::Instructions];
    others.push_back({operation->where, operation->text});
  }
  const SlowOperation &first = *std::ranges::max(operations, {}, [&](const SlowOperation *each) {
    return std::pair(lines[kernelPlace(each->where)], each->tally[Tally::Instructions]);
  });
  Finding &finding = report(first.where, describe(first), slotsOf(all, kernel_), std::move(advice));
  addRelated(others);
  removes(all);
  return finding;
}

void CheckContext::addRelated(const std::vector<Remark> &others) {
  constexpr size_t kMaxNamed = 4;
  Finding &finding = findings.back();
  Strings names;
  for (const auto &[where, text] : others) {
    if (where == finding.where || std::ranges::count(finding.related, where) > 0)
      continue;
    finding.related.push_back(where);
    if (names.size() < kMaxNamed)
      names.push_back(concat("`", text, "`",
                             where.file != finding.where.file
                                 ? concat(" (", fileName(where.file), ":", where.line, ")")
                             : where.line != finding.where.line ? concat(" (line ", where.line, ")")
                                                                : ""));
  }
  if (finding.related.size() > names.size())
    names.push_back(concat("and ", finding.related.size() - names.size(), " more"));
  if (!names.empty())
    finding.notes.push_back({finding.where, "the same goes for " + join(names, ", ")});
}

void CheckContext::removes(const Tally &work) {
  gains.back() = {work, [work](const BlockWork &all) {
                    return std::pair(all.milliseconds(), all.without(work).milliseconds());
                  }};
}

void CheckContext::assumes(const std::string &assumption) {
  Finding &finding = findings.back();
  finding.certainty = Certainty::Assumed;
  finding.notes.push_back({finding.where, "assuming that " + assumption});
}

std::vector<Finding> runChecks(const KernelModel &kernel, const CheckSettings &settings) {
  std::deque<CheckContext> contexts;
  Tally removedByAll;
  for (const Check &check : Registered<Check>::all()) {
    // The original that a rewrite has kept for the odd case is slow on purpose, and the costs that
    // are left in the faster kernel were chosen by measuring. Both must still be right.
    if (kernel.role != KernelRole::Ordinary &&
        !isOneOf(check.name, {"cuda-divergent-barrier", kStaleCopyCheck}))
      continue;
    check.run(kernel, contexts.emplace_back(check, kernel, settings));
    for (const CheckContext::Gain &gain : contexts.back().gains)
      removedByAll.add(gain.removed);
  }
  const BlockWork work = kernel.blockWork();
  std::vector<Finding> findings;
  for (CheckContext &context : contexts)
    for (size_t index = 0; index < context.findings.size(); ++index) {
      Finding &finding = findings.emplace_back(std::move(context.findings[index]));
      finding.notes.push_back({finding.where, finding.advice});
      if (const CheckContext::Gain &gain = context.gains[index]; gain.times)
        weigh(finding, savingOf(gain, work, kernel),
              savingOf(gain, work.without(removedByAll - gain.removed), kernel),
              context.option(minSaving().name));
    }
  return findings;
}

void rankFindings(std::vector<Finding> &findings) {
  const auto subjectAt = [](const Finding &finding, const Location &where) {
    return std::tuple(where, finding.check, finding.isAboutKernel ? finding.kernel : "");
  };
  const auto gravityOf = [](const Finding &finding) {
    return std::tuple(!finding.saving, !finding.isMinor, finding.isLaunched || !finding.saving,
                      std::round(100 * finding.saving.value_or(0)), finding.estimatedCost);
  };
  std::ranges::stable_sort(findings, [&](const Finding &a, const Finding &b) {
    return gravityOf(a) != gravityOf(b) ? gravityOf(a) > gravityOf(b)
                                        : subjectAt(a, a.where) < subjectAt(b, b.where);
  });
  std::set<std::tuple<Location, std::string, std::string>> seen;
  std::erase_if(findings, [&](const Finding &finding) {
    if (!seen.insert(subjectAt(finding, finding.where)).second)
      return true;
    for (const Location &where : finding.related)
      seen.insert(subjectAt(finding, where));
    return false;
  });
}

std::vector<AccessGroup> groupAccesses(const AccessGroup &accesses,
                                       bool (*belong)(const Access &, const Access &)) {
  constexpr double kRareShare = 0.1;
  std::vector<AccessGroup> groups;
  for (const Access *access : accesses) {
    AccessGroup joined = {access};
    std::erase_if(groups, [&](const AccessGroup &group) {
      const bool belongs =
          std::ranges::any_of(group, [&](const Access *other) { return belong(*access, *other); });
      if (belongs)
        joined.insert(joined.end(), group.begin(), group.end());
      return belongs;
    });
    groups.push_back(std::move(joined));
  }
  for (AccessGroup &group : groups) {
    const double most = std::ranges::max(group, {}, &Access::executions)->executions;
    std::ranges::sort(group, {}, [&](const Access *access) {
      return std::tuple(access->executions < kRareShare * most, access->where, access->kind);
    });
  }
  return groups;
}

Tally tallyOf(const AccessGroup &accesses) {
  Tally all;
  for (const Access *access : accesses)
    all.add(access->tally);
  return all;
}

double slotsOf(const Tally &work, const KernelModel &kernel) {
  return work[Tally::Instructions] / kernel.warpsPerBlock();
}

std::optional<double> parseOptionValue(std::string_view text) {
  const std::string word = lowerCase(text);
  const auto value = word == "true" ? 1 : word == "false" ? 0 : parseReal(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::string describe(const Access &access) {
  constexpr const char *kVerbs[] = {"load of", "store to", "atomic operation"};
  return concat(kVerbs[static_cast<int>(access.kind)], " `", access.text, "`");
}

} // namespace cuperf
