#pragma once

#include "Core/Process.h"

#include <functional>

namespace cuperf {

/// A digest of what a build by nvcc would do and read: its steps, with the options that files and
/// the environment add; the programs that they run; every header; and the libraries. `nvcc` runs
/// the build's command with more arguments. Neither the working directory's name nor that of
/// `scratch` matters. Nothing where the sources cannot be preprocessed.
std::optional<std::string> digestOfBuild(const std::function<ProcessResult(const Strings &)> &nvcc,
                                         const std::string &scratch);

} // namespace cuperf
