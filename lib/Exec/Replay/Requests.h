#pragma once

#include "Record/Device.h"
#include "Warp/MemoryCost.h"

#include <algorithm>

namespace cuperf {

/// What the emulator traced, as the cost functions take it.
inline WarpRequest requestOf(const record::TracedRequest &traced) {
  WarpRequest request{{}, traced.lanes, traced.bytes, traced.kind == "load"};
  std::ranges::copy(traced.addresses, request.offsets.begin());
  return request;
}

} // namespace cuperf
