#include "Tune/Journal.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Json.h"
#include "Tune/Report.h"

namespace cuperf::tune {
namespace {

constexpr const char *kFormat = "cuda-bench journal";
constexpr int kJournalVersion = 1;
constexpr size_t kMaxLogBytes = 2000;

Json jsonOf(const Trial &trial) {
  const auto figure = [](double value) { return value > 0 ? Json(value) : Json(); };
  Json json = {{"params", Json::object()},
               {"verdict", trial.verdict},
               {"reason", trial.reason},
               {"source", trial.source.empty() ? Json() : Json(trial.source)},
               {"speedup", figure(trial.speedup)}};
  for (const auto &[name, value] : trial.settings)
    json["params"][name] = value;
  if (trial.source == "measured")
    json.update({{"median_ms", trial.milliseconds},
                 {"baseline_ms", trial.baselineMilliseconds},
                 {"interval",
                  {{"low", trial.interval.low},
                   {"high", trial.interval.high},
                   {"confidence", trial.interval.confidence}}},
                 {"times_differ", trial.timesDiffer}});
  if (trial.confirms)
    json["confirmed"] = true;
  if (!trial.log.empty())
    json["log"] = trial.log.substr(0, kMaxLogBytes);
  return json;
}

Trial trialOf(const Json &json) {
  Trial trial{{}, json.at("verdict"), json.at("reason"), json.value("log", "")};
  for (const auto &entry : json.at("params").items())
    trial.settings.emplace_back(entry.key(), entry.value());
  trial.confirms = json.value("confirmed", false);
  trial.build = json.value("build", "");
  if (json.at("source").is_null())
    return trial;
  trial.source = json.at("source");
  trial.speedup = json.at("speedup").is_null() ? 0 : json.at("speedup").get<double>();
  if (trial.source == "measured") {
    const Json &interval = json.at("interval");
    trial.milliseconds = json.at("median_ms");
    trial.baselineMilliseconds = json.at("baseline_ms");
    trial.interval = {interval.at("low"), interval.at("high"), interval.at("confidence")};
    trial.timesDiffer = json.at("times_differ");
  }
  return trial;
}

Json lineOf(const Trial &trial) {
  Json json = jsonOf(trial);
  if (!trial.build.empty())
    json["build"] = trial.build;
  return json;
}

/// What `read` makes of a whole line of JSON; nothing for one that is damaged.
template <class Read> auto readLine(std::string_view line, const Read &read) {
  using Result = std::optional<decltype(read(Json()))>;
  try {
    return line.ends_with('\n') ? Result(read(Json::parse(line))) : Result();
  } catch (const Json::exception &) {
    return Result();
  }
}

/// Throws UserError for another version.
std::optional<Findings> headingOf(std::string_view text, const std::string &path) {
  return readLine(text.substr(0, text.find('\n') + 1), [&](const Json &heading) {
    if (heading.at("format") != kFormat || heading.at("version") != kJournalVersion)
      throw UserError(path, " is not a journal of version ", kJournalVersion);
    return Findings{heading.at("search"), heading.at("backend"), heading.at("gpu"),
                    heading.at("shard"), heading.at("size")};
  });
}

} // namespace

Findings readJournal(const std::string &path) {
  const std::string text = readFile(path);
  std::optional<Findings> findings = headingOf(text, path);
  if (!findings)
    throw UserError(path, isJournal(text, kFormat) ? " is damaged at line 1" : " is not a journal");
  const std::vector<std::string_view> lines = splitLines(text);
  for (size_t index = 1; index < lines.size() && lines[index].ends_with('\n'); ++index)
    if (const auto trial = readLine(lines[index], trialOf))
      findings->trials.push_back(*trial);
    else
      throw UserError(path, " is damaged at line ", index + 1, "; resuming its search mends it");
  return *findings;
}

Journal::Journal(std::string path, Owner owner, Findings heading, bool fresh)
    : path_(std::move(path)), owner_(owner), file_(path_), findings_(std::move(heading)) {
  const std::string text = readFile(path_);
  const std::vector<std::string_view> lines = splitLines(text);
  const auto earlier = fresh && isJournal(text, kFormat) ? std::nullopt : headingOf(text, path_);
  // Even --fresh replaces nothing but a journal.
  if (owner == Owner::User && !earlier && !isJournal(text, kFormat))
    throw UserError(path_, " is not a journal");
  const auto key = [](const Findings &f) { return std::tie(f.search, f.backend, f.gpu, f.shard); };
  const bool resumes = !fresh && earlier && key(*earlier) == key(findings_);
  if (owner == Owner::User && !fresh && !resumes && (earlier || lines.size() > 1))
    refuse();
  for (size_t index = 1; resumes && index < lines.size(); ++index)
    if (const auto trial = readLine(lines[index], trialOf))
      findings_.trials.push_back(*trial);
  if (!resumes || findings_.trials.size() + 1 < lines.size())
    rewrite();
}

void Journal::keepOnly(const std::map<Settings, std::string> &builds) {
  if (std::erase_if(findings_.trials, [&](const Trial &trial) {
        return !trial.build.empty() && builds.at(trial.settings) != trial.build;
      }) == 0)
    return;
  if (owner_ == Owner::User)
    refuse();
  rewrite();
}

void Journal::refuse() const {
  throw UserError(
      path_,
      " is the journal of other sources, settings or hardware; name another, or give --fresh");
}

void Journal::rewrite() {
  std::vector<Json> lines(1, {{"format", kFormat},
                              {"version", kJournalVersion},
                              {"search", findings_.search},
                              {"backend", findings_.backend},
                              {"gpu", findings_.gpu},
                              {"shard", findings_.shard},
                              {"size", findings_.size}});
  for (const Trial &trial : findings_.trials)
    lines.push_back(lineOf(trial));
  file_.replace(lines);
}

void Journal::add(const Trial &trial) {
  file_.append(lineOf(trial));
  findings_.trials.push_back(trial);
}

std::string renderJson(const Standings &standings) {
  const auto groupJson = [&](const Group &group) {
    Json json = {{"backend", group.backend},
                 {"gpu", group.gpu.empty() ? Json() : Json(group.gpu)},
                 {"best", group.best() ? jsonOf(*group.best()) : Json()},
                 {"variants", Json::array()}};
    for (const Trial &trial : group.trials)
      json["variants"].push_back(jsonOf(trial));
    return json;
  };
  Json json = {{"schema", kJsonSchema},
               {"best", Json()},
               {"variants", Json::array()},
               {"size", standings.size}};
  if (standings.groups.size() == 1)
    json.update(groupJson(standings.groups[0]));
  for (size_t index = 0; standings.groups.size() > 1 && index < standings.groups.size(); ++index)
    json["groups"].push_back(groupJson(standings.groups[index]));
  json["notes"] = standings.notes;
  return toText(json);
}

} // namespace cuperf::tune
