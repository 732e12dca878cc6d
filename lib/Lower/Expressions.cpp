#include "IR/Query.h"
#include "Lower/Lowering.h"

#include <clang/AST/DynamicRecursiveASTVisitor.h>
#include <clang/AST/RecordLayout.h>
#include <clang/Lex/Lexer.h>
#include <llvm/ADT/SmallString.h>
#include <llvm/Support/SaveAndRestore.h>

using namespace clang;

namespace cuperf::lower {
namespace {

/// Every pass recurses over the tree, so deeper expressions stay opaque.
constexpr int kMaxDepth = 200;

/// What the expression only wraps, or null.
const Expr *unwrapped(const Expr &written) {
  if (const auto *full = dyn_cast<FullExpr>(&written))
    return full->getSubExpr();
  if (const auto *temporary = dyn_cast<MaterializeTemporaryExpr>(&written))
    return temporary->getSubExpr();
  if (const auto *argument = dyn_cast<CXXDefaultArgExpr>(&written))
    return argument->getExpr();
  if (const auto *initializer = dyn_cast<CXXDefaultInitExpr>(&written))
    return initializer->getExpr();
  if (const auto *argument = dyn_cast<SubstNonTypeTemplateParmExpr>(&written))
    return argument->getReplacement();
  const auto *list = dyn_cast<InitListExpr>(&written);
  return list && list->isTransparent() ? list->getInit(0) : nullptr;
}

/// Whether a member of the class has the name of a field of the base, or of that one's bases.
bool hidesFieldOf(const CXXRecordDecl &derived, const CXXRecordDecl &base) {
  const auto isHidden = [&](const Decl *member) {
    return isa<FieldDecl, IndirectFieldDecl>(member) && cast<NamedDecl>(member)->getIdentifier() &&
           !derived.lookup(cast<NamedDecl>(member)->getDeclName()).empty();
  };
  return llvm::any_of(base.decls(), isHidden) ||
         llvm::any_of(base.bases(), [&](const CXXBaseSpecifier &further) {
           return hidesFieldOf(derived, *further.getType()->getAsCXXRecordDecl());
         });
}

/// Whether a constant's text names what a function declares, and so means nothing to the launcher.
bool needsLocalName(const Expr &constant) {
  struct Search : DynamicRecursiveASTVisitor {
    static bool isLocal(const Decl *named) { return named->getParentFunctionOrMethod(); }
    bool VisitDeclRefExpr(DeclRefExpr *use) override {
      return !isLocal(use->getFoundDecl()) || isa<ParmVarDecl>(use->getDecl());
    }
    bool VisitTypedefType(TypedefType *type) override { return !isLocal(type->getDecl()); }
    bool VisitTagType(TagType *type) override { return !isLocal(type->getDecl()); }
    bool TraverseNestedNameSpecifierLoc(NestedNameSpecifierLoc scope) override {
      const NestedNameSpecifier name = scope.getNestedNameSpecifier();
      return (name.getKind() != NestedNameSpecifier::Kind::Namespace ||
              !isLocal(name.getAsNamespaceAndPrefix().Namespace)) &&
             DynamicRecursiveASTVisitor::TraverseNestedNameSpecifierLoc(scope);
    }
  };
  return !Search().TraverseStmt(const_cast<Expr *>(&constant));
}

/// Whether a member's default names another member, as `end = begin + 1` does.
bool namesOwnObject(const Expr *part) {
  bool found = false;
  if (isa<CXXDefaultInitExpr>(part))
    forEach<CXXThisExpr>(part, [&](const CXXThisExpr &) { found = true; });
  return found;
}

} // namespace

Ref Lowering::loaded(const Ref &place) {
  if (place->is(Kind::Select) && place->givesPlace) {
    Node choice = *place;
    choice.givesPlace = false;
    choice.type = ir::withConst(choice.type, false);
    choice.operands = {place->operand(0), loaded(place->operand(1)), loaded(place->operand(2))};
    return ir::make(std::move(choice));
  }
  return unplaced(ir::valueOf(place));
}

Ref Lowering::bound(const Expr &written) {
  const Ref result = expression(written);
  // In C++ an assignment gives its target, and in the IR only a value.
  const bool losesPlace =
      written.isGLValue() && written.IgnoreParenImpCasts()->isGLValue() &&
      (result->is(Kind::Store) || result->is(Kind::Binary, ",") ||
       (result->is(Kind::Select) && !result->givesPlace && !ir::isPure(result)));
  return losesPlace ? opaque(written) : result;
}

Ref Lowering::expression(const Expr &written) {
  const llvm::SaveAndRestore deeper(depth_, depth_ + 1);
  if (depth_ > kMaxDepth || written.containsErrors() || written.isInstantiationDependent())
    return opaque(written);
  if (const auto *parentheses = dyn_cast<ParenExpr>(&written)) {
    Ref inner = expression(*parentheses->getSubExpr());
    ir::Source source = frame_->text.sourceOf(written.getSourceRange());
    if (!written.getBeginLoc().isMacroID() || source.text.empty() || source.text.starts_with('('))
      return inner;
    // A macro's use stands for what is in its parentheses, unless that has a text of its own.
    source.isAtom = true;
    return inner->source && !inner->source->text.empty() ? inner
                                                         : placed(*inner, std::move(source));
  }
  if (Ref constant = leaf(written))
    return constant;
  if (const Expr *inner = unwrapped(written))
    return expression(*inner);
  if (const auto coordinate = coordinateOf(written))
    return placed(*ir::coordinate(static_cast<ir::Builtin>(coordinate->builtin), coordinate->axis),
                  written);
  const ir::Type type = typeOf(written.getType());
  if (const auto *reference = dyn_cast<DeclRefExpr>(&written))
    return name(*reference->getDecl(), written);
  if (const auto *conversion = dyn_cast<CastExpr>(&written))
    return cast(*conversion);
  if (const auto *operation = dyn_cast<UnaryOperator>(&written))
    return unary(*operation);
  if (const auto *operation = dyn_cast<BinaryOperator>(&written))
    return binary(*operation);
  if (const auto *access = dyn_cast<MemberExpr>(&written))
    return member(*access);
  if (const auto *invocation = dyn_cast<CallExpr>(&written))
    return call(*invocation);
  if (const auto *made = dyn_cast<CXXConstructExpr>(&written))
    return construction(*made);
  if (const auto *closure = dyn_cast<LambdaExpr>(&written))
    return lambda(*closure);
  if (const auto *list = dyn_cast<InitListExpr>(&written))
    return aggregate(*list);
  if (isa<CXXScalarValueInitExpr, ImplicitValueInitExpr>(written))
    return placed(*ir::zeroOf(type), written);
  if (isa<CXXThisExpr>(written) && frame_->self)
    return unplaced(ir::addressOf(frame_->self));
  if (const auto *choice = dyn_cast<ConditionalOperator>(&written)) {
    Node select{.kind = Kind::Select,
                .type = type,
                .operands = {value(*choice->getCond()), expression(*choice->getTrueExpr()),
                             expression(*choice->getFalseExpr())}};
    select.givesPlace = select.operand(1)->isPlace() && select.operand(2)->isPlace();
    for (Ref &arm : select.operands)
      arm = select.givesPlace ? arm : loaded(arm);
    return placed(std::move(select), written);
  }
  if (const auto *subscript = dyn_cast<ArraySubscriptExpr>(&written);
      subscript && subscript->getBase()->getType()->isPointerType()) {
    Ref base = value(*subscript->getBase());
    if (base->is(Kind::Convert) && base->isImplicit && base->operand(0)->type->isArray())
      base = base->operand(0);
    return placed({.kind = Kind::Element,
                   .type = base->type->element,
                   .operands = {base, value(*subscript->getIdx())}},
                  written);
  }
  return opaque(written);
}

/// A constant that is not made of others; or null.
Ref Lowering::leaf(const Expr &written) {
  Node literal{.kind = Kind::Literal};
  if (const auto *real = dyn_cast<FloatingLiteral>(&written)) {
    llvm::SmallString<32> digits;
    real->getValue().toString(digits, 0, 0, false);
    literal.name = concat(digits.c_str(),
                          real->getValue().getSizeInBits(real->getSemantics()) == 32 ? "f" : "");
    literal.identity = literal.name;
    // A template's argument has no token.
    if (const SourceLocation token = source_.sources().getSpellingLoc(real->getLocation());
        token.isValid() && !source_.isLibrary(token))
      literal.name = source_.textOf(token);
  } else if (const auto *string = dyn_cast<StringLiteral>(&written)) {
    llvm::raw_string_ostream stream(literal.name);
    string->outputString(stream);
    literal.identity = literal.name;
  } else if (isa<CXXNullPtrLiteralExpr, GNUNullExpr>(written)) {
    literal.identity = literal.name = "nullptr";
  } else if (isa<PredefinedExpr>(written)) {
    obstruct(written.getBeginLoc(), "a generated kernel would have another name");
  } else if (isa<IntegerLiteral, CharacterLiteral, CXXBoolLiteralExpr, UnaryExprOrTypeTraitExpr,
                 TypeTraitExpr, SizeOfPackExpr, OffsetOfExpr, CXXNoexceptExpr,
                 SubstNonTypeTemplateParmExpr>(written)) {
    const auto number = constantOf(&written, ast_);
    if (!number || !typeOf(written.getType())->isInteger())
      return nullptr;
    if (const SourceLocation token = written.getBeginLoc(); token.isMacroID())
      if (const StringRef macro =
              Lexer::getImmediateMacroName(token, source_.sources(), ast_.getLangOpts());
          isOneOf(macro, {"__LINE__", "__COUNTER__"}))
        obstruct(token,
                 concat("`", macro.str(), "` would have another value in a generated kernel"));
    Node constant = *ir::constant(*number, typeOf(written.getType()));
    // What another instantiation or a macro may change is known by its name.
    if (const std::string_view text = textOf(written.getSourceRange());
        isa<SubstNonTypeTemplateParmExpr>(written) ||
        (written.getBeginLoc().isMacroID() && !needsLocalName(written)))
      constant.name = text.empty() || llvm::isDigit(text.front()) ? "" : text;
    return placed(std::move(constant), written);
  } else {
    return nullptr;
  }
  literal.type =
      typeOf(written.getType()->isArrayType() ? ast_.getArrayDecayedType(written.getType())
                                              : written.getType());
  return placed(std::move(literal), written);
}

Ref Lowering::name(const ValueDecl &declaration, const Expr &written) {
  const ir::Type type = typeOf(written.getType());
  if (const FieldDecl *field = frame_->captures.lookup(&declaration))
    return field->getType()->isReferenceType()
               ? opaque(written)
               : placed(fieldOf(unplaced(frame_->self), *field), written);
  if (const auto *binding = dyn_cast<BindingDecl>(&declaration);
      binding && !binding->getHoldingVar())
    return placed(*expression(*binding->getBinding()), written);
  const auto *variable = dyn_cast<VarDecl>(&declaration);
  if (const auto local = variables_.find(variable);
      local != variables_.end() && local->second->identity.empty())
    return placed(*Ref(local->second), written);
  if (const auto builtin = variable ? builtinOf(*variable) : std::nullopt) {
    Node all{.kind = Kind::Aggregate, .type = ir::withConst(type, false)};
    for (const int axis : {0, 1, 2})
      all.operands.push_back(unplaced(ir::coordinate(static_cast<ir::Builtin>(*builtin), axis)));
    return placed(std::move(all), written);
  }
  const bool isWarpSize =
      simpleName(declaration) == "warpSize" && source_.isPlatform(declaration.getLocation());
  const auto number = isWarpSize                       ? std::optional<int64_t>(kWarpSize)
                      : variable && spaceOf(*variable) ? std::nullopt
                                                       : constantOf(&written, ast_);
  if (number && type->isInteger()) {
    Node constant = *ir::constant(*number, type);
    // The launcher needs a name that the kernel's `using` does not decide, and has no `warpSize`.
    const DeclContext *scope = declaration.getDeclContext()->getRedeclContext();
    if (isInKernel() && (scope->isRecord() || scope->Encloses(kernel_.getDeclContext())) &&
        !needsLocalName(written))
      constant.name = textOf(written.getSourceRange());
    else if (scope->isFileContext() && !isa<VarTemplateSpecializationDecl>(declaration))
      constant.name = "::" + qualifiedName(declaration);
    if (isWarpSize)
      constant.name.clear();
    return placed(std::move(constant), written);
  }
  if (variable && variable->hasGlobalStorage() && !variable->getType()->isReferenceType())
    return placed(*Ref(globalOf(*variable)), written);
  if (const auto *function = dyn_cast<FunctionDecl>(&declaration))
    return placed({.kind = Kind::Literal,
                   .type = type,
                   .name = fullName(*function),
                   .identity = linkName(*function)},
                  written);
  return opaque(written);
}

Ref Lowering::baseOf(Ref object, const CastExpr &cast) {
  QualType derived = cast.getSubExpr()->getType();
  derived = derived->isPointerType() ? derived->getPointeeType() : derived;
  for (const CXXBaseSpecifier *base : cast.path()) {
    if (base->isVirtual())
      return nullptr;
    Node part = *ir::member(object, "", typeOf(base->getType()),
                            ast_.getASTRecordLayout(derived->getAsCXXRecordDecl())
                                .getBaseClassOffset(base->getType()->getAsCXXRecordDecl())
                                .getQuantity());
    part.isHidden =
        hidesFieldOf(*derived->getAsCXXRecordDecl(), *base->getType()->getAsCXXRecordDecl());
    object = ir::make(std::move(part));
    derived = base->getType();
  }
  return unplaced(object);
}

Ref Lowering::cast(const CastExpr &written) {
  const bool isImplicit = isa<ImplicitCastExpr>(written);
  const ir::Type type = typeOf(written.getType());
  Ref inner = expression(*written.getSubExpr());
  switch (written.getCastKind()) {
  case CK_LValueToRValue:
  case CK_ArrayToPointerDecay:
    return loaded(inner);
  case CK_FunctionToPointerDecay:
    return inner;
  case CK_DerivedToBase:
  case CK_UncheckedDerivedToBase: {
    const Ref base = baseOf(type->isPointer() ? ir::dereference(inner) : inner, written);
    return !base ? opaque(written) : type->isPointer() ? unplaced(ir::addressOf(base)) : base;
  }
  case CK_LValueBitCast:
    return inner->isPlace() ? placed(*unplaced(ir::reinterpreted(inner, type)), written)
                            : opaque(written);
  case CK_NoOp:
  case CK_UserDefinedConversion:
  case CK_ConstructorConversion:
    if (isImplicit || written.isGLValue())
      return inner;
    // The cast is the text of a construction or a conversion that has none of its own.
    if (inner->isImplicit && ir::isSame(inner->type, type)) {
      Node whole = *inner;
      whole.isImplicit = false;
      whole.type = ir::withConst(type, false);
      return placed(std::move(whole), written);
    }
    break;
  case CK_BaseToDerived:
  case CK_Dynamic:
  case CK_LValueToRValueBitCast:
    return opaque(written);
  default:
    if (written.isGLValue())
      return opaque(written);
  }
  return placed({.kind = Kind::Convert,
                 .type = ir::withConst(type, false),
                 .operands = {type->isVoid() ? inner : loaded(inner)},
                 .isImplicit = isImplicit},
                written);
}

Ref Lowering::store(const Ref &target, std::string operation, const Ref &value,
                    const Expr &written) {
  if (!target->isPlace())
    return opaque(written);
  return placed({.kind = Kind::Store,
                 .type = target->type,
                 .name = std::move(operation),
                 .operands = value ? Refs{target, value} : Refs{target}},
                written);
}

Ref Lowering::unary(const UnaryOperator &written) {
  const ir::Type type = typeOf(written.getType());
  const std::string operation = UnaryOperator::getOpcodeStr(written.getOpcode()).str();
  Ref inner = expression(*written.getSubExpr());
  if (written.isIncrementDecrementOp())
    return store(inner, (written.isPostfix() ? "post" : "") + operation, nullptr, written);
  if (written.getOpcode() == UO_Extension)
    return inner;
  if (written.getOpcode() == UO_AddrOf && inner->isPlace())
    return placed({.kind = Kind::AddressOf, .type = type, .operands = {inner}}, written);
  if (written.getOpcode() == UO_Deref && inner->type->isPointer())
    return isa<CXXThisExpr>(written.getSubExpr())
               ? inner->operand(0)
               : placed({.kind = Kind::Element, .type = type, .operands = {inner}}, written);
  if (!written.isArithmeticOp())
    return opaque(written);
  return placed({.kind = Kind::Unary, .type = type, .name = operation, .operands = {inner}},
                written);
}

Ref Lowering::binary(const BinaryOperator &written) {
  const std::string operation = written.getOpcodeStr().str();
  if (written.isPtrMemOp() || written.getOpcode() == BO_Cmp)
    return opaque(written);
  const Ref left = expression(*written.getLHS());
  const Ref right = value(*written.getRHS());
  if (written.isAssignmentOp())
    return store(left, operation, right, written);
  return placed({.kind = Kind::Binary,
                 .type = typeOf(written.getType()),
                 .name = operation,
                 .operands = {left, right}},
                written);
}

Node Lowering::fieldOf(const Ref &object, const FieldDecl &field) {
  Node access = *ir::member(object, field.getNameAsString(), typeOf(field.getType()),
                            ast_.getFieldOffset(&field) / CHAR_BIT);
  if (field.isMutable())
    access.type = typeOf(field.getType());
  if (object->type->isVolatile)
    access.type = typeOf(field.getType().withVolatile());
  access.isHidden = field.getAccess() != AS_public;
  access.isBitField = field.isBitField();
  return access;
}

Ref Lowering::member(const MemberExpr &written) {
  const auto *field = dyn_cast<FieldDecl>(written.getMemberDecl());
  if (!field)
    return written.getBase()->HasSideEffects(ast_) ? opaque(written)
                                                   : name(*written.getMemberDecl(), written);
  if (field->getType()->isReferenceType())
    return opaque(written);
  Ref object = bound(*written.getBase());
  if (written.isArrow())
    object = unplaced(
        isa<CXXThisExpr>(written.getBase()->IgnoreParenImpCasts())
            ? ir::dereference(object)
            : ir::make(
                  {.kind = Kind::Element, .type = object->type->element, .operands = {object}}));
  if (object->is(Kind::Aggregate) && object->operands.size() == 3 &&
      object->operand(0)->is(Kind::Coordinate))
    return placed(*object->operand(field->getFieldIndex()), written);
  // A member without a name has no text either.
  return field->getName().empty() ? unplaced(ir::make(fieldOf(object, *field)))
                                  : placed(fieldOf(object, *field), written);
}

Ref Lowering::aggregate(const InitListExpr &written) {
  if (written.hasArrayFiller() && !isa<ImplicitValueInitExpr>(written.getArrayFiller()) &&
      !written.getType().isPODType(ast_))
    return opaque(written);
  if (llvm::any_of(written.inits(), namesOwnObject))
    return opaque(written);
  Node all{.kind = Kind::Aggregate, .type = typeOf(written.getType())};
  if (const FieldDecl *chosen = written.getInitializedFieldInUnion();
      chosen && chosen->getFieldIndex() > 0)
    all.name = chosen->getNameAsString();
  if (all.type->isRecord() && all.type->holdsPointer && all.type->offsets.empty())
    return opaque(written);
  for (const Expr *part : written.inits())
    all.operands.push_back(value(*part));
  while (!all.operands.empty() && all.operands.back()->is(Kind::Aggregate) &&
         all.operands.back()->operands.empty())
    all.operands.pop_back();
  // Braces may be left out around a member, whose text then is not one value.
  ir::Source source = frame_->text.sourceOf(written.getSourceRange());
  if (!source.text.starts_with('{'))
    source.text = {};
  return placed(std::move(all), std::move(source));
}

/// Its operands are the variables and coordinates that it names.
Ref Lowering::opaque(const Stmt &written) {
  const auto *result = dyn_cast<Expr>(&written);
  Node node{.kind = Kind::Opaque,
            .type = result ? typeOf(result->getType()) : ir::voidType(),
            .identity = written.getStmtClassName(),
            .effects = effects_.ofCode(written),
            .givesPlace = result && result->isLValue()};
  if (const auto *assembly = dyn_cast<GCCAsmStmt>(&written); assembly && !assembly->isAsmGoto()) {
    for (const Stmt *operand : assembly->children())
      node.operands.push_back(expression(*llvm::cast<Expr>(operand)));
    node.effects = effectsOfAssembly(*assembly);
    if (isInKernel() && takesCarry(*assembly))
      obstruct(written.getBeginLoc(),
               "the carry from one `asm` statement to another is not followed");
    return placed(std::move(node), frame_->text.sourceOf(written.getSourceRange()));
  }
  const llvm::SaveAndRestore shallow(depth_, 0);
  walk(&written, [&](const Stmt &part) {
    const auto *reference = dyn_cast<DeclRefExpr>(&part);
    const auto *variable = reference ? dyn_cast<VarDecl>(reference->getDecl()) : nullptr;
    if (&part != &written && coordinateOf(part)) {
      node.operands.push_back(expression(llvm::cast<Expr>(part)));
      return false;
    }
    const auto *binding = reference ? dyn_cast<BindingDecl>(reference->getDecl()) : nullptr;
    if (const auto whole = variables_.find(binding ? binding->getDecomposedDecl() : nullptr);
        binding && whole != variables_.end() && llvm::is_contained(frame_->scope, whole->second))
      node.operands.push_back(unplaced(whole->second));
    if (variable && &part != &written && !builtinOf(*variable) &&
        (variable->hasGlobalStorage() || frame_->captures.contains(variable) ||
         (variables_.contains(variable) &&
          llvm::is_contained(frame_->scope, variables_[variable]))))
      node.operands.push_back(expression(*reference));
    else if (frame_->self && (isa<CXXThisExpr>(part) || frame_->captures.contains(variable)))
      node.operands.push_back(unplaced(frame_->self));
    else if (isa<ReturnStmt, GotoStmt, IndirectGotoStmt, BreakStmt, ContinueStmt>(part) &&
             !isa<LambdaExpr>(written) &&
             (!isa<CXXForRangeStmt>(written) || !isa<BreakStmt, ContinueStmt>(part)))
      obstruct(part.getBeginLoc(), "this jump is not followed");
    else if (const auto *declarations = dyn_cast<DeclStmt>(&part))
      for (const Decl *each : declarations->decls())
        if (const auto *own = dyn_cast<VarDecl>(each);
            own && (own->hasGlobalStorage() || spaceOf(*own)) && !own->getType().isConstant(ast_))
          obstruct(own->getLocation(), "this declaration is not followed");
    return true;
  });
  return placed(std::move(node), frame_->text.sourceOf(written.getSourceRange()));
}

} // namespace cuperf::lower
