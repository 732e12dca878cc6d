#pragma once

#include "Core/Error.h"
#include "tools/common/Completions.h"

#include <CLI/CLI.hpp>
#include <iostream>

namespace cuperf {

/// A command line, split at `--`: the program's own arguments, and those for nvcc.
struct SplitArguments {
  Strings own;
  Strings compilerFlags;

  SplitArguments(int argc, char **argv) {
    char **dashes = std::find(argv + 1, argv + argc, std::string_view("--"));
    own.assign(argv + 1, dashes);
    compilerFlags.assign(std::min(dashes + 1, argv + argc), argv + argc);
  }
};

/// An option's type name says what to complete: FILE, DIR, or the choices that it lists in braces.
inline CommandSyntax syntaxOf(const CLI::App &app) {
  using Value = CommandSyntax::Option::Value;
  CommandSyntax syntax{app.get_name(), app.get_description()};
  for (const CLI::Option *declared : app.get_options()) {
    if (declared->get_group().empty())
      continue;
    CommandSyntax::Option &option = syntax.options.emplace_back();
    for (const std::string &name : declared->get_snames())
      option.names.push_back("-" + name);
    for (const std::string &name : declared->get_lnames())
      option.names.push_back("--" + name);
    option.help = declared->get_description();
    const std::string type = declared->get_type_name();
    option.value = declared->get_items_expected_max() == 0      ? Value::None
                   : type.starts_with("DIR")                    ? Value::Directory
                   : type.starts_with("FILE") || type == "TEXT" ? Value::File
                                                                : Value::Text;
    if (const size_t open = type.find('{'); open != std::string::npos)
      option.choices = split(type.substr(open + 1, type.find('}') - open - 1), ',');
  }
  for (const CLI::App *command : app.get_subcommands({}))
    if (!command->get_group().empty())
      syntax.commands.push_back(syntaxOf(*command));
  return syntax;
}

/// Parses the arguments and runs `command`; every failure becomes a message and exit status 2.
/// It adds and answers the command `completions`.
inline int runCommand(CLI::App &app, Strings arguments, const std::function<int()> &command,
                      const std::string &defaultCommand = {}) {
  try {
    std::string shell;
    app.add_subcommand("completions", "Print the script that teaches a shell these commands")
        ->add_option("shell", shell, "The shell")
        ->required()
        ->check(CLI::IsMember({"bash", "zsh", "fish"}));
    std::reverse(arguments.begin(), arguments.end());
    app.parse(arguments);
    if (!shell.empty()) {
      CommandSyntax syntax = syntaxOf(app);
      syntax.defaultCommand = defaultCommand;
      std::cout << completionScript(shell, syntax);
    }
    const int status = shell.empty() ? command() : ExitDone;
    if (!std::cout.flush())
      throw UserError("cannot write to standard output");
    return status;
  } catch (const CLI::ParseError &error) {
    return app.exit(error) == 0 ? ExitDone : ExitBadInput;
  } catch (const std::exception &error) {
    std::cerr << app.get_name() << ": error: " << printable(error.what()) << "\n";
    return ExitBadInput;
  }
}

} // namespace cuperf
