#pragma once

#include "rewriters/Tree/TreeSizing.h"
#include "rewriters/Tree/TreeStep.h"

#include <llvm/ADT/SetVector.h>

namespace cuperf {

/// A kernel whose threads each compute an element, combine them in a tree, and leave the rest to
/// the first. One warp can then play all threads of a block, one after the other.
class BlockReduction {
protected:
  /// Throws Refusal for any other kernel.
  BlockReduction(TreeScope &context, const clang::Stmt &loop);

  /// A thread's own element before the tree, or the first element after it.
  struct Element {
    const clang::Expr *access;
    size_t array;
    bool isBefore;
  };

  TreeScope &context_;
  const SourceMap &source_;
  TreeLoop tree_;
  TreeStep step_;
  TreeSizing sizing_;
  std::vector<const clang::Stmt *> before_, after_;
  std::vector<Element> elements_;
  std::set<Builtin> builtins_;
  /// An element may start as a floating-point product.
  bool multiplies_ = false;
  bool hasStaticArray_ = false;

private:
  void requireShape() const;
  /// Leaves out the barrier ahead of the tree, and the declarations of its arrays.
  void splitBody();
  /// Checks one part of the code before or after the tree, and returns whether to look inside it.
  bool inspect(const clang::Stmt &part, bool isBefore);
  bool hasFewTrips(const clang::Stmt &loop) const;
  /// The code must not learn its real place or meet other threads; before the tree, it only reads.
  void requireSolitary(const clang::Stmt &part, const clang::FunctionDecl &owner,
                       bool isBefore) const;
  static bool isValueOperator(const clang::FunctionDecl &function);
  static const clang::Expr *baseObjectOf(const clang::Expr &lvalue);
  void noteElement(const clang::ArraySubscriptExpr &element, size_t array, bool isBefore);

  /// The tree's arrays, and the pointers to them.
  llvm::SetVector<const clang::VarDecl *> dropped_;
};

} // namespace cuperf
