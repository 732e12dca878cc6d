#include "rewriters/Copy/InPlace.h"

#include "Edit/Formatter.h"
#include "Emit/Printer.h"
#include "Frontend/RawTokens.h"
#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "IR/Verify.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/LaunchOperands.h"
#include "rewriters/Copy/BlockSize.h"
#include "rewriters/Copy/Redirection.h"

using namespace clang;

namespace cuperf {
namespace {

/// Such a block fits however many registers a thread takes.
constexpr int64_t kAlwaysFits = 256;
constexpr std::string_view kPlaceholder = "the_body_as_it_was_written";

/// Only the grid differs, and it follows from the original's alone.
bool servesEveryLaunch(ir::Launch &launch, const ir::SpecialisedKernel &kernel) {
  return kernel.keepsBlock && kernel.writtenPart && launch.conditions().empty() &&
         launch.preferences().empty() && launch.statements.empty() && launch.restricted.empty() &&
         launch.assumptions.empty();
}

bool canTakeParameter(const FunctionDecl &kernel, const RewriteContext &context) {
  return !kernel.isTemplated() && llvm::hasSingleElement(kernel.redecls()) &&
         rivalsOf(kernel).empty() && kernel.getNumParams() > 0 &&
         !kernel.parameters().back()->hasAttrs() &&
         kernel.getMinRequiredArguments() == kernel.getNumParams() &&
         context.dependencies().variations.empty() &&
         !context.source.conditionalIn(kernel.getSourceRange()) &&
         !kernel.getBody()->getBeginLoc().isMacroID() && !kernel.getEndLoc().isMacroID();
}

/// The attribute that keeps the launches valid if the kernel takes more registers; it may be empty.
std::optional<std::string> boundsOf(const RewriteContext &context) {
  if (limitsRegisters(context))
    return launchBoundsOf(context.kernel).empty() ? std::nullopt : std::optional("");
  const auto known = blockSizeOf(context);
  const auto *block = std::get_if<BlockSize>(&known);
  if (!block)
    return std::nullopt;
  return block->factors.empty() && block->threads <= kAlwaysFits
             ? ""
             : concat("__launch_bounds__(", block->text(), ") ");
}

/// Its names, and the lines of its comments.
std::set<std::string> wordingOf(const std::string &code) {
  std::set<std::string> wording;
  std::string rest = code;
  for (const RawToken &token : rawTokensOf(code)) {
    if (token.isWord)
      wording.insert(token.text);
    std::fill_n(rest.begin() + token.offset, token.text.size(), '\n');
  }
  for (const std::string &line : split(rest, '\n'))
    wording.emplace(trim(line));
  return wording;
}

/// No comment is lost, no macro expanded, and no argument without a use.
bool keepsWording(const std::string &before, const std::string &after) {
  std::set<std::string> kept = wordingOf(after);
  kept.insert({"gridDim", "return"});
  return std::ranges::includes(kept, wordingOf(before));
}

/// The lines of a block go where the placeholder is, as far in as that, and otherwise unchanged.
std::string withBlockInserted(std::string frame, std::string_view block) {
  const size_t at = frame.find(kPlaceholder);
  const size_t line = frame.rfind('\n', at) + 1;
  const std::string margin = frame.substr(line, at - line);
  block = block.substr(1, block.size() - 2);
  const size_t first = block.find_first_not_of(" \t\r\n");
  const size_t start = block.rfind('\n', first) + 1;
  const std::string_view own = block.substr(start, first - start);
  std::string text;
  for (std::string_view each :
       splitLines(block.substr(start, block.find_last_not_of(" \t\r\n") + 1 - start))) {
    each = each.substr(0, each.find_first_of("\r\n"));
    text += concat(each.starts_with(own) && !trim(each).empty()
                       ? concat(margin, each.substr(own.size()))
                       : std::string(each),
                   "\n");
  }
  return frame.replace(line, frame.find('\n', at) + 1 - line, text);
}

/// Each goes on to pass its own grid, which it therefore evaluates twice.
bool editLaunches(Specialisation &owner, const std::string &gridFunction, SourceEditor &editor) {
  const RewriteContext &context = owner.context;
  const Callers callers = callersOf(context.kernel, context.index, context.program);
  return !callers.incomplete && llvm::all_of(callers.calls, [&](const auto &reference) {
    const CUDAKernelCallExpr *launch = hostLaunchOf(reference, owner.written, context.index);
    if (!launch || !canRepeatGrid(*launch, context.source) ||
        reference.user->isTemplateInstantiation() ||
        dependenciesOf(*launch, *reference.user, context.index)
            .find({Variation::Kind::Code, Variation::Kind::Directive}) ||
        context.source.conditionalIn(launch->getSourceRange()) ||
        launch->getBeginLoc().isMacroID() || launch->getRParenLoc().isMacroID())
      return false;
    const SourceRange grid = launch->getConfig()->getArg(0)->getSourceRange();
    const auto *callee = cast<DeclRefExpr>(launch->getCallee()->IgnoreImpCasts());
    const std::string qualifier =
        callee->hasQualifier() ? editor.copy(callee->getQualifierLoc().getSourceRange()) : "";
    editor.wrap(grid, concat(qualifier, gridFunction, "("), ")");
    editor.wrap(launch->getArg(launch->getNumArgs() - 1)->getSourceRange(), "",
                ", " + editor.copy(grid));
    return true;
  });
}

/// A grid that CUDA rejects stays one.
std::string gridFunctionText(Specialisation &owner, emit::Printer &printer, const ir::Refs &sizes,
                             const std::string &name, const std::string &grid) {
  Strings parts;
  for (const auto [axis, size] : llvm::enumerate(sizes)) {
    const std::string own = printer.expression(owner.launch.sizeOf(ir::Builtin::GridDim, axis));
    const std::string text = printer.expression(size);
    parts.push_back(text == own ? text
                                : concat(own, " <= ", gridLimitText(axis), " ? ", text, " : 0"));
  }
  return concat("static inline dim3 ", name, "(dim3 ", grid, ") {\nreturn dim3(", join(parts, ", "),
                ");\n}\n");
}

bool write(Specialisation &owner, const ir::SpecialisedKernel &kernel, const std::string &bounds) {
  const FunctionDecl &written = owner.written;
  const SourceMap &source = owner.context.source;
  const ir::Ref body = kernel.body;
  std::vector<ir::Var> parameters = owner.original.parameters;
  parameters.push_back(owner.launch.grid);
  if (ir::findFlaw(body, parameters))
    return false;
  emit::Naming names([&](const std::string &word) { return owner.isTaken(word); });
  names.nameAll(parameters, body);
  emit::Printer printer(names, [&](const std::string &name) { return owner.nameOfFunction(name); });
  const std::string grid = names(owner.launch.grid);
  const std::string gridFunction = owner.nameBeside("", "grid");
  ir::Replacements left;
  for (const ir::Ref &statement : kernel.writtenPart->operands)
    left[statement.get()] = statement != kernel.writtenPart->operands.front()
                                ? ir::block({})
                                : ir::evaluate(ir::make({.kind = ir::Kind::Literal,
                                                         .name = std::string(kPlaceholder)}));
  const std::string frame = printer.contents(ir::replace(body, left));
  const std::string work = printer.statement(kernel.writtenPart);
  const std::string code = frame + work;
  const std::string helper =
      gridFunctionText(owner, printer, kernel.variants.front().grid, gridFunction, grid);
  owner.requireOwnWords(code + helper);
  const SourceRange range = written.getBody()->getSourceRange();
  SourceEditor editor(source);
  // Further in, a literal that spans lines would be another.
  if (work.find("R\"") != work.npos || findWord(frame, kPlaceholder) == frame.npos ||
      llvm::any_of(splitLines(work),
                   [](std::string_view line) { return trim(line).ends_with('\\'); }) ||
      !keepsWording(editor.copy(range), code) || !editLaunches(owner, gridFunction, editor))
    return false;

  const std::string example = source.textOf(written.getSourceRange());
  const std::string text = withBlockInserted(
      formatLike(example, concat("void f() {\n", kChangedInPlace, " ", kernel.why,
                                 " Launch it with ", gridFunction, "(", grid, ").\n", frame, "}")),
      work);
  if (!bounds.empty())
    editor.wrap(written.getLocation(), bounds, "");
  editor.wrap(written.parameters().back()->getSourceRange(), "", ", dim3 " + grid);
  editor.replaceLines(range, text.substr(text.find('{')));
  editor.appendLines(written.getSourceRange(), "\n" + formatLike(example, helper));
  owner.attempt.editor = editor;
  owner.attempt.meant = {written.getNameAsString(), {ir::canonicalFormOf(body, parameters)}};
  return true;
}

} // namespace

bool changeInPlace(Specialisation &owner, const ir::SpecialisedKernel &kernel) {
  const RewriteContext &context = owner.context;
  if (context.keepsOriginals() || !servesEveryLaunch(owner.launch, kernel) ||
      !canTakeParameter(context.kernel, context))
    return false;
  try {
    const auto bounds = boundsOf(context);
    return bounds && write(owner, kernel, *bounds);
  } catch (const Refusal &) {
    return false;
  }
}

} // namespace cuperf
