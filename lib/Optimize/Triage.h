#pragma once

#include "Optimize/Search.h"

namespace cuperf::optimize {

/// A kernel is passed over with less of the time that is left once each has its best variant.
constexpr double kLeastShare = 0.005;

/// Less is not worth a diff, nor one more rewrite in it.
constexpr double kLeastMeasuredGain = 1.02;
/// Less in a screening is mostly the luck of the best among many, and not worth a validation.
constexpr double kLeastScreenedGain = 1.05;

/// The fastest valid variant of a kernel that is worth having.
std::optional<Pick> leaderOf(const Bundle &bundle, const Outcome &outcome, size_t kernel);

/// What is worth making for kernels with that share of the remaining time, of that which has not
/// been `asked` for. Adds it to that.
Extension nextToMake(const Bundle &bundle, const Outcome &outcome, double leastShare,
                     Extension &asked);

/// The variants that are worth screening next, given the attempts so far. Each kernel has its turn,
/// in the order of `ranking`, before any has a second. The others are given their reasons.
/// `width` builds are made at once.
Picks nextToScreen(const Bundle &bundle, const std::vector<size_t> &ranking, size_t width,
                   Outcome &outcome);

} // namespace cuperf::optimize
