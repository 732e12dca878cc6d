#pragma once

#include "IR/Build.h"
#include "Kernel/UnitIndex.h"
#include "Lower/Effects.h"
#include "Lower/Text.h"

namespace cuperf::lower {

using ir::Kind;
using ir::Node;
using ir::Ref;
using ir::Refs;
using ir::Var;

/// With its namespaces and template arguments.
std::string qualifiedName(const clang::NamedDecl &declaration);

class Lowering {
public:
  Lowering(const clang::FunctionDecl &kernel, const UnitIndex &index)
      : kernel_(kernel), index_(index), source_(index.source()), ast_(index.context()),
        effects_(source_) {}

  ir::Kernel run();

private:
  using Captures = llvm::DenseMap<const clang::ValueDecl *, clang::FieldDecl *>;
  /// The function whose body is being lowered.
  struct Frame {
    const clang::FunctionDecl &function;
    FunctionText text;
    /// Its variables that are in scope, the innermost last.
    std::vector<Var> scope;
    Var self;
    /// For a lambda that was made elsewhere.
    Captures captures;
  };

  /// A helper's text is not kept: in the kernel, its names and macros may mean something else.
  bool isInKernel() const { return &frame_->function == &kernel_; }
  std::string_view textOf(clang::SourceRange tokens) const {
    return isInKernel() ? frame_->text.sourceOf(tokens).text : std::string_view();
  }

  // Lower.cpp
  std::shared_ptr<const ir::Function> functionOf(const clang::FunctionDecl &definition);
  Refs initialisersOf(const clang::CXXConstructorDecl &constructor);
  Ref placed(Node node, ir::Source source);
  Ref placed(Node node, const clang::Expr &written);
  /// For a part of what one expression or statement becomes.
  static Ref unplaced(const Ref &made);
  void findMentions(Node &node) const;
  void obstruct(clang::SourceLocation where, const std::string &reason);

  // Types.cpp
  ir::Type typeOf(clang::QualType type);
  std::string spellingOf(clang::QualType type) const;
  ir::Type declaredTypeOf(const clang::VarDecl &variable);
  ir::Type withWrittenParts(const ir::Type &type, clang::TypeLoc written);
  Var declare(const clang::VarDecl &variable);
  Var globalOf(const clang::VarDecl &variable);

  // Expressions.cpp
  Ref expression(const clang::Expr &written);
  Ref value(const clang::Expr &written) { return loaded(expression(written)); }
  /// For what a reference may be bound to.
  Ref bound(const clang::Expr &written);
  Ref loaded(const Ref &place);
  Ref leaf(const clang::Expr &written);
  Ref name(const clang::ValueDecl &declaration, const clang::Expr &written);
  Ref cast(const clang::CastExpr &written);
  Ref baseOf(Ref object, const clang::CastExpr &cast);
  Ref unary(const clang::UnaryOperator &written);
  Ref binary(const clang::BinaryOperator &written);
  Ref store(const Ref &target, std::string operation, const Ref &value, const clang::Expr &written);
  Node fieldOf(const Ref &object, const clang::FieldDecl &field);
  Ref member(const clang::MemberExpr &written);
  Ref aggregate(const clang::InitListExpr &written);
  Ref opaque(const clang::Stmt &written);

  // Calls.cpp
  Ref call(const clang::CallExpr &written);
  Ref construction(const clang::CXXConstructExpr &written);
  Ref finishCall(Node call, const clang::FunctionDecl &callee, const clang::Expr &written);
  Ref libraryCall(Node call, const clang::FunctionDecl &callee, const clang::Expr &written);
  Ref groupQuery(const clang::FunctionDecl &callee, const ir::Type &type);
  Ref lambda(const clang::LambdaExpr &written);

  // Tensors.cpp. Null for any other call.
  Ref tensorQuery(const clang::CallExpr &written);
  Ref tensorElement(const clang::CallExpr &written);
  /// Nothing unless the parameter is an accessor.
  std::optional<std::pair<Ref, Ref>> tensorSpan(const Var &parameter, clang::QualType type);
  Ref tensorPart(const Ref &tensor, const std::string &name, clang::QualType type, int64_t offset,
                 bool isUsuallyOne = false);

  // Statements.cpp
  Ref statement(const clang::Stmt *written);
  void append(const clang::Stmt *written, Refs &statements);
  void appendDeclarations(const clang::DeclStmt &written, Refs &statements);
  Ref choice(const clang::IfStmt &written, const clang::Stmt &whole);
  Ref loop(const clang::Stmt &written, const clang::Stmt &whole);

  const clang::FunctionDecl &kernel_;
  const UnitIndex &index_;
  const SourceMap &source_;
  clang::ASTContext &ast_;
  EffectScanner effects_;
  Frame *frame_ = nullptr;
  std::map<const clang::Decl *, Var> variables_;
  std::map<void *, ir::Type> types_;
  /// Null while it is being lowered, and if it cannot be.
  std::map<const clang::FunctionDecl *, std::shared_ptr<const ir::Function>> functions_;
  std::set<const clang::CXXRecordDecl *> lambdas_;
  std::optional<Remark> obstacle_;
  size_t nodes_ = 0;
  int depth_ = 0;
};

} // namespace cuperf::lower
