#pragma once

#include "Kernel/UnitIndex.h"
#include "rewriters/Grid/Algebra.h"

#include <array>

// One thread's way through a kernel, in symbols. Unlike the warp model it samples and assumes
// nothing: what it cannot follow is unknown, and code that ties threads together is refused.
namespace cuperf::grid {

/// The memory behind a pointer argument, or a __device__ or __constant__ variable.
struct Buffer {
  /// "a", or "image.pixels".
  std::string name;
  const clang::VarDecl *variable;
  clang::QualType element;
  bool isMember = false;
  /// Its indexes count elements through the rows of a multi-dimensional array.
  bool hasRows = false;
};

/// A test on the way to some code. Without `test`, a jump may skip that code.
struct Condition {
  const clang::Expr *test;
  bool holds;
  const clang::Stmt *owner;

  bool operator==(const Condition &) const = default;
};

struct Loop {
  const clang::Stmt *statement;
  const clang::Stmt *body;
  /// Set where it counts up from `begin`, by a fixed `step`, to a fixed `end` that it stays below.
  const clang::VarDecl *counter = nullptr;
  /// What `begin`, `end` and `step` are read from.
  const clang::Expr *start = nullptr, *test = nullptr, *increment = nullptr;
  /// The counter gets its start where it is declared, ahead of the loop.
  bool startsAhead = false;
  Symbol symbol = -1;
  Polynomial begin, end, step;
  bool comparesUnsigned = false;
  /// It has a `break` or a `return`.
  bool mayStopEarly = false;

  bool isPlain() const { return counter && step == 1 && !mayStopEarly; }
};

/// One read, write or update of an element of a buffer.
struct Touch {
  /// The element; for __ldg and atomics, the call.
  const clang::Expr *node;
  size_t buffer;
  Polynomial index;
  bool reads = false;
  bool writes = false;
  bool isAtomic = false;
  /// Only a member of the element is used.
  bool isPart = false;
  /// Outermost first.
  std::vector<const clang::Stmt *> loops;
  std::vector<Condition> conditions;
  /// For an atomic on a part: ".count".
  std::string member;

  /// Whether `node` stands for the whole element, as it does not in `p->x`.
  bool namesElement() const { return !llvm::isa<clang::MemberExpr>(node); }
  bool isIn(const Loop &loop) const { return llvm::is_contained(loops, loop.statement); }
  bool hasElementOf(const Touch &other) const {
    return buffer == other.buffer && index == other.index;
  }
};

struct Value {
  /// For a pointer, the offset in elements.
  Polynomial number;
  std::optional<size_t> buffer;
  /// C++ that computes exactly this on the host, where there is any.
  std::string text;
  /// A pointer that was cast to bytes, in order to be moved by a pitch.
  bool isBytes = false;
  /// Parts of it that may have wrapped around before they were widened.
  std::vector<Polynomial> widened;
};

/// What the caller has settled, often from an earlier pass.
struct FlowSettings {
  /// By Builtin, then by axis.
  std::array<std::array<Value, 3>, 4> builtins;
  /// By name. Loads from the other buffers are functions of their indexes.
  std::set<std::string> writtenBuffers;
  std::map<const clang::VarDecl *, int64_t> fixedParameters;
  /// What is added to an argument, by the step of a host loop.
  std::map<const clang::VarDecl *, Polynomial> steppedParameters;
  /// Loops whose iterations count as threads, with their counters in terms of the axes.
  std::map<const clang::Stmt *, Polynomial> liftedLoops;
  /// `flat` is `quotient * divisor + remainder`, with the remainder below the divisor.
  struct Division {
    Polynomial flat, divisor, quotient, remainder;
  };
  std::vector<Division> divisions;

  const Division *divisionOf(const Polynomial &flat, const Polynomial &divisor) const {
    const auto found = llvm::find_if(divisions, [&](const Division &each) {
      return each.flat == flat && each.divisor == divisor;
    });
    return found == divisions.end() ? nullptr : &*found;
  }
};

struct Flow {
  std::vector<Buffer> buffers;
  /// In the order in which they run.
  std::vector<Touch> touches;
  std::map<const clang::Stmt *, Loop> loops;
  llvm::DenseMap<const clang::Expr *, Value> values;
  /// Each division or remainder, with what it divides and by what.
  std::vector<std::tuple<const clang::Expr *, Polynomial, Polynomial>> divisions;
  const clang::Stmt *changeOfParameter = nullptr;
  /// What must hold of a launch for the values to be right.
  Strings conditions;

  /// Null for what never runs, such as the operand of sizeof.
  const Value *valueOf(const clang::Expr &expression) const {
    const auto found = values.find(&expression);
    return found == values.end() ? nullptr : &found->second;
  }
  bool isWritten(size_t buffer, const Loop *within = nullptr) const {
    return llvm::any_of(touches, [&](const Touch &touch) {
      return touch.buffer == buffer && touch.writes && (!within || touch.isIn(*within));
    });
  }
};

/// Throws Refusal.
Flow followThread(const clang::FunctionDecl &kernel, const UnitIndex &index,
                  const FlowSettings &settings, Algebra &algebra);

/// Whether a loop's body has a jump of this kind that belongs to no inner loop.
template <class Jump> bool hasOwn(const clang::Stmt *body) {
  bool found = false;
  walk(body, [&](const clang::Stmt &part) {
    found |= llvm::isa<Jump>(part);
    return !llvm::isa<clang::ForStmt, clang::WhileStmt, clang::DoStmt>(part);
  });
  return found;
}
/// Whether it has a `break` or a `return` anywhere.
bool hasOtherExit(const clang::Stmt *body);
/// The variable whose own storage the lvalue names, or null.
const clang::VarDecl *storageOf(const clang::Expr *lvalue);
/// The local variables and parameters that the code assigns to, in whole or in part.
std::vector<const clang::VarDecl *> variablesChangedBy(const clang::Stmt *code);
/// Whether it calls a function of the user's that reads threadIdx or its kin.
bool callsForCoordinates(const clang::Stmt &code, const SourceMap &source);
/// The code's text, in parentheses where it looks like one operand and is not: a macro may stand
/// for `1 << 12`.
std::string asWhole(const clang::Expr &code, const std::string &text);
/// The type as C++ spells it, without typedefs.
std::string plainName(clang::QualType type);
/// Whether polynomials can follow arithmetic in this type.
bool isIndexType(clang::QualType type, const clang::ASTContext &context);
/// Without the #pragma or the attributes in front of it.
const clang::Stmt *bare(const clang::Stmt *statement);

} // namespace cuperf::grid
