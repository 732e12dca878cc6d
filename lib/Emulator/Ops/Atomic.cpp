#include "Emulator/Machine/Access.h"
#include "Emulator/Ops/Lanewise.h"
#include "Emulator/Ops/Ops.h"
#include "Emulator/Ops/Reals.h"

#include <cmath>

namespace cuperf::emulator {
namespace {

using Bits = uint64_t;

enum Operation : uint8_t {
  Add,
  Min,
  Max,
  And,
  Or,
  Xor,
  Increment,
  Decrement,
  Exchange,
  CompareAndSwap
};

Bits combineReals(const Mode &mode, Bits old, Bits operand, bool isGlobal) {
  const Type element = elementOf(mode.type);
  // Global memory's adders flush single-precision subnormals; shared memory's do not.
  const Mode rounding{.flushes = isGlobal && element == kF32};
  Bits result = 0;
  for (int shift = 0; shift < mode.type.bits(); shift += element.bits()) {
    const double a = decodeReal(old >> shift, element, rounding.flushes);
    const double b = decodeReal(operand >> shift, element, rounding.flushes);
    result |= encodeReal(mode.variant == Add   ? a + b
                         : mode.variant == Min ? std::fmin(a, b)
                                               : std::fmax(a, b),
                         element, rounding)
              << shift;
  }
  return result;
}

Bits combineIntegers(const Mode &mode, Bits old, Bits operand, Bits replacement) {
  old = extend(old, mode.type);
  operand = extend(operand, mode.type);
  const bool isLess = mode.type.isSigned()
                          ? static_cast<int64_t>(old) < static_cast<int64_t>(operand)
                          : old < operand;
  switch (mode.variant) {
  case Add:
    return old + operand;
  case Min:
    return isLess ? old : operand;
  case Max:
    return isLess ? operand : old;
  case And:
    return old & operand;
  case Or:
    return old | operand;
  case Xor:
    return old ^ operand;
  case Increment:
    return isLess ? old + 1 : 0;
  case Decrement:
    return old == 0 || old > operand ? operand : old - 1;
  case Exchange:
    return operand;
  default:
    return old == operand ? replacement : old;
  }
}

/// Blocks that use global atomics run on one thread, so plain accesses are atomic enough.
template <class T> void runAtomic(Warp &warp, const Instruction &instruction, Mask lanes) {
  const Access access(warp, instruction, lanes);
  const Mode &mode = instruction.mode;
  const int elements = instruction.resultCount;
  if (instruction.releases)
    warp.block.races.released(warp, instruction);
  Mask changed = 0;
  for (const int lane : LanesOf{lanes})
    for (int element = 0; element < elements; ++element) {
      std::byte *place = access.hosts[lane] + element * sizeof(T);
      T old;
      std::memcpy(&old, place, sizeof old);
      const Bits operand = warp.read(instruction, elements + 1 + element, lane);
      const T updated =
          mode.type.isInteger()
              ? combineIntegers(mode, old, operand,
                                warp.read(instruction, instruction.operandCount - 1, lane))
              : combineReals(mode, old, operand,
                             access.addresses[lane] - kSharedWindow >= kWindowBytes);
      std::memcpy(place, &updated, sizeof updated);
      warp.write(instruction, element, lane, old);
      changed |= updated != old ? bitOf(lane) : 0;
    }
  access.report(changed);
  warp.block.races.acquired(warp);
  warp.hasPolled = warp.hasPolled || changed == 0;
}

void decodeAtomic(Decoder &decoder) {
  const bool hasResult = decoder.opcode() == "atom";
  const MemoryOrder order = takeMemoryOrder(decoder);
  const Space space = decoder.takeSpace();
  const Type type = decoder.type();
  const int operation =
      decoder.choose({"add", "min", "max", "and", "or", "xor", "inc", "dec", "exch", "cas"});
  decoder.ignore({"noftz", "v2", "v4"});
  if (operation < 0 || type.bytes < 2 || type.bytes > 8)
    decoder.refuse();
  Slots results, sources;
  for (const Operand &element : decoder.elements(hasResult + 1)) {
    results.push_back(hasResult ? decoder.result(decoder.elements(0)[sources.size()], type)
                                : decoder.temporary(type));
    sources.push_back(decoder.source(element, type));
  }
  if (operation == CompareAndSwap)
    sources.push_back(decoder.source(3, type));
  const Handler run = type.bytes == 2   ? runAtomic<uint16_t>
                      : type.bytes == 4 ? runAtomic<uint32_t>
                                        : runAtomic<uint64_t>;
  Instruction &instruction = emitAccess(decoder, run, AccessKind::Atomic,
                                        decoder.address(decoder.operand(hasResult), space),
                                        type.bytes * results.size(), results, sources);
  instruction.mode = {.type = type, .variant = static_cast<uint8_t>(operation)};
  instruction.isStrong = true;
  instruction.releases = order.releases;
  instruction.isBlockScoped = order.isBlockScoped;
  instruction.overwrites = operation == Exchange;
  if (space != Space::Shared)
    decoder.linker.program.dependsOnOrder = true;
}

} // namespace

void addAtomicOps(Opcodes &opcodes) { opcodes.any["atom"] = opcodes.any["red"] = decodeAtomic; }

} // namespace cuperf::emulator
