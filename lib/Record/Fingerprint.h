#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace cuperf::record {

constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;

/// SplitMix64's output function.
constexpr uint64_t mix(uint64_t value) {
  value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9;
  value = (value ^ value >> 27) * 0x94D049BB133111EB;
  return value ^ value >> 31;
}

/// A digest that is a sum over 8-byte words, so that threads or a GPU can each take a part.
/// `firstWord` is where the part starts.
inline uint64_t fingerprintOf(std::string_view bytes, uint64_t firstWord = 0) {
  uint64_t sum = 0, position = firstWord * kGoldenRatio, word = 0;
  for (; bytes.size() >= sizeof word; bytes.remove_prefix(sizeof word)) {
    std::memcpy(&word, bytes.data(), sizeof word);
    sum += mix(word + (position += kGoldenRatio));
  }
  if (bytes.empty())
    return sum;
  word = 0;
  bytes.copy(reinterpret_cast<char *>(&word), bytes.size());
  return sum + mix(word + position + kGoldenRatio);
}

} // namespace cuperf::record
