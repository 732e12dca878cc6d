// The part of a player that carries single launches to the CPU backend, and their effects back.
#include "Exec/Replay/Player.h"
#include "Exec/Replay/Printed.h"
#include "Record/Hash.h"

namespace cuperf {
namespace {

using record::Address;

constexpr size_t kMaxProbeBytes = size_t{2} << 30;
constexpr size_t kPageBytes = 65536;

std::vector<uint64_t> hashesOfPages(std::string_view bytes) {
  std::vector<uint64_t> hashes((bytes.size() + kPageBytes - 1) / kPageBytes);
  forParts(bytes.size(), [&](size_t begin, size_t end) {
    for (size_t page = (begin + kPageBytes - 1) / kPageBytes; page * kPageBytes < end; ++page)
      hashes[page] = record::hashOf(bytes.substr(page * kPageBytes, kPageBytes));
  });
  return hashes;
}

} // namespace

std::vector<uint32_t> Player::copyReachable(Player &live, const std::vector<size_t> &lines) {
  // Fresh pages cost more than the copy, so a buffer that the last launch reached is used again.
  std::vector<uint32_t> reached;
  size_t total = 0;
  const auto reach = [&](uint32_t buffer) {
    const Capture::Buffer &facts = script_.capture.buffers[buffer];
    if (std::ranges::count(reached, buffer) > 0 ||
        (facts.name.empty() && !live.live_.contains(buffer)))
      return;
    total += facts.name.empty() ? facts.bytes : 0;
    if (!facts.name.empty())
      moduleOf(facts.image);
    else if (total > kMaxProbeBytes)
      throw record::DeviceError(concat("it can reach more than ", kMaxProbeBytes >> 30, " GiB"));
    else
      acquire(buffer);
    reached.push_back(buffer);
  };
  for (const size_t line : lines) {
    for (const Script::Pointer &pointer : script_.pointers[line])
      reach(pointer.place.buffer);
    for (const auto &[buffer, value] : live.initialValues_)
      if (script_.capture.buffers[buffer].image == script_.capture.steps[line].image)
        reach(buffer);
  }
  for (size_t done = 0; done != reached.size();) {
    const uint32_t buffer = reached[done++];
    const size_t size = script_.capture.buffers[buffer].bytes;
    char *const bytes = device_.expose(addresses_[buffer], size);
    forParts(size, [&](size_t begin, size_t end) { std::fill(bytes + begin, bytes + end, 0); });
    live.device_.read(bytes, live.addresses_[buffer], size);
    if (script_.mayHoldPointers(buffer))
      live.places_.findPointers({bytes, size}, 0, [&](size_t at, record::Place target) {
        reach(target.buffer);
        const Address address = addressOf(target);
        std::memcpy(&bytes[at], &address, sizeof address);
      });
  }
  for (const uint32_t buffer : std::set(live_))
    if (std::ranges::count(reached, buffer) == 0)
      release(buffer);
  return reached;
}

Player::Effect Player::findEffect(Player &live, size_t line, uint64_t threads, double seconds) {
  const auto whole = [&](uint32_t buffer) {
    const size_t size = script_.capture.buffers[buffer].bytes;
    return std::string_view(device_.expose(addresses_[buffer], size), size);
  };
  record::AddressMap places;
  std::map<uint32_t, std::vector<uint64_t>> before;
  for (const uint32_t buffer : copyReachable(live, {line})) {
    places.add(addresses_[buffer], script_.capture.buffers[buffer].bytes, buffer);
    before[buffer] = hashesOfPages(whole(buffer));
  }
  const Printed silenced;
  Effect effect{line};
  live.inputs_->onHost([&] {
    effect.progress = device_.launchSample(moduleOf(script_.capture.steps[line].image),
                                           relocated(line), threads, seconds);
  });
  for (const auto &[buffer, old] : before) {
    const std::vector<uint64_t> hashes = hashesOfPages(whole(buffer));
    for (size_t number = 0; number < hashes.size(); ++number) {
      if (hashes[number] == old[number])
        continue;
      Effect::Page &page = effect.pages[{buffer, number * kPageBytes}];
      page.bytes = whole(buffer).substr(number * kPageBytes, kPageBytes);
      if (script_.mayHoldPointers(buffer))
        places.findPointers(page.bytes, 0, [&](size_t at, record::Place target) {
          page.pointers[at] = target;
          std::memset(&page.bytes[at], 0, sizeof(Address));
        });
    }
  }
  return effect;
}

void Player::apply(const Effect &effect) {
  for (const auto &[start, page] : effect.pages) {
    std::string bytes = page.bytes;
    for (const auto &[at, place] : page.pointers) {
      const Address address = addressOf(place);
      std::memcpy(&bytes[at], &address, sizeof address);
    }
    device_.write(addressOf({start.first, start.second}), bytes.data(), bytes.size());
  }
}

record::Hazards Player::findHazards(Player &live, const std::vector<size_t> &lines,
                                    double seconds) {
  copyReachable(live, lines);
  std::map<Address, size_t> guards;
  for (const uint32_t buffer : live_) {
    const size_t guard = guardBytes(script_.capture.buffers[buffer]);
    guards[addresses_[buffer] - guard] = guard;
  }
  const Printed silenced;
  record::Hazards hazards;
  live.inputs_->onHost([&] {
    std::vector<std::pair<record::Device::Module, record::Launch>> launches;
    launches.reserve(lines.size());
    for (const size_t line : lines)
      launches.emplace_back(moduleOf(script_.capture.steps[line].image), relocated(line));
    hazards = device_.findHazards(launches, guards, seconds);
  });
  if (hazards.interruption)
    hazards.interruption = withoutGuards(*hazards.interruption);
  if (hazards.race)
    hazards.race = withoutGuards(*hazards.race);
  for (auto &[kind, doubt] : hazards.doubts)
    doubt = withoutGuards(doubt);
  return hazards;
}

} // namespace cuperf
