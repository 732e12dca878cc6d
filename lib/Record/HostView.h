#pragma once

#include "Record/Hash.h"

#include <algorithm>
#include <span>
#include <vector>

namespace cuperf::record {

/// The recorder waits for copies, and the CPU backend for kernels, so a host that does not wait
/// would find its results all the same. This keeps them from it until it does.
class HostView {
public:
  /// The line of the work that a range waits for; this one stands for the next wait of any kind.
  static constexpr uint64_t kAnyWait = ~uint64_t{0};

  /// The host sees `shown` in place of what the range holds.
  void withhold(std::span<char> range, std::string shown, uint64_t line) {
    std::string actual(range.begin(), range.end());
    std::ranges::copy(shown, range.begin());
    entries_.push_back({range, line, std::move(shown), std::move(actual)});
  }
  /// The device may read the range at any time, so the host must not change it.
  void lend(std::span<char> range, uint64_t line) {
    entries_.push_back(
        {.range = range, .line = line, .hash = hashOf({range.data(), range.size()})});
  }

  /// Gives back each range for which `isDue(range, line)` holds. Returns false if the host has
  /// changed one that was lent.
  template <class IsDue> bool settle(IsDue isDue) {
    bool isIntact = true;
    std::erase_if(entries_, [&](const Entry &entry) {
      if (!isDue(entry.range, entry.line))
        return false;
      if (entry.actual.empty())
        isIntact &= entry.hash == hashOf({entry.range.data(), entry.range.size()});
      // The host may have written other parts of a managed buffer meanwhile.
      for (size_t at = 0; at < entry.actual.size(); ++at)
        entry.range[at] = entry.range[at] == entry.shown[at] ? entry.actual[at] : entry.range[at];
      return true;
    });
    return isIntact;
  }

private:
  struct Entry {
    std::span<char> range;
    uint64_t line = 0;
    std::string shown, actual;
    uint64_t hash = 0;
  };

  std::vector<Entry> entries_;
};

} // namespace cuperf::record
