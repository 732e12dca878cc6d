#pragma once

#include "Core/Finding.h"

#include <map>

namespace clang::tidy {
struct ClangTidyOptions;
}

namespace cuperf {

/// What clang-tidy's configuration says about this project's checks, for one unit.
struct TidyConfig {
  std::string checks = "cuda-*";
  std::string warningsAsErrors;
  std::string headerFilter = ".*";
  std::string excludeHeaderFilter;
  /// By "check-name.OptionName".
  std::map<std::string, std::string> options;
  /// Keys that were passed over.
  std::vector<Remark> problems;

  bool enables(std::string_view check) const;
  bool treatsAsError(std::string_view check) const;
  bool showsHeader(const std::string &path) const;
  bool operator==(const TidyConfig &) const = default;
};

/// One .clang-tidy. Throws UserError where a part of it cannot be used, so that no mistake in it
/// can open a gate.
clang::tidy::ClangTidyOptions parseTidyFile(std::string_view text, const std::string &path,
                                            std::vector<Remark> &problems);

/// From the .clang-tidy files above `file`, and then `moreChecks`. Throws UserError.
TidyConfig readTidyConfig(const std::string &file, const std::string &moreChecks);

/// From options that are merged already.
TidyConfig configOf(const clang::tidy::ClangTidyOptions &options);

/// Options that turn on other checks and never name `cuda` were written without these in mind, so
/// they say nothing about them.
bool isForOtherChecks(const clang::tidy::ClangTidyOptions &options);

/// Turns the checks on in options that come from files, as far as those leave them open.
void enableByDefault(clang::tidy::ClangTidyOptions &options);

} // namespace cuperf
