#include "Kernel/Facts/Uses.h"
#include "Lower/Lowering.h"

#include <clang/AST/Attr.h>
#include <clang/AST/DeclTemplate.h>
#include <clang/AST/RecordLayout.h>
#include <clang/AST/TypeLoc.h>

using namespace clang;

namespace cuperf::lower {
namespace {

/// The most bytes of what any instantiation of the kernel has for its template parameter.
int64_t mostBytesOf(const std::string &parameter, const FunctionDecl &kernel) {
  int64_t bytes = 0;
  if (const FunctionTemplateDecl *generic = kernel.getPrimaryTemplate())
    for (const FunctionDecl *instance : generic->specializations())
      for (const auto [declared, given] :
           llvm::zip(*generic->getTemplateParameters(),
                     instance->getTemplateSpecializationArgs()->asArray()))
        if (simpleName(*declared) == parameter && given.getKind() == TemplateArgument::Type)
          bytes = std::max(bytes, sizeOf(given.getAsType(), kernel.getASTContext()));
  return bytes;
}

} // namespace

std::string qualifiedName(const NamedDecl &declaration) {
  std::string name;
  llvm::raw_string_ostream stream(name);
  PrintingPolicy policy = declaration.getASTContext().getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  declaration.getNameForDiagnostic(stream, policy, true);
  return name;
}

std::string Lowering::spellingOf(QualType type) const {
  for (QualType sugar = type.getUnqualifiedType();;) {
    const auto *alias = dyn_cast<TypedefType>(sugar.getTypePtr());
    const auto *argument = dyn_cast<SubstTemplateTypeParmType>(sugar.getTypePtr());
    const bool isBare = !sugar->getCanonicalTypeInternal().hasQualifiers();
    if (isBare && argument && kernel_.getPrimaryTemplate() &&
        argument->getAssociatedDecl()->getCanonicalDecl() ==
            kernel_.getPrimaryTemplate()->getCanonicalDecl())
      return argument->getReplacedParameter()->getNameAsString();
    if (isBare && alias && alias->getDecl()->getDeclContext()->getRedeclContext()->isFileContext())
      return qualifiedName(*alias->getDecl());
    if (isBare && alias && alias->getDecl()->getDeclContext() == &kernel_)
      return alias->getDecl()->getNameAsString();
    // A helper's own parameter may stand for one of the kernel's.
    if (const auto parameter = argument ? templateParameterFor(sugar, kernel_) : std::nullopt)
      return *parameter;
    const QualType next = sugar.getSingleStepDesugaredType(ast_).getUnqualifiedType();
    if (next == sugar)
      break;
    sugar = next;
  }
  const QualType plain = type.getCanonicalType().getUnqualifiedType();
  const TagDecl *tag = plain->getAsTagDecl();
  if (tag && tag->getDeclContext() == &kernel_)
    return tag->getNameAsString();
  if (plain->isPointerType() || plain->isArrayType() || (tag && !tag->hasNameForLinkage()))
    return {};
  const std::string name = qualifiedNameOf(plain, ast_);
  return name == "unsigned int" ? "unsigned" : name.starts_with("::") ? name.substr(2) : name;
}

ir::Type Lowering::typeOf(QualType type) {
  using Class = ir::TypeInfo::Kind;
  type = type.getNonReferenceType();
  if (const auto known = types_.find(type.getAsOpaquePtr()); known != types_.end())
    return known->second;
  if (const ArrayType *array = ast_.getAsArrayType(type)) {
    const auto *sized = dyn_cast<ConstantArrayType>(array);
    return ir::arrayOf(typeOf(array->getElementType()),
                       sized ? ir::constant(sized->getSExtSize()) : nullptr);
  }
  ir::TypeInfo info{.kind = Class::Other,
                    .name = type.getCanonicalType().getUnqualifiedType().getAsString(),
                    .spelling = spellingOf(type),
                    .bytes = sizeOf(type, ast_),
                    .isSigned = type->isSignedIntegerOrEnumerationType(),
                    .isConst = type.isConstQualified(),
                    .isVolatile = type.isVolatileQualified()};
  info.mostBytes = std::max(info.bytes, mostBytesOf(info.spelling, kernel_));
  if (type->isVoidType()) {
    info.kind = Class::Void;
  } else if (type->isBooleanType() && !type->isEnumeralType()) {
    info.kind = Class::Bool;
    info.name = ir::boolType()->name;
  } else if (type->isIntegralOrEnumerationType() && info.bytes <= 8) {
    info.kind = Class::Integer;
    if (!type->isEnumeralType())
      info.name = ir::integerType(info.bytes, info.isSigned)->name;
  } else if (type->isRealFloatingType()) {
    info.kind = Class::Float;
  } else if (type->isPointerType() && !type->isFunctionPointerType()) {
    info.kind = Class::Pointer;
    info.name.clear();
    info.element = typeOf(type->getPointeeType());
  } else if (const CXXRecordDecl *record = type->getAsCXXRecordDecl(); record && info.bytes > 0) {
    info.kind = Class::Record;
    // A local class is another one in each copy of the kernel.
    if (record->isLocalClass())
      info.name = record->isLambda() ? "lambda" : record->getNameAsString();
    info.isPlain = record->isTriviallyCopyable() && record->hasSimpleCopyAssignment() &&
                   record->hasTrivialDefaultConstructor();
    info.isPlain |=
        source_.isPlatform(record->getLocation()) && simpleName(*record).starts_with("__");
    info.holdsPointer = holdsPointer(type, ast_);
    if (record->getNumBases() == 0 && !record->isUnion() &&
        llvm::none_of(record->fields(), [](const FieldDecl *field) {
          return field->isBitField() || field->getType()->isReferenceType();
        }))
      for (const FieldDecl *field : record->fields())
        info.offsets.push_back(ast_.getFieldOffset(field) / CHAR_BIT);
  } else {
    info.holdsPointer = true;
  }
  return types_[type.getAsOpaquePtr()] = std::make_shared<const ir::TypeInfo>(std::move(info));
}

/// With the user's words for its extents and its elements, which serve all instantiations.
ir::Type Lowering::withWrittenParts(const ir::Type &type, TypeLoc written) {
  written = written.getUnqualifiedLoc();
  if (const auto array = written.getAs<ConstantArrayTypeLoc>(); array && type->isArray())
    return ir::arrayOf(
        withWrittenParts(type->element, array.getElementLoc()),
        array.getSizeExpr()
            ? placed(*type->extent, frame_->text.sourceOf(array.getSizeExpr()->getSourceRange()))
            : Ref(type->extent));
  const std::string_view text = textOf(written.getSourceRange());
  const bool isQualified = written.getType().getCanonicalType().hasQualifiers();
  if (text.empty() || type->element || isQualified || written.getType()->getContainedAutoType() ||
      written.getType()->isReferenceType() || findWord(text, "decltype") != text.npos ||
      (written.getAs<BuiltinTypeLoc>() && !written.getBeginLoc().isMacroID()))
    return type;
  ir::TypeInfo spelt = *type;
  spelt.spelling = text;
  return std::make_shared<const ir::TypeInfo>(std::move(spelt));
}

ir::Type Lowering::declaredTypeOf(const VarDecl &variable) {
  const ir::Type type = typeOf(variable.getType());
  return variable.getTypeSourceInfo() && !isa<ParmVarDecl>(variable)
             ? withWrittenParts(type, variable.getTypeSourceInfo()->getTypeLoc())
             : type;
}

Var Lowering::declare(const VarDecl &variable) {
  ir::Variable made{.name = variable.getNameAsString(),
                    .type = declaredTypeOf(variable),
                    .isReference = variable.getType()->isReferenceType(),
                    .isConstexpr = variable.isConstexpr(),
                    .isRestricted =
                        ast_.getBaseElementType(variable.getType()).isRestrictQualified(),
                    .isMaybeUnused = variable.hasAttr<UnusedAttr>(),
                    .where = source_.locate(variable.getLocation())};
  if (spaceOf(variable) == Space::Shared)
    made.storage = variable.hasExternalStorage() ? ir::Storage::DynamicShared : ir::Storage::Shared;
  else if (isa<ParmVarDecl>(variable))
    made.storage = ir::Storage::Parameter;
  else if (variable.hasGlobalStorage())
    made.isStatic = true;
  if (made.isStatic && !made.type->isConst)
    obstruct(variable.getLocation(),
             concat("a copy of the kernel would have its own `", made.name, "`"));
  // A temporary that is bound to a reference lives as long as that.
  QualType owned = variable.getType();
  forEach<MaterializeTemporaryExpr>(isa<ParmVarDecl>(variable) ? nullptr : variable.getInit(),
                                    [&](const MaterializeTemporaryExpr &made) {
                                      if (made.getExtendingDecl() == &variable &&
                                          made.getType().isDestructedType())
                                        owned = made.getType();
                                    });
  if (const CXXRecordDecl *record = ast_.getBaseElementType(owned)->getAsCXXRecordDecl();
      record && record->hasDefinition() && !made.isShared() && record->hasNonTrivialDestructor() &&
      !source_.isPlatform(record->getLocation()))
    obstruct(variable.getLocation(), concat("the destructor of `", made.name, "` is not followed"));
  made.alignment = variable.getMaxAlignment() / CHAR_BIT;
  if (made.type->isConst && made.type->isInteger() && !made.isReference &&
      !isa<ParmVarDecl>(variable) && variable.isUsableInConstantExpressions(ast_))
    made.value = constantOf(variable.getInit(), ast_);
  return variables_[&variable] =
             frame_->scope.emplace_back(std::make_shared<const ir::Variable>(std::move(made)));
}

Var Lowering::globalOf(const VarDecl &variable) {
  Var &known = variables_[variable.getCanonicalDecl()];
  if (known)
    return known;
  const auto space = spaceOf(variable);
  const std::string name = qualifiedName(variable);
  const ir::Storage storage =
      space == Space::Shared
          ? (variable.hasExternalStorage() ? ir::Storage::DynamicShared : ir::Storage::Shared)
      : space == Space::Global || (!space && !variable.getType().isConstant(ast_))
          ? ir::Storage::Global
          : ir::Storage::Constant;
  return known = std::make_shared<const ir::Variable>(
             ir::Variable{.name = name,
                          .type = typeOf(variable.getType()),
                          .storage = storage,
                          .identity = "::" + name,
                          .where = source_.locate(variable.getLocation())});
}

} // namespace cuperf::lower
