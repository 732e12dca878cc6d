#pragma once

#include "Core/Finding.h"
#include "Gpus/GpuSpec.h"

namespace cuperf {

/// Predicted times for one run of the program, over all the launches concerned.
struct ExpectedGain {
  double beforeMilliseconds = 0;
  double afterMilliseconds = 0;
  /// Advice has no code to model, so its gain is the most that it could bring.
  bool isUpperBound = false;

  double savedMilliseconds() const { return beforeMilliseconds - afterMilliseconds; }
  double speedup() const { return beforeMilliseconds / afterMilliseconds; }
};

/// One thing that could make a program faster.
struct Opportunity {
  enum class Kind { Rewrite, Library, Layout, Fusion, CallsInLoop, LaunchesInLoop, Finding };

  Kind kind = Kind::Finding;
  /// With its template arguments; empty for host code.
  std::string kernel;
  Location where;
  /// What to do, in a sentence. Code is quoted in backticks, here and in the evidence.
  std::string action;
  Strings evidence;
  /// A shell command that does it, or that helps to do it by hand.
  std::string command;
  std::optional<ExpectedGain> gain;
  /// Set where there is no gain.
  std::string whyUnknown;
  /// For a rewrite: the names of the rewrites, and the safety level that they need.
  Strings rewrites;
  std::string level;
  /// The waste of its findings, which orders those without a gain.
  double estimatedWaste = 0;
};

constexpr const char *nameOf(Opportunity::Kind kind) {
  constexpr const char *kNames[] = {"rewrite",       "library",          "layout", "fusion",
                                    "calls-in-loop", "launches-in-loop", "finding"};
  return kNames[static_cast<int>(kind)];
}

} // namespace cuperf
