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

/// A diff may take any closing brace, or `#pragma unroll`, for the new one.
bool isBracket(std::string_view line) {
  return isOneOf(trim(line), {"} else {", "#pragma unroll"}) ||
         std::ranges::none_of(line, isIdentifierChar);
}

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

  /// What has no code of its own runs with its statement, or else with the nearest block that has
  /// some. Returns the lines of that which do work.
  std::vector<Place> workAround(const RevisedText &text, size_t offset) const {
    const std::string_view code = text.code();
    std::vector<Place> work;
    const auto add = [&](int first, int last, bool skipsHeads) {
      for (const auto &[place, line] : between(text, first, last))
        if (line.doesWork() &&
            (!skipsHeads || !hasWord(text.line(place.second), {"if", "for", "while"})))
          work.push_back(place);
    };
    add(text.lineAt(offset), text.lineAt(offset), false);
    if (work.empty())
      add(text.lineAt(
              code.find_first_not_of(" \t\r\n", code.substr(0, offset).find_last_of(";{}") + 1)),
          text.lineAt(std::min(code.find_first_of(";{}", offset), code.size())), true);
    int depth = 0;
    for (size_t at = offset; work.empty() && at-- > 0;) {
      depth += (code[at] == '}') - (code[at] == '{');
      if (depth >= 0)
        continue;
      depth = 0;
      // In a `switch`, the block is first the part since the last label.
      for (int label = text.lineAt(offset); label > text.lineAt(at); --label)
        if (hasWord(text.line(label), {"case", "default"})) {
          add(label, text.lineAt(offset), false);
          break;
        }
      if (!work.empty())
        break;
      if (trim(code.substr(0, at)).ends_with(')') || isOneOf(wordBefore(code, at), {"else", "do"}))
        add(text.lineAt(at) + 1, text.lineAt(endOfBrackets(code, at) - 1), false);
    }
    return work;
  }

  /// By a line that shows it, the changed lines and uses of changed definitions that never ran,
  /// though they have no instruction that says so.
  std::multimap<Place, int> idleChanges(const std::vector<RevisedText> &texts,
                                        const Uses &uses) const {
    std::multimap<Place, int> idle;
    const auto check = [&](const RevisedText &text, size_t offset) {
      const int number = text.lineAt(offset);
      if (text.isGenerated(number))
        return;
      const std::vector<Place> work = workAround(text, offset);
      if (!work.empty() &&
          (std::ranges::none_of(work, [&](Place place) { return lines.at(place).hasWorked(); }) ||
           lines.at(work[0]).isIdleAt(offset)))
        idle.emplace(work[0], number);
    };
    for (const RevisedText &text : texts) {
      if (between(text, 1, text.lineCount()).empty())
        continue;
      for (int number = 1; number <= text.lineCount(); ++number)
        if (const auto own = lines.find({&text, number});
            (own == lines.end() || !own->second.doesWork()) && text.isNewLine(number) &&
            !isBracket(text.line(number)))
          check(text, trim(text.line(number)).data() - text.code().data());
      if (const auto own = uses.find(&text); own != uses.end())
        for (const size_t offset : own->second)
          check(text, offset);
    }
    return idle;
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

/// A kernel that the program does not hold calls nothing.
bool mayBeCalled(const DeviceFunction &function, const std::vector<RevisedText> &texts,
                 const std::vector<KernelCode> &kernels) {
  return function.name.empty() || std::ranges::any_of(texts, [&](const RevisedText &text) {
           std::vector<DeviceFunction> absent = deviceFunctionsIn(text);
           std::erase_if(absent, [compiled = linesOf(kernels, text)](const DeviceFunction &other) {
             return !other.isKernel || hasCodeIn(other, compiled);
           });
           const std::string_view code = text.code();
           for (size_t at = findWord(code, function.name, 0); at != npos;
                at = findWord(code, function.name, at + 1)) {
             const auto holdsIt = [at](const DeviceFunction &other) {
               return at > other.body && at < other.end;
             };
             if (&code[at] != function.name.data() && std::ranges::none_of(absent, holdsIt))
               return true;
           }
           return false;
         });
}

/// A changed line in a branch that the compiler has dropped, with its `if`. A new one may only have
/// been merged into other code, unless it writes memory.
std::optional<int> findFoldedBranch(const RevisedText &text, const DeviceFunction &function,
                                    const std::set<int> &compiled) {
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
            (!text.isNewLine(text.lineAt(at)) || writesMemory(text, function, begin, end)))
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
                           const std::set<std::string> &known,
                           const std::set<std::string> &unusedLines) {
  const ProbedLines probed(kernels, texts);
  const auto &lines = probed.lines;
  Uses uses;
  if (side == Side::Candidate)
    uses = usesOfChangedDefinitions(texts, [&](const RevisedText &text, int first, int last) {
      return std::ranges::any_of(probed.between(text, first, last),
                                 [](const auto &line) { return line.second.doesWork(); });
    });
  const std::multimap<Place, int> idle = probed.idleChanges(texts, uses);
  std::vector<Reach> reaches(kernels.size());
  for (size_t kernel = 0; kernel < kernels.size(); ++kernel)
    for (const Place &place : probed.places[kernel]) {
      const auto [text, number] = place;
      const ProbedLine &line = lines.at(place);
      const bool isNewlyUsed =
          !text->isNewLine(number) && unusedLines.contains(std::string(trim(text->line(number))));
      const bool isMissed =
          (isNewlyUsed && (line.hasIdleEffect() || (line.doesWork() && !line.hasWorked()))) ||
          line.hasUnreachedChange(
              known, [&](int other) { return lines.contains({place.first, other}); }) ||
          (side == Side::Baseline && line.isUntestedGuard());
      Reach &reach = reaches[kernel];
      reach.lines += isMissed || text->isNewLine(number);
      reach.linesRun += !isMissed && text->isNewLine(number);
      if (text->isGenerated(number) ? line.hasUnreachedTrap() : isMissed)
        reach.unreached.push_back(text->placeOf(number));
      for (auto [entry, end] = idle.equal_range(place); entry != end; ++entry)
        if (const std::string other = text->placeOf(entry->second);
            std::ranges::count(reach.unreached, other) == 0) {
          reach.unreached.push_back(other);
          ++reach.lines;
        }
      const std::set<size_t> &used = uses[text];
      const size_t start = text->offsetOf(number);
      if (!text->isGenerated(number) &&
          (text->isNewLine(number) ||
           used.lower_bound(start) != used.lower_bound(start + text->line(number).size())))
        reach.edited[{line.sites[0]->source.file, number}] = text->placeOf(number);
    }
  return reaches;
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
                                               const std::vector<Site> &original) {
  std::map<std::string_view, int> left;
  for (const Site &site : original)
    ++left[site.signature];
  const Site *different = nullptr;
  for (const Site &site : kernel) {
    const auto known = left.find(site.signature);
    if (site.kind == Site::Kind::Comparison || site.kind == Site::Kind::HiddenComparison)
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
  Strings places;
  // Without line information, nothing is known.
  if (std::ranges::all_of(kernels, [](const KernelCode &kernel) { return kernel.lines.empty(); }))
    return places;
  for (const RevisedText &text : texts) {
    const std::set<int> compiled = linesOf(kernels, text);
    for (const DeviceFunction &function : deviceFunctionsIn(text)) {
      if (function.lines.empty())
        continue;
      // A small function may be folded into its callers, and leave no line of its own.
      const bool hasCode = hasCodeIn(function, compiled);
      if ((!hasCode && (function.isKernel || !mayBeCalled(function, texts, kernels))) ||
          (!isAnyChanged &&
           std::ranges::none_of(function.lines, [&](int line) { return compiled.contains(line); })))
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
