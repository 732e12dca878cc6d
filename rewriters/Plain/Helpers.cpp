#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/Grid/Flow.h"
#include "rewriters/Plain/Transplant.h"

using namespace clang;

namespace cuperf::plain {
namespace {

/// Whether it changes nothing but the variables that it declares, which are no references.
bool onlyReads(const FunctionDecl &function, const SourceMap &source) {
  const auto isHarmless = [&](const FunctionDecl &callee) {
    return isLibraryFunction(callee, source)
               ? isPure(callee, source) || roleOf(callee) == LibraryRole::Load
               : callee.isTrivial() || callee.isDefined();
  };
  bool reads = isHarmless(function);
  if (reads && function.isDefined() && !isLibraryFunction(function, source))
    forEachReachable(*function.getDefinition(), source,
                     [&](const Stmt &part, const FunctionDecl &) {
                       if (const Expr *target = targetOf(part)) {
                         const VarDecl *variable = grid::storageOf(target);
                         reads &= variable && variable->hasLocalStorage() &&
                                  !variable->getType()->isReferenceType();
                       } else if (isa<CallExpr, CXXConstructExpr>(part)) {
                         reads &= calleeOf(part) && isHarmless(*calleeOf(part));
                       }
                     });
  return reads;
}

/// Whether the code changes nothing, `except` aside.
bool isQuiet(const Stmt &code, const SourceMap &source, llvm::ArrayRef<const Stmt *> except = {}) {
  bool isQuiet = true;
  forEach<Expr>(&code, [&](const Expr &part) {
    if (!llvm::is_contained(except, &part))
      isQuiet &= !targetOf(part) && (!isa<CallExpr, CXXConstructExpr>(part) ||
                                     (calleeOf(part) && onlyReads(*calleeOf(part), source)));
  });
  return isQuiet;
}

class Inlining {
public:
  Inlining(Restatement &restatement, const MacroLines &macros, const CallExpr &call,
           const FunctionDecl &helper)
      : restatement_(restatement), call_(call), helper_(helper), object_(objectOf(call, helper)),
        arguments_(llvm::drop_begin(call.arguments(), object_ && isa<CXXOperatorCallExpr>(call))),
        transplant_(restatement, macros, call, helper, object_) {
    Restatement::need(arguments_.size() == helper.getNumParams() &&
                      isQuiet(call, restatement.source, {&call}) &&
                      (!object_ || (grid::storageOf(object_) && isa<DeclRefExpr>(object_) &&
                                    object_->getType()->isRecordType())));
  }

  /// `helper(...)` becomes its returned expression, with the arguments and variables written in.
  void asExpression() {
    Restatement::need(onlyReads(helper_, restatement_.source) &&
                      grid::variablesChangedBy(helper_.getBody()).empty());
    for (const auto [parameter, argument] : llvm::zip(helper_.parameters(), arguments_)) {
      const Expr &value = *argument->IgnoreUnlessSpelledInSource();
      Restatement::need(!isa<CXXDefaultArgExpr>(argument));
      writeIn(*parameter, restatement_.operand(value), value);
    }
    restatement_.replace(call_.getSourceRange(), valueOf({helper_.getBody()}));
  }

  /// The helper's statements run ahead of the one with the call.
  void asStatements() {
    const Stmt *statement = restatement_.statementOf(call_);
    Restatement::need(statement && call_.getBeginLoc().isFileID());
    const auto *declaration = dyn_cast<DeclStmt>(statement);
    const auto *variable = declaration ? dyn_cast<VarDecl>(declaration->getSingleDecl()) : nullptr;
    const Expr *whole =
        declaration ? (variable ? variable->getInit() : nullptr) : cast<Expr>(statement);
    Restatement::need(whole &&
                      isQuiet(*whole, restatement_.source, {&call_, whole->IgnoreImplicit()}));
    const bool isWhole = whole->IgnoreImplicit() == &call_;
    Restatement::need(isWhole || onlyReads(helper_, restatement_.source));
    // The new variable would hide its namesake from the arguments.
    forEach<DeclRefExpr>(
        &call_, [&](const DeclRefExpr &name) { Restatement::need(name.getDecl() != variable); });

    const std::string parameters = passArguments();
    for (const NamedDecl *local : declarationsIn(helper_))
      if (!isa<ParmVarDecl>(local))
        transplant_.rename(*local);
    const auto &body = *cast<CompoundStmt>(helper_.getBody());
    const auto *exit = dyn_cast_or_null<ReturnStmt>(body.body_back());
    const Expr *result = exit ? exit->getRetValue() : nullptr;
    // Where the call is the last thing that the kernel does, its `return` is the kernel's.
    const bool isLast = statement == cast<CompoundStmt>(restatement_.kernel.getBody())->body_back();
    forEach<ReturnStmt>(&body, [&](const ReturnStmt &other) {
      Restatement::need(&other == exit ||
                        (isLast && helper_.getReturnType()->isVoidType() && !other.getRetValue()));
    });
    const std::string braced =
        transplant_.text({body.getLBracLoc(), exit ? exit->getReturnLoc() : body.getRBracLoc()});
    const std::string_view end = exit ? "return" : "}";
    Restatement::need(braced.starts_with('{') && braced.ends_with(end));
    const std::string code = parameters + braced.substr(1, braced.size() - 1 - end.size());
    if (isWhole && !declaration) {
      restatement_.replaceStatement(
          *statement, result ? concat(code, transplant_.operand(*result), ";") : code);
      return;
    }
    Restatement::need(result);
    restatement_.surround(*statement, code, "");
    restatement_.replace(call_.getSourceRange(), returned(*result));
  }

private:
  static const Expr *objectOf(const CallExpr &call, const FunctionDecl &helper) {
    const auto *method = dyn_cast<CXXMethodDecl>(&helper);
    const auto *member = dyn_cast<CXXMemberCallExpr>(&call);
    return !method || !method->isInstance()
               ? nullptr
               : (member ? member->getImplicitObjectArgument() : call.getArg(0))
                     ->IgnoreParenImpCasts();
  }

  void writeIn(const VarDecl &variable, const std::string &operand, const Expr &value) {
    bool isLent = false;
    for (const Use &use : usesOf(variable, restatement_.index)) {
      Restatement::need(use.kind != Use::Kind::AddressTaken);
      isLent |= !isa_and_nonnull<CastExpr>(use.by);
    }
    // Device code may read a host constant, but not refer to it.
    const VarDecl *origin = grid::storageOf(&value);
    const bool copies =
        isLent && origin && !origin->hasLocalStorage() && !variable.getType()->isReferenceType();
    transplant_.bind(variable, transplant_.converted(operand, value, variable, copies));
  }

  std::string returned(const Expr &result) {
    const Expr &value = *result.IgnoreUnlessSpelledInSource();
    if (helper_.getReturnType()->isReferenceType()) {
      Restatement::need(value.isLValue() &&
                        restatement_.ast.hasSameUnqualifiedType(value.getType(), call_.getType()) &&
                        !call_.getType().isVolatileQualified());
      return transplant_.operand(value);
    }
    // A reference that was bound to a copy must not be bound to the original.
    const Stmt *user = restatement_.parentOf(call_);
    while (isa<ParenExpr, ImplicitCastExpr>(user))
      user = restatement_.parentOf(*user);
    return transplant_.converted(
        transplant_.operand(value), value, helper_,
        isa<MaterializeTemporaryExpr, ConditionalOperator>(user) ||
            call_.getBeginLoc().isMacroID() ||
            (isa<BinaryOperator>(user) && cast<BinaryOperator>(user)->isCommaOp()));
  }

  /// What the statements return, if they are only declarations, tests and returns.
  std::string valueOf(std::vector<const Stmt *> statements) {
    Restatement::need(!statements.empty());
    const Stmt *first = statements.front();
    statements.erase(statements.begin());
    if (const auto *exit = dyn_cast<ReturnStmt>(first); exit && exit->getRetValue())
      return returned(*exit->getRetValue());
    if (const auto *block = dyn_cast<CompoundStmt>(first)) {
      statements.insert(statements.begin(), block->body_begin(), block->body_end());
      return valueOf(statements);
    }
    if (const auto *declarations = dyn_cast<DeclStmt>(first)) {
      for (const Decl *declaration : declarations->decls()) {
        const auto *variable = dyn_cast<VarDecl>(declaration);
        Restatement::need(variable && variable->getInit() &&
                          variable->getInitStyle() == VarDecl::CInit);
        const Expr &value = *variable->getInit()->IgnoreUnlessSpelledInSource();
        Restatement::need(!isa<CXXConstructExpr>(value));
        writeIn(*variable, transplant_.operand(value), value);
      }
      return valueOf(statements);
    }
    const auto *choice = dyn_cast<IfStmt>(first);
    Restatement::need(choice && !choice->getInit() && !choice->getConditionVariable());
    const std::string test = transplant_.operand(*choice->getCond());
    const std::string whenTrue = valueOf({choice->getThen()});
    if (choice->getElse())
      statements.insert(statements.begin(), choice->getElse());
    return concat("(", test, " ? ", whenTrue, " : ", valueOf(statements), ")");
  }

  /// Whether the variable keeps its value while the helper runs.
  bool isUntouched(const VarDecl &variable) const {
    return (variable.hasLocalStorage() || variable.getType().isConstQualified()) &&
           !variable.getType()->isReferenceType() &&
           (!object_ || grid::storageOf(object_) != &variable) &&
           llvm::none_of(llvm::zip(helper_.parameters(), arguments_), [&](const auto &pair) {
             const QualType type = std::get<0>(pair)->getType();
             bool isLent = false;
             forEach<DeclRefExpr>(std::get<1>(pair), [&](const DeclRefExpr &name) {
               isLent |=
                   name.getDecl() == &variable &&
                   useOf(name, restatement_.kernel, restatement_.index).kind != Use::Kind::Read;
             });
             return isLent && (type->isReferenceType() || type->isPointerType());
           });
  }

  /// The declarations of the parameters for which their arguments cannot stand.
  std::string passArguments() {
    std::string declarations;
    for (const auto [parameter, argument] : llvm::zip(helper_.parameters(), arguments_)) {
      const Expr &value = *argument->IgnoreUnlessSpelledInSource();
      Restatement::need(!isa<CXXDefaultArgExpr>(argument) && !isa<InitListExpr>(value));
      const VarDecl *variable = isa<DeclRefExpr>(value) ? variableOf(&value) : nullptr;
      if ((isa<IntegerLiteral, FloatingLiteral>(value) || (variable && isUntouched(*variable))) &&
          !parameter->getType()->isReferenceType() &&
          !changeOf(*parameter, *helper_.getBody(), restatement_.index)) {
        writeIn(*parameter, restatement_.operand(value), value);
        continue;
      }
      Restatement::need(!parameter->getName().empty() &&
                        !parameter->getOriginalType()->isArrayType());
      transplant_.rename(*parameter);
      // Its promise would now hold for longer.
      const std::string declared =
          reworded(transplant_.text({parameter->getBeginLoc(), parameter->getLocation()}),
                   {{"__restrict__", ""}, {"__restrict", ""}}, restatement_.ast.getLangOpts());
      Restatement::need(declared.find('(') == std::string::npos &&
                        findWord(declared, "auto") == std::string::npos);
      declarations += concat(declared, " = ", restatement_.text(argument->getSourceRange()), "; ");
    }
    return declarations;
  }

  Restatement &restatement_;
  const CallExpr &call_;
  const FunctionDecl &helper_;
  const Expr *object_;
  const llvm::SmallVector<const Expr *> arguments_;
  Transplant transplant_;
};

/// The definition of a helper whose call the analysis of second kernels would not follow.
const FunctionDecl *opaqueHelperOf(const Stmt &code, const SourceMap &source) {
  const FunctionDecl *callee = isa<CallExpr>(code) ? calleeOf(code) : nullptr;
  if (!callee || !callee->getDefinition() || callee->isDefaulted() ||
      isLibraryFunction(*callee, source) || isa<CXXConversionDecl>(callee) ||
      !isa_and_nonnull<CompoundStmt>(callee->getDefinition()->getBody()))
    return nullptr;
  bool recurs = false;
  forEachReachable(*callee->getDefinition(), source, [&](const Stmt &part, const FunctionDecl &) {
    recurs |= calleeOf(part) && calleeOf(part)->getDefinition() == callee->getDefinition();
  });
  if (recurs)
    return nullptr;
  const auto *body = cast<CompoundStmt>(callee->getDefinition()->getBody());
  return !isPure(*callee, source) || (body->size() > 1 && grid::callsForCoordinates(code, source))
             ? callee->getDefinition()
             : nullptr;
}

} // namespace

void inlineHelpers(Restatement &restatement) {
  std::optional<MacroLines> macros;
  walk(restatement.kernel.getBody(), [&](const Stmt &code) {
    const FunctionDecl *helper = opaqueHelperOf(code, restatement.source);
    if (!helper)
      return !isa<UnaryExprOrTypeTraitExpr>(code);
    if (!macros)
      macros.emplace(restatement.source);
    const auto inlining = [&] {
      return Inlining(restatement, *macros, cast<CallExpr>(code), *helper);
    };
    if (!restatement.attempt([&] { inlining().asExpression(); }))
      restatement.attempt([&] { inlining().asStatements(); });
    return false;
  });
}

} // namespace cuperf::plain
