#pragma once

#include "Emulator/Ptx/Syntax.h"

#include <array>
#include <bit>
#include <functional>
#include <utility>

/// A kernel and all that it calls, decoded for the interpreter.
namespace cuperf::emulator {

constexpr int kLanes = 32;
/// One bit for each lane of a warp.
using Mask = uint32_t;
constexpr Mask kAllLanes = ~Mask{0};

/// `for (const int lane : LanesOf{mask})`.
struct LanesOf {
  Mask rest;

  LanesOf begin() const { return *this; }
  LanesOf end() const { return {0}; }
  int operator*() const { return std::countr_zero(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LanesOf &) const = default;
};

constexpr Mask bitOf(int lane) { return Mask{1} << lane; }
constexpr int firstLane(Mask lanes) { return std::countr_zero(lanes); }

/// A register: its number while a kernel is decoded, and then its offset in a warp's file.
/// Constants and special registers have slots too, so that every operand is read the same way.
using Slot = uint32_t;

/// A predicate is one Mask. Values of up to 32 bits take a word in each lane, whose bits beyond
/// the value's own mean nothing.
enum class Width : uint8_t { Predicate, Word, DoubleWord };

enum class Rounding : uint8_t { Nearest, Zero, Down, Up, NearestAway };

/// The modifiers that are looked at as an instruction runs.
struct Mode {
  Type type;
  /// The source of a conversion.
  Type from;
  Rounding rounding = Rounding::Nearest;
  bool flushes = false;
  bool saturates = false;
  bool clampsAtZero = false;
  /// Means what the opcode's decoder says.
  uint8_t variant = 0;
};

class Warp;
struct Instruction;
using Handler = void (*)(Warp &, const Instruction &, Mask);
using LaneFunction = uint64_t (*)(const Mode &, uint64_t, uint64_t, uint64_t, uint64_t);

enum class Flow : uint8_t {
  Next,
  Jump,
  /// To `target` where the predicate holds, else to `otherwise`.
  Branch,
  /// `target` is an index into Program::jumpTables.
  Switch,
  /// `target` is an index into Program::calls.
  Call,
  Return,
  Exit,
  Barrier,
  /// Waits for the lanes that its first source names, and offers them its second.
  Collective
};

enum class AccessKind : uint8_t { Load, Store, Atomic };

constexpr std::string_view verbOf(AccessKind kind) {
  return kind == AccessKind::Load ? "load" : kind == AccessKind::Store ? "store" : "atomic";
}

/// The race detector keeps an index in 20 bits.
constexpr uint32_t kMaxInstructions = 1 << 20;
constexpr uint32_t kNoInstruction = ~uint32_t{0};

struct Instruction {
  static constexpr int kMaxOperands = 16;

  /// Null unless `flow` is Next.
  Handler run = nullptr;
  /// The results, and then the sources.
  std::array<Slot, kMaxOperands> operands{};
  uint8_t resultCount = 0;
  uint8_t operandCount = 0;
  /// A bit for each operand of 64 bits.
  uint16_t wideOperands = 0;
  Flow flow = Flow::Next;
  /// No other lane needs the first result's register, so it can be written whole.
  bool ownsResult = false;

  Space space = Space::Generic;
  AccessKind access = AccessKind::Load;
  /// Volatile, or with a memory order: meant to be seen by other threads.
  bool isStrong = false;
  bool releases = false;
  /// As a fence or a strong access, it means nothing to other blocks.
  bool isBlockScoped = false;
  /// A store or an exchange.
  bool overwrites = false;
  /// A load through the read-only cache.
  bool isCached = false;
  uint8_t accessBytes = 0;
  uint8_t addressOperand = 0;
  /// Added to the address operand to give a generic address.
  uint64_t offset = 0;

  uint32_t target = 0;
  uint32_t otherwise = 0;
  Mode mode;
  LaneFunction compute = nullptr;
  /// What a wrapper or a collective runs.
  Handler inner = nullptr;
  /// An index into Program::sources.
  uint32_t source = 0;

  Slot input(int index) const { return operands[resultCount + index]; }
  bool isWide(int operand) const { return wideOperands >> operand & 1; }
};

/// Bytes in a function's frame of local memory, or among a kernel's parameters.
struct Extent {
  uint64_t offset;
  uint64_t bytes;
};

struct Routine {
  uint64_t address = 0;
  uint32_t entry = 0;
  /// Holds the local address of the frame.
  Slot frame = 0;
  uint64_t frameBytes = 0;
  std::vector<Extent> parameters;
  std::vector<Extent> results;
  /// What a recursive call must save.
  std::vector<std::pair<Slot, Width>> registers;
};

struct CallSite {
  static constexpr uint32_t kIndirect = ~uint32_t{0};

  uint32_t caller = 0;
  uint32_t callee = kIndirect;
  std::vector<Extent> arguments;
  std::vector<Extent> results;
};

struct Dim3 {
  uint32_t x = 1, y = 1, z = 1;

  uint64_t count() const { return uint64_t{x} * y * z; }
  Dim3 unflatten(uint64_t index) const {
    if (index < x)
      return {static_cast<uint32_t>(index), 0, 0};
    return {static_cast<uint32_t>(index % x), static_cast<uint32_t>(index / x % y),
            static_cast<uint32_t>(index / x / y)};
  }
  uint32_t along(int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

struct Launch;

/// Who a thread is, for its special registers.
struct ThreadIdentity {
  const Launch &launch;
  uint64_t block;
  uint32_t thread;
};

/// A register that is filled before a warp starts.
struct Preset {
  enum Varies : uint8_t { ByLaunch, ByThread, ByBlock };

  Slot slot;
  Width width;
  Varies varies;
  std::function<uint64_t(const ThreadIdentity &)> value;
};

struct SharedVariable {
  std::string_view name;
  uint64_t bytes = 0;
  uint64_t alignment = 16;
};

struct Program {
  /// The first entries of `shared`. The launch gives the size of the first.
  enum : uint8_t { kDynamicShared, kReservedShared };

  const Function *kernel = nullptr;
  std::string name;
  int arch = 0;
  std::vector<Instruction> code;
  /// The first is the kernel.
  std::vector<Routine> routines;
  std::vector<CallSite> calls;
  std::vector<std::vector<uint32_t>> jumpTables;
  /// By how they vary.
  std::array<std::vector<Preset>, 3> presets;
  std::vector<SourceLine> sources;
  /// Why an instruction cannot run. It is reported if it is reached.
  std::vector<std::string> refusals;
  std::vector<SharedVariable> shared{2};
  std::vector<Extent> parameters;
  uint64_t parameterBytes = 0;
  uint64_t staticSharedBytes = 0;
  uint64_t registerFileBytes = 0;
  /// For each thread, without recursion.
  uint64_t localBytes = 0;
  /// It has local memory, or a register that some path reads before writing it.
  bool mayReadUnset = false;
  bool mayRecurse = false;
  bool copiesAsynchronously = false;
  bool hasBarriers = false;
  /// It has atomics, or prints: the order of its blocks shows, even if it has no race.
  bool dependsOnOrder = false;

  uint32_t indexOf(const Instruction &instruction) const { return &instruction - code.data(); }
};

} // namespace cuperf::emulator
