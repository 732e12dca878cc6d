#pragma once

#include <type_traits>
#include <utility>

namespace cuperf {

/// Gives a variable another value until the end of the scope.
template <class T> class ScopedValue {
public:
  ScopedValue(T &variable, std::type_identity_t<T> value)
      : variable_(variable), old_(std::exchange(variable, std::move(value))) {}
  ~ScopedValue() { variable_ = std::move(old_); }
  ScopedValue(const ScopedValue &) = delete;
  ScopedValue &operator=(const ScopedValue &) = delete;

private:
  T &variable_;
  T old_;
};

} // namespace cuperf
