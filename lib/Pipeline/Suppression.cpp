#include "Pipeline/Suppression.h"

#include "Core/GitChanges.h"
#include "Frontend/NoLint.h"
#include "Pipeline/Analyze.h"
#include "Pipeline/Baseline.h"

#include <algorithm>

namespace cuperf {
namespace {

NoLint commentsOf(const Request &request) {
  return NoLint([&request](const std::string &file) {
    return isFile(file) || request.unsaved.contains(file) ? request.read(file) : "";
  });
}

class RewriteFilter {
public:
  explicit RewriteFilter(Request request) : request_(std::move(request)) {
    request_.ptxas = PtxasUse::Never;
  }

  bool hides(const Proposal &proposal) {
    const std::string check(Registered<Rewriter>::find(proposal.rewrite)->check);
    for (const Location *where : {&proposal.finding, &proposal.subject, &proposal.kernelLocation})
      if (comments_.suppresses(*where, proposal.rewrite) ||
          (!check.empty() && comments_.suppresses(*where, check)))
        return true;
    if (request_.changes && !request_.changes->contains(proposal.finding) &&
        !request_.changes->contains(proposal.subject) && !isCalledFor(proposal, check))
      return true;
    const TidyConfig config = configFor(proposal.kernelLocation.file);
    if (!request_.baseline && config == TidyConfig())
      return false;
    if (check.empty() ? !enablesAnyCheck(config) : !config.enables(check))
      return true;
    if (isCalledFor(proposal, check))
      return false;
    return std::any_of(analysis().hidden.begin(), analysis().hidden.end(),
                       [&](const Finding &finding) { return answers(proposal, check, finding); }) ||
           (request_.baseline && !isCalledFor(proposal, "") &&
            request_.baseline->hasKernel(proposal.kernelLocation.file, proposal.kernel));
  }

private:
  static bool enablesAnyCheck(const TidyConfig &config) {
    return std::any_of(Registered<Check>::all().begin(), Registered<Check>::all().end(),
                       [&](const Check &check) { return config.enables(check.name); });
  }

  /// With no `check`, any will do.
  static bool answers(const Proposal &proposal, const std::string &check, const Finding &finding) {
    return finding.kernel == proposal.kernel && finding.where.file == proposal.finding.file &&
           (check.empty() || finding.check == check);
  }

  /// Whether a finding that is shown calls for the rewrite, or with no `check`, for any.
  bool isCalledFor(const Proposal &proposal, const std::string &check) {
    return std::any_of(analysis().findings.begin(), analysis().findings.end(),
                       [&](const Finding &finding) { return answers(proposal, check, finding); });
  }

  TidyConfig configFor(const std::string &file) const {
    return request_.tidyConfig ? request_.tidyConfig(file) : TidyConfig();
  }

  const Analysis &analysis() {
    if (!analysis_)
      analysis_ = analyze(request_);
    return *analysis_;
  }

  Request request_;
  NoLint comments_ = commentsOf(request_);
  std::optional<Analysis> analysis_;
};

} // namespace

void suppressFindings(Analysis &analysis, const Request &request) {
  NoLint comments = commentsOf(request);
  const auto hideWhere = [&](const auto &isHidden) {
    std::vector<Finding> shown;
    for (size_t index = 0; index < analysis.findings.size(); ++index)
      (analysis.findings[index].check != kStaleCopyCheck && isHidden(index) ? analysis.hidden
                                                                            : shown)
          .push_back(analysis.findings[index]);
    analysis.findings = std::move(shown);
  };
  hideWhere([&](size_t index) {
    return comments.suppresses(analysis.findings[index].where, analysis.findings[index].check);
  });
  analysis.problems.insert(analysis.problems.end(), comments.problems().begin(),
                           comments.problems().end());
  if (request.baseline)
    hideWhere([known = request.baseline->match(analysis.findings)](size_t index) {
      return known[index];
    });
  if (request.changes)
    hideWhere([&](size_t index) {
      const auto isChanged = [&](const Location &where) {
        return request.changes->contains(where);
      };
      return !isChanged(analysis.findings[index].where) &&
             std::ranges::none_of(analysis.findings[index].related, isChanged);
    });
}

void suppressRewrites(RewritePolicy &policy, const Request &request) {
  policy.veto = [filter = std::make_shared<RewriteFilter>(request)](const Proposal &proposal) {
    return filter->hides(proposal) ? std::optional<std::string>("") : std::nullopt;
  };
}

} // namespace cuperf
