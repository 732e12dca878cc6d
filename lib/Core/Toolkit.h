#pragma once

#include <optional>
#include <string>

namespace cuperf {

/// An installed CUDA Toolkit.
struct Toolkit {
  std::string root;
  /// Holds cuda_runtime.h.
  std::string includeDirectory;
  /// Empty where only the headers are installed, or only a compile command vouches for it.
  std::string nvcc;
  int major = 0;
  int minor = 0;
  int build = 0;
};

/// `requested` is the value of --cuda-path: a folder, "none", or empty to look, in turn, beside
/// `compiler` (the build's own nvcc), in $CUDA_PATH and $CUDA_HOME, on PATH and in the usual
/// places. Throws UserError where a requested folder holds no toolkit.
std::optional<Toolkit> findToolkit(const std::string &requested, const std::string &compiler = {});

} // namespace cuperf
