#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

namespace cuperf::ir {

struct Node;
struct TypeInfo;
using Type = std::shared_ptr<const TypeInfo>;

struct TypeInfo {
  enum class Kind { Void, Bool, Integer, Float, Pointer, Array, Record, Other };
  Kind kind = Kind::Void;
  /// Equal for equal types, whatever their qualifiers. Empty for pointers and arrays.
  std::string name;
  /// How the kernel can name it, without `const`. Empty where it cannot, or only by its parts.
  std::string spelling;
  int64_t bytes = 0;
  /// The most bytes that the spelling stands for in any instantiation, which share one text.
  int64_t mostBytes = 0;
  bool isSigned = false;
  bool isConst = false;
  bool isVolatile = false;
  /// It can be declared without a value, and copied bit by bit.
  bool isPlain = true;
  /// A record through which memory can be reached.
  bool holdsPointer = false;
  /// Of a record's members, in the order in which braces initialise them. Empty if unknown.
  std::vector<int64_t> offsets;
  /// What a pointer points to, or an array holds.
  Type element;
  /// An array's length, as a constant expression. Null where it is open.
  std::shared_ptr<const Node> extent;

  bool isVoid() const { return kind == Kind::Void; }
  bool isBool() const { return kind == Kind::Bool; }
  bool isInteger() const { return kind == Kind::Integer || kind == Kind::Bool; }
  bool isFloat() const { return kind == Kind::Float; }
  bool isArithmetic() const { return isInteger() || isFloat(); }
  bool isPointer() const { return kind == Kind::Pointer; }
  bool isArray() const { return kind == Kind::Array; }
  bool isRecord() const { return kind == Kind::Record; }
  bool isScalar() const { return isArithmetic() || isPointer(); }
};

const Type &voidType();
const Type &boolType();
const Type &intType();
const Type &unsignedType();
const Type &longType();
const Type &sizeType();
const Type &charType();
const Type &floatType();
const Type &doubleType();
Type integerType(int64_t bytes, bool isSigned);
Type pointerTo(const Type &element);
Type arrayOf(const Type &element, const std::shared_ptr<const Node> &extent);
/// For an array, its elements get or lose the qualifier.
Type withConst(const Type &type, bool isConst = true);
/// What an array holds in the end; any other type itself.
const Type &innermost(const Type &type);

bool isSame(const Type &a, const Type &b);
/// What an operand of the type becomes in arithmetic, and what two of them become together.
Type promoted(const Type &type);
Type commonType(const Type &a, const Type &b);
/// Whether every value of the integer type `from` is one of `to`.
bool holdsAllOf(const Type &to, const Type &from);
/// The value that the number has in the integer type.
int64_t wrapped(int64_t value, const Type &type);

} // namespace cuperf::ir
