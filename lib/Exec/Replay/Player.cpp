#include "Exec/Replay/Player.h"

#include "Record/Hash.h"

#include <algorithm>
#include <cstdio>
#include <sys/mman.h>
#include <unistd.h>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;
using record::Address;

/// NaN in every floating-point type, so that a stray read shows too.
constexpr char kGuardByte = '\xFF';
constexpr size_t kMaxProbeBytes = size_t{2} << 30;

constexpr size_t kNarrowGuard = 4096;
constexpr size_t kWideGuard = 65536;

size_t guardBytes(const Capture::Buffer &buffer) {
  return buffer.bytes < 1024 ? kNarrowGuard : kWideGuard;
}

/// The device takes a buffer and its guard zones for one allocation, and words its message so.
std::string withoutGuards(const std::string &message) {
  constexpr std::string_view kMiddle = " of an allocation of ";
  const size_t middle = message.find(kMiddle);
  if (middle == std::string::npos)
    return message;
  const size_t begin = message.rfind(' ', middle - 1) + 1;
  const size_t end = std::min(message.find(' ', middle + kMiddle.size()), message.size());
  const auto offset = parseInteger(message.substr(begin, middle - begin));
  const auto size =
      parseInteger(message.substr(middle + kMiddle.size(), end - middle - kMiddle.size()));
  if (!offset || !size)
    return message;
  const int64_t guard = *size > int64_t{2 * kWideGuard} ? kWideGuard : kNarrowGuard;
  return concat(message.substr(0, begin), *offset - guard, kMiddle, *size - 2 * guard,
                message.substr(end));
}

/// Collects what kernels print, which goes to this process's standard output.
class Printed {
public:
  Printed() {
    std::fflush(stdout);
    ::dup2(file_, STDOUT_FILENO);
  }
  ~Printed() {
    std::fflush(stdout);
    ::dup2(original_, STDOUT_FILENO);
    ::close(original_);
    ::close(file_);
  }
  Printed(const Printed &) = delete;
  Printed &operator=(const Printed &) = delete;

  Strings sortedLines() const {
    std::fflush(stdout);
    std::string text(std::max<off_t>(::lseek(file_, 0, SEEK_END), 0), '\0');
    text.resize(std::max<ssize_t>(::pread(file_, text.data(), text.size(), 0), 0));
    Strings lines = split(text, '\n');
    std::sort(lines.begin(), lines.end());
    return lines;
  }

private:
  int file_ = ::memfd_create("printed", MFD_CLOEXEC);
  int original_ = ::dup(STDOUT_FILENO);
};

} // namespace

Player::Player(const Script &script, record::Device &device, Images images)
    : script_(script), device_(device), images_(std::move(images)),
      addresses_(script.buffers.size()) {}

Player::~Player() {
  try {
    releaseAll();
    for (const auto &[image, module] : modules_)
      device_.unload(module);
  } catch (const record::DeviceError &) {
    return; // The device is lost, and has nothing left to free.
  }
}

record::Device::Module Player::moduleOf(uint32_t image) {
  if (const auto known = modules_.find(image); known != modules_.end())
    return known->second;
  const record::Device::Module module =
      device_.load(images_.contains(image) ? images_[image] : script_.capture.images[image]);
  modules_[image] = module;
  for (uint32_t buffer = 0; buffer < addresses_.size(); ++buffer)
    if (const Capture::Buffer &variable = script_.capture.buffers[buffer];
        !variable.name.empty() && variable.image == image) {
      addresses_[buffer] = device_.variable(module, variable.name);
      initialValues_[buffer] = read({buffer}, variable.bytes);
    }
  return module;
}

void Player::begin(const Inputs &inputs) {
  inputs_ = &inputs;
  device_.setUndefinedByte(inputs.undefinedByte);
  counterparts_ = inputs.counterparts(script_);
  places_ = {};
  given_.clear();
  for (uint32_t image = 0; image < script_.capture.images.size(); ++image)
    moduleOf(image);
  for (const auto &[buffer, value] : initialValues_) {
    device_.write(addresses_[buffer], value.data(), value.size());
    places_.add(addresses_[buffer], value.size(), buffer);
    given_[buffer] = record::hashOf(value);
  }
}

void Player::acquire(uint32_t number) {
  const Capture::Buffer &buffer = script_.capture.buffers[number];
  const size_t guard = guardBytes(buffer);
  const Address start = device_.allocate(buffer.bytes + 2 * guard);
  addresses_[number] = start + guard;
  live_.insert(number);
  places_.add(start + guard, buffer.bytes, number);
  device_.fill(start, kGuardByte, guard);
  device_.fill(start + guard, inputs_ ? inputs_->freshByte : 0, buffer.bytes);
  device_.fill(start + guard + buffer.bytes, kGuardByte, guard);
}

void Player::release(uint32_t buffer) {
  if (live_.erase(buffer))
    device_.release(addresses_[buffer] - guardBytes(script_.capture.buffers[buffer]));
}

void Player::releaseAll() {
  while (!live_.empty())
    release(*live_.begin());
}

void Player::upload(size_t line) {
  const Capture::Step &step = script_.capture.steps[line];
  std::string storage;
  const size_t position = std::ranges::lower_bound(script_.uploads, line) - script_.uploads.begin();
  auto [bytes, pointers] = inputs_->dataFor(script_, position, counterparts_[position], storage);
  if (!pointers->empty())
    bytes = storage = bytes;
  for (const Script::Pointer &pointer : *pointers) {
    const Address address = addressOf(pointer.place);
    std::memcpy(&storage[pointer.at], &address, sizeof address);
  }
  for (size_t row = 0; row < step.rows.count; ++row)
    device_.write(addressOf(step.target) + row * step.rows.targetPitch, &bytes[row * step.bytes],
                  step.bytes);
  if (observing_ && bytes.size() == script_.capture.buffers[step.target.buffer].bytes)
    given_[step.target.buffer] = record::hashOf(bytes);
}

void Player::fill(const Capture::Step &step) {
  std::string repeated;
  if (step.text.find_first_not_of(step.text[0]) != std::string::npos)
    while (repeated.size() < step.bytes)
      repeated += step.text;
  for (size_t row = 0; row < step.rows.count; ++row) {
    const Address target = addressOf(step.target) + row * step.rows.targetPitch;
    if (repeated.empty())
      device_.fill(target, step.text[0], step.bytes);
    else
      device_.write(target, repeated.data(), step.bytes);
  }
}

record::Launch Player::relocated(size_t line) const {
  record::Launch launch = script_.capture.steps[line].launch;
  for (const Script::Pointer &pointer : script_.pointers[line]) {
    const Address address = addressOf(pointer.place);
    std::memcpy(&launch.arguments[pointer.argument][pointer.at], &address, sizeof address);
  }
  return launch;
}

void Player::perform(size_t line) {
  const Capture::Step &step = script_.capture.steps[line];
  switch (step.kind) {
  case Kind::Allocate:
    return acquire(step.target.buffer);
  case Kind::Free:
    return release(step.target.buffer);
  case Kind::Upload:
    return upload(line);
  case Kind::Fill:
    return fill(step);
  case Kind::Launch:
    return device_.launch(moduleOf(step.image), relocated(line));
  case Kind::Copy:
    for (size_t row = 0; row < step.rows.count; ++row)
      device_.copy(addressOf(step.target) + row * step.rows.targetPitch,
                   addressOf(step.source) + row * step.rows.sourcePitch, step.bytes);
    return;
  default:
    return;
  }
}

std::string Player::read(record::Place place, size_t bytes, record::Rows rows) {
  std::string data(bytes * rows.count, '\0');
  for (size_t row = 0; row < rows.count; ++row)
    device_.read(&data[row * bytes], addressOf(place) + row * rows.sourcePitch, bytes);
  return data;
}

std::string Player::neutralised(std::string bytes, record::Place place) const {
  if (script_.mayHoldPointers(place.buffer))
    places_.findPointers(bytes, place.offset, [&](size_t at, record::Place target) {
      const uint64_t value = script_.neutral(target);
      std::memcpy(&bytes[at], &value, sizeof value);
    });
  return bytes;
}

void Player::checkGuards(uint32_t number, Outcome &outcome) {
  const Capture::Buffer &buffer = script_.capture.buffers[number];
  const size_t guard = guardBytes(buffer);
  for (const bool before : {true, false}) {
    const std::string zone = read({number, before ? -guard : buffer.bytes}, guard);
    const size_t first = zone.find_first_not_of(kGuardByte);
    const size_t last = zone.find_last_not_of(kGuardByte);
    if (first != std::string::npos)
      outcome.strays.push_back(concat("up to ", counted(before ? guard - first : last + 1, "byte"),
                                      before ? " before the start of " : " past the end of ",
                                      script_.buffers[number].label));
  }
}

void Player::apply(const Effect &effect) {
  for (const auto &[buffer, contents] : effect.buffers) {
    std::string bytes = contents.bytes;
    for (const auto &[at, place] : contents.pointers) {
      const Address address = addressOf(place);
      std::memcpy(&bytes[at], &address, sizeof address);
    }
    device_.write(addresses_[buffer], bytes.data(), bytes.size());
  }
}

Outcome Player::play(const Inputs &inputs, const std::vector<size_t> &order, const Effect *effect) {
  observing_ = true;
  begin(inputs);
  const Printed printed;
  Outcome outcome{&script_, {}, std::vector<Observation>(addresses_.size()), true};
  std::map<size_t, std::string> downloads;
  for (const size_t line : order) {
    const Capture::Step &step = script_.capture.steps[line];
    if (step.kind == Kind::Download)
      downloads[line] = neutralised(read(step.source, step.bytes, step.rows), step.source);
    if (const uint32_t buffer = step.target.buffer; step.kind == Kind::Free) {
      std::string bytes = read({buffer}, script_.capture.buffers[buffer].bytes);
      const bool untouched = given_.contains(buffer) && given_[buffer] == record::hashOf(bytes);
      outcome.buffers[buffer] = {
          {buffer}, shareBytes(neutralised(std::move(bytes), {buffer})), untouched};
      if (live_.contains(buffer))
        checkGuards(buffer, outcome);
    }
    if (effect && effect->line == line)
      apply(*effect);
    else
      perform(line);
  }
  device_.synchronize();
  outcome.downloads = joinDownloads(script_, std::move(downloads));
  outcome.printed = printed.sortedLines();
  return outcome;
}

void Player::setInitialValue(uint32_t variable, std::string value) {
  moduleOf(script_.capture.buffers[variable].image);
  initialValues_[variable] = std::move(value);
}

std::string Player::readVariable(uint32_t image, const std::string &name, size_t bytes) {
  std::string data(bytes, '\0');
  device_.read(data.data(), device_.variable(moduleOf(image), name), bytes);
  return data;
}

void Player::playUntil(const Inputs &inputs, const std::function<bool(size_t)> &stops,
                       const std::set<size_t> &leftOut) {
  observing_ = false;
  begin(inputs);
  const Printed silenced;
  for (size_t line = 0; line < script_.capture.steps.size() && !stops(line); ++line)
    if (!leftOut.contains(line))
      perform(line);
  device_.synchronize();
  releaseAll();
}

std::vector<std::pair<size_t, double>> Player::time(const Inputs &inputs, Stopwatch &stopwatch,
                                                    bool cold) {
  observing_ = false;
  begin(inputs);
  const Printed silenced;
  std::vector<std::pair<size_t, double>> times;
  for (size_t line = 0; line < script_.capture.steps.size(); ++line) {
    const Capture::Step &step = script_.capture.steps[line];
    const bool isByteFill =
        step.kind == Kind::Fill && step.text.find_first_not_of(step.text[0]) == std::string::npos;
    if (step.kind == Kind::Launch ||
        ((step.kind == Kind::Copy || isByteFill) && step.rows.count == 1)) {
      stopwatch.timeNext(cold);
      times.emplace_back(line, 0);
    }
    perform(line);
  }
  const std::vector<double> milliseconds = stopwatch.read();
  for (size_t index = 0; index < times.size(); ++index)
    times[index].second = milliseconds.at(index);
  return times;
}

std::vector<uint32_t> Player::copyReachable(Player &live, const std::vector<size_t> &lines) {
  std::vector<uint32_t> reached;
  size_t total = 0;
  const auto reach = [&](uint32_t buffer) {
    if (std::find(reached.begin(), reached.end(), buffer) != reached.end())
      return;
    const Capture::Buffer &facts = script_.capture.buffers[buffer];
    total += live.live_.contains(buffer) ? facts.bytes : 0;
    if (!facts.name.empty())
      moduleOf(facts.image);
    else if (live.live_.contains(buffer) && total <= kMaxProbeBytes)
      acquire(buffer);
    else
      return;
    reached.push_back(buffer);
  };
  releaseAll();
  for (const size_t line : lines) {
    for (const Script::Pointer &pointer : script_.pointers[line])
      reach(pointer.place.buffer);
    for (const auto &[buffer, value] : live.initialValues_)
      if (script_.capture.buffers[buffer].image == script_.capture.steps[line].image)
        reach(buffer);
  }
  for (size_t done = 0; done != reached.size();) {
    const uint32_t buffer = reached[done++];
    std::string bytes = live.read({buffer}, script_.capture.buffers[buffer].bytes);
    if (script_.mayHoldPointers(buffer))
      live.places_.findPointers(bytes, 0, [&](size_t at, record::Place target) {
        reach(target.buffer);
        const Address address = addressOf(target);
        std::memcpy(&bytes[at], &address, sizeof address);
      });
    device_.write(addresses_[buffer], bytes.data(), bytes.size());
  }
  if (total > kMaxProbeBytes)
    throw record::DeviceError(concat("it can reach more than ", kMaxProbeBytes >> 30, " GiB"));
  return reached;
}

Player::Effect Player::findEffect(Player &live, size_t line, uint64_t threads, double seconds) {
  const auto whole = [&](uint32_t buffer) {
    return read({buffer}, script_.capture.buffers[buffer].bytes);
  };
  record::AddressMap places;
  std::map<uint32_t, uint64_t> hashes;
  for (const uint32_t buffer : copyReachable(live, {line})) {
    places.add(addresses_[buffer], script_.capture.buffers[buffer].bytes, buffer);
    hashes[buffer] = record::hashOf(whole(buffer));
  }
  const Printed silenced;
  Effect effect{line, device_.launchSample(moduleOf(script_.capture.steps[line].image),
                                           relocated(line), threads, seconds)};
  for (const auto &[buffer, hash] : hashes) {
    Effect::Contents contents{whole(buffer)};
    if (record::hashOf(contents.bytes) == hash)
      continue;
    if (script_.mayHoldPointers(buffer))
      places.findPointers(contents.bytes, 0, [&](size_t at, record::Place target) {
        contents.pointers[at] = target;
        std::memset(&contents.bytes[at], 0, sizeof(Address));
      });
    effect.buffers[buffer] = std::move(contents);
  }
  return effect;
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
  std::vector<std::pair<record::Device::Module, record::Launch>> launches;
  launches.reserve(lines.size());
  for (const size_t line : lines)
    launches.emplace_back(moduleOf(script_.capture.steps[line].image), relocated(line));
  record::Hazards hazards = device_.findHazards(launches, guards, seconds);
  if (hazards.interruption)
    hazards.interruption = withoutGuards(*hazards.interruption);
  if (hazards.race)
    hazards.race = withoutGuards(*hazards.race);
  for (auto &[kind, doubt] : hazards.doubts)
    doubt = withoutGuards(doubt);
  return hazards;
}

} // namespace cuperf
