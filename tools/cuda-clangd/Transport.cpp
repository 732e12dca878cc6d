#include "tools/cuda-clangd/Transport.h"

#include "Report/SourceLines.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/JSON.h>
#include <mutex>

namespace json = llvm::json;
using llvm::StringRef;

// clangd's headers are not packaged. The order of the virtual functions is that of its own.
namespace clang::clangd {

class Transport {
public:
  class MessageHandler {
  public:
    virtual ~MessageHandler() = default;
    virtual bool onNotify(StringRef method, json::Value parameters) = 0;
    virtual bool onCall(StringRef method, json::Value parameters, json::Value id) = 0;
    virtual bool onReply(json::Value id, llvm::Expected<json::Value> result) = 0;
  };

  virtual ~Transport() = default;
  virtual void notify(StringRef method, json::Value parameters) = 0;
  virtual void call(StringRef method, json::Value parameters, json::Value id) = 0;
  virtual void reply(json::Value id, llvm::Expected<json::Value> result) = 0;
  virtual llvm::Error loop(MessageHandler &handler) = 0;
};

/// In the units that the client has agreed to.
size_t lspLength(StringRef code);

} // namespace clang::clangd

namespace cuperf {
namespace {

using clang::clangd::Transport;
/// A line and a character, from 0.
using Position = std::pair<int64_t, int64_t>;

constexpr StringRef kHints = "textDocument/inlayHint", kHover = "textDocument/hover",
                    kLenses = "textDocument/codeLens";

struct AnnotatedFile {
  std::string text;
  Annotations annotations;
};

std::mutex mutex;
std::map<std::string, AnnotatedFile> files;

std::string pathOf(const json::Object &parameters) {
  const json::Object *document = parameters.getObject("textDocument");
  StringRef uri = document ? document->getString("uri").value_or("") : "";
  uri.consume_front("file://");
  std::string path;
  for (uint8_t byte = 0; !uri.empty();)
    if (uri.size() > 2 && uri[0] == '%' && llvm::tryGetHexFromNibbles(uri[1], uri[2], byte)) {
      path += static_cast<char>(byte);
      uri = uri.drop_front(3);
    } else {
      path += uri.front();
      uri = uri.drop_front();
    }
  return canonicalPath(path, "/");
}

Position positionIn(const json::Object *object, StringRef name, Position otherwise) {
  const json::Object *position = object ? object->getObject(name) : nullptr;
  return position ? Position(position->getInteger("line").value_or(0),
                             position->getInteger("character").value_or(0))
                  : otherwise;
}

json::Object toJson(Position position) {
  return json::Object{{"line", position.first}, {"character", position.second}};
}

json::Object rangeOf(Position begin, Position end) {
  return json::Object{{"start", toJson(begin)}, {"end", toJson(end)}};
}

/// Adds one file's annotations to clangd's replies.
class Annotator {
public:
  Annotator(const std::string &path, const AnnotatedFile &file)
      : annotations_(file.annotations), lines_({{path, file.text}}) {}

  void addHints(const json::Object &request, json::Array &hints) {
    const Position first = positionIn(request.getObject("range"), "start", {0, 0});
    const Position last = positionIn(request.getObject("range"), "end", {INT64_MAX, 0});
    for (const Annotations::Cost &cost : annotations_.costs)
      if (const Position end = positionOf(cost.end); first <= end && end <= last)
        hints.push_back(
            json::Object{{"position", toJson(end)}, {"label", cost.hint}, {"paddingLeft", true}});
  }

  void addHover(const json::Object &request, json::Value &hover) {
    const Position at = positionIn(&request, "position", {-1, 0});
    // In `a[index[i]]`, the innermost access begins last.
    const Annotations::Cost *found = nullptr;
    for (const Annotations::Cost &cost : annotations_.costs)
      if (positionOf(cost.begin) <= at && at < positionOf(cost.end))
        found = &cost;
    if (!found)
      return;
    std::string text = found->details;
    if (const json::Object *own =
            hover.getAsObject() ? hover.getAsObject()->getObject("contents") : nullptr)
      text += concat("\n\n---\n\n", own->getString("value").value_or(""));
    hover = json::Object{
        {"contents", json::Object{{"kind", "markdown"}, {"value", json::fixUTF8(text)}}},
        {"range", rangeOf(positionOf(found->begin), positionOf(found->end))}};
  }

  json::Array lenses() {
    json::Array all;
    for (const Annotations::Heading &heading : annotations_.headings)
      all.push_back(
          json::Object{{"range", rangeOf(positionOf(heading.where), positionOf(heading.where))},
                       {"command", json::Object{{"title", heading.text}, {"command", ""}}}});
    return all;
  }

private:
  Position positionOf(const Location &where) {
    return {where.line - 1,
            clang::clangd::lspLength(lines_.lineAt(where).substr(0, where.column - 1))};
  }

  const Annotations &annotations_;
  SourceLines lines_;
};

/// Stands between the client and clangd. clangd replies once it has parsed the latest text, and so
/// after the checks have run on it.
class AnnotatingTransport final : public Transport, Transport::MessageHandler {
public:
  explicit AnnotatingTransport(std::unique_ptr<Transport> client) : client_(std::move(client)) {}

  void notify(StringRef method, json::Value parameters) override {
    client_->notify(method, std::move(parameters));
  }
  void call(StringRef method, json::Value parameters, json::Value id) override {
    client_->call(method, std::move(parameters), std::move(id));
  }
  void reply(json::Value id, llvm::Expected<json::Value> result) override {
    {
      const std::lock_guard lock(mutex);
      if (const auto request =
              llvm::find_if(pending_, [&](const Request &each) { return each.id == id; });
          request != pending_.end()) {
        if (result)
          complete(*request, *result);
        pending_.erase(request);
      }
    }
    client_->reply(std::move(id), std::move(result));
  }
  llvm::Error loop(MessageHandler &handler) override {
    server_ = &handler;
    return client_->loop(*this);
  }

private:
  struct Request {
    json::Value id;
    std::string method;
    json::Object parameters;
  };

  bool onNotify(StringRef method, json::Value parameters) override {
    if (method == "textDocument/didClose" && parameters.getAsObject()) {
      const std::lock_guard lock(mutex);
      files.erase(pathOf(*parameters.getAsObject()));
    }
    return server_->onNotify(method, std::move(parameters));
  }
  bool onCall(StringRef method, json::Value parameters, json::Value id) override {
    if (parameters.getAsObject() &&
        llvm::is_contained({kHints, kHover, kLenses, StringRef("initialize")}, method)) {
      const std::lock_guard lock(mutex);
      pending_.push_back({id, method.str(), *parameters.getAsObject()});
    }
    // clangd has no lenses. This cheap request waits for the same parse.
    return server_->onCall(method == kLenses ? "textDocument/documentLink" : method,
                           std::move(parameters), std::move(id));
  }
  bool onReply(json::Value id, llvm::Expected<json::Value> result) override {
    return server_->onReply(std::move(id), std::move(result));
  }

  static void complete(const Request &request, json::Value &result) {
    if (request.method == "initialize") {
      if (json::Object *abilities =
              result.getAsObject() ? result.getAsObject()->getObject("capabilities") : nullptr)
        (*abilities)["codeLensProvider"] = json::Object{{"resolveProvider", false}};
      return;
    }
    const std::string path = pathOf(request.parameters);
    const AnnotatedFile none;
    Annotator annotator(path, files.contains(path) ? files.at(path) : none);
    if (request.method == kLenses)
      result = annotator.lenses();
    else if (request.method == kHover)
      annotator.addHover(request.parameters, result);
    else if (json::Array *hints = result.getAsArray())
      annotator.addHints(request.parameters, *hints);
  }

  std::unique_ptr<Transport> client_;
  MessageHandler *server_ = nullptr;
  std::vector<Request> pending_;
};

} // namespace

void annotate(const std::string &canonicalFile, std::string text, Annotations annotations) {
  const std::lock_guard lock(mutex);
  files[canonicalFile] = {std::move(text), std::move(annotations)};
}

using NewTransport = std::unique_ptr<Transport>(std::FILE *, llvm::raw_ostream &,
                                                llvm::raw_ostream *, bool, int);
NewTransport realNewTransport asm("__real_" NEW_TRANSPORT);
NewTransport newTransport asm("__wrap_" NEW_TRANSPORT);
std::unique_ptr<Transport> newTransport(std::FILE *input, llvm::raw_ostream &output,
                                        llvm::raw_ostream *mirror, bool isPretty, int style) {
  return std::make_unique<AnnotatingTransport>(
      realNewTransport(input, output, mirror, isPretty, style));
}

} // namespace cuperf
