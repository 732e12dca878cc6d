#pragma once

#include "Frontend/CompileUnit.h"

namespace cuperf {

/// The PyTorch that the Python on PATH would import.
struct Torch {
  std::string folder, version;
  /// For nvcc, as `torch.utils.cpp_extension` gives them.
  Strings flags;
};

/// Starts Python once, but does not import torch.
const std::optional<Torch> &activeTorch();

/// For a file that no database describes: if it includes PyTorch's headers, itself or through
/// headers near it, and its flags do not lead to them, adds those that an extension's build has.
void addTorchFlags(CompileUnit &unit);

} // namespace cuperf
