#include "Exec/Coverage/Marks.h"

#include "Core/Digest.h"
#include "Exec/Coverage/Definitions.h"
#include "Exec/Coverage/DeviceCode.h"
#include "Exec/Coverage/Functions.h"
#include "Record/Plan.h"

#include <algorithm>
#include <utility>

namespace cuperf {
namespace {

bool isCode(const std::string &path) {
  return isOneOf(extensionOf(path), {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh",
                                     ".hpp", ".hxx", ".hip", ".inc", ".inl", ".ipp", ".tpp"});
}

/// Which conditions depend on the architecture. The host's pass takes `__CUDA_ARCH__ < 700` to
/// hold, and so proves nothing.
class TargetConditions {
public:
  explicit TargetConditions(const RevisedText &text) : text_(text), outer_(text.lineCount() + 2) {
    std::vector<int> open;
    int last = 0;
    for (int line = 1; line <= text.lineCount(); ++line) {
      const std::string_view directive = text.directiveAt(line);
      outer_[line] = last;
      if (directive.starts_with("if"))
        open.push_back(last);
      if (directive.starts_with("if") || directive.starts_with("el")) {
        last = line;
      } else if (directive.starts_with("endif") && !open.empty()) {
        last = open.back();
        open.pop_back();
      }
    }
    outer_.back() = last;
    const std::vector<RevisedText::Macro> all = text.macros();
    // A macro may name one that is defined after it.
    for (size_t known = SIZE_MAX; std::exchange(known, macros_.size()) != macros_.size();)
      for (const RevisedText::Macro &macro : all)
        if (!macros_.contains(macro.name) && (hasWord(macro.body, {"__CUDA_ARCH__"}) ||
                                              namesMacro(macro.body) || decide(macro.line)))
          macros_.insert(macro.name);
  }

  /// Whether one of them holds the next line, or is an earlier branch of an `#if` that does.
  bool decide(int line) const {
    for (line = outer_[line + 1]; line > 0; line = outer_[line])
      if (const std::string_view directive = text_.directiveAt(line);
          (hasWord(directive, {"__CUDA_ARCH__"}) &&
           directive.find_first_of("<>=") != std::string_view::npos) ||
          namesMacro(directive))
        return true;
    return false;
  }

private:
  bool namesMacro(std::string_view code) const {
    return std::ranges::any_of(macros_,
                               [&](std::string_view name) { return hasWord(code, {name}); });
  }

  const RevisedText &text_;
  /// For each line, the nearest `#if`, `#elif` or `#else` above it whose `#endif` is still to come.
  std::vector<int> outer_;
  std::set<std::string_view> macros_;
};

/// By the last line of the directive that opens a group, the group's first changed line.
std::map<int, int> changedGroups(const RevisedText &text) {
  std::map<int, int> changed;
  // A group that the patch brought is meant for some builds only. Only its device code must run.
  std::set<int> onDevice;
  for (const DeviceFunction &function : deviceFunctionsIn(text))
    onDevice.insert(function.lines.begin(), function.lines.end());
  std::vector<std::pair<int, bool>> open;
  for (int number = 1; number <= text.lineCount(); ++number) {
    const std::string_view directive = text.directiveAt(number);
    const bool isNew = text.isNewLine(number);
    if (!open.empty() && !open.back().second && text.dropsCodeAt(number) &&
        !text.isGenerated(number))
      changed.try_emplace(open.back().first, number);
    if ((directive.starts_with("el") || directive.starts_with("endif")) && !open.empty())
      open.pop_back();
    if (directive.starts_with("if") || directive.starts_with("el")) {
      open.emplace_back(text.lastLineOf(number), text.opensNewGroup(number));
      if (text.dropsStartOfGroup(number) && !text.isGenerated(number))
        changed.try_emplace(open.back().first, number);
      number = open.back().first;
    } else if (isNew && !directive.starts_with("endif") && !open.empty() &&
               (!open.back().second || onDevice.contains(number)) && !text.isGenerated(number)) {
      changed.try_emplace(open.back().first, number);
    }
  }
  return changed;
}

} // namespace

std::map<size_t, std::string, std::greater<>> Marks::markLaunches(const RevisedText &text) {
  std::map<size_t, std::string, std::greater<>> insertions;
  const std::string_view code = text.code();
  const std::vector<DeviceFunction> functions = deviceFunctionsIn(text);
  const std::vector<RevisedText> texts{text};
  const std::set<size_t> uses =
      usesOfChangedDefinitions(texts, [](auto &&...) { return false; })[texts.data()];
  for (size_t at = 0; (at = code.find("<<<", at)) != std::string_view::npos;) {
    const size_t begin = at - wordBefore(code, at).size();
    const size_t end = endOfBrackets(code, code.find('(', code.find(">>>", at)));
    const int line = text.lineAt(at);
    at += 3;
    const bool isReshaped = uses.lower_bound(at) != uses.lower_bound(code.find(">>>", at));
    if ((!isReshaped && !text.hasNewPart(std::max(begin, text.offsetOf(line)), end)) ||
        text.isGenerated(line) || trim(code.substr(at)).starts_with('{') ||
        std::ranges::any_of(functions, [&](const DeviceFunction &function) {
          return at > function.body && at < function.end;
        }))
      continue;
    const std::string name = concat(launches_.size());
    launches_[name] = text.placeOf(line);
    insertions[at] =
        concat("::setenv(\"", record::kSiteVariable, "\", \"", name, "\", 1) ? ::dim3() : ");
  }
  return insertions;
}

Marks::Marks(FileContents files, const std::map<std::string, std::string> &renamedFrom, Scope scope)
    : files_(std::move(files)), needsProof_(scope == Scope::Everything && !files_.empty()) {
  for (auto &[path, contents] : files_) {
    const std::string &old = renamedFrom.contains(path) ? renamedFrom.at(path) : path;
    const RevisedText text({path, contents}, {old, isFile(old) ? readFile(old) : ""});
    if (!isCode(path) || trim(text.code()).empty() ||
        (scope == Scope::DeviceFiles && findWord(contents, "__global__") == std::string::npos &&
         findWord(contents, "__device__") == std::string::npos))
      continue;
    const std::string stem = "CUDA_BENCH_" + digestOf(path + contents);
    std::string ending = concat("\n\n#ident \"", stem, "_0_\"\n");
    marks_.push_back({stem + "_0_", displayPath(path)});
    const std::map<int, int> groups =
        scope == Scope::Everything ? changedGroups(text) : std::map<int, int>();
    const TargetConditions conditions(text);
    std::map<int, std::string> additions;
    for (const auto [directive, line] : groups) {
      const std::string name = concat(stem, "_", directive, "_");
      additions[directive] = concat("#define ", name, "\n");
      ending +=
          concat("#ifdef ", name, "\n#ident \"", name,
                 "\"\n#ifdef __CUDA_ARCH__\n#pragma message(\"", name, "\")\n#endif\n#endif\n");
      marks_.push_back({name, text.placeOf(line), true, conditions.decide(directive)});
    }
    // What is added to a group that is skipped would move the lines after it, too.
    for (int number = 1; !groups.empty() && number < text.lineCount(); ++number)
      if (const std::string_view directive = text.directiveAt(number);
          (directive.starts_with("el") || directive.starts_with("endif")) &&
          !trim(text.line(number)).ends_with('\\'))
        additions.try_emplace(number);
    auto insertions = scope == Scope::Everything ? markLaunches(text)
                                                 : std::map<size_t, std::string, std::greater<>>();
    for (const auto &[number, addition] : additions)
      insertions[text.offsetOf(number + 1)] = concat(addition, "#line ", number + 1, "\n");
    for (const auto &[offset, addition] : insertions)
      contents.insert(offset, addition);
    contents += ending;
  }
}

std::optional<Strings> Marks::missingFrom(const std::set<std::string> &programs,
                                          std::string_view buildLog) const {
  std::string comments;
  for (const std::string &program : marks_.empty() ? std::set<std::string>() : programs)
    comments += sectionOfFile(program, ".comment");
  if (comments.empty())
    return std::nullopt;
  Strings missing;
  bool isFileMissing = false;
  for (const Mark &mark : marks_) {
    const bool isMissing =
        (mark.mustBeLogged || comments.find(mark.text) == std::string::npos) &&
        (!mark.mayBeLogged || buildLog.find(mark.text) == std::string_view::npos);
    isFileMissing = mark.mayBeLogged ? isFileMissing : isMissing;
    if (isMissing && !(mark.mayBeLogged && isFileMissing))
      missing.push_back(mark.place);
  }
  return missing;
}

} // namespace cuperf
