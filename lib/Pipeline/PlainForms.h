#pragma once

#include "Pipeline/UnitProposals.h"

namespace cuperf {

/// Makes the kernels of `texts` plainer in memory, step by step, and adds the second kernels that
/// are proposed for those forms to `found`, as edits of `texts`.
void addFromPlainForms(UnitProposals &found, const FileContents &texts,
                       const std::function<UnitProposals(const FileContents &)> &proposeFor);

} // namespace cuperf
