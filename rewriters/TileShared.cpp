#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Grid/Phases.h"
#include "rewriters/Grid/Staging.h"

using namespace clang;

namespace cuperf::grid {
namespace {

/// Fewer blocks than this leave a large GPU idle, and a smaller tile does better. Half
/// of a triangle's blocks have no work.
constexpr int kEnoughBlocks = 200;
constexpr int kSmallestSide = 8;

struct Shape {
  int tile, outputs;
  int threads() const { return (tile / outputs) * (tile / outputs); }
};

class Tiling {
public:
  explicit Tiling(GridRewrite &grid) : grid_(grid), nest_(grid.nest), names_(grid.names) {}

  void run() {
    findLoop();
    requireHarmlessSpareOutputs();
    grid_.begin();
    grid_.requireOwnCounter(*loop_);
    grid_.requireTrips(*loop_, 1, 4);
    for (const size_t axis : {columns_, rows_})
      grid_.preferSize(axis, kSmallestSide);
    const Phases phases(grid_, loop_, {loop_}, names_.fill("[$kOutputs][$kOutputs]"),
                        names_.fill("[$down][$across]"));
    grid_.separateBuffers(!phases.holdsMemory() && grid_.readsComeFirst());
    chooseSizes(phases.bytes());

    Pipeline pipeline(grid_, *loop_, grid_.bindOthers({columns_, rows_}));
    const std::string code = body(phases, pipeline);
    grid_.finish(
        {"tiled",
         "Each block keeps tiles of the operands in shared memory, and each thread several "
         "outputs in registers. Every output sees the same operations in the same order.",
         {names_.fill("int $kTile"), names_.fill("int $kOutputs"), names_.fill("int $kWidth")},
         names_.fill(phases.bytes() <= 4 && operands_.size() <= 2
                         ? "($kTile / $kOutputs) * ($kTile / $kOutputs), 2"
                         : "($kTile / $kOutputs) * ($kTile / $kOutputs)"),
         code},
        variants(pipeline.alignment()),
        concat("stage ", counted(operands_.size(), "operand"), " in shared memory, with up to ",
               shapes_.front().outputs, "x", shapes_.front().outputs, " outputs a thread"));
  }

private:
  bool variesAlong(const Touch &touch, size_t axis) const {
    return nest_.dependsOn(touch.index, axis);
  }

  /// As in `isTransposed ? a[k * m + row] : a[row * n + k]`.
  bool isReadByAllOrNone(const Operand &operand) const {
    return llvm::all_of(operand.touch().conditions, [&](const Condition &condition) {
      return condition.test && isInside(*condition.test, *loop_->body) &&
             variablesChangedBy(condition.test).empty() &&
             nest_.algebra.isUniform(nest_.flow.valueOf(*condition.test)->number) &&
             llvm::all_of(operand.touches, [&](const Touch *each) {
               return llvm::is_contained(each->conditions, condition);
             });
    });
  }

  void findLoop() {
    columns_ = grid_.contiguousAxis();
    for (const Step &step : nest_.body)
      for (rows_ = 0; (loop_ = nest_.loopOf(step)) && loop_->counter && rows_ < nest_.axes.size();
           ++rows_) {
        operands_ = operandsOf(nest_, [&](const Touch &touch) {
          return touch.loops == std::vector{loop_->statement} &&
                 nest_.algebra.dependsOn(touch.index, loop_->symbol) &&
                 variesAlong(touch, rows_) != variesAlong(touch, columns_);
        });
        llvm::erase_if(operands_, [&](const Operand &each) { return !isReadByAllOrNone(each); });
        const auto hasOperandAlong = [&](size_t axis) {
          return llvm::any_of(operands_,
                              [&](const Operand &each) { return variesAlong(each.touch(), axis); });
        };
        if (!hasOperandAlong(rows_) || !hasOperandAlong(columns_))
          continue;
        if (!loop_->isPlain() || !nest_.algebra.isOnHost(loop_->begin) ||
            !nest_.algebra.isOnHost(loop_->end))
          grid_.context.refuse(*loop_->statement,
                               "the loop must count up by one, to the same end in all threads");
        if (const auto &triangle = nest_.triangle;
            triangle && std::minmax(triangle->high, triangle->low) != std::minmax(rows_, columns_))
          grid_.mismatch("a guard relates the tiled indexes to a third");
        return;
      }
    grid_.mismatch(
        "no loop reads one operand that rows of threads share and one that columns share");
  }

  /// Outputs past an edge run the loop too, with the last valid indexes and a state of zeros.
  void requireHarmlessSpareOutputs() const {
    const RewriteContext &context = grid_.context;
    const auto requireNoLoop = [&](const Stmt &statement, const FunctionDecl &) {
      if (isa<ForStmt, WhileStmt, DoStmt, GotoStmt>(statement))
        context.refuse(statement,
                       "this loop inside the tiled one would also run for outputs past the edge");
    };
    forEach<Stmt>(loop_->body, [&](const Stmt &statement) {
      requireNoLoop(statement, context.kernel);
      if (const FunctionDecl *callee = calleeOf(statement);
          callee && callee->getDefinition() && !context.source.isLibrary(*callee))
        forEachReachable(*callee->getDefinition(), context.source, requireNoLoop);
    });
    const std::vector<const VarDecl *> changed = variablesChangedBy(loop_->body);
    const auto mentions = [](const Stmt *code, llvm::function_ref<bool(const VarDecl *)> isOne) {
      bool found = false;
      forEach<DeclRefExpr>(code, [&](const DeclRefExpr &name) {
        found |= variableOf(&name) && isOne(variableOf(&name));
      });
      return found;
    };
    const auto isState = [&](const VarDecl *variable) {
      return llvm::any_of(nest_.body, [&](const Step &step) { return step.variable == variable; });
    };
    // Such a variable has a known value, which a spare output does not have.
    const bool readsFixedState = mentions(loop_->body, [&](const VarDecl *each) {
      return isState(each) && !llvm::is_contained(changed, each);
    });
    std::vector<const Touch *> inSteps = nest_.touchesIn(nest_.body);
    llvm::append_range(inSteps, nest_.touchesIn(nest_.head));
    for (const Touch &touch : nest_.flow.touches) {
      const bool isStaged = llvm::any_of(
          operands_, [&](const Operand &each) { return llvm::is_contained(each.touches, &touch); });
      const bool isPerOutput = variesAlong(touch, rows_) && variesAlong(touch, columns_);
      const bool isInDefinition = !llvm::is_contained(inSteps, &touch);
      if ((!touch.isIn(*loop_) && !isInDefinition) || isStaged ||
          nest_.flow.isWritten(touch.buffer))
        continue;
      const bool mayUseState =
          !touch.conditions.empty() || mentions(touch.node, [&](const VarDecl *each) {
            return isState(each) ||
                   context.source.contains(loop_->body->getSourceRange(), each->getLocation());
          });
      if (!nest_.algebra.isKnown(touch.index) || (nest_.triangle && isPerOutput) ||
          (readsFixedState && mayUseState) ||
          llvm::any_of(touch.conditions, [&](const Condition &condition) {
            return nest_.triangle || !condition.test ||
                   !nest_.algebra.isKnown(nest_.flow.valueOf(*condition.test)->number);
          }))
        context.refuse(*touch.node, context.quote(*touch.node),
                       " might be out of bounds for outputs past the edge");
      if (isPerOutput && nest_.algebra.dependsOn(touch.index, loop_->symbol))
        grid_.mismatch("no two threads share ", context.quote(*touch.node),
                       ", so tiles would not help");
    }
  }

  void chooseSizes(int64_t stateBytes) {
    const RewriteContext &context = grid_.context;
    int64_t largest = 1;
    int64_t total = 0;
    for (const Operand &operand : operands_) {
      largest = std::max(largest, grid_.bytesOf(operand.touch().buffer));
      total += grid_.bytesOf(operand.touch().buffer);
    }
    run_ = largest <= 4 ? 4 : largest <= 8 ? 2 : 1;
    width_ = context.parameter("width").value_or(run_);
    // What a thread loads ahead, and what it sums, must fit in its registers.
    const int outputs =
        context.parameter("outputs").value_or(stateBytes <= 8 && total <= 16 ? 8 : 4);
    depth_ = context.parameter("depth").value_or(total <= 8 ? 16 : 8);
    if (const auto tile = context.parameter("tile"))
      shapes_ = {{*tile, outputs}};
    else if (outputs == 8)
      shapes_ = {{128, 8}, {64, context.parameter("outputs").value_or(4)}, {32, 4}};
    else
      shapes_ = {{64, 4}, {32, 4}};
    llvm::erase_if(shapes_, [&](const Shape &shape) {
      return 2 * depth_ * (shape.tile + run_) * total > ArchLimits::kDefaultSharedBytes ||
             shape.threads() < 32 || shape.tile * depth_ % shape.threads() != 0;
    });
    if (shapes_.empty() || stateBytes > 32)
      throw Refusal(context.models.front().where,
                    "no tile of that size fits the operands and the state");
  }

  std::vector<Variant> variants(const Strings &alignment) {
    std::vector<Variant> all;
    for (const Shape &shape : shapes_) {
      const bool isLast = &shape == &shapes_.back();
      Strings blocks;
      for (size_t axis = 0; axis < nest_.axes.size(); ++axis) {
        const std::string size = asOperand(nest_.algebra.print(nest_.axes[axis].size()));
        blocks.push_back(
            axis == rows_ || axis == columns_ ? concat("(", size, " / ", shape.tile, ")") : size);
      }
      const std::string isLarge =
          isLast ? ""
                 : concat(join(blocks, " * "), " >= ", kEnoughBlocks * (nest_.triangle ? 2 : 1));
      const auto add = [&](const std::string &condition, int width) {
        all.push_back({condition,
                       isLarge,
                       {concat(shape.tile), concat(shape.outputs), concat(width)},
                       grid_.gridOf({{columns_, shape.tile}, {rows_, shape.tile}}),
                       concat(shape.threads())});
      };
      // Each further instantiation costs compile time, so only those that matter most are made.
      const bool packs = !alignment.empty() &&
                         shape.tile * depth_ % (shape.threads() * width_) == 0 &&
                         (!isLast || shapes_.size() == 1);
      if (packs) {
        grid_.compute(
            concat("const bool ", names_("isAligned"), " = ", join(alignment, " && "), ";"));
        add(names_("isAligned"), width_);
      }
      if (!packs || &shape == &shapes_.front())
        add("", 1);
    }
    return all;
  }

  std::string forEachOutput(const Bindings &state, const std::string &code, bool isGuarded) {
    Bindings bindings = grid_.bindOthers({columns_, rows_});
    for (const auto &[axis, position] : {std::pair(rows_, "$firstRow + $rowOf($down)"),
                                         std::pair(columns_, "$firstColumn + $columnOf($across)")})
      bindings.push_back(
          grid_.writer.bind(axis, isGuarded ? names_.fill(position)
                                            : concat(names_("min"), "(", names_.fill(position),
                                                     ", ", grid_.endOf(axis), " - 1)")));
    llvm::append_range(bindings, state);
    return code.empty()
               ? ""
               : unrolled(names_("down"), names_("kOutputs"),
                          unrolled(names_("across"), names_("kOutputs"),
                                   grid_.writer.scope(bindings, code,
                                                      isGuarded ? grid_.isInside({rows_, columns_})
                                                                : "")));
  }

  std::string firstOf(size_t axis) { return names_(axis == rows_ ? "firstRow" : "firstColumn"); }

  /// What stood ahead of a lifted loop, and the exit of blocks that a triangle misses.
  std::string preamble() {
    std::string code;
    if (!nest_.head.empty())
      code = names_.fill(
          "for (int $slot = threadIdx.x; blockIdx.${other} == 0 && $slot < $kTile; $slot += "
          "$kThreads) {\n${head}\n}\n",
          {{"other", rows_ == 0 ? "x" : "y"},
           {"head",
            grid_.writer.scope({grid_.writer.bind(0, concat(firstOf(0), " + ", names_("slot")))},
                               grid_.writer.steps(nest_.head),
                               concat(nest_.axes[0].name, " < ", grid_.endOf(0)))}});
    if (const auto &triangle = nest_.triangle)
      code += concat("if (", firstOf(triangle->high), " + ", names_("kTile"),
                     " <= ", firstOf(triangle->low),
                     triangle->gap == 0 ? "" : concat(" + ", triangle->gap), ") return;\n");
    return code;
  }

  std::string body(const Phases &phases, Pipeline &pipeline) {
    Substitutions substitutions = phases.substitutions();
    for (const Operand &operand : operands_) {
      const size_t axis = variesAlong(operand.touch(), rows_) ? rows_ : columns_;
      operand.replaceWith(
          pipeline.stage(operand, axis, firstOf(axis), run_, width_) +
              names_.fill(axis == rows_ ? "[$rowOf($down)]" : "[$columnOf($across)]"),
          substitutions);
    }
    Bindings state = phases.state();
    state.push_back(pipeline.counter());
    return names_.fill(
        R"(constexpr int $kDepth = ${depth};
constexpr int $kSide = $kTile / $kOutputs;
constexpr int $kThreads = $kSide * $kSide;
// A thread's outputs come in runs, so that it reads the tiles several elements at a time.
constexpr int $kRun = ${run};
const auto $spread = [](int $thread, int $output) { return ($thread + $output / $kRun * $kSide) * $kRun + $output % $kRun; };
const auto $rowOf = [&](int $output) { return $spread(threadIdx.x / $kSide, $output); };
const auto $columnOf = [&](int $output) { return $spread(threadIdx.x % $kSide, $output); };
const int $firstRow = ${firstRow};
const int $firstColumn = ${firstColumn};
${preamble}

${state}
${prologue}

${loop}

${epilogue}
)",
        {{"depth", concat(depth_)},
         {"run", concat(run_)},
         {"firstRow", grid_.firstOf(rows_, 'y', names_("kTile"))},
         {"firstColumn", grid_.firstOf(columns_, 'x', names_("kTile"))},
         {"preamble", preamble()},
         {"state", phases.declarations()},
         {"prologue", forEachOutput({}, phases.prologue(), true)},
         {"loop",
          pipeline.text(forEachOutput(state, grid_.writer.contents(*loop_, substitutions), false))},
         {"epilogue", forEachOutput(phases.state(), phases.epilogue(), true)}});
  }

  GridRewrite &grid_;
  Nest &nest_;
  Names &names_;
  const Loop *loop_ = nullptr;
  size_t rows_ = 0, columns_ = 0;
  std::vector<Operand> operands_;
  /// Largest first.
  std::vector<Shape> shapes_;
  int depth_ = 0, run_ = 0, width_ = 0;
};

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    attemptOnGrid(context, findingIn(context, KernelShape::MatrixProduct), {.liftsOuterLoop = true},
                  [](GridRewrite &grid) { Tiling(grid).run(); });
}

const Registered<Rewriter> rewriter{{
    "tile-shared",
    "",
    "Stages the operands that threads share in shared memory, with several outputs a thread.",
    R"(It applies to any loop that reads one operand which a row of threads shares and another which a column
shares: matrix products in any layout, batched or triangular, distance matrices, min-plus products, convolution layers without padding. The
loop's body, the element types and the code before and after the loop pass through as written. A kernel
with one thread for each row of the result, and a loop over the columns, is tiled too if its iterations are
independent.

The tile is chosen at each launch from the sizes. Operands are loaded one step ahead, and 16 bytes at a
time where the launch finds them aligned.

Beyond what [all second kernels need](../rewrites.md#second-kernels), it refuses where the loop does not count up by one to
the same end in all threads, has a loop inside it, or writes to an address that changes as it runs.)",
    R"(static __global__ void multiply(const float *a, const float *b, float *c, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || column >= n)
    return;
  float sum = 0.0f;
  for (int k = 0; k < n; ++k)
    sum += a[row * n + k] * b[k * n + column];
  c[row * n + column] = sum;
}

void run(const float *a, const float *b, float *c, int n) {
  multiply<<<dim3((n + 15) / 16, (n + 15) / 16), dim3(16, 16)>>>(a, b, c, n);
})",
    1,
    nullptr,
    run,
    {{"tile", "Outputs along each side of a block's tile", {32, 64, 128}},
     {"outputs", "Outputs along each side of a thread's share", {4, 8}},
     {"depth", "Iterations staged at a time", {8, 16, 32}},
     {"width", "Elements in one load, where aligned", {1, 2, 4}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
