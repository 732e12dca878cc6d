#pragma once

#include "Exec/Replay/Elements.h"

#include <array>

namespace cuperf {

/// Elements are judged in windows of this many, by what is typical of their neighbours.
constexpr size_t kWindow = 64;

/// How far one window of the baseline's results has moved in replays on nudged inputs.
class Sensitivity {
public:
  Sensitivity(std::string_view bytes, const std::vector<std::string_view> &nudged, ElementType type,
              size_t begin);

  /// Whether the element's own rounding errors can be that large.
  bool explains(size_t index, double distance) const;
  /// Whether those of its most sensitive neighbour can.
  bool neighbourExplains(double distance) const;
  /// Whether they might, going by that or by a small jump.
  bool mayExplain(double distance) const;

private:
  std::array<double, kWindow> moves_{};
  double quartile_ = 0;
  double largest_ = 0;
  double largestSmallJump_ = 0;
};

} // namespace cuperf
