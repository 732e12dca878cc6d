#pragma once

#include "Emulator/Code/Module.h"

namespace cuperf::emulator {

constexpr uint64_t alignUp(uint64_t value, uint64_t alignment) {
  return (value + alignment - 1) / alignment * alignment;
}

/// Builds the Program of one kernel, and holds what its functions have in common.
class Linker {
public:
  struct Register {
    Width width;
    /// The routine that it belongs to.
    uint32_t routine;
    /// It is read or written other than as an operand, so it needs a place of its own.
    bool isPinned = false;
  };
  static constexpr uint32_t kNoRoutine = ~uint32_t{0};

  explicit Linker(const Module &module) : module(module) {}
  Program link(const Module::Definition &kernel);

  Slot newRegister(const Register &description);
  Slot constant(uint64_t value, Width width);
  /// One slot for each distinct `key`. The preset's own slot is ignored.
  Slot preset(const std::string &key, Preset preset);
  /// The index of the function's routine, which will be decoded in its turn.
  uint32_t routineOf(const Module::Definition &function);
  /// An indirect call may reach any function.
  void includeAllFunctions();
  /// The address within the shared window.
  uint64_t sharedAddress(const Variable &variable);
  uint64_t reservedSharedAddress();
  uint32_t sourceIndex(const SourceLine &source);

  const Module &module;
  Program program;
  std::vector<Register> registers;

private:
  bool findsCycle(uint32_t routine, std::vector<uint8_t> &state) const;

  std::vector<const Module::Definition *> functions;
  std::map<std::pair<uint64_t, Width>, Slot> constants;
  std::map<std::string, Slot> presets;
  std::map<std::string_view, size_t> sharedIndexes;
  std::map<SourceLine, uint32_t> sourceIndexes;
};

/// Replaces register numbers by offsets. Registers that live within one straight run of
/// instructions share places, which keeps the file of an unrolled kernel in the cache.
void allocateRegisters(Program &program, const std::vector<Linker::Register> &registers);

/// The numbers of those that some path reads before it writes them.
std::vector<Slot> findUnsetRegisters(const Program &program,
                                     const std::vector<Linker::Register> &registers);

} // namespace cuperf::emulator
