#include "Agent/McpServer.h"
#include "Agent/Untrusted.h"
#include "tools/cuda-rewrite/WorkbenchCommand.h"

#include <iostream>

namespace cuperf {
namespace {

class McpCommand : public WorkbenchCommand {
public:
  McpCommand() : WorkbenchCommand({"json"}) {
    std::erase_if(options, [](const OptionSpec &option) {
      return isOneOf(option.names, {"--format", "-o,--output", "--color"});
    });
  }

  int run() override {
    const agent::Terms given = terms();
    makePatchFolder();
    agent::serveMcp(given, CUPERF_VERSION, patchFolder, std::cin, std::cout,
                    [](const std::string &line) { std::cerr << agent::displayable(line) << "\n"; });
    return ExitDone;
  }
};

const Registered<Subcommand> command{{
    "mcp",
    "Serve the agent's tools to a coding agent, over the Model Context Protocol",
    "cuda-rewrite mcp -p build\n"
    "cuda-rewrite mcp -p build --run ./build/app --run-proposals --patches diffs",
    create<McpCommand>,
}};

} // namespace
} // namespace cuperf
