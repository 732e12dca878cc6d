#pragma once

#include "Core/TextEdit.h"
#include "checks/Check.h"

#include <clang-tidy/ClangTidyCheck.h>
#include <clang-tidy/ClangTidyModule.h>

namespace cuperf {

/// One of the project's checks as clang-tidy knows it: its name and options, and as yet no logic.
class TidyCheck : public clang::tidy::ClangTidyCheck {
public:
  TidyCheck(const Check &check, clang::tidy::ClangTidyContext *context)
      : ClangTidyCheck(check.name, context), check_(check) {
    for (const CheckOption &option : check.options) {
      const auto text = Options.get(option.name);
      const auto value = text ? parseOptionValue(*text) : option.byDefault;
      if (!value)
        configurationDiag("invalid value '%0' for option '%1.%2'; expected a number")
            << *text << check.name << option.name;
      settings_[concat(check.name, ".", option.name)] = value.value_or(option.byDefault);
    }
  }

  bool isLanguageVersionSupported(const clang::LangOptions &language) const override {
    return language.CUDA;
  }

  void storeOptions(clang::tidy::ClangTidyOptions::OptionMap &options) override {
    for (const CheckOption &option : check_.options)
      Options.store(options, option.name,
                    formatNumber(settings_.at(concat(check_.name, ".", option.name)), 6));
  }

protected:
  const Check &check_;
  CheckSettings settings_;
};

/// clang-tidy applies WarningsAsErrors by itself.
inline clang::DiagnosticIDs::Level levelOf(const Finding &finding) {
  return finding.check == kStaleCopyCheck ? clang::DiagnosticIDs::Error
                                          : clang::DiagnosticIDs::Warning;
}

/// `start` is that of the edit's file.
inline clang::FixItHint hintOf(const TextEdit &edit, clang::SourceLocation start) {
  const clang::SourceLocation begin = start.getLocWithOffset(edit.offset);
  return clang::FixItHint::CreateReplacement(
      clang::CharSourceRange::getCharRange(begin, begin.getLocWithOffset(edit.length)), edit.text);
}

/// The one `Shared` of all the checks that watch this preprocessor, made from it on first use.
template <class Shared> std::shared_ptr<Shared> sharedBy(clang::Preprocessor &preprocessor) {
  thread_local std::weak_ptr<Shared> latest;
  thread_local const clang::Preprocessor *owner = nullptr;
  std::shared_ptr<Shared> shared = latest.lock();
  if (!shared || owner != &preprocessor)
    latest = shared = std::make_shared<Shared>(preprocessor);
  owner = &preprocessor;
  return shared;
}

/// Defining one of these at namespace scope gives clang-tidy an `Adapter` for each check.
template <class Adapter> class TidyRegistration {
  struct Module : clang::tidy::ClangTidyModule {
    void addCheckFactories(clang::tidy::ClangTidyCheckFactories &factories) override {
      for (const Check &check : Registered<Check>::all())
        factories.registerCheckFactory(
            check.name, [&check](llvm::StringRef, clang::tidy::ClangTidyContext *context) {
              return std::make_unique<Adapter>(check, context);
            });
    }
  };

  clang::tidy::ClangTidyModuleRegistry::Add<Module> entry_{"cuda-module",
                                                           "Performance checks for CUDA kernels."};
};

} // namespace cuperf
