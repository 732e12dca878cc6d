#pragma once

#include "Exec/Build/Builder.h"
#include "Exec/Coverage/Marks.h"
#include "Exec/Coverage/Revision.h"

#include <functional>
#include <mutex>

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
  /// The most variants that one of its generated launchers has. Nothing if it has no launcher.
  std::optional<int> mostVariants() const;
  /// Builds it again, so that those launchers can be told which variant to take.
  Program buildForced() const;
  /// Builds it with other contents for some files.
  Program buildWith(const FileContents &files, bool isForced) const;
  /// The same for the program that it is a variant of.
  Program buildOriginalWith(const FileContents &files) const;

private:
  /// Those of the variant's sources that hold a generated launcher.
  FileContents launchersOf(const Variant &variant) const;
  Program buildForced(Variant variant) const;

  Builder &builder_;
  Builder *original_ = &builder_;
  Variant variant_;
  Build build_;
  /// Listing them runs the preprocessor.
  mutable Strings sources_;
  mutable std::once_flag hasSources_;
};

} // namespace cuperf
