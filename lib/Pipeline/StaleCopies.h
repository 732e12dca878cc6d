#pragma once

#include "Pipeline/Survey.h"

namespace cuperf {

struct StaleCopies {
  /// The files that change when the copies go, and their kernels are launched directly again.
  FileContents texts;
  /// See RewritePolicy::staleCopies.
  std::map<std::pair<std::string, std::string>, Strings> options;
  std::vector<Remark> notes;
};

/// Works on tokens, since a change of a kernel's parameters leaves its launcher with errors. Throws
/// UserError where a copy cannot be removed whole.
StaleCopies removeStaleCopies(Survey &survey, const Request &request);

} // namespace cuperf
