#include "rewriters/Tree/TreeStep.h"

#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Tree/TreeSurroundings.h"

using namespace clang;

namespace cuperf {
namespace {

const BinaryOperator *assignmentIn(const Stmt *statement) {
  const auto *expression = dyn_cast_or_null<Expr>(statement);
  const auto *binary =
      dyn_cast_or_null<BinaryOperator>(expression ? expression->IgnoreParenImpCasts() : nullptr);
  return binary && binary->isAssignmentOp() ? binary : nullptr;
}

bool isShuffled(QualType type) {
  return type->isBuiltinType() && type->isArithmeticType() &&
         !type->isSpecificBuiltinType(BuiltinType::LongDouble) &&
         !type->isSpecificBuiltinType(BuiltinType::Int128) &&
         !type->isSpecificBuiltinType(BuiltinType::UInt128);
}

} // namespace

bool TreeStep::mayMultiply() const {
  bool multiplies = false;
  tree_.forEachInStep(
      [&](const Stmt &part) { return !(multiplies |= mayBeProduct(part, context_.source)); });
  return multiplies;
}

std::string TreeStep::Array::declareShuffle(const std::string &intrinsic,
                                            const FreshName &freshName, Outline &code) const {
  std::string call = intrinsic + "(0xffffffff, ";
  if (!needsWords)
    return call;
  const std::string function = freshName("shuffle");
  const std::string value = freshName("shuffled");
  const std::string from = freshName("from");
  code.block(
      concat("const auto ", function, " = [](", type, " ", value, ", int ", from, ")"),
      [&] {
        const std::string words = freshName("words");
        const std::string word = freshName("word");
        code.add("int ", words, "[(sizeof(", value, ") + 3) / 4] = {};");
        code.add("memcpy(", words, ", &", value, ", sizeof(", value, "));");
        code.nest(concat("for (int &", word, " : ", words, ")"),
                  [&] { code.add(word, " = ", call, word, ", ", from, ");"); });
        code.add("memcpy(&", value, ", ", words, ", sizeof(", value, "));");
        code.add("return ", value, ";");
      },
      "};");
  return function + "(";
}

TreeStep::TreeStep(TreeLoop &tree) : tree_(tree), context_(tree.context) {
  findCopyOfOwn();
  tree.forEachInStep([&](const Stmt &part) { return inspect(part); });
}

/// `s[tid] = sum = sum + s[tid + half]`, after `s[tid] = sum`.
void TreeStep::findCopyOfOwn() {
  const ASTContext &ast = context_.index.context();
  const BinaryOperator *store = assignmentIn(tree_.step.back());
  if (!store || store->getOpcode() != BO_Assign || !tree_.elementAt(*store->getLHS()) ||
      tree_.elements.size() != 2)
    return;
  const BinaryOperator *update = tree_.step.size() == 1   ? assignmentIn(store->getRHS())
                                 : tree_.step.size() == 2 ? assignmentIn(tree_.step.front())
                                                          : nullptr;
  const VarDecl *copy = update ? variableOf(update->getLHS()) : nullptr;
  if (!copy || !isThreadVariable(*copy) || copy->getType().isVolatileQualified() ||
      (tree_.step.size() == 2 && variableOf(store->getRHS()) != copy) ||
      !ast.hasSameUnqualifiedType(copy->getType(), store->getType()) ||
      changeOf(*copy, NullStmt(SourceLocation()), context_.index) ||
      spelledTypeOf(*copy, 0, context_.source) != describe(tree_.arrays.front()).type)
    return;
  const auto before = statementsBefore(tree_);
  const auto last = llvm::find_if_not(
      before, [&](const Stmt *statement) { return isBlockBarrier(*statement, context_.source); });
  const BinaryOperator *first = last == before.end() ? nullptr : assignmentIn(*last);
  if (first && first->getOpcode() == BO_Assign && variableOf(first->getRHS()) == copy &&
      isSameExpression(*first->getLHS(), *store->getLHS(), ast) &&
      !varyingPartOf(*tree_.elementAt(*store->getLHS())->access->getIdx(), tree_.loop,
                     context_.index))
    copy_ = copy;
}

/// Checks one part of the step, and returns whether to look inside it.
bool TreeStep::inspect(const Stmt &part) {
  if (isa<ReturnStmt, GotoStmt, IndirectGotoStmt, LabelStmt, BreakStmt, ContinueStmt, AsmStmt,
          LambdaExpr, CXXNewExpr, CXXDeleteExpr, CXXConstCastExpr>(part))
    context_.refuse(part, "this code does more than combine two elements");
  if (const auto *unary = dyn_cast<UnaryOperator>(&part); unary && unary->getOpcode() == UO_AddrOf)
    context_.refuse(part, "the combining step takes an address");
  if (const auto *declarations = dyn_cast<DeclStmt>(&part))
    for (const Decl *declaration : declarations->decls())
      if (const auto *variable = dyn_cast<VarDecl>(declaration);
          variable && (!variable->hasLocalStorage() || spaceOf(*variable) ||
                       variable->getType().isDestructedType() ||
                       (variable->getType()->isReferenceType() &&
                        !variable->getType()->getPointeeType().isConstQualified())))
        context_.refuse(part, "this code does more than combine two elements");
  isHarmless_ &= !mayFail(part);
  if (tree_.elementAt(part))
    return false;
  if (const auto coordinate = coordinateOf(part)) {
    if (coordinate->builtin == Builtin::ThreadIdx)
      notePosition(cast<Expr>(part));
    outsideCondition_ = &part;
    return false;
  }
  if (isa<CallExpr, CXXConstructExpr>(part) &&
      !keepsToArguments(part, context_.source, isHarmless_))
    context_.refuse(part, context_.quote(part), " may do more than combine two elements");
  if (isMemoryAccess(part))
    inspectRead(cast<Expr>(part));
  if (const auto *name = dyn_cast<DeclRefExpr>(&part); name && variableOf(name))
    inspectVariable(*name, *variableOf(name));
  return true;
}

void TreeStep::inspectVariable(const DeclRefExpr &name, const VarDecl &variable) {
  const CXXRecordDecl *record = variable.getType()->getAsCXXRecordDecl();
  if (&variable == copy_)
    return usesOfCopy_.push_back(&name);
  if (tree_.isDeclaredInStep(variable) || variable.getType()->isArrayType() ||
      (record && record->isEmpty() &&
       !context_.source.contains(tree_.loop.getSourceRange(), variable.getLocation())))
    return;
  if (useOf(name, context_.function, context_.index).kind != Use::Kind::Read &&
      !variable.getType().isConstQualified())
    context_.refuse(name, "the step may change ", context_.quote(name),
                    ", which is no element of the tree");
  if (!variable.getType()->isPointerType() && !variable.getType()->isRealFloatingType())
    outsideCondition_ = &name;
  if (variable.getType()->isReferenceType() ||
      (spaceOf(variable) && spaceOf(variable) != Space::Constant))
    inspectRead(name);
  if (tree_.arithmetic.tracks(variable) || tree_.divergence.differs(variable))
    notePosition(name);
}

/// Other memory may be read, as long as it is not the tree's own.
void TreeStep::inspectRead(const Expr &access) {
  const Provenance read = provenanceOfLvalue(access, context_.index);
  const auto isApart = [&](const TreeLoop::Array &array) {
    const Provenance own = provenanceOfLvalue(*array.firstElement, context_.index);
    return !own.lost && own.parameters.empty() &&
           llvm::all_of(own.variables, [&](const VarDecl *variable) {
             return spaceOf(*variable) == Space::Shared &&
                    llvm::all_of(read.variables, [&](const VarDecl *other) {
                      return other != variable &&
                             !(other->hasExternalStorage() && variable->hasExternalStorage());
                    });
           });
  };
  if (useOf(access, context_.function, context_.index).kind != Use::Kind::Read ||
      access.getType().isVolatileQualified() || read.lost ||
      (context_.isHelper() && !read.parameters.empty()) ||
      llvm::any_of(read.variables, [](const VarDecl *variable) { return !spaceOf(*variable); }) ||
      !llvm::all_of(tree_.arrays, isApart))
    context_.refuse(access, context_.quote(access),
                    " is neither of the two elements, nor a plain read of other memory");
  isHarmless_ = false;
}

void TreeStep::notePosition(const Expr &use) {
  if (const auto watched = tree_.watch(use))
    return positions_.push_back({&use, *watched, nullptr});
  const VarDecl *variable = variableOf(&use);
  const Expr *definition =
      variable && !changeOf(*variable, *context_.function.getBody(), context_.index) &&
              !context_.source.inactiveUseOf(variable->getName(),
                                             context_.function.getSourceRange())
          ? definitionAt(*variable, use, context_.index)
          : nullptr;
  const auto *sum =
      dyn_cast_or_null<BinaryOperator>(definition ? definition->IgnoreParenImpCasts() : nullptr);
  if (sum && sum->getOpcode() == BO_Add && variable->getType()->isIntegerType() &&
      sizeOf(variable->getType(), context_.index.context()) >= 4)
    for (const auto &[shift, thread] :
         {std::pair(sum->getLHS(), sum->getRHS()), std::pair(sum->getRHS(), sum->getLHS())})
      if (!tree_.divergence.threadPartOf(*shift) &&
          (variableOf(thread)
               ? !varyingPartOf(*thread, tree_.loop, context_.index) &&
                     !changeOf(*variableOf(thread), *context_.function.getBody(), context_.index) &&
                     !hasNamesake(*variableOf(thread), context_.function)
               : coordinateOf(*thread->IgnoreParenImpCasts()).has_value()))
        if (const auto watched = tree_.watch(*thread))
          return positions_.push_back({&use, *watched, thread});
  context_.refuse(use, "the step depends on the thread that runs it, through ",
                  context_.quote(use));
}

std::optional<Remark> TreeStep::newFusion() const {
  const Stmt *product = nullptr;
  bool adds = false;
  tree_.forEachInStep([&](const Stmt &part) {
    product = !product && mayBeProduct(part, context_.source) ? &part : product;
    adds |= isRealSum(part);
    if (const FunctionDecl *callee = calleeOf(part); callee && callee->isDefined())
      forEachReachable(*callee->getDefinition(), context_.source,
                       [&](const Stmt &inner, const FunctionDecl &) { adds |= isRealSum(inner); });
    return true;
  });
  if (!product || !adds)
    return std::nullopt;
  return Remark{context_.source.locate(product->getBeginLoc()),
                concat("the products and sums at ", context_.quote(*product),
                       " would be regrouped, and round differently")};
}

TreeStep::Array TreeStep::describe(const TreeLoop::Array &array) const {
  int depth = 1;
  const Expr *named = array.base->IgnoreParenImpCasts();
  for (; isa<ArraySubscriptExpr>(named); ++depth)
    named = cast<ArraySubscriptExpr>(named)->getBase()->IgnoreParenImpCasts();
  const auto *member = dyn_cast<MemberExpr>(named);
  const auto *declaration =
      member ? dyn_cast<DeclaratorDecl>(member->getMemberDecl()) : variableOf(named);
  const std::string base = excerptOf(*array.base, {}, context_.source);
  const bool isNumber = isShuffled(array.element);
  std::optional<std::string> type;
  if (declaration && !member)
    type = spelledTypeOf(*declaration, depth, context_.source);
  // A member's type is spelled in the terms of its own class.
  else if (declaration && isNumber && sizeOf(array.element, context_.index.context()) >= 4 &&
           !context_.function.isTemplateInstantiation())
    type = concat("decltype(+", base, "[0])");
  if (!type)
    context_.refuse(*array.base, "the type of the elements of `", base, "` cannot be spelled here");
  if (const CXXRecordDecl *record = array.element->getAsCXXRecordDecl();
      record && (!record->hasDefaultConstructor() || !record->isTriviallyCopyable()))
    context_.refuse(*array.base, "the elements of `", base, "` cannot be copied as plain bytes");
  // Another configuration or instantiation may have a class here.
  const bool needsWords =
      !isNumber ||
      dependenciesOf(*array.base, context_.function, context_.index).find({Variation::Kind::Type});
  return {base, declaration->getNameAsString(), *type, needsWords};
}

TreeStep::Lambda TreeStep::write(const TreeLoop::Shape &shape, const FreshName &freshName) const {
  const SourceMap &source = context_.source;
  Lambda lambda{{}, freshName("combine"), !positions_.empty()};
  Strings parameters, own, partner;
  for (const TreeLoop::Array &array : tree_.arrays) {
    const Array &described = lambda.arrays.emplace_back(describe(array));
    const bool isAlone = tree_.arrays.size() == 1;
    own.push_back(freshName(isAlone ? "left" : described.name + "Left"));
    partner.push_back(freshName(isAlone ? "right" : described.name + "Right"));
    parameters.push_back(
        concat(described.type, " &", own.back(), ", ", described.type, " ", partner.back()));
  }
  Substitutions substitutions;
  for (const auto &[element, roles] : llvm::zip(tree_.elements, shape.elements))
    substitutions.emplace_back(element.access,
                               (roles & TreeLoop::Own ? own : partner)[element.array]);
  for (const Expr *use : usesOfCopy_)
    substitutions.emplace_back(use, own.front());
  if (copy_ && !(shape.thread & TreeLoop::Own))
    context_.refuse(*usesOfCopy_.front(), "the step may change ",
                    context_.quote(*usesOfCopy_.front()), ", which is no element of the tree");

  Strings body;
  const std::string position = positions_.empty() ? "" : freshName("position");
  const std::string distance = positions_.empty() ? "" : freshName("distance");
  if (lambda.takesPosition)
    parameters.push_back(concat("unsigned ", position, ", unsigned ", distance));
  std::map<const VarDecl *, std::string> renamed;
  for (const auto &[use, watched, summand] : positions_) {
    const unsigned roles = shape.watched[watched];
    const VarDecl *variable = variableOf(use);
    const auto type = variable ? spelledTypeOf(*variable, 0, source) : "unsigned";
    if (!roles || !type || (summand && !(roles & TreeLoop::Own)))
      context_.refuse(*use, "the step depends on the thread that runs it, through ",
                      context_.quote(*use));
    std::string value = roles & TreeLoop::Own       ? position
                        : roles & TreeLoop::Partner ? concat(position, " + ", distance)
                                                    : distance;
    if (!variable) {
      substitutions.emplace_back(use, roles & TreeLoop::Partner ? "(" + value + ")" : value);
      continue;
    }
    if (summand)
      value = concat(variable->getNameAsString(), " - ", excerptOf(*summand, {}, source), " + ",
                     position);
    const auto [entry, isNew] = renamed.try_emplace(variable, variable->getNameAsString());
    if (isNew && !source.contains(tree_.loop.getSourceRange(), variable->getLocation()))
      entry->second = freshName(entry->second + "There");
    if (isNew)
      body.push_back(concat("const ", *type, " ", entry->second, " = ", value, ";"));
    if (entry->second != variable->getName())
      substitutions.emplace_back(use, entry->second);
  }

  Strings tests;
  for (const Expr *condition : tree_.conditions) {
    const auto *binary = dyn_cast<BinaryOperator>(condition->IgnoreImplicit());
    const bool bindsTighter =
        binary ? binary->isComparisonOp() : !isa<ConditionalOperator>(condition->IgnoreImplicit());
    const std::string test = excerptOf(*condition, substitutions, source);
    tests.push_back(tree_.conditions.size() == 1 || bindsTighter ? test : "(" + test + ")");
  }
  // With the copy and the element as one variable, the assignment between them has nothing to do.
  const Strings statements =
      !copy_ ? excerptOf(*tree_.step.front(), *tree_.step.back(), substitutions, source)
             : Strings{excerptOf(*assignmentIn(tree_.step.size() == 1
                                                   ? assignmentIn(tree_.step.front())->getRHS()
                                                   : tree_.step.front()),
                                 substitutions, source) +
                       ";"};
  Outline outline(indentationStepOf(context_.function, source));
  const std::string header =
      concat("const auto ", lambda.name, " = [&](", join(parameters, ", "), ")");
  if (body.empty() && tests.empty() && statements.size() == 1 &&
      statements[0].find("//") == std::string::npos)
    outline.add(header, " { ", statements.front(), " };");
  else
    outline.block(
        header,
        [&] {
          outline.addAll(body);
          outline.block(tests.empty() ? "" : concat("if (", join(tests, " && "), ")"),
                        [&] { outline.addAll(statements); });
        },
        "};");
  lambda.lines = outline.lines();
  return lambda;
}

} // namespace cuperf
