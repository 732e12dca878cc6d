#include "Exec/Judge/Worker.h"
#include "tools/common/CommandLine.h"
#include "tools/cuda-bench/Commands.h"

namespace cuperf::bench {
namespace {

void addOption(CLI::App &command, const Option &option) {
  if (option.valueName.empty()) {
    command.add_flag_callback(option.names, [&option] { option.set({}); }, option.help);
    return;
  }
  const auto setAll = [&option](const CLI::results_t &values) {
    try {
      std::for_each(values.begin(), values.end(), option.set);
    } catch (const UserError &error) {
      throw UserError(split(option.names, ',')[0], ": ", error.what());
    }
    return true;
  };
  CLI::Option *added =
      command.add_option(option.names, setAll, option.help)->type_name(option.valueName);
  if (option.count != Option::Count::One)
    added->take_all();
  if (option.count == Option::Count::CommaList)
    added->delimiter(',');
  if (option.count == Option::Count::Words)
    added->expected(1, -1)->allow_extra_args();
  if (!option.choices.empty())
    added->check(CLI::IsMember(option.choices));
  for (const std::string &other : option.excludes)
    added->excludes(command.get_option(other));
  for (const std::string &other : option.needs)
    added->needs(command.get_option(other));
}

int run(int argc, char **argv) {
  if (argc == 3 && std::string_view(argv[1]) == kWorkerCommand)
    return serveCases(findBackend(argv[2]));
  const SplitArguments arguments(argc, argv);
  Invocation invocation{arguments.own, arguments.compilerFlags};
  CLI::App app("Captures, validates, times and tunes CUDA programs.", "cuda-bench");
  app.set_version_flag("--version", "cuda-bench " CUPERF_VERSION);
  app.require_subcommand(1);
  app.footer("Example:\n  cuda-rewrite sgemm.cu > fix.diff\n  cuda-bench compare --baseline "
             "sgemm.cu --patch fix.diff");
  const Option format{"--format",
                      "FORMAT",
                      "Output format",
                      [&](const std::string &name) { invocation.json = name == "json"; },
                      {"text", "json"}};
  const Subcommand commands[] = {validateCommand(), compareCommand(), captureCommand(),
                                 replayCommand(),   profileCommand(), tuneCommand(),
                                 evaluateCommand(), parityCommand()};
  for (const Subcommand &command : commands) {
    CLI::App &parser = *app.add_subcommand(command.name, command.description);
    parser.footer(command.footer);
    for (const Options &group : command.options)
      for (const Option &option : group)
        addOption(parser, option);
    addOption(parser, format);
  }
  return runCommand(app, arguments.own, [&] {
    for (const Subcommand &command : commands)
      if (app.got_subcommand(command.name))
        return command.run(invocation);
    return static_cast<int>(ExitDone);
  });
}

} // namespace
} // namespace cuperf::bench

// NOLINTNEXTLINE(bugprone-exception-escape): only a mistake in the options' own set-up throws here.
int main(int argc, char **argv) { return cuperf::bench::run(argc, argv); }
