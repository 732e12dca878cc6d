#pragma once

#include "Emulator/Code/Program.h"
#include "Emulator/Machine/Memory.h"
#include "Emulator/Report.h"
#include "Emulator/Settings.h"

#include <cmath>

namespace cuperf::emulator {

struct GlobalHistory;

/// Two accesses that nothing orders.
struct Race {
  Space space;
  bool isWithinWarp;
  bool areBothWrites;
  bool isAcrossLaunches;
  /// No barrier orders a load through the read-only cache after a store.
  bool isCached;
  /// Each is volatile or atomic, but a thread loads and then stores as if nothing came between.
  bool isLostUpdate;
};

class Access;

struct Launch {
  const Program &program;
  DeviceMemory &memory;
  Settings options;
  Dim3 grid;
  Dim3 block;
  uint64_t dynamicSharedBytes = 0;
  std::vector<std::byte> parameters;
  uint64_t number = 0;
  int multiprocessors = 1;
  /// For each thread, beyond what it would need without recursion.
  uint64_t stackBytes = 1024;
  /// The address of a cooperative launch's barrier, or 0.
  uint64_t gridWorkspace = 0;
  /// What unwritten shared memory, unset variables and absent lanes yield.
  uint8_t undefinedByte = 0xff;
  /// If not null, shared with the launches that may overlap this one.
  GlobalHistory *history = nullptr;
  /// Where not empty, only these blocks run.
  std::vector<uint64_t> chosenBlocks;
  /// The launch ends quietly, unfinished, after this long.
  double timeLimitSeconds = INFINITY;
  /// Hears of hazards, one at a time. `race` is null for other hazards.
  std::function<void(const Problem &, const Race *race)> onHazard;
  std::function<void(const Access &)> onAccess;
  /// If not null, counts those of all warps. Only for a traced launch, which one thread runs.
  uint64_t *instructions = nullptr;

  bool isTraced() const { return onAccess || !options.tracePath.empty(); }
};

/// Runs the whole grid. Returns false if time ran out. Throws Fault.
bool run(Launch &launch);

} // namespace cuperf::emulator
