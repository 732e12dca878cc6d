#include "Kernel/Facts/Aliasing.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Configuration.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Kernel/Library.h"
#include "Kernel/Tensors.h"

#include <clang/Lex/MacroInfo.h>

using namespace clang;

namespace cuperf {
namespace {

constexpr int kMaxHelperDepth = 4;
constexpr std::string_view kVaries = "may be something else in another configuration";

class Tracer {
public:
  /// With a program, parameters are followed on into the callers.
  explicit Tracer(const UnitIndex &index, const ProgramView *program = nullptr)
      : index_(index), source_(index.source()), program_(program) {}

  void tracePointer(const Expr &expression) {
    if (const auto *full = dyn_cast<FullExpr>(&expression))
      return tracePointer(*full->getSubExpr());
    const Expr &pointer = *expression.IgnoreParens();
    const auto *cast = dyn_cast<CastExpr>(&pointer);
    const auto *unary = dyn_cast<UnaryOperator>(&pointer);
    const auto *binary = dyn_cast<BinaryOperator>(&pointer);
    if (pointer.getExprLoc().isMacroID() && isFromVaryingMacro(pointer))
      return lose(pointer, kVaries);
    if (isa<ImplicitValueInitExpr, CXXNullPtrLiteralExpr>(pointer) ||
        (cast && cast->getCastKind() == CK_NullToPointer))
      return;
    if (cast && cast->getCastKind() == CK_ArrayToPointerDecay)
      return traceLvalue(*cast->getSubExpr());
    if (cast && cast->getSubExpr()->getType()->isPointerType())
      return tracePointer(*cast->getSubExpr());
    if (unary && unary->getOpcode() == UO_AddrOf)
      return traceLvalue(*unary->getSubExpr());
    if (unary && unary->isIncrementDecrementOp())
      return tracePointer(*unary->getSubExpr());
    if (binary && binary->isAdditiveOp())
      return tracePointer(
          *(binary->getLHS()->getType()->isPointerType() ? binary->getLHS() : binary->getRHS()));
    if (const auto *list = dyn_cast<InitListExpr>(&pointer)) {
      for (const Expr *item : list->inits())
        tracePointer(*item);
      if (const Expr *filler = list->getArrayFiller())
        tracePointer(*filler);
    } else if (const auto *choice = dyn_cast<ConditionalOperator>(&pointer)) {
      tracePointer(*choice->getTrueExpr());
      tracePointer(*choice->getFalseExpr());
    } else if (const VarDecl *variable = variableOf(&pointer);
               variable && variable->getType()->isPointerType()) {
      traceVariable(*variable, pointer);
    } else if (const auto *call = dyn_cast<CallExpr>(&pointer);
               call && returnsNewAllocation(*call)) {
      found.allocations.insert(call);
    } else {
      lose(pointer, "cannot be traced to an allocation");
    }
  }

  void traceLvalue(const Expr &expression) {
    const Expr &lvalue = *expression.IgnoreParens();
    const auto *member = dyn_cast<MemberExpr>(&lvalue);
    const auto *unary = dyn_cast<UnaryOperator>(&lvalue);
    const VarDecl *variable = isa<DeclRefExpr>(lvalue) ? variableOf(&lvalue) : nullptr;
    if (const auto *element = dyn_cast<ArraySubscriptExpr>(&lvalue))
      tracePointer(*element->getBase());
    else if (const auto *cast = dyn_cast<CastExpr>(&lvalue);
             cast && cast->getSubExpr()->isGLValue())
      traceLvalue(*cast->getSubExpr());
    else if (unary && unary->getOpcode() == UO_Deref)
      tracePointer(*unary->getSubExpr());
    else if (member && isa<FieldDecl>(member->getMemberDecl()) &&
             !member->getMemberDecl()->getType()->isReferenceType())
      member->isArrow() ? tracePointer(*member->getBase()) : traceLvalue(*member->getBase());
    else if (variable && !variable->getType()->isReferenceType())
      found.variables.insert(variable);
    else if (variable && variable->isLocalVarDecl() && variable->getInit() &&
             visited_.insert(variable).second)
      traceLvalue(*variable->getInit());
    else if (!variable || !visited_.contains(variable))
      lose(lvalue, "cannot be traced to an allocation");
  }

  Provenance found;

private:
  void lose(const Stmt &where, std::string_view why) {
    if (!found.lost)
      found.lost = Remark{source_.locate(where.getBeginLoc()),
                          concat("`", source_.textOf(where.getSourceRange()), "` ", why)};
  }

  bool isFromVaryingMacro(const Expr &code) const {
    return Configuration(index_).codeMacroIn(code.getSourceRange()).has_value();
  }
  /// Whether other builds, or other template arguments, give the helper another result.
  bool hasVariants(const FunctionDecl &helper) const {
    bool varies = source_.conditionalIn(helper.getSourceRange()).has_value();
    walkConstexprBranches(helper,
                          [&](const Stmt &part) { return !(varies |= isa<ReturnStmt>(part)); });
    return varies;
  }
  /// A macro that only checks an allocation's status has no say in it.
  bool mayVary(const CallExpr &call) const {
    const SourceManager &sources = source_.sources();
    const FunctionDecl *helper = calleeOf(call)->getDefinition();
    const SourceLocation name = call.getCallee()->getExprLoc();
    return (!source_.contains(call.getSourceRange(), sources.getSpellingLoc(name)) &&
            isFromVaryingMacro(call)) ||
           (helper && !source_.isLibrary(*helper) &&
            (Configuration(index_).ofDeclaration(writtenForm(*helper)) ||
             ((isa<CXXMethodDecl>(helper) || !rivalsOf(*helper).empty()) &&
              !dependenciesOf(call, *helper, index_).variations.empty())));
  }

  bool mayChangeInConstexprBranch(const VarDecl &variable) const {
    const FunctionDecl *owner = ownerOf(variable);
    const auto isIt = [&](const Stmt *code) {
      const auto *name = dyn_cast<DeclRefExpr>(code);
      return name && name->getDecl()->getLocation() == variable.getLocation();
    };
    bool changes = false;
    for (const FunctionDecl *function :
         owner ? llvm::ArrayRef(owner) : llvm::ArrayRef(index_.functions()))
      walkConstexprBranches(*function, [&](const Stmt &part) {
        const auto *conversion = dyn_cast<CastExpr>(&part);
        changes |=
            !isa<ArraySubscriptExpr>(part) &&
            (!conversion || conversion->getCastKind() != CK_LValueToRValue) &&
            llvm::any_of(part.children(), [&](const Stmt *each) { return each && isIt(each); });
        return true;
      });
    return changes;
  }

  bool mayChangeInAssertion(const VarDecl &variable) const {
    const FunctionDecl *owner = ownerOf(variable);
    for (const Preprocessing::MacroUse &use :
         owner ? index_.directives().usesIn(owner->getSourceRange())
               : llvm::ArrayRef(source_.preprocessing().macroUses)) {
      if (!use.dropsArgument)
        continue;
      const auto tokens = rawTokensOf(source_.textOf(use.range));
      for (size_t at = 1; at + 1 < tokens.size(); ++at)
        if (tokens[at].text == variable.getName() &&
            (tokens[at - 1].text == "&" || tokens[at + 1].text == "="))
          return true;
    }
    return false;
  }

  void traceVariable(const VarDecl &variable, const Expr &use) {
    if (!visited_.insert(&variable).second)
      return;
    const FunctionDecl *owner = ownerOf(variable);
    // A generated launcher only tests its arguments, and passes them on.
    if (isa<ParmVarDecl>(variable) && owner && isLauncher(*owner, source_))
      return traceParameter(cast<ParmVarDecl>(variable));
    if (spaceOf(variable) ||
        (!owner && (variable.isStaticDataMember() || index_.isKnownToLibrary(variable) ||
                    (variable.isExternallyVisible() && !isWholeProgram(index_)))))
      return lose(use, "can be assigned by other code");
    if (source_.inactiveUseOf(simpleName(variable),
                              owner ? owner->getSourceRange() : SourceRange()) ||
        index_.directives().isInInactiveMacro(variable.getNameAsString()))
      return lose(use, "is also used by code that #if leaves out");
    if (mayChangeInAssertion(variable))
      return lose(use, "is assigned in an assertion, which this build leaves out");
    if (mayChangeInConstexprBranch(variable))
      return lose(use, "is also used by code that `if constexpr` may leave out");
    if (const auto *parameter = dyn_cast<ParmVarDecl>(&variable))
      traceParameter(*parameter);
    else if (const Expr *initializer = variable.getAnyInitializer())
      tracePointer(*initializer);
    for (const Use &each : usesOf(variable, index_)) {
      const auto *assignment = dyn_cast_or_null<BinaryOperator>(each.by);
      if (each.kind == Use::Kind::Write && assignment && assignment->getOpcode() == BO_Assign)
        tracePointer(*assignment->getRHS());
      else if (const CallExpr *allocation = each.kind == Use::Kind::AddressTaken
                                                ? allocationThrough(*each.by, owner)
                                                : nullptr)
        found.allocations.insert(allocation);
      else if (each.kind != Use::Kind::Read && each.kind != Use::Kind::Write)
        lose(*each.lvalue, "is handed to code that may change it");
    }
  }

  void traceParameter(const ParmVarDecl &parameter) {
    if (!program_) {
      found.parameters.insert(&parameter);
      return;
    }
    const Callers callers = callersOf(*ownerOf(parameter), index_, *program_);
    if (callers.incomplete) {
      found.lost = found.lost ? found.lost : callers.incomplete;
      return;
    }
    for (const UnitIndex::Reference &reference : callers.calls)
      tracePointer(*reference.call->getArg(parameter.getFunctionScopeIndex()));
  }

  /// Whether it calls a helper that allocates afresh on every call.
  bool returnsNewAllocation(const CallExpr &call) const {

    const FunctionDecl *helper = calleeOf(call) ? calleeOf(call)->getDefinition() : nullptr;
    if (!helper || isLibraryFunction(*helper, source_) || depth_ >= kMaxHelperDepth ||
        !helper->getReturnType()->isPointerType() || !helper->getBody() || hasVariants(*helper) ||
        mayVary(call))
      return false;
    Tracer inner(index_);
    inner.depth_ = depth_ + 1;
    walk(helper->getBody(), [&](const Stmt &statement) {
      if (const auto *exit = dyn_cast<ReturnStmt>(&statement); exit && exit->getRetValue())
        inner.tracePointer(*exit->getRetValue());
      return !isa<LambdaExpr>(statement);
    });
    // A static or global variable could hand the same allocation out twice.
    return !inner.found.lost && inner.found.parameters.empty() && inner.found.variables.empty() &&
           !inner.found.allocations.empty() &&
           llvm::all_of(inner.visited_, [&](const VarDecl *variable) {
             return variable->hasLocalStorage() && ownerOf(*variable) == helper;
           });
  }

  /// The call that allocates through `address`, a pointer to the variable.
  const CallExpr *allocationThrough(const Stmt &address, const FunctionDecl *owner,
                                    int depth = 0) const {
    const CallExpr *allocation = nullptr;
    for (const FunctionDecl *function :
         owner ? llvm::ArrayRef(owner) : llvm::ArrayRef(index_.functions()))
      forEach<CallExpr>(function->getBody(), [&](const CallExpr &call) {
        for (unsigned argument = 0; argument < call.getNumArgs(); ++argument)
          if (call.getArg(argument)->IgnoreParenCasts() == &address && calleeOf(call) &&
              allocatesThrough(*calleeOf(call), argument, depth) && !mayVary(call))
            allocation = &call;
      });
    return allocation;
  }

  bool allocatesThrough(const FunctionDecl &function, unsigned argument, int depth) const {
    if (isLibraryFunction(function, source_))
      return argument == 0 &&
             isOneOf(simpleName(function), {"cudaMalloc", "cudaMallocManaged", "cudaMallocPitch",
                                            "cudaMallocAsync", "cudaMallocHost", "cudaHostAlloc"});
    // A wrapper must do nothing with the address but pass it on, and serve no second variable.
    const FunctionDecl *wrapper = function.getDefinition();
    if (!wrapper || isa<CXXMethodDecl>(wrapper) || depth >= kMaxHelperDepth ||
        argument >= wrapper->getNumParams() || !wrapper->getBody() || hasVariants(*wrapper) ||
        llvm::count_if(wrapper->parameters(), [&](const ParmVarDecl *other) {
          return other->getType() == wrapper->getParamDecl(argument)->getType();
        }) > 1)
      return false;
    return llvm::all_of(usesOf(*wrapper->getParamDecl(argument), index_), [&](const Use &use) {
      return allocationThrough(*use.lvalue, wrapper, depth + 1);
    });
  }

  const UnitIndex &index_;
  const SourceMap &source_;
  const ProgramView *program_;
  llvm::DenseSet<const VarDecl *> visited_;
  int depth_ = 0;
};

Provenance argumentOf(const ParmVarDecl &parameter, const CallExpr &launch, const UnitIndex &index,
                      const ProgramView &program) {
  Tracer tracer(index, &program);
  const Expr &argument = *launch.getArg(parameter.getFunctionScopeIndex());
  tracer.tracePointer(argument);
  if (!tracer.found.lost && (!tracer.found.variables.empty() || tracer.found.allocations.empty()))
    tracer.found.lost = Remark{index.source().locate(argument.getBeginLoc()),
                               concat("`", index.source().textOf(argument.getSourceRange()),
                                      "` does not come from an allocation")};
  return tracer.found;
}

/// The launcher's parameter that is the argument's only source, or null.
const ParmVarDecl *forwardedParameter(const ParmVarDecl &parameter, const CallExpr &call,
                                      const UnitIndex &index) {
  const Expr *argument = call.getArg(parameter.getFunctionScopeIndex());
  if (const auto *own =
          dyn_cast_or_null<ParmVarDecl>(variableOf(argument->IgnoreUnlessSpelledInSource()));
      own && own->getType()->isRecordType() && ownerOf(*own) &&
      isLauncher(*ownerOf(*own), index.source()))
    return own;
  const Provenance local = provenanceOfPointer(*argument, index);
  return !local.lost && local.parameters.size() == 1 && local.variables.empty() &&
                 local.allocations.empty()
             ? local.parameters[0]
             : nullptr;
}

std::optional<Overlap> overlapInCalls(const ParmVarDecl &parameter, const ParmVarDecl *other,
                                      const UnitIndex &index, const ProgramView &program, int depth,
                                      Among among = Among::AllLaunches) {
  const Callers callers = callersOf(*ownerOf(parameter), index, program);
  std::optional<Remark> doubt = among == Among::AllLaunches ? callers.incomplete : std::nullopt;
  for (const UnitIndex::Reference &reference : callers.calls) {
    const CallExpr *call = reference.call;
    if (!call || isa<CXXOperatorCallExpr>(call))
      continue;
    if (const auto variant = index.source().conditionalIn(call->getSourceRange());
        variant && !doubt)
      doubt = Remark{*variant, "other builds pass other arguments here"};
    if (other && areTensorsApart(*call->getArg(parameter.getFunctionScopeIndex()),
                                 *call->getArg(other->getFunctionScopeIndex()), index))
      continue;
    // Pairs that a launcher hands on are compared call by call, which tells ping from pong.
    const ParmVarDecl *outer = other ? forwardedParameter(parameter, *call, index) : nullptr;
    const ParmVarDecl *otherOuter = outer ? forwardedParameter(*other, *call, index) : nullptr;
    if (otherOuter && otherOuter != outer && ownerOf(*outer) == ownerOf(*otherOuter) &&
        depth < kMaxHelperDepth) {
      const auto overlap = overlapInCalls(*outer, otherOuter, index, program, depth + 1);
      if (overlap && overlap->isSeen)
        return overlap;
      doubt = doubt || !overlap ? doubt : overlap->reason;
      continue;
    }
    const Provenance first = argumentOf(parameter, *call, index, program);
    const Provenance second = other ? argumentOf(*other, *call, index, program) : Provenance();
    if ((outer && outer == otherOuter) ||
        llvm::any_of(first.allocations, [&](const CallExpr *allocation) {
          return second.allocations.contains(allocation);
        }))
      return Overlap{
          true,
          {index.source().locate(call->getBeginLoc()),
           concat("this launch may pass the same buffer for `", parameter.getNameAsString(),
                  "` and `", other->getNameAsString(), "`")}};
    doubt = doubt ? doubt : first.lost ? first.lost : second.lost;
  }
  return doubt ? std::optional(Overlap{false, *doubt}) : std::nullopt;
}

/// Not by a typedef or a macro from which another configuration may leave the qualifier out.
bool isAlwaysRestricted(const ParmVarDecl &parameter, const UnitIndex &index) {
  const Directives &directives = index.directives();
  const auto given = directives.around(parameter.getLocation());
  const auto isConditional = [&](SourceLocation place) {
    return index.source().sources().isWrittenInCommandLineFile(place) ||
           !llvm::all_of(directives.around(place),
                         [&](const auto *each) { return llvm::is_contained(given, each); });
  };
  const auto promises = [](const Directives::MacroLine &line) {
    return lowerCase(join(line.tokens, " ")).find("restrict") != std::string::npos;
  };
  const auto mayLapse = [&](const Preprocessing::MacroUse &use) {
    const auto lines = directives.linesOf(use.name->getName().str());
    const SourceLocation definition = use.definition->getDefinitionLoc();
    return !isOneOf(use.name->getName(), {"__restrict__", "__restrict"}) &&
           promises(directives.lineOf(*use.definition)) && isConditional(definition) &&
           (lines.size() < 2 || !llvm::all_of(lines, promises));
  };
  bool isAlways = parameter.getType().isRestrictQualified() &&
                  llvm::none_of(directives.usesIn(parameter.getSourceRange()), mayLapse);
  for (const auto *alias = parameter.getType()->getAs<TypedefType>();
       alias && alias->desugar().isRestrictQualified();
       alias = alias->desugar()->getAs<TypedefType>())
    isAlways &= !isConditional(alias->getDecl()->getLocation()) &&
                llvm::none_of(directives.usesIn(alias->getDecl()->getSourceRange()), mayLapse);
  return isAlways;
}

} // namespace

Provenance provenanceOfLvalue(const Expr &lvalue, const UnitIndex &index) {
  Tracer tracer(index);
  tracer.traceLvalue(lvalue);
  return tracer.found;
}

Provenance provenanceOfPointer(const Expr &pointer, const UnitIndex &index) {
  Tracer tracer(index);
  tracer.tracePointer(pointer);
  return tracer.found;
}

std::optional<Overlap> findOverlapAcrossLaunches(const ParmVarDecl &parameter, const VarDecl *other,
                                                 const UnitIndex &index, const ProgramView &program,
                                                 Among among) {
  return overlapInCalls(parameter, dyn_cast_or_null<ParmVarDecl>(other), index, program, 0, among);
}

bool arePromisedApart(const ParmVarDecl &parameter, const VarDecl &other, const UnitIndex &index,
                      const ProgramView &program) {
  if (!parameter.getType()->isPointerType() ||
      (isa<ParmVarDecl>(other) && !other.getType()->isPointerType()))
    return false;
  return program.restrictsArguments || isAlwaysRestricted(parameter, index) ||
         (isa<ParmVarDecl>(other) && isAlwaysRestricted(cast<ParmVarDecl>(other), index));
}

std::optional<Overlap> findOverlap(const ParmVarDecl &parameter, const VarDecl &other,
                                   const UnitIndex &index, const ProgramView &program,
                                   Among among) {
  const auto overlap = findOverlapAcrossLaunches(parameter, &other, index, program, among);
  return overlap && !overlap->isSeen && arePromisedApart(parameter, other, index, program)
             ? std::nullopt
             : overlap;
}

} // namespace cuperf
