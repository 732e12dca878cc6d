// Tensor cores and asynchronous copies, by WMMA or by inline PTX.
#include "Kernel/Eval/WarpInterpreter.h"

#include <clang/AST/DeclTemplate.h>
#include <llvm/Support/Regex.h>

using namespace clang;

namespace cuperf {
namespace {

/// What the template arguments of `wmma::fragment` say.
struct Fragment {
  StringRef use;
  int64_t m = 0, n = 0, k = 0, elementBytes = 0;
  bool isColumnMajor = false;
};

std::optional<Fragment> fragmentOf(QualType type, const ASTContext &context) {
  const auto *instance =
      dyn_cast_or_null<ClassTemplateSpecializationDecl>(type->getAsCXXRecordDecl());
  if (!instance || simpleName(*instance) != "fragment" || instance->getTemplateArgs().size() != 6)
    return std::nullopt;
  const TemplateArgumentList &arguments = instance->getTemplateArgs();
  const auto nameAt = [&](unsigned position) {
    const CXXRecordDecl *record = arguments[position].getAsType()->getAsCXXRecordDecl();
    return record ? simpleName(*record) : "";
  };
  const auto sizeAt = [&](unsigned position) {
    return arguments[position].getAsIntegral().getExtValue();
  };
  const int64_t bytes = nameAt(4) == "tf32" ? 4 : sizeOf(arguments[4].getAsType(), context);
  return bytes == 0 ? std::nullopt
                    : std::optional(Fragment{nameAt(0), sizeAt(1), sizeAt(2), sizeAt(3), bytes,
                                             nameAt(5) == "col_major"});
}

} // namespace

void WarpInterpreter::countProduct(double multiplications, int64_t operandBytes) {
  // Against 16-bit operands; doubles are far slower than their width says.
  const double slowness = operandBytes == 8 ? 16 : operandBytes / 2.0;
  trace_.tally[Tally::TensorOperations] += 2 * multiplications * path_.weight;
  trace_.tally[Tally::TensorWork] += 2 * multiplications * slowness * path_.weight;
  trace_.accumulates = trace_.accumulatesProducts = true;
  countInstructions(1);
  addWork(1);
}

bool WarpInterpreter::callWmma(const Call &call, StringRef name) {
  if (name == "fill_fragment")
    return true;
  const bool isStore = name == "store_matrix_sync";
  const size_t position = isStore || name == "mma_sync" ? 1 : 0;
  const auto fragment = position < call.expressions.size()
                            ? fragmentOf(call.expressions[position]->getType(), context_)
                            : std::nullopt;
  if (!fragment || !(isStore || isOneOf(name, {"mma_sync", "load_matrix_sync"})))
    return false;
  if (name == "mma_sync")
    countProduct(static_cast<double>(fragment->m * fragment->n * fragment->k),
                 fragment->elementBytes);
  if (!name.ends_with("matrix_sync") || call.arguments.size() < 3)
    return true;
  int64_t lines = fragment->use == "matrix_b" ? fragment->k : fragment->m;
  int64_t length = fragment->use == "matrix_a" ? fragment->k : fragment->n;
  if (fragment->isColumnMajor ||
      (call.arguments.size() > 3 && call.arguments[3].asInteger(path_.active) == 1))
    std::swap(lines, length);
  // Operands move 16 bytes a lane, down the lines. Four lanes share 32 bytes of an accumulator's.
  const int64_t bytes = fragment->use == "accumulator" ? 8 : 16;
  const int64_t lineBytes = length * fragment->elementBytes;
  const int64_t sharers = bytes == 8 ? std::min<int64_t>(4, lineBytes / bytes) : 1;
  const int64_t pieces = lines * lineBytes / bytes;
  for (int64_t first = 0; first < pieces && lineBytes >= bytes; first += kWarpSize) {
    const auto pieceOf = [&](int lane) { return (first + lane) % pieces; };
    const LaneValue down = scale(call.arguments[2], byLane([&](int lane) {
                                   return pieceOf(lane) / sharers % lines * fragment->elementBytes;
                                 }));
    LaneValue across(byLane([&](int lane) {
      return (pieceOf(lane) / (sharers * lines) * sharers + pieceOf(lane) % sharers) * bytes;
    }));
    across.origins = FromThread;
    recordBytes(isStore ? AccessKind::Store : AccessKind::Load,
                call.arguments[1 - position] + down + across, bytes, call.site);
  }
  return true;
}

void WarpInterpreter::noteTensorAssembly(const GCCAsmStmt &statement, StringRef text) {
  static const llvm::Regex kProduct(
      "(wg)?mma[._][a-z_.]*m([0-9]+)n([0-9]+)k([0-9]+)[a-z.]*\\.[fs][0-9]+\\.[a-z]+([0-9]+)");
  static const llvm::Regex kCopy("cp\\.async\\.c[ag][^[]*\\[[^]]*\\], *\\[[^]]*\\], *([0-9]+)?");
  const auto access = [&](AccessKind kind, unsigned input, int64_t bytes) {
    if (const Expr *address =
            input < statement.getNumInputs() ? statement.getInputExpr(input) : nullptr;
        address && !address->HasSideEffects(context_, false))
      recordBytes(kind, evaluate(address), bytes, *address);
  };
  llvm::SmallVector<StringRef> parts;
  const auto numberAt = [&](size_t part) { return parseInteger(parts[part]).value_or(0); };
  if (kProduct.match(text, &parts)) {
    // The "4" of e4m3 is no width.
    countProduct(static_cast<double>(numberAt(2) * numberAt(3) * numberAt(4)) /
                     (parts[1].empty() ? 1 : 4),
                 std::max<int64_t>(1, numberAt(5) / 8));
  } else if (kCopy.match(text, &parts)) {
    const int64_t bytes = !parts[1].empty() ? numberAt(1)
                          : statement.getNumInputs() > 2
                              ? constantOf(statement.getInputExpr(2), context_).value_or(0)
                              : 0;
    access(AccessKind::Load, 1, bytes);
    access(AccessKind::Store, 0, bytes);
  } else if (text.contains("ldmatrix") && text.contains(".x4")) {
    access(AccessKind::Load, 0, 16);
  } else if (text.contains("cp.async.bulk") || text.contains("tcgen05")) {
    trace_.uncountable = text.trim(" \n\t{").take_until(llvm::isSpace).str();
  }
}

} // namespace cuperf
