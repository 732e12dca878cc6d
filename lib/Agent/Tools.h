#pragma once

#include "Agent/Workbench.h"

namespace cuperf::agent {

struct Tool {
  enum Kind { Text, RequiredText, Integer };
  struct Parameter {
    const char *name;
    const char *description;
    Kind kind = Text;
    Strings choices;
  };

  std::string name;
  std::string description;
  std::vector<Parameter> parameters;
  /// The arguments fit the parameters. It returns an object, or throws UserError.
  Json (*run)(Workbench &workbench, const Json &arguments);
};

std::vector<Tool> toolsFor(const Terms &terms);
/// The JSON Schema of its arguments.
Json schemaOf(const Tool &tool);
Json overviewOf(const Workbench &workbench);

} // namespace cuperf::agent
