#include "Exec/Coverage/Changes.h"

#include "Core/Files.h"
#include "Core/GeneratedCode.h"
#include "Core/ScratchRoot.h"
#include "Exec/Coverage/PtxCode.h"
#include "Exec/Coverage/Unreached.h"

#include <algorithm>

namespace cuperf {
namespace {

constexpr size_t kMaxNamed = 4;

std::string listOf(Strings items) {
  const size_t more = items.size() - std::min(items.size(), kMaxNamed);
  items.resize(items.size() - more);
  return concat(join(items, ", "), more > 0 ? concat(" and ", more, " more") : "");
}

/// A library's template arguments can fill a screen.
std::string nameOf(const KernelCode &kernel) {
  constexpr size_t kMaxLength = 100;
  const std::string name = record::shortName(kernel.name);
  return name.size() > kMaxLength ? name.substr(0, kMaxLength) + "..." : name;
}

const KernelCode *namesakeOf(const KernelCode &kernel, const std::vector<KernelCode> &others) {
  const auto found = std::ranges::find(others, kernel.name, &KernelCode::name);
  return found == others.end() ? nullptr : &*found;
}

/// A library has kernels for every size of input, and no run launches them all. Those that it left
/// out hold nothing of the user's that has not run in the others.
bool isSpareOfLibrary(const KernelCode &kernel, const std::vector<KernelCode> &changed) {
  std::map<std::string, std::set<int>> launched;
  bool isInUse = false;
  for (const KernelCode &other : changed) {
    isInUse |= other.isLibrary && other.launches > 0;
    for (const auto &[file, lines] : other.lines)
      if (other.launches > 0)
        launched[file].insert(lines.begin(), lines.end());
  }
  return kernel.isLibrary && isInUse && std::ranges::all_of(kernel.lines, [&](const auto &file) {
           return std::ranges::all_of(file.second, [&](int line) {
             return line == 0 || launched[file.first].contains(line);
           });
         });
}

/// The user's own file for one that a build read, which may have been a copy below a private root.
std::optional<Revision::Side> originalOf(const std::string &built) {
  std::optional<Revision::Side> found;
  for (size_t at = 0; at != std::string::npos; at = built.find('/', at + 1))
    if (const std::string path = built.substr(at); isFile(path))
      if (std::string text = readFile(path); !found || found->text == text) {
        found = {canonicalPath(path), std::move(text)};
        // A still shorter path would be another checkout's.
        if (!isWithin(found->path, scratchRoot()))
          break;
      }
  return found;
}

void addUnchanged(const std::string &file, std::vector<Revision> &revisions) {
  if (std::ranges::none_of(revisions, [&](const Revision &known) {
        return known.after.isCalled(file) || known.before.isCalled(file);
      }))
    if (const auto own = originalOf(file))
      revisions.push_back({*own, *own});
}

/// A changed definition may be used in a file that has not changed, or passed on by its headers.
void addFilesOf(const KernelCode &kernel, std::vector<Revision> &revisions) {
  for (const auto &[file, lines] : kernel.lines)
    if (!revisions.empty())
      addUnchanged(file, revisions);
  for (size_t index = 0; index < revisions.size();) {
    const Revision::Side side = revisions[index++].after;
    for (const std::string_view line : splitLines(side.text))
      if (const Strings parts = split(trim(line).starts_with("#include") ? line : "", '"');
          parts.size() > 1)
        addUnchanged(canonicalPath(parts[1], parentPath(side.path)), revisions);
  }
}

void findDropped(const DeviceCodes &codes, Changes &changes) {
  if (std::ranges::any_of(codes.candidate, [&](const KernelCode &kernel) {
        const KernelCode *original = namesakeOf(kernel, codes.baseline);
        return kernel.launches > 0 && (!original || original->launches == 0);
      }))
    return;
  for (const KernelCode &kernel : codes.baseline)
    if (const KernelCode *kept = namesakeOf(kernel, codes.candidate);
        kernel.launches > 0 && !kernel.isLibrary && kept && kept->launches == 0) {
      changes.dropped.push_back(kernel.symbol);
      addFilesOf(kernel, changes.revisions);
    }
}

/// With those that the baseline holds too, but never launches.
std::vector<KernelCode> changedKernels(const DeviceCodes &codes) {
  std::vector<KernelCode> known = codes.baseline;
  std::erase_if(known, [&](const KernelCode &kernel) {
    const auto isLaunched = [&](const KernelCode &other) {
      return other.launches > 0 && other.name == kernel.name;
    };
    return kernel.launches == 0 && !kernel.isEmpty &&
           std::ranges::any_of(codes.candidate, isLaunched) &&
           std::ranges::none_of(codes.baseline, isLaunched);
  });
  return kernelsOnlyIn(codes.candidate, known);
}

void findUnusedLines(const DeviceCodes &codes, Changes &changes) {
  std::set<std::string> all, used;
  for (const Revision &revision : changes.revisions) {
    const RevisedText text(revision.before, revision.before);
    for (int line = 1; line <= text.lineCount(); ++line)
      all.emplace(trim(text.line(line)));
    for (const KernelCode &kernel : codes.baseline)
      for (const auto &[file, lines] : kernel.lines)
        if (kernel.launches > 0 && text.isCalled(file))
          for (const int line : lines)
            used.emplace(trim(text.line(line)));
  }
  // Without line information, nothing is known.
  if (!used.empty())
    std::ranges::set_difference(all, used,
                                std::inserter(changes.unusedLines, changes.unusedLines.end()));
}

/// The baseline's launchers are never forced, so nothing shows what their originals did.
std::set<std::string> droppedFromFallbacks(const DeviceCodes &codes,
                                           const std::vector<Revision> &revisions) {
  std::set<std::string> places;
  const std::vector<KernelCode> replaced = kernelsOnlyIn(codes.baseline, codes.candidate);
  for (const Revision &revision : revisions)
    for (const GeneratedRegion &region : generatedRegionsIn(revision.before.text))
      for (const KernelCode &kernel : replaced) {
        const std::string name = templateNameOf(kernel.symbol);
        if (kernel.launches > 0 || !region.isMadeFrom(name.substr(name.rfind(':') + 1)))
          continue;
        const RevisedText text(revision.before, revision.after);
        for (const auto &[file, lines] : kernel.lines)
          for (const int line : text.isCalled(file) ? lines : std::set<int>())
            if (text.isNewLine(line) &&
                (!text.keepsShape(text.offsetOf(line), text.offsetOf(line) + 1) ||
                 hasWord(text.line(line), {"if"})))
              places.insert(text.placeOf(line));
      }
  return places;
}

/// The interpreter's memory is always in order, and a GPU's mostly is.
bool losesFence(const DeviceCodes &codes, const std::vector<KernelCode> &changed) {
  const auto fencesIn = [](const std::vector<KernelCode> &kernels, auto fences) {
    std::set<std::string> places;
    for (const KernelCode &kernel : kernels)
      if (kernel.launches > 0 && !kernel.isLibrary)
        places.insert((kernel.*fences).begin(), (kernel.*fences).end());
    return places.size();
  };
  const auto hasFewer = [&](auto fences) {
    return fencesIn(codes.candidate, fences) < fencesIn(codes.baseline, fences);
  };
  return (hasFewer(&KernelCode::fences) || hasFewer(&KernelCode::systemFences)) &&
         std::ranges::any_of(changed, [](const KernelCode &kernel) {
           return kernel.launches > 0 && kernel.pollsMemory;
         });
}

} // namespace

Changes changesBetween(const DeviceCodes &codes, std::vector<Revision> revisions) {
  Changes changes{std::move(revisions)};
  const std::vector<KernelCode> changed = changedKernels(codes);
  for (const KernelCode &kernel : changed)
    if ((!kernel.isEmpty || namesakeOf(kernel, codes.baseline)) &&
        (kernel.launches > 0 || !isSpareOfLibrary(kernel, changed)))
      changes.kernels.push_back({kernel.symbol, nameOf(kernel), kernel.isLibrary, kernel.launches});
  for (const KernelCode &kernel : kernelsOnlyIn(codes.baseline, codes.candidate))
    if (kernel.launches > 0)
      changes.replaced.push_back(kernel.symbol);
  for (const KernelCode &kernel : changed) {
    addFilesOf(kernel, changes.revisions);
    const KernelCode *original = namesakeOf(kernel, codes.baseline);
    for (const auto &[name, layout] : kernel.layouts)
      for (const auto &[old, oldLayout] : original ? original->layouts : kernel.layouts)
        // One that is gone may only have been renamed.
        if (original && oldLayout != layout &&
            (old == name || (!original->layouts.contains(name) && !kernel.layouts.contains(old))))
          changes.variables.emplace(name, old);
  }
  findDropped(codes, changes);
  findUnusedLines(codes, changes);
  return changes;
}

std::string unreachedOriginals(const std::set<std::string> &places) {
  return concat(
      "the candidate drops or replaces the baseline's ", join({places.begin(), places.end()}, ", "),
      ", which this run does not exercise; give the program a size or an input that does");
}

void addUnreached(ChangedKernel &kernel, const std::string &place) {
  if (std::ranges::count(kernel.unreached, place) > 0)
    return;
  kernel.lines += kernel.linesRun.erase(place) == 0;
  kernel.unreached.push_back(place);
  std::ranges::sort(kernel.unreached, {}, [](const std::string &own) {
    const size_t colon = own.rfind(':');
    return std::pair(own.substr(0, colon), parseInteger(own.substr(colon + 1)));
  });
}

std::string unreadData(const std::string &what) {
  return what +
         " has changed, but no result shows it; give the program an input that reads all of it";
}

Strings gapsIn(const DeviceCodes &codes, const std::vector<Revision> &revisions,
               bool resultsMoved) {
  const std::vector<KernelCode> changed = kernelsOnlyIn(codes.candidate, codes.baseline);
  std::set<std::string> data;
  for (const KernelCode &kernel : changed) {
    const KernelCode *original = namesakeOf(kernel, codes.baseline);
    if (!original || kernel.launches == 0 || resultsMoved)
      continue;
    for (const auto &[name, value] : kernel.variables)
      if (original->variables.contains(name) && original->variables.at(name) != value)
        data.insert("the initial value of " + name);
    if (data.empty() && original->instructions == kernel.instructions)
      data.insert("the constant data of " + nameOf(kernel));
  }
  Strings gaps;
  for (const std::string &what : data)
    gaps.push_back(unreadData(what));
  if (const auto places = droppedFromFallbacks(codes, revisions); !places.empty())
    gaps.push_back(unreachedOriginals(places));
  if (losesFence(codes, changed))
    gaps.emplace_back("the candidate drops or narrows a memory fence, though its blocks still "
                      "exchange values; no run can show that to be safe");
  std::vector<RevisedText> texts;
  texts.reserve(revisions.size());
  for (const Revision &revision : revisions)
    texts.emplace_back(revision.after, revision.before);
  if (const Strings lines =
          codes.isComplete ? linesWithoutCode(codes.candidate, texts, !changed.empty()) : Strings();
      !lines.empty())
    gaps.push_back(concat("the program holds no code for the change at ", listOf(lines),
                          "; validate a program that instantiates or calls it"));
  return gaps;
}

std::optional<std::string> findChangedApproximation(const DeviceCodes &codes) {
  std::map<std::string, std::array<int, 2>> counts;
  std::array<int, 2> exact{};
  for (const int side : {0, 1})
    for (const KernelCode &kernel : side == 0 ? codes.baseline : codes.candidate) {
      if (kernel.launches == 0)
        continue;
      exact[side] += kernel.exactDivisions;
      for (const auto &[name, count] : kernel.approximations)
        counts[name][side] += count;
    }
  // Unrolling gives more of both sorts, and a replacement more of one for less of the other.
  Strings changed;
  for (const auto &[name, count] : counts)
    if (count[0] == 0 || count[1] == 0 || (count[1] - count[0]) * (exact[1] - exact[0]) < 0)
      changed.push_back(name);
  if (changed.empty())
    return std::nullopt;
  return concat(
      "the use of ", listOf(changed),
      " has changed, which a GPU rounds differently from the CPU backend; give --level reorder, or "
      "validate on a GPU");
}

void addForcedRun(Coverage &coverage, const Coverage &forced) {
  for (ChangedKernel &kernel : coverage.kernels)
    for (const ChangedKernel &other : forced.kernels)
      if (!kernel.isCovered() && (other.isCovered() || other.launches > kernel.launches) &&
          stableName(kernel.symbol) == stableName(other.symbol) &&
          std::ranges::count(forced.kernels, other.symbol, &ChangedKernel::symbol) == 1) {
        kernel = other;
        kernel.isForced = true;
      }
  for (const std::string &gap : forced.gaps)
    if (std::ranges::count(coverage.gaps, gap) == 0)
      coverage.gaps.push_back(gap);
}

std::optional<std::string> shortfallOf(const Coverage &coverage, const std::string &advice) {
  Strings idle, uncompared, unreached, clauses;
  for (const ChangedKernel &kernel : coverage.kernels) {
    if (kernel.launches == 0)
      idle.push_back(kernel.name);
    else if (!kernel.isCompared)
      uncompared.push_back(kernel.name);
    for (const std::string &place : kernel.unreached)
      if (std::ranges::count(unreached, place) == 0)
        unreached.push_back(place);
  }
  if (!idle.empty())
    clauses.push_back(concat("the changed kernel", idle.size() > 1 ? "s " : " ", listOf(idle),
                             idle.size() > 1 ? " were" : " was", " never launched; ", advice));
  if (!unreached.empty())
    clauses.push_back(concat("the changed code at ", listOf(unreached),
                             " never ran; give the program a size or an input that reaches it"));
  if (!uncompared.empty())
    clauses.push_back(concat("nothing that was compared depends on ", listOf(uncompared),
                             "; make the program fetch what that writes"));
  clauses.insert(clauses.end(), coverage.gaps.begin(), coverage.gaps.end());
  return clauses.empty() ? std::nullopt : std::optional(join(clauses, "; and "));
}

} // namespace cuperf
