#include "Core/Output.h"
#include "Exec/Profile/Profile.h"
#include "tools/cuda-bench/Commands.h"

namespace cuperf::bench {
namespace {

struct ProfileOptions : ProfileRequest {
  std::string output;
  Strings chosenTools;
};

int runProfile(const Invocation &invocation, ProfileOptions request) {
  if (invocation.trailing.empty())
    throw UserError("give the program after --, as in: cuda-bench profile -- ./app");
  if (!request.output.empty())
    checkOutput(request.output, Output::Profile);
  request.command.arguments = invocation.trailing;
  if (!request.chosenTools.empty())
    request.tools = request.chosenTools;
  const Profile result = profile(request);
  if (!request.output.empty())
    writeOutputs({{request.output, renderJson(result)}}, Output::Profile);
  std::cout << (invocation.json ? renderJson(result) : renderText(result));
  return result.kernels.empty() && result.uses.empty() ? ExitFindings : ExitDone;
}

} // namespace

Subcommand profileCommand() {
  const auto request = std::make_shared<ProfileOptions>();
  return {"profile",
          "Measure a program's kernels, and the cost of each line",
          "The program and its arguments follow --. Build it with -lineinfo.",
          {{textOption("-o,--output", "FILE",
                       "Also write the profile here, for cuda-rewrite analyze --profile",
                       request->output),
            {"--tools",
             "TOOL,...",
             "Which to use (default: all that are there)",
             [request](const std::string &tool) { request->chosenTools.push_back(tool); },
             {"ncu", "nsys", "nvidia-smi", "none"},
             Option::Count::CommaList}},
           backendOptions(request->backend, request->cudaPath, request->command.timeLimitSeconds)},
          [request](const Invocation &invocation) { return runProfile(invocation, *request); }};
}

} // namespace cuperf::bench
