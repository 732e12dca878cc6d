#pragma once

#include "Core/Text.h"
#include "Frontend/ParserFiles.h"

#include <clang/Frontend/CompilerInstance.h>
#include <clang/Frontend/FrontendAction.h>

namespace cuperf {

/// Clang's own headers, as installed beside the programs.
std::string resourceDirectory();

/// Finishes what `clangArguments` cannot say on a command line. It leaves other commands alone.
void completeDialect(clang::CompilerInvocation &invocation);
bool isInDialect(const clang::CompilerInvocation &invocation);

/// Whether this error is an artefact of the dialect, or one that nvcc does not make.
bool isSpurious(const clang::Diagnostic &error);

/// Chooses the library functions whose bodies go unparsed, as no model enters them.
class BodySkipper {
public:
  bool skips(clang::Decl &function);
  /// Leaves them as if only declared, lest an analysis take them to do nothing.
  void finish() const;

private:
  std::vector<clang::FunctionDecl *> skipped_;
};

class ErrorCollector : public clang::DiagnosticConsumer {
public:
  struct Error {
    unsigned id;
    std::string text;
    /// Its own place, then the instantiations that led there.
    std::vector<clang::SourceLocation> places;
  };
  std::vector<Error> errors;

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level,
                        const clang::Diagnostic &diagnostic) override;

private:
  bool keptLast_ = false;
};

/// Runs Clang's driver in `directory`. Null, with the errors collected, if it objects.
std::shared_ptr<clang::CompilerInvocation>
invocationOf(const Strings &arguments, const std::string &directory, ErrorCollector &collector);

/// One run of Clang, stopped short of the end so that its results stay in memory.
class ClangSession {
public:
  ClangSession(const clang::CompilerInvocation &invocation, const FileSystemPointer &files,
               std::unique_ptr<clang::FrontendAction> action,
               const std::map<std::string, std::string> &overlay = {});
  ClangSession(const ClangSession &) = delete;
  ~ClangSession();

  void run() { llvm::consumeError(action_->Execute()); }
  /// In place of `run`: hands over each token that is not from a system header.
  void lex(llvm::function_ref<void(const clang::Token &)> visit);

  ErrorCollector collector;
  clang::CompilerInstance compiler;
  bool started = false;

private:
  std::unique_ptr<clang::FrontendAction> action_;
};

} // namespace cuperf
