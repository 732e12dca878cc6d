#include "IR/Query.h"
#include "Lower/Lowering.h"

#include <clang/AST/Attr.h>

using namespace clang;

namespace cuperf::lower {
namespace {

/// Whether the declaration leaves the variable without a value.
bool isUnset(const VarDecl &variable) {
  const auto *construction = dyn_cast_or_null<CXXConstructExpr>(variable.getInit());
  return !variable.getInit() || spaceOf(variable) == Space::Shared ||
         (construction && construction->getNumArgs() == 0 &&
          construction->getConstructor()->isTrivial() &&
          !construction->requiresZeroInitialization());
}

} // namespace

/// Always one statement, in a scope of its own.
Ref Lowering::statement(const Stmt *written) {
  const size_t outer = frame_->scope.size();
  const auto *compound = dyn_cast_or_null<CompoundStmt>(written);
  Node block{.kind = Kind::Block};
  if (compound)
    for (const Stmt *part : compound->body())
      append(part, block.operands);
  else
    append(written, block.operands);
  frame_->scope.resize(outer);
  if (!compound)
    return block.operands.size() == 1 && !block.operand(0)->is(Kind::Let)
               ? block.operand(0)
               : unplaced(ir::make(std::move(block)));
  for (Ref &part : block.operands)
    if (part->source && !part->source->text.empty() && isInKernel())
      part = ir::withComment(part, frame_->text.commentBefore(part->source->text));
  return placed(std::move(block), frame_->text.sourceOf(*written));
}

void Lowering::append(const Stmt *written, Refs &statements) {
  if (!written)
    return;
  const Stmt &whole = *written;
  if (const auto *attributed = dyn_cast<AttributedStmt>(written))
    written = attributed->getSubStmt();
  const auto add = [&](Kind kind, Refs operands) {
    statements.push_back(
        placed({.kind = kind, .operands = std::move(operands)}, frame_->text.sourceOf(whole)));
  };
  if (const auto *declarations = dyn_cast<DeclStmt>(written)) {
    appendDeclarations(*declarations, statements);
  } else if (const auto *branch = dyn_cast<IfStmt>(written)) {
    statements.push_back(choice(*branch, whole));
  } else if (isa<ForStmt, WhileStmt, DoStmt>(written)) {
    statements.push_back(loop(*written, whole));
  } else if (isa<CompoundStmt>(written)) {
    statements.push_back(statement(written));
  } else if (const auto *selection = dyn_cast<SwitchStmt>(written);
             selection && !selection->getInit() && !selection->getConditionVariable()) {
    add(Kind::Switch, {value(*selection->getCond()), statement(selection->getBody())});
    const Ref &body = statements.back()->operand(1);
    const auto isLabel = [](const Ref &part) { return part->is(Kind::Case); };
    size_t labels = 0;
    for (const SwitchCase *each = selection->getSwitchCaseList(); each;
         each = each->getNextSwitchCase())
      ++labels;
    if (static_cast<size_t>(llvm::count_if(ir::statementsOf(body), isLabel)) != labels)
      obstruct(written->getBeginLoc(), "a label of this `switch` lies inside another statement");
  } else if (const auto *label = dyn_cast<SwitchCase>(written)) {
    const auto *one = dyn_cast<CaseStmt>(label);
    if (one && one->getRHS())
      obstruct(written->getBeginLoc(), "a range of cases is not followed");
    statements.push_back(unplaced(
        ir::make({.kind = Kind::Case, .operands = one ? Refs{value(*one->getLHS())} : Refs()})));
    append(label->getSubStmt(), statements);
  } else if (const auto *exit = dyn_cast<ReturnStmt>(written)) {
    const Expr *given = exit->getRetValue();
    const Ref result = given ? expression(*given) : nullptr;
    if (result && result->type->isVoid()) {
      statements.push_back(
          placed(*unplaced(ir::block({ir::evaluate(result), ir::jump(Kind::Return)})),
                 frame_->text.sourceOf(whole)));
    } else if (!result || result->isPlace() || !given->isGLValue()) {
      add(Kind::Return, result ? Refs{result} : Refs());
    } else if (!isInKernel() && result->is(Kind::Store) && result->operand(0)->is(Kind::Variable)) {
      // `return *this = other;`
      add(Kind::Evaluate, {result});
      add(Kind::Return, {result->operand(0)});
    } else {
      add(Kind::Return, {bound(*given)});
    }
  } else if (isa<BreakStmt, ContinueStmt>(written)) {
    add(isa<BreakStmt>(written) ? Kind::Break : Kind::Continue, {});
  } else if (isa<LabelStmt, GotoStmt, IndirectGotoStmt>(written)) {
    obstruct(written->getBeginLoc(), "`goto` and its labels are not followed");
    add(Kind::Evaluate, {opaque(*written)});
  } else if (const auto *computation = dyn_cast<Expr>(written)) {
    add(Kind::Evaluate, {expression(*computation)});
  } else if (!isa<NullStmt>(written)) {
    add(Kind::Evaluate, {opaque(*written)});
  }
}

void Lowering::appendDeclarations(const DeclStmt &written, Refs &statements) {
  ir::Source source = frame_->text.sourceOf(written);
  const auto isVariable = [](const Decl *each) { return isa<VarDecl>(each); };
  if (llvm::none_of(written.decls(), isVariable)) {
    const auto *named = dyn_cast<TypeDecl>(*std::prev(written.decl_end()));
    statements.push_back(
        placed({.kind = Kind::Declaration,
                .name = named && !isa<EnumDecl>(named) ? named->getNameAsString() : ""},
               std::move(source)));
    return;
  }
  const bool isAlone = llvm::count_if(written.decls(), isVariable) == 1;
  if (!isAlone)
    source.text = {};
  for (const Decl *declaration : written.decls()) {
    const auto *variable = dyn_cast<VarDecl>(declaration);
    if (!variable)
      continue;
    if (variable->hasExternalStorage() && spaceOf(*variable) != Space::Shared) {
      obstruct(variable->getLocation(), "an `extern` declaration in a function is not followed");
      continue;
    }
    Node let{.kind = Kind::Let,
             .variable = declare(*variable),
             .isImplicit = variable->getType()->getContainedDeducedType() != nullptr};
    if (!isUnset(*variable))
      let.operands = {let.variable->isReference ? bound(*variable->getInit())
                                                : value(*variable->getInit())};
    // `std::min` and its kin are lowered as values, but give one of their arguments.
    if (let.variable->isReference && let.operand(0) && let.operand(0)->is(Kind::Intrinsic) &&
        variable->getInit()->IgnoreParenImpCasts()->isGLValue())
      let.operands = {opaque(*variable->getInit())};
    statements.push_back(placed(std::move(let), source));
  }
}

Ref Lowering::choice(const IfStmt &written, const Stmt &whole) {
  const size_t outer = frame_->scope.size();
  Refs ahead;
  append(written.getInit(), ahead);
  append(written.getConditionVariableDeclStmt(), ahead);
  if (!written.getCond())
    return ir::evaluate(opaque(written));
  const Node branch{.kind = Kind::If,
                    .name = written.isConstexpr() ? "constexpr" : "",
                    .operands = {value(*written.getCond()), statement(written.getThen()),
                                 written.getElse() ? statement(written.getElse()) : nullptr}};
  frame_->scope.resize(outer);
  ir::Source source = frame_->text.sourceOf(whole);
  if (ahead.empty())
    return placed(branch, std::move(source));
  // The declarations have no place of their own in the text.
  for (Ref &part : ahead) {
    ir::Source textless = *part->source;
    textless.text = {};
    part = placed(*part, std::move(textless));
  }
  ahead.push_back(unplaced(ir::make(branch)));
  return placed({.kind = Kind::Block, .operands = ahead}, std::move(source));
}

Ref Lowering::loop(const Stmt &written, const Stmt &whole) {
  const auto *counted = dyn_cast<ForStmt>(&written);
  const auto *tested = dyn_cast<WhileStmt>(&written);
  const auto *repeated = dyn_cast<DoStmt>(&written);
  if ((counted && counted->getConditionVariable()) || (tested && tested->getConditionVariable()))
    return placed(*ir::evaluate(opaque(written)), frame_->text.sourceOf(whole));
  const size_t outer = frame_->scope.size();
  Node start{.kind = Kind::Block};
  append(counted ? counted->getInit() : nullptr, start.operands);
  const Expr *test = counted  ? counted->getCond()
                     : tested ? tested->getCond()
                              : repeated->getCond();
  Node node{.kind = Kind::Loop,
            .name = counted  ? "for"
                    : tested ? "while"
                             : "do",
            .operands = {unplaced(ir::make(std::move(start))), test ? value(*test) : nullptr,
                         counted && counted->getInc() ? expression(*counted->getInc()) : nullptr,
                         statement(counted  ? counted->getBody()
                                   : tested ? tested->getBody()
                                            : repeated->getBody())}};
  if (const auto *attributed = dyn_cast<AttributedStmt>(&whole))
    for (const Attr *attribute : attributed->getAttrs())
      if (const auto *hint = dyn_cast<LoopHintAttr>(attribute);
          hint && (hint->getOption() == LoopHintAttr::Unroll ||
                   hint->getOption() == LoopHintAttr::UnrollCount)) {
        const auto count = constantOf(hint->getValue(), ast_);
        const std::string_view text = count ? textOf(hint->getValue()->getSourceRange()) : "";
        node.unroll = hint->getState() == LoopHintAttr::Disable ? "1"
                      : !count                                  ? ""
                      : text.empty()                            ? concat(*count)
                                                                : std::string(text);
      }
  frame_->scope.resize(outer);
  return placed(std::move(node), frame_->text.sourceOf(whole));
}

} // namespace cuperf::lower
