// What the model shows of the kernels that a specialised one may make faster.
#pragma once

#include "rewriters/RewriteContext.h"

namespace cuperf {

/// The place of the most wasteful access of that kind, or the kernel's, if it has that shape.
std::optional<Location> findingIn(const RewriteContext &context, bool (*isOfKind)(const Access &));
std::optional<Location> findingIn(const RewriteContext &context, KernelShape shape);
/// A kernel without shared memory that was modelled in full.
bool mayBeGridKernel(const KernelModel &model);
/// Such a kernel that reads global memory in a loop.
bool loopsOverMemory(const KernelModel &model);
bool walksARow(const Access &access);
/// Throws Mismatch where every launch has far more threads than that, unless the rewrite was asked
/// for. A rewrite for few threads yields to `spread-loop`, which pays for any amount of work.
void requireFewThreads(RewriteContext &context, int64_t most);
/// It multiplies operands that it has staged in shared memory itself.
bool isTiledProduct(const KernelModel &model);
/// The most threads in a block of any launch; or the most that there can be, if that is not known.
int largestBlockOf(const RewriteContext &context);
/// How many threads a launch has, as far as the host code shows or suggests it.
std::optional<int64_t> threadsOf(const KernelModel &model);
/// The most of any launch, by a capture if there is one.
std::optional<int64_t> threadsOf(const RewriteContext &context);
/// Where those are known to be few: a block that gives each SM some, and few to a warp that
/// diverges.
std::optional<int> thinBlockFor(const RewriteContext &context);

} // namespace cuperf
