#pragma once

#include "Frontend/ClangSession.h"

#include <clang/Lex/PPCallbacks.h>

// Which system headers to precompile for a unit. The user's own files are never precompiled, so
// the system headers that they include are read ahead of them. A plan is a cheap guess at how to do
// that without changing what any macro means, and the parse that uses it proves the guess or not.
namespace cuperf {

/// One line for each step: an #include, or a #define or #undef that later headers must see.
struct HeaderPlan {
  struct Step {
    std::string directive;
    /// Empty for an #include.
    std::string macro;
  };
  std::vector<Step> steps;
  /// The first few steps that include a third party's library. Each is precompiled by itself, ahead
  /// of the rest, so that units which go on to include other things share that work.
  std::vector<size_t> shared;

  /// Where the text of a layer appears to be. The last layer, past the shared ones, is `text()`.
  static std::string pathOfLayer(size_t layer);
  /// The header to precompile, with the steps from its second line on. It leaves the user's macros
  /// as they were.
  std::string text() const;
};

/// What failed plans of a unit have shown.
struct PlanLimits {
  /// Macros of the user's that the system headers may use.
  std::set<std::string> macros;
  /// Directives that were guessed wrongly, and those before which the plan must end.
  std::set<std::string> omitted, ends;
  /// No library can be read ahead of the other system headers.
  bool keepsOrder = false;

  bool operator==(const PlanLimits &) const = default;
};

/// Preprocesses the user's files alone, as if the system headers were empty.
HeaderPlan planHeaders(const clang::CompilerInvocation &invocation, const std::string &directory,
                       const std::map<std::string, std::string> &overlay, const PlanLimits &limits);

/// Watches a parse that uses the precompiled `plan`, and tightens `limits` if that makes any
/// difference to the preprocessor.
std::unique_ptr<clang::PPCallbacks> verifyPlan(clang::Preprocessor &preprocessor,
                                               const HeaderPlan &plan, PlanLimits &limits);

/// Watches the precompilation of `plan`. Where a header changes one of the plan's macros, which a
/// later parse could not repeat, `obstacle` becomes the directive that set the macro.
std::unique_ptr<clang::PPCallbacks> watchPlannedMacros(const clang::SourceManager &sources,
                                                       const HeaderPlan &plan,
                                                       std::optional<std::string> &obstacle);

} // namespace cuperf
