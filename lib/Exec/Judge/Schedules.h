#pragma once

#include "Exec/Replay/Player.h"

namespace cuperf {

/// A launch that has another effect in circumstances that CUDA leaves open.
struct Perturbation {
  /// "when its blocks and warps run in reverse".
  std::string how;
  Player::Effect usual, other;
  /// In place of `other`, where the launch did not come to its end.
  std::optional<std::string> fault;
};

struct VariationSearch {
  std::vector<Perturbation> variations;
  /// The kernels that could not be tried, each with the reason.
  Strings gaps;
};

/// Atomic and volatile accesses may rely on the order of blocks and warps without a race, and one
/// GPU seldom varies that order, or what unwritten shared memory holds. So this replays the script,
/// and has `inspector` run the launches at `lines` in several ways, each from the same memory, and
/// likewise the last launch with the same settings as each.
VariationSearch searchForVariations(Player &player, const Inputs &inputs, record::Device &inspector,
                                    std::set<size_t> lines);

} // namespace cuperf
