#pragma once

#include "Kernel/Facts/ProgramView.h"
#include "Kernel/UnitIndex.h"

#include <llvm/ADT/SetVector.h>

namespace cuperf {

/// What an address may have been derived from.
struct Provenance {
  llvm::SetVector<const clang::ParmVarDecl *> parameters;
  /// Arrays and other variables whose own storage it points into.
  llvm::SetVector<const clang::VarDecl *> variables;
  /// Calls of cudaMalloc and its kin.
  llvm::SetVector<const clang::CallExpr *> allocations;
  /// Where the trail was lost, if it was.
  std::optional<Remark> lost;
};

/// Follows every assignment within the function, whatever the order in which they run.
Provenance provenanceOfLvalue(const clang::Expr &lvalue, const UnitIndex &index);
Provenance provenanceOfPointer(const clang::Expr &pointer, const UnitIndex &index);

struct Overlap {
  /// A launch passes the same allocation for both; otherwise it just could not be ruled out.
  bool isSeen;
  Remark reason;
};

enum class Among {
  AllLaunches,
  /// Enough for a launcher that only those call.
  VisibleLaunches,
};

/// Whether a kernel's pointer parameter may reach the same memory as `other`: another parameter,
/// or a __device__ variable. Nothing if __restrict__, or the allocations of all launches, say no.
std::optional<Overlap> findOverlap(const clang::ParmVarDecl &parameter, const clang::VarDecl &other,
                                   const UnitIndex &index, const ProgramView &program,
                                   Among among = Among::AllLaunches);
/// The same between one launch and another, of which __restrict__ says nothing. A null `other`
/// stands for any __device__ variable.
std::optional<Overlap> findOverlapAcrossLaunches(const clang::ParmVarDecl &parameter,
                                                 const clang::VarDecl *other,
                                                 const UnitIndex &index, const ProgramView &program,
                                                 Among among = Among::AllLaunches);
/// Whether __restrict__ keeps them apart, in every configuration.
bool arePromisedApart(const clang::ParmVarDecl &parameter, const clang::VarDecl &other,
                      const UnitIndex &index, const ProgramView &program);

} // namespace cuperf
