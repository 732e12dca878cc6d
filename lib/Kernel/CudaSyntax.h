#pragma once

#include "Frontend/SourceMap.h"
#include "Kernel/Model.h"

#include <clang/AST/ExprCXX.h>
#include <llvm/ADT/STLFunctionalExtras.h>

// CUDA's constructs in Clang's AST, the same for nvcc's dialect and for Clang's own headers.
namespace cuperf {

/// Visits `root` and what is below it, parents first; `visit` returns whether to go further down.
void walk(const clang::Stmt *root, llvm::function_ref<bool(const clang::Stmt &)> visit);

template <class Node, class Visit> void forEach(const clang::Stmt *root, Visit visit) {
  walk(root, [&](const clang::Stmt &statement) {
    if (const auto *node = llvm::dyn_cast<Node>(&statement))
      visit(*node);
    return true;
  });
}

/// Its text on one line, cut short for a message.
std::string excerptOf(const clang::Stmt &code, const SourceMap &source);

bool isKernel(const clang::FunctionDecl &function);
/// The memory that a variable lives in; nothing for registers and host memory.
std::optional<Space> spaceOf(const clang::VarDecl &variable);
/// Empty for operators and constructors.
llvm::StringRef simpleName(const clang::NamedDecl &declaration);
/// The outermost namespace, or empty.
llvm::StringRef topNamespace(const clang::Decl &declaration);
/// With namespaces and template arguments.
std::string fullName(const clang::FunctionDecl &function);
/// A spelling that means the same in every namespace.
std::string qualifiedNameOf(clang::QualType type, const clang::ASTContext &context);
/// Equal in all units for one function.
std::string linkName(const clang::FunctionDecl &function);

/// The variable that the expression names, under parentheses and implicit casts.
const clang::VarDecl *variableOf(const clang::Expr *expression);
/// The variable at the root of `a[i].x`, `*(a + i)` and the like.
const clang::VarDecl *rootVariableOf(const clang::Expr *expression);
/// What an assignment, increment or decrement writes to.
const clang::Expr *targetOf(const clang::Stmt &statement);
std::optional<int64_t> constantOf(const clang::Expr *expression, const clang::ASTContext &context);
/// The `x` of `x == 3`, or null.
const clang::Expr *selectorOf(const clang::Expr &condition, const clang::ASTContext &context);
/// 0 for a type without a fixed size.
int64_t sizeOf(clang::QualType type, const clang::ASTContext &context);

enum class Builtin { ThreadIdx, BlockIdx, BlockDim, GridDim };
std::optional<Builtin> builtinOf(const clang::ValueDecl &declaration);

/// `threadIdx.x` and its kin.
struct Coordinate {
  Builtin builtin;
  int axis;
  clang::SourceLocation axisToken;
};
std::optional<Coordinate> coordinateOf(const clang::Stmt &statement);

/// The arguments of __launch_bounds__ that are there.
std::vector<const clang::Expr *> launchBoundsArgumentsOf(const clang::FunctionDecl &kernel);
std::vector<int64_t> launchBoundsOf(const clang::FunctionDecl &kernel);

} // namespace cuperf
