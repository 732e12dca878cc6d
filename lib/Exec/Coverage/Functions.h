#pragma once

#include "Exec/Coverage/Revision.h"

namespace cuperf {

/// A function that only the device runs, as far as its text shows.
struct DeviceFunction {
  /// Empty for a lambda or an operator.
  std::string_view name;
  bool isKernel = false;
  /// Offsets of the start of its declaration, of its body, and just past that.
  size_t head = 0, body = 0, end = 0;
  int first = 0, last = 0;
  /// The lines of its changed statements.
  std::vector<int> lines;
};

/// Empty for a lambda or an operator.
std::string_view functionNameIn(std::string_view head);

std::vector<DeviceFunction> deviceFunctionsIn(const RevisedText &text);

/// Whether the code between these offsets assigns to an element of shared memory, or through a
/// pointer, rather than to an array that registers may hold.
bool writesMemory(const RevisedText &text, const DeviceFunction &function, size_t begin,
                  size_t end);

/// For kernels whose branches cannot be followed: the gap that a change within a branch leaves.
std::optional<std::string> findUnfollowedChange(const std::vector<Revision> &revisions);

} // namespace cuperf
