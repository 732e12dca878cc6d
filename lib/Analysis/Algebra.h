#pragma once

#include "Analysis/Polynomial.h"
#include "IR/Node.h"

namespace cuperf::ir {

using Polynomials = std::vector<Polynomial>;

/// Those that the list lacks.
void addAll(Polynomials &list, const Polynomials &more);

struct Meaning {
  /// From the most widely shared to the most particular.
  enum class Kind {
    /// The same in every thread: a named constant, an argument, a size of the launch.
    Uniform,
    /// Where some memory starts.
    Buffer,
    /// `threadIdx.x` or `blockIdx.x` and their kin, or an axis of a nest.
    Index,
    Counter,
    /// An operation that polynomials cannot express. Equal operands give the same symbol.
    Function,
    Unknown,
  };

  Kind kind;
  Type type = intType();
  /// An expression for it, if there is one. For a buffer, a pointer to its start.
  Ref form;
  /// The variable that it is, or that holds it.
  Var variable;
  /// For a named constant, what it is in this build. Generated code keeps the name.
  std::optional<int64_t> value;
  /// Its bounds, beyond those of its type, given that `needs` are at least zero.
  std::optional<Polynomial> least, most;
  Polynomials needs;
  std::string operation;
  Polynomials operands;
  /// The symbols other than functions that it is made of.
  std::set<Symbol> leaves;
  /// The launcher can compute its form, and comes to the same value.
  bool isOnHost = false;
  /// It equals one of its last two operands: the least, the greatest, or as the first decides.
  enum class Choice { None, Least, Greatest, Select } choice = Choice::None;
};

/// The symbols of one kernel's polynomials, and what is known of them.
class Algebra {
public:
  /// What a symbol stands for: its owner, and a part of that.
  using Key = std::pair<Var, std::string>;

  /// The same key gives the same symbol.
  Symbol leaf(const Key &key, Meaning meaning);
  Symbol fresh(Meaning meaning);
  Polynomial unknown(const Type &type);
  /// `meaning` has the operation and the operands.
  Polynomial apply(Meaning meaning);
  /// A variable that no code declares: an argument, a value from the launcher, or an axis.
  Polynomial of(const Var &variable, Meaning::Kind kind = Meaning::Kind::Uniform);
  /// From now on, that variable stands for the symbol.
  void rename(Symbol symbol, const Var &variable);
  Polynomial of(Builtin builtin, int axis);
  /// `/` or `%` of exact operands, simplified where the bounds allow.
  Polynomial divide(const std::string &operation, const Polynomial &value,
                    const Polynomial &divisor, const Type &type = longType());
  /// Puts `a / n * n + a % n` together again.
  Polynomial recombine(const Polynomial &value) const;

  Meaning &operator[](Symbol symbol) { return meanings_[symbol]; }
  const Meaning &operator[](Symbol symbol) const { return meanings_[symbol]; }
  Symbol nextSymbol() const { return static_cast<Symbol>(meanings_.size()); }

  std::set<Symbol> leavesOf(const Polynomial &value) const;
  bool has(const Polynomial &value, Meaning::Kind kind) const;
  bool dependsOn(const Polynomial &value, Symbol symbol) const {
    return leavesOf(value).contains(symbol);
  }
  bool isKnown(const Polynomial &value) const { return !has(value, Meaning::Kind::Unknown); }
  bool isUniform(const Polynomial &value) const;
  bool isOnHost(const Polynomial &value) const;
  /// Its value, if it is made of constants alone.
  std::optional<int64_t> valueOf(const Polynomial &value) const;
  /// How much it grows with each step of the symbol, if that is the same for all steps.
  std::optional<Polynomial> strideOf(const Polynomial &value, Symbol symbol) const;
  /// Reaches into the operands of functions, which lose their forms.
  Polynomial substitute(const Polynomial &value, Symbol symbol, const Polynomial &replacement);
  /// An expression that computes it in that type; null if some symbol has no form.
  Ref formOf(const Polynomial &value, const Type &type = intType()) const;

  // Ranges.cpp
  /// From now on it is known to be at least zero.
  void assume(const Polynomial &nonNegative);
  bool isNonNegative(const Polynomial &value) const { return proves(value, facts_); }
  /// The same from other facts than those assumed.
  bool proves(const Polynomial &nonNegative, const Polynomials &facts) const;
  /// The least or the greatest value over all threads and iterations, in terms that the launcher
  /// can compute. It holds where what this adds to `needs` is at least zero.
  std::optional<Polynomial> extremeOf(const Polynomial &value, bool isGreatest,
                                      Polynomials &needs) const {
    return Extremes{*this, needs}.of(value, isGreatest, {});
  }
  /// What must be at least zero for the type to hold the value.
  Polynomials toFit(const Polynomial &value, const Type &type) const;
  /// For a condition made of comparisons, `&&` and `!`: what is at least zero just where it comes
  /// out as `holds`.
  std::optional<Polynomials> inequalitiesOf(const Polynomial &condition, bool holds) const;

private:
  /// Replaces one symbol after another by its bounds. `given` are at least zero in the case at
  /// hand.
  struct Extremes {
    using Result = std::optional<Polynomial>;

    Result of(const Polynomial &value, bool isGreatest, const Polynomials &given);
    Result boundOf(Symbol symbol, bool isMost, const Polynomial &stride, const Polynomials &given);
    Result ofCases(const Polynomial &value, Symbol symbol, bool isGreatest,
                   const Polynomials &given);
    Result ofMultiple(const Polynomial &value, Symbol quotient, bool isGreatest,
                      const Polynomials &given);
    bool require(const Polynomial &nonNegative, const Polynomials &given);
    /// The stride's share for each whole divisor, if the symbol is a quotient and that is exact.
    Result timesDivisor(Symbol symbol, const Polynomial &stride) const;

    const Algebra &algebra;
    Polynomials &needs;
    int cases = 0;
  };

  struct Interval {
    long double least, most;
  };
  Interval intervalOf(const Polynomial &value, const Polynomials &facts, int depth = 0) const;
  Interval intervalOf(Symbol symbol, const Polynomials &facts, int depth) const;
  bool isPlainlyNonNegative(const Polynomial &value, const Polynomials &facts) const;

  std::vector<Meaning> meanings_;
  std::map<Key, Symbol> leaves_;
  std::map<std::pair<std::string, Polynomials>, Symbol> functions_;
  Polynomials facts_;
};

} // namespace cuperf::ir
