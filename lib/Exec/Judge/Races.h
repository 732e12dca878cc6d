#pragma once

#include "Exec/Replay/Player.h"

namespace cuperf {

struct RaceSearch : record::Hazards {
  /// The kernels that could not be searched, each with the reason.
  Strings gaps;
  /// The lines of the launches whose results may vary.
  std::set<size_t> suspects;
  /// The mangled names of the kernels with a race, and of those with only doubts.
  std::set<std::string> racing, doubtful;
};

/// A race can give the same bits in every run on one GPU. So this replays the script, and hands the
/// first launch of each kernel, with its memory, to `inspector`, which watches each access. While
/// time allows, it adds launches with other arguments, and pairs that streams let overlap.
/// It passes over pinned launches.
RaceSearch searchForRaces(Player &player, const Inputs &inputs, record::Device &inspector);

} // namespace cuperf
