#pragma once

#include "Frontend/Parser.h"
#include "Kernel/UnitModel.h"
#include "Pipeline/Request.h"
#include "Report/Results.h"

namespace cuperf {

struct UnitRun {
  UnitReport report;
  std::set<std::string> userFiles;
  /// Its AST is not exactly that of its text, so that it must not be edited.
  bool differsFromText = false;
};

struct UnitInputs {
  const FileContents &overlay;
  const CallsByName &incoming;
  bool followOutgoing = false;
  /// Learns of the files that the run depends on.
  FilesRead *seen = nullptr;
  bool isForRewrites = false;
  KernelNames settled = {};
};

/// Parses and models a unit once for each version of its code. Whatever goes wrong, a crash
/// included, ends up in the report.
UnitRun runUnit(const CompileUnit &unit, const Request &request, const UnitInputs &inputs,
                const std::function<void(const UnitModel &)> &visit);

std::optional<Toolkit> toolkitOf(const CompileUnit &unit, const Request &request);

/// The user's files that the unit reads for any of its targets.
std::set<std::string> filesIncludedBy(const CompileUnit &unit, const Request &request);

} // namespace cuperf
