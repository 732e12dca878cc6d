#include "Kernel/Facts/IndexArithmetic.h"

#include "Kernel/Facts/Definitions.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"

#include <clang/Lex/Lexer.h>

using namespace clang;

namespace cuperf {
namespace {

using Formula = IndexArithmetic::Formula;
using Thread = IndexArithmetic::Thread;

constexpr int kMaxNesting = 64;
constexpr int kMaxNodes = 1000;

struct IntegerType {
  IntegerType(QualType type, const ASTContext &context)
      : bits(static_cast<int>(context.getIntWidth(type))),
        isSigned(type->isSignedIntegerOrEnumerationType()) {}

  int64_t convert(int64_t value, Thread &thread) const {
    if (bits == 1)
      return value != 0;
    // The upper half of a 64-bit unsigned type has no place here.
    thread.isUndefined |= bits >= 64 && !isSigned && value < 0;
    return bits >= 64 ? value
           : isSigned ? llvm::SignExtend64(value, bits)
                      : value & ((int64_t{1} << bits) - 1);
  }
  int64_t resultOf(__int128 exact, Thread &thread) const {
    const int64_t value = convert(static_cast<int64_t>(exact), thread);
    thread.isUndefined |= (isSigned || bits >= 64) && value != exact;
    return value;
  }

  int bits;
  bool isSigned;
};

__int128 apply(BinaryOperatorKind kind, __int128 a, __int128 b, int bits, Thread &thread) {
  if (((kind == BO_Div || kind == BO_Rem) && b == 0) ||
      (BinaryOperator::isShiftOp(kind) && (b < 0 || b >= bits))) {
    thread.isUndefined = true;
    return 0;
  }
  // clang-format off
  switch (kind) {
  case BO_Add: return a + b;
  case BO_Sub: return a - b;
  case BO_Mul: return a * b;
  case BO_Div: return static_cast<int64_t>(a) / b;
  case BO_Rem: return static_cast<int64_t>(a) % b;
  case BO_Shl: return a << b;
  case BO_Shr: return a >> b;
  case BO_And: return a & b;
  case BO_Or:  return a | b;
  case BO_Xor: return a ^ b;
  case BO_LT:  return a < b;
  case BO_LE:  return a <= b;
  case BO_GT:  return a > b;
  case BO_GE:  return a >= b;
  case BO_EQ:  return a == b;
  case BO_NE:  return a != b;
  default:     return b;
  }
  // clang-format on
}

int64_t read(const VarDecl *variable, Thread &thread) {
  const auto found = thread.tracked.find(variable);
  thread.isUndefined |= found == thread.tracked.end();
  return found == thread.tracked.end() ? 0 : found->second;
}

/// `block.thread_rank()` and `block.size()`.
Formula ofGroupQuery(const CallExpr &call, const SourceMap &source) {
  const auto *method = dyn_cast_or_null<CXXMethodDecl>(calleeOf(call));
  if (!method || !isLibraryFunction(*method, source) ||
      simpleName(*method->getParent()) != "thread_block")
    return {};
  if (simpleName(*method) == "thread_rank")
    return [](Thread &thread) {
      return thread.index[0] +
             thread.block[0] * (thread.index[1] + thread.block[1] * thread.index[2]);
    };
  if (isOneOf(simpleName(*method), {"size", "num_threads"}))
    return [](Thread &thread) { return volumeOf(thread.block); };
  return {};
}

} // namespace

Formula IndexArithmetic::compile(const Expr &expression, bool admitsArguments) {
  admitsArguments_ = admitsArguments;
  nodes_ = 0;
  const size_t known = inputs_.size();
  Formula formula = formulaOf(expression, 0);
  if (!formula)
    inputs_.resize(known);
  return formula;
}

Formula IndexArithmetic::fail(const Expr &obstacle) {
  obstacle_ = &obstacle;
  return {};
}

Formula IndexArithmetic::formulaOf(const Expr &expression, int depth) {
  const ASTContext &context = index_.context();
  if (++depth > kMaxNesting || ++nodes_ > kMaxNodes ||
      !expression.getType()->isIntegralOrEnumerationType())
    return fail(expression);
  const IntegerType type(expression.getType(), context);
  if (const auto *cast = dyn_cast<CastExpr>(&expression)) {
    const Formula operand = formulaOf(*cast->getSubExpr(), depth);
    if (operand || !constantOf(cast, context) || isa<ImplicitCastExpr>(cast))
      return operand ? [=](Thread &thread) { return type.convert(operand(thread), thread); }
                     : Formula();
  }
  const SourceLocation begin = expression.getBeginLoc();
  const bool fromMacro = index_.source().sources().isMacroBodyExpansion(
      index_.source().sources().getTopMacroCallerLoc(begin));
  const bool isOperation =
      isa<ParenExpr, UnaryOperator, BinaryOperator, ConditionalOperator>(expression);
  if (const auto value =
          fromMacro || !isOperation ? constantOf(&expression, context) : std::nullopt) {
    if (!fromMacro && isa<IntegerLiteral, CXXBoolLiteralExpr>(expression))
      return [=](Thread &) { return *value; };
    const VarDecl *variable = variableOf(&expression);
    const bool isOperationOnMacro =
        isOperation && index_.source().sources().getExpansionLoc(begin) !=
                           index_.source().sources().getExpansionLoc(expression.getEndLoc());
    if (!isOperationOnMacro && !(variable && tracks(*variable)))
      return ofInput(expression, nullptr);
  }
  if (const auto coordinate = coordinateOf(expression)) {
    const int axis = coordinate->axis;
    if (coordinate->builtin == Builtin::ThreadIdx)
      return [=](Thread &thread) { return thread.index[axis]; };
    if (coordinate->builtin == Builtin::BlockDim)
      return [=](Thread &thread) { return thread.block[axis]; };
  } else if (const auto *parentheses = dyn_cast<ParenExpr>(&expression)) {
    return formulaOf(*parentheses->getSubExpr(), depth);
  } else if (const auto *full = dyn_cast<FullExpr>(&expression)) {
    return formulaOf(*full->getSubExpr(), depth);
  } else if (const auto *name = dyn_cast<DeclRefExpr>(&expression); name && variableOf(name)) {
    return ofVariable(*name, depth);
  } else if (const auto *unary = dyn_cast<UnaryOperator>(&expression)) {
    return ofUnary(*unary, depth);
  } else if (const auto *binary = dyn_cast<BinaryOperator>(&expression)) {
    return ofBinary(*binary, depth);
  } else if (const auto *choice = dyn_cast<ConditionalOperator>(&expression)) {
    const Formula test = formulaOf(*choice->getCond(), depth);
    const Formula first = test ? formulaOf(*choice->getTrueExpr(), depth) : Formula();
    const Formula second = first ? formulaOf(*choice->getFalseExpr(), depth) : Formula();
    return second ? [=](Thread &thread) { return test(thread) ? first(thread) : second(thread); }
                  : Formula();
  } else if (const auto *call = dyn_cast<CallExpr>(&expression)) {
    if (Formula query = ofGroupQuery(*call, index_.source()))
      return query;
  }
  return fail(expression);
}

Formula IndexArithmetic::ofInput(const Expr &written, const ParmVarDecl *parameter) {
  const SourceManager &sources = index_.source().sources();
  const LangOptions &language = index_.context().getLangOpts();
  const CharSourceRange range = Lexer::makeFileCharRange(
      CharSourceRange::getTokenRange(written.getSourceRange()), sources, language);
  // Its text must mean the same further down, so no other variable may have one of its names.
  bool isAmbiguous = range.isInvalid();
  bool isLocal = false;
  forEach<DeclRefExpr>(&written, [&](const DeclRefExpr &name) {
    isAmbiguous |= hasNamesake(*name.getDecl(), kernel_);
    isLocal |= !parameter && name.getDecl()->getParentFunctionOrMethod();
  });
  if (isAmbiguous)
    return fail(written);
  std::string text = Lexer::getSourceText(range, sources, language).str();
  const bool isLoose = isa<BinaryOperator, ConditionalOperator>(written);
  const bool mayBeLoose = !isLoose && written.getBeginLoc().isMacroID() &&
                          dependenciesOf(written, kernel_, index_).find({Variation::Kind::Value});
  const std::string test = mayBeLoose ? concat("sizeof((char)", text, ") == 1") : "";
  if (isLoose || mayBeLoose)
    text = "(" + text + ")";
  const size_t position =
      llvm::find_if(inputs_, [&](const Input &input) { return input.text == text; }) -
      inputs_.begin();
  if (position == inputs_.size()) {
    if (parameter && !admitsArguments_)
      return fail(written);
    inputs_.push_back(
        {text, parameter, constantOf(&written, index_.context()).value_or(0), isLocal, test});
  }
  const IntegerType type(written.getType(), index_.context());
  return [=](Thread &thread) { return type.convert(thread.inputs[position], thread); };
}

Formula IndexArithmetic::ofVariable(const DeclRefExpr &name, int depth) {
  const VarDecl *variable = variableOf(&name);
  if (simpleName(*variable) == "warpSize" && index_.source().isLibrary(*variable))
    return [](Thread &) { return kWarpSize; };
  if (ownerOf(*variable) != &kernel_ || !isThreadVariable(*variable))
    return fail(name);
  const SourceMap &source = index_.source();
  // Code that is left out may change a variable, but can only declare a constant in another way.
  const bool mayDiffer =
      variable->getType().isConstQualified()
          ? source.inactiveUseOf(variable->getName(), kernel_.getSourceRange()) &&
                !isa<ParmVarDecl>(variable) &&
                source.conditionalIn({kernel_.getBeginLoc(), variable->getEndLoc()})
          : unseenUseOf(variable->getName(), kernel_, source).has_value();
  if (mayDiffer)
    return fail(name);
  if (variable == threadParameter_)
    return [](Thread &thread) { return thread.index[0]; };
  if (tracks(*variable) && definitions_ == 0)
    return [=](Thread &thread) { return read(variable, thread); };
  if (const auto *parameter = dyn_cast<ParmVarDecl>(variable);
      parameter && !changeOf(*parameter, *kernel_.getBody(), index_))
    return ofInput(name, parameter);
  const Expr *definition = definitionAt(*variable, name, index_);
  if (!definition)
    return fail(name);
  ++definitions_;
  Formula formula = formulaOf(*definition, depth);
  --definitions_;
  return formula;
}

Formula IndexArithmetic::ofUnary(const UnaryOperator &unary, int depth) {
  const IntegerType type(unary.getType(), index_.context());
  const UnaryOperatorKind kind = unary.getOpcode();
  if (unary.isIncrementDecrementOp()) {
    const VarDecl *variable = variableOf(unary.getSubExpr());
    if (!variable || !tracks(*variable) || definitions_ > 0)
      return fail(unary);
    return [=](Thread &thread) {
      const int64_t old = read(variable, thread);
      const int64_t value = thread.tracked[variable] = type.resultOf(
          static_cast<__int128>(old) + (UnaryOperator::isIncrementOp(kind) ? 1 : -1), thread);
      return UnaryOperator::isPostfix(kind) ? old : value;
    };
  }
  const Formula operand =
      unary.isArithmeticOp() ? formulaOf(*unary.getSubExpr(), depth) : fail(unary);
  if (!operand)
    return {};
  return [=](Thread &thread) {
    const __int128 value = operand(thread);
    return type.resultOf(kind == UO_Minus  ? -value
                         : kind == UO_Not  ? ~value
                         : kind == UO_LNot ? value == 0
                                           : value,
                         thread);
  };
}

Formula IndexArithmetic::ofBinary(const BinaryOperator &binary, int depth) {
  const VarDecl *target = binary.isAssignmentOp() ? variableOf(binary.getLHS()) : nullptr;
  if (binary.isPtrMemOp() ||
      (binary.isAssignmentOp() && (!target || !tracks(*target) || definitions_ > 0)))
    return fail(*binary.getLHS());
  const Formula left = formulaOf(*binary.getLHS(), depth);
  const Formula right = left ? formulaOf(*binary.getRHS(), depth) : Formula();
  if (!right)
    return {};
  const IntegerType type(binary.getType(), index_.context());
  const BinaryOperatorKind kind = binary.getOpcode();
  if (kind == BO_LAnd)
    return [=](Thread &thread) { return left(thread) && right(thread); };
  if (kind == BO_LOr)
    return [=](Thread &thread) { return left(thread) || right(thread); };
  if (kind == BO_Assign)
    return [=](Thread &thread) {
      const int64_t value = right(thread);
      return thread.tracked[target] = value;
    };
  if (const auto *compound = dyn_cast<CompoundAssignOperator>(&binary)) {
    const IntegerType wide(compound->getComputationResultType(), index_.context());
    return [=](Thread &thread) {
      const int64_t operand = right(thread);
      const __int128 exact = apply(BinaryOperator::getOpForCompoundAssignment(kind),
                                   wide.convert(left(thread), thread), operand, wide.bits, thread);
      return thread.tracked[target] = type.convert(wide.resultOf(exact, thread), thread);
    };
  }
  return [=](Thread &thread) {
    const int64_t first = left(thread);
    return type.resultOf(apply(kind, first, right(thread), type.bits, thread), thread);
  };
}

} // namespace cuperf
