#pragma once

#include "Core/Files.h"
#include "Core/Text.h"

#include <set>

namespace cuperf::optimize {

/// Replaces whole lines of an original file. They count from 0, and `end` is exclusive.
struct LineEdit {
  std::string file;
  size_t begin = 0;
  size_t end = 0;
  std::string text;

  auto operator<=>(const LineEdit &) const = default;
};

struct AppliedRewrite {
  std::string name;
  std::string summary;
};

/// One way to rewrite one kernel.
struct KernelVariant {
  /// The rewrites, and any parameter that is set: "tile-shared tile=64".
  std::string name;
  /// Where a parameter is set, the name of the variant in which it is not.
  std::string parent;
  std::vector<AppliedRewrite> rewrites;
  std::string level = "exact";
  /// What the added code assumes, and what it tests at each launch.
  Strings preconditions;
  /// It keeps the original as a fallback, so a run need not reach the new code.
  bool addsKernel = false;
  std::vector<LineEdit> edits;
  /// The other kernels whose work the added one does too.
  Strings followers;

  std::set<std::string> rewriteNames() const {
    std::set<std::string> names;
    for (const AppliedRewrite &rewrite : rewrites)
      names.insert(rewrite.name);
    return names;
  }
};

struct Kernel {
  std::string name;
  std::string file;
  unsigned line = 0;
  /// The likeliest first.
  std::vector<KernelVariant> variants;
  Strings refusals;
};

/// How to build and run the program: from one source, or as a project.
struct Target {
  std::string source;
  Strings arguments;
  std::string project;
  std::string run;
  std::string build;
  Strings flags;
  std::string arch;
  /// Floating-point sums may be regrouped.
  bool reorder = false;
};

/// All that the search needs of Clang. Paths are relative to the working directory.
struct Bundle {
  Target target;
  /// The text of each file that a variant edits.
  FileContents originals;
  std::vector<Kernel> kernels;
};

std::string toText(const Bundle &bundle);
/// Throws UserError for a file that is no bundle, or if the sources have changed since.
Bundle readBundle(const std::string &path);

/// A variant of a kernel, by their positions in a bundle.
struct Pick {
  size_t kernel = 0;
  size_t variant = 0;

  auto operator<=>(const Pick &) const = default;
};
using Picks = std::vector<Pick>;

std::vector<LineEdit> editsBetween(const std::string &file, std::string_view before,
                                   std::string_view after);
/// Whether the two change a line in different ways.
bool collide(const KernelVariant &first, const KernelVariant &second);
/// The files that the picks change, no two of which may collide.
FileContents combine(const Bundle &bundle, const Picks &picks);

/// "scale" for "ops::scale<float>".
std::string bareName(std::string_view kernel);

} // namespace cuperf::optimize
