// Tensor cores: mma, wmma, wgmma, ldmatrix and stmatrix.
#include "Emulator/Machine/Access.h"
#include "Emulator/Ops/Lanewise.h"
#include "Emulator/Ops/Ops.h"
#include "Emulator/Ops/Reals.h"

#include <algorithm>

namespace cuperf::emulator {
namespace {

struct Shape {
  std::string_view name;
  int m, n, k;
};

constexpr int kLargestSide = 32;
constexpr Shape kShapes[] = {
    {"m16n16k16", 16, 16, 16}, {"m32n8k16", 32, 8, 16},  {"m8n32k16", 8, 32, 16},
    {"m16n16k8", 16, 16, 8},   {"m16n8k4", 16, 8, 4},    {"m16n8k8", 16, 8, 8},
    {"m16n8k16", 16, 8, 16},   {"m16n8k32", 16, 8, 32},  {"m8n8k4", 8, 8, 4},
    {"m8n8k16", 8, 8, 16},     {"m16n16k32", 16, 16, 32}};

enum Role : uint8_t { A, B, Accumulator };

struct Cell {
  int row, column;
};

/// How a matrix is spread over a warp. PTX defines this for mma. It leaves wmma's open, so the
/// same rule serves there.
struct Fragment {
  Shape shape;
  Role role;
  Type element;

  int perRegister() const { return std::max(4 / element.bytes, 1); }
  int perLane() const {
    return (role == B ? shape.k : shape.m) * (role == A ? shape.k : shape.n) / kLanes;
  }

  Cell cellOf(int lane, int index) const {
    const int run = role == Accumulator ? 2 : perRegister();
    const int tile = index / run, across = lane % 4 * run + index % run;
    if (role == B) {
      const int tilesDown = shape.k / (4 * run);
      return {tile % tilesDown * 4 * run + across, tile / tilesDown * 8 + lane / 4};
    }
    const int tilesDown = shape.m / 8;
    return {tile % tilesDown * 8 + lane / 4, tile / tilesDown * 4 * run + across};
  }
};

/// A product takes three instructions in a row, since its operands do not fit in one.
thread_local double matrices[3][kLargestSide][kLargestSide];

/// The next product starts from zero.
thread_local bool dropsSums = false;

void requireWholeWarp(const Warp &warp, const Instruction &instruction, Mask lanes) {
  if (lanes != kAllLanes)
    warp.fail("absent-lane", instruction, firstLane(lanes),
              concat("a matrix operation needs all 32 lanes, but has only ", hex(lanes)));
}

double numberIn(uint64_t bits, Type element) {
  return element.isInteger() ? static_cast<double>(static_cast<int64_t>(extend(bits, element)))
                             : decodeReal(bits, element);
}

void gather(Warp &warp, const Instruction &instruction, Mask lanes) {
  requireWholeWarp(warp, instruction, lanes);
  const Fragment fragment{kShapes[instruction.target], static_cast<Role>(instruction.mode.variant),
                          instruction.mode.from};
  const Type element = fragment.element;
  for (int index = 0; index < fragment.perLane(); ++index)
    for (int lane = 0; lane < kLanes; ++lane) {
      const uint64_t bits =
          warp.read(instruction, instruction.resultCount + index / fragment.perRegister(), lane) >>
          index % fragment.perRegister() * element.bits();
      const Cell cell = fragment.cellOf(lane, index);
      matrices[fragment.role][cell.row][cell.column] = numberIn(bits, element);
    }
}

double truncatedToFloat(double sum) {
  const auto nearest = static_cast<float>(sum);
  return std::isfinite(nearest) && std::abs(nearest) > std::abs(sum) ? std::nextafter(nearest, 0.0F)
                                                                     : nearest;
}

/// Sums in double precision and rounds once, a `float` toward zero. Hardware also cuts off each
/// product.
void multiply(Warp &warp, const Instruction &instruction, Mask lanes) {
  gather(warp, instruction, lanes);
  const Fragment result{kShapes[instruction.target], Accumulator, instruction.mode.type};
  const Type element = result.element;
  const bool adds = !std::exchange(dropsSums, false);

  for (int lane = 0; lane < kLanes; ++lane) {
    uint64_t packed = 0;
    for (int index = 0; index < result.perLane(); ++index) {
      const auto [row, column] = result.cellOf(lane, index);
      double sum = adds ? matrices[Accumulator][row][column] : 0;
      for (int k = 0; k < result.shape.k; ++k)
        sum = std::fma(matrices[A][row][k], matrices[B][k][column], sum);
      if (element.isInteger() && instruction.mode.saturates)
        sum = std::clamp<double>(sum, INT32_MIN, INT32_MAX);
      else if (!element.isInteger() && element.bytes == 4)
        sum = truncatedToFloat(sum);
      const int shift = index % result.perRegister() * element.bits();
      packed = (shift ? packed : 0) |
               (element.isInteger() ? static_cast<int64_t>(sum) : encodeReal(sum, element, {}))
                   << shift;
      warp.write(instruction, index / result.perRegister(), lane, packed);
    }
  }
}

Type registerType(Type element) { return element.bytes == 8 ? kU64 : kU32; }

Slots registersOf(Decoder &decoder, size_t operand, const Fragment &fragment, bool isResult) {
  Slots slots;
  for (const Operand &item : decoder.elements(operand))
    slots.push_back(isResult ? decoder.result(item, registerType(fragment.element))
                             : decoder.source(item, item.kind == Operand::Float32
                                                        ? kF32
                                                        : registerType(fragment.element)));
  const bool fillsTiles =
      fragment.role == Accumulator || fragment.shape.k >= 4 * fragment.perRegister();
  if (!fillsTiles || static_cast<int>(slots.size()) * fragment.perRegister() < fragment.perLane())
    decoder.refuse();
  return slots;
}

uint32_t takeShape(Decoder &decoder) {
  const Shape *shape =
      std::ranges::find_if(kShapes, [&decoder](const Shape &one) { return decoder.has(one.name); });
  if (shape == std::end(kShapes))
    decoder.refuse();
  return shape - kShapes;
}

void gatherWarp(Decoder &decoder) {
  decoder.ignore({"sync", "aligned"});
  emitWarpBarrier(decoder, decoder.constant(kAllLanes, kU32));
}

void decodeMatrixProduct(Decoder &decoder) {
  gatherWarp(decoder);
  const uint32_t shape = takeShape(decoder);
  decoder.ignore({"row", "col", "rn"});
  const Mode mode{.type = decoder.type(), .saturates = decoder.has("satfinite")};
  // With half-precision factors, wmma names only the types of D and C.
  const bool namesFactors = decoder.typeCount() == 4;
  for (const Role role : {A, B, Accumulator}) {
    const Type element = namesFactors          ? decoder.type(role + 1)
                         : role == Accumulator ? decoder.type(1)
                                               : Type{Type::Half, 2};
    const Slots sources = registersOf(decoder, role + 1, {kShapes[shape], role, element}, false);
    Instruction &instruction =
        role == Accumulator
            ? decoder.emit(multiply,
                           registersOf(decoder, 0, {kShapes[shape], role, mode.type}, true),
                           sources)
            : decoder.emit(gather, {}, sources);
    instruction.target = shape;
    instruction.mode = mode;
    instruction.mode.from = element;
    instruction.mode.variant = role;
  }
}

/// The address of each lane's element `index`.
Decoder::Address elementAddress(Decoder &decoder, Decoder::Address matrix, const Fragment &fragment,
                                int index, bool isRowMajor, Slot stride) {
  const auto byteOffset = [&](bool ofRow) {
    return decoder.linker.preset(
        concat("cell ", fragment.shape.name, " ", int{fragment.role}, " ", fragment.element.bytes,
               " ", index, ofRow ? " row" : ""),
        {.width = Width::Word,
         .varies = Preset::ByThread,
         .value = [fragment, index, ofRow](const ThreadIdentity &who) -> uint64_t {
           const Cell cell = fragment.cellOf(static_cast<int>(who.thread % kLanes), index);
           return (ofRow ? cell.row : cell.column) * fragment.element.bytes;
         }});
  };
  const Slot base = std::exchange(matrix.base, decoder.temporary(kU64));
  decoder.emitPerLane([](const Mode &, uint64_t base, uint64_t major, uint64_t stride,
                         uint64_t minor) { return base + major * stride + minor; },
                      {}, matrix.base,
                      {base, byteOffset(isRowMajor), stride, byteOffset(!isRowMajor)});
  return matrix;
}

/// wmma.load and wmma.store, as plain accesses of one element each.
void decodeFragmentAccess(Decoder &decoder, bool isStore) {
  gatherWarp(decoder);
  const int letter = decoder.choose({"a", "b", "c", "d"});
  const Fragment fragment{kShapes[takeShape(decoder)],
                          static_cast<Role>(std::clamp<int>(letter, A, Accumulator)),
                          decoder.type()};
  const bool isRowMajor = decoder.choose({"row", "col"}) == 0;
  const Decoder::Address matrix = decoder.address(decoder.operand(!isStore), decoder.takeSpace());
  const Slot stride = decoder.source(2, kU32);
  const Slots registers = registersOf(decoder, isStore, fragment, !isStore);
  const Type bits{Type::Unsigned, fragment.element.bytes};
  for (int index = 0; index < static_cast<int>(registers.size()) * fragment.perRegister();
       ++index) {
    const Slot whole = registers[index / fragment.perRegister()];
    const int position = index % fragment.perRegister();
    const Slot shift = decoder.constant(position * bits.bits(), kU32);
    const Slot part = position == 0 ? whole : decoder.temporary(kU32);
    const Decoder::Address address =
        elementAddress(decoder, matrix, fragment, index % fragment.perLane(), isRowMajor, stride);
    if (isStore && position > 0)
      decoder.emit(lanewise([](uint32_t a, uint32_t shift) { return a >> (shift & 31); }), {part},
                   {whole, shift});
    emitLoadOrStore(decoder, isStore, bits, address, {part});
    if (!isStore && position > 0)
      decoder.emit(
          lanewise([](uint32_t a, uint32_t b, uint32_t shift) { return a | b << (shift & 31); }),
          {whole}, {whole, part, shift});
  }
  // Each lane may go on to use what any lane stored.
  emitWarpBarrier(decoder, decoder.constant(kAllLanes, kU32));
}

/// Each 8x8 matrix has its rows named by eight lanes. The variant says whether to transpose.
void runTileAccess(Warp &warp, const Instruction &instruction, Mask lanes) {
  requireWholeWarp(warp, instruction, lanes);
  const int tiles = instruction.operandCount - 1;
  const bool isStore = instruction.access == AccessKind::Store;
  const Access access(warp, instruction, kAllLanes >> (kLanes - 8 * tiles));
  for (int tile = 0; tile < tiles; ++tile) {
    auto *halves = warp.values<uint16_t>(instruction.operands[tile + isStore]);
    for (int index = 0; index < 64; ++index) {
      const int row = instruction.mode.variant ? index % 8 : index / 8,
                column = instruction.mode.variant ? index / 8 : index % 8;
      void *place = access.hosts[tile * 8 + row] + column * sizeof(uint16_t);
      std::memcpy(isStore ? place : halves + index, isStore ? halves + index : place,
                  sizeof(uint16_t));
    }
  }
  access.report(access.lanes);
}

void decodeTileAccess(Decoder &decoder) {
  gatherWarp(decoder);
  const bool isStore = decoder.opcode() == "stmatrix";
  decoder.ignore({"m8n8", "x1", "x2", "x4"});
  Slots slots;
  for (const Operand &item : decoder.elements(isStore))
    slots.push_back(isStore ? decoder.source(item, kU32) : decoder.result(item, kU32));
  if (slots.size() > 4)
    decoder.refuse();
  const Decoder::Address address = decoder.address(decoder.operand(!isStore), decoder.takeSpace());
  const bool transposes = decoder.has("trans");
  emitAccess(decoder, runTileAccess, isStore ? AccessKind::Store : AccessKind::Load, address, 16,
             isStore ? Slots() : slots, isStore ? slots : Slots())
      .mode.variant = transposes;
  emitWarpBarrier(decoder, decoder.constant(kAllLanes, kU32));
}

/// A descriptor's address has too few bits to tell this backend's shared variables apart.
constexpr uint64_t kDynamicSharedStart =
    kSharedWindow + (Program::kDynamicShared + 1) * kSharedSpacing;

/// The address of the 16 bytes that a lane reads of a wgmma operand's 16 rows or columns from
/// `first` on. The variant says whether the operand is transposed.
uint64_t pieceOf(const Mode &mode, uint64_t descriptor, uint64_t first, uint64_t lane, uint64_t) {
  const auto field = [&](int bit) { return (descriptor >> bit & 0x3fff) << 4; };
  const uint64_t leading = field(16), stride = field(32);
  const uint64_t pieces = descriptor >> 62 ? 16 >> (descriptor >> 62) : 1;
  uint64_t address = field(0) + lane % 8 * pieces * 16;
  if (const uint64_t piece = first / 8 + lane / 16, half = lane / 8 % 2; !mode.variant)
    address += (first / 8 + half) * stride + lane / 16 * (pieces == 1 ? leading : 16);
  else if (pieces == 1)
    address += piece * stride + half * leading;
  else
    address += piece % pieces * 16 + piece / pieces * leading + half * stride;
  return address ^ (address >> 7 & (pieces - 1)) << 4;
}

void gatherShared(Warp &warp, const Instruction &instruction, Mask lanes) {
  requireWholeWarp(warp, instruction, lanes);
  if (warp.program.staticSharedBytes > 0)
    warp.fail("unsupported", instruction, 0,
              "the CPU backend does not support wgmma in a kernel with static shared memory");
  const Access access(warp, instruction, lanes);
  const Type element = instruction.mode.from;
  const int count = 16 / element.bytes;
  for (int lane = 0; lane < kLanes; ++lane)
    for (int item = 0; item < count; ++item) {
      uint64_t bits = 0;
      std::memcpy(&bits, access.hosts[lane] + item * element.bytes, element.bytes);
      int index = lane % 16, depth = lane / 16 * count + item;
      if (instruction.mode.variant)
        std::swap(index, depth);
      (instruction.target == A ? matrices[A][index][depth] : matrices[B][depth][index]) =
          numberIn(bits, element);
    }
  access.report();
}

void scaleSums(Warp &warp, const Instruction &instruction, Mask) {
  dropsSums = warp.predicate(instruction.input(0)) == 0;
}

/// Each warp computes its own 16 rows, 16 columns at a time, and is done at once.
void decodeGroupProduct(Decoder &decoder) {
  gatherWarp(decoder);
  if (decoder.choose({"fence", "commit_group", "wait_group"}) >= 0)
    return;
  const int depth = 32 / decoder.type(1).bytes;
  const std::span<const Operand> sums = decoder.elements(0);
  const bool isInRegisters = decoder.elements(1).size() > 1;
  const auto isOne = [&](size_t operand, bool otherwise) {
    return operand < decoder.operandCount() ? decoder.operand(operand).value == 1 : otherwise;
  };
  if (!decoder.has("mma_async") || decoder.type().bytes != 4 || sums.size() % 8 != 0 ||
      !decoder.has(concat("m64n", 2 * sums.size(), "k", depth)) || !isOne(4, true) ||
      !isOne(5, true))
    decoder.refuse();
  const uint32_t shape =
      std::ranges::find(kShapes, concat("m16n16k", depth), &Shape::name) - kShapes;
  const auto ofThread = [&](const char *name, int divisor, int count, int factor) {
    return decoder.linker.preset(name, {.width = Width::Word,
                                        .varies = Preset::ByThread,
                                        .value = [=](const ThreadIdentity &who) -> uint64_t {
                                          return who.thread / divisor % count * factor;
                                        }});
  };
  const auto load = [&](Role role, Slot first, bool isTransposed) {
    const Mode mode{.from = decoder.type(role + 1), .variant = isTransposed};
    const Slot address = decoder.temporary(kU32);
    decoder.emitPerLane(pieceOf, mode, address,
                        {decoder.source(role + 1, kU64), first, ofThread("wgmma lane", 1, 32, 1)});
    Instruction &instruction =
        emitAccess(decoder, gatherShared, AccessKind::Load,
                   {address, kDynamicSharedStart, Space::Shared}, 16, {}, {});
    instruction.mode = mode;
    instruction.target = role;
  };
  if (isInRegisters) {
    Instruction &instruction = decoder.emit(
        gather, {}, registersOf(decoder, 1, {kShapes[shape], A, decoder.type(1)}, false));
    instruction.target = shape;
    instruction.mode = {.from = decoder.type(1), .variant = A};
  } else {
    load(A, ofThread("wgmma row", 32, 4, 16), isOne(6, false));
  }
  const bool saturates = decoder.has("satfinite");
  for (size_t first = 0; first < sums.size(); first += 8) {
    load(B, decoder.constant(2 * first, kU32), isOne(isInRegisters ? 6 : 7, false));
    Slots results, sources;
    for (const Operand &sum : sums.subspan(first, 8)) {
      results.push_back(decoder.result(sum, kU32));
      sources.push_back(decoder.source(sum, kU32));
    }
    decoder.emit(scaleSums, {}, {decoder.source(3, kPredicate)});
    Instruction &instruction = decoder.emit(multiply, results, sources);
    instruction.target = shape;
    instruction.mode = {.type = decoder.type(),
                        .from = decoder.type(),
                        .saturates = saturates,
                        .variant = Accumulator};
  }
}

} // namespace

void addMatrixOps(Opcodes &opcodes) {
  opcodes.any["mma"] = decodeMatrixProduct;
  opcodes.any["wmma"] = [](Decoder &d) {
    d.has("mma") ? decodeMatrixProduct(d)
                 : decodeFragmentAccess(d, d.choose({"load", "store"}) == 1);
  };
  opcodes.any["wgmma"] = decodeGroupProduct;
  opcodes.any["ldmatrix"] = opcodes.any["stmatrix"] = decodeTileAccess;
}

} // namespace cuperf::emulator
