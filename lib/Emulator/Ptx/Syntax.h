#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// PTX as written. Every string_view points into the text of a Unit.
namespace cuperf::emulator {

struct Type {
  enum Kind : uint8_t { Predicate, Bits, Unsigned, Signed, Float, Half, BFloat, Tf32, E4M3, E5M2 };
  Kind kind = Bits;
  /// Of the whole value: 4 for f16x2.
  uint8_t bytes = 4;
  bool isPair = false;

  bool isInteger() const { return kind == Bits || kind == Unsigned || kind == Signed; }
  bool isSigned() const { return kind == Signed; }
  bool isShortFloat() const { return kind > Float; }
  int bits() const { return bytes * 8; }
  bool operator==(const Type &) const = default;
};

constexpr Type kPredicate{Type::Predicate, 4};
constexpr Type kU32{Type::Unsigned, 4};
constexpr Type kU64{Type::Unsigned, 8};
constexpr Type kS32{Type::Signed, 4};
constexpr Type kS64{Type::Signed, 8};
constexpr Type kF32{Type::Float, 4};
constexpr Type kF64{Type::Float, 8};

/// Takes the name without its dot.
std::optional<Type> parseType(std::string_view name);

enum class Space : uint8_t { Generic, Global, Shared, Local, Constant, Parameter, Register };

std::optional<Space> parseSpace(std::string_view name);
std::string_view nameOf(Space space);

struct Operand {
  /// A List is `{a, b}`, `(a, b)` or `a|b`. An Address holds its base, and more for a texture.
  enum Kind : uint8_t { Name, Integer, Float32, Float64, Address, List };
  Kind kind = Integer;
  std::string_view name;
  /// The bits of a number, or the offset from a name.
  uint64_t value = 0;
  /// Logically for a predicate, and in sign for a floating-point number.
  bool isNegated = false;
  /// In an initialiser, `0xFF00(name)` is one byte of an address.
  uint64_t byteMask = 0;
  std::vector<Operand> items;
};

/// The bits of a literal as a value of `type`.
uint64_t literalBits(const Operand &literal, Type type);

struct Variable {
  std::string_view name;
  Space space = Space::Register;
  Type type;
  uint64_t bytes = 0;
  uint64_t alignment = 1;
  /// `%r<8>` declares eight registers.
  bool isRange = false;
  int vectorWidth = 1;
  bool isExternal = false;
  bool isVisible = false;
  bool isManaged = false;
  std::vector<Operand> initialiser;
};

struct SourceLine {
  std::string_view file;
  int line = 0;
  int column = 0;

  auto operator<=>(const SourceLine &) const = default;
};

bool isToolkitHeader(std::string_view file);

struct Statement {
  enum Kind : uint8_t { Operation, Label, Declaration, BranchTargets, OpenScope, CloseScope };
  Kind kind = Operation;
  /// An opcode with its modifiers, or a label.
  std::string_view name;
  std::optional<Operand> guard;
  std::vector<Operand> operands;
  Variable variable;
  /// The innermost line outside the toolkit's headers.
  SourceLine source;
  /// The label of the name of the function that it was inlined from, if any.
  std::string_view inlinedFrom;
};

struct Function {
  std::string_view name;
  bool isKernel = false;
  bool isVisible = false;
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  /// `.maxntid` and the like, without the dot.
  std::map<std::string_view, std::vector<uint64_t>> directives;
  /// Left unparsed until a launch needs it.
  std::string_view body;
};

/// One translation unit. It cannot move, since its parts point into its text.
struct Unit {
  explicit Unit(std::string ptx);
  Unit(const Unit &) = delete;

  std::vector<Statement> parseBody(const Function &function) const;

  const std::string text;
  std::vector<Variable> variables;
  std::map<std::string_view, Function> functions;
  std::map<uint64_t, std::string> files;
  bool isDebugBuild = false;
};

} // namespace cuperf::emulator
