#pragma once

#include "Exec/Coverage/Probes.h"
#include "Exec/Coverage/Revision.h"

namespace cuperf {

/// One line of a revised file, with its sites in all kernels. nvcc gives instructions no column of
/// their own, and turns short branches into choices, so a line's text must help to read them.
class ProbedLine {
public:
  ProbedLine(const RevisedText &text, int number)
      : text_(text), number_(number), start_(text.offsetOf(number)), line_(text.line(number)) {}

  std::vector<const Site *> sites;

  /// Whether something that the change brought has not run. `known` are the signatures of the other
  /// program's sites, and `hasCode` tells of other lines.
  bool hasUnreachedChange(const std::set<std::string> &known,
                          const std::function<bool(int)> &hasCode) const;
  bool hasUnreachedTrap() const;
  /// Whether it has code that compilers do not move about, and whether any of that ran.
  bool doesWork() const;
  bool hasWorked() const;
  /// Whether it should have stored something, and has not.
  bool hasIdleEffect() const;
  /// Whether this offset lies in a branch within the line that has not run.
  bool isIdleAt(size_t offset) const;
  /// An `if` whose condition never changed, and which the other side has nothing in place of.
  bool isUntestedGuard() const;

private:
  /// Offsets in the file.
  using Range = std::pair<size_t, size_t>;

  std::vector<Range> conditionalParts() const;
  std::vector<Range> conditions() const;
  bool callsMathLibrary() const;
  bool hasTwinThatRan(const Site &site) const;
  bool hasUnreachedInstruction(const std::set<std::string> &known) const;
  bool neverChooses() const;
  bool hasUnmadeChoice() const;
  bool choosesChangedConstant(const std::function<bool(int)> &hasCode) const;
  bool hasUntakenJump() const;
  std::string withMacroBodies(std::string_view code) const;
  bool overridesNewDefault(size_t keyword, std::string_view body) const;
  bool hasConstantTest() const;
  bool hasOneSidedIf() const;

  const RevisedText &text_;
  int number_;
  size_t start_;
  std::string_view line_;
};

} // namespace cuperf
