#include "Agent/McpServer.h"

#include "Agent/Tools.h"
#include "Agent/Untrusted.h"
#include "Core/FilesRead.h"
#include "Core/Output.h"

#include <algorithm>
#include <iostream>

namespace cuperf::agent {
namespace {

constexpr size_t kMaxMessageBytes = size_t{4} << 20;
/// The newest first. Tools are the same in all of them.
constexpr std::array kRevisions = {"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"};

constexpr const char *kAbout =
    "Finds what slows this project's CUDA kernels, and judges changes to them. Call analyze first. "
    "Give your own change to propose before you edit the files: once they change, they are the new "
    "baseline, and earlier changes are forgotten. Only a verdict of match says that a change is "
    "right, and only a measured speedup that it is faster.";

struct RpcError {
  enum Code { Malformed = -32700, Invalid = -32600, NoMethod = -32601, BadParameters = -32602 };
  Code code;
  std::string message;
};

class Server {
public:
  Server(const Terms &terms, std::string version, std::string patchFolder, const Log &log)
      : terms_(terms), version_(std::move(version)), patchFolder_(std::move(patchFolder)),
        log_(log) {}

  /// Null where the message asks for no answer.
  Json answer(const Json &message) {
    const Json &id = memberOf(message, "id");
    Json reply = {{"jsonrpc", "2.0"}, {"id", id.is_string() || id.is_number() ? id : Json()}};
    try {
      if (message.is_discarded())
        throw RpcError{RpcError::Malformed, "the line is not JSON of at most 4 MiB"};
      if (!message.is_object())
        throw RpcError{RpcError::Invalid, "a message is one object"};
      if (!message.contains("id") || message.contains("result") || message.contains("error"))
        return nullptr;
      reply["result"] = resultOf(textOf(message, "method"), memberOf(message, "params"));
    } catch (const RpcError &error) {
      reply["error"] = {{"code", error.code}, {"message", error.message}};
    }
    return reply;
  }

private:
  Json resultOf(const std::string &method, const Json &parameters) {
    if (method == "ping")
      return Json::object();
    if (method == "initialize") {
      const std::string asked = textOf(parameters, "protocolVersion");
      return {
          {"protocolVersion", std::ranges::count(kRevisions, asked) > 0 ? asked : kRevisions[0]},
          {"capabilities", {{"tools", Json::object()}}},
          {"serverInfo", {{"name", "cuda-rewrite"}, {"version", version_}}},
          {"instructions", kAbout}};
    }
    const std::vector<Tool> offered = toolsFor(terms_);
    if (method == "tools/list") {
      Json list = Json::array();
      for (const Tool &tool : offered)
        list.push_back({{"name", tool.name},
                        {"description", tool.description},
                        {"inputSchema", schemaOf(tool)}});
      return {{"tools", list}};
    }
    if (method != "tools/call")
      throw RpcError{RpcError::NoMethod, "no such method"};
    const std::string name = textOf(parameters, "name");
    if (std::ranges::count(offered, name, &Tool::name) == 0)
      throw RpcError{RpcError::BadParameters, "no such tool is offered"};
    const Json &arguments = memberOf(parameters, "arguments");
    const Json result = call(name, arguments.is_null() ? Json::object() : arguments);
    return {{"content", Json::array({{{"type", "text"}, {"text", compact(result)}}})},
            {"structuredContent", result},
            {"isError", result.contains("error")}};
  }

  Json call(const std::string &name, const Json &arguments) {
    try {
      const bool hadWorkbench = tools_.has_value();
      const bool isFresh = refresh();
      Json result = tools_->call(name, arguments);
      if (hadWorkbench && isFresh)
        result["sources_changed"] = "they were read again, and earlier changes are forgotten";
      if (const auto change =
              std::ranges::find(workbench_->changes(), textOf(result, "change"), &Change::id);
          change != workbench_->changes().end() && !patchFolder_.empty() && !change->isRejected()) {
        const std::string file = concat(patchFolder_, "/", change->id, ".diff");
        writeOutputs({{file, change->diff}}, Output::Report);
        result["patch"] = file;
      }
      return result;
    } catch (const std::exception &error) {
      // The rest may quote the program's output, which is not for the model to see.
      const std::string_view text = error.what();
      log_(error.what());
      return {{"error", text.substr(0, text.find('\n'))}};
    }
  }

  /// Unlike `agent`'s model, a coding agent edits the files between its calls.
  bool refresh() {
    if (tools_ && std::ranges::all_of(
                      stamps_, [](const auto &file) { return stampOf(file.first) == file.second; }))
      return false;
    tools_.reset();
    stamps_.clear();
    workbench_.emplace(terms_);
    for (const std::string &file : workbench_->sources().files())
      stamps_[file] = stampOf(file);
    workbench_->runOriginal();
    tools_.emplace(*workbench_, key_, log_);
    return true;
  }

  const Terms &terms_;
  std::string version_, patchFolder_;
  const Log &log_;
  const ApiKey key_{""};
  std::map<std::string, FilesRead::State> stamps_;
  std::optional<Workbench> workbench_;
  std::optional<Toolbox> tools_;
};

} // namespace

void serveMcp(const Terms &terms, const std::string &version, const std::string &patchFolder,
              std::istream &in, std::ostream &out, const Log &log) {
  Server server(terms, version, patchFolder, log);
  for (std::string line; std::getline(in, line);)
    if (const Json reply =
            trim(line).empty()
                ? Json()
                : server.answer(parseUntrusted(line.size() > kMaxMessageBytes ? "" : line));
        !reply.is_null())
      out << compact(reply) << "\n" << std::flush;
}

} // namespace cuperf::agent
