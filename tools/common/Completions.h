#pragma once

#include "Core/Text.h"

namespace cuperf {

/// A program's command line, as far as a shell needs to know it.
struct CommandSyntax {
  struct Option {
    /// With their dashes; none for what stands alone.
    Strings names;
    std::string help;
    enum class Value { None, Text, File, Directory } value = Value::None;
    Strings choices;
  };

  std::string name, help;
  std::vector<Option> options;
  std::vector<CommandSyntax> commands;
  /// The command that is meant where none is named.
  std::string defaultCommand;
};

/// The script that teaches bash, zsh or fish the program.
std::string completionScript(const std::string &shell, const CommandSyntax &program);

} // namespace cuperf
