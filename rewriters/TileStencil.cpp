#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Jam.h"
#include "Transform/Loops.h"
#include "Transform/Operands.h"
#include "Transform/Promote.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
/// Fully unrolled, a thread's outputs times the window's taps.
constexpr int64_t kMaxUnrolledTaps = 1024;

/// A loop of the window, and the axis that it slides along.
struct Slide {
  const LoopFacts *loop;
  size_t axis;
  /// 1 for `x + dx`, -1 for `x - dx`, and 0 where the counter itself starts from `x`.
  int sign;

  bool operator==(const Slide &) const = default;
};

/// Whether moving the thread and moving the tap back comes to the same value.
bool slides(Nest &nest, const Polynomial &value, const Slide &slide) {
  Algebra &algebra = nest.algebra;
  const Axis &axis = nest.axes[slide.axis];
  const Polynomial moved = algebra.substitute(value, axis.symbol, axis.position() + 1);
  return algebra.isKnown(value) &&
         algebra.substitute(moved, slide.loop->symbol,
                            Polynomial::of(slide.loop->symbol) - slide.sign) == value;
}

/// One for each loop around the access, if its address and its conditions slide with all of them.
std::vector<Slide> slidesOf(Nest &nest, const MemoryAccess &access) {
  // Where a sum wraps around, it does so for every thread and tap that have that sum.
  Polynomials values = access.needs;
  values.push_back(access.offset);
  for (const Condition &condition : access.conditions) {
    const Number *test = nest.execution.numberOf(condition.test);
    if (!test || !isPure(condition.test))
      return {};
    addAll(values, test->needs);
    values.push_back(test->value);
  }
  std::vector<Slide> found;
  for (const LoopFacts *loop : access.loops) {
    llvm::erase_if(values,
                   [&](const Polynomial &value) { return llvm::is_contained(loop->needs, value); });
    const size_t before = found.size();
    for (size_t axis = 0; axis < nest.axes.size() && loop->countsUpByOne(); ++axis)
      for (const int sign : {1, -1, 0}) {
        const Slide slide{loop, axis, sign};
        if (found.size() == before &&
            nest.algebra.isUniform(loop->begin - nest.axes[axis].position() * (sign == 0)) &&
            nest.algebra.dependsOn(access.offset, loop->symbol) &&
            llvm::none_of(found, [&](const Slide &other) { return other.axis == axis; }) &&
            llvm::all_of(values,
                         [&](const Polynomial &value) { return slides(nest, value, slide); }))
          found.push_back(slide);
      }
    if (found.size() == before)
      return {};
  }
  return found;
}

/// The body for the constants that the host code passes for the windows' sizes.
Ref withKnownRadii(Specialisation &copy) {
  Specialisation trial(copy.context, copy.attempt);
  Nest nest(trial.launch, trial.body, {});
  std::map<Var, int64_t> radii;
  for (const MemoryAccess &access : nest.execution.accesses)
    for (const Slide &slide : slidesOf(nest, access))
      for (const Symbol leaf : nest.algebra.leavesOf(slide.loop->end - slide.loop->begin))
        for (const ArgumentPart &part : copy.context.models.front().launch.call.arguments)
          if (const Var &parameter = copy.original.parameters[part.parameter];
              parameter == nest.algebra[leaf].variable && parameter->type->isInteger() &&
              part.value.certainty != Certainty::Unknown)
            radii[parameter] = part.value.value;
  Ref body = copy.body;
  for (const Var &parameter : copy.original.parameters)
    if (radii.contains(parameter))
      body = specialise(copy.launch, body, parameter, radii[parameter]);
  return body;
}

class HaloTiling {
public:
  explicit HaloTiling(Specialisation &copy)
      : copy_(copy), nest_(copy.launch, withKnownRadii(copy), {}) {}

  void run() {
    findWindow();
    requireIndependence(nest_);
    std::set<Var> running;
    for (const Slide &slide : slides_) {
      running.insert(slide.loop->counter);
      requireOwnCounter(*slide.loop);
      if (!copy_.launch.tryToRequire(slide.loop->needs))
        refuse(slide.loop->node, "the loop compares a negative counter as unsigned");
    }
    const bool readsFirst = readsComeFirst(nest_);
    const bool holdsMemory = promoteToRegisters(nest_, {slides_.front().loop->node}, running);
    separateBuffers(nest_, readsFirst && !holdsMemory ? Separation::Expected : Separation::Needed);
    findWindow();
    chooseSizes();
    std::vector<Share> shares;
    for (const Side &side : sides_) {
      shares.push_back({side.axis, side.size});
      nest_.preferSize(side.axis, side.size);
    }
    copy_.finish({"tiled",
                  "Each block loads its tile and the halo once, and each thread reuses the taps "
                  "for several outputs.",
                  body(),
                  {kThreads},
                  {{.grid = nest_.gridOf(shares), .block = {kThreads}}}},
                 concat("stage a window of ", taps_, " taps in shared memory, with ", outputs_,
                        " outputs per thread"));
  }

private:
  struct Side {
    size_t axis;
    const Slide *slide;
    /// "X" or "Y".
    std::string letter;
    int size = 0;
    /// In the new kernel: its length without the halo and with it, and the block's first value.
    Ref tile, cells, first;
    /// Within the tile: of an output, and of a cell that is being loaded.
    Var place, cell;
  };

  void findWindow() {
    slides_.clear();
    sides_.clear();
    taps_ = 1;
    for (const MemoryAccess &access : nest_.execution.accesses)
      if (slides_.empty() && !access.loops.empty() && isReplaceable(nest_, access) &&
          !nest_.execution.isWritten(access.buffer) &&
          llvm::is_contained(countedLoopsOf(nest_), access.loops.front()))
        slides_ = slidesOf(nest_, access);
    if (slides_.empty() || slides_.size() > 2 || nest_.triangle)
      lacksLoop(nest_, "no loop slides a window over one or two of the thread's indexes");
    operands_ = operandsOf(
        nest_, [&](const MemoryAccess &access) { return slidesOf(nest_, access) == slides_; });
    for (const Slide &slide : slides_) {
      const auto count = nest_.algebra.valueOf(slide.loop->end - slide.loop->begin);
      if (!count || !nest_.algebra.formOf(slide.loop->begin) || *count < 2 ||
          *count > kMaxUnrolledTaps)
        refuse(slide.loop->node, "the window's size is not a small constant");
      taps_ *= *count;
    }
    const auto slideAlong = [&](size_t axis) {
      const auto found =
          llvm::find_if(slides_, [&](const Slide &slide) { return slide.axis == axis; });
      return found == slides_.end() ? nullptr : &*found;
    };
    const size_t lanes = nest_.contiguousAxis();
    sides_.push_back({lanes, slideAlong(lanes), "X"});
    for (const bool mustSlide : {true, false})
      for (size_t axis = 0; axis < nest_.axes.size(); ++axis)
        if (axis != lanes && sides_.size() < 2 && (slideAlong(axis) || !mustSlide))
          sides_.push_back({axis, slideAlong(axis), "Y"});
    if (llvm::count_if(sides_, [](const Side &side) { return side.slide; }) != std::ssize(slides_))
      copy_.launch.mismatch("the window does not lie along the contiguous dimension");
  }

  static Polynomial haloOf(const Side &side) {
    return side.slide ? side.slide->loop->end - side.slide->loop->begin - 1 : 0;
  }

  void chooseSizes() {
    const RewriteContext &context = copy_.context;
    const int lanes = sides_.size() == 1 ? kThreads : context.parameter("width").value_or(64);
    for (outputs_ = context.parameter("outputs").value_or(
             sides_.size() > 1 && operands_.front().type()->mostBytes <= 4 ? 16 : 8);
         outputs_ >= 1; outputs_ /= 2) {
      sides_.front().size = lanes;
      sides_.back().size = sides_.size() == 1 ? lanes * outputs_ : kThreads / lanes * outputs_;
      int64_t bytes = 0;
      for (const Operand &operand : operands_)
        bytes += operand.type()->mostBytes;
      for (const Side &side : sides_)
        bytes *= side.size + *nest_.algebra.valueOf(haloOf(side));
      if (bytes <= kMaxSharedBytes && taps_ * outputs_ <= kMaxUnrolledTaps)
        return;
    }
    refuse(slides_.front().loop->node, "the window is too large for a tile in shared memory");
  }

  /// The cells that a thread loads in a pass, and how many passes there are. It keeps to one column
  /// for as long as it can, and so computes that part of the address once.
  std::pair<Positions, Ref> cellsOfThread(Code &code, const Ref &threads, const Ref &pass) const {
    const Side &x = sides_.front();
    const Side &y = sides_.back();
    const Ref thread = threadIndex();
    if (sides_.size() == 1)
      return {{{x.cell, thread % threads + pass * threads}},
              code.constant("kPasses", divideUp(x.cells, threads))};
    const Ref lines = code.constant("kLines", threads / x.tile);
    const Ref column = thread % x.tile;
    const Ref row = thread / x.tile % lines + pass * lines;
    if (!x.slide)
      return {{{x.cell, column}, {y.cell, row}},
              code.constant("kPasses", divideUp(y.cells, lines))};
    const Ref halo = code.constant("kHalo", x.cells - x.tile);
    code.comment(
        "A thread loads down its own column, and then its share of the columns beyond the tile.");
    const Ref own = code.constant("kColumnPasses", divideUp(y.cells, lines));
    const Ref beyond = thread + (pass - own) * threads;
    return {{{x.cell, select(less(pass, own), column, x.tile + beyond % halo)},
             {y.cell, select(less(pass, own), row, beyond / halo)}},
            code.constant("kPasses", own + divideUp(y.cells * halo, threads))};
  }

  /// Each cell is loaded as some thread of the tile would load it, in one of its iterations.
  /// Returns whether this thread has loaded all of its own.
  Var loadTiles(Code &code, const Ref &threads, const Ref &isWhole, Replacements &replacements) {
    const Var pass = newVariable("pass", intType());
    const auto [cells, passes] = cellsOfThread(code, threads, pass);
    Positions loader, counters;
    for (const Side &side : sides_) {
      loader.emplace_back(nest_.axes[side.axis].variable,
                          side.first +
                              (side.slide ? minimum(side.cell, side.tile - 1) : side.cell));
      if (const LoopFacts *loop = side.slide ? side.slide->loop : nullptr) {
        const Ref beyond = maximum(side.cell - (side.tile - 1), 0);
        counters.emplace_back(loop->counter, side.slide->sign >= 0
                                                 ? nest_.inKernel(loop->begin) + beyond
                                                 : nest_.inKernel(loop->end - 1) - beyond);
      }
    }
    llvm::append_range(loader, counters);
    const Var isComplete = code.variable("isComplete", boolType(), isWhole);
    const Addressing addressing(nest_);
    Code loads, stores;
    for (const Operand &operand : operands_) {
      const MemoryAccess &access = operand.access();
      Type type = operand.type();
      for (const Side &side : sides_)
        type = arrayOf(type, valueOf(side.cells));
      Ref cell = code.shared(nameFor(nest_, access, "Tile"), type);
      Ref tap = cell;
      for (const Side &side : llvm::reverse(sides_)) {
        const LoopFacts *loop = side.slide ? side.slide->loop : nullptr;
        const Polynomial counter = loop ? Polynomial::of(loop->symbol) : 0;
        cell = cell[side.cell];
        tap = tap[side.place + nest_.inKernel(!loop                   ? 0
                                              : side.slide->sign >= 0 ? counter - loop->begin
                                                                      : loop->end - 1 - counter)];
      }
      const Type held = arrayOf(operand.type(), valueOf(passes));
      const Ref next =
          Ref(code.variable(nameFor(nest_, access, "Cells"), held, zeroOf(held)))[pass];
      const Ref load = assign(next, addressing.placeOf(access));
      if (operand.isCertain()) {
        loads.add(load);
      } else {
        const Var isLoaded = loads.variable("isLoaded", boolType(), boolean(false));
        loads.add(addressing.guarded(access, scope({load, assign(isLoaded, boolean(true))})));
        loads.add(assign(isComplete, isLoaded, "&="));
      }
      stores.add(assign(cell, next));
      operand.replaceWith(tap, replacements);
      // In a complete tile, the tests that guard the loads are known to pass.
      for (const Condition &condition : access.conditions)
        replacements[condition.test.get()] = boolean(condition.holds);
    }
    const auto forEachCell = [&](const Ref &work) {
      return unrolledLoop(
          pass, passes,
          Nest::at(cells, ifThen(less(sides_.back().cell, sides_.back().cells), work)));
    };
    code.comment("All loads are issued before the first is used.");
    code.add(ifThen(isWhole, scope({forEachCell(addressing.at(loader, loads.block())),
                                    forEachCell(stores.block())})));
    return isComplete;
  }

  Ref body() {
    Code code;
    const Ref threads = code.constant("kThreads", kThreads);
    const Ref outputs = code.constant("kOutputs", outputs_);
    const Var output = newVariable("output", intType());
    code.addAll(scope(nest_.preamble));
    std::vector<size_t> axes;
    Refs tests;
    Positions own, indexes;
    for (Side &side : sides_) {
      const bool isFirst = &side == &sides_.front();
      const Var &index = nest_.axes[side.axis].variable;
      side.tile = code.constant("kTile" + side.letter, side.size);
      side.cells = code.constant("kCells" + side.letter, side.tile + nest_.inKernel(haloOf(side)));
      side.first = code.let("first" + side.letter, nest_.firstOf(side.axis, !isFirst, side.tile));
      side.place = newVariable("place" + side.letter, withConst(intType()));
      side.cell = newVariable("cell" + side.letter, withConst(intType()));
      const Ref &across = sides_.front().tile;
      own.emplace_back(side.place, sides_.size() == 1 ? threadIndex() + output * threads
                                   : isFirst          ? threadIndex() % across
                                                      : threadIndex() / across * outputs + output);
      own.emplace_back(index, side.first + side.place);
      indexes.emplace_back(index, index);
      tests.push_back(atMost(side.first + side.tile, nest_.endOf(side.axis)));
      axes.push_back(side.axis);
    }
    code.addAll(Nest::at(nest_.othersThan(axes), nullptr));
    Replacements replacements;
    const Var isComplete =
        loadTiles(code, threads, code.let("isWhole", allOf(tests), boolType()), replacements);
    const Ref plain =
        forLoop(output, 0, outputs, 1,
                Nest::at(own, ifThen(nest_.isInside(indexes), withOwnReturns(nest_.body))));
    code.comment("Tiles at an edge run the original code.");
    code.add(ifThen(unary("!", libraryCall(Kind::Barrier, "__syncthreads_and", intType(),
                                           {convert(isComplete, intType())})),
                    scope({withUnroll(plain, "1"), jump(Kind::Return)})));
    const auto slides = [&](const Ref &node) {
      return node->is(Kind::Loop) && llvm::any_of(slides_, [&](const Slide &slide) {
               return uses(node->operand(kLoopStep), slide.loop->counter);
             });
    };
    const Ref tiled = rewriteUp(replace(nest_.body, replacements), [&](const Ref &node) {
      return slides(node) && node->unroll != "" ? withUnroll(node, "") : node;
    });
    // The compiler cannot move an output's load ahead of the last one's store, and would wait.
    if (llvm::any_of(nest_.execution.accesses, [&](const MemoryAccess &access) {
          return access.reads && nest_.execution.isWritten(access.buffer);
        })) {
      const Var counter = newVariable("each", intType());
      code.addAll(jam(Nest::at(own, tiled), {{counter, outputs, output, counter}}, nest_.algebra,
                      {slides}));
    } else {
      code.add(unrolledLoop(output, outputs, Nest::at(own, withOwnReturns(tiled))));
    }
    return code.block();
  }

  Specialisation &copy_;
  Nest nest_;
  /// Outermost first.
  std::vector<Slide> slides_;
  /// The one along the lanes first.
  std::vector<Side> sides_;
  std::vector<Operand> operands_;
  int64_t taps_ = 1;
  int outputs_ = 0;
};

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, loopsOverMemory))
    specialise(context, findingIn(context, KernelShape::Stencil),
               [](Specialisation &copy) { HaloTiling(copy).run(); });
}

const Registered<Rewriter> rewriter{{
    "tile-stencil",
    "",
    "Loads a sliding window's input into a tile with a halo, and computes several outputs per "
    "thread.",
    R"(It applies if one or two loops slide a window over the thread's indexes. The address, and every
condition that guards the load, may depend only on sums such as `x + dx`. That covers clamped,
wrapped, mirrored and zero-padded borders, with any operation on the taps. Tiles that reach past
the data, or in which a condition fails, run the original code.

The window's size must be a constant. If it is an argument whose value the host code shows, the
new kernel is made for that value, and the launcher checks it. For taps that are written out one
by one, use [`coarsen`](coarsen.md). It has the [requirements of all generated
kernels](../rewrites.md#generated-kernels).)",
    R"(static __global__ void dilate(const float *in, float *out, int width, int height) {
  int x = blockIdx.x * blockDim.x + threadIdx.x;
  int y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x >= width || y >= height)
    return;
  float largest = 0.0f;
  for (int dy = -2; dy <= 2; ++dy)
    for (int dx = -2; dx <= 2; ++dx)
      largest = fmaxf(largest, in[min(max(y + dy, 0), height - 1) * width + min(max(x + dx, 0), width - 1)]);
  out[y * width + x] = largest;
}

void run(const float *in, float *out, int width, int height) {
  dilate<<<dim3((width + 31) / 32, (height + 7) / 8), dim3(32, 8)>>>(in, out, width, height);
})",
    2,
    nullptr,
    run,
    {{"width", "Outputs across a tile of two dimensions", {32, 64, 128}},
     {"outputs", "Maximum outputs per thread", {1, 2, 4, 8, 16}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
