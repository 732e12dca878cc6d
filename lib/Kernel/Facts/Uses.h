#pragma once

#include "Kernel/UnitIndex.h"

// How code uses its variables and lvalues. Unlike the warp model, nothing here assumes.
namespace cuperf {

struct Use {
  enum class Kind { Read, Write, AddressTaken, Other };
  Kind kind;
  const clang::Expr *lvalue;
  /// The assignment, the & operator, or whatever else has it as an operand.
  const clang::Stmt *by;
};

/// The function whose body holds a local variable's or a parameter's uses; null for a global.
const clang::FunctionDecl *ownerOf(const clang::VarDecl &variable);

/// What is done with an lvalue of the function; a member's use counts as the whole object's.
Use useOf(const clang::Expr &lvalue, const clang::FunctionDecl &function, const UnitIndex &index);
/// For a global variable, the uses in all of the unit's functions.
std::vector<Use> usesOf(const clang::VarDecl &variable, const UnitIndex &index);

/// The first use that may change a local variable while `scope` runs.
const clang::Stmt *changeOf(const clang::VarDecl &variable, const clang::Stmt &scope,
                            const UnitIndex &index);
/// The first part of the expression that reads memory, has an effect, or may change in `scope`.
const clang::Stmt *varyingPartOf(const clang::Expr &expression, const clang::Stmt &scope,
                                 const UnitIndex &index);

bool isInside(const clang::Stmt &inner, const clang::Stmt &outer);
/// The same computation on the same variables.
bool isSameExpression(const clang::Expr &a, const clang::Expr &b, const clang::ASTContext &context);
/// `a[i]`, `*p` or `p->x`, unless only a step toward an element; or a member that is a reference.
bool isMemoryAccess(const clang::Stmt &statement);

/// Where the function's text has `name` but its AST does not: under #if, in decltype, and so on.
std::optional<Location> unseenUseOf(llvm::StringRef name, const clang::FunctionDecl &function,
                                    const SourceMap &source);
/// The same for uses inside macros: in a definition or a use that #if leaves out, or in a type.
std::optional<Location> macroHiding(llvm::StringRef name, const clang::FunctionDecl &function,
                                    const SourceMap &source);
/// The template that an instantiation was made from, or the function itself.
const clang::FunctionDecl &writtenForm(const clang::FunctionDecl &function);
/// The name of the template parameter that stands for the type here, if just one does.
std::optional<std::string> templateParameterFor(clang::QualType type,
                                                const clang::FunctionDecl &function);

} // namespace cuperf
