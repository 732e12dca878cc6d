#include "rewriters/Copy/Specialisation.h"

#include "Frontend/RawTokens.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Kernel/Facts/Aliasing.h"
#include "Kernel/Facts/Copies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Transform/Canonicalise.h"
#include "Transform/Jam.h"
#include "Transform/Loops.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/InPlace.h"
#include "rewriters/Copy/Launcher.h"

using namespace clang;

namespace cuperf {
namespace {

/// The promise was for threads that work alone. It lets accesses move across a new barrier.
ir::Ref withoutRestrict(const ir::Ref &body) {
  const auto isPromise = [](const ir::Var &variable) {
    const ir::Type &target = variable->isReference ? variable->type : variable->type->element;
    return variable->isRestricted && !(target && target->isConst);
  };
  const auto declaresPromise = [&](const ir::Ref &node) {
    return (node->is(ir::Kind::Let) && isPromise(node->variable)) ||
           std::ranges::any_of(node->callee ? node->callee->parameters : node->parameters,
                               isPromise);
  };
  // nvcc carries it on to a pointer that is returned.
  if (const ir::Ref call = findNode(body, [&](const ir::Ref &node) {
        return (node->is(ir::Kind::Call) || node->is(ir::Kind::Invoke)) &&
               (node->givesPlace || node->type->isPointer()) &&
               findReachable(node->is(ir::Kind::Call) ? node : body, declaresPromise);
      }))
    refuse(call, "threads would exchange what ", quote(call), " reaches through `__restrict__`");
  std::map<ir::Var, ir::Var> plain;
  for (const ir::Ref &let : findAll(body, ir::Kind::Let))
    if (const ir::Var &variable = let->variable; variable->isRestricted)
      plain[variable] = withType(variable, std::make_shared<const ir::TypeInfo>(*variable->type));
  return plain.empty() ? body : ir::rename(body, plain);
}

} // namespace

namespace {

/// Such a variable holds what was left in its register, which any other code would change.
void requireSetVariables(const ir::Ref &body) {
  for (const ir::Ref &let : findAll(body, ir::Kind::Let)) {
    const ir::Var &variable = let->variable;
    const auto names = [&](const ir::Ref &node) {
      return node->operand(0)->is(ir::Kind::Variable) && node->operand(0)->variable == variable;
    };
    if (let->operand(0) || variable->storage != ir::Storage::Local || variable->isStatic ||
        !variable->type->isArithmetic() || isAddressTaken(body, variable) ||
        findNode(body, [&](const ir::Ref &node) {
          return node->is(ir::Kind::Store) && node->name == "=" && uses(node->operand(0), variable);
        }))
      continue;
    if (const ir::Ref update = findNode(
            body, [&](const ir::Ref &node) { return node->is(ir::Kind::Store) && names(node); }))
      refuse(update, quote(update), " reads `", variable->name, "`, which is never set");
  }
}

/// The parameters that multiply something, and are 1 or the size of an access in the first launch.
std::vector<std::pair<ir::Var, int64_t>> unitStridesOf(const RewriteContext &context) {
  const KernelModel &model = context.models.front();
  const ir::Kernel &kernel = context.lowered();
  std::vector<std::pair<ir::Var, int64_t>> strides;
  for (const ArgumentPart &part : model.launch.call.arguments) {
    const ir::Var &parameter = kernel.parameters.at(part.parameter);
    const int64_t value = part.value.value;
    if (parameter->type->isInteger() && part.value.isExact() &&
        (value == 1 ||
         llvm::is_contained(llvm::map_range(model.accesses, std::mem_fn(&Access::bytes)), value)) &&
        findNode(kernel.body, [&](const ir::Ref &node) {
          return node->is(ir::Kind::Binary, "*") && (variableOf(node->operand(0)) == parameter ||
                                                     variableOf(node->operand(1)) == parameter);
        }))
      strides.emplace_back(parameter, value);
  }
  return strides;
}

} // namespace

Specialisation::Specialisation(RewriteContext &context, Attempt &attempt,
                               std::optional<Steps> steps, std::optional<Fusion> fusion)
    : context(context), attempt(attempt), written(writtenForm(context.kernel)),
      originals(fusion ? std::move(*fusion) : fusionOf(written)), original(context.lowered()),
      launch(original, *this), body(ir::canonicalise(original, launch.algebra)),
      names([this](const std::string &word) { return isTaken(word); }), steps_(std::move(steps)) {
  requirePlainDeclaration(context);
  requireSetVariables(original.body);
  for (const FunctionDecl *kernel : llvm::drop_begin(originals.kernels))
    requireSetVariables(context.contextOf(*kernel).lowered().body);
}

std::optional<ir::Callers::Overlap> Specialisation::findOverlap(const ir::Var &parameter,
                                                                const ir::Var &other) {
  if (isFused())
    return Overlap{false,
                   {original.where, concat("`", parameter->name, "` and `", other->name,
                                           "` may overlap, and the launcher cannot test that")}};
  const auto positionOf = [&](const ir::Var &variable) -> unsigned {
    return llvm::find(original.parameters, variable) - original.parameters.begin();
  };
  const bool isParameter = other->storage == ir::Storage::Parameter;
  const VarDecl *global = nullptr;
  if (!isParameter)
    forEachReachable(context.kernel, context.source, [&](const Stmt &part, const FunctionDecl &) {
      const VarDecl *named = isa<DeclRefExpr>(part) ? variableOf(cast<Expr>(&part)) : nullptr;
      if (named && named->hasGlobalStorage() &&
          context.source.locate(named->getLocation()) == other->where)
        global = named;
    });
  if (!isParameter && !global)
    return Overlap{
        false, {other->where, concat("`", other->name, "` could not be traced to an allocation")}};
  // Each instantiation must come to the same text.
  const auto otherIn = [&](const FunctionDecl &instance) {
    return isParameter ? instance.getParamDecl(positionOf(other)) : global;
  };
  const bool servesOthers = context.program.includedElsewhere ||
                            !context.source.sources().isInMainFile(written.getLocation()) ||
                            context.program.launchedElsewhere.contains(written.getNameAsString());
  const Among among = servesOthers ? Among::AllLaunches : Among::VisibleLaunches;
  const auto [known, isNew] = context.commonFacts().overlaps.try_emplace(
      concat(parameter->name, " ", other->name, " ", isParameter, steps_.has_value()));
  for (const FunctionDecl *instance :
       isNew ? context.instances() : std::vector<const FunctionDecl *>()) {
    const ParmVarDecl &own = *instance->getParamDecl(positionOf(parameter));
    known->second = steps_ ? findOverlapAcrossLaunches(own, otherIn(*instance), context.index,
                                                       context.program, among)
                           : cuperf::findOverlap(own, *otherIn(*instance), context.index,
                                                 context.program, among);
    if (known->second)
      break;
  }
  if (const auto &overlap = known->second)
    return Overlap{overlap->isSeen, overlap->reason};
  if (steps_ || !arePromisedApart(*context.kernel.getParamDecl(positionOf(parameter)),
                                  *otherIn(context.kernel), context.index, context.program))
    reliedOn_.insert(
        digestOfApart(positionOf(parameter), positionOf(isParameter ? other : parameter)));
  return std::nullopt;
}

std::map<int64_t, Location> Specialisation::sizesOf(ir::Builtin size, int axis) const {
  std::map<int64_t, Location> sizes;
  for (const KernelModel &model : context.models)
    if (const HostCall &call = model.launch.call;
        (size == ir::Builtin::BlockDim ? call.block : call.grid)[axis].isExact())
      sizes.emplace((size == ir::Builtin::BlockDim ? call.block : call.grid)[axis].value,
                    call.where);
  return sizes;
}

const FunctionDecl &Specialisation::lastWritten() const {
  return **std::ranges::max_element(originals.kernels, {}, &FunctionDecl::getEndLoc);
}

bool Specialisation::isTaken(const std::string &word) const {
  if (words_.empty()) {
    const auto addWordsOf = [&](std::string_view text) {
      std::string_view before;
      for (const std::vector<RawToken> tokens = rawTokensOf(std::string(text));
           const RawToken &token : tokens) {
        if (token.isWord && !isOneOf(before, {".", "->"}))
          words_.insert(token.text);
        before = token.text;
      }
    };
    for (const FunctionDecl *kernel : originals.kernels) {
      addWordsOf(
          context.source.textOf(kernel->getDescribedFunctionTemplate()
                                    ? kernel->getDescribedFunctionTemplate()->getSourceRange()
                                    : kernel->getSourceRange()));
      const Directives &directives = context.index.directives();
      for (const Preprocessing::MacroUse &use : directives.usesIn(kernel->getSourceRange()))
        for (const Directives::MacroLine line = directives.lineOf(*use.definition);
             const std::string &token : line.tokens)
          if (!llvm::is_contained(line.parameters, token) && !context.source.isLibrary(line.where))
            words_.insert(token);
      // What its inlined helpers name.
      ir::findReachable((kernel == &written ? original : context.contextOf(*kernel).lowered()).body,
                        [&](const ir::Ref &node) {
                          if (node->variable && !node->variable->identity.empty())
                            addWordsOf(node->variable->name);
                          if (!node->is(ir::Kind::Member) && !node->name.empty() &&
                              isIdentifierChar(node->name.front()))
                            addWordsOf(node->name);
                          return false;
                        });
    }
  }
  const IdentifierTable &identifiers = context.index.context().Idents;
  const auto known = identifiers.find(word);
  return words_.contains(word) || !context.index.directives().linesOf(word).empty() ||
         (known != identifiers.end() &&
          (known->second->hadMacroDefinition() || known->second->getTokenID() != tok::identifier));
}

std::string Specialisation::freshName(const std::string &wish) {
  std::string name = wish;
  for (int number = 2; isTaken(name); ++number)
    name = concat(wish, number);
  return *words_.insert(name).first;
}

std::string Specialisation::nameBeside(const std::string &before, const std::string &after,
                                       const std::set<std::string> &taken) const {
  const std::string own = written.getNameAsString();
  Strings words = {before};
  for (const FunctionDecl *kernel : originals.kernels)
    words.push_back(kernel->getNameAsString());
  const bool isCamelCase = own != lowerCase(own) && own.find('_') == std::string::npos;
  words.push_back(isCamelCase ? after : llvm::convertToSnakeFromCamelCase(after));
  std::string base;
  for (std::string &word : words) {
    if (word.empty())
      continue;
    if (isCamelCase && (!base.empty() || llvm::isUpper(own.front())))
      word.front() = llvm::toUpper(word.front());
    base += concat(base.empty() || isCamelCase ? "" : "_", word);
  }
  for (int attempt = 1;; ++attempt) {
    std::string name = attempt == 1 ? base : concat(base, attempt);
    // The files that include a header do not all know the same names, but must all choose alike.
    if (!taken.contains(name) && llvm::none_of(context.source.userFiles(), [&](FileID file) {
          const std::string_view text = context.source.contentsOf(file);
          return findWord(text, name) != text.npos &&
                 llvm::is_contained(
                     llvm::map_range(rawTokensOf(std::string(text)), std::mem_fn(&RawToken::text)),
                     name);
        }))
      return name;
  }
}

std::string Specialisation::nameOfFunction(const std::string &name) const {
  if (name.starts_with("__") || name.starts_with("atomic"))
    return name;
  const bool isMacro = context.index.context().Idents.get(name).hadMacroDefinition() ||
                       !context.index.directives().linesOf(name).empty();
  return isMacro ? concat("(::", name, ")") : "::" + name;
}

void Specialisation::requireOwnWords(const std::string &code) const {
  const std::vector<RawToken> tokens = rawTokensOf(code);
  std::set<std::string> own = context.dependencies().macros;
  for (const FunctionDecl *kernel : originals.kernels)
    for (const RawToken &token : rawTokensOf(context.source.textOf(kernel->getSourceRange())))
      own.insert(token.text);
  for (const auto [token, next] : llvm::zip(tokens, llvm::drop_begin(tokens)))
    for (const Directives::MacroLine &line : context.index.directives().linesOf(token.text))
      if (!own.contains(token.text) && !line.undefines &&
          (!line.isFunctionLike || next.text == "(") &&
          context.source.sources().isBeforeInTranslationUnit(line.where, lastWritten().getEndLoc()))
        throw Refusal(context.source.locate(line.where), "the new code needs `", token.text,
                      "`, which this macro would replace");
}

void Specialisation::refine(ir::SpecialisedKernel &kernel) {
  for (const RewriteContext &own : context.refinements()) {
    const bool isMain = &own.rewriter() == &context.rewriter();
    try {
      const std::string done = own.rewriter().refine(*this, own, kernel);
      attempt.summary += concat(attempt.summary.empty() ? "" : "; ", done);
    } catch (const Refusal &) {
      if (isMain)
        throw;
      continue;
    }
    kernel.writtenPart = nullptr;
    if (!isMain) {
      attempt.refinements.emplace_back(own.rewriter().name);
      llvm::append_range(attempt.options, own.options());
    }
  }
}

/// A variant with no condition stays, as validation can force it.
void Specialisation::dropUnreachable(ir::SpecialisedKernel &kernel) {
  const bool areExclusive = kernel.variants.back().condition != nullptr;
  const std::string added = nameBeside("", kernel.suffix);
  std::erase_if(kernel.variants, [&](const ir::Variant &variant) {
    std::string head = added + "<";
    for (const ir::Ref &argument : variant.templateArguments)
      head += concat(argument->value, ", ");
    const bool isDropped =
        variant.condition && llvm::any_of(context.unreachable(), [&](const std::string &name) {
          return concat(name.substr(0, name.size() - 1), ", ").starts_with(head);
        });
    if (isDropped && areExclusive)
      launch.require(ir::negated(variant.condition));
    return isDropped;
  });
  if (kernel.variants.empty())
    launch.mismatch("no launch reaches the new kernel");
  // So go the tests that only those needed.
  ir::Refs code = launch.conditions();
  code.push_back(kernel.body);
  for (const ir::Variant &variant : kernel.variants)
    code.push_back(variant.condition);
  llvm::erase_if(launch.statements, [&](const ir::Ref &let) {
    return ir::isSame(ir::withConst(let->variable->type, false), ir::boolType()) &&
           llvm::none_of(
               code, [&](const ir::Ref &each) { return each && ir::uses(each, let->variable); });
  });
}

bool Specialisation::addsCooperation(const ir::SpecialisedKernel &kernel) const {
  return ir::cooperates(kernel.body) && (launch.isOfLoneThreads || !ir::cooperates(body));
}

void Specialisation::finish(ir::SpecialisedKernel kernel, std::string summary) {
  if (launch.awaitsSeparation)
    throw Refusal(original.where, "the new kernel's buffers were not checked for overlap");
  const Launches launches(context, steps_, originals);
  attempt.summary = std::move(summary);
  refine(kernel);
  if (!context.unreachable().empty())
    dropUnreachable(kernel);
  if (addsCooperation(kernel))
    kernel.body = withoutRestrict(kernel.body);
  for (const auto &[condition, obstacle] : launch.assumptions)
    attempt.assume(condition, obstacle);
  attempt.regrouped = launch.reordered;
  if (!steps_ && !isFused() && changeInPlace(*this, kernel))
    return;
  const std::string launcher = Launcher(*this, launches, kernel, steps_.has_value()).write();
  attempt.launchEdits = launches.redirectedTo(launcher, reliedOn_);
  llvm::append_range(attempt.copy->region.digests, reliedOn_);
}

void attemptCopy(RewriteContext &context, const std::optional<Location> &finding,
                 llvm::function_ref<void(Attempt &)> rewrite) {
  const Location &kernel = context.models.front().where;
  context.attempt(kernel, finding.value_or(kernel), [&](Attempt &attempt) {
    const auto placed = [&](const Remark &reason) {
      return Remark{reason.where.file.empty() ? kernel : reason.where, reason.text};
    };
    try {
      rewrite(attempt);
    } catch (const Mismatch &mismatch) {
      throw Mismatch(placed(mismatch.reason));
    } catch (const Refusal &refusal) {
      if (finding)
        throw Refusal(placed(refusal.reason));
      throw Mismatch(placed(refusal.reason));
    }
  });
}

void specialise(RewriteContext &context, const std::optional<Location> &finding,
                llvm::function_ref<void(Specialisation &)> rewrite,
                const std::optional<Steps> &steps) {
  attemptCopy(context, finding, [&](Attempt &attempt) {
    Specialisation copy(context, attempt, steps);
    rewrite(copy);
  });
}

void specialiseOnStrides(RewriteContext &context, const std::optional<Location> &finding,
                         llvm::function_ref<void(Specialisation &, const ir::Ref &)> rewrite) {
  attemptCopy(context, finding, [&](Attempt &attempt) {
    try {
      Specialisation copy(context, attempt);
      return rewrite(copy, copy.body);
    } catch (const Mismatch &) {
      if (unitStridesOf(context).empty())
        throw;
    }
    attempt.reset();
    Specialisation copy(context, attempt);
    ir::Ref body = copy.body;
    for (const auto &[parameter, value] : unitStridesOf(context))
      body = ir::specialise(copy.launch, body, parameter, value);
    rewrite(copy, body);
  });
}

void refineAlone(RewriteContext &context, const std::string &suffix, const std::string &why,
                 const std::optional<Location> &finding) {
  if (!context.isWanted())
    return;
  specialise(context, finding, [&](Specialisation &copy) {
    ir::Launch &launch = copy.launch;
    const ir::Ref &body = copy.original.body;
    ir::SpecialisedKernel kernel{suffix, why, body, {largestBlockOf(context)}};
    int64_t leastBlocks = INT_MAX;
    for (const RewriteContext &instance : context.instantiations())
      leastBlocks = std::min(leastBlocks, instance.models.front().minBlocksPerSm);
    if (leastBlocks > 0)
      kernel.launchBounds.push_back(ir::constant(leastBlocks));
    kernel.keepsBlock = launch.keepsSharedBytes = true;
    kernel.variants = {{.grid = launch.sizesOf(ir::Builtin::GridDim),
                        .block = launch.sizesOf(ir::Builtin::BlockDim)}};
    // The original may have been allowed more shared memory than a kernel has by default.
    launch.sharedBytes =
        findEffect(body, ir::kHasShared) ? 0 : ir::kMaxSharedBytes - ir::sharedBytesOf(body);
    copy.finish(kernel, "");
  });
}

} // namespace cuperf
