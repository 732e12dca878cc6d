#pragma once

#include "rewriters/Grid/Steps.h"
#include "rewriters/RewriteContext.h"

namespace cuperf::grid {

struct NewKernel {
  /// The word added to the original's name.
  std::string suffix;
  /// Why it is faster, in a sentence.
  std::string why;
  /// They go in front of the original's.
  Strings templateParameters;
  /// The arguments of __launch_bounds__.
  std::string launchBounds;
  std::string body;
};

/// One way to launch the new kernel. The first whose conditions hold is taken. The last is right
/// for every launch, unless it has a condition: then exactly one of them holds.
struct Variant {
  /// Where it is right, and where it is fastest. The latter must hold of the later ones too.
  std::string condition, paysWhere;
  Strings templateArguments;
  std::string grid, block;
};

/// Adds a specialised kernel after the original, and a host function that chooses between the two,
/// and turns the unit's launches into calls of that function. The original stays as it is, so
/// launches that are not seen go on working.
///
/// The function's parameters are `$grid`, `$block` and the kernel's own.
class Dispatch {
public:
  /// Throws unless the kernel has launches that can be redirected. With `steps`, those are the
  /// launches in such loops, and the function, which also takes `$steps`, returns how many it ran
  /// beyond the first.
  Dispatch(RewriteContext &context, Attempt &attempt, Names &names,
           const std::optional<Steps> &steps = {});

  /// Host statements that run ahead of the choice.
  void compute(const std::string &statements);
  /// The original runs unless this holds. Conditions are tested in the order given.
  void require(const std::string &condition);
  void requireFirst(const std::string &condition) {
    conditions_.insert(conditions_.begin(), condition);
  }
  /// The same for a condition that only speed depends on, which validation may override.
  void prefer(const std::string &condition);
  /// A launch may give the original this much dynamic shared memory, rather than none.
  void allowSharedBytes(int64_t bytes) { sharedBytes_ = bytes; }
  /// A host variable that becomes a parameter of the new kernel if that mentions it.
  void offer(const std::string &type, const std::string &name) {
    offered_.emplace_back(type, name);
  }
  /// The new kernel gets the parameter as a constant.
  void specialise(const clang::VarDecl &parameter, int64_t value);
  /// The new kernel declares it __restrict__.
  void restrict(const clang::VarDecl &parameter) { restricted_.insert(&parameter); }
  /// The digest of something in the host code that the new kernel is right only with.
  void relyOn(const std::string &digest) { reliedOn_.insert(digest); }

  void finish(const NewKernel &kernel, const std::vector<Variant> &variants);

private:
  void requirePlainDeclaration() const;
  void requireCopyable() const;
  void findLaunches();
  bool canRedirect(const UnitIndex::Reference &reference);
  void requireValidLaunch();
  void readConfiguration();
  void testFor(const Variation &variation);
  void testSteppedArguments();
  /// Makes them template parameters in the text, and returns those with their defaults.
  Strings deferConfiguredTypes(std::string &code);
  std::string choiceText(const std::string &name, const Strings &arguments,
                         const std::vector<Variant> &variants);
  std::string fallbackText();
  void requireOwnWords(const std::string &code) const;
  void redirect(const UnitIndex::Reference &reference, const std::string &name,
                SourceEditor &editor) const;
  std::string templateHeader(Strings parameters, const Strings &last = {}) const;
  std::string templateArguments(Strings arguments) const;
  std::string parameterText(unsigned position, bool forKernel) const;
  std::string nameOf(unsigned position, bool forKernel) const;
  std::string signature(const std::string &name);
  std::string kernelText(const NewKernel &kernel, const std::string &name, Strings &arguments);

  RewriteContext &context_;
  Attempt &attempt_;
  Names &names_;
  const clang::FunctionDecl &written_;
  const std::optional<Steps> steps_;
  std::vector<UnitIndex::Reference> launches_;
  /// The names of the strides that the launches pass.
  Strings strides_;
  /// The declaration after which the host function must be declared too, if any.
  const clang::FunctionDecl *prototype_ = nullptr;
  bool passesStream_ = false;
  /// Other units call the host function too.
  bool isExported_ = false;
  int64_t sharedBytes_ = 0;
  Strings statements_, conditions_, preferences_;
  /// What holds at compile time in the configuration that was checked.
  Strings directiveTests_, constantTests_;
  std::vector<std::pair<std::string, std::string>> offered_;
  std::map<const clang::VarDecl *, int64_t> specialised_;
  std::set<const clang::VarDecl *> restricted_;
  std::set<std::string> reliedOn_;
};

} // namespace cuperf::grid
