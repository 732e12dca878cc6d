// The kernel IR: an immutable, typed tree that follows the structure of the source.
#pragma once

#include "Core/Finding.h"
#include "IR/Type.h"

#include <map>
#include <optional>
#include <utility>
#include <vector>

namespace cuperf::ir {

struct Variable;
using Var = std::shared_ptr<const Variable>;

/// A node. A variable or a number converts to the node that stands for it.
class Ref : public std::shared_ptr<const Node> {
public:
  Ref() = default;
  Ref(std::nullptr_t) {}
  Ref(std::shared_ptr<const Node> node) : std::shared_ptr<const Node>(std::move(node)) {}
  Ref(const Var &variable);
  Ref(int number);

  /// The place `this[index]`.
  Ref operator[](const Ref &index) const;
};
using Refs = std::vector<Ref>;

enum class Storage {
  Local,
  Parameter,
  Shared,
  /// `extern __shared__`: all such arrays start at one address.
  DynamicShared,
  Global,
  Constant,
  /// Computed by the launcher. A kernel that uses it gets it as a further parameter.
  Launch,
  /// A template parameter of a specialised kernel.
  Template,
};

struct Variable {
  /// As the kernel can name it. A generated name is a wish, which the emitter makes unique.
  std::string name;
  /// For a reference, that of what it refers to.
  Type type;
  Storage storage = Storage::Local;
  bool isReference = false;
  bool isConstexpr = false;
  /// A `__restrict__` pointer or reference. Only its declaration as written says so.
  bool isRestricted = false;
  bool isMaybeUnused = false;
  bool isStatic = false;
  bool isGenerated = false;
  /// In bytes, where it is more than the type's own.
  int64_t alignment = 0;
  /// The value of an integer constant. That of a template parameter is its largest.
  std::optional<int64_t> value;
  /// For a variable from outside the function: equal in every parse.
  std::string identity;
  Location where;

  bool isPrivate() const { return storage == Storage::Local || storage == Storage::Parameter; }
  bool isShared() const { return storage == Storage::Shared || storage == Storage::DynamicShared; }
};

enum class Kind {
  // Values. The comments give the operands.
  Constant,   ///< an integer, `value`
  Literal,    ///< any other constant, or a function's name
  Coordinate, ///< `threadIdx.x` and its kin; `value` is a Coordinate's number
  Unary,      ///< operand
  Binary,     ///< left, right
  Select,     ///< condition, then, else
  Convert,    ///< value; or an array, which becomes a pointer
  Aggregate,  ///< members; those that are left out are zero
  AddressOf,  ///< place
  Load,       ///< place
  Store,      ///< place, value. `name` is "=", "+=" and the like; "++" and "post++" have no value
  // Places.
  Variable,
  Element, ///< pointer or array, index. Without an index it is `*pointer`
  Member,  ///< object; `value` is the offset in bytes
  // Calls, whose operands are their arguments. A reference parameter takes a place.
  Intrinsic,  ///< a library's function of its arguments alone
  Call,       ///< `callee`
  Lambda,     ///< body
  Invoke,     ///< a lambda, arguments
  Atomic,     ///< pointer, values
  Barrier,    ///< of the block
  Collective, ///< a shuffle, a vote or a barrier of the warp
  Opaque,     ///< what is not understood: it has its `effects`, and may use all that it is given
  // Statements.
  Block,
  Evaluate,    ///< expression
  Let,         ///< initialiser, or none
  Declaration, ///< of a type, and the like; `name` is what it declares. A packet has a `variable`
  If,          ///< condition, then, else; the last may be null
  Loop,        ///< a block of first statements, condition, step, body; `name` is the keyword
  Switch,      ///< value, a block with the labels among its statements
  Case,        ///< value, or none for `default`
  Break,
  Continue,
  Return, ///< value, or none
};

enum class Builtin { ThreadIdx, BlockIdx, BlockDim, GridDim };
constexpr const char *nameOf(Builtin builtin) {
  constexpr const char *kNames[] = {"threadIdx", "blockIdx", "blockDim", "gridDim"};
  return kNames[static_cast<int>(builtin)];
}

/// What code does besides reading and writing what it names.
enum Effect : unsigned {
  kNoEffect = 0,
  /// It depends on which threads form a block or a warp, in a way that cannot be substituted.
  kTiedToThread = 1 << 0,
  /// The same for the block's place in the grid.
  kTiedToBlock = 1 << 1,
  kBlockBarrier = 1 << 2,
  kWarpCollective = 1 << 3,
  kFence = 1 << 4,
  kReadsAnything = 1 << 5,
  kWritesAnything = 1 << 6,
  /// Output, the clock, the heap: it must run as often as it did.
  kObservable = 1 << 7,
  kAborts = 1 << 8,
  /// It has shared memory of its own.
  kHasShared = 1 << 9,
};

/// How a call is written.
enum class Syntax { Function, Method, Operator, Construction };

/// Where a node came from.
struct Source {
  Location where;
  /// Its text. Empty for a part of a macro's expansion, and where the kernel could not use it.
  std::string_view text;
  /// For messages: its text, or that of the macro's use.
  std::string_view quotation;
  std::shared_ptr<const std::string> file;
  bool isMacroArgument = false;
  /// The text is a macro's use.
  bool isMacro = false;
  /// The text needs no parentheses, whatever the operator.
  bool isAtom = false;
};

/// A function of the user's that a kernel calls.
struct Function {
  /// A member function's object comes first, as a reference. A constructor returns its object.
  std::vector<Var> parameters;
  Ref body;
  bool isConstructor = false;
};

struct Node {
  Kind kind = Kind::Block;
  Type type = voidType();
  /// An operator, a member, or a function as the kernel can name it.
  std::string name;
  int64_t value = 0;
  Refs operands;
  /// What a Variable names or a Let declares. For a Lambda, if any, it has the result's type.
  Var variable;
  /// A lambda's.
  std::vector<Var> parameters;
  std::shared_ptr<const Function> callee;
  /// Of a call's target, or of a literal: equal in every parse.
  std::string identity;
  unsigned effects = kNoEffect;
  Syntax syntax = Syntax::Function;
  /// A call that gives a reference, or a choice between two places.
  bool givesPlace = false;
  /// A conversion that the context makes, or a declaration whose type is deduced.
  bool isImplicit = false;
  /// A member that the kernel has no access to, or whose bits are not a value of its type.
  bool isHidden = false;
  /// A member of an argument that is 1 in most launches, as a tensor's last stride is.
  bool isUsuallyOne = false;
  bool isBitField = false;
  /// A loop's `#pragma unroll`, with its argument if it has one.
  std::optional<std::string> unroll;
  /// The lines ahead of a statement. An empty one is a blank line.
  std::string comment;

  std::shared_ptr<const Source> source;
  /// Variables and coordinates that the text names but does not evaluate, as in `sizeof(x)`.
  Refs mentions;
  /// It is as it was lowered, so that its text stands for it.
  bool isAsWritten = false;
  /// What it was when lowered, if only operands and mentions differ.
  Ref original;

  bool is(Kind other) const { return kind == other; }
  bool is(Kind other, std::string_view text) const { return kind == other && name == text; }
  bool isStatement() const { return kind >= Kind::Block; }
  bool isPlace() const {
    return givesPlace || is(Kind::Variable) || is(Kind::Element) || is(Kind::Member);
  }
  /// Null past the end.
  const Ref &operand(size_t position) const;
};

/// The `identity` of an `asm` statement.
constexpr const char *kAssembly = "GCCAsmStmt";

/// The positions of a Loop's operands, and of an If's.
enum LoopPart : size_t { kLoopStart, kLoopCondition, kLoopStep, kLoopBody };
enum IfPart : size_t { kCondition, kThen, kElse };

struct Kernel {
  std::string name;
  Location where;
  std::vector<Var> parameters;
  Ref body;
  /// The first thing that could not be lowered, and that no copy could hold.
  std::optional<Remark> obstacle;
  /// For each parameter that is a tensor's accessor: its data, and how many elements that spans.
  std::map<Var, std::pair<Ref, Ref>> spans;
};

} // namespace cuperf::ir
