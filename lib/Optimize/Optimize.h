#pragma once

#include "Optimize/ProgramLab.h"
#include "Optimize/Search.h"

namespace cuperf::optimize {

constexpr const char *kDefaultFolder = "cuda-optimize";

struct Settings : LabSettings {
  Budget budget;
  /// For the patch, the reports and the journal.
  std::string folder = kDefaultFolder;
  /// Ignores the journal.
  bool fresh = false;
};

struct Result {
  std::string patch;
  std::string json;
  /// The original could not be compared with anything.
  bool isObstructed = false;
};

/// Throws UserError where the results could not be written there, or would replace another's files.
void checkResultsFolder(const std::string &folder);

/// Captures the target, gets its variants from `makeBundle`, searches them and writes the reports.
/// Progress goes to standard error. Throws UserError.
Result run(const Target &target, const Settings &settings,
           const std::function<Bundle(const Observation &baseline)> &makeBundle,
           VariantSource *source = nullptr);

} // namespace cuperf::optimize
