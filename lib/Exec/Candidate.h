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
  /// Builds it with other contents for some files, and with its variants forced where they were.
  Program buildWith(const FileContents &files) const;
  /// The same for the program that it is a variant of.
  Program buildOriginalWith(const FileContents &files) const;

private:
  /// Returns the most variants that a launcher has.
  int force(Variant &variant) const;

  Builder &builder_;
  Builder *original_ = &builder_;
  bool isForced_ = false;
  Variant variant_;
  Build build_;
};

} // namespace cuperf
