#pragma once

#include "Emulator/Code/Decoder.h"

namespace cuperf::emulator {

void addAsyncOps(Opcodes &opcodes);
void addAtomicOps(Opcodes &opcodes);
void addBitOps(Opcodes &opcodes);
void addCollectiveOps(Opcodes &opcodes);
void addComparisonOps(Opcodes &opcodes);
void addControlOps(Opcodes &opcodes);
void addConversionOps(Opcodes &opcodes);
void addFloatOps(Opcodes &opcodes);
void addIntegerOps(Opcodes &opcodes);
void addMatrixOps(Opcodes &opcodes);
void addMemoryOps(Opcodes &opcodes);
void addMoveOps(Opcodes &opcodes);

/// What runs a function that the driver provides, such as vprintf, or null. Its operands are the
/// caller's frame, and its `target` is the index of the call site.
Handler findSystemCall(std::string_view name);

struct MemoryOrder {
  bool isStrong = false;
  bool releases = false;
  bool isBlockScoped = false;
};

/// Takes the memory order, its scope and the hints to caches.
MemoryOrder takeMemoryOrder(Decoder &decoder);

void emitWarpBarrier(Decoder &decoder, Slot members);
/// Of a vector, if there are several slots.
Instruction &emitLoadOrStore(Decoder &decoder, bool isStore, Type type,
                             const Decoder::Address &address, const Slots &slots);

/// Emits an instruction whose first source is the address.
Instruction &emitAccess(Decoder &decoder, Handler run, AccessKind kind,
                        const Decoder::Address &address, unsigned bytes, const Slots &results,
                        Slots sources);

} // namespace cuperf::emulator
