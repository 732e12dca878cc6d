#include "Exec/Recording.h"

#include "Core/ShellWords.h"
#include "Exec/Coverage/PtxCode.h"

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

} // namespace

bool printsLines(const Recording &recording) {
  return recording.result.output.find("validation=") != std::string::npos;
}

bool launches(const Recording &recording) {
  return recording.capture.count(Kind::Launch) + recording.capture.count(Kind::Listed) > 0;
}

std::optional<std::string> breakdownOf(const Recording &recording) {
  if (recording.capture.count(Kind::CannotRun) + recording.capture.count(Kind::Fault) > 0)
    return recording.capture.obstacle();
  if (recording.result.end != ProcessResult::End::Exited)
    return recording.result.describeEnd();
  return std::nullopt;
}

std::set<std::string> programsOf(const Recording &recording) {
  std::set<std::string> programs = recording.capture.objects;
  const Command &command = recording.command;
  const bool isShell = command.arguments.size() == 3 && command.arguments[1] == "-c";
  for (const Strings &words : isShell ? splitShellCommands(command.arguments[2])
                                      : std::vector<Strings>(1, command.arguments))
    for (const std::string &word : words)
      if (const std::string path = absolutePath(word, absolutePath(command.directory));
          recording.capture.processes == 0 && isFile(path))
        programs.insert(path);
  return programs;
}

bool launchAlike(const Capture &one, const Capture &other) {
  const auto shapesOf = [](const Capture &capture) {
    std::vector<std::pair<std::string, record::LaunchShape>> shapes;
    for (const Capture::Step &step : capture.steps)
      if (step.kind == Kind::Launch || step.kind == Kind::Listed)
        shapes.emplace_back(stableName(step.launch.kernel), step.launch.shape);
    return shapes;
  };
  return shapesOf(one) == shapesOf(other);
}

std::string whyNothingWasSeen(const Recording &recording, const Backend &backend) {
  const std::string what = recording.result.succeeded() ? "made no CUDA call that was seen"
                                                        : recording.result.describeEnd();
  if (const auto absence = backend.absence())
    return concat(what, "; ", *absence);
  if (backend.gpu().empty())
    return what + "; there is no GPU here, and the CPU backend runs only programs linked with "
                  "--cudart shared";
  return findInstalled("lib/libCudaCapture.so") ? what
                                                : what + "; lib/libCudaCapture.so is not installed";
}

void eraseReached(std::map<std::string, std::string> &launches, const Recording &run) {
  std::erase_if(launches, [&](const auto &launch) {
    return isFile(record::siteFile(run.folder, launch.first));
  });
}

} // namespace cuperf
