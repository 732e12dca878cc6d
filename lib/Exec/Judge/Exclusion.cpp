#include "Exec/Judge/Exclusion.h"

#include "Exec/Coverage/Accesses.h"

#include <algorithm>

namespace cuperf {

bool excludeKernels(Script &baseline, const std::set<std::string> &kernels, int arch,
                    uint64_t maxBytes) {
  using Kind = record::Event::Kind;
  Accesses accesses(baseline, arch);
  std::map<size_t, Script::Pinned> pinned;
  std::set<uint32_t> racy;
  uint64_t bytes = 0;
  const auto isRacy = [&](uint32_t buffer) { return racy.contains(buffer); };
  for (size_t line = 0; line < baseline.capture.steps.size(); ++line) {
    const Capture::Step &step = baseline.capture.steps[line];
    if (step.kind == Kind::Copy && isRacy(step.source.buffer))
      racy.insert(step.target.buffer);
    if (step.kind != Kind::Launch)
      continue;
    const Footprint footprint = accesses.of(line);
    const bool races = kernels.contains(step.launch.kernel);
    if (races || std::ranges::any_of(footprint.read, isRacy))
      racy.insert(footprint.written.begin(), footprint.written.end());
    if (!races)
      continue;
    if (footprint.readsElsewhere || footprint.writesElsewhere)
      return false;
    Script::Pinned own{pinned.size(),
                       {footprint.read.begin(), footprint.read.end()},
                       {footprint.written.begin(), footprint.written.end()}};
    // What it leaves unwritten of a buffer is pinned with the rest.
    for (const uint32_t buffer : own.written) {
      if (!footprint.read.contains(buffer))
        own.given.push_back(buffer);
      bytes += baseline.capture.buffers[buffer].bytes;
    }
    pinned[line] = std::move(own);
  }
  if (bytes > maxBytes || pinned.size() == baseline.launches().size())
    return false;
  for (const uint32_t buffer : racy)
    baseline.buffers[buffer].isRacy = true;
  baseline.pinned = std::move(pinned);
  return true;
}

bool excludeAlike(Script &candidate, const Script &baseline) {
  std::set<std::string> kernels;
  for (const auto &[line, pinned] : baseline.pinned)
    kernels.insert(stableName(baseline.capture.steps[line].launch.kernel));
  auto next = baseline.pinned.begin();
  for (const size_t line : kernels.empty() ? std::vector<size_t>() : candidate.launches()) {
    const record::Launch &ours = candidate.capture.steps[line].launch;
    if (!kernels.contains(stableName(ours.kernel)))
      continue;
    if (next == baseline.pinned.end())
      return false;
    auto [original, pinned] = *next++;
    const record::Launch &theirs = baseline.capture.steps[original].launch;
    if (stableName(ours.kernel) != stableName(theirs.kernel) || ours.shape != theirs.shape ||
        candidate.neutralArguments(line) != baseline.neutralArguments(original))
      return false;
    for (std::vector<uint32_t> *buffers : {&pinned.given, &pinned.written})
      for (uint32_t &buffer : *buffers) {
        const auto own = candidate.counterpartOf(baseline, buffer);
        if (!own)
          return false;
        buffer = *own;
      }
    candidate.pinned[line] = std::move(pinned);
  }
  return next == baseline.pinned.end();
}

} // namespace cuperf
