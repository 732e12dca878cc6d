#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "rewriters/Grid/Follower.h"

#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr int kMaxInlineDepth = 4;
/// Keeps a chain of definitions that each use the last one twice from growing without end.
constexpr size_t kMaxHostText = 200;

/// The macro without parameters whose whole expansion the expression is.
std::string macroNameOf(const Expr &expression, const ASTContext &ast) {
  const SourceManager &sources = ast.getSourceManager();
  SourceLocation begin = expression.getBeginLoc();
  SourceLocation end = expression.getEndLoc();
  while (sources.isMacroArgExpansion(begin) && sources.isMacroArgExpansion(end)) {
    begin = sources.getImmediateSpellingLoc(begin);
    end = sources.getImmediateSpellingLoc(end);
  }
  if (!begin.isMacroID() || !end.isMacroID() || sources.getFileID(begin) != sources.getFileID(end))
    return {};
  const unsigned lastLength =
      Lexer::MeasureTokenLength(sources.getSpellingLoc(end), sources, ast.getLangOpts());
  const CharSourceRange use = sources.getImmediateExpansionRange(begin);
  if (use.getBegin() != use.getEnd() || !sources.isAtStartOfImmediateMacroExpansion(begin) ||
      !sources.isAtEndOfImmediateMacroExpansion(end.getLocWithOffset(lastLength)))
    return {};
  return Lexer::getImmediateMacroName(begin, sources, ast.getLangOpts()).str();
}

/// Whether a member function uses no memory but its own object, and writes that only if `mayWrite`.
bool keepsToItsObject(const CXXMethodDecl &method, bool mayWrite, const SourceMap &source) {
  const FunctionDecl *definition = method.getDefinition();
  if (!definition || method.isVirtual() || llvm::any_of(method.parameters(), [](const auto *each) {
        return each->getType()->isReferenceType() &&
               !each->getType()->getPointeeType().isConstQualified();
      }))
    return false;
  bool keeps = !variantCodeIn(*definition->getBody(), *definition, source);
  const auto inspect = [&](const Stmt &statement) {
    const auto *member = dyn_cast<MemberExpr>(&statement);
    const auto *unary = dyn_cast<UnaryOperator>(&statement);
    const bool isOwn = (member && isa<CXXThisExpr>(member->getBase()->IgnoreParenImpCasts()) &&
                        !member->getMemberDecl()->getType()->isReferenceType()) ||
                       (unary && isa<CXXThisExpr>(unary->getSubExpr()->IgnoreParenImpCasts()));
    keeps &= (isOwn || !isMemoryAccess(statement)) && !isa<AsmStmt, LambdaExpr>(statement);
    if (const Expr *target = targetOf(statement)) {
      const VarDecl *variable = rootVariableOf(target);
      keeps &=
          variable ? variable->hasLocalStorage() && ownerOf(*variable) == definition : mayWrite;
    }
    if (const VarDecl *variable =
            isa<DeclRefExpr>(statement) ? variableOf(cast<Expr>(&statement)) : nullptr)
      keeps &= !spaceOf(*variable) && !builtinOf(*variable) &&
               (ownerOf(*variable) == definition || !variable->hasLocalStorage() ||
                llvm::none_of(method.getParent()->fields(), [](const FieldDecl *capture) {
                  return capture->getType()->isReferenceType();
                }));
    if (isa<CallExpr, CXXConstructExpr>(statement))
      keeps &= calleeOf(statement) && isPure(*calleeOf(statement), source);
  };
  if (const auto *constructor = dyn_cast<CXXConstructorDecl>(definition))
    for (const CXXCtorInitializer *initializer : constructor->inits())
      forEach<Stmt>(initializer->getInit(), inspect);
  forEach<Stmt>(definition->getBody(), inspect);
  return keeps;
}

} // namespace

Value Follower::evaluate(const Expr &expression) {
  Value value = compute(expression);
  if (value.text.size() > kMaxHostText)
    value.text.clear();
  if (!value.number.isSmall())
    value.number = algebra_.apply("large", {value.number}, value.text);
  if (const auto symbol = value.number.symbol();
      symbol && algebra_[*symbol].kind == Meaning::Kind::Function &&
      algebra_[*symbol].text == value.text && !value.text.empty())
    algebra_[*symbol].value = constantOf(&expression, ast_);
  if (callDepth_ == 0)
    flow_.values[&expression] = value;
  return value;
}

Value Follower::opaque(const std::string &operation, const std::vector<Value> &operands,
                       const std::string &text) {
  std::vector<Polynomial> numbers;
  std::string key = operation;
  for (const Value &operand : operands) {
    numbers.push_back(operand.number);
    key += operand.buffer ? concat(" @", *operand.buffer) : "";
  }
  for (const Value &operand : operands)
    llvm::append_range(numbers, operand.widened);
  return {algebra_.apply(key, numbers, text), {}, text};
}

/// A helper's names may mean nothing beside the kernel, and the kernel's own nothing on the host.
bool Follower::meansTheSameAfterKernel(const Expr &constant, const std::string &macro) const {
  bool declaresTypes = false;
  forEach<DeclStmt>(kernel_.getBody(), [&](const DeclStmt &statement) {
    declaresTypes |= !llvm::all_of(statement.decls(), llvm::IsaPred<VarDecl>);
  });
  bool isSame = macro.empty() ? callDepth_ == 0
                              : !index_.directives().changesBetween(macro, constant.getBeginLoc(),
                                                                    kernel_.getBody()->getEndLoc());
  forEach<Expr>(&constant, [&](const Expr &part) {
    const auto *name = dyn_cast<DeclRefExpr>(&part);
    if (name)
      isSame &= callDepth_ == 0 && !variables_.contains(dyn_cast<VarDecl>(name->getDecl()));
    if ((name && name->hasQualifier()) || isa<UnaryExprOrTypeTraitExpr, ExplicitCastExpr>(part))
      isSame &= callDepth_ == 0 && !declaresTypes;
    isSame &= callDepth_ == 0 || !isa<SubstNonTypeTemplateParmExpr>(part);
  });
  return isSame;
}

std::optional<Value> Follower::constant(const Expr &expression) {
  const auto *name = dyn_cast<DeclRefExpr>(&expression);
  std::string text = isa<ImplicitCastExpr>(expression) ? "" : macroNameOf(expression, ast_);
  const bool isNamed = (name && !variables_.contains(dyn_cast<VarDecl>(name->getDecl()))) ||
                       isa<SubstNonTypeTemplateParmExpr, UnaryExprOrTypeTraitExpr>(expression);
  const bool isLiteral = isa<IntegerLiteral, CharacterLiteral, CXXBoolLiteralExpr>(expression);
  const auto number = (isNamed || isLiteral || !text.empty()) &&
                              expression.getType()->isIntegralOrEnumerationType() &&
                              !expression.HasSideEffects(ast_)
                          ? constantOf(&expression, ast_)
                          : std::nullopt;
  if (!number)
    return std::nullopt;
  const bool isInt = ast_.hasSameUnqualifiedType(expression.getType(), ast_.IntTy);
  const bool isMacro = !text.empty();
  const SourceLocation begin = expression.getBeginLoc();
  if (!isMacro && isNamed && begin.isFileID())
    text = index_.source().textOf(expression.getSourceRange());
  else if (const auto *argument = dyn_cast<SubstNonTypeTemplateParmExpr>(&expression))
    text = argument->getParameter()->getNameAsString();
  else if (!isMacro && name && !name->hasQualifier() && !name->hasExplicitTemplateArgs())
    text = name->getDecl()->getNameAsString();
  // The launcher must also compile where it is `16 * 16` or 2.5.
  if (isMacro && dependenciesOf(expression, kernel_, index_).find({Variation::Kind::Value}))
    text = isInt ? concat("int(", text, ")")
           : expression.getType()->isEnumeralType()
               ? concat("(", text, ")")
               : concat("(", plainName(expression.getType()), ")(", text, ")");
  else if (!text.empty())
    text = asWhole(expression, text);
  if (text.empty() ||
      !meansTheSameAfterKernel(expression, isMacro ? macroNameOf(expression, ast_) : "")) {
    if (!isLiteral)
      return Value{algebra_.apply(concat("constant ", *number), {})};
    return Value{*number,
                 {},
                 isInt ? concat(*number)
                       : concat("(", plainName(expression.getType()), ")", *number)};
  }
  const Meaning meaning{Meaning::Kind::Uniform, text,
                        isInt ? Meaning::Type::Int : Meaning::Type::Other, number};
  return Value{Polynomial::of(algebra_.leaf("constant " + text, meaning)), {}, text};
}

/// Whether the polynomial may be another number than what comes of converting the value.
bool Follower::mayChange(const Value &value, QualType from, QualType to) const {
  const Polynomial &number = value.number;
  const uint64_t width = ast_.getTypeSize(from);
  if (const auto known = algebra_.valueOf(number))
    return *known < 0 ? from->isUnsignedIntegerType() : *known > INT_MAX;
  const bool isOnHost = algebra_.isOnHost(number);
  if (width > ast_.getTypeSize(to))
    return isOnHost;
  if (!from->isUnsignedIntegerType() || width != 32 ||
      algebra_.has(number, Meaning::Kind::Position))
    return false;
  const bool hasArgument = llvm::any_of(number.symbols(), [&](Symbol symbol) {
    return algebra_[symbol].type == Meaning::Type::Other && !algebra_[symbol].value;
  });
  if (width == ast_.getTypeSize(to))
    return isOnHost && hasArgument && to->isSignedIntegerType();
  // What wrapped around stays wrapped as it is widened.
  return number != number.positivePart() ||
         llvm::any_of(number.symbols(),
                      [&](Symbol symbol) { return signedCounters_.contains(symbol); }) ||
         (isOnHost && (number.symbol() ? value.text.starts_with("(unsigned") : hasArgument));
}

/// Has the launch test the arguments that could make a thread's number wrap around in a conversion.
void Follower::presumeUnchanged(const Polynomial &number, QualType from, QualType to) {
  const auto mayBeNegative = [&](Symbol symbol) {
    const Meaning &meaning = algebra_[symbol];
    return meaning.kind == Meaning::Kind::Uniform && meaning.type == Meaning::Type::Int &&
           !meaning.text.empty() && meaning.value.value_or(-1) < 0 &&
           llvm::none_of(
               settings_.builtins,
               [&](const auto &axes) {
                 return llvm::any_of(
                     axes, [&](const Value &each) { return each.number.symbol() == symbol; });
               });
  };
  const uint64_t width = ast_.getTypeSize(from);
  if (from->isUnsignedIntegerType() && width == 32 && ast_.getTypeSize(to) > width)
    for (const Symbol symbol : number.symbols())
      if (mayBeNegative(symbol))
        presume("0 <= " + algebra_[symbol].text);
  if (ast_.getTypeSize(to) >= width)
    return;
  Polynomial offset;
  for (const auto &[monomial, coefficient] : number.terms())
    if (const Polynomial term = Polynomial::term(monomial, coefficient); algebra_.isOnHost(term))
      offset = offset + term;
  if (!algebra_.valueOf(offset)) {
    const std::string wide = asOperand(algebra_.print(offset, true));
    presume(concat("(unsigned long long)", wide, " + (1 << 30) <= 1u << 31"));
  }
}

/// Whether it is a thread's own sum or product, with a number that is no `int`.
bool Follower::mayHaveWrapped(const Polynomial &number) const {
  return !number.symbol() && !algebra_.isOnHost(number) &&
         !algebra_.has(number, Meaning::Kind::Position) &&
         llvm::any_of(number.symbols(), [&](Symbol symbol) {
           const Meaning &meaning = algebra_[symbol];
           return meaning.type == Meaning::Type::Other && meaning.kind != Meaning::Kind::Axis &&
                  meaning.kind != Meaning::Kind::Counter;
         });
}

Value Follower::convert(Value value, QualType from, QualType to) {
  if (ast_.hasSameUnqualifiedType(from, to) || to->isVoidType())
    return value;
  if (to->isPointerType()) {
    if (!from->isPointerType() ||
        !ast_.hasSameUnqualifiedType(from->getPointeeType(), to->getPointeeType()))
      recast(value, to->getPointeeType());
    return value;
  }
  std::string text;
  // Host compilers warn of a product or a shift that is taken for a truth.
  if (!value.text.empty() && to->isBooleanType())
    text = asOperand(value.text) + " != 0";
  else if (!value.text.empty() && to->isIntegerType() && !to->isEnumeralType())
    text = concat("(", plainName(to), ")", asOperand(value.text));
  if (from->isIntegralOrEnumerationType() && isIndexType(to, ast_) && !mayChange(value, from, to)) {
    presumeUnchanged(value.number, from, to);
    if (ast_.getTypeSize(to) < ast_.getTypeSize(from))
      value.widened.clear();
    else if (ast_.getTypeSize(to) > ast_.getTypeSize(from) && mayHaveWrapped(value.number))
      value.widened.push_back(value.number);
    return {.number = value.number, .text = text, .widened = value.widened};
  }
  return opaque(concat(plainName(from), " to ", plainName(to)), {value}, text);
}

Value Follower::compute(const Expr &expression) {
  if (const auto coordinate = coordinateOf(expression))
    return settings_.builtins[static_cast<size_t>(coordinate->builtin)][coordinate->axis];
  if (const auto known = constant(expression))
    return *known;
  if (const auto *cast = dyn_cast<CastExpr>(&expression)) {
    const Expr &operand = *cast->getSubExpr();
    if (cast->getCastKind() == CK_ArrayToPointerDecay)
      return addressOf(operand);
    if (cast->getCastKind() == CK_LValueBitCast || cast->getCastKind() == CK_PointerToIntegral)
      refuse(expression, "reinterprets memory or an address");
    return convert(evaluate(operand), operand.getType(), cast->getType());
  }
  if (const auto *operation = dyn_cast<UnaryOperator>(&expression))
    return unary(*operation);
  if (const auto *operation = dyn_cast<BinaryOperator>(&expression))
    return binary(*operation);
  if (const auto *choice = dyn_cast<ConditionalOperator>(&expression)) {
    Value arms[2];
    const Value test = branch(*choice->getCond(), *choice, [&](bool holds) {
      arms[holds] = evaluate(holds ? *choice->getTrueExpr() : *choice->getFalseExpr());
    });
    return select(test, arms[1], arms[0]);
  }
  if (isa<DeclRefExpr, MemberExpr, ArraySubscriptExpr>(expression))
    return read(locate(expression), expression.getType());
  if (isa<CallExpr, CXXConstructExpr>(expression))
    return call(expression, calleeOf(expression));
  if (const auto *argument = dyn_cast<CXXDefaultArgExpr>(&expression))
    return evaluate(*argument->getExpr());
  if (const auto *literal = dyn_cast<FloatingLiteral>(&expression))
    return opaque(llvm::toString(literal->getValue().bitcastToAPInt(), 16, false), {});
  if (!isa<ParenExpr, FullExpr, MaterializeTemporaryExpr, InitListExpr, ImplicitValueInitExpr,
           CXXScalarValueInitExpr, CXXNullPtrLiteralExpr, GNUNullExpr,
           SubstNonTypeTemplateParmExpr>(expression))
    refuse(expression, "is a kind of expression that the analysis does not follow");
  std::vector<Value> parts;
  for (const Stmt *part : expression.children())
    parts.push_back(evaluate(*cast<Expr>(part)));
  if (parts.size() == 1 && (!isa<InitListExpr>(expression) || expression.getType()->isScalarType()))
    return parts.front();
  return opaque("make " + plainName(expression.getType()), parts);
}

Value Follower::unary(const UnaryOperator &operation) {
  const Expr &operand = *operation.getSubExpr();
  const QualType type = operation.getType();
  if (operation.getOpcode() == UO_AddrOf)
    return addressOf(operand);
  if (operation.getOpcode() == UO_Deref)
    return read(locate(operation), type);
  if (operation.isIncrementDecrementOp()) {
    const Place place = locate(operand);
    const Value old = place.buffer ? Value{algebra_.unknown()} : read(place, type);
    const Value next = combine(operation, operation.isIncrementOp() ? BO_Add : BO_Sub, old,
                               {1, {}, "1"}, type, type);
    write(place, next, true);
    return operation.isPrefix() ? next : old;
  }
  const Value value = evaluate(operand);
  const std::string sign = UnaryOperator::getOpcodeStr(operation.getOpcode()).str();
  const std::string text = value.text.empty() ? "" : sign + asOperand(value.text);
  if (isIndexType(type, ast_) && (sign == "-" || sign == "+"))
    return {
        .number = value.number * (sign == "-" ? -1 : 1), .text = text, .widened = value.widened};
  return opaque(sign + plainName(type), {value}, text);
}

Value Follower::binary(const BinaryOperator &operation) {
  const Expr &left = *operation.getLHS();
  const Expr &right = *operation.getRHS();
  if (operation.isLogicalOp()) {
    Value second;
    const Value first = branch(left, operation, [&](bool holds) {
      if (holds == (operation.getOpcode() == BO_LAnd))
        second = evaluate(right);
    });

    return combine(operation, operation.getOpcode(), first, second, left.getType(),
                   operation.getType());
  }
  if (operation.isAssignmentOp()) {
    Value value = evaluate(right);
    const Place place = locate(left);
    const auto *update = dyn_cast<CompoundAssignOperator>(&operation);
    if (update && place.buffer) {
      value = {algebra_.unknown()};
    } else if (update) {
      const QualType working = update->getComputationResultType();
      value = convert(combine(operation,
                              BinaryOperator::getOpForCompoundAssignment(update->getOpcode()),
                              convert(read(place, left.getType()), left.getType(), working), value,
                              working, working),
                      working, left.getType());
    }
    write(place, value, update != nullptr);
    return value;
  }
  const Value first = evaluate(left);
  const Value second = evaluate(right);
  return operation.isCommaOp() ? second
                               : combine(operation, operation.getOpcode(), first, second,
                                         left.getType(), operation.getType());
}

/// Whether the value is compared with a constant at or past an end of its own type.
bool Follower::mayBeDecidedByType(const Value &value, const Value &limit, QualType operands) const {
  const auto known = algebra_.valueOf(limit.number);
  if (!known || !operands->isIntegerType() || algebra_.valueOf(value.number))
    return false;
  const auto symbol = value.number.symbol();
  const bool isWidened = value.text.starts_with("(" + plainName(operands) + ")");
  const bool isUnsigned =
      operands->isUnsignedIntegerType() || (symbol && algebra_[*symbol].isUnsigned);
  return (isUnsigned && *known <= 0) ||
         (isWidened && (*known >= SCHAR_MAX || *known <= SCHAR_MIN) && *known == int32_t(*known));
}

Value Follower::combine(const Expr &node, BinaryOperatorKind opcode, const Value &left,
                        const Value &right, QualType operands, QualType result) {
  const int sign = opcode == BO_Sub ? -1 : 1;
  if (result->isPointerType()) {
    const bool isFirst = operands->isPointerType();
    const Value &pointer = isFirst ? left : right;
    const Polynomial offset =
        (isFirst ? right : left).number * (sign * elementsIn(result->getPointeeType()));
    return pointer.isBytes ? movedByBytes(pointer, offset)
                           : Value{pointer.number + offset, pointer.buffer};
  }
  const std::string spelling = BinaryOperator::getOpcodeStr(opcode).str();
  std::string text = left.text.empty() || right.text.empty()
                         ? ""
                         : concat(asOperand(left.text), " ", spelling, " ", asOperand(right.text));
  // They also warn of a comparison that the type of one side decides, but not among doubles.
  if (!text.empty() && BinaryOperator::isComparisonOp(opcode) &&
      (mayBeDecidedByType(left, right, operands) || mayBeDecidedByType(right, left, operands)))
    text = concat("1.0 * ", text);
  if (!isIndexType(operands, ast_))
    return opaque(spelling + plainName(operands), {left, right},
                  operands->isBooleanType() ? text : "");
  const auto polynomial = [&](Polynomial number) {
    Value value{.number = std::move(number), .text = text, .widened = left.widened};
    for (const Polynomial &part : right.widened)
      if (!llvm::is_contained(value.widened, part))
        value.widened.push_back(part);
    return value;
  };
  if (opcode == BO_Add || opcode == BO_Sub)
    return polynomial(left.number + right.number * sign);
  if (opcode == BO_Mul)
    return polynomial(left.number * right.number);
  const int64_t literal = right.number.number().value_or(-1);
  const bool isShift = literal >= 0 && literal < 28;
  if (opcode == BO_Shl && isShift)
    return polynomial(left.number * (int64_t{1} << literal));

  std::optional<Polynomial> divisor;
  if (opcode == BO_Div || opcode == BO_Rem)
    divisor = right.number;
  else if (opcode == BO_Shr && isShift)
    divisor = int64_t{1} << literal;
  else if (opcode == BO_And && literal > 0 && llvm::isPowerOf2_64(literal + 1))
    divisor = literal + 1;
  if (divisor && callDepth_ == 0 && !targetOf(node))
    flow_.divisions.emplace_back(&node, left.number, *divisor);
  if (const auto *known = divisor ? settings_.divisionOf(left.number, *divisor) : nullptr)
    return {opcode == BO_Div || opcode == BO_Shr ? known->quotient : known->remainder};
  if (BinaryOperator::isComparisonOp(opcode) && operands->isSignedIntegerType())
    return opaque(spelling + " 0", {polynomial(left.number - right.number)}, text);
  // The host would trap on a division by zero that no thread reaches.
  const bool mayTrap =
      (opcode == BO_Div || opcode == BO_Rem) && algebra_.valueOf(right.number).value_or(0) <= 0;
  if (!mayTrap || text.empty())
    return opaque(spelling + plainName(operands), {left, right}, text);
  // And on the least number divided by -1.
  const std::string byMinusOne =
      operands->isSignedIntegerType()
          ? concat(asOperand(right.text), " + 1 == 0 ? ",
                   opcode == BO_Div ? "-" + asOperand(left.text) : "0", " : ")
          : "";
  return opaque(spelling + plainName(operands), {left, right},
                concat(asOperand(right.text), " == 0 ? 0 : ", byMinusOne, text));
}

std::optional<Value> Follower::inlined(const FunctionDecl &callee,
                                       const std::vector<Value> &arguments) {
  const FunctionDecl *definition = callee.getDefinition();
  const auto *body = dyn_cast_or_null<CompoundStmt>(definition ? definition->getBody() : nullptr);
  const auto *exit = body && body->size() == 1 ? dyn_cast<ReturnStmt>(body->body_front()) : nullptr;
  if (!exit || !isIndexType(callee.getReturnType(), ast_) || callDepth_ >= kMaxInlineDepth ||
      isa<CXXMethodDecl>(callee) || isLibraryFunction(callee, index_.source()) ||
      !variablesChangedBy(exit).empty() || variantCodeIn(*body, *definition, index_.source()) ||
      arguments.size() != definition->getNumParams())
    return std::nullopt;
  const Variables outer = variables_;
  const size_t touches = flow_.touches.size();
  for (const auto [parameter, value] : llvm::zip(definition->parameters(), arguments))
    variables_[parameter] = value;
  ++callDepth_;
  Value result = evaluate(*exit->getRetValue());
  --callDepth_;
  variables_ = outer;
  flow_.touches.resize(touches);
  return result;
}

Value Follower::call(const Expr &call, const FunctionDecl *callee) {
  const SourceMap &source = index_.source();
  std::vector<const Expr *> operands;
  if (const auto *member = dyn_cast<CXXMemberCallExpr>(&call))
    operands.push_back(member->getImplicitObjectArgument());
  if (const auto *plain = dyn_cast<CallExpr>(&call))
    llvm::append_range(operands, plain->arguments());
  else
    llvm::append_range(operands, cast<CXXConstructExpr>(call).arguments());
  if (!callee || (!operands.empty() && isa<CXXMemberCallExpr>(call) &&
                  operands.front()->getType()->isPointerType()))
    refuse(call, "runs code that cannot be seen");

  const bool isLibrary = isLibraryFunction(*callee, source);
  const LibraryRole role = isLibrary ? roleOf(*callee) : LibraryRole::Other;
  if (role == LibraryRole::BlockBarrier || role == LibraryRole::WarpLevel ||
      role == LibraryRole::Fence)
    refuse(call, "makes the kernel's threads work together");
  const bool assigns = targetOf(call) != nullptr;
  const bool usesAddress = role == LibraryRole::Load || role == LibraryRole::Atomic;
  const auto *method = dyn_cast<CXXMethodDecl>(callee);
  const bool isContained =
      isLibrary
          ? assigns
          : method && keepsToItsObject(*method, assigns || isa<CXXConstructorDecl>(method), source);
  if (!usesAddress && !isPure(*callee, source) && !isContained)
    refuse(call, "may have effects, or use memory, in ways that the analysis does not follow");

  std::vector<Value> arguments;
  for (const Expr *operand : llvm::drop_begin(operands, assigns || usesAddress ? 1 : 0))
    arguments.push_back(evaluate(*operand));
  if (role == LibraryRole::Load)
    return read(through(*operands.front(), call), call.getType());
  if (role == LibraryRole::Atomic) {
    const Place place = targetOfAtomic(*operands.front(), call);
    write(place, {}, true);
    flow_.touches.back().isAtomic = true;
    flow_.touches.back().member = place.path;
    return {algebra_.unknown()};
  }
  if (assigns) {
    // The user's own assignment may keep a part of the old value.
    write(locate(*operands.front()), {algebra_.unknown()},
          cast<CXXOperatorCallExpr>(call).getOperator() != OO_Equal ||
              (!isLibrary && !callee->isTrivial()));
    return {algebra_.unknown()};
  }
  if (isLibrary && isOneOf(simpleName(*callee), {"__mul24", "__umul24"}) &&
      llvm::all_of(operands,
                   [](const Expr *each) { return coordinateOf(*each->IgnoreParenImpCasts()); })) {
    const Value &blocks = settings_.builtins[static_cast<size_t>(Builtin::GridDim)][0];
    presume(blocks.text + " < (1 << 23)");
    return {arguments[0].number * arguments[1].number};
  }
  if (const auto result = inlined(*callee, arguments))
    return *result;
  if (callsForCoordinates(call, source))
    refuse(call, "reads the thread's position in a way that cannot be followed");
  // A default constructor may leave anything.
  if (arguments.empty() && isa<CXXConstructExpr>(call))
    return {algebra_.unknown()};
  return opaque(linkName(*callee), arguments);
}

} // namespace cuperf::grid
