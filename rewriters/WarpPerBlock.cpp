#include "IR/Build.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Copy/Specialisation.h"
#include "rewriters/Tree/BlockReduction.h"
#include "rewriters/Tree/Names.h"

using namespace clang;

namespace cuperf {
namespace {

constexpr int kDefaultWarps = 8;
/// With fewer, a warp for each would leave much of the GPU idle.
constexpr int kDefaultMinBlocks = 1024;
/// Half of the registers that a thread can have.
constexpr int64_t kMaxBytesPerLane = 512;

/// Writes the kernel in which one warp plays a block.
class Rehearsal : BlockReduction {
public:
  Rehearsal(TreeScope &context, Attempt &attempt, const Stmt &loop)
      : BlockReduction(context, loop), attempt_(attempt), names_(attempt.editor, context.kernel),
        code_("") {}

  void run() {
    if (llvm::all_of(context_.instantiations(), [&](const RewriteContext &each) {
          return llvm::all_of(each.models, [&](const KernelModel &model) {
            return model.launch.call.grid[0].isExact() &&
                   model.launch.call.grid[0].value < minBlocks();
          });
        }))
      context_.refuse(tree_.loop, "the launches have fewer than ", minBlocks(), " blocks");
    Specialisation copy(context_, attempt_);
    copy.launch.reordered = step_.newFusion();
    ir::SpecialisedKernel kernel{"PerWarp", "One warp does the work of a whole block, in the same "
                                            "order, with no barrier or shared memory."};
    for (const ir::Var &variable :
         {copy.launch.grid, copy.launch.block, kernel.addTemplateParameter("kThreads", 0)})
      names_.give(variable->name, copy.names(variable));
    kernel.variants = chooseVariants(copy.launch);
    kernel.launchBounds = {warps() * kWarpSize};
    write();
    kernel.text = join(code_.lines(), "\n");
    copy.finish(kernel, "give each block's reduction to one warp");
  }

private:
  int warps() const { return context_.parameter("warps").value_or(kDefaultWarps); }
  int minBlocks() const { return context_.parameter("min-blocks").value_or(kDefaultMinBlocks); }

  std::string heldName(size_t array) {
    return names_(variableOf(tree_.arrays[array].base)->getNameAsString() + "Held");
  }

  static ir::Ref verbatim(const std::string &text, const ir::Type &type = ir::boolType()) {
    return ir::make({.kind = ir::Kind::Literal, .type = type, .name = text, .identity = text});
  }

  std::vector<ir::Variant> chooseVariants(ir::Launch &launch) {
    const std::string block = names_("block");
    launch.prefer(launch.extentOf(ir::Builtin::GridDim, 0) - minBlocks());
    launch.sharedBytes = hasStaticArray_ ? 0 : ir::kMaxSharedBytes;
    for (std::string test : sizing_.tests) {
      for (size_t at = 0; (at = findWord(test, "blockDim", at)) != std::string::npos;
           at += block.size())
        test.replace(at, std::strlen("blockDim"), block);
      // An argument is signed, more often than not.
      launch.require(
          verbatim(test.starts_with(block + ".x == ") && !llvm::isDigit(test[block.size() + 6])
                       ? "(long long)" + test
                       : test));
    }
    std::set<int64_t> sizes;
    for (const RewriteContext &each : context_.instantiations())
      for (const KernelModel &model : each.models)
        for (const Extent &candidate : sizing_.blocks)
          if (model.launch.isBlockExact() ? candidate == model.launch.block
                                          : candidate[0] >= 4 * kWarpSize || sizing_.isFixed())
            sizes.insert(candidate[0]);
    int64_t bytes = 0;
    for (const TreeLoop::Array &array : tree_.arrays)
      bytes += sizeOf(array.element, context_.index.context());
    if (sizes.empty() || *sizes.rbegin() / kWarpSize * bytes > kMaxBytesPerLane)
      context_.refuse(tree_.loop, "the elements of a block do not fit the registers of a warp");
    const auto size = [&](int axis) { return launch.sizeOf(ir::Builtin::GridDim, axis); };
    const ir::Variant common{{verbatim(sizing_.size, ir::intType())},
                             {ir::divideUp(size(0), warps()), size(1), size(2)},
                             {kWarpSize, warps()}};
    if (sizing_.isSizeConstant)
      return {common};
    std::vector<ir::Variant> variants;
    Strings tests;
    for (const int64_t threads : sizes) {
      tests.push_back(concat(block, ".x == ", threads));
      variants.push_back(
          {{ir::constant(threads)}, common.grid, common.block, verbatim(tests.back())});
    }
    launch.require(verbatim(tests.size() == 1 ? tests[0] : "(" + join(tests, " || ") + ")"));
    return variants;
  }

  void add(std::string_view pattern, const Names::Arguments &arguments = {}) {
    code_.add(names_.fill(pattern, arguments));
  }

  void addStatements(const std::vector<const Stmt *> &statements) {
    for (const Stmt *statement : statements)
      code_.addAll(excerptOf(*statement, *statement, held_, source_));
  }

  void write() {
    const FreshName fresh = [&](const std::string &wanted) {
      return attempt_.editor.freshName(wanted, context_.kernel);
    };
    combine_ = step_.write(sizing_.shape, fresh);
    for (const auto &[access, array, isBefore] : elements_)
      held_.emplace_back(access,
                         concat(heldName(array), "[", isBefore ? names_("part") : "0", "]"));
    add("constexpr int $kPerLane = ($kThreads + 31) / 32;\nconst unsigned $lane = ::threadIdx.x;");
    add("// These stand for the built-in variables of the original launch.");
    if (builtins_.contains(Builtin::GridDim))
      add("const dim3 gridDim = $grid;");
    if (builtins_.contains(Builtin::BlockDim))
      add("const dim3 blockDim($kThreads);");
    add("const uint3 blockIdx = {::blockIdx.x * ::blockDim.y + ::threadIdx.y, ::blockIdx.y, "
        "::blockIdx.z};\n"
        "if (blockIdx.x >= $grid.x)\nreturn;");
    for (size_t array = 0; array < tree_.arrays.size(); ++array) {
      add("${type} ${held}[$kPerLane] = {};",
          {{"type", combine_.arrays[array].type}, {"held", heldName(array)}});
      shuffles_.push_back(combine_.arrays[array].declareShuffle("__shfl_sync", fresh, code_));
    }
    add("#pragma unroll\nfor (int $part = $kPerLane - 1; $part >= 0; --$part) {\n"
        "// Each lane plays every 32nd thread. The first 32 come last, and go on to the tree.\n"
        "const uint3 threadIdx = {$part * 32 + $lane, 0, 0};");
    addStatements(before_);

    add("if ($part > 0)\ncontinue;");
    keepUsed();
    if (multiplies_)
      settle(names_("kPerLane"));
    code_.addAll(combine_.lines);
    if (sizing_.shape.ascends) {
      add("#pragma unroll\nfor (int $each = 0; $each < $kPerLane; ++$each)\nfor (int $gap = 1; "
          "$gap < 32; $gap *= 2) {");
      combineLanes(names_("each"), "$lane % (2 * $gap) == 0");
      add("#pragma unroll\nfor (int $gap = 1; $gap < $kPerLane; $gap *= 2)\n"
          "#pragma unroll\nfor (int $each = 0; $each < $kPerLane; $each += 2 * $gap)");
      combineRegisters("$lane == 0");
    } else {
      add("#pragma unroll\nfor (int $gap = $kPerLane / 2; $gap > 0; $gap /= 2)\n"
          "#pragma unroll\nfor (int $each = 0; $each < $gap; ++$each)");
      combineRegisters("");
      add("for (int $gap = 16; $gap > 0; $gap /= 2) {");
      combineLanes("0", "$lane < $gap");
    }
    if (step_.mayMultiply())
      settle("1");
    if (step_.copyOfOwn())
      code_.add(step_.copyOfOwn()->getNameAsString(), " = ", heldName(0), "[0];");
    addStatements(after_);
    add("}");
  }

  /// Keeps nvcc from warning about variables that only the loop used.
  void keepUsed() {

    const auto isRead = [&](const Use &use) {
      return use.kind != Use::Kind::Write && !isInside(*use.lvalue, tree_.loop) &&
             llvm::none_of(
                 elements_,
                 [&](const auto &element) { return isInside(*use.lvalue, *element.access); }) &&
             llvm::any_of(llvm::concat<const Stmt *>(before_, after_),
                          [&](const Stmt *kept) { return isInside(*use.lvalue, *kept); });
    };
    for (const Stmt *statement : before_)
      for (const Decl *each : isa<DeclStmt>(statement)
                                  ? cast<DeclStmt>(statement)->decls()
                                  : DeclStmt::decl_const_range(nullptr, nullptr))
        if (const auto *variable = dyn_cast<VarDecl>(each);
            variable && llvm::none_of(usesOf(*variable, context_.index), isRead))
          code_.add("(void)", variable->getNameAsString(), ";");
  }

  void settle(const std::string &count) {
    Strings moves;
    for (size_t array = 0; array < tree_.arrays.size(); ++array)
      if (!tree_.arrays[array].element->isIntegerType() ||
          context_.kernel.isTemplateInstantiation())
        moves.push_back(names_.fill("${held}[$each] = ${shuffle}${held}[$each], $lane);",
                                    {{"held", heldName(array)}, {"shuffle", shuffles_[array]}}));
    if (!moves.empty())
      add("// As the trip through memory did, this keeps a product from being fused with a sum.\n"
          "for (int $each = 0; $each < ${count}; ++$each) {\n${moves}\n}",
          {{"count", count}, {"moves", join(moves, "\n")}});
  }

  void addCombine(const Strings &operands, std::string_view test, const std::string &part,
                  std::string_view distance) {
    if (!step_.isHarmless() && !test.empty())
      add(concat("if (", test, ")"));
    const std::string position =
        part == "0" ? names_("lane") : concat(part, " * 32 + ", names_("lane"));
    code_.add(combine_.name, "(", join(operands, ", "),
              combine_.takesPosition ? concat(", ", position, ", ", names_.fill(distance)) : "",
              ");");
  }

  void combineLanes(const std::string &part, std::string_view test) {
    Strings operands;
    for (size_t array = 0; array < tree_.arrays.size(); ++array) {
      const std::string own = concat(heldName(array), "[", part, "]");
      const std::string passed = names_(combine_.arrays[array].name + "Passed");
      code_.add("const ", combine_.arrays[array].type, " ", passed, " = ", shuffles_[array], own,
                names_.fill(", $lane + $gap);"));
      operands.insert(operands.end(), {own, passed});
    }
    addCombine(operands, test, part, "$gap");
    add("}");
  }

  void combineRegisters(std::string_view test) {
    Strings operands;
    for (size_t array = 0; array < tree_.arrays.size(); ++array)
      operands.push_back(
          names_.fill("${held}[$each], ${held}[$each + $gap]", {{"held", heldName(array)}}));
    addCombine(operands, test, names_("each"), "$gap * 32");
  }

  Attempt &attempt_;
  Names names_;
  Outline code_;
  TreeStep::Lambda combine_;
  Strings shuffles_;
  Substitutions held_;
};

void run(RewriteContext &kernel) {
  TreeScope context(kernel);
  for (const Stmt *loop : possibleTreesIn(context)) {
    const Location where = context.source.locate(loop->getBeginLoc());
    context.attempt(where, findingIn(context, *loop).value_or(where), [&](Attempt &attempt) {
      try {
        Rehearsal(context, attempt, *loop).run();
      } catch (const Refusal &refusal) {
        // shuffle-reduce comes next, and asks for less.
        throw Mismatch(refusal.reason);
      }
    });
  }
}

const Registered<Rewriter> rewriter{{
    "warp-per-block",
    "cuda-divergent-branch",
    "Lets one warp do a whole block's reduction in registers, with the same result to the bit.",
    R"(It takes kernels in which each thread computes one element, the block combines them in a tree that
`shuffle-reduce` accepts, and the first thread alone goes on with the result. Such a kernel is bound by
the rate at which blocks start, not by memory. In a second kernel, each lane plays every 32nd thread of
one block, with the user's code as it is; there is no barrier and no shared memory, and far fewer blocks.
A host function takes the place of the launches, and runs the original for other block shapes and small grids.

It refuses where threads write to memory or return unevenly ahead of the tree, use other shared memory or
warp-level operations, or call a function that reads the built-in indexes. Unless it is asked for, it also
leaves kernels whose threads loop over many elements. `shuffle-reduce` then edits the tree in place.)",
    R"(__global__ void blockSums(const float *values, float *sums, int count) {
  __shared__ float partial[256];
  int tid = threadIdx.x, i = blockIdx.x * blockDim.x + tid;
  partial[tid] = i < count ? values[i] : 0;
  __syncthreads();
  for (int s = 1; s < blockDim.x; s *= 2) {
    if (tid % (2 * s) == 0)
      partial[tid] += partial[tid + s];
    __syncthreads();
  }
  if (tid == 0)
    sums[blockIdx.x] = partial[0];
}

void run(const float *values, float *sums, int count) {
  blockSums<<<(count + 255) / 256, 256>>>(values, sums, count);
})",
    19,
    nullptr,
    run,
    {{"warps", "The warps of a new block, each of which stands for an old one.", {2, 4, 8}},
     {"min-blocks", "Smaller grids run the original.", {1, 256, 1024, 4096}}},
    mayHaveTree,
}};

} // namespace
} // namespace cuperf
