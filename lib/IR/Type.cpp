#include "IR/Type.h"

#include "Core/Text.h"
#include "IR/Query.h"

namespace cuperf::ir {
namespace {

Type shared(TypeInfo type) {
  type.mostBytes = std::max(type.mostBytes, type.bytes);
  return std::make_shared<const TypeInfo>(std::move(type));
}

} // namespace

Type integerType(int64_t bytes, bool isSigned) {
  const char *word = bytes == 1 ? "char" : bytes == 2 ? "short" : bytes == 4 ? "int" : "long long";
  const std::string spelling = !isSigned    ? bytes == 4 ? "unsigned" : concat("unsigned ", word)
                               : bytes == 1 ? "signed char"
                                            : word;
  return shared({.kind = TypeInfo::Kind::Integer,
                 .name = concat(isSigned ? "i" : "u", bytes * 8),
                 .spelling = spelling,
                 .bytes = bytes,
                 .isSigned = isSigned});
}

const Type &voidType() {
  static const Type type = shared({TypeInfo::Kind::Void, "void", "void"});
  return type;
}

const Type &boolType() {
  static const Type type = shared({TypeInfo::Kind::Bool, "bool", "bool", 1});
  return type;
}

const Type &intType() {
  static const Type type = integerType(4, true);
  return type;
}

const Type &unsignedType() {
  static const Type type = integerType(4, false);
  return type;
}

const Type &longType() {
  static const Type type = integerType(8, true);
  return type;
}

const Type &sizeType() {
  static const Type type = shared({TypeInfo::Kind::Integer, "u64", "size_t", 8});
  return type;
}

const Type &charType() {
  static const Type type = shared({TypeInfo::Kind::Integer, "i8", "char", 1, 1, true});
  return type;
}

const Type &floatType() {
  static const Type type = shared({TypeInfo::Kind::Float, "float", "float", 4});
  return type;
}

const Type &doubleType() {
  static const Type type = shared({TypeInfo::Kind::Float, "double", "double", 8});
  return type;
}

Type pointerTo(const Type &element) {
  return shared({.kind = TypeInfo::Kind::Pointer, .bytes = 8, .element = element});
}

Type arrayOf(const Type &element, const std::shared_ptr<const Node> &extent) {
  const int64_t count = extent ? constantOf(extent).value_or(0) : 0;
  return shared({.kind = TypeInfo::Kind::Array,
                 .bytes = count * element->bytes,
                 .mostBytes = count * element->mostBytes,
                 .isConst = element->isConst,
                 .isVolatile = element->isVolatile,
                 .isPlain = element->isPlain,
                 .element = element,
                 .extent = extent});
}

Type withConst(const Type &type, bool isConst) {
  if (type->isConst == isConst)
    return type;
  if (type->isArray())
    return arrayOf(withConst(type->element, isConst), type->extent);
  TypeInfo changed = *type;
  changed.isConst = isConst;
  return shared(std::move(changed));
}

const Type &innermost(const Type &type) {
  return type->isArray() ? innermost(type->element) : type;
}

bool isSame(const Type &a, const Type &b) {
  return a->kind == b->kind && a->name == b->name && a->bytes == b->bytes &&
         (!a->element || isSame(a->element, b->element));
}

Type promoted(const Type &type) {
  if (!type->isInteger())
    return type;
  // An enumeration becomes an int too.
  const bool isBuiltIn = type->name == concat(type->isSigned ? "i" : "u", type->bytes * 8);
  return type->bytes < 4 || (!isBuiltIn && type->bytes == 4) ? intType()
         : isBuiltIn                                         ? withConst(type, false)
                                                             : integerType(8, type->isSigned);
}

Type commonType(const Type &a, const Type &b) {
  const Type left = promoted(a);
  const Type right = promoted(b);
  if (left->isFloat() != right->isFloat())
    return left->isFloat() ? left : right;
  if (left->bytes != right->bytes)
    return left->bytes > right->bytes ? left : right;
  return left->isSigned && !right->isSigned && !left->isFloat() ? right : left;
}

bool holdsAllOf(const Type &to, const Type &from) {
  if (!to->isInteger() || !from->isInteger() || to->isBool() || from->isBool())
    return to->isInteger() && from->isBool();
  return to->isSigned == from->isSigned ? to->bytes >= from->bytes
                                        : to->isSigned && to->bytes > from->bytes;
}

int64_t wrapped(int64_t value, const Type &type) {
  if (type->isBool())
    return value != 0;
  if (type->bytes >= 8 || type->bytes == 0)
    return value;
  const int unused = 64 - 8 * type->bytes;
  const uint64_t high = static_cast<uint64_t>(value) << unused;
  return type->isSigned ? static_cast<int64_t>(high) >> unused
                        : static_cast<int64_t>(high >> unused);
}

} // namespace cuperf::ir
