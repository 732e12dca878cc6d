#include "Exec/Replay/Player.h"

#include "Exec/Replay/Printed.h"
#include "Record/Fingerprint.h"

#include <algorithm>
#include <deque>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;
using record::Address;

/// NaN in every floating-point type, so that a stray read shows too.
constexpr char kGuardByte = '\xFF';

constexpr size_t kNarrowGuard = 4096;
constexpr size_t kWideGuard = 65536;

} // namespace

size_t Player::guardBytes(const Capture::Buffer &buffer) {
  return buffer.bytes < 1024 ? kNarrowGuard : kWideGuard;
}

/// The device takes a buffer and its guard zones for one allocation, and words its message so.
std::string Player::withoutGuards(const std::string &message) {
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

Player::Player(const Script &script, record::Device &device, Images images)
    : script_(script), device_(device), images_(std::move(images)),
      addresses_(script.buffers.size()), surveyor_(device) {}

Player::~Player() {
  try {
    releaseAll();
    surveyor_.close();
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
  run_ = {};
  restless_.clear();
  givenToPinned_.clear();
  for (uint32_t image = 0; image < script_.capture.images.size(); ++image)
    moduleOf(image);
  for (const auto &[buffer, value] : initialValues_) {
    device_.write(addresses_[buffer], value.data(), value.size());
    places_.add(addresses_[buffer], value.size(), buffer);
    given_[buffer] = fingerprintOfAll(value);
  }
}

void Player::acquire(uint32_t number) {
  const Capture::Buffer &buffer = script_.capture.buffers[number];
  const size_t guard = guardBytes(buffer);
  const Address start = live_.contains(number) ? addresses_[number] - guard
                                               : device_.allocate(buffer.bytes + 2 * guard);
  addresses_[number] = start + guard;
  live_.insert(number);
  places_.add(start + guard, buffer.bytes, number);
  device_.fill(start, kGuardByte, guard);
  if (inputs_)
    device_.fill(start + guard, inputs_->freshByte, buffer.bytes);
  device_.fill(start + guard + buffer.bytes, kGuardByte, guard);
  if (inputs_ && observing_ && buffer.bytes >= inputs_->largeBytes)
    blanks_.insert(fingerprintOf(number));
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
  const bool isGiven =
      observing_ && step.data.size == script_.capture.buffers[step.target.buffer].bytes;
  const auto key = inputs_->keyFor(script_, position, counterparts_[position]);
  if (key && device_.restore(*key, addressOf(step.target), step.bytes)) {
    if (isGiven)
      given_[step.target.buffer] = fingerprintOf(step.target.buffer);
    return;
  }
  Inputs::Data data;
  const auto prepare = [&] {
    data = inputs_->dataFor(script_, position, counterparts_[position], storage);
  };
  step.bytes >= inputs_->largeBytes ? inputs_->onHost(prepare) : prepare();
  auto [bytes, pointers] = data;
  if (!pointers->empty())
    bytes = storage = bytes;
  for (const Script::Pointer &pointer : *pointers) {
    const Address address = addressOf(pointer.place);
    std::memcpy(&storage[pointer.at], &address, sizeof address);
  }
  for (size_t row = 0; row < step.rows.count; ++row)
    device_.write(addressOf(step.target) + row * step.rows.targetPitch, &bytes[row * step.bytes],
                  step.bytes);
  if (key)
    device_.stash(*key, addressOf(step.target), step.bytes);
  if (isGiven)
    given_[step.target.buffer] = fingerprintOfAll(bytes);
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

uint64_t Player::fingerprintOf(uint32_t buffer) {
  const size_t bytes = script_.capture.buffers[buffer].bytes;
  return bytes >= inputs_->largeBytes / 16 && addresses_[buffer] % 8 == 0
             ? surveyor_.survey(addresses_[buffer], bytes).fingerprint
             : fingerprintOfAll(read({buffer}, bytes));
}

std::string Player::sampleOf(record::Place place, size_t bytes) {
  constexpr size_t kPieces = 256, kAlignment = 16;
  const size_t piece = std::max<size_t>(inputs_->largeBytes / kPieces / 256, 1) * kAlignment;
  const size_t stride = std::max(bytes / kPieces / kAlignment * kAlignment, piece);
  return read(place, piece, {.count = bytes / stride, .sourcePitch = stride});
}

Observation Player::observe(record::Place place, size_t bytes, record::Rows rows,
                            std::optional<uint64_t> given) {
  const bool isLarge = bytes >= inputs_->largeBytes && rows.count == 1 && addressOf(place) % 8 == 0;
  const Surveyor::Result survey = !isLarge ? Surveyor::Result()
                                  : script_.mayHoldPointers(place.buffer)
                                      ? surveyor_.survey(addressOf(place), bytes, places_.bounds())
                                      : surveyor_.survey(addressOf(place), bytes);
  if (!isLarge || survey.addresses > 0) {
    std::string data = read(place, bytes, rows);
    const bool untouched = given && *given == fingerprintOfAll(data);
    return {place, shareBytes(neutralised(std::move(data), place)), untouched};
  }
  const bool untouched = given == survey.fingerprint;
  if (Snapshot::Ref known = findContents(bytes, survey.fingerprint))
    return {place, known, untouched};
  Snapshot contents{bytes, survey.fingerprint, {}, sampleOf(place, bytes)};
  const ElementType type = script_.buffers[place.buffer].type;
  // The few numbers that it has may all be NaN.
  const bool isSparse = !untouched && !blanks_.contains(survey.fingerprint) &&
                        type.kind != ElementType::Kind::Integer && bytes <= inputs_->mostBytes &&
                        contents.sample.find_first_not_of(
                            std::string{'\0', kGuardByte, static_cast<char>(inputs_->freshByte)}) ==
                            std::string::npos;
  if (isSparse)
    contents.sample.clear();
  if (isSparse || bytes <= inputs_->keptBytes) {
    const auto storage = std::make_shared_for_overwrite<char[]>(bytes);
    // One thread would spend longer on the page faults than on the copy.
    forParts(bytes,
             [&](size_t begin, size_t end) { std::fill(&storage[begin], &storage[end], 0); });
    device_.read(storage.get(), addressOf(place), bytes);
    contents.bytes = {storage.get(), bytes};
    contents.owner = storage;
    if (fingerprintOfAll(contents.bytes) != survey.fingerprint)
      throw record::DeviceError(
          "the memory read from the device does not match the checksum computed on it");
  }
  return {place, shareContents(std::move(contents)), untouched};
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

uint64_t Player::fingerprintOfMemory() {
  device_.synchronize();
  uint64_t all = Printed::size();
  for (const uint32_t buffer : live_)
    all = record::mix(all) + fingerprintOf(buffer);
  for (const auto &[variable, value] : initialValues_)
    all = record::mix(all) + fingerprintOf(variable);
  return all;
}

bool Player::unlessIdle(size_t line, const std::function<void()> &work) {
  const Capture::Step &step = script_.capture.steps[line];
  const auto [firstLine, count] = script_.repetitions[line];
  const bool isLaunch = step.kind == Kind::Launch;
  if (step.changesMemory() || (isLaunch && firstLine != run_.firstLine))
    run_ = {isLaunch ? firstLine : SIZE_MAX};
  const size_t number = isLaunch ? ++run_.launches : 0;
  if (run_.isIdle && number > record::kFewestRepeats)
    return false;
  // A look at all memory is not worth a second try with a kernel that goes on changing it.
  if (number != 2 || count <= record::kFewestRepeats || restless_.contains(step.launch.kernel)) {
    work();
    return true;
  }
  const uint64_t before = fingerprintOfMemory();
  work();
  run_.isIdle = fingerprintOfMemory() == before;
  if (!run_.isIdle)
    restless_.insert(step.launch.kernel);
  return true;
}

void Player::sortAppended(const Script::List &list, const std::function<void()> &work) {
  const auto readCounter = [&] {
    uint64_t value = 0;
    device_.read(&value, addressOf(list.counter), list.counterWidth);
    return value;
  };
  const uint64_t first = readCounter();
  work();
  const uint64_t room = script_.capture.buffers[list.start.buffer].bytes - list.start.offset;
  const uint64_t end = readCounter();
  if (first >= end || end > room / list.width)
    return;
  const record::Place place{list.start.buffer, list.start.offset + first * list.width};
  // Fresh pages would cost more than the copy.
  static thread_local std::string elements;
  elements.resize((end - first) * list.width);
  device_.read(elements.data(), addressOf(place), elements.size());
  // Most launches append the same elements as some earlier one.
  constexpr size_t kMaxRemembered = 4;
  static thread_local std::deque<std::pair<uint64_t, std::string>> sorted;
  const uint64_t key = unorderedFingerprint(elements, list.width) + list.width;
  auto known = std::ranges::find(sorted, key, &std::pair<uint64_t, std::string>::first);
  if (known == sorted.end()) {
    const auto sort = [&] { sortElements(elements.data(), elements.size(), list.width); };
    elements.size() >= inputs_->largeBytes ? inputs_->onHost(sort) : sort();
    sorted.resize(std::min(sorted.size(), kMaxRemembered - 1));
    known = sorted.emplace(sorted.begin(), key, elements);
  }
  device_.write(addressOf(place), known->second.data(), known->second.size());
}

void Player::pin(const Script::Pinned &launch, const std::function<void()> &work) {
  const auto sizeOf = [&](uint32_t buffer) { return script_.capture.buffers[buffer].bytes; };
  for (const uint32_t buffer : launch.given)
    givenToPinned_[launch.number].push_back(observe({buffer}, sizeOf(buffer)));
  work();
  Strings &results = (*inputs_->pins)[launch.number];
  for (size_t index = 0; index < launch.written.size(); ++index)
    if (const uint32_t buffer = launch.written[index]; index < results.size())
      device_.write(addresses_[buffer], results[index].data(), results[index].size());
    else
      results.push_back(read({buffer}, sizeOf(buffer)));
  run_ = {};
}

bool Player::observed(size_t line, const Effect *effect) {
  const bool isReplaced = effect && effect->line == line;
  const auto work = [&] { isReplaced ? apply(*effect) : perform(line); };
  if (isReplaced)
    run_ = {};
  if (const auto pinned = script_.pinned.find(line); pinned != script_.pinned.end()) {
    pin(pinned->second, work);
    return true;
  }
  const auto list = script_.lists.find(line);
  return unlessIdle(
      line, [&] { list == script_.lists.end() ? work() : sortAppended(list->second, work); });
}

Outcome Player::glimpse(const std::vector<size_t> &order) {
  const std::vector<Inputs::Glimpse> &glimpses = inputs_->glimpses;
  const size_t last = std::ranges::max(glimpses, {}, &Inputs::Glimpse::line).line;
  const std::set played(order.begin(), order.end());
  Outcome outcome{.script = &script_,
                  .downloads = std::vector<Observation>(glimpses.size()),
                  .isGlimpse = true};
  for (size_t line = 0; line <= last; ++line) {
    for (const auto &[at, buffer, isSpoilt, bytes] : glimpses)
      if (at == line && isSpoilt) {
        // Any one value may be what a missing store would have left.
        device_.fill(addresses_[buffer], inputs_->freshByte ? inputs_->freshByte : kGuardByte,
                     bytes);
        run_ = {};
      }
    if (played.contains(line))
      observed(line, nullptr);
    for (size_t index = 0; index < glimpses.size(); ++index)
      if (glimpses[index].line == line)
        outcome.downloads[index] = observe({glimpses[index].buffer}, glimpses[index].bytes);
  }
  device_.synchronize();
  releaseAll();
  return outcome;
}

Outcome Player::play(const Inputs &inputs, const std::vector<size_t> &order, const Effect *effect) {
  observing_ = true;
  begin(inputs);
  const Printed printed;
  if (!inputs.glimpses.empty())
    return glimpse(order);
  Outcome outcome{&script_, {}, std::vector<Observation>(addresses_.size()), true};
  std::set<size_t> alone;
  for (const std::vector<size_t> &lines : script_.downloads)
    if (lines.size() == 1)
      alone.insert(lines[0]);
  std::map<size_t, Snapshot::Ref> downloads;
  for (const size_t line : order) {
    const Capture::Step &step = script_.capture.steps[line];
    if (step.kind == Kind::Download)
      downloads[line] =
          alone.contains(line)
              ? observe(step.source, step.bytes, step.rows).contents
              : shareBytes(neutralised(read(step.source, step.bytes, step.rows), step.source));
    if (const uint32_t buffer = step.target.buffer; step.kind == Kind::Free) {
      outcome.buffers[buffer] =
          observe({buffer}, script_.capture.buffers[buffer].bytes, {},
                  given_.contains(buffer) ? std::optional(given_[buffer]) : std::nullopt);
      if (live_.contains(buffer))
        checkGuards(buffer, outcome);
    }
    outcome.skippedRepeats += !observed(line, effect);
    outcome.ranRepeats |= run_.launches > record::kFewestRepeats && !run_.isIdle;
  }
  device_.synchronize();
  outcome.downloads = joinDownloads(script_, [&](size_t line) { return downloads.at(line); });
  for (const auto &[number, given] : givenToPinned_)
    outcome.given.insert(outcome.given.end(), given.begin(), given.end());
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
      unlessIdle(line, [&] { perform(line); });
  device_.synchronize();
  releaseAll();
}

std::vector<std::pair<size_t, double>> Player::time(const Inputs &inputs, Stopwatch &stopwatch,
                                                    bool cold) {
  observing_ = false;
  begin(inputs);
  const Printed silenced;
  std::vector<std::pair<size_t, double>> times;
  std::vector<size_t> readings;
  size_t count = 0;
  for (size_t line = 0; line < script_.capture.steps.size(); ++line) {
    const Capture::Step &step = script_.capture.steps[line];
    const bool isByteFill =
        step.kind == Kind::Fill && step.text.find_first_not_of(step.text[0]) == std::string::npos;
    const bool isTimed = step.kind == Kind::Launch ||
                         ((step.kind == Kind::Copy || isByteFill) && step.rows.count == 1);
    const bool isPerformed = unlessIdle(line, [&] {
      if (isTimed)
        stopwatch.timeNext(cold);
      perform(line);
    });
    // A launch that was left out takes as long as the one before.
    if (isTimed) {
      times.emplace_back(line, 0);
      readings.push_back((count += isPerformed) - 1);
    }
  }
  const std::vector<double> milliseconds = stopwatch.read();
  for (size_t index = 0; index < times.size(); ++index)
    times[index].second = milliseconds.at(readings[index]);
  return times;
}

} // namespace cuperf
