#pragma once

#include "rewriters/Grid/Dispatch.h"
#include "rewriters/Grid/Writer.h"

namespace cuperf::grid {

/// How many values of an axis one block of the new kernel takes.
struct Share {
  size_t axis;
  int perBlock;
};

/// An element of a buffer that lives in a local variable for a while.
struct HeldElement {
  const Touch *touch;
  std::string name, type;
  /// Statements; `load` declares the variable.
  std::string load, store;
  /// Whether the first thing done with it is to overwrite it.
  bool startsUnset;
};

/// One try at giving a kernel's work to other threads. A rewriter looks at the nest and throws
/// Mismatch if it is not its kind; then it calls `begin`, states what it needs, and calls `finish`.
class GridRewrite {
public:
  GridRewrite(RewriteContext &context, Attempt &attempt, const NestOptions &options);

  /// Works out the axes' ends in the launching code, and requires threads to be independent.
  void begin();
  void finish(NewKernel kernel, const std::vector<Variant> &variants, std::string summary);

  /// The original runs unless this is at least zero. Refuses, with the reason, if it never is.
  void require(const Polynomial &nonNegative, const clang::Stmt *origin = nullptr,
               std::string_view reason = {});
  void require(const std::string &condition) { dispatch_->require(condition); }
  /// For what only speed depends on. Refuses as `require` does.
  void prefer(const Polynomial &nonNegative, const clang::Stmt *origin = nullptr,
              std::string_view reason = {});
  void preferSize(size_t axis, int least) { prefer(nest.axes[axis].size() - least); }
  void compute(const std::string &statement) { dispatch_->compute(statement); }
  /// Requires a loop with uniform ends to run at least that often, and to count within an int.
  /// Below `gainful` iterations the original is faster.
  void requireTrips(const Loop &loop, int least, int gainful);
  /// Requires that what is written overlaps nothing else, and declares the pointers __restrict__.
  /// Where `ordersItself`, the new kernel is right without that, for any program free of races.
  /// The threads of a block hand the elements of `passedOn` to one another, so those stay plain.
  void separateBuffers(bool ordersItself = false, const std::set<size_t> &passedOn = {});
  /// Whether each thread reads all that it reads before it writes anything.
  bool readsComeFirst() const;
  /// What must hold for the touch to be made `width` elements at a time along the symbol.
  Strings alignmentOf(const Touch &touch, Symbol along, int width);
  /// Moves an element into a variable throughout the steps, by adding to the substitutions.
  /// `running` are the loops that are known to run.
  HeldElement hold(const Touch &touch, llvm::ArrayRef<Step> steps,
                   llvm::ArrayRef<const Loop *> running, Substitutions &substitutions);

  /// The grid of the new kernel: the shares in the order x, y, z, then the other axes.
  std::string gridOf(std::vector<Share> shares);
  /// Binds the axes that `gridOf` puts after the shares to their blockIdx.
  Bindings bindOthers(const std::vector<size_t> &shared) const;
  /// The first value of an axis in this block.
  std::string firstOf(size_t axis, char blockAxis, const std::string &perBlock) const;
  /// Whether the thread is one of the original's, given that no axis is below its beginning.
  std::string isInside(const std::vector<size_t> &axes) const;
  std::string endOf(size_t axis) const { return nest.algebra.print(nest.axes[axis].end); }
  /// The axis along which the stores, or else the loads, are contiguous.
  size_t contiguousAxis() const;
  /// The most bytes that an element of the buffer has in any instantiation.
  int64_t bytesOf(size_t buffer) const;
  int64_t bytesOf(const clang::VarDecl &variable) const;
  /// A name for something that belongs to the touch's buffer, and is not yet taken.
  std::string nameFor(const Touch &touch, std::string_view suffix);
  /// Refuses what could not be kept in a __shared__ array, or copied there bit by bit.
  void requireStorable(const Touch &touch) const;
  /// For rewrites that change how the loop counts.
  void requireOwnCounter(const Loop &loop) const;
  /// For rewrites in which one thread runs the body several times.
  void requireRepeatableBody() const;

  template <class... Parts> [[noreturn]] void mismatch(const Parts &...reason) const {
    throw Mismatch(context.models.front().where, reason...);
  }

  RewriteContext &context;
  Attempt &attempt;
  Names names;
  Nest nest;
  Writer writer;

private:
  // The launch: GridRewrite.cpp.
  void requireEveryThreadToCount();
  void computeEnds();
  /// Empty where it holds already.
  std::string testOf(const Polynomial &nonNegative, const clang::Stmt *origin,
                     std::string_view reason);
  Polynomial hostVariable(const std::string &wanted, const Strings &values, bool isUpper);

  // Dependences and overlap: Independence.cpp, Separation.cpp.
  void requireIndependence();
  bool isMirrored(const std::vector<const Touch *> &touches);
  void requireOwnElements(const std::vector<const Touch *> &touches, int64_t span, int64_t lag);
  std::optional<std::pair<int64_t, int64_t>> distanceOf(const Polynomial &index,
                                                        const Polynomial &other) const;
  bool requireOwnRows(const std::vector<const Touch *> &touches);
  bool requireOwnColumns(const std::vector<const Touch *> &touches);
  using Range = std::pair<Polynomial, Polynomial>;
  std::optional<std::vector<Range>> rangesOf(size_t buffer, std::vector<Polynomial> &needs);
  std::optional<Range> rangeOf(const Touch &touch, std::vector<Polynomial> &needs);
  bool testApart(size_t written, size_t other);

  const NestOptions options_;
  std::optional<Dispatch> dispatch_;
  /// Symbols that the conditions so far keep at zero or above, with their least values.
  std::map<Symbol, int64_t> least_;
  /// By axis: the fewest values that a block takes, where the grid's height limits them.
  std::map<size_t, int> heightLimits_;
};

/// A dim3 of sizes that the launcher has computed in 64 bits.
std::string gridText(Strings sizes);

/// Runs one try. Unless the rewrite was asked for, its refusal is told only with a `finding`: the
/// place where the analysis sees what the rewrite is for.
void attemptOnGrid(RewriteContext &context, const std::optional<Location> &finding,
                   const NestOptions &options, llvm::function_ref<void(GridRewrite &)> rewrite);

/// The place of the most wasteful access of that kind, or the kernel's, if it has that shape.
std::optional<Location> findingIn(const RewriteContext &context, bool (*isOfKind)(const Access &));
std::optional<Location> findingIn(const RewriteContext &context, KernelShape shape);
/// A kernel without shared memory that was modelled in full.
bool mayBeGridKernel(const KernelModel &model);
/// Such a kernel that reads global memory in a loop.
bool loopsOverMemory(const KernelModel &model);
/// How many threads a launch has, as far as the host code shows or suggests it.
std::optional<int64_t> threadsOf(const KernelModel &model);

} // namespace cuperf::grid
