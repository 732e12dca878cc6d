#include "rewriters/Tree/TreeSizing.h"

using namespace clang;

namespace cuperf {
namespace {

using Input = IndexArithmetic::Input;

std::vector<Extent> rowsOfWholeWarps() {
  std::vector<Extent> blocks;
  for (int64_t threads = kWarpSize; threads <= ArchLimits::kMaxThreadsPerBlock; threads *= 2)
    blocks.push_back({threads, 1, 1});
  return blocks;
}

/// An argument that the launch does not show is taken to be the number of threads, on request.
std::vector<int64_t> inputsOf(const TreeLoop &tree, const Launch &launch) {
  std::vector<int64_t> values;
  for (const Input &input : tree.arithmetic.inputs()) {
    const std::optional<int64_t> value =
        input.parameter ? tree.context.argumentFor(*input.parameter, launch) : input.value;
    if (!value && !tree.context.isRequested())
      tree.context.refuse(tree.loop, "the levels of the tree rest on `", input.text,
                          "`, whose value is not known");
    values.push_back(value.value_or(launch.block[0]));
  }
  return values;
}

/// Whether every launch that the text may serve has this one block.
bool hasOneBlock(const TreeScope &context) {
  return !context.isHelper() &&
         context.source.sources().isInMainFile(context.function.getLocation()) &&
         llvm::all_of(context.instantiations(), [&](const RewriteContext &instantiation) {
           return llvm::all_of(instantiation.models, [&](const KernelModel &model) {
             return model.launch.isBlockExact() &&
                    model.launch.block == context.models.front().launch.block;
           });
         });
}

void testOperands(TreeSizing &sizing, const TreeLoop &tree) {
  for (const Input &input : tree.arithmetic.inputs())
    if (!input.operandTest.empty())
      sizing.tests.push_back(input.operandTest);
}

/// Tries all powers of two, with the inputs that `follows` marks equal to the number of threads.
bool scale(TreeSizing &sizing, const TreeLoop &tree, std::vector<int64_t> values,
           const std::vector<bool> &follows, int64_t maxPerThread) {
  int64_t perThread = 0;
  for (const Extent &block : rowsOfWholeWarps()) {
    for (auto [value, scales] : llvm::zip(values, follows))
      value = scales ? block[0] : value;
    const auto shape = tree.run(block, values);
    if (!shape || shape->size < block[0] || shape->size > maxPerThread * block[0])
      return false;
    if (perThread == 0)
      std::tie(sizing.shape, perThread) = std::pair(*shape, shape->size / block[0]);
    if (shape->size != perThread * block[0] || shape->ascends != sizing.shape.ascends ||
        shape->elements != sizing.shape.elements || shape->watched != sizing.shape.watched ||
        shape->thread != sizing.shape.thread)
      return false;
    sizing.shape = *shape;
  }
  sizing.blocks = rowsOfWholeWarps();
  sizing.size = "blockDim.x";
  sizing.isSizeConstant = false;
  for (const auto [input, value, scales] : llvm::zip(tree.arithmetic.inputs(), values, follows)) {
    sizing.tests.push_back(scales ? concat("blockDim.x == ", input.text)
                                  : concat(input.text, " == ", value));
    if (scales && !input.parameter && !std::exchange(sizing.isSizeConstant, true))
      sizing.size = input.text;
  }
  testOperands(sizing, tree);
  if (perThread > 1)
    sizing.size = concat(perThread, " * ", sizing.size);
  sizing.tests.insert(sizing.tests.end(),
                      {concat("blockDim.x >= ", kWarpSize), "(blockDim.x & (blockDim.x - 1)) == 0",
                       "blockDim.y * blockDim.z == 1"});
  return true;
}

bool fix(TreeSizing &sizing, const TreeLoop &tree, const Extent &block,
         const std::vector<int64_t> &values) {
  const auto shape = tree.run(block, values);
  if (!shape)
    return false;
  if (shape->size < kWarpSize || volumeOf(block) < kWarpSize)
    tree.context.refuse(tree.loop, "the tree is narrower than a warp");
  sizing.shape = *shape;
  sizing.blocks = {block};
  sizing.size = concat(shape->size);
  sizing.isSizeConstant = true;
  sizing.tests = {concat("blockDim.x == ", block[0])};
  if (block[1] * block[2] == 1)
    sizing.tests.emplace_back("blockDim.y * blockDim.z == 1");
  else
    sizing.tests.insert(sizing.tests.end(),
                        {concat("blockDim.y == ", block[1]), concat("blockDim.z == ", block[2])});
  for (const auto [input, value] : llvm::zip(tree.arithmetic.inputs(), values))
    sizing.tests.push_back(concat(input.text, " == ", value));
  testOperands(sizing, tree);
  return true;
}

} // namespace

TreeSizing::TreeSizing(const TreeLoop &tree) {
  const std::vector<Input> &inputs = tree.arithmetic.inputs();
  for (const KernelModel &model : tree.context.models) {
    const Launch &launch = model.launch;
    const std::vector<int64_t> values = inputsOf(tree, launch);
    std::vector<bool> equalsThreads, mayEqualThreads;
    for (const auto [input, value] : llvm::zip(inputs, values)) {
      equalsThreads.push_back(value == launch.block[0]);
      mayEqualThreads.push_back(equalsThreads.back() ||
                                (!launch.isBlockExact() && !input.parameter));
    }
    const bool isNamed = llvm::is_contained(equalsThreads, true);
    const bool isRow = launch.block[1] * launch.block[2] == 1 && !tree.worksOnRows;
    // With one block and no name for its size, the code is simpler for being written for that
    // block.
    if (isRow && (isNamed || !hasOneBlock(tree.context)) &&
        (scale(*this, tree, values, mayEqualThreads, 1) ||
         scale(*this, tree, values, equalsThreads, 2)))
      return;
    if (isRow && !launch.isBlockExact())
      for (const Extent &block : rowsOfWholeWarps())
        if (const auto tried = tree.run(block, values);
            tried && tried->size == block[0] && fix(*this, tree, block, values))
          return;
    if (fix(*this, tree, launch.block, values))
      return;
  }
  tree.context.refuse(tree.loop, "in a block of ", nameOf(tree.context.models.front().launch.block),
                      " threads, the loop is no whole tree that pairs neighbours or halves");
}

} // namespace cuperf
