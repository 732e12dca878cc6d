#include "Emulator/Code/Linker.h"

namespace cuperf::emulator {
namespace {

/// A call leads on to the next instruction, as each function has registers of its own.
std::vector<std::vector<uint32_t>> predecessorsIn(const Program &program) {
  std::vector<std::vector<uint32_t>> predecessors(program.code.size() + 1);
  for (const Instruction &instruction : program.code) {
    const uint32_t here = program.indexOf(instruction);
    if (instruction.flow == Flow::Switch)
      for (const uint32_t target : program.jumpTables[instruction.target])
        predecessors[target].push_back(here);
    else if (instruction.flow == Flow::Jump || instruction.flow == Flow::Branch)
      predecessors[instruction.target].push_back(here);
    else if (instruction.flow != Flow::Return && instruction.flow != Flow::Exit)
      predecessors[here + 1].push_back(here);
    if (instruction.flow == Flow::Branch)
      predecessors[instruction.otherwise].push_back(here);
  }
  return predecessors;
}

} // namespace

std::vector<Slot> findUnsetRegisters(const Program &program,
                                     const std::vector<Linker::Register> &registers) {
  const auto predecessors = predecessorsIn(program);
  std::vector<std::vector<uint32_t>> readers(registers.size());
  for (const Instruction &instruction : program.code)
    for (int operand = instruction.resultCount; operand < instruction.operandCount; ++operand)
      readers[instruction.operands[operand]].push_back(program.indexOf(instruction));
  std::vector<Slot> unset, seenFor(program.code.size(), kNoInstruction);
  for (Slot number = 0; number < registers.size(); ++number)
    for (std::vector<uint32_t> &open = readers[number];
         !open.empty() && !registers[number].isPinned;) {
      const uint32_t at = open.back();
      open.pop_back();
      if (at == program.routines[registers[number].routine].entry) {
        unset.push_back(number);
        break;
      }
      for (const uint32_t before : predecessors[at])
        if (const Instruction &earlier = program.code[before];
            std::exchange(seenFor[before], number) != number &&
            std::ranges::count(std::span(earlier.operands).first(earlier.resultCount), number) == 0)
          open.push_back(before);
    }
  return unset;
}

} // namespace cuperf::emulator
