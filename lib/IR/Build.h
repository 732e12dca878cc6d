// Makes nodes. Operands are loaded and converted as C++ would do it.
#pragma once

#include "IR/Node.h"

namespace cuperf::ir {

Ref make(Node node);
/// A copy to be changed at will. It keeps its place in the source, but not its text.
Node copyOf(const Ref &node);
/// The same node with other operands. Its text still serves where they allow.
Ref withOperands(const Ref &node, Refs operands);
Ref withOperand(const Ref &node, size_t position, const Ref &operand);
Ref withComment(const Ref &statement, const std::string &comment);

Var newVariable(const std::string &name, const Type &type, Storage storage = Storage::Local);
/// "rowTile" or "row_data_tile", in the style of the name that it is made from.
std::string nameAfter(const std::string &name, std::string word);
/// Another variable like that one.
Var withType(const Var &variable, const Type &type);

Ref constant(int64_t value, const Type &type = intType());
Ref boolean(bool value);
/// `sizeof(T)`.
Ref bytesOf(const Type &type);
/// `T{}`.
Ref zeroOf(const Type &type);
Ref coordinate(Builtin builtin, int axis);
inline Ref threadIndex(int axis = 0) { return coordinate(Builtin::ThreadIdx, axis); }
/// Within the block, of whatever shape that has; and the block's number of threads.
Ref threadRank();
Ref blockSize();
inline Ref blockIndex(int axis = 0) { return coordinate(Builtin::BlockIdx, axis); }
inline Builtin builtinOf(const Node &node) { return static_cast<Builtin>(node.value / 3); }
inline int axisOf(const Node &node) { return static_cast<int>(node.value % 3); }

/// What a place holds; the address of an array's first element; or a value itself.
Ref valueOf(const Ref &expression);
/// The emitter writes a cast unless the context converts so by itself.
Ref convert(const Ref &expression, const Type &type);
Ref unary(const std::string &operation, const Ref &operand);
Ref binary(const std::string &operation, const Ref &left, const Ref &right);
/// These leave out a literal 0 or 1 that changes nothing.
Ref operator+(const Ref &left, const Ref &right);
Ref operator-(const Ref &left, const Ref &right);
Ref operator*(const Ref &left, const Ref &right);
Ref operator/(const Ref &left, const Ref &right);
Ref operator%(const Ref &left, const Ref &right);
inline Ref less(const Ref &left, const Ref &right) { return binary("<", left, right); }
inline Ref atMost(const Ref &left, const Ref &right) { return binary("<=", left, right); }
inline Ref atLeast(const Ref &left, const Ref &right) { return binary(">=", left, right); }
inline Ref equal(const Ref &left, const Ref &right) { return binary("==", left, right); }
Ref negated(const Ref &condition);
/// Null conditions are left out; null if none is left.
Ref allOf(const Refs &conditions);
Ref select(const Ref &condition, const Ref &then, const Ref &otherwise);
/// Of integers, in device code.
Ref minimum(const Ref &left, const Ref &right);
Ref maximum(const Ref &left, const Ref &right);
Ref divideUp(const Ref &value, const Ref &divisor);

Ref dereference(const Ref &pointer);
Ref addressOf(const Ref &place);
Ref member(const Ref &object, const std::string &name, const Type &type, int64_t offset);
/// The place of that type at the same address.
Ref reinterpreted(const Ref &place, const Type &type);

/// A function of the toolkit, whose arguments must have their parameters' types.
Ref libraryCall(Kind kind, const std::string &name, const Type &result, const Refs &arguments);
Ref barrier();
/// An `asm` statement of one PTX instruction, from a float to a float.
Ref instruction(const std::string &opcode, const Ref &result, const Ref &operand);
Ref warpBarrier();
/// `__shfl_xor_sync` and its kin, over the whole warp.
Ref shuffle(const std::string &name, const Ref &value, const Ref &lane);

/// These give statements.
Ref evaluate(const Ref &expression);
Ref assign(const Ref &place, const Ref &value, const std::string &operation = "=");
Ref declare(const Var &variable, const Ref &initialiser = nullptr);
/// Null statements are left out, and blocks without declarations are merged into it.
Ref block(const Refs &statements);
/// A block of just these.
Ref scope(Refs statements);
/// Without a condition, just `then`.
Ref ifThen(const Ref &condition, const Ref &then, const Ref &otherwise = nullptr);
Ref forLoop(const Var &counter, const Ref &begin, const Ref &end, const Ref &step, const Ref &body);
/// From 0 to `count`, with `#pragma unroll`.
Ref unrolledLoop(const Var &counter, const Ref &count, const Ref &body);
/// From `first` down to `last`, by halves.
Ref halvingLoop(const Var &counter, const Ref &first, const Ref &last, const Ref &body);
Ref withUnroll(const Ref &loop, const std::string &argument);
Ref whileLoop(const Ref &condition, const Ref &body);
Ref jump(Kind kind);
Ref returning(const Ref &value, const Type &type);
/// `[&](parameters) { body }`.
Ref lambda(const std::vector<Var> &parameters, const Ref &body);
/// The code as a lambda that is called on the spot, so that a `return` ends only that.
Ref withOwnReturns(const Ref &code);

/// A variable that holds a lambda.
struct Closure {
  Var variable;
  std::vector<Var> parameters;
  Type result = voidType();

  Ref call(const Refs &arguments) const;
  /// The same as a statement.
  Ref operator()(const Refs &arguments) const;
};

/// Statements in the making.
class Code {
public:
  void add(const Ref &statement);
  /// Those of a block, in this scope.
  void addAll(const Ref &statements);
  /// It goes ahead of the next statement.
  void comment(const std::string &text);
  void blankLine() { comment_ += "\n"; }
  /// `const type name = value;`, by default an int.
  Var let(const std::string &name, const Ref &value, const Type &type = intType());
  /// `constexpr int name = value;`
  Var constant(const std::string &name, const Ref &value);
  Var variable(const std::string &name, const Type &type, const Ref &initialiser = nullptr);
  Var shared(const std::string &name, const Type &type, int64_t alignment = 0);
  /// Declares a lambda, so that one body serves several places.
  Closure function(const std::string &name, const std::vector<Var> &parameters, const Ref &body,
                   const Type &result = voidType());

  const Refs &statements() const { return statements_; }
  Ref block() const;

private:
  Refs statements_;
  std::string comment_;
};

} // namespace cuperf::ir
