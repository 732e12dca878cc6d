#include "Kernel/Fusion.h"

#include <algorithm>

namespace cuperf {
namespace {

bool touches(const KernelModel &kernel, const Handover::End &end, AccessKind kind) {
  return std::ranges::any_of(kernel.accesses, [&](const Access &access) {
    return access.space == Space::Global && access.kind == kind &&
           access.array == end.parameterName && !access.sameAddressInAllBlocks &&
           access.certainty != Certainty::Unknown;
  });
}

} // namespace

bool looksFusable(const Handover &handover, const KernelModel &first, const KernelModel &second,
                  const std::vector<Handover> &all) {
  if (!touches(first, handover.first, AccessKind::Store) ||
      !touches(second, handover.second, AccessKind::Load))
    return false;
  if (first.shape == KernelShape::Elementwise && second.shape == KernelShape::Reduction)
    return true;
  if (second.shape != KernelShape::Elementwise || first.launch.blockCount() == 1)
    return false;
  // In one kernel, a thread would overwrite what its neighbours have yet to read.
  return first.shape == KernelShape::Elementwise ||
         std::ranges::none_of(all, [&](const Handover &other) {
           return other.first.site == handover.first.site &&
                  other.second.site == handover.second.site &&
                  touches(first, other.first, AccessKind::Load) &&
                  !touches(first, other.first, AccessKind::Store) &&
                  touches(second, other.second, AccessKind::Store);
         });
}

} // namespace cuperf
