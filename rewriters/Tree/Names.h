#pragma once

#include "Edit/SourceEditor.h"

#include <set>

namespace cuperf {

/// The names in generated code, none of which means anything in the kernel yet.
class Names {
public:
  using Arguments = std::map<std::string, std::string>;

  Names(SourceEditor &editor, const clang::FunctionDecl &kernel)
      : editor_(editor), kernel_(kernel) {}

  /// The same wish gives the same name.
  const std::string &operator()(const std::string &wanted);
  void give(const std::string &wanted, const std::string &name) { given_[wanted] = name; }
  /// Replaces each `$name` with its fresh name, and each `${key}` with the argument as it is.
  std::string fill(std::string_view pattern, const Arguments &arguments = {});

private:
  SourceEditor &editor_;
  const clang::FunctionDecl &kernel_;
  std::map<std::string, std::string> given_;
};

} // namespace cuperf
