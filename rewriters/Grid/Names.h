#pragma once

#include "Edit/SourceEditor.h"

#include <set>

namespace cuperf::grid {

/// The names in generated code, none of which means anything in the kernel yet.
class Names {
public:
  using Arguments = std::map<std::string, std::string>;

  Names(SourceEditor &editor, const SourceMap &source, const clang::FunctionDecl &kernel)
      : editor_(editor), source_(source), kernel_(kernel) {}

  /// The same wish gives the same name. "min", "fmaxf" and the like give CUDA's functions.
  const std::string &operator()(const std::string &wanted);
  /// For something beside the kernel: the kernel's name with a word added, in the same style.
  std::string beside(const std::string &before, const std::string &after,
                     const std::set<std::string> &taken = {}) const;
  /// Replaces each `$name` with its fresh name, and each `${key}` with the argument as it is.
  std::string fill(std::string_view pattern, const Arguments &arguments = {});
  /// Whether the code uses the name, outside comments, or through a macro.
  bool isUsed(const std::string &name, std::string_view code);

private:
  SourceEditor &editor_;
  const SourceMap &source_;
  const clang::FunctionDecl &kernel_;
  std::map<std::string, std::string> given_;
  std::map<std::string, Strings> macrosUsing_;
};

/// "aTile" from "a" and "Tile", or "pixelsTile" from "image.pixels".
std::string derivedName(std::string_view base, std::string_view suffix);

} // namespace cuperf::grid
