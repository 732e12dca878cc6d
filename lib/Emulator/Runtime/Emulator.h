#pragma once

#include "Emulator/Code/Module.h"
#include "Emulator/Machine/Launch.h"
#include "Record/Device.h"

#include <set>

namespace cuperf::emulator {

/// The device behind both the runtime API and the replay of captures.
class Emulator {
public:
  /// Unless CUPERF_CPU_GPU names a GPU.
  static constexpr int kDefaultArch = 90;
  static constexpr int kDefaultMultiprocessors = 8;

  Emulator();
  /// Takes one or more fat binaries, end to end, or units of PTX with a zero after each.
  std::unique_ptr<Module> load(std::string_view image);
  /// Why no GPU of this kind would accept the shape, or nothing.
  std::optional<std::string> whyInvalid(const Program &program,
                                        const record::LaunchShape &shape) const;
  /// `arguments` points to each parameter. Hazards become warnings, each of which is given once.
  Launch prepare(const Program &program, const record::LaunchShape &shape,
                 const void *const *arguments);
  /// Returns false if time ran out.
  bool run(Launch &launch, bool isCooperative);
  /// Registers are taken not to limit it, since only ptxas knows how many a kernel needs.
  int blocksPerMultiprocessor(const Program &program, uint64_t threads,
                              uint64_t dynamicSharedBytes) const;
  uint64_t reservedSharedBytes() const { return limits->number >= 80 ? 1024 : 0; }

  DeviceMemory memory;
  const ArchLimits *limits;
  int multiprocessors;
  uint64_t stackBytes = 1024;

private:
  uint64_t launches = 0;
  std::set<std::string> warned;
};

/// The product of a directive such as `.maxntid`, or 0.
uint64_t threadsIn(const Function &kernel, std::string_view directive);

} // namespace cuperf::emulator
