// The specialised copies of kernels that rewrites have added, known by their comments.
#pragma once

#include "Kernel/UnitIndex.h"

namespace cuperf {

/// In a generated launcher, the launches of the originals; none for any other function.
std::vector<const clang::CUDAKernelCallExpr *>
fallbackLaunchesIn(const clang::FunctionDecl &function, const SourceMap &source);
inline bool isLauncher(const clang::FunctionDecl &function, const SourceMap &source) {
  return !fallbackLaunchesIn(function, source).empty();
}

/// Among a region's digests: the copy takes the allocations to keep these two arguments apart,
/// or one that is given twice apart from all __device__ variables.
std::string digestOfApart(unsigned one, unsigned other);
/// And of a loop that was folded around this launch, or this call of a launcher, whose first
/// `leading` arguments are not the kernel's. Empty if the call is no statement of a `for` loop.
std::string digestOfLoop(const UnitIndex::Reference &call, unsigned leading,
                         const UnitIndex &index);

/// Sets the model's role, and what it says of the kernel's copy.
void describeCopy(const clang::FunctionDecl &kernel, const UnitIndex &index, KernelModel &model);

} // namespace cuperf
