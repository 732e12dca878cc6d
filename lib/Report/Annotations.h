#pragma once

#include "Report/Results.h"

namespace cuperf {

/// What an editor shows in a file, beside the findings.
struct Annotations {
  struct Cost {
    Location begin, end;
    /// A few words after the access, and Markdown for a hover.
    std::string hint, details;
  };
  /// A line above a kernel.
  struct Heading {
    Location where;
    std::string text;
  };
  std::vector<Cost> costs;
  std::vector<Heading> headings;
};

Annotations annotationsOf(const Analysis &analysis, const std::string &file);

} // namespace cuperf
