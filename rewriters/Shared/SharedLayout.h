#pragma once

#include "Kernel/Facts/Ranges.h"
#include "rewriters/RewriteContext.h"
#include <variant>

namespace cuperf {

constexpr int64_t kVectorAlignment = 16;

bool hasBankConflict(const Access &access);

struct Conflict {
  /// The first access that has one.
  Location finding;
  /// The array has two or more dimensions, all fixed.
  bool hasRows = false;
};
/// By the declaration of the array.
std::map<Location, Conflict> conflictsIn(const std::deque<RewriteContext> &instantiations);

/// A kernel's shared array whose layout is to change, with the proof that no code can tell.
class SharedLayout {
public:
  const std::string &name() const { return name_; }

protected:
  /// Throws unless the kernel itself declares it.
  SharedLayout(RewriteContext &context, Attempt &attempt, const Location &declaration);

  /// Throws unless every use is an access to one element, or to one vector.
  void collectElements();
  void requireSubscriptsWithinRows();
  /// The dynamic shared memory of each launch that the unit has, where all are constants in every
  /// configuration; or else the launch that is in the way.
  std::variant<std::vector<int64_t>, Remark> dynamicBytes() const;

  /// One access: its last subscript, and how many elements it covers from there.
  struct Element {
    const clang::ArraySubscriptExpr *subscript;
    int64_t width = 1;
  };

  RewriteContext &context_;
  Attempt &attempt_;
  Location where_;
  const clang::VarDecl *array_ = nullptr;
  const clang::DeclStmt *declarationStatement_ = nullptr;
  std::string name_;
  int rank_ = 0;
  /// The length is 0 where it is left open.
  int64_t rowLength_ = 0, elementBytes_ = 0;
  /// What explicit vector accesses need of each row.
  int64_t alignment_ = 1;
  std::vector<Element> elements_;

private:
  const clang::Stmt *above(const clang::Stmt *statement) const;
  bool hasConstantBlocks() const;
  bool isPlainUse(const clang::Expr &lvalue) const;
  int64_t widthOfAccess(const clang::ArraySubscriptExpr &element);
  void boundByRowSubscript(const clang::Expr &subscript, int64_t rows,
                           std::array<ValueRange, 3> &sizes) const;
  std::array<ValueRange, 3> blockSizesOf(const KernelModel &model) const;
};

} // namespace cuperf
