#include "Exec/Replay/Outcome.h"

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

Snapshot::Ref recordedContents(const Script &script, size_t line) {
  const Capture::Step &step = script.capture.steps[line];
  if (step.data.isDigest)
    return shareContents({step.data.size, step.data.hash});
  if (!script.pointers[line].empty())
    return shareBytes(script.neutralContents(line));
  // Most candidates fetch what the baseline does.
  static thread_local std::map<std::pair<uint64_t, uint64_t>, uint64_t> fingerprints;
  const auto [entry, isNew] = fingerprints.try_emplace({step.data.size, step.data.hash});
  if (isNew)
    entry->second = fingerprintOfAll(step.contents);
  return shareContents({step.data.size,
                        entry->second,
                        step.contents,
                        {},
                        std::make_shared<decltype(Capture::mappings)>(script.capture.mappings)});
}

} // namespace

std::vector<Observation> joinDownloads(const Script &script,
                                       const std::function<Snapshot::Ref(size_t)> &contentsOf) {
  std::vector<Observation> observations;
  for (const std::vector<size_t> &lines : script.downloads) {
    const record::Place place = script.capture.steps[lines[0]].source;
    if (lines.size() == 1) {
      observations.push_back({place, contentsOf(lines[0])});
      continue;
    }
    std::string joined;
    Snapshot unknown;
    for (const size_t line : lines) {
      const Snapshot::Ref part = contentsOf(line);
      joined += part->bytes;
      unknown.size += part->size;
      unknown.fingerprint += part->fingerprint;
    }
    observations.push_back({place, joined.size() == unknown.size
                                       ? shareBytes(std::move(joined))
                                       : shareContents(std::move(unknown))});
  }
  return observations;
}

Outcome recordedOutcome(const Script &script) {
  return {.script = &script,
          .downloads =
              joinDownloads(script, [&](size_t line) { return recordedContents(script, line); }),
          .isRecorded = true};
}

} // namespace cuperf
