#include "Exec/Coverage/ProbedLine.h"

#include <algorithm>
#include <ranges>

namespace cuperf {
namespace {

std::string_view mnemonicOf(const Site &site) {
  return site.operation.substr(0, site.operation.find('.'));
}

bool hasEffect(const Site &site) {
  return isOneOf(mnemonicOf(site), {"st", "atom", "red", "trap", "call"}) &&
         site.operation.find(".local") == std::string_view::npos &&
         site.operation.find(".param") == std::string_view::npos;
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

} // namespace

/// A jump need not be taken if it is for some threads only. `if (n > 1000) return;` is for all.
bool ProbedLine::hasUntakenJump() const {
  const std::string_view code = text_.code();
  for (size_t at = 0; (at = findWord(line_, "if", at)) != std::string_view::npos; ++at) {
    const size_t body = endOfBrackets(code, code.find('(', start_ + at));
    if (hasWord(code.substr(body, code.find(';', body) - body), {"return", "break", "continue"}) &&
        text_.hasNewPart(start_ + at, body)) {
      auto tests = sites | std::views::filter([](const Site *site) {
                     return site->kind == Site::Kind::Comparison;
                   });
      // All of a lone test's sites are the copies that peeling and unrolling made.
      if (trim(line_).starts_with("if") && !hasWord(line_, {"else"}) &&
          line_.find_first_of("|&?") == std::string_view::npos &&
          std::ranges::any_of(tests, &Site::ran))
        return false;
      return std::ranges::any_of(tests,
                                 [](const Site *site) { return site->isUniform && !site->ran; });
    }
  }
  return false;
}

bool ProbedLine::hasUnreachedChange() const {
  // A loop's own line has code for each way in which it was unrolled.
  const bool isIdle =
      doesWork() && !hasWorked() &&
      (std::ranges::none_of(sites, &Site::ran) || std::ranges::any_of(sites, [](const Site *site) {
         return !isBookkeeping(*site) && (hasEffect(*site) || mnemonicOf(*site) == "ld" ||
                                          site->operation.find(".f") != std::string_view::npos);
       }));
  return (isIdle && text_.isNewLine(number_) && !hasWord(line_, {"assert"})) || hasUntakenJump();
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

/// Unrolling copies a store, and the math library has calls for rare values.
bool ProbedLine::hasIdleEffect() const {
  return std::ranges::any_of(sites, [&](const Site *site) {
    return hasEffect(*site) && (mnemonicOf(*site) != "call" || !hasWorked()) &&
           std::ranges::none_of(sites, [&](const Site *other) {
             return other->ran && hasEffect(*other) && mnemonicOf(*other) == mnemonicOf(*site);
           });
  });
}

} // namespace cuperf
