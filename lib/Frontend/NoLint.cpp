#include "Frontend/NoLint.h"

#include "Core/LineEnds.h"

#include <clang-tidy/NoLintDirectiveHandler.h>
#include <clang/Basic/FileManager.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Tooling/Core/Diagnostic.h>

using namespace clang;

namespace cuperf {

/// clang-tidy's handler looks only at a diagnostic in flight, so each question is sent as one.
class NoLint::Reader : public DiagnosticConsumer {
public:
  explicit Reader(std::function<std::string(const std::string &)> read) : read_(std::move(read)) {}

  bool suppresses(const Location &where, std::string_view check) {
    const auto [file, isNew] = commented_.try_emplace(where.file);
    if (isNew)
      file->second = load(where.file);
    if (file->second.isInvalid() || where.line == 0)
      return false;
    check_ = check;
    engine_.Report(sources_.translateLineCol(file->second, where.line, std::max(where.column, 1U)),
                   engine_.getCustomDiagID(DiagnosticsEngine::Warning, "question"));
    return answer_;
  }

  std::vector<Remark> problems;

private:
  FileID load(const std::string &path) {
    const std::string text = withLineFeeds(read_(path));
    if (text.find("NOLINT") == std::string::npos)
      return {};
    const FileEntryRef entry = files_.getVirtualFileRef(path, text.size(), 0);
    sources_.overrideFileContents(entry, llvm::MemoryBuffer::getMemBufferCopy(text, path));
    return sources_.createFileID(entry, {}, SrcMgr::C_User);
  }

  void HandleDiagnostic(DiagnosticsEngine::Level level, const Diagnostic &question) override {
    SmallVector<tooling::Diagnostic, 1> errors;
    answer_ = handler_.shouldSuppress(level, question, check_, errors, true, true);
    const FileID file = sources_.getFileID(question.getLocation());
    for (const tooling::Diagnostic &error : errors)
      problems.push_back(
          {{error.Message.FilePath, sources_.getLineNumber(file, error.Message.FileOffset),
            sources_.getColumnNumber(file, error.Message.FileOffset)},
           error.Message.Message});
  }

  std::function<std::string(const std::string &)> read_;
  DiagnosticOptions options_;
  DiagnosticsEngine engine_{DiagnosticIDs::create(), options_, this, false};
  FileManager files_{{}};
  SourceManager sources_{engine_, files_};
  tidy::NoLintDirectiveHandler handler_;
  /// Invalid for a file with no such comment.
  std::map<std::string, FileID> commented_;
  std::string check_;
  bool answer_ = false;
};

NoLint::NoLint(std::function<std::string(const std::string &)> read)
    : reader_(std::make_unique<Reader>(std::move(read))) {}
NoLint::~NoLint() = default;

bool NoLint::suppresses(const Location &where, std::string_view check) {
  return reader_->suppresses(where, check);
}

const std::vector<Remark> &NoLint::problems() const { return reader_->problems; }

} // namespace cuperf
