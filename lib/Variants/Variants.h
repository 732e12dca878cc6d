#pragma once

#include "Optimize/Bundle.h"
#include "Pipeline/Request.h"
#include "Report/Results.h"
#include "rewriters/Rewriter.h"

namespace cuperf {

/// For each wanted kernel of `analysis`: what `fix` makes of it, what each rewrite does alone, and
/// that with one parameter changed. Variants with the same text count once.
optimize::Bundle makeVariants(const Analysis &analysis, Request request, RewritePolicy policy,
                              const std::function<bool(const std::string &kernel)> &isWanted);

} // namespace cuperf
