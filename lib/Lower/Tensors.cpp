// A PackedTensorAccessor's members are protected. In terms of data(), size() and stride(), both a
// new kernel and its launcher can name them.
#include "Kernel/Tensors.h"

#include "Lower/Lowering.h"

using namespace clang;

namespace cuperf::lower {

Ref Lowering::tensorPart(const Ref &tensor, const std::string &name, QualType type, int64_t offset,
                         bool isUsuallyOne) {
  Node part = *ir::member(tensor, name, typeOf(type), offset);
  part.isUsuallyOne = isUsuallyOne;
  return loaded(unplaced(ir::make(std::move(part))));
}

Ref Lowering::tensorQuery(const CallExpr &written) {
  const auto *call = dyn_cast<CXXMemberCallExpr>(&written);
  const Expr *object = call ? call->getImplicitObjectArgument()->IgnoreParenImpCasts() : nullptr;
  const auto tensor = isa_and_nonnull<DeclRefExpr>(object) && call->getMethodDecl()
                          ? tensorAccessorOf(object->getType(), source_)
                          : std::nullopt;
  if (!tensor)
    return nullptr;
  const StringRef name = simpleName(*call->getMethodDecl());
  if (name == "data")
    return tensorPart(bound(*object), "data()", tensor->pointer, 0);
  const auto *axis = isOneOf(name, {"size", "stride"})
                         ? dyn_cast<IntegerLiteral>(call->getArg(0)->IgnoreImpCasts())
                         : nullptr;
  if (!axis || axis->getLocation().isMacroID() || axis->getValue().sge(tensor->rank))
    return nullptr;
  const int64_t number = axis->getValue().getSExtValue();
  return tensorPart(bound(*object), concat(name, "(", number, ")"), tensor->index,
                    (name == "size" ? tensor->sizes : tensor->strides) +
                        number * sizeOf(tensor->index, ast_),
                    name == "stride" && number + 1 == tensor->rank);
}

std::optional<std::pair<Ref, Ref>> Lowering::tensorSpan(const Var &parameter, QualType type) {
  const auto tensor = tensorAccessorOf(type, source_);
  if (!tensor)
    return std::nullopt;
  Ref span = 1;
  for (int64_t axis = 0; axis < tensor->rank; ++axis) {
    const auto partOf = [&](const char *name, int64_t offset) {
      return tensorPart(parameter, concat(name, "(", axis, ")"), tensor->index,
                        offset + axis * sizeOf(tensor->index, ast_));
    };
    span = ir::binary(
        "+", span,
        ir::binary("*",
                   ir::binary("-", partOf("size", tensor->sizes), ir::constant(1, ir::longType())),
                   partOf("stride", tensor->strides)));
  }
  return std::pair(tensorPart(parameter, "data()", tensor->pointer, 0), span);
}

Ref Lowering::tensorElement(const CallExpr &written) {
  std::vector<const Expr *> indexes;
  const Expr *object = &written;
  for (const CXXOperatorCallExpr *call;
       (call = dyn_cast<CXXOperatorCallExpr>(object)) && call->getOperator() == OO_Subscript &&
       call->getNumArgs() == 2 && !call->getArg(1)->HasSideEffects(ast_, false);
       object = call->getArg(0)->IgnoreUnlessSpelledInSource())
    indexes.insert(indexes.begin(), call->getArg(1));
  const auto tensor =
      isa<DeclRefExpr>(object) ? tensorAccessorOf(object->getType(), source_) : std::nullopt;
  if (!tensor || tensor->rank != std::ssize(indexes))
    return nullptr;
  const auto stepAlong = [&](int64_t axis) {
    const Ref stride =
        tensorPart(bound(*object), concat("stride(", axis, ")"), tensor->index,
                   tensor->strides + axis * sizeOf(tensor->index, ast_), axis + 1 == tensor->rank);
    return unplaced(ir::binary("*", stride, value(*indexes[axis])));
  };
  // Each step moves the pointer by itself, as their sum may not fit the type of an index.
  Ref row = tensorPart(bound(*object), "data()", tensor->pointer, 0);
  for (int64_t axis = 0; axis + 1 < tensor->rank; ++axis)
    row = unplaced(ir::binary("+", row, stepAlong(axis)));
  return placed({.kind = Kind::Element,
                 .type = typeOf(written.getType()),
                 .operands = {row, stepAlong(tensor->rank - 1)}},
                written);
}

} // namespace cuperf::lower
