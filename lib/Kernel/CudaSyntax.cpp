#include "Kernel/CudaSyntax.h"

#include <clang/AST/Attr.h>
#include <clang/AST/QualTypeNames.h>

using namespace clang;

namespace cuperf {
namespace {

const AnnotateAttr *annotation(const Decl &declaration, StringRef text) {
  for (const AnnotateAttr *attribute : declaration.specific_attrs<AnnotateAttr>())
    if (attribute->getAnnotation() == text)
      return attribute;
  return nullptr;
}

} // namespace

void walk(const Stmt *root, llvm::function_ref<bool(const Stmt &)> visit) {
  if (!root || !visit(*root))
    return;
  if (const auto *property = dyn_cast<PseudoObjectExpr>(root))
    return walk(property->getSyntacticForm(), visit);
  if (const auto *argument = dyn_cast<CXXDefaultArgExpr>(root))
    return walk(argument->getExpr(), visit);
  if (const auto *initializer = dyn_cast<CXXDefaultInitExpr>(root))
    return walk(initializer->getExpr(), visit);
  if (const auto *opaque = dyn_cast<OpaqueValueExpr>(root))
    return walk(opaque->getSourceExpr(), visit);
  for (const Stmt *child : root->children())
    walk(child, visit);
}

std::string excerptOf(const Stmt &code, const SourceMap &source) {
  constexpr size_t kMaxLength = 60;
  std::string text = source.textOf(code.getSourceRange());
  std::ranges::replace_if(text, [](char c) { return c == '\n' || c == '\r' || c == '\t'; }, ' ');
  text = join(split(text, ' '), " ");
  return text.size() <= kMaxLength ? text : text.substr(0, kMaxLength - 3) + "...";
}

bool isKernel(const FunctionDecl &function) { return function.hasAttr<CUDAGlobalAttr>(); }

std::optional<Space> spaceOf(const VarDecl &variable) {
  if (!variable.hasAttrs())
    return std::nullopt;
  if (variable.hasAttr<CUDASharedAttr>() || annotation(variable, "shared"))
    return Space::Shared;
  // Clang marks constexpr variables as constant memory by itself, but they are folded away.
  if (const auto *constant = variable.getAttr<CUDAConstantAttr>();
      constant && !constant->isImplicit())
    return Space::Constant;
  if (const auto *device = variable.getAttr<CUDADeviceAttr>();
      device && !device->isImplicit() &&
      !(variable.getType().isConstQualified() && variable.getType()->isScalarType()))
    return Space::Global;
  return std::nullopt;
}

StringRef simpleName(const NamedDecl &declaration) {
  return declaration.getIdentifier() ? declaration.getName() : StringRef();
}

StringRef topNamespace(const Decl &declaration) {
  StringRef name;
  for (const DeclContext *scope = declaration.getDeclContext(); scope; scope = scope->getParent())
    if (const auto *space = dyn_cast<NamespaceDecl>(scope))
      name = space->getName();
  return name;
}

std::string fullName(const FunctionDecl &function) {
  std::string name;
  llvm::raw_string_ostream stream(name);
  PrintingPolicy policy = function.getASTContext().getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  policy.AnonymousTagLocations = false;
  function.getNameForDiagnostic(stream, policy, true);
  return name;
}

std::string qualifiedNameOf(QualType type, const ASTContext &context) {
  PrintingPolicy policy = context.getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  return TypeName::getFullyQualifiedName(type.getCanonicalType(), context, policy, true);
}

std::string linkName(const FunctionDecl &function) {
  return function.isExternC()
             ? function.getNameAsString()
             : fullName(function) + " " + function.getType().getCanonicalType().getAsString();
}

const VarDecl *variableOf(const Expr *expression) {
  const auto *reference =
      dyn_cast_or_null<DeclRefExpr>(expression ? expression->IgnoreParenImpCasts() : nullptr);
  return reference ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
}

const VarDecl *rootVariableOf(const Expr *expression) {
  expression = expression->IgnoreParenCasts();
  if (const auto *subscript = dyn_cast<ArraySubscriptExpr>(expression))
    return rootVariableOf(subscript->getBase());
  if (const auto *member = dyn_cast<MemberExpr>(expression))
    return rootVariableOf(member->getBase());
  if (const auto *unary = dyn_cast<UnaryOperator>(expression))
    return rootVariableOf(unary->getSubExpr());
  if (const auto *sum = dyn_cast<BinaryOperator>(expression); sum && sum->isAdditiveOp())
    return rootVariableOf(sum->getRHS()->getType()->isPointerType() ? sum->getRHS()
                                                                    : sum->getLHS());
  return variableOf(expression);
}

const Expr *targetOf(const Stmt &statement) {
  if (const auto *binary = dyn_cast<BinaryOperator>(&statement); binary && binary->isAssignmentOp())
    return binary->getLHS();
  if (const auto *unary = dyn_cast<UnaryOperator>(&statement);
      unary && unary->isIncrementDecrementOp())
    return unary->getSubExpr();
  if (const auto *call = dyn_cast<CXXOperatorCallExpr>(&statement); call && call->isAssignmentOp())
    return call->getArg(0);
  return nullptr;
}

std::optional<int64_t> constantOf(const Expr *expression, const ASTContext &context) {
  Expr::EvalResult result;
  if (!expression || expression->isValueDependent() || expression->containsErrors() ||
      !expression->EvaluateAsInt(result, context))
    return std::nullopt;
  return result.Val.getInt().extOrTrunc(64).getSExtValue();
}

const Expr *selectorOf(const Expr &condition, const ASTContext &context) {
  const auto *test = dyn_cast<BinaryOperator>(condition.IgnoreParens());
  return test && test->getOpcode() == BO_EQ && constantOf(test->getRHS(), context) ? test->getLHS()
                                                                                   : nullptr;
}

int64_t sizeOf(QualType type, const ASTContext &context) {
  if (type->isReferenceType())
    return sizeOf(context.VoidPtrTy, context);
  if (type->isDependentType() || type->isIncompleteType() || type->isFunctionType() ||
      type->isPlaceholderType() || type->isUndeducedType() || type->containsErrors() ||
      !type->isConstantSizeType())
    return 0;
  const RecordDecl *record = context.getBaseElementType(type)->getAsRecordDecl();
  return record && record->isInvalidDecl() ? 0 : context.getTypeSizeInChars(type).getQuantity();
}

std::optional<Builtin> builtinOf(const ValueDecl &declaration) {
  constexpr StringRef kNames[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
  const auto *found = llvm::find(kNames, simpleName(declaration));
  if (found == std::end(kNames) ||
      !declaration.getDeclContext()->getRedeclContext()->isTranslationUnit())
    return std::nullopt;
  return static_cast<Builtin>(found - kNames);
}

std::optional<Coordinate> coordinateOf(const Stmt &statement) {
  const Expr *base = nullptr;
  StringRef axis;
  SourceLocation token;
  if (const auto *member = dyn_cast<MemberExpr>(&statement)) {
    std::tie(base, axis, token) =
        std::tuple(member->getBase(), simpleName(*member->getMemberDecl()), member->getMemberLoc());
  } else if (const auto *pseudo = dyn_cast<PseudoObjectExpr>(&statement)) {
    if (const auto *property =
            dyn_cast<MSPropertyRefExpr>(pseudo->getSyntacticForm()->IgnoreParens()))
      std::tie(base, axis, token) =
          std::tuple(property->getBaseExpr(), property->getPropertyDecl()->getName(),
                     property->getMemberLoc());
  }
  if (const auto *opaque = dyn_cast_or_null<OpaqueValueExpr>(base))
    base = opaque->getSourceExpr();
  const VarDecl *variable = variableOf(base);
  const auto builtin = variable ? builtinOf(*variable) : std::nullopt;
  if (!builtin || !isOneOf(axis, {"x", "y", "z"}))
    return std::nullopt;
  return Coordinate{*builtin, axis[0] - 'x', token};
}

std::vector<const Expr *> launchBoundsArgumentsOf(const FunctionDecl &kernel) {
  std::vector<const Expr *> arguments;
  if (const auto *bounds = kernel.getAttr<CUDALaunchBoundsAttr>())
    arguments = {bounds->getMaxThreads(), bounds->getMinBlocks()};
  else if (const AnnotateAttr *bounds = annotation(kernel, "launch_bounds"))
    arguments.assign(bounds->args_begin(), bounds->args_end());
  return arguments;
}

std::vector<int64_t> launchBoundsOf(const FunctionDecl &kernel) {
  std::vector<int64_t> values;
  for (const Expr *argument : launchBoundsArgumentsOf(kernel))
    if (const auto value = constantOf(argument, kernel.getASTContext()))
      values.push_back(*value);
  return values;
}

} // namespace cuperf
