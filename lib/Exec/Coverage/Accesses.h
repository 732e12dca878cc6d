#pragma once

#include "Exec/Coverage/PtxCode.h"
#include "Exec/Replay/Script.h"

namespace cuperf {

/// The global memory that a launch may use, as far as its PTX and its arguments show.
struct Footprint {
  std::set<uint32_t> read, written;
  /// Through pointers that it loads, or in functions that it calls.
  bool readsElsewhere = false, writesElsewhere = false;
};

/// Traces the addresses of a script's kernels back to their arguments.
class Accesses {
public:
  Accesses(const Script &script, int arch) : script_(script), arch_(arch) {}

  /// With `untilWait`, only what can come before `cudaGridDependencySynchronize`.
  Footprint of(size_t line, bool untilWait = false);

private:
  struct Origin {
    /// A parameter or a variable, and the offset in the former.
    std::string_view name;
    uint64_t offset = 0;

    auto operator<=>(const Origin &) const = default;
  };
  struct Access {
    std::set<Origin> origins;
    bool writes = false;
  };

  static std::vector<Access> trace(const std::vector<Statement> &body, bool untilWait);

  const Script &script_;
  int arch_;
  std::map<uint32_t, PtxCode> images_;
  std::map<std::pair<PtxCode::Routine, bool>, std::vector<Access>> traced_;
};

/// Sets the roles of the buffers that hold results which the program leaves there.
void markResults(Script &script, int arch);

/// Describes each programmatic dependent launch that may use memory too early.
std::set<std::string> findEarlyAccesses(const Script &script, int arch);

} // namespace cuperf
