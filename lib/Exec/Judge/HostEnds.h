// Replays have no host, so where copies begin and end there is compared from the captures.
#pragma once

#include "Exec/Replay/Inputs.h"

namespace cuperf {

/// For each of the baseline's downloads, the candidate's from the same place. Empty unless those
/// are the same downloads in another order.
std::vector<size_t> reorderedDownloads(const Script &baseline, const Script &candidate);
/// Why the candidate's results may land elsewhere on the host than the baseline's. They agreed in
/// that other order, or else in the same.
std::optional<std::string> doubtAboutDownloads(const Script &baseline, const Script &candidate,
                                               bool isReordered);
/// Whether it takes equal inputs from fewer host arrays, or from places that now overlap,
/// which only other data could prove right.
bool movesEqualInputs(const Script &baseline, const Script &candidate,
                      const std::vector<Inputs::Counterpart> &counterparts);

} // namespace cuperf
