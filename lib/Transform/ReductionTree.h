#pragma once

#include "Analysis/Uniformity.h"
#include "IR/Build.h"
#include "Transform/ThreadArithmetic.h"

#include <functional>

namespace cuperf::ir {

/// `__syncthreads();`, or the same through cooperative groups.
bool isPlainBarrier(const Ref &statement);
/// The loops with a barrier that update one element of an array from another.
Refs possibleTreesIn(const Ref &body);
/// Something in the code whose result the compiler may fuse with a sum, unless memory or a shuffle
/// lies between them; or null.
Ref productIn(const Ref &code);

/// A loop in which a block combines the elements of arrays, pair by pair, down to the first. Its
/// index arithmetic is run for every thread, so the spelling does not matter. The step that
/// combines two elements is proven to do nothing else, and is kept as it is.
class ReductionTree {
public:
  struct Array {
    /// What the last subscript is applied to.
    Ref base;
    std::string name;
    /// That of an element in a register.
    Type type;
    /// The variable that holds it, or the parameter that points to it, if that is known.
    Var storage;
    /// Where it starts.
    MemoryAccess first;
    /// It is known to have all elements of the tree, even those that the step passes over.
    bool isWhole = false;
  };
  /// The step and the shuffles as lambdas.
  struct Operations {
    /// From a pair of operands for each array, the position of the first, and the distance to the
    /// second.
    std::function<Ref(Refs operands, const Ref &position, const Ref &distance)> combine;
    std::function<Ref(size_t array, const Ref &value, const Ref &lane)> shuffle;
  };

  /// Throws Refusal.
  ReductionTree(const TreeSite &site, Ref candidate);

  Operations declareOperations(Code &code, const std::string &shuffleName) const;
  /// Whether the integer is known, and passes the test for each thread's place in its tree.
  bool holdsForThreads(const Ref &integer, const Ref &at,
                       const std::function<bool(int64_t value, int64_t rank)> &test);
  /// A thread's place in its tree.
  Ref rank() const;
  bool isFixed() const { return cases.size() == 1; }
  /// The number of arrays, if it is an element of none.
  size_t arrayOf(const Ref &element) const;
  bool areApart(const Array &array, const MemoryAccess &other) const;

  // What the code around it needs.
  /// Whether nothing touches memory between a barrier and the loop.
  bool followsBarrier() const;
  /// Whether all that follows is done by the first thread alone.
  bool endsWithFirstThread();
  /// Whether any element but the first may be read later.
  bool needsPartialResults();

  const TreeSite &site;
  const Ref loop;
  std::optional<Uniformity> uniformity;
  std::vector<Array> arrays;
  /// The step runs where the index arithmetic says so, and these hold too.
  Refs conditions, step;
  /// The subscripts in those.
  Refs elements;
  /// Each `threadIdx.y` has a tree of its own, in its row of the arrays.
  bool worksOnRows = false;

  /// It pairs neighbours first, rather than the two halves.
  bool ascends = false;
  /// Those that it was run for: one block, or every row of threads that is a power of two and at
  /// least a warp. Their `arguments` hold the values of all inputs.
  std::vector<TreeSite::Guess> cases;
  /// They hold in those cases only, given a block that is a row or, if it `isFixed`, that one
  /// block.
  Refs tests;
  /// The number of elements, and that number in the last case.
  Ref size;
  int64_t largest = 0;

  /// The step can run on values that the tree never combines, whose results are dropped.
  bool isHarmless = true;
  /// Something other than the elements that decides whether it touches them; or null.
  Ref outsideCondition;
  /// A product in the step; and the same if the step also adds, so that it may round differently.
  Ref product;
  std::optional<Remark> regrouped;
  /// A variable in which each thread keeps a copy of its own element, or null.
  Var copyOfOwn;

private:
  /// What an integer equals whenever the step runs.
  enum Role : unsigned { Own = 1, Partner = 2, Distance = 4 };
  /// A subscript, or another integer of the step that differs between threads or levels.
  struct Watched {
    Ref node, formula;
    /// Those that it may have.
    unsigned roles = Own | Partner | Distance;
    /// The node is `summand` plus something that the whole block shares, as defined `at` there.
    Ref summand, at;
  };
  /// What the loop does in one block.
  struct Shape {
    bool ascends = false;
    int64_t size = 0;
    std::vector<unsigned> roles;
  };

  // ReductionTree.cpp
  void split();
  void splitStep(Refs statements);
  void collectElements();
  std::optional<Shape> run(const TreeSite::Guess &guess) const;
  void findSize();
  bool scale(TreeSite::Guess guess, const std::set<Var> &following, int64_t maxPerThread);
  bool fix(const TreeSite::Guess &guess);
  void accept(std::vector<TreeSite::Guess> tried, const Shape &shape,
              const std::set<Var> &following);

  // TreeStep.cpp

  void findCopyOfOwn();
  void execute();
  void requireCommonBase(const Array &array);
  void inspectStep();
  void watch(const Ref &use);
  void requireRoles();
  /// The conditions and the step, with a variable for each element.
  Ref stepOn(const std::function<Var(size_t element)> &variableOf) const;

  // TreeSurroundings.cpp
  Refs statementsBefore() const;
  bool repeats() const;
  bool isFilled(const Array &array);

  ThreadArithmetic arithmetic_;
  /// The formulas of the loop. The step runs if those of `guards_` hold that are marked as tests.
  Refs start_, after_;
  Ref continues_;
  std::vector<std::pair<Ref, bool>> guards_;
  /// The elements' subscripts come first. The last is the thread's rank.
  std::vector<Watched> watched_;
  /// The last store of the own element ahead of the loop, from `copyOfOwn`.
  Ref copyStore_;
  Algebra algebra_;
  Execution execution_;
  /// The accesses of the step other than its elements, and those after the loop.
  std::vector<const MemoryAccess *> others_, later_;
};

} // namespace cuperf::ir
