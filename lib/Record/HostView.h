#pragma once

#include "Record/Hash.h"

#include <algorithm>
#include <span>
#include <vector>

namespace cuperf::record {

inline bool overlap(std::span<char> one, std::span<char> other) {
  return one.data() < other.data() + other.size() && other.data() < one.data() + one.size();
}

/// The recorder waits for copies and kernels, so a host that does not wait would find its results
/// all the same. This keeps them from it until it does.
class HostView {
public:
  struct Entry {
    std::span<char> range;
    /// Of the work that it waits for.
    uint64_t line = 0;
    std::string shown, actual;
    uint64_t hash = 0;
  };
  using Entries = std::vector<Entry>;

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
      replace(entry.range, entry.shown, entry.actual);
      return true;
    });
    return isIntact;
  }

  /// Gives back what is withheld of a buffer, for as long as the device or the recorder needs it.
  Entries lift(std::span<char> buffer) {
    const auto within = std::ranges::stable_partition(entries_, [&](const Entry &entry) {
      return entry.actual.empty() || !overlap(entry.range, buffer);
    });
    Entries lifted(std::move_iterator(within.begin()), std::move_iterator(within.end()));
    entries_.erase(within.begin(), within.end());
    for (const Entry &entry : lifted)
      replace(entry.range, entry.shown, entry.actual);
    return lifted;
  }
  /// Withholds the latest of them again; each costs two copies of its range.
  void lower(Entries lifted) {
    constexpr size_t kMaxKept = 8;
    for (size_t kept = 0; kept < kMaxKept && !lifted.empty(); ++kept, lifted.pop_back()) {
      replace(lifted.back().range, lifted.back().actual, lifted.back().shown);
      entries_.insert(entries_.begin(), std::move(lifted.back()));
    }
  }

private:
  /// The host may have written other parts of a managed buffer meanwhile.
  static void replace(std::span<char> range, std::string_view old, std::string_view with) {
    for (size_t at = 0; at < old.size(); ++at)
      range[at] = range[at] == old[at] ? with[at] : range[at];
  }

  Entries entries_;
};

} // namespace cuperf::record
