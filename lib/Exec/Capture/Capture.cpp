#include "Exec/Capture/Capture.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Json.h"
#include "Exec/Backend.h"
#include "Record/Hash.h"

#include <fcntl.h>
#include <filesystem>
#include <set>
#include <sys/mman.h>
#include <unistd.h>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

const std::string kManifest = concat("/", kCaptureManifest);
constexpr std::array kEnds = {"exited", "signalled", "timed-out", "not-started"};
/// No device has a buffer this large; it keeps the sums below from overflowing.
constexpr uint64_t kMaxBufferBytes = uint64_t{1} << 40;

uint64_t sizeOf(const std::string &path) {
  std::error_code missing;
  const uint64_t size = std::filesystem::file_size(path, missing);
  return missing ? 0 : size;
}

/// Adds one process's events to a capture, checking all that a replay will rely on.
class ProcessReader {
public:
  ProcessReader(Capture &capture, std::string_view data, std::string_view base, bool verify)
      : capture_(capture), data_(data), base_(base), verify_(verify),
        firstLine_(capture.steps.size()), firstBuffer_(capture.buffers.size()),
        firstImage_(capture.images.size()) {}

  void add(const record::Event &event) {
    Capture::Step step{event};
    for (uint64_t &line : step.after)
      line = earlierLine(line);
    const auto is = [&](auto... kinds) { return ((step.kind == kinds) || ...); };
    if (is(Kind::Image, Kind::Upload, Kind::Download) && !step.data.isDigest)
      step.contents = contentsOf(step.data);
    if (is(Kind::Variable, Kind::Launch)) {
      require(step.image < capture_.images.size() - firstImage_, "an unknown image");
      step.image += firstImage_;
    }
    require(step.bytes < kMaxBufferBytes && step.rows.count > 0, "an impossible size");
    if (is(Kind::Upload, Kind::Copy, Kind::Fill, Kind::Free))
      locate(step.target, step, step.rows.targetPitch);
    if (is(Kind::Download, Kind::Copy))
      locate(step.source, step, step.rows.sourcePitch);
    if (is(Kind::Upload, Kind::Download))
      require(step.data.size / step.rows.count == step.bytes, "data of the wrong size");
    if (is(Kind::Fill))
      require(!step.text.empty() && step.bytes % step.text.size() == 0, "a malformed pattern");
    if (is(Kind::Variable, Kind::Allocate)) {
      step.target.buffer = capture_.buffers.size();
      live_.insert(step.target.buffer);
      capture_.buffers.push_back(
          {step.address, step.bytes, step.memory, step.text, step.image, capture_.processes});
    }
    if (is(Kind::Image))
      capture_.images.push_back(step.contents);
    if (is(Kind::Free))
      live_.erase(step.target.buffer);
    if (is(Kind::Time))
      capture_.steps[earlierLine(step.line)].nanoseconds = step.nanoseconds;
    joinRows(step);
    capture_.steps.push_back(std::move(step));
  }

  void finish() {
    for (const uint32_t buffer : live_)
      capture_.steps.push_back({{.kind = Kind::Free, .target = {buffer}}});
    ++capture_.processes;
  }

private:
  static void require(bool condition, const char *problem) {
    if (!condition)
      throw UserError(problem);
  }

  static void joinRows(record::Event &event) {
    if (event.rows.targetPitch == event.bytes &&
        (event.rows.sourcePitch == event.bytes || event.kind == Kind::Fill))
      event.bytes *= std::exchange(event.rows, {}).count;
  }

  uint64_t earlierLine(uint64_t line) const {
    require(line < capture_.steps.size() - firstLine_, "a reference to a later event");
    return line + firstLine_;
  }

  void locate(record::Place &place, const record::Event &event, uint64_t pitch) const {
    place.buffer += firstBuffer_;
    require(live_.contains(place.buffer), "an unknown buffer");
    const uint64_t size = capture_.buffers[place.buffer].bytes;
    require(place.offset <= size && event.rows.count - 1 <= size / std::max<uint64_t>(pitch, 1) &&
                place.offset + (event.rows.count - 1) * pitch + event.bytes <= size,
            "a range outside its buffer");
  }

  std::string_view contentsOf(const record::Blob &blob) {
    const std::string_view file = blob.isBorrowed ? base_ : data_;
    require(blob.offset <= file.size() && blob.size <= file.size() - blob.offset,
            "data past the file's end");
    const std::string_view bytes = file.substr(blob.offset, blob.size);
    if (verify_ && !blob.isBorrowed && verified_.insert(blob.offset).second)
      require(record::hashOf(bytes) == blob.hash, "data that fail their checksum");
    return bytes;
  }

  Capture &capture_;
  std::string_view data_, base_;
  bool verify_;
  uint64_t firstLine_;
  uint32_t firstBuffer_, firstImage_;
  std::set<uint32_t> live_;
  std::set<uint64_t> verified_;
};

void readProcess(Capture &capture, const std::string &directory, const Json &entry, bool verify) {
  const std::string folder = record::processFolder(directory, capture.processes);
  const auto mapWhole = [&](const char *name, const char *key) {
    const std::string_view bytes = mapFile(concat(folder, "/", name), capture.mappings);
    const uint64_t expected = entry.at(key);
    if (bytes.size() != expected)
      throw UserError("the capture in ", directory,
                      bytes.size() < expected ? " is truncated: " : " is damaged: ",
                      fileName(folder), "/", name, " has ", bytes.size(), " bytes, not ", expected);
    capture.storedBytes += expected;
    return bytes;
  };
  const std::string_view events = mapWhole(record::kEventsFile, "events_bytes");
  ProcessReader reader(capture, mapWhole(record::kDataFile, "data_bytes"),
                       mapFile(concat(directory, "/", record::kBaseFile), capture.mappings),
                       verify);
  size_t number = 0;
  try {
    for (const std::string_view line : splitLines(events)) {
      ++number;
      // A program that is killed may leave half a line.
      if (line.ends_with('\n') || capture.end.succeeded())
        reader.add(record::decode(line));
    }
  } catch (const UserError &error) {
    throw UserError("the capture in ", directory, " is damaged: line ", number, " of ",
                    fileName(folder), "/", record::kEventsFile, " has ", error.what());
  }
  if (record::digestOf(events) != entry.at("events_digest").get<std::string>())
    throw UserError("the capture in ", directory, " is damaged: ", fileName(folder), "/",
                    record::kEventsFile, " fails its checksum");
  reader.finish();
}

std::set<std::string> objectsOf(const std::string &directory, size_t processes) {
  std::set<std::string> paths;
  for (size_t process = 0; process < processes; ++process) {
    const std::string list =
        concat(record::processFolder(directory, process), "/", record::kObjectsFile);
    if (!isFile(list))
      return {};
    for (const std::string &line : split(readFile(list), '\n')) {
      const std::string path = line.substr(std::min(line.find('/'), line.size()));
      if (record::describeObject(path) != line)
        return {};
      paths.insert(path);
    }
  }
  return paths;
}

} // namespace

std::string_view mapFile(const std::string &path,
                         std::vector<std::shared_ptr<const char>> &mappings) {
  const uint64_t size = sizeOf(path);
  if (size == 0)
    return {};
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  void *start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  ::close(descriptor);
  if (start == MAP_FAILED)
    throw UserError("cannot read ", path);
  mappings.emplace_back(static_cast<const char *>(start),
                        [start, size](const char *) { ::munmap(start, size); });
  return {mappings.back().get(), size};
}

Strings Capture::messages(Kind kind) const {
  Strings texts;
  for (const Step &step : steps)
    if (step.kind == kind)
      texts.push_back(step.text);
  return texts;
}

size_t Capture::count(Kind kind) const {
  return std::count_if(steps.begin(), steps.end(),
                       [&](const Step &step) { return step.kind == kind; });
}

std::optional<std::string> Capture::obstacle() const {
  if (const Strings needs = messages(Kind::CannotRun); !needs.empty())
    return concat("needs what the ", backend, " backend lacks: ", join(needs, "; "));
  if (const Strings faults = messages(Kind::Fault); !faults.empty())
    return "faulted: " + faults[0];
  if (const Strings features = messages(Kind::Unsupported); !features.empty())
    return "cannot be captured, because of " + join(features, " and ");
  return std::nullopt;
}

bool isCapture(const std::string &directory) {
  return isFile(directory + kManifest) || isDirectory(record::processFolder(directory, 0));
}

Capture readCapture(const std::string &directory, bool verify) {
  if (!isCapture(directory))
    throw UserError(directory, " holds no capture");
  if (!isFile(directory + kManifest))
    throw UserError("the capture in ", directory, " is truncated: it has no capture.json");
  Capture capture;
  try {
    const Json manifest = Json::parse(readFile(directory + kManifest));
    if (manifest.at("format") != kCaptureFormat || manifest.at("version") != kCaptureVersion)
      throw UserError("the capture in ", directory, " has version ", manifest.at("version").dump(),
                      "; this cuda-bench reads version ", kCaptureVersion);
    manifest.at("command").get_to(capture.command);
    manifest.at("backend").get_to(capture.backend);
    manifest.at("gpu").get_to(capture.gpu);
    manifest.at("chosen").get_to(capture.chosen);
    manifest.at("code").get_to(capture.end.code);
    for (size_t end = 0; end < kEnds.size(); ++end)
      if (manifest.at("end") == kEnds[end])
        capture.end.end = static_cast<ProcessResult::End>(end);
    for (const Json &entry : manifest.at("processes"))
      readProcess(capture, directory, entry, verify);
    capture.objects = objectsOf(directory, capture.processes);
  } catch (const Json::exception &) {
    throw UserError("the capture in ", directory,
                    " is truncated or damaged: capture.json cannot be read");
  }
  return capture;
}

void lendData(const Capture &capture, const std::string &folder, const std::string &borrower) {
  constexpr uint64_t kLeastLent = 4096;
  std::string index;
  std::set<uint64_t> offsets;
  for (const Capture::Step &step : capture.steps)
    if (step.contents.size() >= kLeastLent && !step.data.isBorrowed &&
        offsets.insert(step.data.offset).second)
      index += concat(step.data.offset, " ", step.data.size, " ", step.data.hash, "\n");
  if (capture.processes == 1 &&
      ::link(concat(record::processFolder(folder, 0), "/", record::kDataFile).c_str(),
             concat(borrower, "/", record::kBaseFile).c_str()) == 0)
    writeFilesAtomically({{concat(borrower, "/", record::kBaseIndexFile), index}});
}

void lendCopies(const Capture &capture, const std::string &borrower) {
  std::string index;
  for (const Capture::Step &step : capture.steps)
    if (step.kind == Kind::Upload || step.kind == Kind::Download)
      index += concat(step.kind == Kind::Download, " ", step.data.offset, " ", step.data.size, " ",
                      step.data.hash, " ", step.data.isDigest, "\n");
  writeFilesAtomically({{concat(borrower, "/", record::kPrecedentFile), index}});
}

uint64_t peakBytesOf(const Capture &capture) {
  uint64_t live = 0, peak = 0;
  for (const Capture::Step &step : capture.steps) {
    if (step.kind == Kind::Allocate || step.kind == Kind::Variable)
      peak = std::max(peak, live += step.bytes);
    if (step.kind == Kind::Free)
      live -= capture.buffers[step.target.buffer].bytes;
  }
  return peak;
}

ProcessResult recordProgram(Command command, const record::Plan &plan, const Backend &backend,
                            const std::string &cudaPath) {
  backend.prepare(command, true, cudaPath);
  command.environment[record::kPlanVariable] = plan.toText();
  ProcessResult result = runProcess(command);
  Json processes = Json::array();
  for (std::string folder;
       isDirectory(folder = record::processFolder(plan.directory, processes.size()));) {
    std::vector<std::shared_ptr<const char>> mappings;
    const std::string_view events = mapFile(concat(folder, "/", record::kEventsFile), mappings);
    processes.push_back({{"events_bytes", events.size()},
                         {"events_digest", record::digestOf(events)},
                         {"data_bytes", sizeOf(concat(folder, "/", record::kDataFile))}});
  }
  writeFilesAtomically(
      {{plan.directory + kManifest, toText({{"format", kCaptureFormat},
                                            {"version", kCaptureVersion},
                                            {"command", command.arguments},
                                            {"backend", backend.name()},
                                            {"gpu", backend.gpu()},
                                            {"chosen", plan.choice.has_value()},
                                            {"end", kEnds[static_cast<int>(result.end)]},
                                            {"code", result.code},
                                            {"processes", processes}})}});
  return result;
}

std::vector<KernelTotal> kernelTotals(const Capture &capture) {
  std::vector<KernelTotal> totals;
  std::map<std::string, size_t> indexOf;
  for (const Capture::Step &step : capture.steps) {
    if (step.kind != Kind::Launch && step.kind != Kind::Listed)
      continue;
    const auto [entry, isNew] = indexOf.try_emplace(step.launch.kernel, totals.size());
    if (isNew)
      totals.push_back({.name = record::shortName(step.launch.kernel), .shape = step.launch.shape});
    ++totals[entry->second].launches;
    totals[entry->second].milliseconds += step.nanoseconds / 1e6;
  }
  std::stable_sort(totals.begin(), totals.end(), [](const KernelTotal &a, const KernelTotal &b) {
    return a.milliseconds > b.milliseconds;
  });
  return totals;
}

} // namespace cuperf
