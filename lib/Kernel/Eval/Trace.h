#pragma once

#include "Forecast/Tally.h"
#include "Kernel/Eval/Memory.h"

#include <clang/AST/Expr.h>
#include <llvm/ADT/SetVector.h>
#include <set>

namespace cuperf {

/// What one warp did. An event's weight is how many times it stands for.
struct Trace {
  struct MemoryEvent {
    const clang::Expr *site;
    AccessKind kind;
    Space space;
    LaneValue address;
    Mask active;
    int bytes;
    /// What the compiler knows of the address, from the type that it lies in.
    int alignment;
    bool isInteger;
    double weight;
    /// The lanes were chosen by loaded data, so fewer may take part.
    bool dependsOnData;
    /// Events of one region run together, so the compiler may join them.
    unsigned region;
    /// The innermost loop, as an index into `loops`, or -1.
    int loop;
    int iteration;
    /// How many barriers and fences came before it.
    unsigned phase;
    /// For an atomic: the toolkit's function.
    llvm::StringRef atomic;
  };

  struct LoopRun {
    const clang::Stmt *site;
    bool hasBarrier = false;
    /// The compiler cannot unroll all of it.
    bool hasRunTimeLength = false;
    /// Where the bound is known; and where it is not, for the symbols' samples.
    std::optional<double> turns;
    double sampledTurns = 0;
  };

  struct BranchEvent {
    const clang::Expr *condition;
    Branch::Kind kind;
    Mask entered;
    /// For an if, the lanes that took it.
    Mask taken;
    /// Instructions issued, those of the longest arm, and lane-instructions lost.
    double work, longestArm, idleLaneWork;
    double weight;
    bool isGuard;
    bool dependsOnData = false;
  };

  struct BarrierEvent {
    const clang::Expr *site;
    /// The innermost condition around it that depends on the thread, or null.
    const clang::Expr *condition;
    bool lanesMissing;
    bool lanesMayBeMissing;
  };

  /// A place where a double becomes a float again, or is compared.
  struct NarrowingEvent {
    const clang::Expr *site;
    double weight;
  };

  struct OperationEvent {
    const clang::Expr *site;
    SlowOperation operation;
    int loop;
    double weight = 1;
  };

  /// A launch, or a call of the runtime, in host code.
  struct HostEvent {
    double weight = 1;
    bool isWeightKnown = true;
  };

  std::vector<MemoryEvent> accesses;
  std::vector<LoopRun> loops;
  std::vector<BranchEvent> branches;
  std::vector<BarrierEvent> barriers;
  std::vector<NarrowingEvent> narrowings;
  std::vector<OperationEvent> operations;
  std::vector<HostEvent> hostEvents;
  /// All but what the memory events cost.
  Tally tally;
  /// The user's functions that it entered.
  llvm::SetVector<const clang::FunctionDecl *> functions;
  llvm::SetVector<const clang::VarDecl *> arrays;

  /// Run-time strides by which a lane's position was scaled before it was tested against a bound.
  std::set<Monomial> testedStrides;
  /// Run-time values that something was tested against.
  std::set<Monomial> bounds;
  /// What each symbol has divided. A coordinate is the remainder of an index.
  struct Divisor {
    bool ofSize = false, ofCoordinate = false;
    bool isModulusOfIndex = false, isModulusOfCoordinate = false;

    bool looksLikeStep() const {
      return !isModulusOfIndex && (ofSize || (ofCoordinate && !isModulusOfCoordinate));
    }
  };
  std::map<uint32_t, Divisor> divisors;

  /// The thread and block indexes read, as origins.
  uint16_t indexesRead = 0;
  /// A loop adds up products of two loaded values.
  bool accumulatesProducts = false;
  /// A loop folds loaded values into one, or lanes exchange values.
  bool accumulates = false;
  bool hasUnseenCode = false;
  bool metErrors = false;
  bool exceededBudget = false;
  bool cutALoopShort = false;
  bool exitedEarly = false;
  double work = 0;
  unsigned phase = 0;

  // Only where work is counted.
  /// The names, empty for none, of the arguments and of the loaded values that are not known and
  /// that bound an index or a loop.
  std::set<std::string> openBounds, loadedBounds;
  /// Loops whose length is a guess, and those that data may end before their bound.
  llvm::SetVector<const clang::Stmt *> guessedLoops, boundedLoops;
  /// Calls whose work is left out, and one without which a count means nothing.
  std::set<std::string> skippedCalls;
  std::string uncountable;
};

} // namespace cuperf
