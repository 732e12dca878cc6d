#pragma once

#include "Edit/SourceEditor.h"
#include "rewriters/Grid/Nest.h"

namespace cuperf::grid {

/// Those of a block, or else the one.
std::vector<const clang::Stmt *> statementsOf(const clang::Stmt *code);

/// Reads the kernel again whenever it has learnt of another axis.
class NestReader {
public:
  NestReader(const clang::FunctionDecl &kernel, const UnitIndex &index, Names &names,
             const NestOptions &options)
      : kernel_(kernel), index_(index), names_(names), options_(options),
        changed_(variablesChangedBy(kernel.getBody())) {
    settings_.fixedParameters = options.fixedParameters;
  }

  Nest run();

private:
  static constexpr size_t kMaxAxes = 3;

  Location locate(const clang::Stmt &code) const {
    return index_.source().locate(code.getBeginLoc());
  }
  Value &builtin(Builtin which, int axis) {
    return settings_.builtins[static_cast<size_t>(which)][axis];
  }
  void follow() { nest_.flow = followThread(kernel_, index_, settings_, nest_.algebra); }
  Symbol newSymbol(Meaning::Kind kind, const std::string &text) {
    return nest_.algebra.leaf(concat("nest ", symbols_++), {kind, text, Meaning::Type::Int});
  }

  // Names: Nest.cpp.
  void requireUnambiguousNames() const;
  bool hasNamesake(const clang::NamedDecl &own) const;

  // From thread indexes to axes: NestAxes.cpp.
  Polynomial addAxis(const std::string &name, std::vector<Polynomial> upper);
  std::optional<Polynomial> pitchOf(int axis);
  void chooseAxes();
  bool foldsItsBlock(const std::set<std::pair<Builtin, int>> &used);
  void assignAxis(int axis, const std::optional<Polynomial> &pitch,
                  const std::set<std::pair<Builtin, int>> &used);
  void addStepAxis();
  void nameAxes();

  // An axis that the kernel divides: NestDigits.cpp.
  bool splitFlatAxis();
  bool splitDigitFor(const Polynomial &numerator, const Polynomial &divisor);
  void splitDigit(size_t digit, const Polynomial &lowRadix,
                  const std::optional<Polynomial> &highRadix);

  // Guards, definitions and steps: NestBody.cpp.
  void readBody();
  bool hasEffects() const;
  void flatten(const clang::Stmt *code, bool isTail = true);
  bool hidesALoop(const clang::IfStmt &guard) const;
  std::optional<bool> uniformityOf(const clang::Expr &value) const;
  bool isOnlyACounter(const clang::VarDecl &variable) const;
  void declare(const clang::DeclStmt &statement);
  bool defines(const clang::Stmt &statement);

  // Loops that count as threads: NestLoops.cpp.
  bool lift(const clang::Stmt &statement);
  bool liftStrideLoop(const Loop &loop);
  bool liftTileLoop(const Loop &loop);
  bool usesOnlyTheSum(const Loop &loop, Symbol axis);
  bool liftOuterLoop(const Loop &loop);

  const clang::FunctionDecl &kernel_;
  const UnitIndex &index_;
  Names &names_;
  const NestOptions &options_;
  const std::vector<const clang::VarDecl *> changed_;
  Nest nest_;
  FlowSettings settings_;
  int symbols_ = 0;
  // What is known before the guards are read.
  std::vector<Axis> axes_;
  /// The ways to write how many threads there are along each axis.
  std::map<Symbol, std::vector<Polynomial>> strides_;
  std::vector<Definition> stepped_;
  std::optional<Axis> flat_;
  std::optional<Triangle> triangle_;
  Strings conditions_;
  std::vector<Polynomial> nonNegative_;
  // The state of one reading.
  std::set<const clang::Stmt *> guards_;
  bool hasJumped_ = false;
  bool hasLearnt_ = false;
};

} // namespace cuperf::grid
