#pragma once

#include "Core/Files.h"
#include "Core/Text.h"

#include <regex>

namespace cuperf {

/// What one run's host code gave its user.
struct HostOutput {
  std::string printed;
  /// By the user's paths.
  FileContents files;
  /// The program was ended early, so more might have followed.
  bool isCut = false;
};

/// Tells a changed answer from a time, which differs in every run, by other runs of the baseline.
class OutputComparer {
public:
  /// Lines, and names of files, that match one of the patterns are left out. Throws UserError.
  explicit OutputComparer(const Strings &ignored);

  struct Sides {
    const HostOutput &expected;
    const std::vector<HostOutput> &reruns;
    const HostOutput &actual;
    /// Words that the candidate may print in place of others, such as its own settings.
    Strings settings;
    /// Otherwise only launches and device code have changed, and a unit suffices to tell a time.
    bool mayHostDiffer = true;
    /// Kernels print, and their lines come in any order.
    bool isUnordered = false;
  };
  struct Result {
    /// To follow "the candidate".
    std::optional<std::string> difference;
    /// The words that differ, and were let pass as times or as varying from run to run.
    size_t excused = 0;
  };

  Result compare(const Sides &sides) const;
  bool ignores(std::string_view text) const;

private:
  std::optional<std::string> compareTexts(std::string_view expected,
                                          const std::vector<std::string_view> &reruns,
                                          std::string_view actual, const Sides &sides,
                                          size_t &excused) const;

  std::vector<std::regex> ignored_;
};

} // namespace cuperf
