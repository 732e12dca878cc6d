#include "Record/Event.h"

#include "Core/Error.h"
#include "Core/Json.h"
#include "Core/Symbol.h"
#include "Record/Hash.h"

namespace cuperf::record {
namespace {

using Kind = Event::Kind;

constexpr std::array kKinds = {"image",    "variable", "allocate",    "free",       "upload",
                               "download", "copy",     "fill",        "launch",     "listed",
                               "time",     "wait",     "unsupported", "cannot-run", "fault",
                               "ended",    "warning"};
constexpr std::array kMemories = {"device", "managed", "pinned"};

template <class Enum, size_t N>
Enum named(const Json &name, const std::array<const char *, N> &names) {
  for (size_t index = 0; index < N; ++index)
    if (name == names[index])
      return static_cast<Enum>(index);
  throw UserError("the unknown name ", name.dump());
}

struct Encoder {
  Json json;

  template <class T> void field(const char *key, const T &value) { json[key] = value; }
  template <class T> void optional(const char *key, const T &value) {
    if (value != T{})
      json[key] = value;
  }
  template <class... T> void list(const char *key, const T &...values) {
    json[key] = Json::array({values...});
  }
  void rows(const Rows &rows) {
    if (rows.count != 1)
      list("rows", rows.count, rows.targetPitch, rows.sourcePitch);
  }
  void memory(MemoryKind kind) { json["memory"] = kMemories[static_cast<int>(kind)]; }
  void hex(const char *key, const std::string &bytes) { json[key] = toHex(bytes); }
  void hex(const char *key, const Strings &parts) {
    Json &array = json[key] = Json::array();
    for (const std::string &part : parts)
      array.push_back(toHex(part));
  }
};

struct Decoder {
  Json json;

  template <class T> void field(const char *key, T &value) { json.at(key).get_to(value); }
  template <class T> void optional(const char *key, T &value) {
    if (json.contains(key))
      field(key, value);
  }
  template <class... T> void list(const char *key, T &...values) {
    size_t index = 0;
    (json.at(key).at(index++).get_to(values), ...);
  }
  void rows(Rows &rows) {
    if (json.contains("rows"))
      list("rows", rows.count, rows.targetPitch, rows.sourcePitch);
  }
  void memory(MemoryKind &kind) { kind = named<MemoryKind>(json.at("memory"), kMemories); }
  void hex(const char *key, std::string &bytes) {
    bytes = fromHex(json.at(key).get<std::string>());
  }
  void hex(const char *key, Strings &parts) {
    for (const Json &part : json.at(key))
      parts.push_back(fromHex(part.get<std::string>()));
  }
};

/// The one description of the format, for writing and for reading.
template <class Coder, class AnyEvent> void transcribe(Coder &coder, AnyEvent &event) {
  const auto is = [&](auto... kinds) { return ((event.kind == kinds) || ...); };
  coder.optional("after", event.after);
  coder.optional("stream", event.stream);
  coder.optional("async", event.async);
  if (is(Kind::Variable, Kind::Launch))
    coder.field("image", event.image);
  if (is(Kind::Variable))
    coder.field("name", event.text);
  if (is(Kind::Variable, Kind::Allocate))
    coder.field("address", event.address);
  if (is(Kind::Upload, Kind::Download))
    coder.optional("host", event.address);
  if (is(Kind::Allocate))
    coder.memory(event.memory);
  if (is(Kind::Free))
    coder.field("buffer", event.target.buffer);
  if (is(Kind::Upload, Kind::Copy, Kind::Fill))
    coder.list("target", event.target.buffer, event.target.offset);
  if (is(Kind::Download, Kind::Copy))
    coder.list("source", event.source.buffer, event.source.offset);
  if (is(Kind::Variable, Kind::Allocate, Kind::Upload, Kind::Download, Kind::Copy, Kind::Fill)) {
    coder.field("bytes", event.bytes);
    coder.rows(event.rows);
  }
  if (is(Kind::Image, Kind::Upload, Kind::Download)) {
    coder.list("data", event.data.offset, event.data.size, event.data.hash);
    coder.optional("borrowed", event.data.isBorrowed);
  }
  if (is(Kind::Download))
    coder.optional("digest", event.data.isDigest);
  if (is(Kind::Fill))
    coder.hex("pattern", event.text);
  if (is(Kind::Launch, Kind::Listed)) {
    coder.field("kernel", event.launch.kernel);
    coder.field("grid", event.launch.shape.grid);
    coder.field("block", event.launch.shape.block);
    coder.optional("shared", event.launch.shape.sharedBytes);
    coder.optional("cooperative", event.launch.shape.cooperative);
    coder.optional("cluster", event.launch.shape.cluster);
    coder.optional("dependent", event.launch.shape.dependent);
  }
  if (is(Kind::Launch))
    coder.hex("arguments", event.launch.arguments);
  if (is(Kind::Time)) {
    coder.field("line", event.line);
    coder.field("ns", event.nanoseconds);
  }
  if (is(Kind::Unsupported, Kind::CannotRun, Kind::Fault, Kind::Warning))
    coder.field("text", event.text);
}

} // namespace

std::string encode(const Event &event) {
  Encoder encoder;
  encoder.json["event"] = kKinds[static_cast<int>(event.kind)];
  transcribe(encoder, event);
  return encoder.json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

Event decode(std::string_view line) {
  try {
    Decoder decoder;
    decoder.json = Json::parse(line);
    Event event{named<Kind>(decoder.json.at("event"), kKinds)};
    transcribe(decoder, event);
    return event;
  } catch (const Json::exception &) {
    throw UserError("a malformed event");
  }
}

std::string shortName(const std::string &kernel) {
  std::string name = readableSymbol(kernel);
  int depth = 0;
  for (size_t at = name.ends_with(')') ? name.size() : 0; at-- > 0;) {
    depth += (name[at] == ')') - (name[at] == '(');
    if (depth == 0) {
      name.resize(at);
      break;
    }
  }
  return name.starts_with("void ") ? name.substr(5) : name;
}

} // namespace cuperf::record
