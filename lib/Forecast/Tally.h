#pragma once

#include <array>
#include <cstddef>

namespace cuperf {

/// What a warp, a block or a launch asks of the hardware. Tallies add up.
struct Tally {
  enum Item {
    // Instructions that warps issue, then those of them that need a slower unit.
    Instructions,
    DoubleInstructions,
    IntegerInstructions,
    SpecialInstructions,
    /// Instructions, times the lanes that take part.
    LaneInstructions,
    // Arithmetic on data, by all lanes. A fused multiply-add is two operations.
    SingleOperations,
    DoubleOperations,
    IntegerOperations,
    TensorOperations,
    /// Those on tensor cores, in the time of one on 16-bit operands.
    TensorWork,
    // Instructions that the compiler fuses in pairs, before it has.
    SingleAdds,
    SingleMultiplies,
    DoubleAdds,
    DoubleMultiplies,
    // Cycles of the unit that holds L1 and shared memory, and those that a better layout saves.
    GlobalPasses,
    SharedPasses,
    WastedGlobalPasses,
    WastedSharedPasses,
    /// Traffic between the multiprocessors and L2, in the time of one sector that is read.
    L2Sectors,
    WastedL2Sectors,
    /// Of stores in loops, to what the block has written before.
    RepeatedL2Sectors,
    /// Bytes that no other block asks for, and those of them that this one leaves unused.
    DramBytes,
    WastedDramBytes,
    /// Atomics that go to one address in the whole grid, and to addresses that data choose.
    SerialAtomics,
    ScatteredAtomics,
    // How often a warp waits: for loads that leave the multiprocessor, for others, and at barriers.
    FarWaits,
    NearWaits,
    Barriers,
    kItems
  };

  std::array<double, kItems> counts{};

  double &operator[](Item item) { return counts[item]; }
  double operator[](Item item) const { return counts[item]; }
  void add(const Tally &other, double times = 1) {
    for (size_t item = 0; item < kItems; ++item)
      counts[item] += times * other.counts[item];
  }
  Tally operator-(const Tally &other) const {
    Tally difference = *this;
    difference.add(other, -1);
    return difference;
  }
  friend Tally operator*(double times, const Tally &tally) {
    Tally product;
    product.add(tally, times);
    return product;
  }
  double operations() const {
    return counts[SingleOperations] + counts[DoubleOperations] + counts[IntegerOperations] +
           counts[TensorOperations];
  }
};

} // namespace cuperf
