// One thread, followed through its code with symbols for what differs: nothing is sampled.
#pragma once

#include "Analysis/Algebra.h"

namespace cuperf::ir {

/// An integer, or any other scalar as one symbol.
struct Number {
  Polynomial value;
  /// It is right where these are at least zero: that some unsigned sum does not wrap, for one.
  Polynomials needs;
  /// Even then it is only right modulo the range of its type.
  bool mayWrap = false;
};

/// A branch that decides whether something runs.
struct Condition {
  /// The condition of an `if`, `?:`, `&&` or `||`. Null for a jump that cannot be put so simply.
  Ref test;
  bool holds = true;
  Polynomial value;

  bool operator==(const Condition &) const = default;
};

struct LoopFacts {
  Ref node;
  /// The counter's value; or where there is none, the number of iterations so far.
  Symbol symbol;
  /// The variable that the condition compares with an end, and that moves by equal steps.
  Var counter;
  /// The counter stops short of `end`, from below or, with a negative step, from above.
  Polynomial begin, end, step;
  Polynomials needs;
  /// Nothing else ends the loop or skips a part of an iteration, and only the step moves the
  /// counter.
  bool isRegular = false;

  bool countsUpByOne() const { return counter && isRegular && step == 1; }
};

/// A use of memory outside the thread's own variables.
struct MemoryAccess {
  /// A Load, a Store, an Atomic or an Opaque.
  Ref node;
  /// The call in the analysed code that it happens in; or the node itself.
  Ref site;
  /// Nothing where it may be anywhere.
  std::optional<Symbol> buffer;
  /// In bytes. With an unknown symbol, it may be anywhere in the buffer.
  Polynomial offset;
  Polynomials needs;
  Type type;
  bool reads = false, writes = false;
  std::vector<Condition> conditions;
  /// The outermost first.
  std::vector<const LoopFacts *> loops;

  bool isAtomic() const { return node->is(Kind::Atomic); }
  /// A load or a store of its own in the analysed code, whose place can be replaced.
  bool isDirect() const { return node == site && (node->is(Kind::Load) || node->is(Kind::Store)); }
  const Ref &place() const { return node->operand(0); }
  /// For a message: the element, or the call that reaches it.
  std::string quoted() const;
  bool isIn(const LoopFacts &loop) const;
  bool hasElementOf(const MemoryAccess &other) const;
  /// The offset in elements of its type, if it is a whole number of them.
  std::optional<Polynomial> index() const;
};

/// Loads count as equal where their addresses are, unless the code writes to their buffer. So
/// whoever relies on the value of one must also see to it that the buffers do not overlap.
struct Execution {
  /// How many were followed, counting each call and each pass over a loop.
  size_t statements = 0;
  /// In the order of the program.
  std::vector<MemoryAccess> accesses;
  /// A helper's loop is here once for each call.
  std::vector<std::shared_ptr<LoopFacts>> loops;
  std::map<const Node *, Number> numbers;
  /// The thread's own variables that may get another value than the one that they start with.
  std::set<Var> changed;

  /// Null if the node has no one value.
  const Number *numberOf(const Ref &expression) const;
  const LoopFacts *loopOf(const Ref &statement) const;
  std::vector<const MemoryAccess *> accessesIn(const Ref &code) const;
  bool isWritten(std::optional<Symbol> buffer, const LoopFacts *within = nullptr) const;
};

/// The variables that the code does not declare are the same in all threads, unless the algebra
/// knows them otherwise. Throws Refusal if the code is too long to follow.
Execution execute(const Ref &code, Algebra &algebra);

} // namespace cuperf::ir
