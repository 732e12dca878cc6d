#include "tools/common/CommandLine.h"
#include "tools/cuda-rewrite/Explain.h"
#include "tools/cuda-rewrite/Subcommand.h"
#include "tools/programs/Programs.h"

using namespace cuperf;

namespace {

void declare(CLI::App &command, const OptionSpec &spec) {
  CLI::Option *option = std::visit(
      [&]<class Value>(Value *target) {
        if constexpr (std::is_same_v<Value, bool>)
          return command.add_flag(spec.names, *target, spec.help);
        else
          return command.add_option(spec.names, *target, spec.help)->type_name(spec.valueName);
      },
      spec.target);
  // A list never swallows the files after it.
  if (std::holds_alternative<Strings *>(spec.target) && option->nonpositional())
    option->delimiter(',')->allow_extra_args(false);
  if (!spec.choices.empty())
    option->check(CLI::IsMember(spec.choices));
  if (!spec.suggestions.empty())
    option->type_name(concat(spec.valueName, ":{", join(spec.suggestions, ","), "}"));
  if (!spec.excludes.empty())
    option->excludes(spec.excludes);
  option->required(spec.isRequired);
}

std::string indented(const Strings &lines) { return "  " + join(lines, "\n  ") + "\n"; }

} // namespace

int cuperf::rewriteMain(int argc, char **argv) {
  SplitArguments arguments(argc, argv);
  CLI::App app(
      "Says what each line of a CUDA kernel costs, and writes the faster kernel as a diff.",
      "cuda-rewrite");
  app.set_version_flag("--version", "cuda-rewrite " CUPERF_VERSION);
  app.require_subcommand(1);

  std::map<CLI::App *, std::unique_ptr<Invocation>> invocations;
  Strings firstExamples;
  for (const Subcommand &entry : Registered<Subcommand>::all()) {
    CLI::App *command = app.add_subcommand(std::string(entry.name), std::string(entry.summary));
    Invocation &invocation = *(invocations[command] = entry.create());
    invocation.trailingArguments = arguments.compilerFlags;
    for (const OptionSpec &option : invocation.options)
      declare(*command, option);
    const Strings examples = split(entry.examples, '\n');
    firstExamples.push_back(examples.front());
    command->footer(concat(command->get_option_no_throw("-p")
                               ? "Arguments after -- are nvcc options for every file.\n\n"
                               : "",
                           "Examples:\n", indented(examples)));
  }
  app.footer(concat("Examples:\n", indented(firstExamples), "\n", explain("")));

  const std::string first = arguments.own.empty() ? "" : arguments.own.front();
  if (!Registered<Subcommand>::find(first) &&
      !isOneOf(first, {"completions", "-h", "--help", "--version"}))
    arguments.own.insert(arguments.own.begin(), "fix");
  return runCommand(
      app, arguments.own,
      [&] {
        Invocation &invocation = *invocations.at(app.get_subcommands().front());
        invocation.checkOutputs();
        return invocation.run();
      },
      "fix");
}
