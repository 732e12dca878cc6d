#pragma once

#include "Core/Cache.h"
#include "Frontend/HeaderPlan.h"
#include "Frontend/Parser.h"

namespace cuperf {

/// The prelude and a unit's system headers, precompiled. Units that plan alike share them.
class PrecompiledHeaders {
public:
  /// Loads them, or builds them first. Nothing where they cannot be had.
  static std::optional<PrecompiledHeaders> obtain(const clang::CompilerInvocation &invocation,
                                                  const Strings &flags, const ParseRequest &request,
                                                  const Cache &cache);

  /// Makes a parse start from them. This must outlive it.
  void attach(clang::CompilerInvocation &invocation, FileSystemPointer &files) const;
  void watch(clang::Preprocessor &preprocessor);
  /// After the parse: whether it was the same as one without them. If not, the next will plan
  /// better.
  bool confirm() const;

  bool hasOnlyPrelude() const { return plan_.steps.empty(); }
  /// The cache's keys for the files that went into them.
  Strings inputsKeys() const;

private:
  /// One precompiled header, which goes on from those before it.
  struct Layer {
    std::shared_ptr<const std::string> text;
    std::string inputsKey, digest;
    /// Where it could not be built: the first directive that has to go.
    std::optional<std::string> obstacle;
    std::shared_ptr<const Cache::Entry> bytes;
  };

  explicit PrecompiledHeaders(const Cache &cache) : cache_(&cache) {}

  /// False where one of them cannot be had.
  bool obtainLayers(const std::string &setting, const clang::CompilerInvocation &invocation,
                    const std::string &directory);
  bool load(const std::string &key, Layer &layer) const;
  void build(const std::string &key, const std::string &text,
             const clang::CompilerInvocation &invocation, const std::string &directory) const;

  const Cache *cache_;
  HeaderPlan plan_;
  std::string limitsKey_;
  PlanLimits plannedWith_, limits_;
  std::vector<Layer> layers_;
};

} // namespace cuperf
