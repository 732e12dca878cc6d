#pragma once

#include "Kernel/Facts/LaunchChains.h"
#include "rewriters/RewriteContext.h"

namespace cuperf {

/// How the launches of a chain become one. Operands that are written alike become one parameter.
struct Fusion {
  /// The first is the one that the rewrite is for.
  std::vector<const clang::FunctionDecl *> kernels;
  /// The declarations that the fused kernel's parameters repeat.
  std::vector<const clang::ParmVarDecl *> parameters;
  /// For each kernel, the positions among those of its own.
  std::vector<std::vector<unsigned>> arguments;

  bool operator==(const Fusion &) const = default;
};

/// That of a kernel with no other.
Fusion fusionOf(const clang::FunctionDecl &kernel);
/// Throws Refusal for kernels that one definition cannot stand beside.
Fusion fusionOf(const LaunchChain &chain, const UnitIndex &index);

/// A kernel with the fusion's parameters, and what all of its kernels are made from. The body is
/// the first's; `bodies` gets each kernel's, canonical and in terms of those parameters.
FactsOfKernel factsOf(const Fusion &fusion, const RewriteContext &first, ir::Refs &bodies);

/// The first launch becomes a call of the launcher, and the others go.
void redirectChain(const LaunchChain &chain, const Fusion &fusion, const std::string &launcher,
                   bool passesStream, SourceEditor &editor);

} // namespace cuperf
