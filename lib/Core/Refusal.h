#pragma once

#include "Core/Finding.h"
#include "Core/Text.h"

#include <exception>

namespace cuperf {

/// Thrown to abandon a rewrite. It names the line in the way, and why.
struct Refusal : std::exception {
  template <class... Parts>
  Refusal(Location where, const Parts &...parts) : reason{std::move(where), concat(parts...)} {}
  explicit Refusal(Remark remark) : reason(std::move(remark)) {}
  const char *what() const noexcept override { return reason.text.c_str(); }

  Remark reason;
};

/// The kernel is not of the kind that the rewrite is for. Only a user who asked for it is told.
struct Mismatch : Refusal {
  using Refusal::Refusal;
};

} // namespace cuperf
