#include "rewriters/Copy/HostInlining.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/HostValues.h"
#include "Kernel/Facts/Uses.h"

#include <clang/AST/DeclTemplate.h>
#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf {
namespace {

/// Those in the blocks around `place`; or in all blocks.
std::set<std::string> namesDeclaredIn(const FunctionDecl &function, const Stmt *place = nullptr) {
  std::set<std::string> names;
  const auto add = [&](const Decl *declaration) {
    if (isa<UsingDirectiveDecl, TagDecl, UsingEnumDecl, DecompositionDecl>(declaration) ||
        (isa<VarDecl>(declaration) && cast<VarDecl>(declaration)->getName().empty() &&
         !isa<ParmVarDecl>(declaration)))
      names.insert("namespace");
    else if (const auto *named = dyn_cast_or_null<NamedDecl>(declaration))
      names.insert(named->getNameAsString());
  };
  llvm::for_each(function.parameters(), add);
  walk(function.getBody(), [&](const Stmt &part) {
    if (const auto *group = dyn_cast<DeclStmt>(&part))
      llvm::for_each(group->decls(), add);
    if (const auto *handler = dyn_cast<CXXCatchStmt>(&part); handler && handler->getExceptionDecl())
      add(handler->getExceptionDecl());
    return !place || !isa<CompoundStmt, ForStmt>(part) || isInside(*place, part);
  });
  return names;
}

class Inlining {
public:
  Inlining(const UnitIndex::Reference &call, const FunctionDecl &helper,
           const RewriteContext &context, SourceEditor &editor)
      : call_(*call.call), caller_(*call.user), helper_(helper),
        body_(*cast<CompoundStmt>(helper.getBody())), context_(context), editor_(editor),
        ofCaller_(namesDeclaredIn(caller_, &call_)), ofHelper_(namesDeclaredIn(helper)) {}

  void run() {
    requireNeighbours();
    bindTemplateParameters();
    for (const auto [parameter, argument] : llvm::zip(helper_.parameters(), call_.arguments()))
      bind(*parameter, *argument);
    Strings lines;
    for (const Stmt *statement : body_.body())
      if (!isa<NullStmt>(statement))
        lines.push_back(textOf(*statement));
    const bool needsBlock = lines.size() > 1 || !isa<Expr>(body_.body_front());
    const auto semicolon = Lexer::findNextToken(call_.getEndLoc(), context_.source.sources(),
                                                context_.index.context().getLangOpts());
    const Stmt *outer = context_.index.parentOf(call_, caller_);
    while (isa_and_nonnull<FullExpr>(outer))
      outer = context_.index.parentOf(*outer, caller_);
    if (!semicolon || !semicolon->is(tok::semi) || !outer)
      refuse("the call cannot be edited");
    for (const RawToken &token : rawTokensOf(context_.source.textOf(outer->getSourceRange())))
      for (const std::string &name : context_.index.directives().closureOf({token.text}))
        if (ofHelper_.contains(name) && !isParameter(name))
          refuse("the loop uses the name `", name, "` too");
    const std::string code = needsBlock && !isa<CompoundStmt>(outer)
                                 ? concat("{\n  ", join(lines, "\n  "), "\n}")
                                 : join(lines, "\n");
    const SourceRange whole(call_.getBeginLoc(), semicolon->getLocation());
    if (const std::string old = editor_.copy(whole);
        old.find("/*") != std::string::npos || old.find("//") != std::string::npos)
      refuse("a comment in the call would be lost");
    editor_.replaceLines(whole, code);
    if (!helper_.isExternallyVisible() && !helper_.isTemplateInstantiation() &&
        !helper_.hasAttr<UnusedAttr>())
      editor_.wrap(helper_.getBeginLoc(), "[[maybe_unused]] ", "");
  }

private:
  template <class... Parts> [[noreturn]] void refuse(const Parts &...reason) const {
    context_.refuse(call_, "`", helper_.getNameAsString(),
                    "` cannot be inlined into the loop: ", reason...);
  }

  /// Then a name that neither declares is looked up in the same scopes.
  void requireNeighbours() const {
    const SourceMap &source = context_.source;
    if (isa<CXXMethodDecl>(helper_) || isa<CXXMethodDecl>(caller_) ||
        caller_.isTemplateInstantiation() || ofCaller_.contains("namespace") ||
        caller_.getFriendObjectKind() || helper_.getFriendObjectKind() ||
        !helper_.getDeclContext()->getRedeclContext()->Equals(
            caller_.getDeclContext()->getRedeclContext()))
      refuse("they are not both plain functions of one namespace");
    if (!source.sources().isBeforeInTranslationUnit(helper_.getEndLoc(), call_.getBeginLoc()) ||
        source.isLibrary(helper_) || !helper_.getReturnType()->isVoidType() ||
        helper_.hasAttr<WeakAttr>() || helper_.getPreviousDecl())
      refuse("it must return nothing, and be defined ahead of the loop");
    if (source.conditionalIn(helper_.getSourceRange()) || hasPragma(helper_, source) ||
        context_.index.directives().around(helper_.getLocation()) !=
            context_.index.directives().around(call_.getBeginLoc()) ||
        llvm::any_of(call_.arguments(),
                     [&](const Expr *argument) {
                       return dependenciesOf(*argument, caller_, context_.index)
                           .find({Variation::Kind::Type});
                     }) ||
        dependenciesOf(call_, caller_, context_.index)
            .find({Variation::Kind::Code, Variation::Kind::Assertion, Variation::Kind::Directive}))
      refuse("it may be different in another configuration");
    forEach<Stmt>(&body_, [&](const Stmt &part) {
      if (isa<ReturnStmt, GotoStmt, LabelStmt, PredefinedExpr>(part))
        refuse("it returns early, or uses its own name");
    });
  }

  void bindTemplateParameters() {
    const FunctionTemplateDecl *generic = helper_.getPrimaryTemplate();
    if (!generic)
      return;
    if (!helper_.isTemplateInstantiation())
      refuse("it is an explicit specialisation");
    const auto *callee = dyn_cast<DeclRefExpr>(call_.getCallee()->IgnoreImpCasts());
    if (!callee)
      refuse("it is not called by its name");
    const auto given = callee->template_arguments();
    for (const auto [position, parameter, argument] :
         llvm::enumerate(*generic->getTemplateParameters(),
                         helper_.getTemplateSpecializationArgs()->asArray())) {
      if (position >= given.size() && !isa<TemplateTypeParmDecl>(parameter))
        refuse("its template argument for `", parameter->getNameAsString(), "` is not written out");
      const bool isInt = argument.getKind() == TemplateArgument::Integral &&
                         argument.getIntegralType()->isSpecificBuiltinType(BuiltinType::Int);
      const std::string text = isInt ? concat(argument.getAsIntegral().getExtValue())
                               : argument.getKind() == TemplateArgument::Type
                                   ? argument.getAsType().getAsString(policy())
                                   : "";
      // `const T` and `T(0)` keep their meaning only with a single word for T.
      if (text.empty() || !llvm::all_of(text, isIdentifierChar) ||
          (position < given.size() &&
           context_.source.textOf(given[position].getSourceRange()) != text))
        refuse("its template argument for `", parameter->getNameAsString(), "` is no single word");
      requireSameMeaning(text);
      values_[parameter->getNameAsString()] = text;
    }
  }

  PrintingPolicy policy() const { return context_.index.context().getPrintingPolicy(); }

  void bind(const ParmVarDecl &parameter, const Expr &argument) {
    if (parameter.getType()->isReferenceType() || !parameter.isReferenced() ||
        parameter.getType().isDestructedType() || isa<CXXDefaultArgExpr>(argument) ||
        changeOf(parameter, body_, context_.index) || !isPlainValue(argument, context_.source))
      refuse("`", parameter.getNameAsString(), "` does not simply stand for its argument");
    requireNoWarningFor(parameter, argument);
    const Expr &written = *argument.IgnoreUnlessSpelledInSource();
    const ASTContext &types = context_.index.context();
    const QualType from = written.getType(), to = parameter.getType().getUnqualifiedType();
    std::string text = editor_.copy(argument.getSourceRange());

    if (types.hasSameUnqualifiedType(from, to)) {
      const bool isAtom = rawTokensOf(text).size() == 1 && !argument.getBeginLoc().isMacroID();
      wholes_[parameter.getNameAsString()] = argument.getBeginLoc().isMacroID() ? "" : text;
      text = isAtom ? text : concat("(", text, ")");
    } else if (to->isScalarType()) {
      requireSameMeaning(to.getAsString(policy()));
      text = concat("static_cast<", to.getAsString(policy()), ">(", text, ")");
    } else {
      refuse("the argument for `", parameter.getNameAsString(), "` is converted");
    }
    values_[parameter.getNameAsString()] = text;
  }

  /// Compilers warn of `n < n`, of `x / 0` and of a test that a constant decides.
  void requireNoWarningFor(const ParmVarDecl &parameter, const Expr &argument) const {
    const ASTContext &ast = context_.index.context();
    const bool isConstant = argument.isEvaluatable(ast);
    const bool isRepeated = llvm::any_of(call_.arguments(), [&](const Expr *other) {
      return other != &argument &&
             isSameExpression(*other->IgnoreImpCasts(), *argument.IgnoreImpCasts(), ast);
    });
    forEach<BinaryOperator>(&body_, [&](const BinaryOperator &operation) {
      const bool isDivisor =
          operation.isShiftOp() || llvm::is_contained({BO_Div, BO_Rem}, operation.getOpcode());
      const bool isHarmless = !operation.isShiftOp() && constantOf(&argument, ast) > 0 &&
                              variableOf(operation.getRHS()) == &parameter;
      const Stmt *part = operation.isComparisonOp() && (isConstant || isRepeated) ? &operation
                         : isDivisor && isConstant && !isHarmless ? operation.getRHS()
                                                                  : nullptr;
      forEach<DeclRefExpr>(part, [&](const DeclRefExpr &name) {
        if (name.getDecl() == &parameter)
          refuse("the argument for `", parameter.getNameAsString(), "` might draw a warning");
      });
    });
  }

  bool isParameter(const std::string &name) const {
    return llvm::any_of(helper_.parameters(),
                        [&](const ParmVarDecl *each) { return each->getNameAsString() == name; });
  }

  /// For text of the helper's that names nothing of its own.
  void requireSameMeaning(const std::string &text) const {
    const Directives &directives = context_.index.directives();
    const SourceManager &sources = context_.source.sources();
    for (const RawToken &token : rawTokensOf(text))
      for (const std::string &name : directives.closureOf({token.text})) {
        const auto isLater = [&](const NamedDecl *each) {
          return sources.isBeforeInTranslationUnit(helper_.getEndLoc(),
                                                   each->getCanonicalDecl()->getLocation());
        };
        const DeclarationName identifier(&context_.index.context().Idents.get(name));
        bool isHidden = ofCaller_.contains(name) || (name != token.text && values_.contains(name));
        for (const DeclContext *scope = caller_.getDeclContext(); scope; scope = scope->getParent())
          isHidden |= scope->isFileContext() && llvm::any_of(scope->lookup(identifier), isLater);
        if (isHidden || directives.changesBetween(name, helper_.getBeginLoc(), call_.getEndLoc()))
          refuse("`", name, "` may mean something else there");
      }
  }

  std::string textOf(const Stmt &statement) const {
    const std::string text = context_.source.textOf(statement.getSourceRange());
    const std::vector<RawToken> tokens = rawTokensOf(text);
    if (tokens.empty())
      refuse("a macro holds several of its statements");
    editor_.requireSpan(statement.getSourceRange());
    std::string result;
    for (size_t position = 0; position < tokens.size(); ++position) {
      const RawToken &token = tokens[position];
      const std::string before = position > 0 ? tokens[position - 1].text : "";
      const std::string after = position + 1 < tokens.size() ? tokens[position + 1].text : "";
      result += token.isSpaced || (token.startsLine && position > 0) ? " " : "";
      const bool isMember = isOneOf(before, {".", "->"});
      if (const auto value = values_.find(token.text); value != values_.end() && !isMember) {
        if (before == "::" || isRedeclared(token.text))
          refuse("`", token.text, "` has two meanings in it");
        const auto whole = wholes_.find(token.text);
        const bool standsAlone =
            isOneOf(before, {",", "("}) && isOneOf(after, {",", ")"}) &&
            isa<CUDAKernelCallExpr>(statement) &&
            context_.index.directives().usesIn(statement.getSourceRange()).empty();
        result += standsAlone && whole != wholes_.end() && !whole->second.empty() ? whole->second
                                                                                  : value->second;
        continue;
      }
      if (token.isWord && !isMember)
        requireSameMeaning(token.text);
      result += token.text;
    }
    return isOneOf(tokens.back().text, {";", "}"}) && !isa<Expr>(statement) ? result : result + ";";
  }

  bool isRedeclared(const std::string &name) const {
    bool isFound = false;
    forEach<DeclStmt>(&body_, [&](const DeclStmt &group) {
      for (const Decl *declaration : group.decls())
        if (const auto *named = dyn_cast<NamedDecl>(declaration))
          isFound |= named->getNameAsString() == name;
    });
    return isFound;
  }

  const CallExpr &call_;
  const FunctionDecl &caller_, &helper_;
  const CompoundStmt &body_;
  const RewriteContext &context_;
  SourceEditor &editor_;
  /// "namespace" stands for a declaration that brings in other names.
  const std::set<std::string> ofCaller_, ofHelper_;
  /// What stands for each parameter: as an operand, and as a whole argument if that is shorter.
  std::map<std::string, std::string> values_, wholes_;
};

} // namespace

void inlineHostCall(const UnitIndex::Reference &call, const FunctionDecl &helper,
                    const RewriteContext &context, SourceEditor &editor) {
  Inlining(call, helper, context, editor).run();
}

} // namespace cuperf
