#include "Emulator/Code/Linker.h"

#include "Emulator/Code/Decoder.h"
#include "Emulator/Report.h"

#include <algorithm>

namespace cuperf::emulator {

Program Linker::link(const Module::Definition &kernel) {
  program.kernel = kernel.function;
  program.name = demangle(kernel.function->name);
  routineOf(kernel);
  for (uint32_t routine = 0; routine < functions.size(); ++routine) {
    Decoder(*this, *functions[routine], routine).decodeFunction();
    program.localBytes += program.routines[routine].frameBytes;
  }
  if (program.code.size() > kMaxInstructions)
    throw Unsupported("kernels of more than ", kMaxInstructions, " instructions");
  std::vector<uint8_t> state(functions.size());
  program.mayRecurse = program.mayRecurse || findsCycle(0, state);
  for (const Slot number : findUnsetRegisters(program, registers)) {
    registers[number].isPinned = program.mayReadUnset = true;
    program.presets[Preset::ByBlock].push_back(
        {number, registers[number].width, Preset::ByBlock, [](const ThreadIdentity &thread) {
           return uint64_t{0x0101010101010101} * thread.launch.undefinedByte;
         }});
  }
  program.mayReadUnset |= program.localBytes > 0;
  allocateRegisters(program, registers);
  return std::move(program);
}

bool Linker::findsCycle(uint32_t routine, std::vector<uint8_t> &state) const {
  enum : uint8_t { Unseen, Open, Closed };
  if (state[routine] != Unseen)
    return state[routine] == Open;
  state[routine] = Open;
  for (const CallSite &call : program.calls)
    if (call.caller == routine && call.callee != CallSite::kIndirect &&
        findsCycle(call.callee, state))
      return true;
  state[routine] = Closed;
  return false;
}

Slot Linker::newRegister(const Register &description) {
  registers.push_back(description);
  return registers.size() - 1;
}

Slot Linker::constant(uint64_t value, Width width) {
  const auto [known, isNew] = constants.try_emplace({value, width});
  if (isNew) {
    known->second = newRegister({width, kNoRoutine, true});
    program.presets[Preset::ByLaunch].push_back(
        {known->second, width, Preset::ByLaunch,
         [value](const ThreadIdentity &) { return value; }});
  }
  return known->second;
}

Slot Linker::preset(const std::string &key, Preset preset) {
  const auto [known, isNew] = presets.try_emplace(key);
  if (isNew) {
    known->second = preset.slot = newRegister({preset.width, kNoRoutine, true});
    program.presets[preset.varies].push_back(preset);
  }
  return known->second;
}

uint32_t Linker::routineOf(const Module::Definition &function) {
  const uint32_t index = std::ranges::find(functions, &function) - functions.begin();
  if (index == functions.size()) {
    functions.push_back(&function);
    program.routines.push_back(
        {.address = function.address, .frame = newRegister({Width::DoubleWord, index, true})});
  }
  return index;
}

void Linker::includeAllFunctions() {
  program.mayRecurse = true;
  for (const Module::Definition *definition : module.definitions())
    if (definition->function && !definition->function->isKernel)
      routineOf(*definition);
}

uint64_t Linker::sharedAddress(const Variable &variable) {
  if (variable.bytes == 0)
    return (Program::kDynamicShared + 1) * kSharedSpacing;
  const auto [known, isNew] = sharedIndexes.try_emplace(variable.name, program.shared.size());
  if (isNew) {
    program.shared.push_back({variable.name, variable.bytes, variable.alignment});
    program.staticSharedBytes =
        alignUp(program.staticSharedBytes, variable.alignment) + variable.bytes;
  }
  return (known->second + 1) * kSharedSpacing;
}

uint64_t Linker::reservedSharedAddress() {
  program.shared[Program::kReservedShared] = {"reserved shared memory", 1024};
  return (Program::kReservedShared + 1) * kSharedSpacing;
}

uint32_t Linker::sourceIndex(const SourceLine &source) {
  const auto [known, isNew] = sourceIndexes.try_emplace(source, program.sources.size());
  if (isNew)
    program.sources.push_back(source);
  return known->second;
}

} // namespace cuperf::emulator
