#pragma once

#include "Kernel/Facts/ProgramView.h"
#include "Pipeline/Survey.h"

namespace cuperf {

/// What a survey tells each of its units about the others.
class ProgramViews {
public:
  explicit ProgramViews(const Survey &survey) : survey_(survey) {}

  ProgramView from(size_t self);
  /// Those whose launches could be redirected to a second kernel that unit `self` gets.
  std::set<size_t> otherUnitsLaunching(const KernelModel &kernel, size_t self);

private:
  const std::string &textOf(const std::string &unparsedFile);

  const Survey &survey_;
  FileContents unparsedText_;
};

} // namespace cuperf
