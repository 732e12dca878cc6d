#include "Optimize/Journal.h"

#include "Core/Error.h"
#include "Core/Json.h"
#include "Record/Hash.h"

namespace cuperf::optimize {
namespace {

constexpr const char *kJournalFormat = "optimize journal";
constexpr int kJournalVersion = 1;

std::string keyOf(const KernelVariant &variant) {
  std::string all;
  for (const LineEdit &edit : variant.edits)
    all += concat(edit.file, '\0', edit.begin, " ", edit.end, " ", edit.text, '\0');
  return record::digestOf(all);
}

} // namespace

void Journal::check(const std::string &path) {
  if (isFile(path) && !isJournal(readFile(path), kJournalFormat))
    throw UserError(path, " is not a journal of optimize; move it, or choose another folder");
}

Journal::Journal(const std::string &path, const std::string &search, const std::string &build,
                 bool fresh)
    : file_(path) {
  const std::string text = readFile(path);
  check(path);
  const std::vector<std::string_view> lines = splitLines(text);
  const Json earlier = Json::parse(lines.empty() ? "" : lines[0], nullptr, false);
  Json heading = {{"format", kJournalFormat}, {"version", kJournalVersion}, {"search", search}};
  // The build is optional.
  bool resumes = earlier == heading;
  heading["build"] = build;
  resumes = !fresh && (resumes || earlier == heading);
  std::vector<Json> kept(1, heading);
  for (size_t index = 1; resumes && index < lines.size(); ++index) {
    const Json entry = Json::parse(lines[index], nullptr, false);
    const auto has = [&](const char *key, bool (Json::*isType)() const noexcept) {
      return entry.contains(key) && (entry[key].*isType)();
    };
    // What a damaged line held is tried again.
    if (!has("key", &Json::is_string) || !has("status", &Json::is_string) ||
        !has("reason", &Json::is_string) || !has("speedup", &Json::is_number))
      continue;
    attempts_[entry["key"]] = {entry["status"], entry["reason"], entry["speedup"]};
    kept.push_back(entry);
  }
  file_.replace(kept);
}

const Attempt *Journal::find(const KernelVariant &variant) const {
  const auto found = attempts_.find(keyOf(variant));
  return found == attempts_.end() ? nullptr : &found->second;
}

void Journal::add(const KernelVariant &variant, const Attempt &attempt) {
  file_.append({{"key", keyOf(variant)},
                {"variant", variant.name},
                {"status", attempt.status},
                {"reason", attempt.reason},
                {"speedup", attempt.speedup}});
  attempts_[keyOf(variant)] = attempt;
}

} // namespace cuperf::optimize
