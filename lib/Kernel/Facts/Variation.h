#pragma once

#include "Core/Finding.h"
#include "Core/Text.h"

#include <optional>
#include <set>

namespace cuperf {

/// Something that another -D, another arm of an #if or another template argument may change.
struct Variation {
  enum class Kind {
    Value,
    Type,
    /// A library's macro that leaves its argument out, as `assert` does under NDEBUG.
    Assertion,
    /// An #if within a function.
    Directive,
    /// A function, a class, or a macro that is neither a constant nor a type.
    Code,
  };
  Kind kind;
  std::string name;
  Location where;
  /// After the kernel, these hold only where it is as it was parsed: all of the tests for #if, or
  /// else the constant expression. With neither, it cannot be tested.
  Strings directiveTests;
  std::string constantTest;

  bool isTestable() const { return !directiveTests.empty() || !constantTest.empty(); }
  Remark remark(std::string_view consequence) const {
    return {where, concat(name, " may be something else in another configuration, ", consequence)};
  }
};

/// What some code is made from, with the functions, types, constants and macros that it uses.
struct Dependencies {
  std::vector<Variation> variations;
  std::set<std::string> macros;
  /// Of the tokens of the code itself, and of all of it. Spacing and comments do not count.
  std::string ownDigest, digest;

  /// The first of one of those kinds, or null.
  const Variation *find(std::initializer_list<Variation::Kind> kinds) const {
    for (const Variation &variation : variations)
      for (const Variation::Kind kind : kinds)
        if (variation.kind == kind)
          return &variation;
    return nullptr;
  }
};

} // namespace cuperf
