#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// The body's own statements that are loops with a counter.
std::vector<const LoopFacts *> countedLoopsOf(const Nest &nest);

/// Those that count down by one get a counter that counts up, and what they step follows from that.
void normaliseLoops(Nest &nest);

enum class Collapse {
  Plain,
  /// Also loops that start elsewhere than at 0, or stand under an `if`, which moves inwards.
  AcrossGuards,
};
/// `for (c...) for (p...) for (q...)` around one statement becomes one loop. Returns whether any
/// did.
bool collapseLoops(Nest &nest, Collapse reach = Collapse::Plain);

/// Throws Mismatch with the reason, or with a guard that hides a loop which might have served.
[[noreturn]] void lacksLoop(const Nest &nest, std::string_view reason);

/// Whether it counts up by one, between ends that the launcher can compute.
bool isUniformLoop(const Nest &nest, const LoopFacts &loop);

/// Requires such a loop to run at least that often, and to count within an int. Below `gainful`
/// iterations the original is faster.
void requireTrips(Nest &nest, const LoopFacts &loop, int least, int gainful);

/// For rewrites in which all threads go through the loop together.
void requireNoExitBefore(const Nest &nest, const LoopFacts &loop);

/// For rewrites that change how the loop counts.
void requireOwnCounter(const LoopFacts &loop);

/// The body with a constant for the parameter, which the launch must then have.
Ref specialise(Launch &launch, const Ref &body, const Var &parameter, int64_t value);

} // namespace cuperf::ir
