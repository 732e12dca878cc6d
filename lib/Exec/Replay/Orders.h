#pragma once

#include "Exec/Replay/Script.h"

namespace cuperf {

/// How much a program may take for granted.
enum class Ordering {
  /// Only what CUDA promises.
  Strict,
  /// Also that uploads and fills are quick, and that the host waits for its callbacks and queries.
  Lenient
};

/// Orders that streams and events allow, other than the program's. In each, one stream, or every
/// launch, lags as far behind the rest as the host's waits let it.
std::vector<std::vector<size_t>> laggingOrders(const Script &script, Ordering ordering);

/// Launches that may overlap, the later one first: a pair for each two kernels, and for each number
/// of pointers that they have in common; and some that follow each other with other arguments.
std::vector<std::vector<size_t>> overlappingLaunches(const Script &script);

/// Describes the first buffer that is freed in one stream while another may still use it.
std::optional<std::string> findEarlyFree(const Script &script);
/// The same for one that is used before the stream that allocates it has come so far.
std::optional<std::string> findEarlyUse(const Script &script);

/// The program's order, without the launches at its end for which it never waits.
std::vector<size_t> awaitedOrder(const Script &script);

} // namespace cuperf
