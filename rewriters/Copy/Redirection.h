#pragma once

#include "Edit/SourceEditor.h"
#include "Kernel/UnitIndex.h"

// From `kernel<<<grid, block>>>(...)` to a call of the host function that stands for it.
namespace cuperf {

/// The launch, if it is by name, in host code, not yet that of a fallback, and a call would
/// evaluate its operands to the same values.
const clang::CUDAKernelCallExpr *hostLaunchOf(const UnitIndex::Reference &reference,
                                              const clang::FunctionDecl &kernel,
                                              const UnitIndex &index);
bool hasStreamOrSharedBytes(const clang::CUDAKernelCallExpr &launch);

/// Equal in the units that may share a host function for the kernel: they link to the same
/// kernel, and mean the same by stream 0.
std::string launchKeyOf(const clang::FunctionDecl &kernel);

/// The grid and the block; and if the launcher takes them, the bytes and the stream.
Strings shapeArguments(const clang::CUDAKernelCallExpr &launch, bool passesStream,
                       const SourceEditor &editor);

struct Redirection {
  std::string function;
  bool passesStream;
  /// In front of the call, and between the launch's shape and its arguments.
  std::string prefix;
  Strings moreArguments;
};
/// Throws Refusal.
void redirectLaunch(const clang::CUDAKernelCallExpr &launch, const Redirection &redirection,
                    SourceEditor &editor, const SourceMap &source);

/// The most blocks that CUDA accepts along the axis.
std::string gridLimitText(size_t axis);

} // namespace cuperf
