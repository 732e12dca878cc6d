#pragma once

#include "Analysis/Algebra.h"
#include "Core/Refusal.h"

#include <array>

namespace cuperf::ir {

/// What the rest of the program shows of a kernel's launches.
class Callers {
public:
  struct Overlap {
    /// A launch passes one allocation for both; otherwise it just could not be ruled out.
    bool isSeen;
    Remark reason;
  };

  virtual ~Callers() = default;
  /// For a parameter that is or holds a pointer, and another or a `__device__` variable. The copy
  /// relies on a no.
  virtual std::optional<Overlap> findOverlap(const Var &parameter, const Var &other) = 0;
  /// The numbers of blocks, or threads, along the axis that launches are known to have, and where.
  virtual std::map<int64_t, Location> sizesOf(Builtin size, int axis) const = 0;
};

/// One way to launch a specialised kernel.
struct Variant {
  Refs templateArguments;
  /// Up to three sizes each, which the launcher computes.
  Refs grid, block;
  /// Where it is right, and where it is fastest; null for everywhere. The first for which both
  /// hold is taken, so the latter must hold of the later ones too. The last is right for every
  /// launch, unless it has a condition: then exactly one of them holds.
  Ref condition, paysWhere;
  /// Its own dynamic shared memory. It runs only on a GPU that has as much.
  int64_t sharedBytes = 0;
};

/// A faster kernel for those launches of the original that pass some tests.
struct SpecialisedKernel {
  /// The word added to the original's name.
  std::string suffix;
  /// Why it is faster, in a sentence.
  std::string why;
  Ref body;
  /// The arguments of `__launch_bounds__`.
  Refs launchBounds;
  std::vector<Variant> variants;
  /// They go in front of the original's.
  std::vector<Var> templateParameters;
  /// Its one variant takes the original's block, if that is within the first of the bounds.
  bool keepsBlock = false;
  /// The original's body with small changes, if `body` ends a loop with its statements.
  Ref writtenPart;
  bool usesHeader = false;

  Var addTemplateParameter(const std::string &name, int64_t largest);
};

/// What a specialised kernel needs of a launch, and what its launcher computes for it. The launcher
/// also sees to it that the launch is one that CUDA accepts.
class Launch {
public:
  Launch(const Kernel &kernel, Callers &callers);

  /// `block.x`, `grid.y` and so on: the original's sizes.
  Ref sizeOf(Builtin size, int axis) const;
  Refs sizesOf(Builtin size) const { return {sizeOf(size, 0), sizeOf(size, 1), sizeOf(size, 2)}; }
  Polynomial extentOf(Builtin size, int axis);

  /// The original runs unless this is at least zero. Refuses, with the reason, if it never is.
  void require(const Polynomial &nonNegative, const Ref &origin = nullptr,
               std::string_view reason = {});
  void requireEqual(const Polynomial &value, const Polynomial &other);
  void require(const Ref &condition);
  /// Requires them to be at least zero in all threads and iterations, if the launcher can test
  /// that.
  [[nodiscard]] bool tryToRequire(const Polynomials &needs);
  /// For what only speed depends on, which validation may override. Refuses as `require` does.
  void prefer(const Polynomial &nonNegative, const Ref &origin = nullptr,
              std::string_view reason = {});
  /// Lowers the rewrite's level to `assume`, or to `reorder`.
  void assume(const std::string &condition, const Remark &obstacle);
  void reorder(const Remark &change);

  /// A variable of the launcher with the least, or the greatest, of the values. The kernel may use
  /// it as an `int`, so it must be required to fit.
  Polynomial compute(const std::string &name, const Polynomials &values, bool takesLeast);
  /// The same for a test, or a number of 64 bits.
  Ref compute(const std::string &name, const Ref &value);
  /// An expression for the launcher, in 64 bits.
  Ref onHost(const Polynomial &value);
  /// The same, but a name keeps its type: enough to compare it with a small number.
  Ref narrowOnHost(const Polynomial &value);
  /// With the values that `requireEqual` has fixed.
  Polynomial resolved(Polynomial value);
  /// Those for the launcher to test, in this order, without any that the others imply.
  Refs conditions();
  Refs preferences();

  template <class... Parts> [[noreturn]] void mismatch(const Parts &...reason) const {
    throw Mismatch(kernel.where, reason...);
  }

  const Kernel &kernel;
  Callers &callers;
  Algebra algebra;
  const Var grid, block;
  /// The launcher's own, after the launch's shape.
  std::vector<Var> parameters;
  /// Declarations that run in the launcher, ahead of its tests.
  Refs statements;
  /// The work was taken as that of threads that exchange nothing.
  bool isOfLoneThreads = false;
  /// Its threads are independent only if their buffers do not overlap, which is yet to be seen to.
  bool awaitsSeparation = false;
  /// The parameters that the new kernel declares `__restrict__`.
  std::set<Var> restricted;
  /// It must declare none so, even if the original does.
  bool dropsRestrict = false;
  /// The most dynamic shared memory that a launch may ask for, and whether the new kernel gets it.
  int64_t sharedBytes = 0;
  bool keepsSharedBytes = false;
  std::vector<std::pair<std::string, Remark>> assumptions;
  std::optional<Remark> reordered;

private:
  bool isToBeTested(const Polynomial &nonNegative, const Ref &origin, std::string_view reason);
  void admit(const Polynomial &value);
  Ref testOf(const Polynomial &nonNegative);

  Polynomials required_, preferred_;
  /// What holds of the launcher's variables by the way in which they are computed.
  Polynomials given_;
  std::vector<std::pair<Polynomial, Polynomial>> equal_;
  Refs others_;
  std::set<Symbol> admitted_;
  /// The launcher's variables, by the values that they are the least, or the greatest, of.
  std::map<std::pair<Polynomials, bool>, Polynomial> computed_;
  /// The tests that admit arguments of 64 bits, which a stricter one makes needless.
  std::map<Symbol, Ref> sizes_;
};

/// Indexes up to this leave room in an `int` for a tile's overhang.
constexpr int64_t kLargestIndex = int64_t{1} << 30;
constexpr int64_t kMaxGridHeight = 65535;
constexpr int64_t kMaxSharedBytes = 48 * 1024;

/// For `Launch::reorder`: a floating-point sum whose terms would meet in another order.
Remark regrouping(const Ref &sum);

/// The type of `grid` and `block`.
const Type &dim3Type();

} // namespace cuperf::ir
