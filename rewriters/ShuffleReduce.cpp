#include "rewriters/Shared/SharedLayout.h"
#include "rewriters/Tree/TreeStep.h"
#include "rewriters/Tree/TreeSurroundings.h"

using namespace clang;

namespace cuperf {
namespace {

constexpr int kDefaultPerLane = 8;
/// Keeps the kernel within the 64 registers that the largest block can have.
constexpr int64_t kMaxBytesPerLane = 64;
/// With more requests to global memory than this for each tree, the tree is not what takes the
/// time.
constexpr double kMaxRequestsPerTree = 12;
constexpr size_t kGuardWidth = 84;

bool hasTypeParameters(const FunctionDecl &kernel) {
  const TemplateArgumentList *arguments = kernel.getTemplateSpecializationArgs();
  return arguments && llvm::any_of(arguments->asArray(), [](const TemplateArgument &argument) {
           return argument.getKind() == TemplateArgument::Type;
         });
}

/// Writes the code that stands in for a tree.
class Fold {
public:
  Fold(const TreeScope &context, Attempt &attempt, const Stmt &loop)
      : context_(context), attempt_(attempt), tree_(context, loop), step_(tree_), sizing_(tree_),
        indentation_(indentationStepOf(context.function, context.source)), code_(indentation_) {}

  void run() {
    if (const Stmt *split = tree_.divergence.splitAround(tree_.statement))
      context_.refuse(*split, "only some threads of a block may reach the tree, because of ",
                      context_.quote(*split));
    if (const Stmt *exit =
            context_.isHelper() ? tree_.divergence.exitBefore(tree_.statement) : nullptr)
      context_.refuse(*exit, "only some threads of a block may return here");
    combine_ = step_.write(sizing_.shape, [&](const std::string &wanted) { return fresh(wanted); });
    attempt_.regrouped = step_.newFusion();
    const bool endsAlone = endsWithFirstThread(tree_, sizing_);
    keepsAll_ = needsPartialResults(tree_, sizing_) || (step_.copyOfOwn() && !endsAlone);
    const bool countsThreads = mayLackThreads(tree_);

    code_.addAll(attempt_.comments(
        "One warp folds the tree in registers and shuffles, in the same order as the loop below."));
    code_.nest(openGuard(countsThreads), [&] {
      declare();
      if (!countsThreads && !followsBarrier(tree_))
        code_.add("__syncthreads();");
      if (!sizing_.shape.ascends)
        halveInMemory();
      foldInWarps();
      if (sizing_.shape.ascends)
        joinWarps();
      finish(endsAlone);
    });
    code_.add("} else {");
    attempt_.editor.insertLines(tree_.statement, code_.lines(), {"}"});
    indent(attempt_.editor, tree_.loop, indentation_, context_.source);
    attempt_.summary = concat("fold the tree over `", combine_.arrays.front().base,
                              "` in one warp's registers and shuffles");
  }

private:
  std::string fresh(const std::string &wanted) {
    return attempt_.editor.freshName(wanted, context_.function);
  }

  /// What the arrays must be like, where their declarations do not show it.
  Strings testsOfArrays() const {
    Strings tests;
    for (size_t index = 0; index < tree_.arrays.size(); ++index) {
      const TreeLoop::Array &array = tree_.arrays[index];
      const std::string &base = combine_.arrays[index].base;
      if (step_.outsideCondition() && !holdsWholeTree(tree_, array, sizing_)) {
        if (!array.base->getType()->isConstantArrayType())
          context_.refuse(*step_.outsideCondition(), context_.quote(*step_.outsideCondition()),
                          " may keep the tree from elements that `", base, "` does not have");
        tests.push_back(concat("sizeof(", base, ") / sizeof(", base, "[0]) >= ", sizing_.size));
      }
      for (size_t earlier = 0; earlier < index; ++earlier) {
        const VarDecl *first = storageOf(tree_.arrays[earlier]);
        const VarDecl *second = storageOf(array);
        if (first && second && first != second &&
            !(first->hasExternalStorage() && second->hasExternalStorage()))
          continue;
        const std::string &other = combine_.arrays[earlier].base;
        if (tree_.worksOnRows)
          context_.refuse(*array.base, "the rows of `", base, "` and `", other, "` may overlap");
        const auto precedes = [&](const std::string &a, const std::string &b) {
          return concat("(const void *)(", a, " + ", sizing_.size, ") <= (const void *)", b);
        };
        tests.push_back(concat("(", precedes(other, base), " || ", precedes(base, other), ")"));
      }
    }
    return tests;
  }

  /// Adds all lines of the `if` but the last, which it returns.
  std::string openGuard(bool countsThreads) {
    Strings tests = sizing_.tests;
    llvm::append_range(tests, testsOfArrays());
    // Threads that have returned are not counted, and could not do their share.
    const std::string threads =
        sizing_.isFixed() ? concat(volumeOf(sizing_.blocks[0])) : "blockDim.x";
    if (const ParmVarDecl *thread = context_.threadParameter)
      tests.push_back(thread->getNameAsString() + " == threadIdx.x");
    // The threads may not agree on a function's arguments, so they vote.
    if (context_.isHelper()) {
      tests.front().insert(0, "__syncthreads_count(");
      tests.back() += ") == " + threads;
    } else if (countsThreads) {
      tests.push_back("__syncthreads_count(1) == " + threads);
    }
    std::string line = "if (" + tests.front();
    for (const std::string &test : llvm::drop_begin(tests))
      if (line.size() + test.size() > kGuardWidth)
        code_.add(std::exchange(line, "    " + test), " &&");
      else
        line += " && " + test;
    return line + ") {";
  }

  int64_t choosePerLane() const {
    int64_t bytes = 0;
    int64_t widest = 0;
    for (const TreeLoop::Array &array : tree_.arrays) {
      // All instantiations have to choose alike, unless one is far larger than the others.
      const int64_t size = std::max<int64_t>(sizeOf(array.element, context_.index.context()),
                                             hasTypeParameters(context_.function) ? 8 : 1);
      bytes += size;
      widest = std::max(widest, size);
    }
    if (2 * bytes > kMaxBytesPerLane)
      context_.refuse(tree_.loop, "the elements are too large to be held in registers");
    const std::optional<int> chosen = context_.parameter("per-lane");
    const auto isTooMany = [&](int64_t perLane) {
      // Two vectors of neighbours meet in the banks, but still cost less than another barrier.
      return perLane * bytes > kMaxBytesPerLane ||
             (!chosen && sizing_.shape.ascends && perLane * widest > 2 * kVectorAlignment) ||
             (sizing_.isFixed() && perLane * kWarpSize > sizing_.shape.size);
    };
    int64_t perLane = chosen.value_or(kDefaultPerLane);
    while (perLane > 2 && isTooMany(perLane))
      perLane /= 2;
    return perLane;
  }

  void declare() {
    const int64_t perLane = choosePerLane();
    const char *constancy = sizing_.isSizeConstant ? "constexpr" : "const";
    mayBeNarrow_ = !sizing_.isFixed() || sizing_.shape.size < perLane * kWarpSize;
    mayBeWide_ = !sizing_.isFixed() || sizing_.shape.size > perLane * kWarpSize;
    std::tie(perLane_, thread_, level_, part_) =
        std::tuple(fresh("kPerLane"), fresh("thread"), fresh("gap"), fresh("part"));
    code_.add("constexpr int ", perLane_, " = ", perLane, ";");
    if (mayBeNarrow_ || mayBeWide_)
      code_.add(constancy, " int ", size_ = fresh("treeSize"), " = ", sizing_.size, ";");
    lanes_ = mayBeNarrow_ ? fresh("lanes") : concat(kWarpSize);
    if (mayBeNarrow_)
      code_.add(constancy, " int ", lanes_, " = ", size_, " < 32 * ", perLane_, " ? ", size_, " / ",
                perLane_, " : 32;");
    const Extent &block = sizing_.blocks.front();
    code_.add("const int ", thread_, " = ",
              tree_.worksOnRows || block[1] * block[2] == 1 ? "threadIdx.x"
              : block[2] == 1
                  ? "threadIdx.y * blockDim.x + threadIdx.x"
                  : "(threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x",
              ";");
    code_.addAll(combine_.lines);
    for (const TreeStep::Array &array : combine_.arrays) {
      held_.push_back(fresh(combine_.arrays.size() == 1 ? "held" : array.name + "Held"));
      shuffles_.push_back(array.declareShuffle(
          "__shfl_down_sync", [&](const std::string &wanted) { return fresh(wanted); }, code_));
    }
  }

  /// `pair` gives the two operands for one array.
  void addCombine(llvm::function_ref<std::string(size_t)> pair, const std::string &position,
                  const std::string &distance) {
    Strings arguments;
    for (size_t array = 0; array < held_.size(); ++array)
      arguments.push_back(pair(array));
    if (combine_.takesPosition)
      arguments.insert(arguments.end(), {position, distance});
    code_.add(combine_.name, "(", join(arguments, ", "), ");");
  }

  std::string element(size_t array, const std::string &position) const {
    const std::string text = concat(combine_.arrays[array].base, "[", position, "]");
    return tree_.arrays[array].element.isVolatileQualified()
               ? concat("const_cast<", combine_.arrays[array].type, " &>(", text, ")")
               : text;
  }

  void combineInMemory(const std::string &position) {
    addCombine(
        [&](size_t array) {
          return concat(element(array, position), ", ",
                        element(array, concat(position, " + ", level_)));
        },
        position, level_);
  }

  void halveInMemory() {
    if (!mayBeWide_)
      return;
    code_.block(concat("for (int ", level_, " = ", size_, " / 2; ", level_, " >= 32 * ", perLane_,
                       "; ", level_, " /= 2)"),
                [&] {
                  code_.nest(concat("if (", thread_, " < ", level_, ")"),
                             [&] { combineInMemory(thread_); });
                  code_.add("__syncthreads();");
                });
  }

  void joinWarps() {
    if (!mayBeWide_)
      return;
    code_.block(sizing_.isFixed() ? "" : concat("if (", size_, " > 32 * ", perLane_, ")"), [&] {
      code_.add("__syncthreads();");
      code_.nest(concat("if (", thread_, " == 0)"), [&] {
        code_.nest(concat("for (int ", level_, " = 32 * ", perLane_, "; ", level_, " < ", size_,
                          "; ", level_, " *= 2)"),
                   [&] {
                     code_.nest(concat("for (int ", part_, " = 0; ", part_, " < ", size_, "; ",
                                       part_, " += 2 * ", level_, ")"),
                                [&] { combineInMemory(part_); });
                   });
      });
    });
  }

  /// Of the element that a lane holds at `part`, or at 0.
  std::string positionOf(const std::string &part) const {
    return sizing_.shape.ascends
               ? concat(thread_, " * ", perLane_, part.empty() ? "" : " + " + part)
           : part.empty() ? thread_
                          : concat(thread_, " + ", part, " * ", lanes_);
  }

  void forParts(const std::string &end, llvm::function_ref<void(size_t)> body) {
    const std::string header =
        concat("for (int ", part_, " = 0; ", part_, " < ", end, "; ++", part_, ")");
    const auto all = [&] {
      for (size_t array = 0; array < held_.size(); ++array)
        body(array);
    };
    held_.size() == 1 ? code_.nest(header, all) : code_.block(header, all);
  }

  std::string levelsBelow(const std::string &count) const {
    return sizing_.shape.ascends
               ? concat("for (int ", level_, " = 1; ", level_, " < ", count, "; ", level_, " *= 2)")
               : concat("for (int ", level_, " = ", count, " / 2; ", level_, " > 0; ", level_,
                        " /= 2)");
  }

  void foldInWarps() {
    const bool ascends = sizing_.shape.ascends;
    const std::string holders = ascends && mayBeWide_ ? concat(size_, " / ", perLane_) : lanes_;
    const std::string holds = mayBeNarrow_ ? concat("if (", thread_, " < ", holders, ")") : "";
    const std::string warps = !ascends || !mayBeWide_ ? "32"
                              : mayBeNarrow_          ? concat("32 || ", thread_, " < ", holders)
                                                      : holders;
    code_.block(concat("if (", thread_, " < ", warps, ")"), [&] {
      for (size_t array = 0; array < held_.size(); ++array)
        code_.add(combine_.arrays[array].type, " ", held_[array], "[", perLane_, "]",
                  mayBeNarrow_ ? " = {};" : ";");
      code_.block(holds, [&] { foldInRegisters(); });
      foldAcrossLanes();
      storeResults(holds);
    });
  }

  const char *excuse() const {
    return sizing_.shape.ascends ? " // NOLINT(cuda-bank-conflict)" : "";
  }

  void foldInRegisters() {
    const bool ascends = sizing_.shape.ascends;
    forParts(perLane_, [&](size_t array) {
      code_.add(held_[array], "[", part_, "] = ", element(array, positionOf(part_)), ";", excuse());
    });
    // Unless these loops are unrolled, the elements are not in registers.
    code_.add("#pragma unroll");
    code_.block(levelsBelow(perLane_), [&] {
      code_.add("#pragma unroll");
      code_.nest(
          ascends ? concat("for (int ", part_, " = 0; ", part_, " < ", perLane_, "; ", part_,
                           " += 2 * ", level_, ")")
                  : concat("for (int ", part_, " = 0; ", part_, " < ", level_, "; ++", part_, ")"),
          [&] {
            addCombine(
                [&](size_t array) {
                  return concat(held_[array], "[", part_, "], ", held_[array], "[", part_, " + ",
                                level_, "]");
                },
                positionOf(part_), ascends ? level_ : concat(level_, " * ", lanes_));
          });
    });
  }

  void foldAcrossLanes() {
    const bool ascends = sizing_.shape.ascends;
    code_.block(levelsBelow(lanes_), [&] {
      Strings passed;
      for (size_t array = 0; array < held_.size(); ++array) {
        const TreeStep::Array &names = combine_.arrays[array];
        passed.push_back(fresh(held_.size() == 1 ? "passed" : names.name + "Passed"));
        code_.add("const ", names.type, " ", passed.back(), " = ", shuffles_[array], held_[array],
                  "[0], ", level_, ");");
      }
      const auto combine = [&] {
        addCombine([&](size_t array) { return concat(held_[array], "[0], ", passed[array]); },
                   positionOf(""), ascends ? concat(level_, " * ", perLane_) : level_);
      };
      if (step_.isHarmless() && !keepsAll_)
        return combine();
      const std::string holds =
          ascends && mayBeNarrow_ ? concat(" && ", thread_, " * ", perLane_, " < ", size_) : "";
      code_.nest(ascends ? concat("if ((", thread_, " & (2 * ", level_, " - 1)) == 0", holds, ")")
                         : concat("if (", thread_, " < ", level_, ")"),
                 combine);
    });
  }

  void storeResults(const std::string &holds) {
    const bool ascends = sizing_.shape.ascends;
    if (keepsAll_)
      return code_.block(holds, [&] {
        forParts(ascends ? perLane_ : perLane_ + " / 2", [&](size_t array) {
          code_.add(element(array, positionOf(part_)), " = ", held_[array], "[", part_, "];",
                    excuse());
        });
      });
    const bool eachWarp = ascends && mayBeWide_;
    const auto store = [&] {
      for (size_t array = 0; array < held_.size(); ++array)
        code_.add(element(array, eachWarp ? positionOf("") : "0"), " = ", held_[array], "[0];");
    };
    const std::string header = concat("if (", thread_, eachWarp ? " % 32" : "", " == 0)");
    held_.size() == 1 ? code_.nest(header, store) : code_.block(header, store);
  }

  void finish(bool endsAlone) {
    // The barrier also keeps a product from being fused with the code that follows.
    if (keepsAll_ || !endsAlone || step_.mayMultiply() || step_.copyOfOwn())
      code_.add("__syncthreads();");
    if (!step_.copyOfOwn())
      return;
    const std::string copy = step_.copyOfOwn()->getNameAsString();
    if (endsAlone)
      return code_.nest(concat("if (", thread_, " == 0)"),
                        [&] { code_.add(copy, " = ", element(0, "0"), ";"); });
    const auto own =
        llvm::find_if(tree_.elements, [](const TreeLoop::Element &each) { return each.isWritten; });
    code_.add(copy, " = ", excerptOf(*own->access, {}, context_.source), ";");
    code_.add("__syncthreads();");
  }

  const TreeScope &context_;
  Attempt &attempt_;
  TreeLoop tree_;
  TreeStep step_;
  TreeSizing sizing_;
  TreeStep::Lambda combine_;
  std::string indentation_;
  Outline code_;
  /// It leaves every element as the loop does, and not only the first.
  bool keepsAll_ = false;
  /// The tree may have fewer elements than one warp holds, or more.
  bool mayBeNarrow_ = false, mayBeWide_ = false;
  std::string perLane_, size_, lanes_, thread_, level_, part_;
  Strings held_, shuffles_;
};

bool takesMuchTime(const TreeScope &context, const Stmt &loop) {
  const Location first = context.source.locate(loop.getBeginLoc());
  const Location last = context.source.locate(loop.getEndLoc());
  const double limit = kMaxRequestsPerTree * static_cast<double>(possibleTreesIn(context).size());
  for (const RewriteContext &instantiation : context.instantiations())
    for (const KernelModel &model : instantiation.models) {
      double requests = 0;
      bool runs = false;
      bool conflicts = false;
      for (const Access &access : model.accesses) {
        const bool isInLoop = first <= access.where && access.where <= last;
        requests += access.space == Space::Global && !isInLoop ? access.executions : 0;
        runs |= isInLoop;
        conflicts |= isInLoop && hasBankConflict(access);
      }
      if (conflicts || (runs && requests <= limit))
        return true;
    }
  return false;
}

/// The other instantiations of a device function share its text, whichever kernels call them.
void fold(const TreeScope &scope, Attempt &attempt, const Stmt &loop) {
  for (const TreeScope &sibling : scope.siblings()) {
    const auto loops = possibleTreesIn(sibling);
    const auto same = llvm::find_if(
        loops, [&](const Stmt *other) { return other->getBeginLoc() == loop.getBeginLoc(); });
    if (same == loops.end())
      scope.refuse(loop, "in `", fullName(sibling.function), "`, the loop is no tree");
    Attempt trial{SourceEditor(scope.source)};
    Fold(sibling, trial, **same).run();
  }
  Fold(scope, attempt, loop).run();
  scope.requireOneMeaning();
}

void run(RewriteContext &context) {
  for (const TreeScope &scope : TreeScope::allOf(context))
    for (const Stmt *loop : possibleTreesIn(scope)) {
      const std::optional<Location> finding = findingIn(context, *loop);
      const Location where = context.source.locate(loop->getBeginLoc());
      if (!context.isRequested() && !finding && !takesMuchTime(scope, *loop))
        continue;
      context.attempt(where, finding.value_or(where), [&](Attempt &attempt) {
        try {
          fold(scope, attempt, *loop);
        } catch (const Refusal &refusal) {
          if (!finding)
            throw Mismatch(refusal.reason);
          throw;
        }
      });
    }
}

const Registered<Rewriter> rewriter{{
    "shuffle-reduce",
    "cuda-divergent-branch",
    "Folds a block's reduction tree in one warp's registers and shuffles, with the same result to "
    "the bit.",
    R"(It runs the loop's index arithmetic for every thread, and accepts any spelling that pairs neighbours
(`tid % (2 * s) == 0`, `2 * s * tid`) or halves (`tid < s`) down to element 0. The statement that combines
two elements is kept, as a lambda: any operator or function, several arrays, structs, and bounds such as
`i + s < n`. One warp then does the same operations on the same operands, without a barrier for each level.
The array may be shared or global, or one row for each `threadIdx.y`.

The new code runs under a test of the block's shape and of the named constants that the loop uses, with
the loop as the other arm, so it stays right when those change. After an early `return`, the test also
counts the threads. If later code may read more than element 0, every element is left as the loop leaves it.

A step that both multiplies and adds floating-point numbers may be fused in other ways, so its level is `reorder`.
It refuses where the step has another effect or depends on its thread in other ways, where only part of a
block may reach the loop, where the tree is not a power of two of at least 32 elements, and where the loop
has an `#if`. Unless it is asked for, it leaves alone a tree without findings in a kernel that spends its
time elsewhere.

The tree may be in a device function that the kernel calls directly, in the same file. If the array is a
parameter, all calls of the function must be known, and pass the same address in every thread.)",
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
