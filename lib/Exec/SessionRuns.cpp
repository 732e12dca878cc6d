// How a Session runs programs: in full, briefly or dry.
#include "Exec/Session.h"

#include "Core/Error.h"
#include "Exec/Host/WrittenFiles.h"
#include "Exec/Replay/Script.h"

#include <algorithm>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// Its number, counted from 1; or 0 if device memory is written after it.
uint64_t lastDownloadOf(const Capture &capture) {
  uint64_t downloads = 0, last = 0;
  for (const Capture::Step &step : capture.steps)
    if (step.kind == Kind::Download)
      last = ++downloads;
    else if (step.kind == Kind::Launch || step.kind == Kind::Upload || step.kind == Kind::Copy ||
             step.kind == Kind::Fill)
      last = 0;
  return last;
}

} // namespace

Recording Session::record(const Command &command, GpuTurn::Use use,
                          const Disturbance &disturbance) const {
  Recording recording{.command = command, .scratch = std::make_shared<ScratchDirectory>()};
  record::Plan plan = options_.plan;
  if (options_.checks.scope == Checks::Scope::Line)
    plan.choice = {.count = 0};
  plan.keepsOnlyOwnKernels = command.environment.contains("PYTORCH_NO_CUDA_MEMORY_CACHING");
  // Once it is there, a launch can set it while other threads read the environment.
  recording.command.environment[record::kSiteVariable];
  recording.folder = plan.directory = recording.scratch->path();
  std::tie(plan.dawdles, plan.withholds, plan.omitted, plan.skipsRepeats, plan.dirties) =
      std::tie(disturbance.dawdles, disturbance.withholds, disturbance.omitted,
               disturbance.skipsRepeats, disturbance.dirties);
  if (disturbance.lastDownload > 0)
    plan.lastDownload = disturbance.lastDownload;
  if (plan.dirties) {
    // glibc fills with the complement.
    recording.command.environment["MALLOC_PERTURB_"] = concat(0xFF ^ record::kStaleByte);
    // It leaves alone the small blocks that threads cache.
    recording.command.environment["GLIBC_TUNABLES"] = "glibc.malloc.tcache_count=0";
    recording.command.environment["CUPERF_CPU_FILL"] = concat(int{record::kStaleByte});
  }
  lendData(baseline_.capture, baseline_.folder, plan.directory);
  if (disturbance.isDry)
    lendCopies(baseline_.capture, plan.directory);
  recording.isDry = plan.isDry = disturbance.isDry;
  const Backend &backend = plan.isDry ? dryBackendFor(backend_) : backend_;
  for (const auto &[download, data] : disturbance.substitutes)
    recording.scratch->write(fileName(record::substituteFile(plan.directory, download)),
                             std::string(data));
  std::unique_lock folder(folderMutex_, std::defer_lock);
  std::optional<WrittenFiles> files;
  if (!hostCheck_ || !baseline_.written.empty() || options_.watchesFiles) {
    folder.lock();
    files.emplace(command);
  }
  {
    if (room_)
      room_->acquire();
    const auto leave = [](std::counting_semaphore<> *room) { room->release(); };
    const std::unique_ptr<std::counting_semaphore<>, decltype(leave)> place(room_ ? &*room_
                                                                                  : nullptr);
    const TurnKeeper turn(backend, use, plan.directory);
    Command patient = recording.command;
    patient.isKeptWaiting = [&] { return turn.isWaiting(); };
    recording.result = recordProgram(patient, plan, backend, options_.cudaPath);
  }
  if (files)
    recording.written = files->take();
  recording.capture = readCapture(recording.folder, false);
  return recording;
}

Recording Session::recordBriefly(const Command &command) const {
  if (printsLines(baseline_) || baseline_.capture.obstacle())
    return record(command);
  const Disturbance brief{.skipsRepeats = repeatsIdly_,
                          .lastDownload = lastDownloadOf(baseline_.capture)};
  Recording recording = record(command, GpuTurn::Use::Shared, brief);
  recording.isBrief = brief.lastDownload > 0 && recording.wasCut();
  // A script may miss what the program would have gone on to write.
  return recording.isBrief && !recording.result.succeeded() ? record(command) : recording;
}

std::optional<Recording> Session::recordDry(const Command &command) const {
  if (baseline_.capture.obstacle() || baseline_.capture.processes != 1 || !isReplayable_)
    return std::nullopt;
  try {
    Recording run = record(command, GpuTurn::Use::Shared,
                           {.lastDownload = lastDownloadOf(baseline_.capture), .isDry = true});
    // Its exit status may come from results that it never got.
    if (!breakdownOf(run) && !run.capture.obstacle() && launches(run) &&
        run.capture.count(Kind::Download) == baseline_.capture.count(Kind::Download))
      return run;
  } catch (const UserError &) { // NOLINT(bugprone-empty-catch): the data could not be lent.
  }
  return std::nullopt;
}

bool Session::repeatsBaseline(const Recording &dry) const {
  const Script ours(dry.capture), theirs(baseline_.capture);
  // A struct may have padding.
  const auto scalarsIn = [](const Script &script) {
    return [&script](size_t line) {
      Strings scalars = script.neutralArguments(line);
      std::erase_if(scalars, [](const std::string &own) { return own.size() > sizeof(double); });
      return scalars;
    };
  };
  // Stored pointers would be those of the other run.
  return launchAlike(ours.capture, theirs.capture) &&
         std::ranges::equal(ours.launches(), theirs.launches(), {}, scalarsIn(ours),
                            scalarsIn(theirs)) &&
         std::ranges::all_of(theirs.uploads,
                             [&](size_t line) { return theirs.pointers[line].empty(); });
}

Recording Session::load(const std::string &folder) {
  Capture capture = readCapture(folder);
  return {{}, capture.end, absolutePath(folder), std::move(capture)};
}

} // namespace cuperf
