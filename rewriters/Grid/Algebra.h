#pragma once

#include "Core/Text.h"
#include "rewriters/Grid/Polynomial.h"

namespace cuperf::grid {

struct Meaning {
  enum class Kind {
    /// The same in every thread and iteration.
    Uniform,
    /// A coordinate of the thread in the whole grid.
    Axis,
    Counter,
    /// A part of such a coordinate, which another launch shape would change.
    Position,
    /// An operation that polynomials cannot express. Equal operands give the same symbol.
    Function,
    Unknown,
  };
  /// How its text is typed, which decides whether arithmetic on it needs a cast: 32 bits, signed
  /// 64 bits, or any other.
  enum class Type { Int, Wide, Other };

  Kind kind;
  /// C++ for it; empty if there is none. Unless it varies, this is valid on the host too.
  std::string text;
  Type type = Type::Other;
  /// For a named constant, what it is in this build. Generated code keeps the name.
  std::optional<int64_t> value;
  std::string operation;
  std::vector<Polynomial> operands;
  /// The symbols other than functions that it is made of.
  std::set<Symbol> leaves;
  /// Of an unsigned type below 64 bits, and so never negative.
  bool isUnsigned = false;
};

/// The symbols of one kernel's polynomials.
class Algebra {
public:
  /// The same key gives the same symbol.
  Symbol leaf(const std::string &key, Meaning meaning);
  Polynomial unknown();
  Polynomial apply(const std::string &operation, const std::vector<Polynomial> &operands,
                   const std::string &text = {});
  Meaning &operator[](Symbol symbol) { return meanings_[symbol]; }
  const Meaning &operator[](Symbol symbol) const { return meanings_[symbol]; }

  std::set<Symbol> leavesOf(const Polynomial &value) const;
  bool has(const Polynomial &value, Meaning::Kind kind) const;
  bool dependsOn(const Polynomial &value, Symbol symbol) const {
    return leavesOf(value).contains(symbol);
  }
  bool isKnown(const Polynomial &value) const { return !has(value, Meaning::Kind::Unknown); }
  bool isUniform(const Polynomial &value) const;
  bool isPrintable(const Polynomial &value) const;
  /// Whether the launching code can compute it.
  bool isOnHost(const Polynomial &value) const { return isUniform(value) && isPrintable(value); }
  /// Its value, if it is made of constants alone.
  std::optional<int64_t> valueOf(const Polynomial &value) const;

  /// How much it grows with each step of the symbol, if that is the same for all steps.
  std::optional<Polynomial> strideOf(const Polynomial &value, Symbol symbol) const;
  /// Reaches into the operands of functions.
  Polynomial substitute(const Polynomial &value, Symbol symbol, const Polynomial &replacement);

  /// With `wide`, the C++ computes in 64 signed bits wherever it might otherwise wrap.
  std::string print(const Polynomial &value, bool wide = false) const;

private:
  std::vector<Meaning> meanings_;
  std::map<std::pair<std::string, std::vector<Polynomial>>, Symbol> known_;
};

/// In parentheses, unless it is a name, a number, a call or in parentheses already.
std::string asOperand(const std::string &expression);

} // namespace cuperf::grid
