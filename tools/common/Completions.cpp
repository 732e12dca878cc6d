#include "tools/common/Completions.h"

#include <algorithm>

namespace cuperf {
namespace {

using Option = CommandSyntax::Option;
using Value = Option::Value;

/// Text that can stand in single quotes, and in zsh's brackets.
std::string inert(std::string text) {
  std::erase_if(text,
                [](char c) { return std::string_view("'\\[]`$").find(c) != std::string::npos; });
  std::replace_if(text.begin(), text.end(), [](char c) { return c == ':' || c == '\n'; }, ' ');
  return text;
}

Strings commandNames(const CommandSyntax &program) {
  Strings names;
  for (const CommandSyntax &command : program.commands)
    names.push_back(command.name);
  return names;
}

std::string functionName(std::string program) {
  std::replace(program.begin(), program.end(), '-', '_');
  return "_" + program;
}

std::string bashSource(const Option &option) {
  return !option.choices.empty()            ? concat("from=(-W '", join(option.choices, " "), "')")
         : option.value == Value::File      ? "from=(-f)"
         : option.value == Value::Directory ? "from=(-d)"
                                            : "from=()";
}

std::string bashScript(const CommandSyntax &program) {
  std::string values, flags, operands;
  for (const CommandSyntax &command : program.commands) {
    Strings names;
    for (const Option &option : command.options) {
      names.insert(names.end(), option.names.begin(), option.names.end());
      if (option.names.empty())
        operands += concat("    ", command.name, ":*) ", bashSource(option), " ;;\n");
      for (const std::string &name : option.value == Value::None ? Strings() : option.names)
        values += concat("    ", command.name, ":", name, ":*) ", bashSource(option), " ;;\n");
    }
    flags += concat("    ", command.name, ":*:-*) from=(-W '", join(names, " "), "') ;;\n");
  }
  const std::string names = join(commandNames(program), " ");
  return concat(functionName(program.name), R"(() {
  local word=${COMP_WORDS[COMP_CWORD]} before=${COMP_WORDS[COMP_CWORD - 1]} from=()
  local command=${COMP_WORDS[1]} commands=')",
                names, R"('
  [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}
  [[ $word == = ]] && word=
  [[ $COMP_CWORD -gt 1 && " $commands " == *" $command "* ]] || command=)",
                program.defaultCommand, "\n  case $command:$before:$word in\n", values, flags,
                operands, R"(  esac
  ((COMP_CWORD == 1)) && [[ $word != -* ]] && from+=(-W "$commands")
  COMPREPLY=()
  ((${#from[@]} == 0)) || mapfile -t COMPREPLY < <(compgen "${from[@]}" -- "$word")
}
complete -o filenames -F )",
                functionName(program.name), " ", program.name, "\n");
}

std::string zshAction(const Option &option) {
  return !option.choices.empty()            ? concat(": :(", join(option.choices, " "), ")")
         : option.value == Value::File      ? ":file:_files"
         : option.value == Value::Directory ? ":folder:_files -/"
         : option.value == Value::Text      ? ":value: "
                                            : "";
}

std::string zshScript(const CommandSyntax &program) {
  std::string descriptions, cases;
  for (const CommandSyntax &command : program.commands) {
    descriptions += concat("    '", command.name, ":", inert(command.help), "'\n");
    cases += concat("    ", command.name, ") _arguments -S");
    for (const Option &option : command.options) {
      if (option.names.empty())
        cases += concat(" \\\n      '*", zshAction(option), "'");
      for (const std::string &name : option.names)
        cases += concat(" \\\n      '*", name,
                        option.value != Value::None && name.starts_with("--") ? "=[" : "[",
                        inert(option.help), "]", zshAction(option), "'");
    }
    cases += " ;;\n";
  }
  return concat("#compdef ", program.name, "\n", functionName(program.name),
                "() {\n  local command=", program.defaultCommand, "\n  local -a commands=(\n",
                descriptions, R"(  )
  if ((CURRENT == 2)); then
    _describe command commands
  elif ((${commands[(I)${(b)words[2]}:*]})); then
    command=$words[2]
    shift words
    ((CURRENT--))
  fi
  case $command in
)",
                cases, "  esac\n}\nif [[ $zsh_eval_context[-1] == loadautofunc ]]; then ",
                functionName(program.name), " \"$@\"; else compdef ", functionName(program.name),
                " ", program.name, "; fi\n");
}

std::string fishScript(const CommandSyntax &program) {
  const std::string complete = "complete -c " + program.name;
  std::string script = complete + " -f\n";
  for (const CommandSyntax &command : program.commands) {
    script += concat(complete, " -n __fish_use_subcommand -a ", command.name, " -d '",
                     inert(command.help), "'\n");
    Strings others = commandNames(program);
    std::erase(others, command.name);
    const std::string condition = command.name == program.defaultCommand
                                      ? "not __fish_seen_subcommand_from " + join(others, " ")
                                      : "__fish_seen_subcommand_from " + command.name;
    for (const Option &option : command.options) {
      script += concat(complete, " -n '", condition, "'");
      for (const std::string &name : option.names)
        script += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      script += option.names.empty() || option.value == Value::None ? "" : " -r";
      script += !option.choices.empty()       ? concat(" -f -a '", join(option.choices, " "), "'")
                : option.value == Value::File ? " -F"
                : option.value == Value::Directory ? " -f -a '(__fish_complete_directories)'"
                                                   : " -f";
      script += concat(" -d '", inert(option.help), "'\n");
    }
  }
  return script;
}

} // namespace

std::string completionScript(const std::string &shell, const CommandSyntax &program) {
  return shell == "bash"  ? bashScript(program)
         : shell == "zsh" ? zshScript(program)
                          : fishScript(program);
}

} // namespace cuperf
