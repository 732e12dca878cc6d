#include "rewriters/Grid/Follower.h"

using namespace clang;

namespace cuperf::grid {

int64_t Follower::elementsIn(QualType type) const {
  const ConstantArrayType *array = ast_.getAsConstantArrayType(type);
  return array ? static_cast<int64_t>(ast_.getConstantArrayElementCount(array)) : 1;
}

std::string Follower::nameOfGlobal(const VarDecl &variable) const {
  if (variable.isStaticLocal() ||
      (variable.getDeclContext()->getRedeclContext()->isTranslationUnit() &&
       kernel_.getDeclContext()->getRedeclContext()->isTranslationUnit()))
    return variable.getNameAsString();
  PrintingPolicy policy = ast_.getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  std::string name = "::";
  llvm::raw_string_ostream stream(name);
  variable.printQualifiedName(stream, policy);
  return name;
}

size_t Follower::bufferOf(const VarDecl &variable, const std::string &name, QualType target) {
  for (const auto [position, buffer] : llvm::enumerate(flow_.buffers))
    if (buffer.variable == &variable && buffer.name == name)
      return position;
  flow_.buffers.push_back({name, &variable, ast_.getBaseElementType(target),
                           name.find('.') != std::string::npos, target->isArrayType()});
  return flow_.buffers.size() - 1;
}

Value Follower::argument(const VarDecl &parameter, const std::string &text, QualType type) {
  if (type->isPointerType())
    return {0, bufferOf(parameter, text, type->getPointeeType())};
  // Floating-point arithmetic may round differently on the host.
  const bool isOnHost = type->isIntegralOrEnumerationType();
  Meaning meaning{Meaning::Kind::Uniform, isOnHost ? text : "",
                  ast_.hasSameUnqualifiedType(type, ast_.IntTy) ? Meaning::Type::Int
                                                                : Meaning::Type::Other};
  meaning.isUnsigned = type->isUnsignedIntegerType() && ast_.getTypeSize(type) < 64;
  return {Polynomial::of(algebra_.leaf("argument " + text, meaning)), {}, meaning.text};
}

Follower::Place Follower::through(const Expr &pointer, const Expr &node) {
  const Value address = evaluate(pointer);
  if (!address.buffer || address.isBytes)
    refuse(pointer, "cannot be traced to one of the kernel's arguments");
  return {nullptr, address.buffer, address.number, &node};
}

Follower::Place Follower::targetOfAtomic(const Expr &pointer, const Expr &call) {
  const auto *address = dyn_cast<UnaryOperator>(pointer.IgnoreParens());
  const auto *member = address && address->getOpcode() == UO_AddrOf
                           ? dyn_cast<MemberExpr>(address->getSubExpr()->IgnoreParens())
                           : nullptr;
  if (!member)
    return through(pointer, call);
  Place place = locate(*member);
  bool mayOverlap = false;
  forEach<MemberExpr>(member, [&](const MemberExpr &part) {
    const auto *field = dyn_cast<FieldDecl>(part.getMemberDecl());
    mayOverlap |=
        field && (field->getParent()->isUnion() || !field->getIdentifier() || part.hasQualifier());
  });
  if (!place.buffer || !place.selectors.empty() || mayOverlap)
    refuse(*member, "has its address taken");
  place.node = &call;
  return place;
}

void Follower::recast(Value &pointer, QualType target) const {
  const Buffer *buffer = pointer.buffer ? &flow_.buffers[*pointer.buffer] : nullptr;
  const bool isBack =
      buffer && pointer.isBytes && ast_.hasSameUnqualifiedType(target, buffer->element);
  pointer.isBytes = buffer && !isBack && !buffer->hasRows && target->isCharType() &&
                    buffer->element->isObjectType() && isa<ParmVarDecl>(buffer->variable);
  if (!isBack && !pointer.isBytes)
    pointer.buffer.reset();
}

/// One argument in each term is taken for a pitch, which the launch must find to be whole elements.
Value Follower::movedByBytes(const Value &pointer, const Polynomial &bytes) {
  const std::string size = concat("(long long)sizeof(*", flow_.buffers[*pointer.buffer].name, ")");
  Value moved = pointer;
  for (const auto &[monomial, coefficient] : bytes.terms()) {
    std::optional<Symbol> pitch;
    for (const Symbol symbol : monomial)
      if (algebra_.isOnHost(Polynomial::of(symbol)) &&
          (!pitch || algebra_[*pitch].type == Meaning::Type::Int))
        pitch = symbol;
    if (!pitch)
      return {algebra_.unknown()};
    const std::string wide = "(long long)" + asOperand(algebra_[*pitch].text);
    const std::string elements = concat(wide, " / ", size);
    presume(concat(wide, " % ", size, " == 0"));
    moved.number =
        moved.number + Polynomial::term(monomial, coefficient).factorOf(*pitch) *
                           Polynomial::of(algebra_.leaf(
                               elements, {Meaning::Kind::Uniform, elements, Meaning::Type::Wide}));
  }
  return moved;
}

Follower::Place Follower::locate(const Expr &lvalue) {
  const Expr &node = *lvalue.IgnoreParens();
  if (node.getType().isVolatileQualified())
    refuse(node, "is volatile, and may be a signal between threads");
  if (const auto *cast = dyn_cast<ImplicitCastExpr>(&node); cast && cast->getCastKind() == CK_NoOp)
    return locate(*cast->getSubExpr());
  if (const auto *unary = dyn_cast<UnaryOperator>(&node); unary && unary->getOpcode() == UO_Deref)
    return through(*unary->getSubExpr(), node);
  if (const auto *element = dyn_cast<ArraySubscriptExpr>(&node)) {
    const Expr &base = *element->getBase()->IgnoreParenImpCasts();
    Place place = base.getType()->isArrayType() ? locate(base) : through(*element->getBase(), node);
    const Polynomial subscript = evaluate(*element->getIdx()).number;
    if (place.buffer && place.path.empty()) {
      place.index = place.index + subscript * elementsIn(node.getType());
      place.node = &node;
    } else {
      place.path += "[]";
      place.selectors.push_back(subscript);
    }
    return place;
  }
  if (const auto *member = dyn_cast<MemberExpr>(&node);
      member && isa<FieldDecl>(member->getMemberDecl()) &&
      !member->getMemberDecl()->getType()->isReferenceType()) {
    Place place =
        member->isArrow() ? through(*member->getBase(), node) : locate(*member->getBase());
    place.path += "." + member->getMemberDecl()->getNameAsString();
    return place;
  }
  if (const VarDecl *variable = isa<DeclRefExpr>(node) ? variableOf(&node) : nullptr) {
    if (variables_.contains(variable))
      return {variable, {}, {}, &node};
    if (builtinOf(*variable) || simpleName(*variable) == "warpSize")
      refuse(node, "ties the code to the shape of the launch");
    if (spaceOf(*variable) == Space::Shared)
      refuse(node, "is shared, so the kernel's threads work together");
    const ArrayType *array = ast_.getAsArrayType(variable->getType());
    if (isa<VarTemplateSpecializationDecl>(variable) && spaceOf(*variable))
      refuse(node, "is a variable template");
    if (spaceOf(*variable) && !variable->getType()->isReferenceType())
      return {nullptr,
              bufferOf(*variable, nameOfGlobal(*variable),
                       array ? array->getElementType() : variable->getType()),
              0, &node};
    if (variable->getType().isConstQualified())
      return {.node = &node, .path = variable->getQualifiedNameAsString()};
  }
  if (isa<DeclRefExpr, MemberExpr>(node))
    refuse(node, "cannot be traced to one of the kernel's arguments");
  return {.node = &node, .path = "temporary", .selectors = {evaluate(node).number}};
}

Value Follower::addressOf(const Expr &lvalue) {
  const Place place = locate(lvalue);
  if (!place.buffer || !place.path.empty())
    refuse(lvalue, "has its address taken");
  return {place.index, place.buffer};
}

Touch &Follower::touch(const Place &place) {
  // An access such as `a[i++]` can neither be repeated nor left out.
  const bool hasEffects = !isa<CallExpr>(place.node)
                              ? !variablesChangedBy(place.node).empty()
                              : !variablesChangedBy(cast<CallExpr>(place.node)->getArg(0)).empty();
  return flow_.touches.emplace_back(Touch{.node = place.node,
                                          .buffer = *place.buffer,
                                          .index = hasEffects ? algebra_.unknown() : place.index,
                                          .isPart = !place.path.empty(),
                                          .loops = loops_,
                                          .conditions = conditions_});
}

Value Follower::read(const Place &place, QualType type) {
  std::vector<Polynomial> operands = place.selectors;
  if (place.buffer) {
    touch(place).reads = true;
    const std::string &name = flow_.buffers[*place.buffer].name;
    operands.push_back(place.index);
    return {settings_.writtenBuffers.contains(name)
                ? algebra_.unknown()
                : algebra_.apply(concat("load ", name, place.path), operands)};
  }
  if (place.variable) {
    Value whole = variables_.lookup(place.variable);
    if (place.path.empty())
      return whole;
    if (isa<ParmVarDecl>(place.variable) && callDepth_ == 0 && operands.empty())
      return argument(*place.variable, place.variable->getNameAsString() + place.path, type);
    operands.push_back(whole.number);
  }
  return {algebra_.apply("part " + place.path, operands)};
}

void Follower::write(const Place &place, const Value &value, bool alsoReads) {
  if (place.buffer) {
    Touch &written = touch(place);
    written.writes = true;
    written.reads = alsoReads;
    return;
  }
  if (!place.variable)
    refuse(*place.node, "cannot be traced to one of the kernel's arguments");
  if (isa<ParmVarDecl>(place.variable)) {
    if (!place.variable->getType()->isPointerType())
      refuse(*place.node, "is an argument that the kernel changes");
    flow_.changeOfParameter = place.node;
  }
  variables_[place.variable] = place.path.empty() ? value : Value{algebra_.unknown()};
}

} // namespace cuperf::grid
