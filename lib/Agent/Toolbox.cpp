#include "Agent/Toolbox.h"

#include "Agent/Tools.h"
#include "Agent/Untrusted.h"

#include <algorithm>

namespace cuperf::agent {
namespace {

constexpr size_t kMaxResultBytes = 12 << 10;
constexpr size_t kMaxEchoedBytes = 200;

Json declarationOf(const Tool &tool) {
  return {
      {"type", "function"},
      {"function",
       {{"name", tool.name}, {"description", tool.description}, {"parameters", schemaOf(tool)}}}};
}

/// Models write null for what they leave out, and numbers in quotes.
Json checkedArguments(const Tool &tool, const Json &given) {
  if (!given.is_object())
    throw UserError("the arguments are not a valid JSON object; call again");
  Strings names;
  for (const Tool::Parameter &parameter : tool.parameters)
    names.emplace_back(parameter.name);
  for (const auto &[name, value] : given.items())
    if (std::ranges::count(names, name) == 0)
      throw UserError(tool.name, " has no argument '", shortened(name, 40), "'; it takes ",
                      names.empty() ? "none" : join(names, ", "));
  Json arguments = Json::object();
  for (const auto &[name, description, kind, choices] : tool.parameters) {
    const Json &value = memberOf(given, name);
    const std::string text = textOf(given, name);
    if (value.is_null() || (value.is_string() && text.empty())) {
      if (kind == Tool::RequiredText)
        throw UserError(name, " is required");
    } else if (kind == Tool::Integer) {
      const auto number = parseInteger(value.is_string() ? text : compact(value));
      if (!number || *number < 0)
        throw UserError(name, " must be a whole number");
      arguments[name] = *number;
    } else if (!value.is_string()) {
      throw UserError(name, " must be a string");
    } else if (!choices.empty() && std::ranges::count(choices, text) == 0) {
      throw UserError(name, " must be one of ", join(choices, ", "));
    } else {
      arguments[name] = text;
    }
  }
  return arguments;
}

/// Halves the largest member, since lists have what matters most at their start.
void fitResult(Json &result) {
  while (compact(result).size() > kMaxResultBytes) {
    Json &largest =
        *std::max_element(result.begin(), result.end(), [](const Json &a, const Json &b) {
          return compact(a).size() < compact(b).size();
        });
    if (largest.is_string())
      largest = shortened(largest.get<std::string>(), largest.get<std::string>().size() / 2);
    else if (largest.is_array())
      largest.erase(largest.begin() + largest.size() / 2, largest.end());
    else
      largest = nullptr;
    result["truncated"] = "too long to send whole; ask for one kernel or file";
  }
}

void shortenStrings(Json &arguments) {
  for (Json &value : arguments)
    if (value.is_string() || value.is_structured())
      value =
          shortened(value.is_string() ? value.get<std::string>() : compact(value), kMaxEchoedBytes);
}

} // namespace

Toolbox::Toolbox(Workbench &workbench, const ApiKey &key, Log log)
    : workbench_(workbench), key_(key), log_(std::move(log)) {}

Json Toolbox::declarations() const {
  Json list = Json::array();
  for (const Tool &tool : toolsFor(workbench_.terms()))
    list.push_back(declarationOf(tool));
  return list;
}

Json Toolbox::overview() {
  Json json = overviewOf(workbench_);
  key_.redact(json);
  fitResult(json);
  figures_.learn(json);
  return json;
}

Json Toolbox::call(const std::string &name, const Json &arguments) {
  const std::vector<Tool> tools = toolsFor(workbench_.terms());
  try {
    const auto tool = std::ranges::find(tools, name, &Tool::name);
    if (tool == tools.end()) {
      Strings names;
      std::ranges::transform(tools, std::back_inserter(names), &Tool::name);
      throw UserError("no such tool is offered; there are ", join(names, ", "));
    }
    Json result =
        record(name, arguments, tool->run(workbench_, checkedArguments(*tool, arguments)));
    // Text about a proposal may quote the model, which could so vouch for its own figures.
    figures_.learn(result, !textOf(result, "change").starts_with("proposal"));
    return result;
  } catch (const std::exception &error) {
    return record(name, arguments, {{"error", error.what()}});
  }
}

Json Toolbox::decline(const std::string &name, const std::string &reason) {
  return record(name, nullptr, {{"error", reason}});
}

Json Toolbox::record(const std::string &name, Json arguments, Json result) {
  if (!arguments.is_object())
    arguments = Json::object();
  key_.redact(arguments);
  key_.redact(result);
  shortenStrings(arguments);
  fitResult(result);
  const std::string error = textOf(result, "error");
  log_(concat(name, " ", shortened(compact(arguments), 100), error.empty() ? "" : ": ",
              shortened(error, kMaxEchoedBytes)));
  calls_.push_back({name, std::move(arguments), result});
  return result;
}

} // namespace cuperf::agent
