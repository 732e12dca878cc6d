#include "Pipeline/FixIts.h"

#include "Pipeline/Fix.h"
#include "Pipeline/Suppression.h"

#include <algorithm>

namespace cuperf {
namespace {

/// The finding at the rewrite's own place, or else the costliest of its check in the kernel.
Finding *findingFor(const Proposal &proposal, std::vector<Finding> &findings) {
  const std::string_view check = Registered<Rewriter>::find(proposal.rewrite)->check;
  Finding *found = nullptr;
  for (Finding &finding : findings)
    if (finding.check == check && finding.kernel == proposal.kernel &&
        finding.where.file == proposal.finding.file &&
        (!found || finding.where == proposal.finding ||
         std::ranges::count(finding.related, proposal.finding) > 0))
      found = &finding;
  return found;
}

} // namespace

void addFixIts(Analysis &analysis, const Request &request, const std::string &onlyIn) {
  const auto hasRewriter = [](const Finding &finding) {
    return std::any_of(Registered<Rewriter>::all().begin(), Registered<Rewriter>::all().end(),
                       [&](const Rewriter &rewriter) { return rewriter.check == finding.check; });
  };
  if (std::none_of(analysis.findings.begin(), analysis.findings.end(), hasRewriter))
    return;
  RewritePolicy policy;
  policy.oneStep = true;
  suppressRewrites(policy, request);
  policy.veto = [&, isSuppressed = policy.veto](const Proposal &proposal) {
    const bool strays =
        !onlyIn.empty() && std::any_of(proposal.edits.begin(), proposal.edits.end(),
                                       [&](const TextEdit &edit) { return edit.file != onlyIn; });
    return strays || addsFile(proposal) || !findingFor(proposal, analysis.findings)
               ? ""
               : isSuppressed(proposal);
  };
  for (const Proposal &proposal : fix(request, policy).applied)
    if (Finding *finding = findingFor(proposal, analysis.findings); finding && !finding->fix)
      finding->fix = std::make_shared<FixIt>(
          FixIt{proposal.rewrite, proposal.summary, withoutAdjacentEdits(proposal.edits)});
}

} // namespace cuperf
