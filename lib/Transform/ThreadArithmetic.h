#pragma once

#include "IR/Node.h"

#include <array>
#include <map>
#include <set>

namespace cuperf::ir {

/// A function's body, and what its IR does not show.
struct TreeSite {
  /// A block that the function may run in, with the integer arguments that are known.
  struct Guess {
    std::array<int64_t, 3> block;
    bool isExact;
    std::map<Var, int64_t> arguments;
  };

  Ref body;
  std::vector<Guess> guesses;
  /// All launches have the first guess's block.
  bool hasOneBlock = false;
  /// That is known from a run, which could not validate the paths for other sizes.
  bool isRecorded = false;
  /// An argument that is not known may be the number of threads.
  bool guessesArguments = false;
  /// Its text will be edited, and so must serve every configuration.
  bool isInPlace = false;
  /// It is a device function, which gets threadIdx.x for `threadParameter`, if that is set.
  bool isHelper = false;
  Var threadParameter;
  /// The parameters that may differ between threads.
  std::set<Var> varying;
  /// Other builds have other code in it, other types, or other values for its macros.
  bool hasOtherCode = false, hasOtherTypes = false, hasOtherMacros = false;
  /// The variables, by their declarations, and the calls that such code may reach.
  std::set<Location> unsettled;
};

/// The integers in and around a loop that follow from a thread's place in its block, and from a few
/// inputs that new code can test. They can be computed for each thread.
class ThreadArithmetic {
public:
  /// What may become a further input.
  enum Admits { Nothing, Constants, Arguments };
  struct Input {
    /// A named constant or a parameter, and what stands for it in formulas.
    Ref form;
    Var symbol;
    /// In another configuration the macro may be no single operand.
    bool mayBeLoose = false;
  };
  struct Thread {
    std::array<int64_t, 3> index, block;
    std::map<Var, int64_t> values;
    bool isUndefined = false;

    /// Of a formula, whose stores it carries out.
    int64_t compute(const Ref &formula);
  };

  ThreadArithmetic(const TreeSite &site, Ref loop) : site_(site), loop_(std::move(loop)) {}

  /// The expression, or the declaration, as a formula; or null, with the `obstacle` set. It stands
  /// in the loop, or else `at` another statement.
  Ref formulaOf(const Ref &code, Admits admits, const Ref &at = nullptr);
  /// Whether the text would name the same wherever it stood in the function.
  bool isUnambiguous(std::string_view text, const Ref &code) const;

  std::vector<Input> inputs;
  /// The variables that the loop sets, each with the formula for its value on entry, or null.
  std::map<Var, Ref> counters;
  Ref obstacle;

private:
  Ref close(const Ref &node, Admits admits, const Ref &at);
  Ref closeOperation(const Ref &node, Admits admits, const Ref &at);
  Ref closeVariable(const Ref &node, Admits admits, const Ref &at);
  Ref inputFor(const Ref &form, Admits admits, bool mayBeLoose = false);

  const TreeSite &site_;
  const Ref loop_;
  int nodes_ = 0;
};

} // namespace cuperf::ir
