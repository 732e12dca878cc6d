#pragma once

#include "Kernel/UnitIndex.h"

// What is known of PyTorch's tensors, beyond what its headers show.
namespace cuperf {

/// A `PackedTensorAccessor`: where its two arrays lie, in bytes, and what they hold.
struct TensorAccessor {
  int64_t rank = 0, sizes = 0, strides = 0;
  clang::QualType index, pointer;
};
std::optional<TensorAccessor> tensorAccessorOf(clang::QualType type, const SourceMap &source);

/// Whether it is a function of PyTorch that changes no tensor that exists, and no setting.
/// Nothing for any other function.
std::optional<bool> onlyLooksInTorch(const clang::FunctionDecl &function, const SourceMap &source);

/// Whether two arguments of a launch are the data of tensors, one of which was just made by
/// `empty`, `zeros` or the like, and has not been handed to anything that could make a view of it.
bool areTensorsApart(const clang::Expr &one, const clang::Expr &other, const UnitIndex &index);

} // namespace cuperf
