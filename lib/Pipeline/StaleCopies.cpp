#include "Pipeline/StaleCopies.h"

#include "Core/Error.h"
#include "Core/GeneratedCode.h"
#include "Core/TextEdit.h"
#include "Frontend/RawTokens.h"

#include <algorithm>
#include <span>

namespace cuperf {
namespace {

using Tokens = std::vector<RawToken>;

/// The token that closes the template arguments which open at `at`, or `at` for a comparison.
size_t endOfTemplateArguments(const Tokens &tokens, size_t at) {
  int angles = 0;
  int brackets = 0;
  for (size_t next = at; next + 1 < tokens.size() && brackets >= 0; ++next) {
    const std::string &text = tokens[next].text;
    brackets += isOneOf(text, {"(", "[", "{"}) - isOneOf(text, {")", "]", "}"});
    if (brackets == 0)
      angles += (text == "<") - (text == ">") - 2 * (text == ">>") - 3 * (text == ">>>");
    if (angles <= 0)
      return isOneOf(tokens[next + 1].text, {"(", "::", "{", ",", ")", "<<<"}) ? next : at;
  }
  return at;
}

/// The bracket at `open`, the commas between its items, and the bracket that closes it.
std::vector<size_t> separatorsOf(const Tokens &tokens, size_t open) {
  std::vector<size_t> separators = {open};
  int depth = 0;
  for (size_t at = open + 1; at < tokens.size(); ++at) {
    const std::string &text = tokens[at].text;
    if (depth == 0 && isOneOf(text, {",", ")", ">>>"}))
      separators.push_back(at);
    if (depth == 0 && isOneOf(text, {")", ">>>"}))
      return separators;
    depth += isOneOf(text, {"(", "[", "{"}) - isOneOf(text, {")", "]", "}"});
    if (text == "<" && tokens[at - 1].isWord)
      at = endOfTemplateArguments(tokens, at);
  }
  return {};
}

size_t countOf(const std::vector<size_t> &separators) {
  return separators.size() < 2 || separators[1] == separators[0] + 1 ? 0 : separators.size() - 1;
}

/// What a launcher takes ahead of its kernel's arguments.
struct Launcher {
  GeneratedRegion region;
  size_t shapeArguments = 0;
  /// Those of a host loop's steps. Such a launcher's result moves the loop's counter.
  size_t stepArguments = 0;
  bool isExported = false;
  size_t parameters = 0;
  /// For each of several kernels, the positions of its arguments among the launcher's.
  std::vector<std::vector<size_t>> passed;
};

/// By the last launches of the launcher that is declared at `name`; empty if they pass anything
/// else.
std::vector<std::vector<size_t>> argumentsPassed(const Tokens &tokens, size_t name,
                                                 size_t launches) {
  const std::vector<size_t> parameters = separatorsOf(tokens, name + 1);
  std::vector<std::vector<size_t>> passed;
  for (size_t at = tokens.size(); at-- > name && passed.size() < launches;) {
    const auto shape = tokens[at].text == "<<<" ? separatorsOf(tokens, at) : std::vector<size_t>();
    if (shape.empty())
      continue;
    const std::vector<size_t> arguments = separatorsOf(tokens, shape.back() + 1);
    std::vector<size_t> &positions = *passed.emplace(passed.begin());
    for (size_t argument = 0; argument < countOf(arguments); ++argument) {
      // A type may have the same name.
      size_t declared = parameters.back();
      while (declared > name && (tokens[declared].text != tokens[arguments[argument] + 1].text ||
                                 !isOneOf(tokens[declared + 1].text, {",", ")", "["})))
        --declared;
      if (declared == name)
        return {};
      positions.push_back(std::ranges::lower_bound(parameters, declared) - parameters.begin() - 1);
    }
  }
  return passed;
}

std::optional<Launcher> readLauncher(const GeneratedRegion &region, const std::string &text) {
  const Tokens tokens = rawTokensOf(text.substr(region.begin, region.end - region.begin));
  const auto name = std::ranges::find(tokens, region.launcher, &RawToken::text);
  const auto fallback = std::ranges::find(tokens.rbegin(), tokens.rend(), "<<<", &RawToken::text);
  if (name == tokens.end() || name - tokens.begin() < 2 || fallback == tokens.rend())
    return std::nullopt;
  const auto shape = separatorsOf(tokens, fallback.base() - 1 - tokens.begin());
  const size_t parameters = countOf(separatorsOf(tokens, name + 1 - tokens.begin()));
  const size_t passed = shape.empty() ? 0 : countOf(separatorsOf(tokens, shape.back() + 1));
  if (shape.empty() || parameters < countOf(shape) + passed)
    return std::nullopt;
  Launcher launcher{region, countOf(shape),
                    name[-1].text == "int" ? parameters - countOf(shape) - passed : 0,
                    name[-2].text != "inline", parameters};
  if (!region.followers.empty())
    launcher.passed = argumentsPassed(tokens, name - tokens.begin(), region.followers.size() + 1);
  return region.followers.empty() || !launcher.passed.empty() ? std::optional(launcher)
                                                              : std::nullopt;
}

/// From one call back to the launches that were fused.
TextEdit restoredChain(const Launcher &launcher, const Tokens &tokens, size_t first,
                       const std::vector<size_t> &separators, size_t shape, const std::string &file,
                       const std::string &text) {
  const auto between = [&](size_t from, size_t to) {
    return text.substr(tokens[from].offset, tokens[to].offset - tokens[from].offset);
  };
  for (const RawToken &token :
       std::span(tokens).subspan(separators.front(), separators.back() - separators.front()))
    if (isOneOf(token.text, {"++", "--", "=", "+=", "-=", "*=", "/="}))
      throw UserError(
          displayPath(file), ":", token.line,
          ": the launches of this stale copy cannot be restored, as each would repeat `",
          token.text, "`; move that out of the call");
  // With the comments around it.
  const auto argumentAt = [&](size_t position) {
    const std::string whole = between(separators.at(position), separators.at(position + 1));
    return whole.substr(whole.find_first_not_of(" \t\r\n", 1));
  };
  Strings kernels = {launcher.region.kernel}, launches;
  std::ranges::copy(launcher.region.followers, std::back_inserter(kernels));
  for (const std::vector<size_t> &positions : launcher.passed) {
    Strings arguments;
    for (const size_t position : positions)
      arguments.push_back(argumentAt(position));
    launches.push_back(concat(between(first, separators[0] - 1), kernels[launches.size()], "<<<",
                              between(separators[0] + 1, separators[shape]), ">>>(",
                              join(arguments, ", "), ")"));
  }
  const size_t begin = tokens[first].offset;
  const size_t line = text.rfind('\n', begin) + 1;
  const std::string newLine = concat(text[line - 2] == '\r' ? "\r\n" : "\n",
                                     text.substr(line, text.find_first_not_of(" \t", line) - line));
  // The call may have become the whole body of an `if`.
  const bool isInBlock = isOneOf(tokens[first - 1].text, {";", "{", "}"});
  return {file, begin, tokens[separators.back()].offset + 1 - begin,
          join(launches, (isInBlock ? ";" : ",") + newLine)};
}

/// From `launch_k(grid, block, a)` back to `k<<<grid, block>>>(a)`.
void restoreLaunches(const Launcher &launcher, const std::string &file, const std::string &text,
                     EditSet &edits) {
  const Tokens tokens = rawTokensOf(text);
  const std::vector<GeneratedRegion> regions = generatedRegionsIn(text);
  for (size_t name = 0; name + 1 < tokens.size(); ++name) {
    if (tokens[name].text != launcher.region.launcher ||
        std::ranges::any_of(regions, [&](const GeneratedRegion &region) {
          return region.begin <= tokens[name].offset && tokens[name].offset < region.end;
        }))
      continue;
    const size_t open =
        tokens[name + 1].text == "<" ? endOfTemplateArguments(tokens, name + 1) + 1 : name + 1;
    const auto separators =
        tokens[open].text == "(" ? separatorsOf(tokens, open) : std::vector<size_t>();
    const size_t leading = launcher.shapeArguments + launcher.stepArguments;
    if (countOf(separators) < leading ||
        (!launcher.passed.empty() && countOf(separators) != launcher.parameters))
      throw UserError(displayPath(file), ":", tokens[name].line, ": the stale copy of `",
                      launcher.region.kernel, "` cannot be made again, as this use of `",
                      launcher.region.launcher, "` is no call");
    size_t shape = launcher.shapeArguments;
    while (shape > 2 && separators[shape] == separators[shape - 1] + 2 &&
           tokens[separators[shape] - 1].text == "0")
      --shape;
    size_t first = name;
    while (first >= 1 && (tokens[first - 1].text == "::" ||
                          (tokens[first].text == "::" && tokens[first - 1].isWord)))
      --first;
    if (!launcher.passed.empty()) {
      edits.push_back(restoredChain(launcher, tokens, first, separators, shape, file, text));
      continue;
    }
    if (launcher.stepArguments > 0 && first >= 2 && isOneOf(tokens[first - 1].text, {"+=", "-="}))
      edits.push_back(
          {file, tokens[first - 2].offset, tokens[first].offset - tokens[first - 2].offset, ""});
    const size_t from = tokens[separators[shape]].offset;
    const size_t last = separators[leading];
    const size_t to = tokens[tokens[last].text == "," ? last + 1 : last].offset;
    edits.push_back({file, tokens[name].offset, tokens[name].text.size(), launcher.region.kernel});
    edits.push_back({file, tokens[open].offset, 1, "<<<"});
    edits.push_back({file, from, to - from, ">>>("});
  }
}

bool onlyDeclares(const Survey::Unit &unit, const std::string &launcher, const Request &request) {
  std::set<bool> defines;
  for (const std::string &file : unit.run.userFiles)
    for (const GeneratedRegion &region : generatedRegionsIn(isFile(file) ? request.read(file) : ""))
      if (region.launcher == launcher)
        defines.insert(!region.kernel.empty());
  return defines == std::set{false};
}

/// With the blank line that parts a definition from its kernel.
TextEdit removalOf(const GeneratedRegion &region, const std::string &file, std::string_view text) {
  size_t begin = region.begin;
  for (const std::string_view blank : {"\n\r\n", "\n\n"})
    if (!region.kernel.empty() && text.substr(0, region.begin).ends_with(blank))
      begin = region.begin - blank.size() + 1;
  return {file, begin, region.end - begin, ""};
}

} // namespace

StaleCopies removeStaleCopies(Survey &survey, const Request &request) {
  std::map<Location, const KernelModel *> stale;
  const auto &members = survey.project.members;
  const auto findStale = [&] {
    stale.clear();
    for (size_t index = 0; index < members.size(); ++index)
      for (const KernelModel &model : survey.units[index].models)
        if (model.copy && model.copy->isStale && members[index].reportsOn(model.where.file))
          stale.emplace(model.copy->where, &model);
  };
  findStale();
  if (stale.empty())
    return {};
  // Any unit may call a launcher.
  std::vector<size_t> others;
  for (size_t index = 0; index < members.size(); ++index)
    if (!members[index].isHostCode())
      others.push_back(index);
  extendSurvey(survey, others, request);
  findStale();

  StaleCopies result;
  EditSet edits;
  for (const auto &[where, model] : stale) {
    const std::string home = request.read(where.file);
    std::optional<Launcher> launcher;
    for (const GeneratedRegion &region : generatedRegionsIn(home))
      if (region.launcher == model->copy->launcher && region.isMadeFrom(model->name))
        launcher = readLauncher(region, home);
    const std::string place =
        concat(displayPath(where.file), ":", where.line, ": the stale copy of `", model->name, "`");
    if (!launcher)
      throw UserError(
          place,
          " has lost its launcher or its closing comment; delete it, and restore the launches");
    std::set<std::string> files;
    bool isDeclared = false;
    for (const Survey::Unit &unit : survey.units) {
      const bool isHome = unit.run.userFiles.contains(where.file);
      const bool declares =
          !isHome && launcher->isExported && onlyDeclares(unit, launcher->region.launcher, request);
      isDeclared |= declares;
      if (isHome || declares)
        files.insert(unit.run.userFiles.begin(), unit.run.userFiles.end());
    }
    for (const std::string &file : files) {
      const std::string text = request.read(file);
      if (findWord(text, launcher->region.launcher) == std::string::npos)
        continue;
      restoreLaunches(*launcher, file, text, edits);
      for (const GeneratedRegion &region : generatedRegionsIn(text))
        if (region.launcher == launcher->region.launcher)
          edits.push_back(removalOf(region, file, text));
      result.texts[file] = text;
    }
    if (launcher->isExported && !isDeclared && !survey.project.hasDatabase)
      throw UserError(place, " is launched from other files; name those too, or the build with -p");
    result.options[{where.file, launcher->region.kernel}] = launcher->region.options;
    result.notes.push_back(
        {model->where,
         concat("the copy of `", model->name,
                "` was stale; it is made again, or removed if the rewrite no longer applies")});
  }
  for (auto &[file, text] : result.texts)
    text = applyEdits(file, text, edits);
  return result;
}

} // namespace cuperf
