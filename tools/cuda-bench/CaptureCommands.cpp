#include "Exec/Capture/CaptureFolder.h"
#include "Exec/Capture/CaptureReport.h"
#include "Exec/ComparisonReport.h"
#include "Exec/Session.h"
#include "tools/cuda-bench/Commands.h"

namespace cuperf::bench {
namespace {

struct CaptureOptions {
  Session::Options session;
  std::string backend, folder;
};

int runCapture(const Invocation &invocation, const CaptureOptions &request) {
  if (request.folder.empty())
    throw UserError("give a folder for the capture with -o");
  if (invocation.trailing.empty())
    throw UserError("give the program after --, as in: cuda-bench capture -o DIR -- ./app");
  const Backend &backend = findBackend(request.backend);
  record::Plan plan = request.session.plan;
  const CaptureFolder folder(request.folder);
  plan.directory = folder.staging();
  Recording recording{{invocation.trailing, {}, request.session.timeLimitSeconds}};
  recording.result = recordProgram(recording.command, plan, backend, request.session.cudaPath);
  if (recording.result.end == ProcessResult::End::NotStarted)
    throw UserError(invocation.trailing[0], " ", recording.result.describeEnd());
  std::cerr << recording.result.output;
  recording.capture = readCapture(folder.staging(), false);
  const Capture &capture = recording.capture;
  Comparison verdict{Verdict::Match};
  if (capture.processes == 0)
    verdict = {Verdict::Inconclusive, whyNothingWasSeen(recording, backend)};
  else if (capture.obstacle() || !capture.end.succeeded())
    verdict = {Verdict::Inconclusive, capture.obstacle().value_or(capture.end.describeEnd())};
  else if (capture.count(record::Event::Kind::Launch) == 0 &&
           (!plan.choice || plan.choice->count > 0))
    verdict = {Verdict::Inconclusive,
               plan.choice ? "made none of the chosen launches" : "launched no kernel"};
  const std::string problem = verdict.reason.empty() ? "" : "the program " + verdict.reason;
  if (problem.empty() || !folder.holdsGoodCapture())
    folder.commit();
  else
    std::cerr << printable(
        concat("this run was not stored: ", request.folder, " keeps its earlier capture\n"));
  std::cout << (invocation.json ? renderJson(capture, problem) : renderText(capture, problem));
  return problem.empty() ? ExitDone : ExitFindings;
}

int runReplay(const Invocation &invocation, const CaptureOptions &request) {
  if (request.folder.empty())
    throw UserError("give the folder of a capture");
  Recording recording = Session::load(request.folder);
  Session session(findBackend(request.backend), request.session);
  session.setBaseline(std::move(recording));
  const Comparison result = session.checkBaseline();
  std::cout << (invocation.json ? renderJson(result, false) : renderText(result, false));
  return result.verdict == Verdict::Match ? ExitDone : ExitFindings;
}

Options backendOptionsOf(CaptureOptions &request) {
  return backendOptions(request.backend, request.session.cudaPath,
                        request.session.timeLimitSeconds);
}

} // namespace

Subcommand captureCommand() {
  using Text = const std::string &;
  const auto request = std::make_shared<CaptureOptions>();
  request->session.timeLimitSeconds = 3600;
  record::Plan &plan = request->session.plan;
  const auto chosen = [&plan]() -> record::Plan::Choice & {
    return plan.choice ? *plan.choice : plan.choice.emplace();
  };
  return {"capture",
          "Record what an unmodified program does on its GPU",
          "The program and its arguments follow --.",
          {{textOption("-o,--output", "DIR", "The capture's folder", request->folder),
            {"--kernel", "PATTERN", "Keep only launches of these kernels, such as 'gemm*'",
             [chosen](Text pattern) { chosen().kernel = pattern; }},
            {"--skip", "N", "Pass over this many of them",
             [chosen](Text text) { chosen().skip = integerBetween(text, 0, INT64_MAX); }},
            {"--count", "N", "Keep this many of them",
             [chosen](Text text) { chosen().count = integerBetween(text, 0, INT64_MAX); }}},
           planOptions(plan),
           backendOptionsOf(*request)},
          [request](const Invocation &invocation) { return runCapture(invocation, *request); }};
}

Subcommand replayCommand() {
  const auto request = std::make_shared<CaptureOptions>();
  return {"replay",
          "Run a capture again, and check that it gives the recorded results",
          "",
          {{textOption("capture", "DIR", "The capture's folder", request->folder)},
           levelOptions(request->session.checks),
           backendOptionsOf(*request)},
          [request](const Invocation &invocation) { return runReplay(invocation, *request); }};
}

} // namespace cuperf::bench
