#include "Exec/Coverage/Unreached.h"

#include "Core/Files.h"
#include "Exec/Coverage/ProbedLine.h"

#include <algorithm>

namespace cuperf {
namespace {

constexpr size_t npos = std::string_view::npos;

bool isChangedStatement(const RevisedText &text, int line) {
  return text.line(line).find(';') != npos && text.isNewLine(line) && !text.isGenerated(line);
}

/// The lines that a function spans, and those of its changed statements.
struct DeviceFunction {
  int first = 0, last = 0;
  std::vector<int> lines;
};

std::vector<DeviceFunction> functionsIn(const RevisedText &text, std::string_view specifier) {
  std::vector<DeviceFunction> functions;
  const std::string_view code = text.code();
  for (size_t at = 0; (at = findWord(code, specifier, at)) != npos; ++at) {
    const size_t open = code.find_first_of("{;", at);
    const size_t head = code.find_last_of(";{}", at) + 1;
    if (open == npos || code[open] != '{' || code.substr(at, open - at).find(')') == npos ||
        hasWord(code.substr(head, open - head), {"__host__"}) ||
        trim(text.line(text.lineAt(at))).starts_with('#') ||
        trim(text.line(text.lineAt(at))).ends_with('\\'))
      continue;
    DeviceFunction function{text.lineAt(at), text.lineAt(endOfBrackets(code, open) - 1)};
    for (int line = text.lineAt(open); line <= function.last; ++line)
      if (isChangedStatement(text, line))
        function.lines.push_back(line);
    functions.push_back(function);
  }
  return functions;
}

/// A changed line in a branch that the compiler has dropped, with its `if`, which is not new.
std::optional<int> findFoldedBranch(const RevisedText &text, const DeviceFunction &function,
                                    const std::set<int> &compiled) {
  const std::string_view code = text.code();
  const auto hasCode = [&](int first, int last) {
    return compiled.lower_bound(first) != compiled.upper_bound(last);
  };
  for (size_t at = text.offsetOf(function.first);
       (at = findWord(code, "if", at)) != npos && text.lineAt(at) <= function.last; ++at) {
    size_t begin = endOfBrackets(code, code.find('(', at));
    if (text.isNewLine(text.lineAt(at)) || hasCode(text.lineAt(at), text.lineAt(begin - 1)) ||
        trim(text.line(text.lineAt(at))).starts_with('#'))
      continue;
    for (bool goesOn = true; goesOn;) {
      const size_t end = endOfStatement(code, begin);
      const int first = text.lineAt(begin), last = text.lineAt(end - 1);
      for (const int line : function.lines)
        if (line >= first && line <= last && !hasCode(first, last))
          return line;
      goesOn = trim(code.substr(end)).starts_with("else");
      begin = code.find("else", end) + 4;
    }
  }
  return std::nullopt;
}

} // namespace

std::vector<Reach> reachOf(const std::vector<std::vector<Site>> &kernels,
                           const std::vector<RevisedText> &texts, Side side,
                           const std::set<std::string> &known) {
  using Place = std::pair<const RevisedText *, int>;
  std::map<std::string_view, const RevisedText *> textOf;
  std::map<Place, ProbedLine> lines;
  std::vector<std::set<Place>> places(kernels.size());
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel)
    for (const Site &site : kernels[kernel]) {
      const auto [entry, isNew] = textOf.try_emplace(site.source.file);
      for (const RevisedText &text : texts)
        if (isNew && text.isCalled(site.source.file))
          entry->second = &text;
      const Place place(entry->second, site.source.line);
      if (!place.first || place.first->line(place.second).empty())
        continue;
      lines.try_emplace(place, *place.first, place.second).first->second.sites.push_back(&site);
      places[kernel].insert(place);
    }
  std::vector<Reach> reaches(kernels.size());
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel)
    for (const Place &place : places[kernel]) {
      const auto [text, number] = place;
      const ProbedLine &line = lines.at(place);
      const bool isMissed = line.hasUnreachedChange(known, [&](int other) {
        return lines.contains({place.first, other});
      }) || (side == Side::Baseline && line.isUntestedGuard());
      Reach &reach = reaches[kernel];
      reach.lines += isMissed || text->isNewLine(number);
      reach.linesRun += !isMissed && text->isNewLine(number);
      if (text->isGenerated(number) ? line.hasUnreachedTrap() : isMissed)
        reach.unreached.push_back(text->placeOf(number));
    }
  return reaches;
}

std::optional<std::string> unreachedDifference(const std::vector<Site> &kernel,
                                               const std::vector<Site> &original) {
  std::map<std::string_view, int> left;
  for (const Site &site : original)
    ++left[site.signature];
  const Site *different = nullptr;
  for (const Site &site : kernel) {
    const auto known = left.find(site.signature);
    if (site.kind == Site::Kind::Comparison)
      continue;
    if (site.ran && (known == left.end() || known->second-- == 0))
      return std::nullopt;
    if (!different && known == left.end())
      different = &site;
  }
  if (!different)
    return std::nullopt;
  return different->source.line > 0
             ? concat(fileName(std::string(different->source.file)), ":", different->source.line)
             : "a branch";
}

Strings linesWithoutCode(const std::vector<KernelCode> &kernels,
                         const std::vector<RevisedText> &texts, bool isAnyChanged) {
  std::map<std::string, std::set<int>> byFile;
  for (const KernelCode &kernel : kernels)
    for (const auto &[file, lines] : kernel.lines)
      byFile[file].insert(lines.begin(), lines.end());
  Strings places;
  // Without line information, nothing is known.
  if (byFile.empty())
    return places;
  for (const RevisedText &text : texts) {
    std::set<int> compiled;
    for (const auto &[file, lines] : byFile)
      if (text.isCalled(file))
        compiled.insert(lines.begin(), lines.end());
    for (const std::string_view specifier : {"__global__", "__device__"})
      for (const DeviceFunction &function : functionsIn(text, specifier)) {
        if (function.lines.empty())
          continue;
        // A small function may be folded into its callers, and leave no line of its own.
        const bool hasCode =
            compiled.lower_bound(function.first) != compiled.upper_bound(function.last);
        if ((specifier == "__global__" && !hasCode) ||
            (!isAnyChanged && std::ranges::none_of(function.lines, [&](int line) {
              return compiled.contains(line);
            })))
          places.push_back(text.placeOf(function.lines[0]));
        else if (const auto line =
                     hasCode ? findFoldedBranch(text, function, compiled) : std::nullopt)
          places.push_back(text.placeOf(*line));
      }
  }
  return places;
}

HostChanges hostChangesIn(const std::vector<Revision> &revisions) {
  HostChanges changes;
  for (const Revision &revision : revisions)
    for (const RevisedText &text : {RevisedText(revision.after, revision.before),
                                    RevisedText(revision.before, revision.after)}) {
      std::set<int> onDevice;
      for (const std::string_view specifier : {"__global__", "__device__"})
        for (const DeviceFunction &function : functionsIn(text, specifier))
          for (int line = function.first; line <= function.last; ++line)
            onDevice.insert(line);
      const std::string_view code = text.code();
      for (int line = 1; line <= text.lineCount(); ++line) {
        if (!text.isNewLine(line) || text.isGenerated(line) || onDevice.contains(line))
          continue;
        // A line may be any part of a statement, or hold several.
        const size_t start = text.offsetOf(line);
        for (size_t at = start, end = 0; at < start + text.line(line).size(); at = end) {
          const size_t begin = at == 0 ? 0 : code.find_last_of(";{}", at - 1) + 1;
          end = std::min(code.find_first_of(";{}", at), code.size() - 1) + 1;
          const std::string_view statement = code.substr(begin, end - begin);
          if (trim(text.line(line)).starts_with('#'))
            changes.macros = true;
          else if (text.isNew(at, end) &&
                   !trim(code.substr(at, start + text.line(line).size() - at)).empty() &&
                   !hasWord(statement, {"__global__", "__device__", "__constant__"}))
            (text.isLaunch(statement) ? changes.launches : changes.otherStatements) = true;
        }
      }
    }
  return changes;
}

} // namespace cuperf
