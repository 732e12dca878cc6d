#include "Edit/Excerpt.h"
#include "Edit/Formatter.h"
#include "Emit/Printer.h"
#include "Frontend/RawTokens.h"
#include "IR/Query.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "Lower/Lower.h"
#include "Transform/FoldTree.h"
#include "rewriters/Shared/SharedLayout.h"
#include "rewriters/TreeSearch.h"

using namespace clang;

namespace cuperf {
namespace {

constexpr int kDefaultPerLane = 8;
/// Keeps the kernel within the 64 registers that the largest block can have.
constexpr int64_t kMaxBytesPerLane = 64;
/// With more requests to global memory than this for each tree, the tree is not what takes the
/// time.
constexpr double kMaxRequestsPerTree = 12;

/// Notes what the code of other builds may reach in the function.
void addOtherBuilds(ir::TreeSite &site, const FunctionDecl &function, const SourceMap &source) {
  const auto first = variantCodeIn(*function.getBody(), function, source);
  forEach<Expr>(function.getBody(), [&](const Expr &part) {
    if (const FunctionDecl *callee = calleeOf(part); callee && callee->isDefined())
      forEachReachable(*callee->getDefinition(), source,
                       [&](const Stmt &inner, const FunctionDecl &owner) {
                         if (&inner == owner.getBody() && !source.isLibrary(owner) &&
                             variantCodeIn(inner, owner, source))
                           site.unsettled.insert(source.locate(part.getBeginLoc()));
                       });
  });
  site.hasOtherCode = first || !site.unsettled.empty();
  std::set<ir::Var> seen;
  ir::walk(first ? site.body : nullptr, [&](const ir::Ref &node) {
    // Such code cannot change a constant or an array's address, but may declare them otherwise.
    if (const ir::Var &variable = node->variable;
        variable && seen.insert(variable).second &&
        ((variable->isPrivate() && !variable->type->isConst) || *first < variable->where) &&
        unseenUseOf(variable->name, function, source))
      site.unsettled.insert(variable->where);
    return true;
  });
}

ir::Refs callsOf(const FunctionDecl &helper, const ir::Ref &body) {
  ir::Refs calls = findAll(body, ir::Kind::Call);
  std::erase_if(calls, [&](const ir::Ref &call) { return call->identity != linkName(helper); });
  return calls;
}

/// The parameters for which some call may pass a value that differs between threads.
std::set<ir::Var> varyingParametersOf(const FunctionDecl &helper, const ir::Kernel &lowered,
                                      const RewriteContext &context) {
  const Callers callers = callersOf(helper, context.index, context.program);
  std::map<const FunctionDecl *, size_t> counts;
  for (const UnitIndex::Reference &reference : callers.calls)
    ++counts[reference.user];
  std::set<ir::Var> varying;
  bool areKnown = !callers.incomplete;
  for (const auto &[caller, count] : counts) {
    areKnown = areKnown && isKernel(*caller);
    if (!areKnown)
      break;
    const ir::Kernel kernel = lowerKernel(*caller, context.index);
    const ir::Refs calls = callsOf(helper, kernel.body);
    areKnown = !kernel.obstacle && calls.size() == count;
    if (!areKnown)
      break;
    ir::TreeSite site{kernel.body};
    addOtherBuilds(site, *caller, context.source);
    ir::Algebra algebra;
    const ir::Uniformity uniformity(site.body, execute(site.body, algebra), {}, site.unsettled);
    for (const ir::Ref &call : calls)
      for (const auto [parameter, argument] : llvm::zip(lowered.parameters, call->operands))
        if (uniformity.varyingPartOf(argument))
          varying.insert(parameter);
  }
  for (const auto [parameter, declared] : llvm::zip(lowered.parameters, helper.parameters()))
    if (const CXXRecordDecl *record =
            declared->getType().getNonReferenceType()->getAsCXXRecordDecl();
        record && record->hasDefinition() && record->isEmpty())
      varying.erase(parameter);
    else if (!areKnown)
      varying.insert(parameter);
  return varying;
}

ir::TreeSite recordedSiteOf(const RewriteContext &context, const ir::Ref &body) {
  ir::TreeSite site = siteOf(context, body);
  std::set<Extent> recorded;
  for (const RewriteContext &instantiation : context.instantiations())
    for (const RecordedLaunch *launch : instantiation.recordedLaunches())
      recorded.insert(launch->block);
  if (recorded.size() == 1 && volumeOf(*recorded.begin()) > 0) {
    site.hasOneBlock = site.isRecorded = true;
    for (ir::TreeSite::Guess &guess : site.guesses)
      std::tie(guess.block, guess.isExact) = std::pair(*recorded.begin(), true);
  }
  return site;
}

/// A device function may have other callers, so what this call passes is only a guess to be tested.
void guessFromCall(ir::TreeSite &site, const ir::Kernel &helper, const ir::Ref &call,
                   const RewriteContext &context) {
  const ir::TreeSite caller = recordedSiteOf(context, context.lowered().body);
  for (const auto [guess, launch] : llvm::zip(site.guesses, caller.guesses))
    for (const auto [parameter, argument] : llvm::zip(helper.parameters, call->operands)) {
      ir::ThreadArithmetic arithmetic(caller, nullptr);
      const ir::Ref formula = arithmetic.formulaOf(argument, ir::ThreadArithmetic::Nothing, call);
      if (!formula || parameter->isReference)
        continue;
      const int64_t last = launch.block[0] - 1;
      const int64_t value = ir::ThreadArithmetic::Thread{{}, launch.block}.compute(formula);
      guess.arguments[parameter] = value;
      if (!site.threadParameter && value == 0 && !parameter->name.empty() &&
          ir::ThreadArithmetic::Thread{{last, 0, 0}, launch.block}.compute(formula) == last &&
          !mayChange(site.body, parameter) &&
          ir::ThreadArithmetic(site, nullptr).isUnambiguous(parameter->name, parameter))
        site.threadParameter = parameter;
    }
}

/// A tree in the kernel, or in the device function of `call`.
struct Scope {
  const FunctionDecl &function;
  ir::Kernel lowered;
  ir::Ref call;
};

ir::TreeSite siteOf(const Scope &scope, const RewriteContext &context) {
  ir::TreeSite site = recordedSiteOf(context, scope.lowered.body);
  site.isInPlace = true;
  addOtherBuilds(site, scope.function, context.source);
  const Dependencies dependencies = dependenciesOf(scope.function, context.index);
  site.hasOtherTypes = dependencies.find({Variation::Kind::Type}) != nullptr;
  site.hasOtherMacros = llvm::any_of(dependencies.variations, [&](const Variation &each) {
    return each.kind == Variation::Kind::Value &&
           dependencies.macros.contains(each.name.substr(1, each.name.size() - 2));
  });
  if (scope.call) {
    site.isHelper = true;
    site.hasOneBlock = site.isRecorded;
    site.varying = varyingParametersOf(scope.function, scope.lowered, context);
    guessFromCall(site, scope.lowered, scope.call, context);
  }
  return site;
}

/// The text must name the elements' type in every configuration and instantiation.
ir::Type asWritten(const ir::ReductionTree::Array &array, const std::string &base,
                   const FunctionDecl &function, const SourceMap &source) {
  int depth = 1;
  ir::Ref named = bare(array.base);
  for (; named->is(ir::Kind::Element); ++depth)
    named = bare(named->operand(0));
  std::optional<std::string> spelling;
  forEach<DeclRefExpr>(named->variable ? function.getBody() : nullptr, [&](const DeclRefExpr &use) {
    if (variableOf(&use) && source.locate(use.getLocation()) == whereIs(named) &&
        simpleName(*use.getDecl()) == array.name &&
        use.getDecl()->getLexicalDeclContext()->getRedeclContext()->Encloses(&function))
      spelling = spelledTypeOf(*variableOf(&use), depth, source);
  });
  ir::TypeInfo type = *array.type;
  type.spelling = spelling.value_or(concat("typename std::decay<decltype(", base, "[0])>::type"));
  return std::make_shared<const ir::TypeInfo>(std::move(type));
}

int choosePerLane(const ir::ReductionTree &tree, const RewriteContext &context) {
  int64_t bytes = 0;
  int64_t widest = 0;
  for (const ir::ReductionTree::Array &array : tree.arrays) {
    // All instantiations have to choose alike, unless one is far larger than the others.
    const int64_t size = std::max<int64_t>(array.type->bytes, tree.site.hasOtherTypes ? 8 : 1);
    bytes += size;
    widest = std::max(widest, size);
  }
  if (2 * bytes > kMaxBytesPerLane)
    refuse(tree.loop, "the elements are too large to be held in registers");
  const std::optional<int> chosen = context.parameter("per-lane");
  int perLane = chosen.value_or(kDefaultPerLane);
  // Two vectors of neighbours meet in the banks, but still cost less than another barrier.
  while (perLane > 2 && (perLane * bytes > kMaxBytesPerLane ||
                         (!chosen && tree.ascends && perLane * widest > 2 * kVectorAlignment) ||
                         (tree.isFixed() && int64_t{perLane} * kWarpSize > tree.largest)))
    perLane /= 2;
  return perLane;
}

/// Whether the array is dynamic shared memory, of which every launch asks for the whole tree.
bool isAskedFor(const ir::ReductionTree::Array &array, const ir::ReductionTree &tree,
                const RewriteContext &context) {
  const Extent &block = tree.cases.back().block;
  const ir::Var variable = variableOf(array.base);
  return !tree.site.isHelper && variable && variable->storage == ir::Storage::DynamicShared &&
         !callersOf(context.kernel, context.index, context.program).incomplete &&
         llvm::all_of(context.models, [&](const KernelModel &model) {
           const HostValue &bytes = model.launch.call.dynamicSharedBytes;
           return bytes.isExact() && model.launch.isBlockExact() &&
                  bytes.value * volumeOf(block) >=
                      volumeOf(model.launch.block) * tree.largest * array.type->bytes;
         });
}

/// Code that is printed from its tree has lost its macros, which other builds may define otherwise.
void requireOwnText(const ir::ReductionTree &tree, const std::string &printed) {
  const auto refuseMacro = [](const ir::Ref &part) {
    refuse(part, "the code to change is inside a macro, which other code may use too");
  };
  for (const ir::Ref &part : llvm::concat<const ir::Ref>(tree.step, tree.conditions, tree.elements))
    if (const auto &source = bare(part)->source;
        source && source->text.empty() && (source->isMacro || source->isMacroArgument))
      refuseMacro(part);
  for (const ir::Ref &part : llvm::concat<const ir::Ref>(tree.step, tree.conditions))
    ir::walk(part, [&](const ir::Ref &node) {
      if (llvm::is_contained(tree.elements, node))
        return false;
      if (node->source && node->source->isMacro && !node->source->text.empty() &&
          findWord(printed, rawTokensOf(std::string(node->source->text)).front().text) ==
              std::string::npos)
        refuseMacro(node);
      return true;
    });
}

/// Puts `if (test) { fold } else {` and `}` around the loop, laid out like the function.
void surround(const TreeCandidate &candidate, const std::string &choice, Attempt &attempt,
              const FunctionDecl &function) {
  const SourceMap &source = attempt.editor.source();
  const std::string text = formatLike(source.textOf(writtenForm(function).getSourceRange()),
                                      choice + " else {\nthe_loop;\n}\n");
  std::array<Strings, 2> sides;
  bool isPast = false;
  for (const std::string_view line : splitLines(text))
    if (trim(line) == "the_loop;")
      isPast = true;
    else
      sides[isPast].emplace_back(line.substr(0, line.size() - 1));
  attempt.editor.insertLines(*candidate.statement, sides[0], sides[1]);
  indent(attempt.editor, *candidate.written, indentationStepOf(function, source), source);
}

void fold(const Scope &scope, const TreeCandidate &candidate, const RewriteContext &context,
          Attempt &attempt) {
  requireOneLoop(candidate, scope.function, context.source);
  if (scope.lowered.obstacle)
    throw Refusal(*scope.lowered.obstacle);
  const ir::TreeSite site = siteOf(scope, context);
  ir::ReductionTree tree(site, candidate.loop);
  emit::Naming names([&](const std::string &word) {
    return SourceEditor(context.source).freshName(word, scope.function) != word;
  });
  emit::Printer printer(
      names, [](const std::string &name) { return name == "memcpy" ? "::" + name : name; });
  for (ir::ReductionTree::Array &array : tree.arrays) {
    array.type = asWritten(array, printer.expression(array.base), scope.function, context.source);
    array.isWhole |= isAskedFor(array, tree, context);
  }
  const ir::Ref choice = ir::foldInOneWarp(tree, choosePerLane(tree, context));
  names.nameAll({}, choice);
  const std::string text = printer.statement(choice);
  requireOwnText(tree, text);
  attempt.regrouped = tree.regrouped;
  attempt.summary = concat("reduce `", printer.expression(tree.arrays.front().base),
                           "` in one warp's registers and shuffles");
  surround(
      candidate,
      "// One warp reduces with registers and shuffles, in the same order as the loop below.\n" +
          text,
      attempt, scope.function);
}

/// The other instantiations of a device function share its text, whichever kernels call them.
void foldInAllInstantiations(const Scope &scope, const TreeCandidate &candidate,
                             const RewriteContext &context, Attempt &attempt) {
  std::vector<Attempt> trials;
  for (const FunctionDecl *other : context.index.functions()) {
    if (!scope.call || other == &scope.function ||
        &writtenForm(*other) != &writtenForm(scope.function))
      continue;
    const Scope sibling{*other, lowerKernel(*other, context.index), scope.call};
    const auto trees = treesIn(context, *other, sibling.lowered.body);
    const auto same = std::ranges::find(trees, candidate.first, &TreeCandidate::first);
    if (same == trees.end())
      refuse(candidate.loop, "in `", fullName(*other), "`, the loop is not a reduction tree");
    fold(sibling, *same, context, trials.emplace_back(SourceEditor(context.source)));
  }
  fold(scope, candidate, context, attempt);
  for (const Attempt &trial : trials) {
    if (trial.editor.edits() != attempt.editor.edits())
      refuse(candidate.loop, "the function's instantiations do not all want the same change");
    attempt.regrouped = attempt.regrouped ? attempt.regrouped : trial.regrouped;
  }
}

bool takesMuchTime(const RewriteContext &context, const TreeCandidate &tree, size_t trees) {
  for (const RewriteContext &instantiation : context.instantiations())
    for (const KernelModel &model : instantiation.models) {
      double requests = 0;
      bool runs = false;
      bool conflicts = false;
      for (const Access &access : model.accesses) {
        const bool isInLoop = tree.contains(access.where);
        requests += access.space == Space::Global && !isInLoop ? access.executions : 0;
        runs |= isInLoop;
        conflicts |= isInLoop && hasBankConflict(access);
      }
      if (conflicts || (runs && requests <= kMaxRequestsPerTree * static_cast<double>(trees)))
        return true;
    }
  return false;
}

/// The kernel, and the functions of its file that it calls directly.
std::vector<Scope> scopesOf(const RewriteContext &context) {
  std::vector<Scope> scopes = {{context.kernel, context.lowered()}};
  std::set<const FunctionDecl *> seen;
  forEach<CallExpr>(context.kernel.getBody(), [&](const CallExpr &call) {
    const FunctionDecl *helper = calleeOf(call) ? calleeOf(call)->getDefinition() : nullptr;
    if (!helper || !helper->getBody() || isa<CXXMethodDecl>(helper) ||
        context.source.locate(helper->getBody()->getBeginLoc()).file !=
            context.models.front().where.file ||
        !seen.insert(&writtenForm(*helper)).second)
      return;
    if (const ir::Refs calls = callsOf(*helper, context.lowered().body);
        !calls.empty() && !ir::possibleTreesIn(calls.front()->callee->body).empty())
      scopes.push_back({*helper, lowerKernel(*helper, context.index), calls.front()});
  });
  return scopes;
}

void run(RewriteContext &context) {
  if (!isWorthSearching(context))
    return;
  for (const Scope &scope : scopesOf(context)) {
    const auto trees = treesIn(context, scope.function, scope.lowered.body);
    for (const TreeCandidate &tree : trees)
      if (context.isRequested() || tree.finding || takesMuchTime(context, tree, trees.size()))
        attemptTree(context, tree, tree.finding.has_value(), [&](Attempt &attempt) {
          foldInAllInstantiations(scope, tree, context, attempt);
          context.requireOneMeaning();
        });
  }
}

const Registered<Rewriter> rewriter{{
    "shuffle-reduce",
    "cuda-divergent-branch",
    "Runs a block's reduction tree in one warp, with registers and shuffles, and with a "
    "bit-identical result.",
    R"(It evaluates the loop's index arithmetic for every thread, and accepts any form that reduces to
element 0 by interleaved addressing (`tid % (2 * s) == 0`, `2 * s * tid`) or sequential
addressing (`tid < s`). The statement that combines two elements is kept as a lambda, so it may
use any operator or function, several arrays, structs, and bounds such as `i + s < n`. One warp
then does the same operations on the same operands, without a barrier at each level. The array
may be shared or global, or have one row for each `threadIdx.y`.

The new code is guarded by a check of the block's shape and of the named constants that the loop
uses. The original loop is the `else`, so the kernel stays correct when those change. After an
early `return`, the check also counts the threads. If later code may read more than element 0,
every element is left as the original loop leaves it. `optimize` writes the new code for the one
block size that it captured, if there is only one.

A step that both multiplies and adds floating-point numbers may form different FMAs, so it needs
`--allow reorder`. The rewrite refuses if:

- the step has another side effect, or depends on its thread in another way;
- only part of a block may reach the loop, or the loop has an `#if`;
- the tree's size is not a power of two of at least 32;
- the elements have a user-defined default or copy constructor;
- the function has a `goto`, a `static` variable or a variable with a destructor.

A tree without findings, in a kernel that spends its time elsewhere, is rewritten only with
`--only shuffle-reduce`.

The tree may be in a device function that the kernel calls directly, in the same file. If the
array is a parameter, all calls of the function must be known, and must pass the same address in
every thread.)",
    R"(__global__ void blockSums(const float *values, float *sums) {
  __shared__ float partial[256];
  unsigned tid = threadIdx.x;
  partial[tid] = values[blockIdx.x * blockDim.x + tid];
  __syncthreads();
  for (unsigned s = 1; s < blockDim.x; s *= 2) {
    if (tid % (2 * s) == 0)
      partial[tid] += partial[tid + s];
    __syncthreads();
  }
  if (tid == 0)
    sums[blockIdx.x] = partial[0];
})",
    20,
    nullptr,
    run,
    {{"per-lane", "The most elements that a lane holds in registers.", {2, 4, 8, 16}}},
    mayHaveTree,
}};

} // namespace
} // namespace cuperf
