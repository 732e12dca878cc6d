#include "Core/GeneratedCode.h"
#include "IR/Query.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "Lower/Lowering.h"

#include <clang/AST/DeclTemplate.h>

using namespace clang;

namespace cuperf::lower {
namespace {

std::string withoutTemplateArguments(const FunctionDecl &function) {
  std::string name;
  llvm::raw_string_ostream stream(name);
  PrintingPolicy policy = function.getASTContext().getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  function.printQualifiedName(stream, policy);
  return name;
}

bool copiesBits(const CXXMethodDecl &method, const SourceMap &source) {
  const auto *constructor = dyn_cast<CXXConstructorDecl>(&method);
  const bool copies = constructor
                          ? constructor->isCopyOrMoveConstructor()
                          : method.isCopyAssignmentOperator() || method.isMoveAssignmentOperator();
  // `__half2` and its kin spell out what a trivial copy does.
  return copies && (method.isTrivial() || (source.isPlatform(method.getLocation()) &&
                                           simpleName(*method.getParent()).starts_with("__")));
}

/// As in `this_grid().thread_rank`.
bool isOfCurrentGroup(const Expr &named, const SourceMap &source) {
  const auto *member = dyn_cast<MemberExpr>(&named);
  const auto *call =
      member ? dyn_cast<CallExpr>(member->getBase()->IgnoreUnlessSpelledInSource()) : nullptr;
  const FunctionDecl *maker = call ? call->getDirectCallee() : nullptr;
  return maker && call->getNumArgs() == 0 && isLibraryFunction(*maker, source) &&
         isOneOf(simpleName(*maker), {"this_grid", "this_thread_block"});
}

/// For a library's other name for an atomic, such as PyTorch's `gpuAtomicAdd`.
const FunctionDecl *atomicBehind(const FunctionDecl &function, const SourceMap &source) {
  const auto *body = dyn_cast_or_null<CompoundStmt>(function.getBody());
  if (!source.isLibrary(function) || isa<CXXMethodDecl>(function) || !body || body->size() != 1)
    return nullptr;
  const auto *exit = dyn_cast<ReturnStmt>(body->body_front());
  const auto *call = dyn_cast_or_null<CallExpr>(exit ? exit->getRetValue() : body->body_front());
  const FunctionDecl *inner = call ? call->getDirectCallee() : nullptr;
  if (!inner || inner->getCanonicalDecl() == function.getCanonicalDecl() ||
      !llvm::equal(call->arguments(), function.getDefinition()->parameters(),
                   [](const Expr *argument, const ParmVarDecl *parameter) {
                     return variableOf(argument) == parameter &&
                            parameter->getASTContext().hasSameUnqualifiedType(argument->getType(),
                                                                              parameter->getType());
                   }))
    return nullptr;
  if (isLibraryFunction(*inner, source))
    return roleOf(*inner) == LibraryRole::Atomic ? inner : nullptr;
  return source.sources().isBeforeInTranslationUnit(inner->getEndLoc(), body->getBeginLoc()) &&
                 inner->isThisDeclarationADefinition()
             ? atomicBehind(*inner, source)
             : nullptr;
}

Ref linearOf(ir::Builtin index, ir::Builtin size, const ir::Type &type) {
  const auto at = [&](ir::Builtin builtin, int axis) {
    return ir::convert(ir::coordinate(builtin, axis), type);
  };
  return (at(index, 2) * at(size, 1) + at(index, 1)) * at(size, 0) + at(index, 0);
}

Ref volumeOf(ir::Builtin size, const ir::Type &type) {
  return ir::convert(ir::coordinate(size, 0), type) * ir::coordinate(size, 1) *
         ir::coordinate(size, 2);
}

} // namespace

Ref Lowering::call(const CallExpr &written) {
  const FunctionDecl *callee = written.getDirectCallee();
  const auto *method = dyn_cast_or_null<CXXMethodDecl>(callee);
  if (!callee || isa<CUDAKernelCallExpr>(written) || (method && method->isVirtual()) ||
      isa<CXXDestructorDecl>(callee))
    return opaque(written);
  if (const Ref query = tensorQuery(written))
    return placed(*query, written);
  if (const Ref element = tensorElement(written))
    return element;
  const Expr &named = *written.getCallee()->IgnoreParenImpCasts();
  const auto *reference = dyn_cast<DeclRefExpr>(&named);
  // The object through which a static member is called is evaluated, but is no operand.
  if (!isa<CXXMemberCallExpr>(written) && named.HasSideEffects(ast_) &&
      !isOfCurrentGroup(named, source_))
    return opaque(written);
  Node node{.type = typeOf(written.getType()),
            .name = reference && reference->hasExplicitTemplateArgs()
                        ? fullName(*callee)
                        : withoutTemplateArguments(*callee),
            .givesPlace = written.isGLValue(),
            .isHidden = method && method->getAccess() != AS_public};
  if (const auto *operation = dyn_cast<CXXOperatorCallExpr>(&written)) {
    node.syntax = ir::Syntax::Operator;
    node.name = getOperatorSpelling(operation->getOperator());
  } else if (const auto *ofObject = dyn_cast<CXXMemberCallExpr>(&written)) {
    const auto *access = dyn_cast<MemberExpr>(&named);
    if (!access)
      return opaque(written);
    node.syntax = ir::Syntax::Method;
    node.name = callee->getNameAsString();
    node.isImplicit = isa<CXXConversionDecl>(callee) && access->getMemberLoc().isInvalid();
    node.isHidden |= access->hasExplicitTemplateArgs();
    const Ref object = bound(*ofObject->getImplicitObjectArgument());
    node.operands.push_back(access->isArrow() ? unplaced(ir::dereference(object)) : object);
  } else if (const std::string_view text = textOf(named.getSourceRange());
             reference && !text.empty()) {
    node.name = text;
  } else if (!isInKernel() && callee->getDeclContext()->getRedeclContext()->isFileContext() &&
             !node.name.starts_with("__")) {
    node.name = "::" + node.name;
  }
  // Their arguments name the line and the function, which a copy does not keep.
  const bool isLibrary = isLibraryFunction(*callee, source_);
  const bool reportsPlace = isLibrary && simpleName(*callee).starts_with("__assert");
  const bool assigns = method && copiesBits(*method, source_);
  for (const Expr *argument : written.arguments())
    if (!reportsPlace && !(isLibrary && isa<CXXDefaultArgExpr>(argument)))
      node.operands.push_back(assigns ? expression(*argument) : bound(*argument));
  if (reportsPlace)
    node.name.clear();
  if (assigns && node.operands.size() == 2)
    return store(node.operand(0), "=", loaded(node.operand(1)), written);
  if (method && lambdas_.contains(method->getParent()) && node.name == "()") {
    node.kind = Kind::Invoke;
    return placed(std::move(node), written);
  }
  return finishCall(std::move(node), *callee, written);
}

Ref Lowering::construction(const CXXConstructExpr &written) {
  const CXXConstructorDecl &constructor = *written.getConstructor();
  const ir::Type type = ir::withConst(typeOf(written.getType()), false);
  if (copiesBits(constructor, source_))
    return value(*written.getArg(0));
  if (constructor.isTrivial())
    return placed(*ir::zeroOf(type), written);
  if (type->isArray() && !innermost(type)->isPlain)
    return opaque(written);
  // In `T x(a, b)` the text is the declaration's.
  Node node{.type = type,
            .syntax = ir::Syntax::Construction,
            .isImplicit = !isa<CXXTemporaryObjectExpr>(written),
            .isHidden = constructor.getAccess() != AS_public};
  for (const Expr *argument : written.arguments())
    if (!isLibraryFunction(constructor, source_) || !isa<CXXDefaultArgExpr>(argument))
      node.operands.push_back(bound(*argument));
  return finishCall(std::move(node), constructor, written);
}

Ref Lowering::finishCall(Node call, const FunctionDecl &callee, const Expr &written) {
  if (isLibraryFunction(callee, source_))
    return libraryCall(std::move(call), callee, written);
  if (const FunctionDecl *atomic = atomicBehind(callee, source_))
    return libraryCall(std::move(call), *atomic, written);
  const FunctionDecl *definition = callee.getDefinition();
  call.identity = !callee.getParentFunctionOrMethod() ? linkName(callee) : callee.getNameAsString();
  // The name of a lambda's type has its line, which edits move.
  for (size_t at = 0; (at = call.identity.find("(lambda at ", at)) != std::string::npos; ++at)
    call.identity.replace(at, call.identity.find(')', at) - at, "(lambda");
  if (definition && definition->hasBody() && !definition->isInvalidDecl())
    call.callee = functionOf(*definition);
  if (call.callee && call.callee->parameters.size() != call.operands.size())
    call.callee = nullptr;
  call.kind = call.callee ? Kind::Call : Kind::Opaque;
  call.effects = call.callee ? ir::kNoEffect : effects_.ofCall(callee);
  return placed(std::move(call), written);
}

Ref Lowering::libraryCall(Node call, const FunctionDecl &callee, const Expr &written) {
  const StringRef name = simpleName(callee);
  const StringRef space = topNamespace(callee);
  if ((space == "std" && isOneOf(name, {"move", "forward"}) && call.operands.size() == 1))
    return call.operand(0);
  if (space.empty() && name == "__ldg" && call.operand(0)->type->isPointer()) {
    const Ref element = ir::make(
        {.kind = Kind::Element, .type = call.operand(0)->type->element, .operands = call.operands});
    return placed({.kind = Kind::Load,
                   .type = ir::withConst(element->type, false),
                   .name = "__ldg",
                   .operands = {unplaced(element)}},
                  written);
  }
  if (const Ref answer = space == "cooperative_groups" && !written.HasSideEffects(ast_, false)
                             ? groupQuery(callee, call.type)
                             : nullptr)
    return placed(*unplaced(answer), written);
  const LibraryRole role = roleOf(callee);
  call.identity =
      callee.isTemplateInstantiation() && !space.empty() && space != StringRef(kGeneratedNamespace)
          ? fullName(callee)
          : withoutTemplateArguments(callee);
  call.effects = effects_.ofCall(callee);
  const bool isPure = call.effects == ir::kNoEffect &&
                      (role == LibraryRole::Pure || (call.operands.empty() && !call.givesPlace &&
                                                     !call.type->isVoid() && callee.isConstexpr()));
  call.kind = isPure                              ? Kind::Intrinsic
              : role == LibraryRole::Atomic       ? Kind::Atomic
              : role == LibraryRole::BlockBarrier ? Kind::Barrier
              : role == LibraryRole::WarpLevel && space.empty() &&
                      !(call.effects & ir::kBlockBarrier) && !name.starts_with("__match_all")
                  ? Kind::Collective
                  : Kind::Opaque;
  for (const auto [position, operand] : llvm::enumerate(call.operands)) {
    const auto *method = dyn_cast<CXXMethodDecl>(&callee);
    const bool isObject =
        method && method->isInstance() && !isa<CXXConstructorDecl>(method) && position == 0;
    const size_t number =
        position - (method && !isa<CXXConstructorDecl>(method) && method->isInstance() ? 1 : 0);
    const QualType parameter = isObject || number >= callee.getNumParams()
                                   ? QualType()
                                   : callee.getParamDecl(number)->getType();
    const bool onlyReads =
        isObject ? method->isConst()
                 : parameter.isNull() || parameter.getNonReferenceType().isConstQualified();
    if (call.is(Kind::Intrinsic) || (onlyReads && !call.givesPlace && !operand->type->isArray()))
      operand = loaded(operand);
  }
  if (call.is(Kind::Intrinsic)) {
    call.givesPlace = false;
    call.type = ir::withConst(call.type, false);
    if (call.operands.size() == 1 && isa<CXXConversionDecl, CXXConstructorDecl>(callee) &&
        (call.isImplicit || call.syntax == ir::Syntax::Construction))
      return placed({.kind = Kind::Convert,
                     .type = call.type,
                     .operands = call.operands,
                     .isImplicit = call.isImplicit},
                    written);
  }
  return placed(std::move(call), written);
}

/// What a block or the grid says of itself, in coordinates; or null.
Ref Lowering::groupQuery(const FunctionDecl &callee, const ir::Type &type) {
  using enum ir::Builtin;
  const auto *method = dyn_cast<CXXMethodDecl>(&callee);
  const StringRef group = method ? simpleName(*method->getParent()) : "";
  const StringRef name = simpleName(callee);
  if (group != "thread_block" && group != "grid_group")
    return nullptr;
  const bool isBlock = group == "thread_block";
  if (name == "thread_rank")
    return isBlock ? linearOf(ThreadIdx, BlockDim, type)
                   : linearOf(BlockIdx, GridDim, type) * volumeOf(BlockDim, type) +
                         linearOf(ThreadIdx, BlockDim, type);
  if (name == "size" || name == "num_threads")
    return isBlock ? volumeOf(BlockDim, type) : volumeOf(GridDim, type) * volumeOf(BlockDim, type);
  if (!isBlock || !isOneOf(name, {"thread_index", "group_index", "group_dim", "dim_threads"}))
    return nullptr;
  const ir::Builtin builtin = name == "thread_index"  ? ThreadIdx
                              : name == "group_index" ? BlockIdx
                                                      : BlockDim;
  return ir::make({.kind = Kind::Aggregate,
                   .type = type,
                   .operands = {ir::coordinate(builtin, 0), ir::coordinate(builtin, 1),
                                ir::coordinate(builtin, 2)}});
}

/// Its body names the captured variables themselves, so a copy must be as good as a reference.
Ref Lowering::lambda(const LambdaExpr &written) {
  const FunctionDecl *function = written.getCallOperator();
  if (const FunctionTemplateDecl *generic = function->getDescribedFunctionTemplate())
    function =
        llvm::hasSingleElement(generic->specializations()) ? *generic->spec_begin() : nullptr;
  const bool isFaithful = llvm::all_of(written.captures(), [&](const LambdaCapture &capture) {
    const auto *variable =
        capture.capturesVariable() ? dyn_cast<VarDecl>(capture.getCapturedVar()) : nullptr;
    if (capture.getCaptureKind() != LCK_ByCopy)
      return capture.getCaptureKind() == LCK_This || (variable && !variable->isInitCapture());
    const CXXRecordDecl *record =
        variable ? ast_.getBaseElementType(variable->getType())->getAsCXXRecordDecl() : nullptr;
    return variable && !variable->isInitCapture() && !written.isMutable() &&
           !variable->getType()->isReferenceType() &&
           (!record || (!record->hasNonTrivialCopyConstructor() && !record->hasMutableFields()) ||
            source_.isPlatform(record->getLocation())) &&
           !changeOf(*variable, *frame_->function.getBody(), index_);
  });
  // One that is returned outlives the variables, which the next call gives other values.
  const auto *maker = dyn_cast<FunctionDecl>(written.getLambdaClass()->getDeclContext());
  const bool mayLeave =
      maker && maker->getReturnType()->isRecordType() && written.capture_size() > 0;
  if (!function || !function->hasBody() || !isFaithful || mayLeave)
    return opaque(written);
  lambdas_.insert(written.getLambdaClass());
  const size_t outer = frame_->scope.size();
  Node node = ir::copyOf(ir::lambda({}, nullptr));
  for (const ParmVarDecl *parameter : function->parameters())
    node.parameters.push_back(declare(*parameter));
  node.operands = {statement(function->getBody())};
  if (const QualType result = function->getReturnType(); !result->isVoidType())
    node.variable = std::make_shared<const ir::Variable>(
        ir::Variable{.type = typeOf(result), .isReference = result->isReferenceType()});
  frame_->scope.resize(outer);
  return placed(std::move(node), written);
}

} // namespace cuperf::lower
