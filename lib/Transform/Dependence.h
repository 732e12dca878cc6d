// What keeps the threads of a nest, and its buffers, apart.
#pragma once

#include "Transform/Nest.h"

namespace cuperf::ir {

/// The threads of a kernel without barriers and races may run in any order. So for real threads
/// this only looks for signs of a race, whose outcome would change; for the iterations of a lifted
/// loop, which did have an order, it needs proof.
void requireIndependence(Nest &nest);
/// The proof, for a written buffer whose elements a thread will store where the original might not.
void requireOwnElements(Nest &nest, Symbol buffer);
/// For atomics that one thread made in an order, and that will now run in any.
void requireCommutingAtomics(Nest &nest);

enum class Separation {
  /// The new kernel is right only where what it writes overlaps nothing else.
  Needed,
  /// It is right without that for any program free of races, yet the caller's overlap shows one.
  Expected,
  /// It is only faster.
  Wanted,
};

/// Proves or tests that the written buffers overlap no other, and declares the pointers
/// `__restrict__`, but for those whose elements threads hand to one another. Returns whether it
/// did.
bool separateBuffers(Nest &nest, Separation need, const std::set<Symbol> &passedOn = {});
/// In place of that, for a rewrite that does not mind an overlap unless `requireIndependence` does.
void completeProof(Nest &nest);

/// Whether each thread reads all that it reads before it writes anything.
bool readsComeFirst(const Nest &nest);

/// The tests for the access to be made `width` elements at a time along the symbol; or none.
Refs alignmentOf(Nest &nest, const MemoryAccess &access, Symbol along, int64_t width);

/// The launcher's test for that.
Ref isMultiple(Launch &launch, const Polynomial &value, int64_t factor);

/// The function that the launcher must define for the tests of overlap.
constexpr const char *kApart = "apart";

} // namespace cuperf::ir
