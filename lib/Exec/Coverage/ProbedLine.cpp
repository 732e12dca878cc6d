#include "Exec/Coverage/ProbedLine.h"

#include "Core/Comments.h"

#include <algorithm>
#include <bit>
#include <charconv>

namespace cuperf {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
/// The lines of a swap.
constexpr int kShortBody = 4;

/// The starts of the names of functions that nvcc inlines with branches and choices of their own,
/// for rare values, and under the line that calls them.
constexpr std::array kMathFunctions = {
    "sin",    "cos",     "tan",    "asin",   "acos",  "atan",      "exp",   "log",
    "pow",    "erf",     "cbrt",   "rcbrt",  "hypot", "rhypot",    "norm",  "rnorm",
    "fmod",   "rem",     "modf",   "frexp",  "ldexp", "scalb",     "ilogb", "round",
    "lround", "llround", "lgamma", "tgamma", "fdim",  "nextafter", "j0",    "j1",
    "jn",     "y0",      "y1",     "yn",     "cyl_"};

std::string_view mnemonicOf(const Site &site) {
  return site.operation.substr(0, site.operation.find('.'));
}

bool hasEffect(const Site &site) {
  return isOneOf(mnemonicOf(site), {"st", "atom", "red", "trap", "call"}) &&
         site.operation.find(".local") == kNowhere && site.operation.find(".param") == kNowhere;
}

/// Compilers share and move these freely, so they say nothing of the line that they are put down
/// to.
bool isBookkeeping(const Site &site) {
  const std::string_view type = site.operation.substr(site.operation.rfind('.') + 1);
  return site.kind != Site::Kind::Instruction ||
         (!hasEffect(site) &&
          (isOneOf(mnemonicOf(site), {"cvta", "setp"}) || site.operation.starts_with("ld.param") ||
           site.operation.starts_with("mul.wide") || site.operation.starts_with("cvt.s64") ||
           (mnemonicOf(site) == "mov" && site.constants.empty()) ||
           isOneOf(type, {"s64", "u64", "b64", "pred"})));
}

/// As `x = 1;` and `return 0;` do.
bool onlySetsValue(std::string_view statement) {
  const std::string text = withoutBlanks(statement);
  return std::ranges::count(text, ';') == 1 && text.find_first_of("([") == kNowhere &&
         (text.find('=') != kNowhere ||
          (hasWord(statement, {"return"}) && text.find("return;") == kNowhere));
}

bool comparesWithNumberIn(const Site &site, std::string_view code) {
  for (size_t at = 1; at < code.size(); ++at) {
    double written = 0;
    if (code[at] == '-' || isIdentifierChar(code[at - 1]) || code[at - 1] == '.' ||
        std::from_chars(code.data() + at, code.data() + code.size(), written).ec != std::errc())
      continue;
    for (const Operand &constant : site.constants)
      // `n > 8` may become `n < 9`.
      if (constant.kind == Operand::Integer
              ? std::abs(std::abs(static_cast<double>(static_cast<int32_t>(constant.value))) -
                         written) <= 1
              : static_cast<float>(written) ==
                    std::abs(constant.kind == Operand::Float32
                                 ? std::bit_cast<float>(static_cast<uint32_t>(constant.value))
                                 : static_cast<float>(std::bit_cast<double>(constant.value))))
        return true;
  }
  return false;
}

} // namespace

/// The statements on this line that follow `if`, `else` or `case`.
std::vector<ProbedLine::Range> ProbedLine::conditionalParts() const {
  std::vector<Range> parts;
  for (const std::string_view keyword : {"if", "else", "case", "default"})
    for (size_t at = 0; (at = findWord(line_, keyword, at)) != kNowhere; ++at) {
      const size_t body =
          keyword == "if" ? endOfBrackets(line_, line_.find('(', at)) : at + keyword.size();
      const size_t end = endOfStatement(line_, body);
      if (body < end && line_.substr(body, end - body).find(';') != kNowhere)
        parts.emplace_back(start_ + body, start_ + end);
    }
  return parts;
}

bool ProbedLine::callsMathLibrary() const {
  const std::string text = lowerCase(line_);
  for (size_t open = 0; (open = text.find('(', open)) != kNowhere; ++open) {
    size_t begin = open;
    while (begin > 0 && isIdentifierChar(text[begin - 1]))
      --begin;
    if (std::ranges::any_of(kMathFunctions, [&](const char *name) {
          return text.substr(begin, open - begin).starts_with(name);
        }))
      return true;
  }
  return false;
}

/// Unrolling copies instructions, with other offsets and counts, but not with other constants of
/// the user's.
bool ProbedLine::hasTwinThatRan(const Site &site) const {
  const auto writtenIn = [&](const Site &own) {
    std::vector<uint64_t> values;
    for (const Operand &constant : own.constants)
      if (constant.kind != Operand::Integer ||
          (!hasWord(line_, {"for", "while"}) &&
           findWord(line_, concat(std::abs(static_cast<int32_t>(constant.value) + int64_t{0}))) !=
               kNowhere))
        values.push_back(constant.value);
    return values;
  };
  return std::ranges::any_of(sites, [&](const Site *other) {
    return other->ran &&
           (hasEffect(site)
                ? mnemonicOf(*other) == mnemonicOf(site) && hasEffect(*other)
                : other->operation == site.operation && writtenIn(*other) == writtenIn(site));
  });
}

bool ProbedLine::hasUnreachedInstruction(const std::set<std::string> &known) const {
  const bool isMath = callsMathLibrary();
  std::vector<const Site *> ran, idle;
  for (const Site *site : sites)
    if (!isBookkeeping(*site) && !(isMath && mnemonicOf(*site) == "call"))
      (site->ran ? ran : idle).push_back(site);
  if (idle.empty())
    return false;
  if (ran.empty() && std::ranges::any_of(idle, [](const Site *site) { return hasEffect(*site); }))
    return text_.isNewLine(number_);
  const std::vector<Range> parts = conditionalParts();
  const auto isNew = [&](const Range &part) { return text_.isNew(part.first, part.second); };
  if (parts.empty() ? !text_.isNewLine(number_) : std::ranges::none_of(parts, isNew))
    return false;
  // A loop's own line has code for each way in which it was unrolled.
  if (ran.empty())
    return !parts.empty() || std::ranges::none_of(sites, &Site::ran) ||
           std::ranges::any_of(idle, [](const Site *site) {
             return mnemonicOf(*site) == "ld" || site->operation.find(".f") != kNowhere;
           });
  const auto isKnown = [&](const Site *site) { return known.contains(site->signature); };
  if (!std::ranges::all_of(parts, isNew) && std::ranges::all_of(idle, isKnown) &&
      !std::ranges::all_of(ran, isKnown))
    return false;
  const auto effectsOf = [](const std::vector<const Site *> &some) {
    return std::ranges::count_if(some, [](const Site *site) { return hasEffect(*site); });
  };
  const bool onlyEffects = isMath || (parts.empty() && line_.find('?') == kNowhere);
  return (hasWord(line_, {"else"}) && effectsOf(idle) >= std::max<ptrdiff_t>(effectsOf(ran), 1)) ||
         std::ranges::any_of(idle, [&](const Site *site) {
           return (!onlyEffects || hasEffect(*site)) && !hasTwinThatRan(*site);
         });
}

/// One choice that went both ways answers for the line, unless the arguments decide another.
bool ProbedLine::neverChooses() const {
  const bool hasOthers = callsMathLibrary();
  bool hasChoice = false, wentBothWays = false;
  for (size_t index = 0; index < sites.size(); ++index)
    if (sites[index]->kind == Site::Kind::Choice) {
      const bool both = sites[index]->ran && sites[index + 1]->ran;
      if (!both && sites[index]->isUniform && !hasOthers)
        return true;
      hasChoice = true;
      wentBothWays |= both;
      ++index;
    }
  return hasChoice && !wentBothWays &&
         (!hasOthers || line_.find('?') != kNowhere || hasWord(line_, {"else"}));
}

bool ProbedLine::hasUnmadeChoice() const {
  if (text_.isNewLine(number_) && hasWord(withMacroBodies(line_).substr(line_.size()), {"if"}))
    return true;
  for (size_t at = 0; (at = line_.find('?', at)) != kNowhere; ++at)
    if (text_.isNew(start_ + line_.find_last_of(";{", at) + 1,
                    start_ + std::min(line_.find(';', at), line_.size())))
      return true;
  return std::ranges::any_of(conditionalParts(), [&](const Range &part) {
    return text_.isNew(start_ +
                           std::min(line_.rfind("if", part.first - start_), part.first - start_),
                       part.second);
  });
}

/// A constant on a line of its own has no instruction: it is an operand of the choice that its
/// `if` or `switch` makes.
bool ProbedLine::choosesChangedConstant(const std::function<bool(int)> &hasCode) const {
  const size_t keyword = std::min(findWord(line_, "if"), findWord(line_, "switch"));
  if (keyword == kNowhere)
    return false;
  const std::string_view code = text_.code();
  const size_t body = endOfBrackets(code, code.find('(', start_ + keyword));
  size_t end = endOfStatement(code, body);
  while (trim(code.substr(end)).starts_with("else"))
    end = endOfStatement(code, code.find("else", end) + 4);
  for (int number = text_.lineAt(body) + 1; number <= text_.lineAt(end - 1); ++number)
    if (text_.isNewLine(number) && text_.line(number).find('=') != kNowhere && !hasCode(number))
      return true;
  return false;
}

/// `if (n > 1000) return;` leaves no instruction but its comparison.
bool ProbedLine::hasUntakenJump() const {
  bool isConstant = false, isUniform = false, hasVaried = false;
  for (const Site *site : sites)
    if (site->kind == Site::Kind::Comparison) {
      (site->ran ? hasVaried : isConstant) = true;
      isUniform |= site->isUniform && !site->ran;
    }
  const std::string_view code = text_.code();
  for (size_t at = 0; (at = findWord(line_, "if", at)) != kNowhere; ++at) {
    const size_t body = endOfBrackets(code, code.find('(', start_ + at));
    const size_t end = std::min(code.find(';', body), code.size());
    if (hasWord(code.substr(body, end - body), {"return", "break", "continue"}) &&
        (text_.hasNewPart(start_ + at, body)
             ? isUniform
             : isConstant && (isUniform || !hasVaried) && text_.hasNewPart(body, end)))
      return true;
  }
  return false;
}

/// The conditions of `if` statements that lie on this line, or reach into it.
std::vector<ProbedLine::Range> ProbedLine::conditions() const {
  const std::string_view code = std::string_view(text_.code()).substr(0, start_ + line_.size());
  std::vector<Range> ranges;
  for (size_t at = code.substr(0, start_).find_last_of(";{}") + 1;
       (at = findWord(code, "if", at)) != kNowhere; ++at)
    if (const size_t end = endOfBrackets(text_.code(), text_.code().find('(', at));
        end > start_ && text_.directiveAt(text_.lineAt(at)).empty())
      ranges.emplace_back(at, end);
  return ranges;
}

/// The code, and after it what the macros that it names stand for.
std::string ProbedLine::withMacroBodies(std::string_view code) const {
  std::string all(code);
  for (const RevisedText::Macro &macro : text_.macros())
    if (hasWord(code, {macro.name}))
      all += concat(" ", macro.body);
  return all;
}

/// Whether the statement before the `if` at this offset is new, and sets a constant that the body
/// replaces.
bool ProbedLine::overridesNewDefault(size_t keyword, std::string_view body) const {
  const std::string_view ahead = trim(std::string_view(text_.code()).substr(0, keyword));
  if (!ahead.ends_with(';'))
    return false;
  const std::string_view last =
      trim(ahead.substr(ahead.substr(0, ahead.size() - 1).find_last_of(";{}") + 1));
  const size_t equals = last.find('='), begin = last.data() - text_.code().data();
  const std::string_view name = equals == kNowhere ? "" : wordBefore(last, equals);
  return !name.empty() && onlySetsValue(last) && text_.hasNewPart(begin, begin + last.size()) &&
         withoutBlanks(body).find(concat(name, "=")) != kNowhere;
}

/// A changed `if` that was compiled to arithmetic, or a new `bool`, that never changed.
bool ProbedLine::hasConstantTest() const {
  std::map<Site::Kind, std::set<bool>> wentBothWays;
  for (const Site *site : sites)
    if (site->kind == Site::Kind::HiddenComparison || site->kind == Site::Kind::Comparison)
      wentBothWays[site->kind].insert(
          site->choseBothWays.value_or(site->ran || site->kind == Site::Kind::Comparison));
  if (wentBothWays.contains(Site::Kind::Comparison))
    return wentBothWays[Site::Kind::Comparison] == std::set{false} &&
           trim(line_).find("bool ") != kNowhere && !callsMathLibrary() && text_.isNewLine(number_);
  if (wentBothWays[Site::Kind::HiddenComparison] != std::set{false} ||
      hasWord(line_, {"min", "max"}) || line_.find_first_of("/%") != kNowhere)
    return false;
  // The instruction is put down to the condition or to the body.
  const std::string_view code = text_.code();
  for (size_t at = text_.offsetOf(std::max(1, number_ - kShortBody));
       (at = findWord(code.substr(0, start_ + line_.size()), "if", at)) != kNowhere; ++at) {
    const size_t body = endOfBrackets(code, code.find('(', at)), end = endOfStatement(code, body);
    if (end > start_ && text_.lineAt(end - 1) - text_.lineAt(at) <= kShortBody &&
        code.substr(body, end - body).find_first_of("([") == kNowhere && text_.hasNewPart(at, end))
      return true;
  }
  return false;
}

/// One way of an `if` may have no instruction of its own: it is a choice of operands, or a value
/// that is set ahead of the branch. Where the line has other comparisons, those of the `if` are
/// told by their constants.
bool ProbedLine::hasOneSidedIf() const {
  const std::string_view code = text_.code();
  const std::vector<Range> all = conditions();
  return std::ranges::any_of(all, [&](const Range &condition) {
    const auto [begin, body] = condition;
    const size_t end = endOfStatement(code, body);
    const size_t other =
        trim(code.substr(end)).starts_with("else") ? code.find("else", end) + 4 : end;
    const bool overrides = overridesNewDefault(begin, code.substr(body, end - body));
    if (!overrides && !text_.hasNewPart(begin, body))
      return false;
    const std::string written = withMacroBodies(code.substr(begin, body - begin));
    const bool setsValue =
        overrides || onlySetsValue(code.substr(body, end - body)) ||
        (other > end && onlySetsValue(code.substr(other, endOfStatement(code, other) - other)));
    std::set<bool> wentBothWays;
    for (const Site *site : sites)
      if (site->kind == Site::Kind::Comparison && (site->choseBothWays.has_value() || setsValue) &&
          ((all.size() == 1 && !callsMathLibrary()) || comparesWithNumberIn(*site, written)))
        wentBothWays.insert(site->choseBothWays.value_or(site->ran));
    return wentBothWays == std::set{false};
  });
}

bool ProbedLine::hasUnreachedChange(const std::set<std::string> &known,
                                    const std::function<bool(int)> &hasCode) const {
  return hasUnreachedInstruction(known) || hasUntakenJump() || hasOneSidedIf() ||
         hasConstantTest() ||
         (neverChooses() && (hasUnmadeChoice() || choosesChangedConstant(hasCode)));
}

bool ProbedLine::hasUnreachedTrap() const {
  return text_.isNewLine(number_) &&
         std::ranges::any_of(sites, [](const Site *site) { return mnemonicOf(*site) == "trap"; });
}

bool ProbedLine::doesWork() const {
  return std::ranges::any_of(sites, [](const Site *site) { return !isBookkeeping(*site); });
}

bool ProbedLine::hasWorked() const {
  return std::ranges::any_of(sites,
                             [](const Site *site) { return site->ran && !isBookkeeping(*site); });
}

bool ProbedLine::hasIdleEffect() const {
  const bool isMath = callsMathLibrary();
  return std::ranges::any_of(sites, [&](const Site *site) {
    return !site->ran && hasEffect(*site) && !(isMath && mnemonicOf(*site) == "call") &&
           !hasTwinThatRan(*site);
  });
}

bool ProbedLine::isIdleAt(size_t offset) const {
  return hasIdleEffect() && std::ranges::any_of(conditionalParts(), [&](const Range &part) {
           return offset >= part.first && offset < part.second;
         });
}

bool ProbedLine::isUntestedGuard() const {
  const size_t keyword = findWord(line_, "if");
  const auto comparisons = [&](bool wentBothWays) {
    return std::ranges::count_if(sites, [&](const Site *site) {
      return site->kind == Site::Kind::Comparison && site->ran == wentBothWays;
    });
  };
  return keyword != kNowhere && comparisons(false) > 0 && comparisons(true) == 0 &&
         text_.isNew(start_ + keyword, start_ + endOfBrackets(line_, line_.find('(', keyword))) &&
         text_.isReplacedWithout(number_, {"if(", "?", "for(", "while(", "min(", "max("});
}

} // namespace cuperf
