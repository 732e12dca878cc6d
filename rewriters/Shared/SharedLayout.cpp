#include "rewriters/Shared/SharedLayout.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/TreeSearch.h"

#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

constexpr double kConflictRatio = 1.9;

/// Whether the text launches the kernel with a third operand other than 0.
bool givesSharedBytes(const std::string &text, std::string_view kernel) {
  const std::vector<RawToken> tokens = rawTokensOf(text);
  bool isNamed = false;
  int depth = 0;
  int operand = 0;
  for (const RawToken &token : tokens) {
    isNamed = (isNamed || token.text == kernel) && !isOneOf(token.text, {";", ">>>"});
    operand = !isNamed ? 0 : token.text == "<<<" ? 1 : operand;
    depth = operand == 0
                ? 0
                : depth + isOneOf(token.text, {"(", "{"}) - isOneOf(token.text, {")", "}"});
    if (operand > 0 && depth == 0 && token.text == ",")
      ++operand;
    else if (operand == 3 && token.text != "0")
      return true;
  }
  return false;
}

} // namespace

bool hasBankConflict(const Access &access) {
  return access.space == Space::Shared && access.certainty != Certainty::Unknown &&
         access.alignedCost >= kConflictRatio * access.ideal;
}

std::map<Location, Conflict> conflictsIn(const std::deque<RewriteContext> &instantiations) {
  std::map<Location, Conflict> conflicts;
  for (const RewriteContext &context : instantiations) {
    for (const KernelModel &model : context.models)
      for (const Access &access : model.accesses)
        if (hasBankConflict(access) && !isInFold(context, access.where))
          conflicts.emplace(access.declaration, Conflict{access.where});
    forEach<DeclRefExpr>(context.kernel.getBody(), [&](const DeclRefExpr &name) {
      const ArrayType *array = context.index.context().getAsConstantArrayType(name.getType());
      if (!array || !array->getElementType()->isArrayType())
        return;
      if (const auto found = conflicts.find(context.source.locate(name.getDecl()->getLocation()));
          found != conflicts.end())
        found->second.hasRows = true;
    });
  }
  return conflicts;
}

SharedLayout::SharedLayout(RewriteContext &context, Attempt &attempt, const Location &declaration)
    : context_(context), attempt_(attempt), where_(declaration) {
  forEach<DeclStmt>(context.kernel.getBody(), [&](const DeclStmt &statement) {
    for (const Decl *each : statement.decls())
      if (isa<VarDecl>(each) && context.source.locate(each->getLocation()) == where_)
        std::tie(array_, declarationStatement_) = std::pair(cast<VarDecl>(each), &statement);
  });
  if (!array_)
    throw Refusal(where_,
                  "the array is declared outside the kernel, where other kernels may use it");
  name_ = "`" + array_->getNameAsString() + "`";
  const ASTContext &ast = context.index.context();
  QualType type = array_->getType();
  for (; const ArrayType *level = ast.getAsArrayType(type); type = level->getElementType()) {
    rowLength_ = isa<ConstantArrayType>(level) ? cast<ConstantArrayType>(level)->getSExtSize() : 0;
    ++rank_;
  }
  elementBytes_ = sizeOf(type, ast);
}

const Stmt *SharedLayout::above(const Stmt *statement) const {
  do
    statement = context_.parentOf(*statement);
  while (isa_and_nonnull<ParenExpr>(statement) ||
         (isa_and_nonnull<ImplicitCastExpr>(statement) &&
          cast<ImplicitCastExpr>(statement)->getCastKind() == CK_ArrayToPointerDecay));
  return statement;
}

void SharedLayout::collectElements() {
  if (const auto unseen = unseenUseOf(array_->getName(), context_.kernel, context_.source))
    throw Refusal(*unseen, "this use of ", name_, " is not part of the code that was analysed");
  forEach<DeclRefExpr>(context_.kernel.getBody(), [&](const DeclRefExpr &name) {
    if (name.getDecl() != array_)
      return;
    const Stmt *level = &name;
    for (int depth = 0; depth < rank_; ++depth) {
      level = above(level);
      if (!isa_and_nonnull<ArraySubscriptExpr>(level))
        context_.refuse(
            name, isa_and_nonnull<UnaryExprOrTypeTraitExpr>(level) ? "sizeof" : "a pointer into it",
            " exposes the layout of ", name_);
    }
    elements_.push_back(
        {cast<ArraySubscriptExpr>(level), widthOfAccess(*cast<ArraySubscriptExpr>(level))});
  });
}

bool SharedLayout::isPlainUse(const Expr &lvalue) const {
  const Use use = useOf(lvalue, context_.kernel, context_.index);
  return use.kind == Use::Kind::Read || use.kind == Use::Kind::Write;
}

/// An element may be read, written, updated atomically, or be the start of one vector access.
int64_t SharedLayout::widthOfAccess(const ArraySubscriptExpr &element) {
  if (isPlainUse(element))
    return 1;
  const Expr *access = &element;
  const Stmt *user = above(access);
  const bool byAddress =
      isa<UnaryOperator>(user) && cast<UnaryOperator>(user)->getOpcode() == UO_AddrOf;
  for (user = byAddress ? above(user) : user;
       isa_and_nonnull<CastExpr>(user) && cast<CastExpr>(user)->getCastKind() != CK_LValueToRValue;
       user = above(user))
    access = cast<Expr>(user);
  const FunctionDecl *callee = calleeOf(*user);
  if (byAddress && access == &element && callee && isLibraryFunction(*callee, context_.source) &&
      roleOf(*callee) == LibraryRole::Atomic)
    return 1;
  const auto *first = dyn_cast<ArraySubscriptExpr>(user);
  if (byAddress)
    access = isMemoryAccess(*user) &&
                     (!first || constantOf(first->getIdx(), context_.index.context()) == 0) &&
                     !isa<MemberExpr>(user)
                 ? cast<Expr>(user)
                 : nullptr;
  if (!access || !isPlainUse(*access))
    context_.refuse(element, "the address of ", context_.quote(element),
                    " is taken, which exposes the layout of ", name_);
  const int64_t bytes = sizeOf(access->getType(), context_.index.context());
  alignment_ = std::max(alignment_, std::min(bytes, kVectorAlignment));
  return ceilDivide(bytes, elementBytes_);
}

/// A thread index that selects a row of some tile is less than the number of its rows.
void SharedLayout::boundByRowSubscript(const Expr &subscript, int64_t rows,
                                       std::array<ValueRange, 3> &sizes) const {
  const Expr &plain = *subscript.IgnoreParenImpCasts();
  const VarDecl *variable = variableOf(&plain);
  if (const auto coordinate = coordinateOf(plain);
      coordinate && coordinate->builtin == Builtin::ThreadIdx) {
    sizes[coordinate->axis].high =
        std::min(sizes[coordinate->axis].high, static_cast<double>(rows));
  } else if (variable && variable->isLocalVarDecl() && variable->getInit() &&
             !changeOf(*variable, *context_.kernel.getBody(), context_.index)) {
    boundByRowSubscript(*variable->getInit(), rows, sizes);
  } else if (const auto *sum = dyn_cast<BinaryOperator>(&plain);
             sum && sum->getOpcode() == BO_Add) {
    const Ranges ranges(context_.index, context_.kernel, sizes);
    for (const auto &[index, offset] :
         {std::pair(sum->getLHS(), sum->getRHS()), std::pair(sum->getRHS(), sum->getLHS())})
      if (const ValueRange range = ranges.of(*offset); range.low >= 0 && range.high < rows)
        boundByRowSubscript(*index, rows - static_cast<int64_t>(range.high), sizes);
  }
}

std::array<ValueRange, 3> SharedLayout::blockSizesOf(const KernelModel &model) const {
  std::array<ValueRange, 3> sizes;
  sizes.fill({1, ArchLimits::kMaxThreadsPerBlock});
  forEach<ArraySubscriptExpr>(context_.kernel.getBody(), [&](const ArraySubscriptExpr &row) {
    const auto *tile = context_.index.context().getAsConstantArrayType(
        row.getBase()->IgnoreParenImpCasts()->getType());
    if (tile && row.getType()->isArrayType() && variableOf(row.getBase()))
      boundByRowSubscript(*row.getIdx(), tile->getSExtSize(), sizes);
  });
  for (size_t axis = 0; axis < 3; ++axis)
    if (const HostValue &size = model.launch.call.block[axis]; size.isExact())
      sizes[axis] = {static_cast<double>(size.value), static_cast<double>(size.value)};
  return sizes;
}

/// From the syntax: the model samples the turns of a loop, and sees only some callers.
std::variant<std::vector<int64_t>, Remark> SharedLayout::dynamicBytes() const {
  std::vector<int64_t> sizes;
  const auto unknown = [&](const Location &launch) {
    return Remark{
        launch,
        "this launch's dynamic shared memory is not the same constant in every configuration"};
  };
  for (const UnitIndex::LaunchSite &site : context_.index.launchSites()) {
    const auto *launch = dyn_cast<CUDAKernelCallExpr>(site.call);
    const FunctionDecl *callee = launch ? launch->getDirectCallee() : nullptr;
    // A launch through a pointer may be this kernel's, if its address is taken.
    if (callee ? callee->getCanonicalDecl() != context_.kernel.getCanonicalDecl()
               : llvm::all_of(context_.index.referencesTo(context_.kernel),
                              [](const auto &each) { return each.call; }))
      continue;
    const CallExpr *shape = launch ? launch->getConfig() : site.call;
    const unsigned position = launch ? 2 : 4;
    const Expr *bytes = shape && shape->getNumArgs() > position &&
                                (launch || !simpleName(*calleeOf(*shape)).contains("Ex"))
                            ? shape->getArg(position)
                            : nullptr;
    const auto size =
        site.user ? settledConstantOf(bytes, *site.user, context_.index) : std::nullopt;
    if (!size || context_.source.conditionalIn(site.call->getSourceRange()))
      return unknown(context_.source.locate(site.call->getBeginLoc()));
    sizes.push_back(*size);
  }
  for (const SourceRange range : context_.source.preprocessing().inactive)
    if (givesSharedBytes(context_.source.textOf(range), simpleName(context_.kernel)))
      return unknown(context_.source.locate(range.getBegin()));
  // Those of other units.
  for (const KernelModel &model : context_.models)
    if (const HostValue &bytes = model.launch.call.dynamicSharedBytes;
        model.launch.isSeen() && !bytes.isExact())
      return unknown(model.launch.call.where);
    else if (bytes.isExact())
      sizes.push_back(bytes.value);
  return sizes;
}

bool SharedLayout::hasConstantBlocks() const {
  const Callers callers = callersOf(context_.kernel, context_.index, context_.program);
  return !callers.incomplete &&
         llvm::all_of(callers.calls, [&](const UnitIndex::Reference &reference) {
           const auto *launch = dyn_cast<CUDAKernelCallExpr>(reference.call);
           if (!launch || !launch->getConfig())
             return false;
           const Expr *block = launch->getConfig()->getArg(1);
           if (const VarDecl *variable = variableOf(block->IgnoreUnlessSpelledInSource());
               variable && variable->isLocalVarDecl() && !variable->getType()->isIntegerType())
             block = definitionAt(*variable, *launch, context_.index);
           bool isConstant = block != nullptr;
           walk(block, [&](const Stmt &part) {
             const auto *value = dyn_cast<Expr>(&part);
             const bool isSize = value && value->getType()->isIntegerType();
             isConstant &=
                 isSize ? settledConstantOf(value, *reference.user, context_.index).has_value()
                        : !isa<DeclRefExpr, CallExpr, MemberExpr>(part);
             return !isSize;
           });
           return isConstant;
         });
}

/// C++ gives no meaning to a subscript past its row, but kernels do use one as a flat index.
void SharedLayout::requireSubscriptsWithinRows() {
  const bool allLaunchesSeen = hasConstantBlocks();
  std::array<ValueRange, 3> anyBlock;
  anyBlock.fill({1, ArchLimits::kMaxThreadsPerBlock});
  for (const KernelModel &model : context_.models) {
    const std::array<ValueRange, 3> sizes = blockSizesOf(model);
    for (const auto &[element, width] : elements_) {
      // With a fixed row, `tile[0][i]` is how a flat index is written, so only proof will do.
      const auto *row = cast<ArraySubscriptExpr>(element->getBase()->IgnoreParenImpCasts());
      const bool mayBeFlat = constantOf(row->getIdx(), context_.index.context()).has_value();
      const bool blockKnown = model.launch.isBlockExact() && (allLaunchesSeen || !mayBeFlat);
      const ValueRange range =
          Ranges(context_.index, context_.kernel, mayBeFlat && !blockKnown ? anyBlock : sizes)
              .of(*element->getIdx());
      if (range.low >= 0 && range.high + width <= rowLength_ &&
          !(mayBeFlat &&
            context_.dependencies().find({Variation::Kind::Value, Variation::Kind::Code})))
        continue;
      if (blockKnown && (range.low < 0 || range.high + width > rowLength_) &&
          std::isfinite(range.low) && std::isfinite(range.high))
        context_.refuse(*element, "the last subscript of ", context_.quote(*element),
                        " may run past its row, into the next");
      attempt_.assume(concat("subscripts of ", array_->getNameAsString(), " stay within their row"),
                      {context_.source.locate(element->getBeginLoc()),
                       concat("nothing bounds the last subscript of ", context_.quote(*element))});
    }
  }
}

} // namespace cuperf
