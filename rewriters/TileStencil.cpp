#include "rewriters/Grid/Phases.h"
#include "rewriters/Grid/Staging.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr int kThreads = 256;
/// Fully unrolled, a thread's outputs times the window's taps.
constexpr int64_t kMaxUnrolledTaps = 1024;

/// A loop of the window, and the axis that it slides along.
struct Slide {
  const Loop *loop;
  size_t axis;
  /// 1 for `x + dx`, -1 for `x - dx`, and 0 where the counter itself starts from `x`.
  int sign;
};

/// Whether moving the thread and moving the tap back comes to the same value.
bool slides(Nest &nest, const Polynomial &value, const Slide &slide) {
  const Symbol axis = nest.axes[slide.axis].symbol;
  const Polynomial moved = nest.algebra.substitute(value, axis, Polynomial::of(axis) + 1);
  return nest.algebra.isKnown(value) &&
         nest.algebra.substitute(moved, slide.loop->symbol,
                                 Polynomial::of(slide.loop->symbol) - slide.sign) == value;
}

/// One for each loop around the touch, if its address and its conditions slide with all of them.
std::vector<Slide> slidesOf(Nest &nest, const Touch &touch) {
  std::vector<Slide> found;
  for (const Stmt *statement : touch.loops) {
    const Loop &loop = nest.flow.loops.at(statement);
    const size_t before = found.size();
    for (size_t axis = 0; axis < nest.axes.size() && loop.isPlain() && !loop.startsAhead; ++axis)
      for (const int sign : {1, -1, 0}) {
        const Slide slide{&loop, axis, sign};
        const Polynomial origin = loop.begin - Polynomial::of(nest.axes[axis].symbol) * (sign == 0);
        if (found.size() == before && nest.algebra.isUniform(origin) &&
            (sign != 0 || !loop.comparesUnsigned) &&
            nest.algebra.dependsOn(touch.index, loop.symbol) &&
            llvm::none_of(found, [&](const Slide &other) { return other.axis == axis; }) &&
            slides(nest, touch.index, slide) &&
            llvm::all_of(touch.conditions, [&](const Condition &condition) {
              return condition.test &&
                     slides(nest, nest.flow.valueOf(*condition.test)->number, slide);
            }))
          found.push_back(slide);
      }
    if (found.size() == before)
      return {};
  }
  return found;
}

/// The arguments that the windows' sizes rest on, if every launch passes the same constants.
std::map<const VarDecl *, int64_t> radiiOf(const RewriteContext &context) {
  std::map<const VarDecl *, int64_t> radii;
  SourceEditor scratch(context.source);
  Names names(scratch, context.source, context.kernel);
  try {
    Nest nest = recoverNest(context.kernel, context.index, names, {});
    for (const Touch &touch : nest.flow.touches)
      for (const Slide &slide : slidesOf(nest, touch))
        for (const Symbol leaf : nest.algebra.leavesOf(slide.loop->end - slide.loop->begin))
          for (const ArgumentPart &part : context.models.front().launch.call.arguments)
            if (const ParmVarDecl *parameter = context.kernel.getParamDecl(part.parameter);
                parameter->getName() == nest.algebra[leaf].text &&
                part.value.certainty != Certainty::Unknown)
              radii[parameter] = part.value.value;
  } catch (const Refusal &) {
    return {}; // The attempt itself meets the same refusal, and reports it.
  }
  return radii;
}

class HaloTiling {
public:
  explicit HaloTiling(GridRewrite &grid) : grid_(grid), nest_(grid.nest), names_(grid.names) {}

  void run() {
    findWindow();
    grid_.begin();
    std::vector<const Loop *> running;
    for (const Slide &slide : slides_) {
      running.push_back(slide.loop);
      if (slide.loop->comparesUnsigned)
        grid_.require(slide.loop->begin, slide.loop->statement,
                      "the loop compares a negative counter as unsigned");
    }
    const Phases phases(grid_, slides_.front().loop, running, names_.fill("[$kOutputs]"),
                        names_.fill("[$output]"));
    grid_.separateBuffers(!phases.holdsMemory() && grid_.readsComeFirst());
    chooseSizes();
    std::vector<Share> shares;
    for (const Side &side : sides_) {
      shares.push_back({side.axis, side.size});
      grid_.preferSize(side.axis, side.size);
    }
    const std::string code = body(phases);
    grid_.finish({"tiled",
                  "Each block loads its tile and the halo once, and each thread reuses the taps "
                  "for several outputs.",
                  {},
                  concat(kThreads),
                  code},
                 {{"", "", {}, grid_.gridOf(shares), concat(kThreads)}},
                 concat("stage a window of ", taps_, " taps in shared memory, with ", outputs_,
                        " outputs a thread"));
  }

private:
  struct Side {
    size_t axis;
    const Slide *slide;
    /// "X" or "Y".
    std::string letter;
    int size = 0;
  };

  void findWindow() {
    for (const Touch &touch : nest_.flow.touches)
      if (std::vector<Slide> found =
              nest_.flow.isWritten(touch.buffer) ? std::vector<Slide>() : slidesOf(nest_, touch);
          slides_.empty() && !found.empty() && touch.namesElement() &&
          llvm::any_of(nest_.body,
                       [&](const Step &step) { return nest_.loopOf(step) == found.front().loop; }))
        slides_ = std::move(found);
    if (slides_.empty() || slides_.size() > 2 || nest_.triangle)
      grid_.mismatch("no loop slides a window over one or two of the thread's indexes");
    operands_ = operandsOf(nest_, [&](const Touch &touch) {
      return llvm::equal(slidesOf(nest_, touch), slides_, [](const Slide &a, const Slide &b) {
        return a.loop == b.loop && a.axis == b.axis && a.sign == b.sign;
      });
    });
    for (const Slide &slide : slides_) {
      const auto count = nest_.algebra.valueOf(slide.loop->end - slide.loop->begin);
      if (!count || !nest_.algebra.isPrintable(slide.loop->begin) || *count < 2 ||
          *count > kMaxUnrolledTaps)
        grid_.context.refuse(*slide.loop->statement, "the window's size is not a small constant");
      taps_ *= *count;
    }
    const auto slideAlong = [&](size_t axis) {
      const auto found =
          llvm::find_if(slides_, [&](const Slide &slide) { return slide.axis == axis; });
      return found == slides_.end() ? nullptr : &*found;
    };
    const size_t lanes = grid_.contiguousAxis();
    sides_.push_back({lanes, slideAlong(lanes), "X"});
    for (const bool mustSlide : {true, false})
      for (size_t axis = 0; axis < nest_.axes.size(); ++axis)
        if (axis != lanes && sides_.size() < 2 && (slideAlong(axis) || !mustSlide))
          sides_.push_back({axis, slideAlong(axis), "Y"});
    if (llvm::count_if(sides_, [](const Side &side) { return side.slide; }) != std::ssize(slides_))
      grid_.mismatch("the window does not lie along the contiguous dimension");
  }

  void chooseSizes() {
    const RewriteContext &context = grid_.context;
    const int lanes = sides_.size() == 1 ? kThreads : context.parameter("width").value_or(64);
    for (outputs_ = context.parameter("outputs").value_or(
             sides_.size() > 1 && grid_.bytesOf(operands_.front().touch().buffer) <= 4 ? 16 : 8);
         outputs_ >= 1; outputs_ /= 2) {
      sides_.front().size = lanes;
      sides_.back().size = sides_.size() == 1 ? lanes * outputs_ : kThreads / lanes * outputs_;
      int64_t bytes = 0;
      for (const Operand &operand : operands_)
        bytes += grid_.bytesOf(operand.touch().buffer);
      for (const Side &side : sides_)
        bytes *= side.size +
                 (side.slide
                      ? *nest_.algebra.valueOf(side.slide->loop->end - side.slide->loop->begin) - 1
                      : 0);
      if (bytes <= ArchLimits::kDefaultSharedBytes && taps_ * outputs_ <= kMaxUnrolledTaps)
        return;
    }
    context.refuse(*slides_.front().loop->statement,
                   "the window is too large for a tile in shared memory");
  }

  std::string fill(std::string pattern, const Side &side, Names::Arguments arguments = {}) {
    for (size_t at = 0; (at = pattern.find('@', at)) != std::string::npos;)
      pattern.replace(at, 1, side.letter);
    if (const Slide *slide = side.slide) {
      arguments["begin"] = nest_.algebra.print(slide->loop->begin);
      arguments["last"] = nest_.algebra.print(slide->loop->end - 1);
      arguments["counter"] = slide->loop->counter->getNameAsString();
    }
    return names_.fill(pattern, arguments);
  }

  /// The thread's place in the tile, for the current output.
  std::string placeAlong(const Side &side) {
    if (sides_.size() == 1)
      return names_.fill("threadIdx.x + $output * $kThreads");
    return names_.fill(&side == &sides_.front() ? "threadIdx.x % $kTileX"
                                                : "threadIdx.x / $kTileX * $kOutputs + $output");
  }

  Bindings bindOthers() const {
    std::vector<size_t> axes;
    axes.reserve(sides_.size());
    for (const Side &side : sides_)
      axes.push_back(side.axis);
    return grid_.bindOthers(axes);
  }

  Bindings bindOutput() {
    Bindings bindings = bindOthers();
    for (const Side &side : sides_) {
      bindings.push_back({fill("$place@", side), fill("const int $place@ = ${place};\n", side,
                                                      {{"place", placeAlong(side)}})});
      bindings.push_back(grid_.writer.bind(side.axis, fill("$first@ + $place@", side)));
    }
    return bindings;
  }

  /// Each cell is loaded as some thread of the tile would load it, in one of its iterations.
  std::string loadTiles(Substitutions &substitutions) {
    Bindings bindings = bindOthers();
    Bindings cells;
    std::string cell;
    std::string extents;
    std::string tap;
    for (const Side &side : llvm::reverse(sides_)) {
      cells.push_back({fill("$cell@", side), fill("const int $cell@ = $cell@Of($pass);\n", side)});
      bindings.push_back(cells.back());
      bindings.push_back(grid_.writer.bind(
          side.axis,
          fill(side.slide ? "$first@ + $min($cell@, $kTile@ - 1)" : "$first@ + $cell@", side)));
      cell += fill("[$cell@]", side);
      extents += fill("[$kCells@]", side);
      if (!side.slide) {
        tap += fill("[$place@]", side);
        continue;
      }
      const bool ascends = side.slide->sign >= 0;
      bindings.push_back(grid_.writer.bind(
          *side.slide->loop,
          fill(ascends && side.slide->loop->begin == 0 ? "$max($cell@ - ($kTile@ - 1), 0)"
               : ascends ? "${begin} + $max($cell@ - ($kTile@ - 1), 0)"
                         : "${last} - $max($cell@ - ($kTile@ - 1), 0)",
               side)));
      const Polynomial counter = Polynomial::of(side.slide->loop->symbol);
      const std::string offset = nest_.algebra.print(ascends ? counter - side.slide->loop->begin
                                                             : side.slide->loop->end - 1 - counter);
      tap += fill("[$place@ + ${offset}]", side, {{"offset", offset}});
    }
    std::string declarations;
    std::string loads;
    std::string stores;
    for (const Operand &operand : operands_) {
      const Touch &touch = operand.touch();
      grid_.requireStorable(touch);
      Names::Arguments parts = {
          {"type", grid_.writer.elementType(nest_.flow.buffers[touch.buffer])},
          {"tile", grid_.nameFor(touch, "Tile")},
          {"next", grid_.nameFor(touch, "Cells")},
          {"extents", extents},
          {"cell", cell},
          {"value", grid_.writer.text(*touch.node)}};
      declarations += names_.fill(
          "__shared__ ${type} ${tile}${extents};\n${type} ${next}[$kPasses] = {};\n", parts);
      parts["load"] = grid_.writer.reach(
          touch, *slides_.front().loop->statement,
          names_.fill(operand.isCertain() ? "${next}[$pass] = ${value};\n"
                                          : "${next}[$pass] = ${value};\n$isLoaded = true;\n",
                      parts));
      const std::string load = names_.fill(
          operand.isCertain() ? "${load}\n"
                              : "bool $isLoaded = false;\n${load}\n$isComplete &= $isLoaded;\n",
          parts);
      loads += operands_.size() == 1 ? load : concat("{\n", load, "}\n");
      stores += names_.fill("${tile}${cell} = ${next}[$pass];\n", parts);
      operand.replaceWith(parts["tile"] + tap, substitutions);
    }
    const auto forEachCell = [&](const Bindings &known, const std::string &code) {
      const std::string isCell = fill("$cell@ < $kCells@", sides_.back());
      return unrolled(names_("pass"), names_("kPasses"), grid_.writer.scope(known, code, isCell));
    };
    return names_.fill("${cells}\n${declarations}\nbool $isComplete = $isWhole;\n// All loads are "
                       "on their way before the first is needed.\n"
                       "if ($isWhole) {\n${loads}\n${stores}\n}\n",
                       {{"cells", cellsOfThread()},
                        {"declarations", declarations},
                        {"loads", forEachCell(bindings, loads)},
                        {"stores", forEachCell(cells, stores)}});
  }

  /// A thread keeps to one column for as long as it can, and so computes that part of the address
  /// once.
  std::string cellsOfThread() {
    if (sides_.size() == 1)
      return names_.fill(R"(constexpr int $kPasses = ($kCellsX + $kThreads - 1) / $kThreads;
const auto $cellXOf = [](int $pass) { return threadIdx.x % $kThreads + $pass * $kThreads; };
)");
    const std::string lines = "constexpr int $kLines = $kThreads / $kTileX;\n";
    if (!sides_.front().slide)
      return names_.fill(lines + R"(constexpr int $kPasses = ($kCellsY + $kLines - 1) / $kLines;
const auto $cellXOf = [](int) { return threadIdx.x % $kTileX; };
const auto $cellYOf = [](int $pass) { return threadIdx.x / $kTileX % $kLines + $pass * $kLines; };
)");
    return names_.fill(lines + R"(constexpr int $kHalo = $kCellsX - $kTileX;
// A thread loads down its own column, and then its share of the columns beyond the tile.
constexpr int $kColumnPasses = ($kCellsY + $kLines - 1) / $kLines;
constexpr int $kPasses = $kColumnPasses + ($kCellsY * $kHalo + $kThreads - 1) / $kThreads;
const auto $haloCell = [](int $pass) { return threadIdx.x + ($pass - $kColumnPasses) * $kThreads; };
const auto $cellXOf = [&](int $pass) { return $pass < $kColumnPasses ? threadIdx.x % $kTileX : $kTileX + $haloCell($pass) % $kHalo; };
const auto $cellYOf = [&](int $pass) { return $pass < $kColumnPasses ? threadIdx.x / $kTileX % $kLines + $pass * $kLines : $haloCell($pass) / $kHalo; };
)");
  }

  /// In a complete tile, the tests that guard the loads are known to pass.
  void dropConditions(Substitutions &substitutions) const {
    const Writer &writer = grid_.writer;
    for (const Operand &operand : operands_)
      for (const Condition &condition : llvm::reverse(operand.touch().conditions)) {
        const auto *choice = dyn_cast<IfStmt>(condition.owner);
        const Stmt *arm = !choice           ? nullptr
                          : condition.holds ? choice->getThen()
                                            : choice->getElse();
        if (!condition.test->HasSideEffects(grid_.context.index.context(), false) &&
            grid_.attempt.editor.isEditable(condition.test->getSourceRange()))
          substitutions[condition.test] = condition.holds ? "true" : "false";
        if (choice && operands_.size() == 1 && substitutions.contains(condition.test) &&
            grid_.attempt.editor.isEditable(choice->getSourceRange()))
          substitutions[choice] =
              arm ? std::string(trim(writer.statement(*arm, substitutions))) : "";
      }
  }

  std::string body(const Phases &phases) {
    const Writer &writer = grid_.writer;
    std::string constants;
    Strings isWhole;
    std::vector<size_t> axes;
    for (const Side &side : sides_) {
      const Polynomial halo = side.slide ? side.slide->loop->end - side.slide->loop->begin - 1 : 0;
      constants += fill("constexpr int $kTile@ = ${size};\nconstexpr int $kCells@ = "
                        "$kTile@${halo};\nconst int $first@ = ${first};\n",
                        side,
                        {{"size", concat(side.size)},
                         {"halo", halo == 0 ? "" : " + " + asOperand(nest_.algebra.print(halo))},
                         {"first", grid_.firstOf(side.axis, &side == &sides_.front() ? 'x' : 'y',
                                                 fill("$kTile@", side))}});
      isWhole.push_back(
          fill("$first@ + $kTile@ <= ${end}", side, {{"end", grid_.endOf(side.axis)}}));
      axes.push_back(side.axis);
    }
    Substitutions substitutions = phases.substitutions();
    const std::string loads = loadTiles(substitutions);
    dropConditions(substitutions);
    std::string window;
    for (const Slide &slide : llvm::reverse(slides_)) {
      const Stmt &loop = *slide.loop->statement;
      const bool hasPragma =
          isa<AttributedStmt>(grid_.context.parentOf(loop)) && &slide != &slides_.front();
      window = concat(hasPragma ? "" : "#pragma unroll\n", writer.statement(loop, substitutions));
      if (&slide != &slides_.front() && !hasPragma &&
          grid_.attempt.editor.isEditable(loop.getSourceRange()))
        substitutions[&loop] = "\n" + window;
    }
    Bindings withState = bindOutput();
    llvm::append_range(withState, phases.state());
    const auto forEachOutput = [&](const Bindings &bindings, const std::string &code) {
      return code.empty()
                 ? ""
                 : unrolled(names_("output"), names_("kOutputs"), writer.scope(bindings, code));
    };
    return names_.fill(
        R"(constexpr int $kThreads = ${threads};
constexpr int $kOutputs = ${outputs};
${constants}
const bool $isWhole = ${isWhole};
${loads}

// A tile at an edge does as the original does.
if (!__syncthreads_and($isComplete)) {
#pragma unroll 1
for (int $output = 0; $output < $kOutputs; ++$output) {
${plain}
}
return;
}

${state}
${prologue}
${window}
${epilogue}
)",
        {{"threads", concat(kThreads)},
         {"outputs", concat(outputs_)},
         {"constants", constants},
         {"isWhole", join(isWhole, " && ")},
         {"loads", loads},
         {"plain", writer.scope(bindOutput(), writer.steps(nest_.body), grid_.isInside(axes))},
         {"state", phases.declarations()},
         {"prologue", forEachOutput(bindOutput(), phases.prologue())},
         {"window", forEachOutput(withState, window)},
         {"epilogue", forEachOutput(withState, phases.epilogue())}});
  }

  GridRewrite &grid_;
  Nest &nest_;
  Names &names_;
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
    attemptOnGrid(context, findingIn(context, KernelShape::Stencil),
                  {.fixedParameters = radiiOf(context)},
                  [](GridRewrite &grid) { HaloTiling(grid).run(); });
}

const Registered<Rewriter> rewriter{{
    "tile-stencil",
    "",
    "Stages a sliding window's input in a tile with a halo, with several outputs a thread.",
    R"(It applies where one or two loops slide a window over the thread's indexes: the address, and every test on the way
to the load, depend only on sums such as `x + dx`. That covers clamped, wrapped, mirrored and zero-padded borders, with any
operation on the taps. Tiles that reach past the data, or where a test fails, run the original code.

The window's size must be a constant. If it is an argument for which the host code shows a value, the new kernel is made for that
value, and the launch tests for it. Taps that are written out one by one are for [`coarsen`](coarsen.md). See also what
[all second kernels need](../rewrites.md#second-kernels).)",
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
     {"outputs", "Outputs of one thread, at most", {1, 2, 4, 8, 16}}},
    loopsOverMemory,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::grid
