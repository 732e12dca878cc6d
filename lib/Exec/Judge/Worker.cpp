#include "Exec/Judge/Worker.h"

#include "Core/Error.h"
#include "Exec/Judge/Judge.h"

#include <cmath>
#include <iostream>
#include <nlohmann/json.hpp>
#include <sys/socket.h>
#include <unistd.h>

namespace cuperf {

// Both ends are one build of one program, so this is no format to keep.
// NOLINTBEGIN
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Checks, reorder, tolerance, scope, randomInputs, seed, findRaces)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(TimingOptions, timed, runs, seconds, cold, ownTimers,
                                   reuseBaseline, screens)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Revision::Side, path, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Revision, before, after)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ChangedKernel, symbol, name, isLibrary, launches, isCompared,
                                   lines, linesRun, unreached)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Instrumented, files, places, expected, kernels, inputs,
                                   wastedLaunches)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Coverage, isKnown, kernels, gaps, added, dropped)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Changes, revisions, kernels, replaced, dropped, variables,
                                   unusedLines)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Case, baseline, candidate, secondBaseline, canRunAgain, checks,
                                   timing, changes, skipped, maxBytes, counted, isDry)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Step, blame, name, seconds, waits)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Difference::Element, index, expected, actual)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Difference, where, type, count, total, first, worst)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(KernelTime, name, launches, milliseconds, samples)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Timings, samples, kernels)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Comparison, verdict, reason, baseline, candidate, work,
                                   byCapture, timedByReplay, kernelsPrint, baselineRaces, excluded,
                                   checked, notes, differences, largestError, coverage)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Ruling, comparison, needsSecondRun, undecidable, repeatsIdly,
                                   idleCounters, heldCounters)
// NOLINTEND

namespace {

using Message = nlohmann::json;
using Blame = Step::Blame;

std::string lineOf(const Message &message) {
  return message.dump(-1, ' ', false, Message::error_handler_t::replace);
}

void reply(const Message &message) {
  const std::string line = lineOf(message) + "\n";
  if (::send(STDIN_FILENO, line.data(), line.size(), MSG_NOSIGNAL) < 0)
    ::_exit(ExitBadInput);
}

} // namespace

Ruling Worker::rule(Case given) {
  std::map<std::string, std::string> &fatal = fatalSteps_[given.baseline];
  Step step;
  Message message;
  const auto withNotes = [&](Ruling ruling) {
    for (const auto &[name, how] : fatal)
      if (!name.ends_with("candidate") || given.skipped.contains(name))
        ruling.comparison.notes.push_back(
            concat("a check was left out, as the replay ", how, " ", name));
    std::erase_if(fatal, [](const auto &entry) { return entry.first.ends_with("candidate"); });
    return ruling;
  };
  while (true) {
    for (const auto &[name, how] : fatal)
      given.skipped.insert(name);
    const auto program = findInstalled("bin/cuda-bench");
    if (!process_)
      process_.emplace(
          Command{{program.value_or("/proc/self/exe"), kWorkerCommand, backend_.name()}});
    process_->send(lineOf(given));
    for (step = {};; step = message["step"]) {
      const double limit = step.seconds > 0 ? std::min(step.seconds, seconds_) : seconds_;
      const auto line = process_->receive(step.waits ? INFINITY : limit);
      message = line ? Message::parse(*line) : Message::object();
      if (!message.contains("step"))
        break;
    }
    if (message.contains("ruling"))
      return withNotes(message["ruling"]);
    const ProcessResult end = process_->result();
    process_.reset();
    if (message.contains("refusal"))
      throw UserError(message["refusal"].get<std::string>());
    const std::string how = message.contains("fault")
                                ? concat("faulted (", message["fault"].get<std::string>(), ")")
                                : end.describeEnd();
    if (step.blame == Blame::Nobody && fatal.try_emplace(step.name, how).second)
      continue;
    // A crash of the judge itself says nothing of the candidate.
    const bool isOnDevice = message.contains("fault") || end.end == ProcessResult::End::TimedOut;
    if (step.blame == Blame::Intended && isOnDevice && given.skipped.insert(step.name).second)
      continue;
    const bool blamesCandidate =
        step.blame == Blame::Candidate && !message.value("unsupported", false);
    return withNotes(
        {.comparison = {blamesCandidate ? Verdict::Failed : Verdict::Inconclusive,
                        concat("the ", step.blame == Blame::Candidate ? "candidate" : "baseline",
                               "'s replay ", how, " ", step.name),
                        end.output},
         .undecidable = !blamesCandidate});
  }
}

int serveCases(const Backend &backend) {
  Judge judge(backend, [](const Step &step) { reply({{"step", step}}); });
  for (std::string line; std::getline(std::cin, line);) {
    try {
      reply({{"ruling", judge.rule(Message::parse(line))}});
    } catch (const record::DeviceError &error) {
      reply({{"fault", error.what()}, {"unsupported", error.unsupported}});
    } catch (const UserError &error) {
      reply({{"refusal", error.what()}});
    }
  }
  return ExitDone;
}

} // namespace cuperf
