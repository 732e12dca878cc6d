#pragma once

#include "Exec/Coverage/Probes.h"
#include "Exec/Coverage/Revision.h"

namespace cuperf {

/// One line of a revised file, with its sites in all kernels of the optimised program. nvcc gives
/// instructions no column, so the branches within a line are left to `withCounters`.
class ProbedLine {
public:
  ProbedLine(const RevisedText &text, int number)
      : text_(text), number_(number), start_(text.offsetOf(number)), line_(text.line(number)) {}

  std::vector<const Site *> sites;

  /// Whether it is new, and has not run, or nothing has used its results.
  bool hasUnreachedChange() const;
  bool hasUnreachedTrap() const;
  /// Whether it has code that compilers do not move about, and whether any of that ran.
  bool doesWork() const;
  bool hasWorked() const;
  /// Whether it should have stored something, and has not.
  bool hasIdleEffect() const;

private:
  bool hasUntakenJump() const;

  const RevisedText &text_;
  int number_;
  size_t start_;
  std::string_view line_;
};

} // namespace cuperf
