#pragma once

#include "Exec/Build/Builder.h"
#include "Exec/Coverage/Marks.h"
#include "Exec/Coverage/Revision.h"

#include <functional>

namespace cuperf {

/// A variant of a program that is built to be judged, and what its sources tell a judge.
class Candidate {
public:
  using Build = std::function<Program(const Variant &)>;

  /// Builds it, by default with the builder itself.
  Candidate(Builder &builder, Variant variant, Marks::Scope scope, Build build = {});

  Program program;
  Marks marks;
  std::vector<Revision> revisions;
  /// Values that it was given, and may print.
  Strings settings;

  /// For a variant that is a source file of its own: sets its files against the baseline's.
  void compareSources(Builder &baseline);
  /// Builds it again, so that its generated launchers can be told which variant to take, in place
  /// of `program`. Returns the most variants that one has, or 0 without building.
  int forceVariants();

private:
  Builder &builder_;
  Variant variant_;
  Build build_;
};

} // namespace cuperf
