#include "Exec/Replay/Script.h"

#include "Core/Symbol.h"
#include "Record/Fingerprint.h"
#include "Record/Hash.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// Kernels are given `a - 1` for indexes from 1, or the start of a halo that is not there.
std::optional<record::Place> findNear(const record::AddressMap &addresses,
                                      record::Address address) {
  for (const uint64_t ahead : {0, 16, 256, 4096, 65536})
    if (auto place = addresses.find(address + ahead)) {
      place->offset -= ahead;
      return place;
    }
  return std::nullopt;
}

/// Calls `visit(line, step, addresses)`, with the buffers that the step's process has had so far.
template <class Visit> void walk(const Capture &capture, Visit visit) {
  record::AddressMap addresses;
  size_t process = 0;
  for (size_t line = 0; line < capture.steps.size(); ++line) {
    const Capture::Step &step = capture.steps[line];
    if (step.kind == Kind::Allocate || step.kind == Kind::Variable) {
      if (const size_t owner = capture.buffers[step.target.buffer].process;
          std::exchange(process, owner) != owner)
        addresses = {};
      addresses.add(step.address, step.bytes, step.target.buffer);
    }
    visit(line, step, addresses);
  }
}

} // namespace

std::string variableName(const Capture::Buffer &buffer) {
  const std::string name = readableSymbol(buffer.name);
  const size_t scope = name.rfind("::");
  return scope == std::string::npos ? name : name.substr(scope + 2);
}

Script::Script(Capture captured)
    : capture(std::move(captured)), buffers(capture.buffers.size()), pointers(capture.steps.size()),
      repetitions(capture.steps.size()) {
  std::map<std::string, size_t> seen;
  for (size_t index = 0; index < buffers.size(); ++index) {
    const std::string kind =
        concat(variableName(capture.buffers[index]), " ", capture.buffers[index].bytes);
    buffers[index].tag = record::hashOf(concat(kind, " ", seen[kind]++)) << 40;
  }
  findArguments();
  findStoredPointers();
  findDownloads();
  findRepetitions();
  size_t allocations = 0;
  for (size_t index = 0; index < buffers.size(); ++index) {
    const Capture::Buffer &buffer = capture.buffers[index];
    buffers[index].label = buffer.name.empty()
                               ? concat("buffer ", ++allocations, buffers[index].label)
                               : "variable " + variableName(buffer);
  }
  for (size_t line = 0; line < capture.steps.size(); ++line)
    if (capture.steps[line].kind == Kind::Upload) {
      uploads.push_back(line);
      buffers[capture.steps[line].target.buffer].isUploaded = true;
      uploadHashes.push_back(pointers[line].empty() ? capture.steps[line].data.hash
                                                    : record::hashOf(neutralContents(line)));
    }
}

void Script::findArguments() {
  std::map<std::string, std::vector<ElementType>> signatures;
  std::set<uint32_t> disputed;
  size_t used = 0;
  walk(capture, [&](size_t line, const Capture::Step &step, const record::AddressMap &addresses) {
    const Strings &arguments = step.launch.arguments;
    const auto [signature, isNew] = signatures.try_emplace(step.launch.kernel);
    if (isNew)
      signature->second = pointeeTypes(step.launch.kernel);
    for (size_t argument = 0; argument < arguments.size(); ++argument)
      for (size_t at = 0; at + sizeof(record::Address) <= arguments[argument].size();
           at += sizeof(record::Address)) {
        record::Address value = 0;
        std::memcpy(&value, &arguments[argument][at], sizeof value);
        const auto place = findNear(addresses, value);
        if (!place)
          continue;
        pointers[line].push_back({argument, at, *place});
        BufferFacts &facts = buffers[place->buffer];
        if (!facts.firstUse) {
          facts.firstUse = used++;
          facts.label = concat(" (argument ", argument + 1, " of ",
                               record::shortName(step.launch.kernel), ")");
        }
        const ElementType type = signature->second.size() == arguments.size()
                                     ? signature->second[argument]
                                     : ElementType();
        if (facts.type == ElementType())
          facts.type = type;
        else if (type != ElementType() && type != facts.type)
          disputed.insert(place->buffer);
      }
    uint64_t company = 0;
    for (const Pointer &pointer : pointers[line])
      company = record::mix(company + buffers[pointer.place.buffer].tag);
    for (const Pointer &pointer : pointers[line])
      buffers[pointer.place.buffer].lastCompany = company;
  });
  for (const uint32_t buffer : disputed)
    buffers[buffer].type = {};
}

bool Script::mayHoldPointers(uint32_t buffer) const {
  const ElementType type = buffers[buffer].type;
  return !type.isFloating() && (type.size == 1 || type.size == sizeof(record::Address));
}

void Script::findStoredPointers() {
  walk(capture, [&](size_t line, const Capture::Step &step, const record::AddressMap &addresses) {
    const record::Place place = step.kind == Kind::Upload ? step.target : step.source;
    if ((step.kind == Kind::Upload || step.kind == Kind::Download) && mayHoldPointers(place.buffer))
      addresses.findPointers(step.contents, place.offset, [&](size_t at, record::Place target) {
        pointers[line].push_back({0, at, target});
      });
  });
}

void Script::findDownloads() {
  struct Latest {
    size_t index = 0;
    uint64_t end = 0;
  };
  // By buffer, so that chunks of several buffers may take turns.
  std::map<uint32_t, Latest> latest;
  for (size_t line = 0; line < capture.steps.size(); ++line) {
    const Capture::Step &step = capture.steps[line];
    if (step.kind != Kind::Download)
      continue;
    const auto [entry, isNew] = latest.try_emplace(step.source.buffer);
    if (isNew || entry->second.end != step.source.offset) {
      entry->second.index = downloads.size();
      downloads.emplace_back();
    }
    downloads[entry->second.index].push_back(line);
    entry->second.end = step.source.offset + step.data.size;
  }
}

void Script::findRepetitions() {
  std::vector<size_t> equal;
  const auto close = [&] {
    for (const size_t line : equal)
      repetitions[line] = {equal[0], equal.size()};
    equal.clear();
  };
  for (size_t line = 0; line < capture.steps.size(); ++line) {
    const Capture::Step &step = capture.steps[line];
    if (step.changesMemory())
      close();
    if (step.kind != Kind::Launch)
      continue;
    if (const Capture::Step &first = capture.steps[equal.empty() ? line : equal[0]];
        std::tie(first.launch, first.image, first.stream) !=
        std::tie(step.launch, step.image, step.stream))
      close();
    equal.push_back(line);
  }
  close();
}

std::optional<uint32_t> Script::counterpartOf(const Script &other, uint32_t buffer) const {
  const auto own = std::ranges::find(buffers, other.buffers[buffer].tag, &BufferFacts::tag);
  if (own == buffers.end() ||
      capture.buffers[own - buffers.begin()].bytes != other.capture.buffers[buffer].bytes)
    return std::nullopt;
  return own - buffers.begin();
}

std::string Script::neutralContents(size_t line) const {
  std::string bytes(capture.steps[line].contents);
  for (const Pointer &pointer : pointers[line]) {
    const uint64_t value = neutral(pointer.place);
    std::memcpy(&bytes[pointer.at], &value, sizeof value);
  }
  return bytes;
}

Strings Script::neutralArguments(size_t line) const {
  Strings arguments = capture.steps[line].launch.arguments;
  for (const Pointer &pointer : pointers[line]) {
    const uint64_t value = neutral(pointer.place);
    std::memcpy(&arguments[pointer.argument][pointer.at], &value, sizeof value);
  }
  return arguments;
}

std::vector<size_t> Script::launches() const {
  std::vector<size_t> lines = programOrder();
  std::erase_if(lines, [&](size_t line) { return capture.steps[line].kind != Kind::Launch; });
  return lines;
}

std::string Script::settingsOf(size_t line) const {
  record::Launch launch = capture.steps[line].launch;
  for (const Pointer &pointer : pointers[line])
    std::fill_n(&launch.arguments[pointer.argument][pointer.at], sizeof(record::Address), '*');
  for (size_t axis = 0; axis < 3; ++axis)
    launch.arguments.push_back(concat(launch.shape.grid[axis], "x", launch.shape.block[axis]));
  return join(launch.arguments, " ");
}

bool Script::onlyPeeks(size_t line) const {
  const Capture::Step &step = capture.steps[line];
  return step.kind == record::Event::Kind::Download &&
         2 * step.bytes * step.rows.count < capture.buffers[step.source.buffer].bytes;
}

std::vector<size_t> Script::programOrder() const {
  std::vector<size_t> order(capture.steps.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

std::vector<uint32_t> Script::buffersOf(size_t line) const {
  const Capture::Step &step = capture.steps[line];
  std::vector<uint32_t> named;
  if (step.kind == Kind::Launch)
    for (const Pointer &pointer : pointers[line])
      named.push_back(pointer.place.buffer);
  if (step.kind == Kind::Download || step.kind == Kind::Copy)
    named.push_back(step.source.buffer);
  if (step.kind == Kind::Upload || step.kind == Kind::Copy || step.kind == Kind::Fill)
    named.push_back(step.target.buffer);
  return named;
}

} // namespace cuperf
