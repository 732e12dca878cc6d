#pragma once

#include "Record/Event.h"

#include <cstring>
#include <map>

namespace cuperf::record {

/// Finds the buffer that an address is in. The address just past a buffer's end counts as its own.
class AddressMap {
public:
  /// Takes the place of whatever it overlaps.
  void add(Address address, uint64_t bytes, uint32_t buffer) {
    auto first = ranges_.lower_bound(address);
    if (first != ranges_.begin() && std::prev(first)->second.end > address)
      --first;
    ranges_.erase(first, ranges_.lower_bound(address + std::max<uint64_t>(bytes, 1)));
    ranges_[address] = {address + bytes, buffer};
  }
  void remove(Address address) { ranges_.erase(address); }

  /// The lowest and the highest address that `find` may know.
  std::pair<Address, Address> bounds() const {
    return ranges_.empty() ? std::pair<Address, Address>(1, 0)
                           : std::pair(ranges_.begin()->first, ranges_.rbegin()->second.end);
  }

  std::optional<Place> find(Address address) const {
    auto range = ranges_.upper_bound(address);
    if (range == ranges_.begin() || address > std::prev(range)->second.end)
      return std::nullopt;
    --range;
    return Place{range->second.buffer, address - range->first};
  }

  /// Calls `visit(offset, place)` for each aligned 8 bytes that hold an address in a buffer.
  /// `skew` is where the bytes start within their own buffer.
  template <class Visit>
  void findPointers(std::string_view bytes, uint64_t skew, Visit visit) const {
    if (ranges_.empty())
      return;
    const Address lowest = ranges_.begin()->first;
    const Address span = ranges_.rbegin()->second.end - lowest;
    for (size_t at = -skew % sizeof(Address); at + sizeof(Address) <= bytes.size();
         at += sizeof(Address)) {
      Address value = 0;
      std::memcpy(&value, &bytes[at], sizeof value);
      if (value - lowest <= span)
        if (const auto place = find(value))
          visit(at, *place);
    }
  }

private:
  struct Range {
    Address end;
    uint32_t buffer;
  };
  std::map<Address, Range> ranges_;
};

} // namespace cuperf::record
