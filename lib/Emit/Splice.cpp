#include "Emit/Precedence.h"
#include "Emit/Printer.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::emit {

using namespace ir;

namespace {

Ref writtenFormOf(const Ref &node) { return node->isAsWritten ? node : node->original; }

bool hasTextIn(const Ref &node, std::string_view whole) {
  const std::string_view part = node->source ? node->source->text : std::string_view();
  return !part.empty() && std::less_equal<>()(whole.data(), part.data()) &&
         std::less_equal<>()(part.data() + part.size(), whole.data() + whole.size());
}

/// The node whose text is all that stands for this one, or null.
Ref spannedPartOf(const Ref &node, std::string_view whole) {
  if (hasTextIn(node, whole))
    return node;
  const bool wraps =
      (node->is(Kind::Load) && node->name.empty()) || (node->isImplicit && node->is(Kind::Convert));
  return wraps ? spannedPartOf(node->operand(0), whole) : nullptr;
}

bool isParenthesised(std::string_view part, std::string_view whole) {
  const size_t begin = part.data() - whole.data();
  return trim(whole.substr(0, begin)).ends_with('(') &&
         trim(whole.substr(begin + part.size())).starts_with(')');
}

} // namespace

std::optional<std::string> Printer::spliced(const Ref &node) {
  const Ref old = writtenFormOf(node);
  std::vector<Patch> patches;
  if (!old || !old->source || old->source->text.empty() ||
      !addPatches(node, old, old->source->text, patches))
    return std::nullopt;
  const std::string_view whole = old->source->text;
  if (std::ranges::all_of(patches, [](const Patch &patch) { return patch.code == patch.span; }))
    return std::string(whole);
  std::ranges::stable_sort(patches, std::less<>(),
                           [](const Patch &patch) { return patch.span.data(); });
  std::string code;
  const char *done = whole.data();
  for (size_t next = 0; next < patches.size(); ++next) {
    const Patch &patch = patches[next];
    // A macro's argument is met once for each use.
    if (patch.span.data() < done) {
      if (patch.span != patches[next - 1].span || patch.code != patches[next - 1].code)
        return std::nullopt;
      continue;
    }
    code.append(done, patch.span.data() - done);
    const bool wouldMerge =
        !code.empty() && patch.code != patch.span &&
        (code.back() == patch.code.front() || code.back() == '/' ||
         (isIdentifierChar(code.back()) && isIdentifierChar(patch.code.front())));
    code += concat(patch.code.starts_with('#') && !patch.span.starts_with('#') ? "\n"
                   : wouldMerge                                                ? " "
                                                                               : "",
                   patch.code);
    done = patch.span.data() + patch.span.size();
  }
  return code.append(done, whole.data() + whole.size());
}

/// Returns false if the old text cannot be made to stand for the node.
bool Printer::addPatches(const Ref &node, const Ref &old, std::string_view whole,
                         std::vector<Patch> &patches) {
  if (writtenFormOf(node) != old || node->mentions.size() != old->mentions.size() ||
      (node->variable && names_(node->variable) != old->variable->name))
    return false;
  for (size_t position = 0; position < node->parameters.size(); ++position)
    if (names_(node->parameters[position]) != old->parameters[position]->name)
      return false;
  for (size_t position = 0; position < node->operands.size(); ++position) {
    const Ref &own = node->operands[position];
    const Ref &earlier = old->operands[position];
    if (!own || !earlier) {
      if (own != earlier)
        return false;
      continue;
    }
    const size_t count = patches.size();
    if (!hasTextIn(earlier, whole) && isSame(own->type, earlier->type) &&
        addPatches(own, earlier, whole, patches))
      continue;
    patches.resize(count);
    const Ref spanned = spannedPartOf(earlier, whole);
    if (!spanned || (own->isStatement() && spanned->source->isMacroArgument && own != earlier))
      return false;
    patches.push_back(
        {spanned->source->text, replacementOf(node, position, earlier, spanned, whole)});
  }
  for (size_t position = 0; position < node->mentions.size(); ++position) {
    const Text own = text(node->mentions[position]);
    patches.push_back({old->mentions[position]->source->text,
                       own.precedence < kPostfix ? concat("(", own.code, ")") : own.code});
  }
  return true;
}

std::string Printer::replacementOf(const Ref &parent, size_t position, const Ref &old,
                                   const Ref &spanned, std::string_view whole) {
  const Ref &own = parent->operands[position];
  if (own->isStatement()) {
    const std::string comment = own->comment == old->comment ? "" : "\n" + own->comment;
    if (auto code = writtenFormOf(own) == old ? spliced(own) : std::nullopt)
      return comment + *code;
    if (parent->is(Kind::Block) || (own->kind >= Kind::Break && !old->is(Kind::Block)))
      return comment + statement(own);
    return parent->is(Kind::If) && position == kElse && own->is(Kind::If) ? statement(own)
                                                                          : braced(own);
  }
  if (const auto code = writtenFormOf(own) == spanned ? spliced(own) : std::nullopt)
    return *code;
  const Text changed = operandText(parent, position);
  const int before = spanned->source->isAtom ? kPostfix : precedenceOf(*spanned);
  const int needed = spanned->source->isMacroArgument                ? kPostfix
                     : isParenthesised(spanned->source->text, whole) ? kAssignment
                                                                     : neededBy(*parent, position);
  return changed.precedence < std::min(before, needed) ? concat("(", changed.code, ")")
                                                       : changed.code;
}

} // namespace cuperf::emit
