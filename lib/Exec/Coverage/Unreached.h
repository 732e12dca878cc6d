#pragma once

#include "Exec/Coverage/Counters.h"
#include "Exec/Coverage/DeviceCode.h"

namespace cuperf {

/// What is changed in one kernel, and what of that has not run.
struct Reach {
  /// The changed lines that it has code for, and those of them that ran.
  size_t lines = 0;
  std::set<std::string> linesRun;
  /// "app.cu:12". A rewrite's specialised kernel has paths for every size, which no one run takes
  /// all of, so only its traps are here.
  Strings unreached;
  /// The lines that were changed by hand, or use a changed definition, as the build names them;
  /// each with its place.
  std::map<std::pair<std::string_view, int>, std::string> edited;
  /// Those of them that have several statements, which run together.
  std::set<std::pair<std::string_view, int>> straightLines;
};

/// For each kernel. A line has run if any copy of it has, in whichever kernel.
std::vector<Reach> reachOf(const std::vector<std::vector<Site>> &kernels,
                           const std::vector<RevisedText> &texts, Side side,
                           const std::set<std::string> &unusedLines = {});

/// The sources that would show what else of the kernels' changes has not run.
Instrumented instrumentedFor(const std::vector<std::vector<Site>> &kernels,
                             const std::vector<RevisedText> &texts, Side side);

/// Where the kernel has stores that never ran.
Strings idleStoresOf(const std::vector<Site> &kernel, const std::vector<RevisedText> &texts);

/// For changes that the kernel's own lines do not show, as in a macro: where it differs from its
/// original, if all that ran is the same as before.
std::optional<std::string> unreachedDifference(const std::vector<Site> &kernel,
                                               const std::vector<Site> &original, bool hasEdits);

/// Changed lines of kernels that the program does not hold, such as templates that it does not
/// instantiate, of functions that nothing calls, and of branches that constants rule out; and, if
/// no kernel has changed, of statements that gave no code.
Strings linesWithoutCode(const std::vector<KernelCode> &kernels,
                         const std::vector<RevisedText> &texts, bool isAnyChanged);

/// What has changed outside device functions and generated code.
struct HostChanges {
  bool launches = false, otherStatements = false, macros = false;
};
HostChanges hostChangesIn(const std::vector<Revision> &revisions);

} // namespace cuperf
