#include "Core/MathFunctions.h"
#include "Edit/Excerpt.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Summary/Precision.h"
#include "rewriters/RewriteContext.h"

#include <clang/Lex/Lexer.h>

#include <cfloat>
#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

bool has(const Expr &expression, BuiltinType::Kind kind) {
  return expression.getType()->isSpecificBuiltinType(kind);
}

/// Where a double becomes a float again, or is compared.
bool narrows(const Expr &expression) {
  if (const auto *compound = dyn_cast<CompoundAssignOperator>(&expression))
    return has(*compound, BuiltinType::Float) &&
           compound->getComputationLHSType()->isSpecificBuiltinType(BuiltinType::Double);
  if (const auto *test = dyn_cast<BinaryOperator>(&expression))
    return test->isComparisonOp() && has(*test->getLHS(), BuiltinType::Double);
  const auto *conversion = dyn_cast<CastExpr>(&expression);
  return conversion && conversion->getCastKind() == CK_FloatingCast &&
         has(*conversion, BuiltinType::Float) &&
         has(*conversion->getSubExpr(), BuiltinType::Double);
}

/// Whether the host cannot run the function, so that no result of host code changes with it.
bool isOnlyForDevice(const FunctionDecl &function) {
  const auto *outer = dyn_cast_or_null<FunctionDecl>(function.getParentFunctionOrMethod());
  const auto *device = function.getAttr<CUDADeviceAttr>();
  // The prelude's `__device__` brings a `host` attribute along.
  const auto isWritten = [&](const CUDAHostAttr *host) {
    return !host->getLocation().isMacroID() ||
           Lexer::getImmediateMacroName(host->getLocation(),
                                        function.getASTContext().getSourceManager(),
                                        function.getLangOpts()) != "__device__";
  };
  return isKernel(function) || (outer && isOnlyForDevice(*outer)) ||
         (device && !device->isImplicit() &&
          llvm::none_of(function.redecls(), [&](const Decl *each) {
            return llvm::any_of(each->specific_attrs<CUDAHostAttr>(), isWritten);
          }));
}

bool isTemplateParameter(const std::string &name, const FunctionDecl &kernel) {
  const FunctionTemplateDecl *generic = kernel.getPrimaryTemplate();
  return generic && llvm::any_of(*generic->getTemplateParameters(),
                                 [&](const NamedDecl *each) { return each->getName() == name; });
}

/// In another build, a constant may be an integer or several operands, and a float anything.
void requireOneBuild(const Dependencies &used, const FunctionDecl &kernel, bool allowsValues) {
  for (const Variation &variation : used.variations)
    if (variation.kind != Variation::Kind::Assertion &&
        (variation.kind != Variation::Kind::Value || !allowsValues) &&
        !isTemplateParameter(StringRef(variation.name).trim('`').str(), kernel))
      throw Refusal(variation.remark("where a float constant may be wrong"));
}

/// Makes the constants and calls of one expression single precision.
class Narrowing {
public:
  Narrowing(const RewriteContext &context, const Expr &site, const FunctionDecl &owner)
      : context_(context), source_(context.source), site_(site), owner_(owner) {
    for (const Stmt *operand : site.children())
      collect(*cast<Expr>(operand));
    chooseType();
  }

  void edit(SourceEditor &editor) const {
    for (const Expr *constant : constants_) {
      const auto *sign = dyn_cast<UnaryOperator>(constant);
      const Expr &digits = sign ? *sign->getSubExpr() : *constant;
      requireOwnText(*constant);
      if (type_ == "float" && isa<FloatingLiteral>(digits) && digits.getBeginLoc().isFileID())
        editor.wrap(digits.getSourceRange(), "", "f");
      else
        editor.wrap(constant->getSourceRange(), concat("static_cast<", type_, ">("), ")");
    }
  }

private:
  void requireOwnText(const Expr &operand) const {
    if (source_.sources().isMacroArgExpansion(operand.getBeginLoc()))
      context_.refuse(operand,
                      "this is an argument of a macro, which may use it in other ways too");
  }

  void collectCall(const CallExpr &call, bool mustStayFinite) {
    const std::string name(call.getDirectCallee() ? simpleName(*call.getDirectCallee()) : "");
    if (slowMathFunction(name).empty() &&
        !isOneOf(name, {"abs", "fabs", "fmin", "fmax", "min", "max", "floor", "ceil", "round",
                        "trunc", "rint", "copysign", "fma", "rsqrt"}))
      context_.refuse(call, context_.quote(call), " has no float form of the same name");
    if (mustStayFinite &&
        isOneOf(name, {"exp", "exp2", "exp10", "expm1", "sinh", "cosh", "tgamma"}))
      context_.refuse(call, context_.quote(call),
                      " may overflow a float where the result does not");
    // Only with floats for all its arguments does the name mean the float form.
    for (const Expr *argument : call.arguments())
      if (argument->IgnoreParenImpCasts()->getType()->isRealFloatingType())
        collect(*argument, true);
      else if (const auto *number = dyn_cast<IntegerLiteral>(argument->IgnoreParenImpCasts());
               number && number->getLocation().isFileID() &&
               number->getValue().isIntN(FLT_MANT_DIG))
        constants_.push_back(number);
      else
        context_.refuse(*argument, "a float may not hold ", context_.quote(*argument));
  }

  /// `mustStayFinite`: an infinity here would not simply give infinity or zero.
  void collect(const Expr &written, bool mustStayFinite = false) {
    const Expr &part = *written.IgnoreParenImpCasts();
    Expr::EvalResult folded;
    if (!has(part, BuiltinType::Double)) {
      if (has(part, BuiltinType::Float))
        floats_.push_back(&part);
    } else if (part.EvaluateAsRValue(folded, context_.index.context()) && folded.Val.isFloat()) {
      if (const double size = std::abs(folded.Val.getFloat().convertToDouble());
          size != 0 && std::isfinite(size) && (size < FLT_MIN || size > FLT_MAX))
        context_.refuse(part, context_.quote(part), " is out of the range of a float");
      // The parentheses may be part of a macro.
      constants_.push_back(part.getBeginLoc().isMacroID() ? written.IgnoreImpCasts() : &part);
    } else if (const auto *call = dyn_cast<CallExpr>(&part)) {
      collectCall(*call, mustStayFinite);
    } else {
      const auto *choice = dyn_cast<ConditionalOperator>(&part);
      const auto *pair = dyn_cast<BinaryOperator>(&part);
      const bool divides = pair && pair->getOpcode() == BO_Div;
      for (const Stmt *operand : part.children())
        if (!choice || operand != choice->getCond())
          collect(*cast<Expr>(operand), mustStayFinite || (divides && operand == pair->getLHS()));
    }
  }

  /// A type that is a name may be `double` in another build or instantiation, so the constants take
  /// it.
  void chooseType() {
    const Stmt *user = context_.index.parentOf(site_, owner_);
    if (const Expr *target = user ? targetOf(*user) : nullptr)
      floats_.push_back(target);
    const auto adopt = [&](const VarDecl &variable) {
      int depth = 0;
      for (const Type *type = variable.getType().getTypePtr();
           type->isPointerType() || type->isArrayType(); ++depth)
        type = type->isArrayType() ? type->getAsArrayTypeUnsafe()->getElementType().getTypePtr()
                                   : type->getPointeeType().getTypePtr();
      const Type *element =
          variable.getType()->getPointeeOrArrayElementType()->getBaseElementTypeUnsafe();
      if (!element->isSpecificBuiltinType(BuiltinType::Float))
        return;
      if (!variable.getType()->getContainedAutoType())
        adoptName(spelledTypeOf(variable, depth, source_).value_or("float"));
      else if (const Expr *value = variable.getInit(); value && !llvm::is_contained(floats_, value))
        floats_.push_back(value);
    };
    // An `auto` variable adds its initialiser.
    for (size_t done = 0; done < floats_.size();)
      forEach<Expr>(floats_[done++], [&](const Expr &part) {
        if (const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr)
          adopt(*variable);
        else if (const auto *member = dyn_cast<MemberExpr>(&part))
          adoptFromElsewhere(part, dyn_cast<FieldDecl>(member->getMemberDecl()));
        else if (const auto *call = dyn_cast<CallExpr>(&part))
          adoptFromElsewhere(part, call->getDirectCallee());
      });
    if (const auto *declarations = dyn_cast_or_null<DeclStmt>(user))
      for (const Decl *declaration : declarations->decls())
        if (const auto *variable = dyn_cast<VarDecl>(declaration))
          adopt(*variable);
    if (context_.dependencies().variations.empty())
      return;
    requireOneBuild(context_.dependencies(), context_.kernel, true);
    requireOneBuild(dependenciesOf(site_, owner_, context_.index), context_.kernel, false);
    for (const Expr *operand : floats_)
      requireOneBuild(dependenciesOf(*operand, owner_, context_.index), context_.kernel, false);
    if (context_.kernel.getPrimaryTemplate() && type_ != "float" &&
        !isTemplateParameter(type_, context_.kernel))
      context_.refuse(site_, "`", type_, "` may not hold the constants in another instantiation");
    requireKnownTypes(user);
  }

  bool isKnownType(SourceLocation type) const {
    return type.isValid() && isOneOf(source_.textOf(type), {"float", type_});
  }

  /// Where builds or instantiations differ, all around the expression must be `float` or `type_`.
  void requireKnownTypes(const Stmt *user) const {
    const auto require = [&](bool isPlain, const Stmt &part) {
      if (!isPlain)
        context_.refuse(part, "the type of ", context_.quote(part),
                        " may not be float in another build or instantiation");
    };
    const auto isPlain = [&](const Decl *declaration) {
      const auto *own = dyn_cast_or_null<DeclaratorDecl>(declaration);
      return own && (source_.isLibrary(*own) ||
                     own->getType()
                         .getNonReferenceType()
                         ->getPointeeOrArrayElementType()
                         ->isIntegralOrEnumerationType() ||
                     (isa<VarDecl>(own) && own->getType()->getContainedAutoType() &&
                      llvm::is_contained(floats_, cast<VarDecl>(own)->getInit())) ||
                     isKnownType(own->getTypeSpecStartLoc()));
    };
    const auto check = [&](const Expr &part) {
      if (const auto *name = dyn_cast<DeclRefExpr>(&part))
        require(isa<EnumConstantDecl, NonTypeTemplateParmDecl>(name->getDecl()) ||
                    isPlain(name->getDecl()),
                part);
      else if (const auto *member = dyn_cast<MemberExpr>(&part))
        require(isPlain(member->getMemberDecl()), part);
      else if (const auto *cast = dyn_cast<ExplicitCastExpr>(&part))
        require(cast->getType()->isIntegerType() ||
                    isKnownType(cast->getTypeInfoAsWritten()->getTypeLoc().getBeginLoc()),
                part);
    };
    for (const Expr *operand : floats_)
      forEach<Expr>(operand, check);
    if (const auto *cast = dyn_cast_or_null<ExplicitCastExpr>(user))
      check(*cast);
    check(site_);
    if (isa_and_nonnull<ReturnStmt>(user))
      require(isPlain(&owner_), site_);
    if (const auto *declarations = dyn_cast_or_null<DeclStmt>(user))
      require(llvm::all_of(declarations->decls(), isPlain), site_);
    if (const auto *call = dyn_cast_or_null<CallExpr>(user)) {
      forEach<Expr>(call, check);
      const FunctionDecl *callee = call->getDirectCallee();
      require(callee && call->getBeginLoc().isFileID() &&
                  llvm::all_of(callee->parameters(), isPlain),
              *call);
    }
    // Only these show the type that an implicit conversion leads to.
    require(!isa<ImplicitCastExpr>(site_) ||
                isa_and_nonnull<ExplicitCastExpr, ReturnStmt, DeclStmt, CallExpr>(user) ||
                (user && targetOf(*user)),
            site_);
  }

  void adoptName(const std::string &name) {
    if (name != "float" && type_ != "float" && type_ != name)
      context_.refuse(site_, "`", type_, "` and `", name,
                      "` may not both be float in another build");
    type_ = name != "float" ? name : type_;
  }

  /// For a member or a function's result, whose type is spelled in another scope.
  void adoptFromElsewhere(const Expr &use, const DeclaratorDecl *declaration) {
    const Type *element = use.getType()->getPointeeOrArrayElementType();
    if (!declaration || source_.isLibrary(*declaration) ||
        !element->isSpecificBuiltinType(BuiltinType::Float))
      return;
    const auto *alias = element->getAs<TypedefType>();
    if (alias && alias->getDecl()->getDeclContext()->getRedeclContext()->Encloses(&owner_) &&
        !alias->getDecl()->isCXXClassMember())
      adoptName(alias->getDecl()->getNameAsString());
  }

  const RewriteContext &context_;
  const SourceMap &source_;
  const Expr &site_;
  const FunctionDecl &owner_;
  std::vector<const Expr *> constants_, floats_;
  std::string type_ = "float";
};

/// A constant that takes a template's type would be cut off in an instantiation for integers.
void requireRealInstantiations(const RewriteContext &context, Attempt &attempt) {
  for (const RewriteContext &each : context.instantiations()) {
    const TemplateArgumentList *arguments = each.kernel.getTemplateSpecializationArgs();
    for (const TemplateArgument &argument :
         arguments ? arguments->asArray() : llvm::ArrayRef<TemplateArgument>()) {
      if (argument.getKind() != TemplateArgument::Type)
        continue;
      if (!argument.getAsType()->isRealFloatingType())
        throw Refusal(context.models.front().where, "`", fullName(each.kernel),
                      "` has a type that is neither float nor double");
      if (const auto unseen = callersOf(each.kernel, each.index, each.program).incomplete)
        attempt.assume("the kernel's types are float or double", *unseen);
    }
  }
}

void narrowAll(const RewriteContext &context, Attempt &attempt, const Location &finding) {
  const SourceMap &source = context.source;
  std::optional<Remark> obstacle;
  int count = 0;
  const Remark change{finding, "a float constant rounds differently"};
  if (context.allows(SafetyLevel::Approximate) || !context.allows(SafetyLevel::Assume))
    attempt.approximated = change;
  else
    attempt.assume("single precision is accurate enough", change);
  requireRealInstantiations(context, attempt);
  std::set<const FunctionDecl *> changed;
  forEachReachable(context.kernel, source, [&](const Stmt &part, const FunctionDecl &owner) {
    const auto *site = dyn_cast<Expr>(&part);
    if (!site || !narrows(*site) || !findPromotion(*site, source))
      return;
    try {
      if (&owner != &context.kernel &&
          (owner.isTemplateInstantiation() || !isOnlyForDevice(owner) ||
           source.locate(owner.getLocation()).file != context.models.front().where.file))
        context.refuse(*site,
                       "this function is a template, is host code too, or is in another file");
      const auto *body = dyn_cast<CompoundStmt>(owner.getBody());
      if (!body || !source.contains(body->getSourceRange(), site->getExprLoc()))
        context.refuse(*site, "this is a default value or an initialiser, not a function's body");
      const Narrowing narrowing(context, *site, owner);
      SourceEditor trial(source);
      narrowing.edit(trial);
      if (trial.edits().empty())
        context.refuse(*site, "no constant makes this expression a double");
      narrowing.edit(attempt.editor);
      if (changed.insert(&owner).second)
        attempt.editor.insertLines(
            *body->body_front(),
            attempt.comments(
                "The constants are floats, so that the arithmetic stays in single precision."));
      ++count;
    } catch (const Refusal &refusal) {
      obstacle = obstacle.value_or(refusal.reason);
    }
  });
  if (count == 0)
    throw Refusal(
        obstacle.value_or(Remark{finding, "the expression is not part of the kernel's own code"}));
  attempt.summary = concat("compute ", counted(count, "expression"), " in single precision");
}

void run(RewriteContext &context) {
  // An instantiation for double has nothing to change, and goes along with that for float.
  for (const RewriteContext &instantiation : context.instantiations())
    for (const KernelModel &model : instantiation.models)
      if (!model.doublePromotions.empty()) {
        const Location &finding = model.doublePromotions.front().where;
        return context.attempt(model.where, finding, [&](Attempt &attempt) {
          narrowAll(instantiation, attempt, finding);
        });
      }
}

const Registered<Rewriter> rewriter{{
    "float-literals",
    "cuda-double-promotion",
    "Makes the constants of float expressions floats, so that they are not computed in double "
    "precision.",
    R"(A literal gets the suffix `f`. A macro, a named constant and a constant subexpression such as `1.0 / 3.0`
get a cast, as does the 3 in `pow(x, 3)`. Where the variables' type is a typedef, a macro or a
template parameter, the cast is to that name, so that double keeps its precision. Results change in their last bits,
and more where terms cancel or leave the range of a float, so it needs `--allow approximate` or `--allow assume`.

It covers the kernel and the device functions of its file that are not templates. It leaves an expression
alone if a constant is out of the range of a float, or is inside a macro. It does so too if the expression
depends on `-D` or an `#if`, or any type or code of the kernel does. In a template, or a kernel with any value that
depends on them, all types of the expression and of its target must be `float` or have one name.)",
    R"(// cuda-rewrite --allow approximate
__global__ void damp(float *x) {
  x[threadIdx.x] = x[threadIdx.x] * 0.9 + 0.1;
})",
    23,
    nullptr,
    run,
    {},
    [](const KernelModel &model) { return !model.doublePromotions.empty(); },
}};

} // namespace
} // namespace cuperf
