#include "Core/MathFunctions.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "Transform/Definitions.h"
#include "Transform/Expressions.h"
#include "Transform/Jam.h"
#include "Transform/Loops.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

/// For loops whose length only the launch knows.
constexpr int64_t kDefaultEntries = 1024;
/// More would leave room for too few blocks.
constexpr int64_t kMaxTableBytes = 16 * 1024;

using Loops = std::vector<const LoopFacts *>;

bool isSlow(const Ref &node) {
  return (node->is(Kind::Intrinsic) && !slowMathFunction(node->identity).empty()) ||
         (node->is(Kind::Binary, "/") && node->type->isFloat());
}

std::set<Var> countersOf(const Execution &execution) {
  std::set<Var> counters;
  for (const auto &loop : execution.loops)
    if (loop->countsUpByOne())
      counters.insert(loop->counter);
  return counters;
}

class Tabulation {
public:
  Tabulation(Specialisation &copy, const Ref &body, int64_t entries)
      : launch_(copy.launch), algebra_(launch_.algebra), body_(body), entries_(entries),
        execution_(execute(body, algebra_)), counters_(countersOf(execution_)),
        definitions_(body, execution_, false, counters_) {
    search(body, {});
  }

  size_t count() const { return tables_.size(); }
  int64_t bytes() const { return bytes_; }

  Ref replaced() {
    if (!launch_.tryToRequire(needs_))
      launch_.mismatch("the loop is too long for a table");
    Code prologue;
    Replacements replacements;
    prologue.comment("These values are the same in all threads, so the block computes them once.");
    for (const Table &table : tables_) {
      const Ref &value = table.uses.front();
      const Ref array = prologue.shared(
          "table", arrayOf(withConst(value->type, false), constant(capacityOf(table.loops))));
      const Var slot = newVariable("slot", intType());
      Positions positions;
      Ref rest = slot, own = 0;
      for (const LoopFacts *loop : llvm::reverse(table.loops)) {
        const Ref offset = loop == table.loops.front() ? rest : rest % lengthOf(*loop);
        positions.emplace_back(loop->counter, algebra_.formOf(loop->begin) + offset);
        rest = rest / lengthOf(*loop);
      }
      for (const LoopFacts *loop : table.loops)
        own = (loop == table.loops.front() ? own : own * lengthOf(*loop)) +
              (convert(loop->counter, intType()) - algebra_.formOf(loop->begin));
      prologue.add(
          duplicate(forLoop(slot, threadRank(), algebra_.formOf(sizeOf(table.loops)), blockSize(),
                            Nest::at(positions, definitions_.around(assign(array[slot], value))))));
      for (const Ref &use : table.uses)
        replacements[use.get()] = valueOf(array[own]);
    }
    prologue.add(barrier());
    return withPrologue(replace(body_, replacements), prologue);
  }

private:
  struct Table {
    /// Those whose counters it depends on, the outermost first.
    Loops loops;
    Refs uses;
  };

  Ref lengthOf(const LoopFacts &loop) const { return algebra_.formOf(loop.end - loop.begin); }
  static Polynomial sizeOf(const Loops &loops) {
    Polynomial size = 1;
    for (const LoopFacts *loop : loops)
      size = size * (loop->end - loop->begin);
    return size;
  }
  int64_t capacityOf(const Loops &loops) const {
    return algebra_.valueOf(sizeOf(loops)).value_or(entries_);
  }

  void search(const Ref &node, Loops around) {
    if (!node || isSealed(node) || add(node, around))
      return;
    for (const auto [position, operand] : llvm::enumerate(node->operands)) {
      const LoopFacts *loop = position == kLoopBody ? execution_.loopOf(node) : nullptr;
      if (loop && isUniform(*loop))
        around.push_back(loop);
      search(operand, around);
    }
  }

  bool isUniform(const LoopFacts &loop) const {
    const auto isOnHost = [&](const Polynomial &value) { return algebra_.isOnHost(value); };
    return loop.countsUpByOne() && isOnHost(loop.begin) && isOnHost(loop.end) &&
           llvm::all_of(loop.needs, isOnHost) &&
           (!execution_.changed.contains(loop.counter) || !isAddressTaken(body_, loop.counter));
  }

  /// The loops that the value depends on, if it depends on nothing else that differs.
  Loops loopsOf(const Ref &value, const Loops &around) const {
    const Ref whole = definitions_.around(evaluate(value));
    const auto mayDiffer = [](const Ref &node) {
      // An iteration that would have skipped it must not divide by zero.
      const bool mayFault = node->is(Kind::Binary) && isOneOf(node->name, {"/", "%"}) &&
                            node->type->isInteger() &&
                            constantOf(node->operand(1)).value_or(0) <= 0;
      return mayFault || node->is(Kind::Coordinate) || node->is(Kind::Loop) ||
             node->is(Kind::Element) || (node->is(Kind::Let) && node->variable->isReference);
    };
    if (!definitions_.canRepeat(value) || !findReachable(whole, isSlow) ||
        findReachable(whole, mayDiffer))
      return {};
    const std::vector<Var> inputs = freeVariablesOf(whole);
    Loops loops;
    llvm::copy_if(around, std::back_inserter(loops),
                  [&](const LoopFacts *loop) { return llvm::is_contained(inputs, loop->counter); });
    const auto isFixed = [&](const Var &input) {
      return llvm::is_contained(llvm::map_range(loops, std::mem_fn(&LoopFacts::counter)), input) ||
             (input->storage != Storage::Local && !counters_.contains(input) &&
              (input->storage == Storage::Parameter || input->storage >= Storage::Launch ||
               input->value));
    };
    // The compiler unrolls a short loop, and folds what then depends on constants alone.
    constexpr int64_t kUnrolled = 16;
    const bool folds = inputs.size() == loops.size() && capacityOf(loops) <= kUnrolled;
    return llvm::all_of(inputs, isFixed) && !folds ? loops : Loops();
  }

  bool add(const Ref &value, const Loops &around) {
    // A product is left to fuse with the sum that it is part of, and so to round as before.
    if (around.empty() || !value->type->isFloat() || value->type->spelling.empty() ||
        value->is(Kind::Binary, "*") || value->is(Kind::Unary) || value->is(Kind::Convert) ||
        value->isPlace() || !findReachable(value, isSlow))
      return false;
    const Loops loops = loopsOf(value, around);
    if (loops.empty())
      return false;
    for (Table &table : tables_)
      if (table.loops == loops && isSameCode(table.uses.front(), value)) {
        table.uses.push_back(value);
        return true;
      }
    const int64_t size = capacityOf(loops) * value->type->mostBytes;
    if (size <= 0 || bytes_ + size > kMaxTableBytes)
      return false;
    bytes_ += llvm::alignTo(size, 16);
    tables_.push_back({loops, {value}});
    for (const LoopFacts *loop : loops) {
      addAll(needs_, loop->needs);
      addAll(needs_,
             {loop->end - loop->begin - 1, kLargestIndex - loop->end, loop->begin + kLargestIndex});
    }
    addAll(needs_, {capacityOf(loops) - sizeOf(loops)});
    return true;
  }

  ir::Launch &launch_;
  Algebra &algebra_;
  const Ref body_;
  const int64_t entries_;
  const Execution execution_;
  const std::set<Var> counters_;
  const Definitions definitions_;
  std::vector<Table> tables_;
  Polynomials needs_;
  int64_t bytes_ = 0;
};

std::string refine(Specialisation &copy, const RewriteContext &own, SpecialisedKernel &kernel) {
  ir::Launch &launch = copy.launch;
  Tabulation tabulation(copy, kernel.body, own.parameter("entries").value_or(kDefaultEntries));
  if (tabulation.count() == 0)
    launch.mismatch("no loop computes something slow that is the same in all threads");
  if (findEffect(kernel.body, kHasShared) ||
      sharedBytesOf(kernel.body) + tabulation.bytes() > kMaxSharedBytes ||
      (launch.keepsSharedBytes && launch.sharedBytes > 0 &&
       launch.sharedBytes < tabulation.bytes()))
    launch.mismatch("the tables may not fit in shared memory");
  kernel.body = tabulation.replaced();
  if (launch.keepsSharedBytes && launch.sharedBytes > 0)
    launch.sharedBytes -= tabulation.bytes();
  return concat("compute ", counted(tabulation.count(), "table"), " once for each block");
}

void run(RewriteContext &context) {
  refineAlone(context, "tabulated",
              "Values that all threads would compute come from a table in shared memory.");
}

const Registered<Rewriter> rewriter{{
    "tabulate",
    "cuda-repeated-work",
    "Computes a table once per block for values that every thread computes in each iteration of a "
    "loop.",
    R"(It applies to powers, exponentials, roots, divisions and the like that depend only on kernel
arguments and loop counters, such as a filter's weights. The block fills a table in shared
memory, and the loop reads it. The loops must count up by one, between bounds that the launcher
can compute. If they are longer than the table, the original runs.

It can be [combined](../rewrites.md#combining-rewrites) with other rewrites.)",
    R"(static __global__ void discount(float *values, float rate, int years) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float value = values[i];
  for (int year = 1; year <= years; ++year)
    value = value * value / (1 + powf(rate, year));
  values[i] = value;
}

void run(float *values, int blocks, int years) { discount<<<blocks, 256>>>(values, 0.9f, years); })",
    52,
    nullptr,
    run,
    {{"entries", "Size of a table, if the loop's trip count is not known", {256, 1024, 4096}}},
    [](const KernelModel &model) {
      return model.launch.isSeen() && model.countOf(SlowOperation::Kind::Function, true) > 0;
    },
    Rewriter::AddsKernel,
    refine,
}};

} // namespace
} // namespace cuperf::ir
