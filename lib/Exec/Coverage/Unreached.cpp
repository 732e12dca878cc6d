#include "Exec/Coverage/Unreached.h"

#include "Core/Files.h"
#include "Exec/Coverage/Definitions.h"
#include "Exec/Coverage/Functions.h"
#include "Exec/Coverage/ProbedLine.h"

#include <algorithm>

namespace cuperf {
namespace {

constexpr size_t npos = std::string_view::npos;

using Place = std::pair<const RevisedText *, int>;

/// The lines of the texts that some kernels have code for.
struct ProbedLines {
  ProbedLines(const std::vector<std::vector<Site>> &kernels, const std::vector<RevisedText> &texts)
      : places(kernels.size()) {
    std::map<std::string_view, const RevisedText *> textOf;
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
  }

  auto between(const RevisedText &text, int first, int last) const {
    return std::ranges::subrange(lines.lower_bound({&text, first}),
                                 lines.lower_bound({&text, std::max(first, last + 1)}));
  }

  Uses usesIn(const std::vector<RevisedText> &texts, Side side) const {
    if (side == Side::Baseline)
      return {};
    return usesOfChangedDefinitions(texts, [&](const RevisedText &text, int first, int last) {
      return std::ranges::any_of(between(text, first, last),
                                 [](const auto &line) { return line.second.doesWork(); });
    });
  }

  std::map<Place, ProbedLine> lines;
  /// For each kernel.
  std::vector<std::set<Place>> places;
};

std::set<int> linesOf(const std::vector<KernelCode> &kernels, const RevisedText &text) {
  std::map<std::string_view, bool> isOwn;
  std::set<int> compiled;
  for (const KernelCode &kernel : kernels)
    for (const auto &[file, lines] : kernel.lines) {
      if (!isOwn.contains(file))
        isOwn[file] = text.isCalled(file);
      if (isOwn[file])
        compiled.insert(lines.begin(), lines.end());
    }
  return compiled;
}

bool hasCodeIn(const DeviceFunction &function, const std::set<int> &compiled) {
  return compiled.lower_bound(function.first) != compiled.upper_bound(function.last);
}

/// A changed line in a branch that the compiler has dropped, with its `if`. A new one may only have
/// been merged into other code, unless it writes memory or no kernel has changed.
std::optional<int> findFoldedBranch(const RevisedText &text, const DeviceFunction &function,
                                    const std::set<int> &compiled, bool isAnyChanged) {
  const std::string_view code = text.code();
  const auto hasCode = [&](int first, int last) {
    return compiled.lower_bound(first) != compiled.upper_bound(last);
  };
  for (size_t at = text.offsetOf(function.first);
       (at = findWord(code, "if", at)) != npos && text.lineAt(at) <= function.last; ++at) {
    size_t begin = endOfBrackets(code, code.find('(', at));
    if (hasCode(text.lineAt(at), text.lineAt(begin - 1)) ||
        trim(text.line(text.lineAt(at))).starts_with('#'))
      continue;
    for (bool goesOn = true; goesOn;) {
      const size_t end = endOfStatement(code, begin);
      const int first = text.lineAt(begin), last = text.lineAt(end - 1);
      for (const int line : function.lines)
        if (line >= first && line <= last && !hasCode(first, last) &&
            (!text.isNewLine(text.lineAt(at)) || !isAnyChanged ||
             writesMemory(text, function, begin, end)))
          return line;
      goesOn = trim(code.substr(end)).starts_with("else");
      begin = code.find("else", end) + 4;
    }
  }
  return std::nullopt;
}

/// The changed uses of macros that define device functions, of which no kernel holds any code.
std::vector<int> idleDefiningMacros(const RevisedText &text, const std::set<int> &compiled) {
  std::vector<int> lines;
  const std::string code = text.withoutDirectives();
  for (const RevisedText::Macro &macro : text.macros()) {
    if (!macro.body.starts_with('(') || macro.body.find('{') == npos ||
        !hasWord(macro.body, {"__device__", "__global__"}))
      continue;
    for (size_t at = 0; (at = findWord(code, macro.name, at)) != npos; ++at)
      if (const size_t end = endOfBrackets(code, code.find('(', at));
          text.hasNewPart(at, end) &&
          compiled.lower_bound(text.lineAt(at)) == compiled.upper_bound(text.lineAt(end - 1)))
        lines.push_back(text.lineAt(at));
  }
  return lines;
}

} // namespace

std::vector<Reach> reachOf(const std::vector<std::vector<Site>> &kernels,
                           const std::vector<RevisedText> &texts, Side side,
                           const std::set<std::string> &unusedLines) {
  const ProbedLines probed(kernels, texts);
  const auto &lines = probed.lines;
  Uses uses = probed.usesIn(texts, side);
  std::vector<Reach> reaches(kernels.size());
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel)
    for (const Place &place : probed.places[kernel]) {
      const auto [text, number] = place;
      const ProbedLine &line = lines.at(place);
      const bool isNewlyUsed =
          !text->isNewLine(number) && unusedLines.contains(std::string(trim(text->line(number))));
      const bool isMissed =
          (isNewlyUsed && (line.hasIdleEffect() || (line.doesWork() && !line.hasWorked()))) ||
          line.hasUnreachedChange();
      Reach &reach = reaches[kernel];
      reach.lines += isMissed || text->isNewLine(number);
      if (!isMissed && text->isNewLine(number))
        reach.linesRun.insert(text->placeOf(number));
      if (text->isGenerated(number) ? line.hasUnreachedTrap() : isMissed)
        reach.unreached.push_back(text->placeOf(number));
      const std::set<size_t> &used = uses[text];
      const size_t start = text->offsetOf(number);
      if (!text->isGenerated(number) &&
          (text->isNewLine(number) ||
           used.lower_bound(start) != used.lower_bound(start + text->line(number).size())))
        reach.edited[{line.sites[0]->source.file, number}] = text->placeOf(number);
      if (!hasWord(text->line(number), {"else"}) &&
          findWord(text->line(number), "if", text->line(number).find(';')) == npos)
        reach.straightLines.emplace(line.sites[0]->source.file, number);
    }
  return reaches;
}

Instrumented instrumentedFor(const std::vector<std::vector<Site>> &kernels,
                             const std::vector<RevisedText> &texts, Side side) {
  const ProbedLines probed(kernels, texts);
  if (probed.lines.empty())
    return {};
  return withCounters(texts, side, probed.usesIn(texts, side),
                      [&](const RevisedText &text, int first, int last) {
                        return !probed.between(text, first, last).empty();
                      });
}

Strings idleStoresOf(const std::vector<Site> &kernel, const std::vector<RevisedText> &texts) {
  const std::vector<std::vector<Site>> kernels{kernel};
  const ProbedLines probed(kernels, texts);
  Strings places;
  for (const auto &[place, line] : probed.lines)
    if (line.hasIdleEffect())
      places.push_back(place.first->placeOf(place.second));
  return places;
}

std::optional<std::string> unreachedDifference(const std::vector<Site> &kernel,
                                               const std::vector<Site> &original, bool hasEdits) {
  // An edit that ran may well move a rare path, such as one of the math library's.
  std::set<std::pair<std::string_view, int>> excused;
  for (const Site &site : kernel)
    if (hasEdits && site.ran)
      excused.emplace(site.source.file, site.source.line);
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
    if (!different && known == left.end() &&
        !excused.contains({site.source.file, site.source.line}))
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
  Strings places;
  // Without line information, nothing is known.
  if (std::ranges::all_of(kernels, [](const KernelCode &kernel) { return kernel.lines.empty(); }))
    return places;
  for (const RevisedText &text : texts) {
    const std::set<int> compiled = linesOf(kernels, text);
    const std::vector<DeviceFunction> functions = deviceFunctionsIn(text);
    // An inlined call leaves only the lines of what it calls.
    const auto isCompiled = [&](int line) {
      return compiled.contains(line) || std::ranges::any_of(functions, [&](const auto &callee) {
               return !callee.name.empty() && line > callee.last &&
                      std::ranges::any_of(callee.lines,
                                          [&](int own) { return compiled.contains(own); }) &&
                      hasWord(text.line(line), {callee.name});
             });
    };
    for (const int line : idleDefiningMacros(text, compiled))
      places.push_back(text.placeOf(line));
    for (const DeviceFunction &function : functions) {
      if (function.lines.empty())
        continue;
      // A small function may be folded into its callers, and leave no line of its own. Its
      // counters tell.
      const bool hasCode = hasCodeIn(function, compiled);
      if ((!hasCode && function.isKernel) ||
          (!isAnyChanged && std::ranges::none_of(function.lines, isCompiled)))
        places.push_back(text.placeOf(function.lines[0]));
      else if (const auto line = hasCode ? findFoldedBranch(text, function, compiled, isAnyChanged)
                                         : std::nullopt)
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
      for (const DeviceFunction &function : deviceFunctionsIn(text))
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
