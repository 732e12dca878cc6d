#include "checks/Check.h"

#include <cmath>
#include <set>
#include <stdexcept>

namespace cuperf {
namespace {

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
                              std::string advice) {
  return findings.emplace_back(
      Finding{std::string(check_.name),
              where,
              std::move(message),
              kernel_.name,
              {launchNote(kernel_), {where, std::move(advice)}},
              kernel_.launch.isBlockExact() ? Certainty::Exact : Certainty::Assumed,
              estimatedCost});
}

Finding &CheckContext::report(const Access &access, std::string message, double estimatedCost,
                              std::string advice) {
  const bool assumed = access.certainty == Certainty::Assumed && !access.caveat.empty();
  Finding &finding = report(access.where, std::move(message), estimatedCost, std::move(advice));
  if (assumed) {
    finding.certainty = Certainty::Assumed;
    finding.notes.insert(finding.notes.begin() + 1,
                         {access.where, "assuming that " + access.caveat});
  }
  return finding;
}

std::vector<Finding> runCheck(const Check &check, const KernelModel &kernel,
                              const CheckSettings &settings) {
  // The original that a rewrite has kept for the odd case is slow on purpose, and the costs that
  // are left in the faster kernel were chosen by measuring. Both must still be right.
  if (kernel.role != KernelRole::Ordinary &&
      !isOneOf(check.name, {"cuda-divergent-barrier", kStaleCopyCheck}))
    return {};
  CheckContext context(check, kernel, settings);
  check.run(kernel, context);
  return std::move(context.findings);
}

void rankFindings(std::vector<Finding> &findings) {
  const auto subjectOf = [](const Finding &finding) {
    return std::tuple<const Location &, const std::string &, std::string_view>(
        finding.where, finding.check,
        finding.isAboutKernel ? std::string_view(finding.kernel) : "");
  };
  std::stable_sort(findings.begin(), findings.end(), [&](const Finding &a, const Finding &b) {
    return a.estimatedCost != b.estimatedCost ? a.estimatedCost > b.estimatedCost
                                              : subjectOf(a) < subjectOf(b);
  });
  std::set<std::tuple<Location, std::string, std::string>> seen;
  std::erase_if(findings,
                [&](const Finding &finding) { return !seen.emplace(subjectOf(finding)).second; });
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
