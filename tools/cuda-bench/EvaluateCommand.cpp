#include "Optimize/Optimize.h"
#include "tools/cuda-bench/Commands.h"

namespace cuperf::bench {
namespace {

struct EvaluateOptions : optimize::Settings {
  std::string bundle;
  /// Its arguments and target replace the bundle's.
  ComparisonRequest program;
};

int evaluate(const Invocation &invocation, const EvaluateOptions &request) {
  if (request.bundle.empty())
    throw UserError("give the file that `cuda-rewrite optimize --export` wrote");
  optimize::Bundle bundle = optimize::readBundle(request.bundle);
  optimize::Target target = bundle.target;
  const ComparisonRequest &given = request.program;
  if (!given.programArguments.empty()) {
    if (!target.run.empty() || !given.run.empty())
      throw UserError("--args is for a bundle of one source; give a project's arguments in --run");
    target.arguments = given.programArguments;
  }
  target.run = given.run.empty() ? target.run : given.run;
  target.project = given.project.empty() ? target.project : given.project;
  target.build = given.build.empty() ? target.build : given.build;
  target.arch = given.arch ? given.arch->name() : target.arch;
  target.flags.insert(target.flags.end(), invocation.trailing.begin(), invocation.trailing.end());
  if (target.source.empty() && target.run.empty())
    throw UserError("the bundle does not say how to run the program; give --run");
  const optimize::Result result =
      optimize::run(target, request, [&](const optimize::Observation &) { return bundle; });
  std::cout << (invocation.json ? result.json : result.patch);
  return result.isObstructed ? ExitFindings : ExitDone;
}

} // namespace

Subcommand evaluateCommand() {
  const auto request = std::make_shared<EvaluateOptions>();
  request->takesSample = true;
  const Options own = {
      textOption("bundle", "FILE", "What `cuda-rewrite optimize --export` wrote", request->bundle),
      {"--budget", "LIMIT", "Variants to try, such as 40, or a time, such as 90s or 10m",
       [request](const std::string &text) { request->budget = optimize::parseBudget(text); }},
      textOption("--results", "DIR",
                 concat("For the patch, the reports and the journal (default ",
                        optimize::kDefaultFolder, ")"),
                 request->folder),
      flagOption("--fresh", "Do not resume from the journal", request->fresh),
      flagOption("--whole-run", "Run even a long program to its end, not a sample of it",
                 request->takesSample, false),
      {"-j,--jobs", "N", "Variants built at once (default: one a core, up to 16)",
       [request](const std::string &text) { request->jobs = integerBetween(text, 1, 4096); }},
      textOption("--run", "COMMAND", "Runs the project's program (default: as exported)",
                 request->program.run),
      textOption("-p", "DIR", "The project's build folder (default: as exported)",
                 request->program.project),
      textOption("--build", "COMMAND", "Builds the project (default: as exported)",
                 request->program.build)};
  return {"evaluate",
          "Validate and time exported variants, and print a patch of the wins",
          "Run it from a copy of the folder that the bundle was exported from. Arguments after -- "
          "go to nvcc.",
          {own, programOptions(request->program), levelOptions(request->checks),
           candidateOptions(request->checks), timingOptions(request->timing),
           planOptions(request->plan),
           backendOptions(request->backend, request->cudaPath, request->timeLimitSeconds)},
          [request](const Invocation &invocation) { return evaluate(invocation, *request); }};
}

} // namespace cuperf::bench
