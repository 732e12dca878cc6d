#include "Lower/Lower.h"

#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "IR/Verify.h"
#include "Kernel/Facts/Uses.h"
#include "Lower/Lowering.h"

#include <clang/AST/RecordLayout.h>
#include <llvm/Support/SaveAndRestore.h>

using namespace clang;

namespace cuperf::lower {
namespace {

/// Beyond this many nodes, further callees stay opaque.
constexpr size_t kMaxNodes = 100000;

/// The nearest parts of the node that have a text.
void addSpans(const Ref &node, std::vector<std::string_view> &spans, Strings &declared) {
  ir::walk(node, [&](const Ref &part) {
    const bool hasText = part->source && !part->source->text.empty();
    if (hasText)
      spans.push_back(part->source->text);
    else if (part->is(Kind::Let))
      declared.push_back(part->variable->name);
    return !hasText;
  });
}

bool liesIn(std::string_view part, std::string_view whole) {
  return std::less_equal<>()(whole.data(), part.data()) &&
         std::less_equal<>()(part.data() + part.size(), whole.data() + whole.size());
}

} // namespace

ir::Kernel Lowering::run() {
  Frame frame{kernel_, FunctionText(kernel_, source_), {}, {}, Captures()};
  frame_ = &frame;
  ir::Kernel kernel{fullName(kernel_), source_.locate(kernel_.getLocation())};
  for (const ParmVarDecl *parameter : kernel_.parameters()) {
    kernel.parameters.push_back(declare(*parameter));
    if (const auto span = tensorSpan(kernel.parameters.back(), parameter->getType()))
      kernel.spans[kernel.parameters.back()] = *span;
    if (isKernel(kernel_) && parameter->getType()->isReferenceType())
      obstruct(parameter->getLocation(),
               concat("`", parameter->getNameAsString(),
                      "` refers to the device's memory, which is not followed"));
  }
  kernel.body = statement(kernel_.getBody());
  if (const auto &where = frame.text.directive())
    obstacle_ = {*where, "a copy of the kernel would define or include this once more"};
  kernel.obstacle = obstacle_;
  if (const auto flaw = obstacle_ ? std::nullopt : ir::findFlaw(kernel.body, kernel.parameters))
    kernel.obstacle = {kernel.where, "the kernel could not be read: " + *flaw};
  return kernel;
}

std::shared_ptr<const ir::Function> Lowering::functionOf(const FunctionDecl &definition) {
  const auto [entry, isNew] = functions_.try_emplace(&definition);
  if (!isNew || nodes_ > kMaxNodes || definition.isVariadic())
    return entry->second;
  const auto *method = dyn_cast<CXXMethodDecl>(&definition);
  const auto *constructor = dyn_cast<CXXConstructorDecl>(&definition);
  // It hands its arguments on without naming them.
  if (constructor && constructor->isInheritingConstructor())
    return nullptr;
  Frame frame{definition, FunctionText(definition, source_), {}, {}, Captures()};
  const llvm::SaveAndRestore inFrame(frame_, &frame);
  const llvm::SaveAndRestore<std::optional<Remark>> withoutObstacle(obstacle_, std::nullopt);
  ir::Function function{.isConstructor = constructor != nullptr};
  if (method && method->isInstance()) {
    frame.self = std::make_shared<const ir::Variable>(
        ir::Variable{.name = "self",
                     .type = typeOf(method->getFunctionObjectParameterType()),
                     .isReference = !constructor});
    if (!constructor)
      function.parameters.push_back(frame.self);
    FieldDecl *capturedThis = nullptr;
    if (method->getParent()->isLambda())
      method->getParent()->getCaptureFields(frame.captures, capturedThis);
    if (capturedThis)
      return nullptr;
  }
  for (const ParmVarDecl *parameter : definition.parameters())
    function.parameters.push_back(declare(*parameter));
  function.body = statement(definition.getBody());
  if (constructor) {
    Refs statements = initialisersOf(*constructor);
    statements.push_back(function.body);
    statements.push_back(ir::make({.kind = Kind::Return, .operands = {ir::valueOf(frame.self)}}));
    if (ir::returnIn(function.body))
      return nullptr;
    function.body = ir::block(statements);
  }
  if (!obstacle_ && !ir::findFlaw(function.body, function.parameters))
    entry->second = std::make_shared<const ir::Function>(std::move(function));
  return entry->second;
}

Refs Lowering::initialisersOf(const CXXConstructorDecl &constructor) {
  const Ref self = frame_->self;
  Refs statements = {ir::declare(frame_->self)};
  for (const CXXCtorInitializer *initializer : constructor.inits()) {
    const FieldDecl *field = initializer->getMember();
    const Ref value = this->value(*initializer->getInit());
    Ref target = self;
    if (const Type *base = initializer->getBaseClass(); base && !initializer->isBaseVirtual())
      target = ir::member(self, "", typeOf(QualType(base, 0)),
                          ast_.getASTRecordLayout(constructor.getParent())
                              .getBaseClassOffset(base->getAsCXXRecordDecl())
                              .getQuantity());
    else if (field && !field->getType()->isReferenceType())
      target = ir::make(fieldOf(self, *field));
    else if (!initializer->isDelegatingInitializer())
      obstruct(initializer->getSourceLocation(), "this member is not understood");
    statements.push_back(ir::evaluate(ir::make(
        {.kind = Kind::Store, .type = target->type, .name = "=", .operands = {target, value}})));
  }
  return statements;
}

Ref Lowering::placed(Node node, ir::Source source) {
  ++nodes_;
  if (!isInKernel() && !(node.is(Kind::Opaque) && node.identity.ends_with("AsmStmt")))
    source.text = {};
  node.source = std::make_shared<const ir::Source>(std::move(source));
  node.isAsWritten = true;
  node.original = nullptr;
  node.mentions.clear();
  if (!node.source->text.empty() && !node.is(Kind::Variable) && !node.is(Kind::Coordinate))
    findMentions(node);
  return ir::make(std::move(node));
}

Ref Lowering::placed(Node node, const Expr &written) {
  ir::Source source = frame_->text.sourceOf(written.getSourceRange());
  source.isAtom = node.is(Kind::Constant) && !isa<ConstantExpr>(written);
  if (node.isImplicit)
    source.text = {};
  return placed(std::move(node), std::move(source));
}

Ref Lowering::unplaced(const Ref &made) {
  if (!made || made->isAsWritten)
    return made;
  Node node = *made;
  std::ranges::transform(node.operands, node.operands.begin(), unplaced);
  node.isAsWritten = true;
  node.original = nullptr;
  return ir::make(std::move(node));
}

void Lowering::findMentions(Node &node) const {
  std::vector<std::string_view> spans;
  Strings declared;
  for (const Ref &operand : node.operands)
    addSpans(operand, spans, declared);
  for (const Var &variable : node.is(Kind::Let) ? std::vector{node.variable} : node.parameters)
    declared.push_back(variable->name);
  const std::string_view whole = node.source->text;
  std::erase_if(spans, [&](std::string_view span) { return !liesIn(span, whole); });
  std::ranges::sort(spans, std::less<>(), &std::string_view::data);
  spans.push_back(whole.substr(whole.size()));
  const char *gap = whole.data();
  for (const std::string_view span : spans) {
    for (const std::string_view name :
         frame_->text.namesIn({gap, static_cast<size_t>(std::max(span.data(), gap) - gap)})) {
      const auto variable = std::find_if(frame_->scope.rbegin(), frame_->scope.rend(),
                                         [&](const Var &each) { return each->name == name; });
      Ref named = variable == frame_->scope.rend() || llvm::is_contained(declared, name)
                      ? Ref()
                      : Ref(*variable);
      using enum ir::Builtin;
      for (const ir::Builtin builtin : {ThreadIdx, BlockIdx, BlockDim, GridDim})
        if (name.starts_with(nameOf(builtin)) && name.find('.') != name.npos && name.back() >= 'x')
          named = ir::coordinate(builtin, name.back() - 'x');
      if (!named)
        continue;
      Node mention = *named;
      mention.isAsWritten = true;
      mention.source = std::make_shared<const ir::Source>(
          ir::Source{node.source->where, name, name, node.source->file, node.source->isMacro});
      node.mentions.push_back(ir::make(std::move(mention)));
    }
    gap = std::max(gap, span.data() + span.size());
  }
}

void Lowering::obstruct(SourceLocation where, const std::string &reason) {
  if (!obstacle_)
    obstacle_ = {source_.locate(where), reason};
}

} // namespace cuperf::lower

cuperf::ir::Kernel cuperf::lowerKernel(const FunctionDecl &kernel, const UnitIndex &index) {
  return lower::Lowering(kernel, index).run();
}
