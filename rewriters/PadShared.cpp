#include "Edit/Excerpt.h"
#include "Kernel/Facts/Callers.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/Shared/SharedLayout.h"

#include <clang/AST/TypeLoc.h>
#include <llvm/ADT/SetVector.h>
#include <numeric>

using namespace clang;

namespace cuperf {
namespace {

/// Padding costs memory, so it must save at least a tenth of the array's wavefronts.
constexpr double kRequiredCostShare = 0.9;

class Padding : public SharedLayout {
public:
  Padding(RewriteContext &context, Attempt &attempt, const Location &declaration)
      : SharedLayout(context, attempt, declaration) {
    forEachReachable(
        context.kernel, context.source, [&](const Stmt &statement, const FunctionDecl &) {
          const VarDecl *variable =
              isa<DeclRefExpr>(statement) ? variableOf(cast<Expr>(&statement)) : nullptr;
          if (variable && spaceOf(*variable) == Space::Shared)
            sharedVariables_.insert(variable);
          const auto *conversion = dyn_cast<ExplicitCastExpr>(&statement);
          reinterprets_ |= conversion && (conversion->getCastKind() == CK_BitCast ||
                                          conversion->getCastKind() == CK_LValueBitCast);
        });
  }

  /// Throws unless this instantiation's array can be padded at all.
  void requireLegal() {
    if (rank_ < 2 || array_->hasExternalStorage())
      throw Refusal(where_, name_, " is not an array of fixed rows, so there is no row to pad");
    rows_ = sizeOf(array_->getType(), context_.index.context()) / (rowLength_ * elementBytes_);
    writtenRow();
    collectElements();
    requireSubscriptsWithinRows();
    spareBytes_ = spareBytes();
    findVaryingSizes();
  }

  bool keepsAlignment(int64_t padding) const {
    // Arrays placed after this one may be read as vectors too.
    return padding * elementBytes_ % alignment_ == 0 &&
           (!reinterprets_ || sharedVariables_.size() == 1 ||
            (varying_.empty() ? rows_ : 1) * padding * elementBytes_ % kVectorAlignment == 0);
  }
  bool fits(int64_t padding) const {
    return roundUp(rows_ * padding * elementBytes_, kVectorAlignment) <= spareBytes_;
  }
  bool hasVectorAccesses() const { return alignment_ > 1; }

  double costWith(int64_t padding) const {
    double total = 0;
    for (const KernelModel &model : context_.models)
      for (const Access &access : model.accesses)
        if (access.declaration == where_)
          for (auto [request, weight] : access.requests) {
            for (int64_t &offset : request.offsets)
              offset += floorDivide(offset, rowLength_ * elementBytes_) * padding * elementBytes_;
            // Rows that lose their alignment can no longer be read as vectors.
            const int whole = std::exchange(
                request.bytes, static_cast<int>(std::gcd(request.bytes, padding * elementBytes_)));
            total += weight * wavefrontCount(request) * whole / request.bytes;
          }
    return total / static_cast<double>(context_.models.size());
  }

  void edit(int64_t padding) {
    const ArrayTypeLoc row = writtenRow();
    const bool bindsLooser = isLoose(*row.getSizeExpr());
    if (row.getRBracketLoc().isMacroID())
      throw Refusal(where_, name_, " is declared by a macro");
    attempt_.editor.wrap(row.getSizeExpr()->getSourceRange(), bindsLooser ? "(" : "",
                         concat(bindsLooser ? ")" : "", " + ", paddingText(padding)));
    attempt_.editor.insertLines(
        *declarationStatement_,
        attempt_.comments(concat("The padding spreads each column of ", array_->getName().str(),
                                 " over the banks", varying_.empty() ? "." : ", where it fits.")));
    attempt_.summary =
        concat("pad each row of ", name_, " by ", counted(padding, "element"), ": ",
               formatNumber(costWith(0), 0), " -> ", formatNumber(costWith(padding), 0),
               " wavefronts per warp, predicted");
  }

private:
  /// Whether it needs parentheses ahead of a `+`, here or with another -D.
  bool isLoose(const Expr &written) const {
    const Expr &size = *written.IgnoreImplicit();
    const auto *operation = dyn_cast<BinaryOperator>(&size);
    return isa<ConditionalOperator>(size) ||
           (operation && !operation->isAdditiveOp() && !operation->isMultiplicativeOp()) ||
           (!dependenciesOf(size, context_.kernel, context_.index).macros.empty() &&
            !varying_.empty());
  }

  ArrayTypeLoc writtenRow() const {
    auto level =
        array_->getTypeSourceInfo()->getTypeLoc().getUnqualifiedLoc().getAsAdjusted<ArrayTypeLoc>();
    for (int depth = 1; level && depth < rank_; ++depth)
      level = level.getElementLoc().getUnqualifiedLoc().getAs<ArrayTypeLoc>();
    if (!level || !level.getSizeExpr())
      throw Refusal(where_, "the row length of ", name_,
                    " is part of a type that other code may use");
    return level;
  }

  /// The shared variables whose sizes another configuration or instantiation may change.
  void findVaryingSizes() {
    for (const VarDecl *variable : sharedVariables_) {
      const Dependencies dependencies = dependenciesOf(*variable, context_.kernel, context_.index);
      if (dependencies.variations.empty() || variable->hasExternalStorage())
        continue;
      if (ownerOf(*variable) != &context_.kernel)
        throw Refusal(dependencies.variations.front().remark("where the padding may not fit"));
      if (const Variation *type =
              reinterprets_ ? dependencies.find({Variation::Kind::Type}) : nullptr)
        throw Refusal(type->remark("where the padding may misalign a vector"));
      varying_.push_back(variable);
    }
    const Variation *code =
        context_.dependencies().find({Variation::Kind::Code, Variation::Kind::Directive});
    if (code && context_.source.inactiveUseOf("__shared__"))
      throw Refusal(code->remark("with more shared memory"));
    forEachReachable(
        context_.kernel, context_.source, [&](const Stmt &body, const FunctionDecl &owner) {
          if (&body == owner.getBody())
            walkConstexprBranches(owner, [&](const Stmt &part) {
              const VarDecl *variable =
                  isa<DeclRefExpr>(part) ? variableOf(cast<Expr>(&part)) : nullptr;
              if (variable && spaceOf(*variable) == Space::Shared &&
                  llvm::none_of(sharedVariables_, [&](const VarDecl *known) {
                    return known->getLocation() == variable->getLocation();
                  }))
                context_.refuse(part, "other template arguments use more shared memory here");
              return true;
            });
        });
  }

  /// The size of a variable, in terms that hold at the array's declaration.
  std::string sizeText(const VarDecl &variable, int64_t padding) const {
    const SourceMap &source = context_.source;
    if (source.sources().isBeforeInTranslationUnit(variable.getLocation(), array_->getLocation()) &&
        isInside(*declarationStatement_, *scopeOf(variable)))
      return concat("sizeof(", variable.getNameAsString(), ")");
    Strings extents;
    for (auto level = variable.getTypeSourceInfo()
                          ->getTypeLoc()
                          .getUnqualifiedLoc()
                          .getAsAdjusted<ArrayTypeLoc>();
         level && level.getSizeExpr();
         level = level.getElementLoc().getUnqualifiedLoc().getAs<ArrayTypeLoc>())
      extents.push_back(attempt_.editor.copy(level.getSizeExpr()->getSourceRange()));
    const auto element = spelledTypeOf(variable, static_cast<int>(extents.size()), source);
    if (!element)
      throw Refusal(source.locate(variable.getLocation()), "the size of `",
                    variable.getNameAsString(), "` cannot be written at the padding");
    if (&variable == array_)
      extents.back() =
          concat(isLoose(*writtenRow().getSizeExpr()) ? "(" + extents.back() + ")" : extents.back(),
                 " + ", padding);
    return concat("sizeof(", *element, extents.empty() ? "" : "[" + join(extents, "][") + "]", ")");
  }

  const Stmt *scopeOf(const VarDecl &variable) const {
    const Stmt *scope = nullptr;
    forEach<DeclStmt>(context_.kernel.getBody(), [&](const DeclStmt &statement) {
      if (llvm::is_contained(statement.decls(), &variable))
        scope = context_.parentOf(statement);
    });
    return scope;
  }

  std::string paddingText(int64_t padding) const {
    if (varying_.empty())
      return concat(padding);
    int64_t room = spareBytes_ - kVectorAlignment * (std::ssize(varying_) - 1);
    Strings sizes;
    for (const VarDecl *variable : llvm::concat<const VarDecl *const>(
             varying_, llvm::ArrayRef(&array_, !llvm::is_contained(varying_, array_)))) {
      room += roundUp(sizeOf(variable->getType(), context_.index.context()), kVectorAlignment);
      sizes.push_back(sizeText(*variable, padding));
    }
    return concat("(", join(sizes, " + "), " <= ", room, " ? ", padding, " : 0)");
  }

  int64_t spareBytes() const {
    int64_t used = 0;
    bool isDynamic = false;
    for (const VarDecl *variable : sharedVariables_) {
      isDynamic |= variable->hasExternalStorage();
      used += roundUp(sizeOf(variable->getType(), context_.index.context()), kVectorAlignment);
    }
    const auto unseen = callersOf(context_.kernel, context_.index, context_.program).incomplete;
    if (unseen &&
        (isDynamic || (alignment_ > 1 && &writtenForm(context_.kernel) != &context_.kernel)))
      throw Refusal(unseen->where, unseen->text,
                    isDynamic ? ", with dynamic shared memory that leaves no room"
                              : ", with types that padding misaligns");
    const auto bytes = dynamicBytes();
    if (const auto *unknown = std::get_if<Remark>(&bytes))
      throw Refusal(unknown->where, unknown->text, ", so padding may pass the limit");
    int64_t dynamic = 0;
    for (const int64_t size : std::get<std::vector<int64_t>>(bytes))
      dynamic = std::max(dynamic, size);
    if (context_.index.callsLibraryFunction("cudaLaunchCooperativeKernel") && unseen)
      throw Refusal(unseen->where,
                    "a cooperative launch may need all of its blocks to fit at once");
    for (const UnitIndex::Reference &reference : context_.index.referencesTo(context_.kernel))
      if (!reference.call && context_.index.callsLibraryFunction("cudaFuncSetAttribute"))
        throw Refusal(context_.source.locate(reference.location),
                      "`cudaFuncSetAttribute` may ask for all the shared memory that is left");
    return ArchLimits::kDefaultSharedBytes - used - dynamic;
  }

  int64_t rows_ = 0, spareBytes_ = 0;
  llvm::SetVector<const VarDecl *> sharedVariables_;
  std::vector<const VarDecl *> varying_;
  bool reinterprets_ = false;
};

/// One padding has to serve all instantiations: the best for them together, and worse for none.
int64_t choosePadding(const std::deque<Padding> &arrays, const Location &declaration) {
  const auto totalCost = [&](int64_t padding) {
    double total = 0;
    for (const Padding &array : arrays)
      total += array.costWith(padding);
    return total;
  };
  int64_t best = 0;
  double bestCost = kRequiredCostShare * totalCost(0);
  bool wouldHelp = false;
  for (int64_t padding = 1; padding < kBankCount; ++padding) {
    if (!llvm::all_of(arrays, [&](const Padding &array) {
          return array.keepsAlignment(padding) && array.costWith(padding) <= array.costWith(0);
        }))
      continue;
    const double cost = totalCost(padding);
    wouldHelp |= cost < bestCost;
    if (cost < bestCost - 1e-9 &&
        llvm::all_of(arrays, [&](const Padding &array) { return array.fits(padding); }))
      std::tie(best, bestCost) = std::pair(padding, cost);
  }
  const Padding &first = arrays.front();
  if (best == 0 && wouldHelp)
    throw Refusal(declaration, "padding ", first.name(), " would pass the limit of ",
                  ArchLimits::kDefaultSharedBytes, " bytes of shared memory");
  if (best == 0)
    throw Refusal(declaration, "no padding of ", first.name(),
                  first.hasVectorAccesses() ? " that keeps its vector accesses aligned" : "",
                  " lowers the conflicts of all its accesses together");
  return best;
}

void run(RewriteContext &context) {
  std::deque<RewriteContext> instantiations = context.instantiations();
  for (const auto &[declaration, conflict] : conflictsIn(instantiations)) {
    if (!conflict.hasRows && !context.isRequested())
      continue;
    context.attempt(declaration, conflict.finding, [&](Attempt &attempt) {
      std::deque<Padding> arrays;
      for (RewriteContext &instantiation : instantiations)
        arrays.emplace_back(instantiation, attempt, declaration).requireLegal();
      arrays.front().edit(choosePadding(arrays, declaration));
    });
  }
}

const Registered<Rewriter> rewriter{{
    "pad-shared",
    "cuda-bank-conflict",
    "Lengthens the rows of a shared array, so that its columns spread over the banks.",
    R"(It predicts the bank conflicts of every access to the array, in every launch, for each amount of
padding, and takes the smallest padding with the fewest conflicts. Rows that are read as vectors
keep their alignment, and the block stays within 48 KiB. If a size depends on a template
argument or on the build configuration, the padding is conditional on a `sizeof` check.

It refuses if code can observe the layout, through `sizeof`, a pointer to a row or an element,
or a use under `#if`. It also refuses flat and dynamic arrays, and arrays declared outside the
kernel, by a macro or with a typedef.

A subscript past the end of its row is undefined in C++, yet some kernels use `tile[0][i]` as a
flat index, which padding would break. So the last subscript must be bounded by constants, loop
headers, guards or the launches' block shapes. Without a known launch, it is enough that the
same thread index also selects a row; with a constant row, all launches must be known. If the
subscript may overrun, the rewrite is refused. If nothing bounds it, the rewrite needs
`--allow assume`.)",
    R"(__global__ void flip(float *data) {
  __shared__ float tile[32][32];
  tile[threadIdx.y][threadIdx.x] = data[threadIdx.y * 32 + threadIdx.x];
  __syncthreads();
  data[threadIdx.y * 32 + threadIdx.x] = tile[threadIdx.x][threadIdx.y];
})",
    12,
    hasBankConflict,
    run,
}};

} // namespace
} // namespace cuperf
