#include "Emulator/Machine/Block.h"
#include "Emulator/Ops/Lanewise.h"
#include "Emulator/Ops/Ops.h"

#include <algorithm>

namespace cuperf::emulator {
namespace {

/// What a shuffle reads from a lane that takes no part: NaN or -1, so that any use of it shows.

Mask partnersOf(const Warp &warp, int lane) {
  return warp.exchange.members[lane] & warp.exchange.present;
}

enum Direction : uint8_t { Up, Down, Butterfly, Index };

template <Direction Way> void runShuffle(Warp &warp, const Instruction &instruction, Mask lanes) {
  const int32_t *distances = warp.values<int32_t>(instruction.input(2));
  const int32_t *limits = warp.values<int32_t>(instruction.input(3));
  LaneArray<int32_t> origins;
  Mask inRange = 0, undefined = 0;
  for (int lane = 0; lane < kLanes; ++lane) {
    const int distance = distances[lane] & 31, segment = limits[lane] >> 8 & 31;
    const int bound = (lane & segment) | (limits[lane] & 31 & ~segment);
    const int from = Way == Up          ? lane - distance
                     : Way == Down      ? lane + distance
                     : Way == Butterfly ? lane ^ distance
                                        : (lane & segment) | (distance & ~segment);
    const bool isInRange = Way == Up ? from >= bound : from <= bound;
    origins[lane] = isInRange ? from : lane;
    inRange |= Mask{isInRange} << lane;
    undefined |= (~partnersOf(warp, lane) >> origins[lane] & 1) << lane;
  }
  LaneArray<uint32_t> results;
  for (int lane = 0; lane < kLanes; ++lane)
    results[lane] = warp.exchange.values[origins[lane]];
  for (const int lane : LanesOf{undefined & lanes}) {
    results[lane] = 0x01010101u * warp.block.launch.undefinedByte;
    if (warp.block.launch.options.checksShared)
      warp.block.hazard(instruction, kNoInstruction, nullptr, [&] {
        return warp.problem("absent-lane", instruction, lane,
                            concat("lane ", lane, " shuffles from lane ", origins[lane], ", which ",
                                   warp.alive & bitOf(origins[lane])
                                       ? "is not in the mask"
                                       : "has exited or does not exist",
                                   ", so the value is undefined"));
      });
  }
  writeResult(warp, instruction, results, lanes);
  warp.setPredicate(instruction.operands[1], lanes, inRange);
}

enum Vote : uint8_t { All, Any, Uniform, Ballot };

void runVote(Warp &warp, const Instruction &instruction, Mask lanes) {
  Mask votes = 0;
  for (const int lane : LanesOf{warp.exchange.present})
    votes |= warp.exchange.values[lane] ? bitOf(lane) : 0;
  for (const int lane : LanesOf{lanes}) {
    const Mask partners = partnersOf(warp, lane), ayes = votes & partners;
    const bool outcomes[] = {ayes == partners, ayes != 0, ayes == 0 || ayes == partners};
    if (instruction.mode.variant == Ballot)
      warp.write(instruction, 0, lane, ayes);
    else
      warp.setPredicate(instruction.operands[0], bitOf(lane),
                        outcomes[instruction.mode.variant] ? kAllLanes : 0);
  }
}

void runMatch(Warp &warp, const Instruction &instruction, Mask lanes) {
  for (const int lane : LanesOf{lanes}) {
    Mask same = 0;
    for (const int other : LanesOf{partnersOf(warp, lane)})
      same |= warp.exchange.values[other] == warp.exchange.values[lane] ? bitOf(other) : 0;
    const bool areAllSame = same == partnersOf(warp, lane);
    warp.write(instruction, 0, lane, instruction.mode.variant == Any || areAllSame ? same : 0);
    warp.setPredicate(instruction.operands[1], bitOf(lane), areAllSame ? kAllLanes : 0);
  }
}

void runReduction(Warp &warp, const Instruction &instruction, Mask lanes) {
  Mask reduced = 0;
  int64_t total = 0;
  for (const int lane : LanesOf{lanes}) {
    if (const Mask partners = partnersOf(warp, lane); std::exchange(reduced, partners) != partners)
      for (const int other : LanesOf{partners}) {
        const int64_t value = extend(warp.exchange.values[other], instruction.mode.type);
        const int64_t choices[] = {total + value, std::min(total, value), std::max(total, value),
                                   total & value, total | value,          total ^ value};
        total = other == firstLane(partners) ? value : choices[instruction.mode.variant];
      }
    warp.write(instruction, 0, lane, total);
  }
}

void runElection(Warp &warp, const Instruction &instruction, Mask lanes) {
  for (const int lane : LanesOf{lanes}) {
    const int leader = firstLane(partnersOf(warp, lane));
    warp.write(instruction, 0, lane, leader);
    warp.setPredicate(instruction.operands[1], bitOf(lane), bitOf(leader));
  }
}

void runWarpBarrier(Warp &warp, const Instruction &, Mask lanes) {
  for (Mask rest = lanes; rest != 0; rest &= ~partnersOf(warp, firstLane(rest)))
    warp.block.races.lanesMet(warp, partnersOf(warp, firstLane(rest)));
}

void emitActiveMask(Decoder &decoder, Slot result) {
  decoder.emit(
      [](Warp &warp, const Instruction &instruction, Mask lanes) {
        for (const int lane : LanesOf{lanes})
          warp.write(instruction, 0, lane, lanes);
      },
      {result}, {});
}

/// The mask is the last operand. The forms from before Volta have none, and take the active lanes.
void emitCollective(Decoder &decoder, Handler run, int variant, const Slots &results,
                    Slots sources) {
  Slot members = decoder.temporary(kU32);
  if (decoder.has("sync"))
    members = decoder.source(decoder.operandCount() - 1, kU32);
  else
    emitActiveMask(decoder, members);
  if (variant < 0)
    decoder.refuse();
  sources.insert(sources.begin(), members);
  Instruction &instruction = decoder.emit(Flow::Collective, results, sources);
  instruction.inner = run;
  instruction.mode = {.type = run == runReduction ? decoder.type() : kU32,
                      .variant = static_cast<uint8_t>(variant)};
}

/// `d` or `d|p`.
Slots valueAndPredicate(Decoder &decoder) {
  const std::span<const Operand> results = decoder.elements(0);
  return {decoder.result(results[0], kU32), results.size() > 1
                                                ? decoder.result(results[1], kPredicate)
                                                : decoder.temporary(kPredicate)};
}

void decodeVote(Decoder &decoder) {
  const int vote = decoder.choose({"all", "any", "uni", "ballot"});
  const Slot value = decoder.temporary(kU32);
  decoder.emit(
      [](Warp &warp, const Instruction &instruction, Mask lanes) {
        for (const int lane : LanesOf{lanes})
          warp.write(instruction, 0, lane, warp.predicate(instruction.operands[1]) >> lane & 1);
      },
      {value}, {decoder.source(1, kPredicate)});
  emitCollective(decoder, runVote, vote, {decoder.result(0, decoder.type())}, {value});
}

void decodeBarrier(Decoder &decoder) {
  const Slot zero = decoder.constant(0, kU32);
  if (decoder.has("warp") && decoder.has("sync"))
    return emitWarpBarrier(decoder, decoder.source(0, kU32));
  if (decoder.peek("cluster"))
    throw Unsupported("clusters");
  decoder.ignore({"cta", "sync"});
  uint8_t flags = decoder.has("aligned") || decoder.opcode() == "bar" ? kBarrierIsAligned : 0;
  flags |= decoder.has("arrive") ? kBarrierOnlyArrives : 0;
  const bool reduces = decoder.has("red");
  Slots results;
  if (reduces) {
    flags |= kBarrierCounts << std::max(decoder.choose({"popc", "and", "or"}), 0);
    results.push_back(decoder.result(0, decoder.type()));
  }
  const bool hasCount = decoder.operandCount() == (reduces ? 4 : 2);
  const Slots sources{decoder.source(reduces, kU32),
                      hasCount ? decoder.source(reduces + 1, kU32) : zero,
                      reduces ? decoder.source(decoder.operandCount() - 1, kPredicate)
                              : decoder.constant(0, kPredicate)};
  decoder.linker.program.hasBarriers = true;
  decoder.emit(Flow::Barrier, results, sources).mode.variant = flags;
}

} // namespace

void emitWarpBarrier(Decoder &decoder, Slot members) {
  decoder.emit(Flow::Collective, {}, {members, members}).inner = runWarpBarrier;
}

void addCollectiveOps(Opcodes &opcodes) {
  Opcodes::Table &table = opcodes.integers;
  table["shfl"] = [](Decoder &d) {
    constexpr Handler kShuffles[] = {runShuffle<Up>, runShuffle<Down>, runShuffle<Butterfly>,
                                     runShuffle<Index>};
    const int way = d.choose({"up", "down", "bfly", "idx"});
    emitCollective(d, kShuffles[std::max(way, 0)], way, valueAndPredicate(d),
                   {d.source(1, kU32), d.source(2, kU32), d.source(3, kU32)});
  };
  table["match"] = [](Decoder &d) {
    emitCollective(d, runMatch, d.choose({"all", "any"}), valueAndPredicate(d),
                   {d.source(1, d.type())});
  };
  table["redux"] = [](Decoder &d) {
    emitCollective(d, runReduction, d.choose({"add", "min", "max", "and", "or", "xor"}),
                   {d.result(0, kU32)}, {d.source(1, kU32)});
  };
  table["vote"] = decodeVote;
  table["activemask"] = [](Decoder &d) { emitActiveMask(d, d.result(0, kU32)); };
  opcodes.any["elect"] = [](Decoder &d) {
    emitCollective(d, runElection, 0, valueAndPredicate(d), {d.constant(0, kU32)});
  };
  opcodes.any["bar"] = opcodes.any["barrier"] = decodeBarrier;
}

} // namespace cuperf::emulator
