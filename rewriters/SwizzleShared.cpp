#include "Edit/Excerpt.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Shared/SharedLayout.h"

#include <bit>
#include <cmath>

using namespace clang;

namespace cuperf {
namespace {

/// Each access gains instructions and loses its constant offset, so much must be saved.
constexpr double kRequiredCostShare = 0.7;
constexpr int kMaxBits = 5;
constexpr int kMaxShift = 10;
constexpr int kMaxUnit = 4;

/// XORs `bits` bits of the key, from `shift` up, into the last subscript, from `unit` up. The key
/// is the row, or the subscript itself in a flat array. Elements thus move within their aligned
/// group.
struct Swizzle {
  int bits = 0, shift = 0, unit = 0;

  int64_t group() const { return int64_t{1} << (bits + unit); }
  int64_t mask() const { return (int64_t{1} << bits) - 1; }
  int64_t apply(int64_t key, int64_t subscript) const {
    return subscript ^ (((key >> shift) & mask()) << unit);
  }
};

class Swizzling : public SharedLayout {
public:
  Swizzling(RewriteContext &context, Attempt &attempt, const Location &declaration)
      : SharedLayout(context, attempt, declaration) {
    if (rank_ == 0)
      throw Refusal(where_, name_, " is not an array");
    collectElements();
    if (rank_ > 1)
      requireSubscriptsWithinRows();
    for (const Element &element : elements_) {
      const int64_t bytes = element.width * elementBytes_;
      // Only a vector that is aligned to its size is sure to stay within one unit.
      if (element.width > 1 && !isAlignedVector(*element.subscript, bytes))
        context.refuse(*element.subscript, "the elements that are read together at ",
                       context.quote(*element.subscript), " could be separated");
      width_ = std::max(width_, element.width);
      if (rank_ > 1 && rowOf(element).HasSideEffects(context.index.context()))
        context.refuse(rowOf(element), context.quote(rowOf(element)), " cannot be evaluated twice");
    }
    if (const Variation *variation =
            width_ > 1 ? context.dependencies().find({Variation::Kind::Type}) : nullptr)
      throw Refusal(
          variation->remark("where the elements that are read together could be separated"));
    if (array_->hasExternalStorage()) {
      requireSoleView();
      context.requireOneMeaning({Variation::Kind::Code});
    }
  }

  bool admits(const Swizzle &swizzle) const {
    const auto fitsLaunch = [&](const KernelModel &model) {
      const HostValue &bytes = model.launch.call.dynamicSharedBytes;
      return !bytes.isExact() || bytes.value % (swizzle.group() * elementBytes_) == 0;
    };
    return (int64_t{1} << swizzle.unit) >= width_ &&
           (rank_ > 1 || swizzle.shift >= swizzle.bits + swizzle.unit) &&
           (rowLength_ > 0 ? rowLength_ % swizzle.group() == 0
                           : llvm::all_of(context_.models, fitsLaunch));
  }

  double costWith(const Swizzle &swizzle) const {
    double total = 0;
    for (const KernelModel &model : context_.models)
      for (const Access &access : model.accesses)
        if (access.declaration == where_)
          for (const auto &[request, weight] : access.requests)
            total += weight * wavefrontsOf(request, swizzle);
    return total / static_cast<double>(context_.models.size());
  }

  void requireWholeGroups(const Swizzle &swizzle) {
    if (rowLength_ > 0)
      return;
    std::optional<Remark> doubt =
        callersOf(context_.kernel, context_.index, context_.program).incomplete;
    const auto bytes = dynamicBytes();
    if (const auto *sizes = std::get_if<std::vector<int64_t>>(&bytes); !doubt && !sizes)
      doubt = std::get<Remark>(bytes);
    else if (!doubt && llvm::any_of(*sizes, [&](int64_t size) {
               return size % (swizzle.group() * elementBytes_) != 0;
             }))
      throw Refusal(where_, "a launch does not give ", name_, " whole groups of ", swizzle.group(),
                    " elements");
    if (!doubt && type_.find({Variation::Kind::Type}))
      doubt = type_.find({Variation::Kind::Type})
                  ->remark("where the launches' bytes are other numbers of elements");
    if (doubt)
      attempt_.assume(concat("launches give ", array_->getNameAsString(), " a multiple of ",
                             swizzle.group(), " elements"),
                      *doubt);
  }

  void edit(const Swizzle &swizzle) {
    SourceEditor &editor = attempt_.editor;
    const std::string function = editor.freshName("swizzled", context_.kernel);
    for (const Element &element : elements_) {
      const Expr &subscript = *element.subscript->getIdx();
      forEach<DeclRefExpr>(rank_ > 1 ? &rowOf(element) : nullptr, [&](const DeclRefExpr &name) {
        if (name.getDecl() == array_)
          context_.refuse(name, context_.quote(rowOf(element)), " cannot be evaluated twice");
      });
      if (element.subscript->getRBracketLoc().isMacroID() &&
          !context_.source.sources().isMacroArgExpansion(element.subscript->getRBracketLoc()))
        context_.refuse(*element.subscript,
                        "the code to change is inside a macro, which other code may use too");
      const auto *comma = dyn_cast<BinaryOperator>(subscript.IgnoreImplicit());
      const bool needsParentheses = comma && comma->isCommaOp();
      editor.wrap(subscript.getSourceRange(),
                  concat(function, "(",
                         rank_ > 1 ? excerptOf(rowOf(element), {}, context_.source) + ", " : "",
                         needsParentheses ? "(" : ""),
                  needsParentheses ? "))" : ")");
    }
    editor.insertLines(*declarationStatement_, {}, declarationOf(function, swizzle));
    attempt_.summary =
        concat("swizzle the subscripts of ", name_, ": ", formatNumber(costWith({}), 0), " -> ",
               formatNumber(costWith(swizzle), 0), " wavefronts per warp, predicted");
  }

private:
  static const Expr &rowOf(const Element &element) {
    return *cast<ArraySubscriptExpr>(element.subscript->getBase()->IgnoreParenImpCasts())->getIdx();
  }

  bool isAlignedVector(const Expr &element, int64_t bytes) const {
    const Stmt *user = &element;
    while (user && !isa<ExplicitCastExpr>(user))
      user = context_.parentOf(*user);
    const QualType cast = user ? llvm::cast<Expr>(user)->getType() : QualType();
    return user && std::has_single_bit<uint64_t>(elementBytes_) &&
           context_.index.context()
                   .getTypeAlignInChars(cast->isPointerType() ? cast->getPointeeType() : cast)
                   .getQuantity() == bytes;
  }

  /// All dynamic arrays start at one address.
  void requireSoleView() const {
    forEachReachable(
        context_.kernel, context_.source, [&](const Stmt &statement, const FunctionDecl &owner) {
          const VarDecl *other =
              isa<DeclRefExpr>(statement) ? variableOf(cast<Expr>(&statement)) : nullptr;
          if (other && other != array_ && other->hasExternalStorage() &&
              spaceOf(*other) == Space::Shared)
            context_.refuse(statement, context_.quote(statement), " is the same memory as ", name_);
          const FunctionDecl *callee = calleeOf(statement);
          if (isa<AsmStmt>(statement) ||
              (isa<CallExpr>(statement) &&
               (!callee || (!callee->isDefined() && !callee->getBuiltinID() &&
                            !context_.source.isLibrary(*callee)))))
            context_.refuse(statement, "this code may use the same memory as ", name_);
          if (&statement == owner.getBody())
            if (const auto variant = variantCodeIn(statement, owner, context_.source))
              throw Refusal(
                  *variant,
                  "other builds compile other code here, which may use the same memory as ", name_);
        });
  }

  /// What the compiler would have joined into one access may now be several.
  int wavefrontsOf(const WarpRequest &request, const Swizzle &swizzle) const {
    if (swizzle.bits == 0)
      return wavefrontCount(request);
    const int64_t rows = rank_ > 2 ? secondLastExtent() : INT64_MAX;
    WarpRequest piece = request;
    piece.bytes = static_cast<int>(
        std::min<int64_t>(request.bytes, std::bit_ceil<uint64_t>(elementBytes_ << swizzle.unit)));
    int total = 0;
    for (int start = 0; start < request.bytes; start += piece.bytes) {
      for (auto [moved, offset] : llvm::zip(piece.offsets, request.offsets)) {
        const int64_t index = floorDivide(offset + start, elementBytes_);
        const int64_t key = rank_ > 1 ? floorDivide(index, rowLength_) % rows : index;
        moved = offset + start + (swizzle.apply(key, index) - index) * elementBytes_;
      }
      total += wavefrontCount(piece);
    }
    return total;
  }

  int64_t secondLastExtent() const {
    const ASTContext &ast = context_.index.context();
    const ArrayType *level = ast.getAsArrayType(array_->getType());
    for (int depth = 2; depth < rank_; ++depth)
      level = ast.getAsArrayType(level->getElementType());
    return cast<ConstantArrayType>(level)->getSExtSize();
  }

  Strings declarationOf(const std::string &function, const Swizzle &swizzle) {
    SourceEditor &editor = attempt_.editor;
    const std::string array = array_->getNameAsString();
    const std::string mask = editor.freshName("kSwizzleMask", context_.kernel);
    const std::string key = editor.freshName(rank_ > 1 ? "row" : "index", context_.kernel);
    const std::string subscript = rank_ > 1 ? editor.freshName("column", context_.kernel) : key;
    std::string row = array;
    for (int depth = 1; depth < rank_; ++depth)
      row += "[0]";
    Strings lines = attempt_.comments(
        concat("Each group of ", swizzle.group(), " elements of ", array,
               " is permuted by an XOR, which spreads strided accesses over the banks."));
    if (rowLength_ == 0 && attempt_.assumptions.empty())
      lines.emplace_back("// Launches must allocate whole groups.");
    // With a length that is no longer whole groups, the swizzle turns itself off.
    lines.push_back(concat("constexpr unsigned ", mask, " = ",
                           rowLength_ == 0
                               ? concat(swizzle.mask())
                               : concat("sizeof(", row, ") / sizeof(", row, "[0]) % ",
                                        swizzle.group(), " == 0 ? ", swizzle.mask(), " : 0"),
                           ";"));
    std::string bits = concat(
        "(", swizzle.shift ? concat("(", key, " >> ", swizzle.shift, ")") : key, " & ", mask, ")");
    if (swizzle.unit)
      bits = concat("(", bits, " << ", swizzle.unit, ")");
    lines.push_back(concat("const auto ", function, " = [](unsigned ", key,
                           rank_ > 1 ? ", unsigned " + subscript : "", ") { return ", subscript,
                           " ^ ", bits, "; };"));
    return lines;
  }

  const Dependencies type_ = dependenciesOf(*array_, context_.kernel, context_.index);
  int64_t width_ = 1;
};

/// One swizzle has to serve all instantiations: the best for them together, and worse for none.
Swizzle chooseSwizzle(const std::deque<Swizzling> &arrays, const Location &declaration) {
  std::vector<double> before;
  double bestCost = 0;
  for (const Swizzling &array : arrays)
    bestCost += kRequiredCostShare * before.emplace_back(array.costWith({}));
  Swizzle best;
  for (int bits = 1; bits <= kMaxBits; ++bits)
    for (int unit = 0; unit <= kMaxUnit; ++unit)
      for (int shift = 0; shift <= kMaxShift; ++shift) {
        const Swizzle swizzle{bits, shift, unit};
        double total = 0;
        for (const auto [array, cost] : llvm::zip(arrays, before)) {
          const double after = array.admits(swizzle) ? array.costWith(swizzle) : INFINITY;
          total += after <= cost ? after : INFINITY;
        }
        if (total < bestCost - 1e-9)
          std::tie(best, bestCost) = std::pair(swizzle, total);
      }
  if (best.bits == 0)
    throw Refusal(declaration, "no swizzle of ", arrays.front().name(),
                  " lowers the conflicts of all its accesses together");
  return best;
}

void run(RewriteContext &context) {
  std::deque<RewriteContext> instantiations = context.instantiations();
  for (const auto &[declaration, conflict] : conflictsIn(instantiations))
    context.attempt(declaration, conflict.finding, [&](Attempt &attempt) {
      try {
        std::deque<Swizzling> arrays;
        for (RewriteContext &instantiation : instantiations)
          arrays.emplace_back(instantiation, attempt, declaration);
        const Swizzle swizzle = chooseSwizzle(arrays, declaration);
        for (Swizzling &array : arrays)
          array.requireWholeGroups(swizzle);
        arrays.front().edit(swizzle);
      } catch (const Refusal &refusal) {
        // Padding has been refused already, mostly for the same reason.
        if (conflict.hasRows)
          throw Mismatch(refusal.reason);
        throw;
      }
    });
}

const Registered<Rewriter> rewriter{{
    "swizzle-shared",
    "cuda-bank-conflict",
    "Reorders the elements of a shared array by an XOR, where padding cannot spread them over the "
    "banks.",
    R"(It applies to flat and dynamic arrays, rows whose length is part of a type, and tiles with no
room for padding. Every last subscript goes through one small function that permutes elements
within aligned groups, so the array keeps its size. The rewrite predicts the conflicts of all
accesses for each choice of bits, and takes the best if that saves 30% of the wavefronts. Vector
accesses stay contiguous. If a fixed length later stops being a multiple of the group size, the
function becomes the identity.

Like `pad-shared`, it refuses if code can observe the layout, and needs proof that subscripts
stay within their rows; flat arrays need none. It also refuses if an access is inside a macro. A
dynamic array must be the kernel's only one, and every launch must allocate whole groups. Unless
its size is the same constant in every build configuration, the rewrite needs `--allow assume`.)",
    R"(__global__ void flip(float *data) {
  __shared__ float tile[32 * 32];
  tile[threadIdx.y * 32 + threadIdx.x] = data[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  data[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x * 32 + threadIdx.y];
})",
    21,
    hasBankConflict,
    run,
}};

} // namespace
} // namespace cuperf
