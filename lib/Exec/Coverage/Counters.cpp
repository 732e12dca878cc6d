#include "Exec/Coverage/Counters.h"

#include "Core/Comments.h"
#include "Core/Digest.h"
#include "Exec/Coverage/Functions.h"
#include "Exec/Coverage/Outline.h"

#include <algorithm>
#include <deque>

namespace cuperf {
namespace {

using Range = Outline::Range;
using Branch = Outline::Branch;

constexpr size_t kNowhere = std::string_view::npos;
/// It does nothing unless a profiler listens, and has 16 bits for the counter's number.
constexpr std::string_view kInstruction = "pmevent.mask";

/// As a local type it is another in each instantiation, and so is a counter's function.
constexpr std::string_view kInstanceTag = " struct CUDA_BENCH_instance;";

/// A counter is true, and may stand in host code and in constant expressions.
constexpr std::string_view kDefinition = R"(#ifndef @
#ifdef __CUDACC__
#pragma GCC diagnostic ignored "-Wdangling-else"
#pragma GCC diagnostic ignored "-Wparentheses"
#pragma GCC diagnostic ignored "-Wshadow"
extern "C++" {
struct CUDA_BENCH_instance;
template <int N, class> __host__ __device__ inline bool @_ran() {
#ifdef __CUDA_ARCH__
  asm volatile("pmevent.mask %0;" :: "n"(N));
#endif
  return true;
}
template <int N, class Instance> __host__ __device__ constexpr bool @_at() {
  return __builtin_is_constant_evaluated() || @_ran<N, Instance>();
}
}
#define @(n) (@_at<n, CUDA_BENCH_instance>())
#else
#define @(n) 1
#endif
#endif
#line 1
)";

std::string definitionOf(const std::string &macro) { return join(split(kDefinition, '@'), macro); }

std::string withoutBraces(std::string_view statement) {
  std::string text = withoutBlanks(statement);
  std::erase_if(text, [](char c) { return c == '{' || c == '}' || c == '\\'; });
  return text;
}

bool onlyJumps(std::string_view statement) {
  const std::string text = withoutBraces(statement);
  return isOneOf(text.substr(text.starts_with("else") ? 4 : 0), {"return;", "break;", "continue;"});
}

/// As `x = 1;` and `return 0;` do.
bool onlySetsValue(std::string_view statement) {
  return std::ranges::count(statement, ';') == 1 && statement.find_first_of("([") == kNowhere &&
         (statement.find('=') != kNowhere ||
          (hasWord(statement, {"return"}) && !onlyJumps(statement)));
}

/// A new loop over a constant range may be empty.
std::set<size_t> countersAround(Range statement, const std::map<size_t, Range> &loops) {
  std::set<size_t> counters;
  for (const auto &[counter, body] : loops)
    if (statement.begin >= body.begin && statement.end <= body.end)
      counters.insert(counter);
  return counters;
}

/// Decides what of one file's changes must run, and puts counters there.
class Instrumenter {
public:
  Instrumenter(const RevisedText &text, Side side, const std::set<size_t> &uses, Instrumented &all)
      : text_(text), side_(side), uses_(uses), places_(all.places), expected_(all.expected),
        macro_("CUDA_BENCH_" + digestOf(text.path())) {}

  void addFunctions(const HasCode &hasCode) {
    const std::string code = text_.withoutDirectives();
    Outline outline(code);
    const std::vector<DeviceFunction> known = deviceFunctionsIn(text_);
    const std::vector<RevisedText::Macro> macros = text_.macros();
    const auto isCompiled = [&](Range body) {
      return hasCode(text_, text_.lineAt(body.begin), text_.lineAt(body.end - 1));
    };
    for (const Range body : outline.functionBodies()) {
      const Range head{code.find_last_of(";{}", body.begin - 1) + 1, body.begin};
      const auto own = std::ranges::find(known, body.begin, &DeviceFunction::body);
      const bool isForDevice =
          hasWord(textOf(head), {"__device__"}) ||
          std::ranges::any_of(macros, [&](const RevisedText::Macro &macro) {
            return hasWord(macro.body, {"__device__"}) && hasWord(textOf(head), {macro.name});
          });
      if (isCompiled(body) || own != known.end())
        outline.addFunction(body);
      if (isCompiled(body) && !hasWord(textOf(body), {"__CUDA_ARCH__"}) && isForDevice)
        compiled_.push_back(body);
      if (!isCompiled(body) &&
          (own != known.end() ? !own->isKernel : isForDevice && !isNamedElsewhere(head)))
        expectCaller(head, body);
    }
    for (const DeviceFunction &function : known)
      if (isCompiled({function.body, function.end}))
        compiled_.push_back({function.body, function.end});
    for (const Range declaration : outline.choicesOutsideFunctions())
      if (isCompiled(declaration))
        outline.addExpression(declaration);
    bodies_ = outline.bodies;
    add(outline);
  }

  /// `newUse` is the place of a changed line that names it. Returns whether it got a counter.
  bool addMacro(const RevisedText::Macro &macro, const std::string &newUse) {
    const size_t before = places_.size();
    const size_t begin = macro.body.data() - text_.code().data();
    Outline outline(text_.code());
    outline.addMacroBody({macro.body.starts_with('(') ? endOfBrackets(text_.code(), begin) : begin,
                          begin + macro.body.size()});
    add(outline);
    // A check of a condition that must hold is no path that a run could take.
    for (const Branch &branch : newUse.empty() ? std::vector<Branch>() : outline.branches)
      if (branch.kind == Branch::Kind::If && !isChanged(branch.head) &&
          !hasWord(macro.body, {"printf", "assert", "__trap"}))
        addWays(outline, branch, !onlyJumps(textOf(branch.taken)), false, newUse);
    return places_.size() > before;
  }

  /// For the functions with a counter of their own, or in one of these macros.
  void tellInstancesApart(const Strings &macros) {
    for (const Range body : bodies_)
      if (insertions_.lower_bound(body.end - 1) != insertions_.lower_bound(body.begin) ||
          std::ranges::any_of(
              macros, [&](const std::string &name) { return hasWord(textOf(body), {name}); }))
        insertions_[body.begin + 1].insert(0, kInstanceTag);
  }

  /// Empty if nothing needs a counter.
  std::string result() const {
    std::string text = insertions_.empty() ? "" : text_.source();
    for (const auto &[offset, addition] : insertions_)
      text.insert(offset, addition);
    return text.empty() ? text : concat(definitionOf(macro_), withoutByteOrderMark(text));
  }

private:
  std::string_view textOf(Range range) const {
    return std::string_view(text_.code()).substr(range.begin, range.end - range.begin);
  }

  bool isNamedElsewhere(Range head) const {
    const std::string_view code = text_.code(), name = functionNameIn(textOf(head));
    return !name.empty() && findWord(code, name, findWord(code, name) + 1) != kNowhere;
  }

  /// A function with no code of its own has no caller, unless the compiler has folded it away.
  void expectCaller(Range head, Range body) {
    const size_t parameters = endOfBrackets(text_.code(), text_.code().find('(', head.begin));
    const Range own{std::min(text_.code().find(':', parameters), body.begin), body.end};
    if (side_ != Side::Candidate || text_.isGenerated(lineOf(body)) ||
        !text_.hasNewPart(own.begin, own.end) ||
        (hasWord(textOf(head), {"constexpr", "consteval"}) && isNamedElsewhere(head)))
      return;
    expected_[places_.size()];
    insertions_[body.begin + 1] += aheadOfStatement(placeOf(own), false);
  }

  int lineOf(Range range) const {
    return text_.lineAt(text_.code().find_first_not_of(" \t\r\n", range.begin));
  }

  bool isChanged(Range range) const {
    // The candidate's counters stand for statements that were only edited.
    return !range.isEmpty() && !text_.isGenerated(lineOf(range)) &&
           (side_ == Side::Candidate || !text_.keepsShape(range.begin, range.end)) &&
           (text_.hasNewPart(range.begin, range.end) ||
            uses_.lower_bound(range.begin) != uses_.lower_bound(range.end));
  }

  /// A condition that is replaced by one that holds may have been for other inputs.
  bool isNewHead(Range head) const {
    return isChanged(head) || (!head.isEmpty() && !text_.isGenerated(lineOf(head)) &&
                               text_.hasNewPart(head.begin, head.end));
  }

  std::string counterFor(const std::string &place) {
    places_.push_back(place);
    return concat(macro_, "(", places_.size(), ")");
  }

  /// A statement of several lines is named by the first that has changed.
  std::string placeOf(Range range) const {
    for (int line = lineOf(range); line <= text_.lineAt(range.end - 1); ++line)
      if (text_.isNewLine(line))
        return text_.placeOf(line);
    const auto use = uses_.lower_bound(range.begin);
    return text_.placeOf(use != uses_.end() && *use < range.end ? text_.lineAt(*use)
                                                                : lineOf(range));
  }

  void add(const Outline &outline) {
    addDroppedChecks(outline);
    loops_.clear();
    for (const Range body : outline.bodies)
      if (isConstantLambda(body) && isChanged(body)) {
        loops_[places_.size()] = body;
        insertions_[body.begin + 1] += aheadOfStatement({}, false);
      }
    for (const Branch &branch : outline.branches)
      if (branch.kind == Branch::Kind::Loop && isNewHead(branch.head)) {
        loops_[places_.size()] = branch.taken;
        addWays(outline, branch, true, false);
      }
    for (const Range label : outline.labels)
      if (isChanged(label))
        addLabel(label);
    for (const auto &[range, isBody] : outline.statements)
      if ((isChanged(range) || isReordered(outline, range)) && !isGuardsJump(outline, range)) {
        insertions_[range.begin] += aheadOfStatement(placeOf(range), isBody);
        if (isExpected(range))
          expected_[places_.size() - 1] = countersAround(range, loops_);
      }
    for (const auto &[range, isOfAnd, isFirst] : outline.operands)
      if (!isFirst && isChanged(range))
        insertions_[range.begin] +=
            concat(isOfAnd ? " " : " !", counterFor(placeOf(range)), isOfAnd ? " && " : " || ");
    for (const Branch &branch : outline.branches)
      if (branch.kind == Branch::Kind::If)
        addIf(outline, branch);
      else if (branch.kind == Branch::Kind::Conditional &&
               (isChanged({branch.head.begin, branch.other.end}) || isNewHead(branch.head)))
        addConditional(outline, branch);
  }

  std::string_view headOf(Range body) const {
    return textOf({text_.code().find_last_of(";{}", body.begin - 1) + 1, body.begin});
  }

  /// It may be called only while the program is compiled.
  bool isConstantLambda(Range body) const {
    return hasWord(headOf(body), {"constexpr"}) &&
           withoutBlanks(headOf(body)).find("=[") != kNowhere;
  }

  /// A bounds check that is dropped from a longer condition must have decided it.
  void addDroppedChecks(const Outline &outline) {
    for (const auto &[range, isOfAnd, isFirst] : outline.operands)
      if (side_ == Side::Baseline && isChanged(range) &&
          text_.dropsBoundsCheck(range.begin, range.end)) {
        insertions_[range.begin] += "(";
        insertions_[range.end] +=
            concat(isOfAnd ? " || !" : " && ", counterFor(placeOf(range)), ")");
      }
  }

  /// One of several labels in a row must be jumped to.
  void addLabel(Range label) {
    const bool followsLabel = trim(textOf({0, label.begin})).ends_with(':');
    insertions_[label.begin] += followsLabel ? "if (false) { " : "";
    insertions_[label.end].insert(
        0, concat("(void)", counterFor(placeOf(label)), followsLabel ? "; }" : ";"));
  }

  /// A branch's only statement gets no braces, as a macro's may not be whole.
  std::string aheadOfStatement(const std::string &place, bool isBody) {
    return isBody ? concat(" if (!", counterFor(place), ") __builtin_unreachable(); else ")
                  : concat("(void)", counterFor(place), ";");
  }

  /// Whether it has changed places with the statement before it on its line.
  bool isReordered(const Outline &outline, Range statement) const {
    return side_ == Side::Candidate && !text_.isGenerated(lineOf(statement)) &&
           std::ranges::any_of(outline.statements, [&](const Outline::Statement &other) {
             return other.text.end <= statement.begin && other.text.end + 1 >= statement.begin &&
                    lineOf(other.text) == lineOf(statement) && !isChanged(other.text) &&
                    text_.isNew(other.text.begin, statement.end);
           });
  }

  bool isExpected(Range range) const {
    return side_ == Side::Candidate && text_.hasNewPart(range.begin, range.end) &&
           !onlyJumps(textOf(range)) &&
           !hasWord(textOf(range), {"static_assert", "__builtin_unreachable"}) &&
           std::ranges::any_of(compiled_, [&](Range body) {
             return range.begin > body.begin && range.end <= body.end;
           });
  }

  /// In a constant expression, neither way has code.
  void addConditional(const Outline &outline, const Branch &branch) {
    const bool mustHold =
        isChanged({branch.head.begin, branch.taken.end}) || isNewHead(branch.head);
    const bool mustFail = isNewHead(branch.head) || isChanged(branch.other);
    if (isChanged(branch.head) || branch.condition.isEmpty() ||
        !isExpected({branch.taken.begin, branch.other.end}))
      return addWays(outline, branch, mustHold, mustFail);
    const size_t held = places_.size();
    addWays(outline, branch, true, true);
    const size_t failed = places_.size() - 1;
    for (const auto &[counter, other, isNeeded] :
         {std::tuple(held, failed, mustHold), std::tuple(failed, held, mustFail)})
      if (isNeeded)
        expected_[counter] = {other};
      else
        places_[counter].clear();
  }

  /// `if (i >= n) return;` need not jump, as `if (i < n) {` need not fail.
  bool isGuardsJump(const Outline &outline, Range statement) const {
    return std::ranges::any_of(outline.branches, [&](const Branch &branch) {
      return branch.kind == Branch::Kind::If && isChanged(branch.head) &&
             statement.begin >= branch.taken.begin && statement.end <= branch.taken.end &&
             onlyJumps(textOf(branch.taken));
    });
  }

  /// Whether the statement before is changed, and sets a value that the `if` replaces.
  bool replacesNewDefault(const Outline &outline, const Branch &branch) const {
    return std::ranges::any_of(outline.statements, [&](const Outline::Statement &statement) {
      const std::string_view text = textOf(statement.text);
      const std::string_view name = wordBefore(text, std::min(text.find('='), text.size()));
      return statement.text.end <= branch.head.begin && !name.empty() && onlySetsValue(text) &&
             trim(textOf({statement.text.end, branch.head.begin})).empty() &&
             isChanged(statement.text) &&
             withoutBlanks(textOf(branch.taken)).find(concat(name, "=")) != kNowhere;
    });
  }

  void addIf(const Outline &outline, const Branch &branch) {
    const std::string_view taken = textOf(branch.taken), other = textOf(branch.other);
    // The arms of a chain may have changed places.
    const bool followsElse = wordBefore(text_.code(), branch.head.begin) == "else";
    const Range head{followsElse ? text_.code().rfind("else", branch.head.begin)
                                 : branch.head.begin,
                     branch.head.end};
    const bool isNew = isChanged(head);
    const bool isDroppedGuard =
        isNew && side_ == Side::Baseline &&
        (text_.isReplacedWithout(lineOf(branch.head),
                                 {"if(", "?", "for(", "while(", "min(", "max("}) ||
         text_.dropsBoundsCheck(branch.condition.begin, branch.condition.end));
    const bool hasNewElse =
        !other.empty() && isChanged({branch.other.begin, branch.other.begin + 4});
    const bool mustHold = isDroppedGuard || ((isNewHead(head) || hasNewElse) && !onlyJumps(taken));
    const bool mustFail =
        isDroppedGuard || (isNew && (onlySetsValue(taken) || onlySetsValue(other)));
    if (mustHold && isNew && isExpected(head) && !hasWord(taken, {"static_assert"}))
      expected_[places_.size()] = countersAround(branch.head, loops_);
    if (!mustFail && other.empty() && replacesNewDefault(outline, branch))
      addWays(outline, branch, mustHold, true,
              text_.placeOf(text_.lineAt(text_.code().rfind(';', branch.head.begin))));
    else
      addWays(outline, branch, mustHold, mustFail,
              isNew || !hasNewElse ? "" : text_.placeOf(lineOf(branch.other)));
  }

  /// `a || b` becomes `a && held || b && held || !failed`, with no comma for a macro to split at.
  void addWays(const Outline &outline, const Branch &branch, bool mustHold, bool mustFail,
               std::string place = {}) {
    if (!mustHold && (!mustFail || branch.condition.isEmpty()))
      return;
    const bool isWrapped = branch.kind != Branch::Kind::Conditional;
    place = place.empty()
                ? placeOf(isWrapped ? branch.head : Range{branch.head.begin, branch.other.end})
                : place;
    if (branch.condition.isEmpty()) {
      if (isWrapped)
        insertions_[branch.taken.begin].insert(0, aheadOfStatement(place, true));
      return;
    }
    const std::vector<Range> alternatives = outline.alternativesOf(branch.condition);
    const std::string held = mustHold ? counterFor(place) : "true";
    for (const Range nested : outline.nestedAlternativesOf(branch.condition))
      if (mustHold && isNewHead(nested))
        insertions_[nested.end] += " && " + counterFor(placeOf(nested));
    for (const Range alternative : alternatives) {
      const bool isOwn = mustHold && alternatives.size() > 1 && isNewHead(alternative);
      insertions_[alternative.begin].insert(0, isWrapped ? "((" : "");
      insertions_[alternative.end] +=
          concat(isWrapped ? ")" : "", " && ", held,
                 isOwn ? " && " + counterFor(placeOf(alternative)) : "", isWrapped ? ")" : "");
    }
    if (mustFail)
      insertions_[branch.condition.end] += " || !" + counterFor(place);
  }

  const RevisedText &text_;
  Side side_;
  const std::set<size_t> &uses_;
  Strings &places_;
  std::map<size_t, std::set<size_t>> &expected_;
  /// The bodies whose statements all have code, unless constants rule them out.
  std::vector<Range> compiled_;
  /// The bodies of changed loops and constant lambdas, which may have no code, by their counters.
  std::map<size_t, Range> loops_;
  /// Of the functions and lambdas.
  std::vector<Range> bodies_;
  std::string macro_;
  std::map<size_t, std::string, std::greater<>> insertions_;
};

/// Where device code names a macro.
struct MacroUse {
  bool isOnDevice = false, isInDirective = false;
  std::string newPlace;
};

MacroUse useOf(std::string_view macro, const std::vector<RevisedText> &texts,
               const HasCode &hasCode) {
  MacroUse use;
  for (const RevisedText &text : texts)
    for (size_t at = 0; (at = findWord(text.code(), macro, at)) != kNowhere; ++at) {
      const int line = text.lineAt(at);
      const std::string_view directive = text.directiveAt(line);
      use.isInDirective |= directive.starts_with("if ") || directive.starts_with("elif");
      if (text.isGenerated(line) || !hasCode(text, line, line))
        continue;
      use.isOnDevice = true;
      if (use.newPlace.empty() && text.isNew(at, at + macro.size()))
        use.newPlace = text.placeOf(line);
    }
  return use;
}

} // namespace

Instrumented withCounters(const std::vector<RevisedText> &texts, Side side, const Uses &uses,
                          const HasCode &hasCode) {
  Instrumented instrumented;
  const std::set<size_t> none;
  std::deque<Instrumenter> instrumenters;
  Strings macros;
  for (const RevisedText &text : texts) {
    Instrumenter &instrumenter = instrumenters.emplace_back(
        text, side, uses.contains(&text) ? uses.at(&text) : none, instrumented);
    instrumenter.addFunctions(hasCode);
    for (const RevisedText::Macro &macro : text.macros())
      if (macro.body.find_first_of("?;|&") != kNowhere || hasWord(macro.body, {"if"}))
        if (const MacroUse use = useOf(macro.name, texts, hasCode);
            !use.isInDirective && (use.isOnDevice || macro.body.find(';') != kNowhere) &&
            instrumenter.addMacro(macro, side == Side::Candidate ? use.newPlace : ""))
          macros.emplace_back(macro.name);
  }
  for (size_t index = 0; index < texts.size(); ++index) {
    instrumenters[index].tellInstancesApart(macros);
    if (std::string result = instrumenters[index].result();
        !result.empty() && !texts[index].path().empty())
      instrumented.files[texts[index].path()] = std::move(result);
  }
  return instrumented;
}

std::map<std::string, std::map<size_t, bool>>
countersIn(const std::map<std::string, std::vector<Site>> &kernels) {
  using Instance = std::pair<size_t, decltype(Site::function)>;
  std::map<std::string, std::map<Instance, bool>> instances;
  std::map<Instance, std::set<std::string>> ranIn;
  for (const auto &[kernel, sites] : kernels)
    for (const Site &site : sites)
      if (site.operation == kInstruction && !site.constants.empty()) {
        const Instance instance(site.constants[0].value - 1, site.function);
        instances[kernel][instance] |= site.ran;
        if (site.ran)
          ranIn[instance].insert(templateNameOf(kernel));
      }
  std::map<std::string, std::map<size_t, bool>> counters;
  for (const auto &[kernel, own] : instances)
    for (const auto &[instance, ran] : own)
      counters[kernel].try_emplace(instance.first, true).first->second &=
          ran || ranIn[instance].size() > ranIn[instance].count(templateNameOf(kernel));
  return counters;
}

std::optional<std::string> findRuledOutChange(const Instrumented &sources,
                                              const std::set<size_t> &held) {
  Strings places;
  for (const auto &[counter, others] : sources.expected)
    if (!held.contains(counter) && std::ranges::includes(held, others) &&
        std::ranges::count(places, sources.places.at(counter)) == 0)
      places.push_back(sources.places.at(counter));
  if (places.empty())
    return std::nullopt;
  return concat(
      "no launched kernel holds the change at ", join(places, ", "),
      "; validate a program with the calls, template arguments or constants that reach it");
}

} // namespace cuperf
