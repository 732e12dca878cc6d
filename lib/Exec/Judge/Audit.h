#pragma once

#include "Exec/GpuTurn.h"
#include "Exec/Judge/Case.h"
#include "Exec/Replay/Player.h"

namespace cuperf {

/// What a hearing that found no difference hands over, to learn whether that means anything.
struct Agreed {
  /// One set of inputs on which the two agree.
  struct Trial {
    Inputs inputs;
    std::function<bool(const Outcome &)> agreesWith;
    /// The candidate's buffers that hold little but NaN.
    std::set<uint32_t> lost;
  };

  const Case &given;
  const Backend &backend;
  record::Device &device;
  const Script &baseline;
  Player &candidate;
  std::vector<Trial> trials;
  /// Announces a step, once it is this judge's turn on the device.
  std::function<std::shared_ptr<GpuTurn>(Step)> begin;
};

/// Fills in the coverage: whether the changed code ran, and whether what it wrote was compared.
void audit(const Agreed &agreed, Comparison &result);
/// Only the former, for programs whose results cannot be set side by side.
void auditLines(const Agreed &agreed, Comparison &result);

} // namespace cuperf
