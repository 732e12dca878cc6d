#pragma once

#include "Kernel/UnitIndex.h"

namespace cuperf {

/// Launches of one shape on one stream, with nothing between them but checks that end
/// the program on an error. Their operands have no effects, and could all be evaluated at the
/// first.
using LaunchChain = std::vector<const clang::CUDAKernelCallExpr *>;

/// The longest that starts with the launch, of up to `most`; empty if no other follows it.
LaunchChain launchChainFrom(const UnitIndex::Reference &reference, const UnitIndex &index,
                            size_t most);
bool leadsLaunchChain(const clang::FunctionDecl &kernel, const UnitIndex &index);

/// Whether two operands of a chain have one value, in every configuration.
bool isSameOperand(const clang::Expr &one, const clang::Expr &other, const SourceMap &source);

} // namespace cuperf
