#include "Frontend/TidyFile.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/LineEnds.h"

#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/YAMLParser.h>

namespace yaml = llvm::yaml;

namespace cuperf {
namespace {

const Strings &tidyKeys() {
  static const Strings keys =
      split("CheckOptions Checks CustomChecks ExcludeHeaderFilterRegex ExtraArgs ExtraArgsBefore "
            "FormatStyle HeaderFileExtensions HeaderFilterRegex ImplementationFileExtensions "
            "InheritParentConfig RemovedArgs SystemHeaders UseColor User WarningsAsErrors",
            ' ');
  return keys;
}

std::string scalarOf(yaml::Node *node) {
  llvm::SmallString<64> storage;
  if (const auto *block = llvm::dyn_cast_or_null<yaml::BlockScalarNode>(node))
    return block->getValue().str();
  const auto *scalar = llvm::dyn_cast_or_null<yaml::ScalarNode>(node);
  return scalar ? scalar->getValue(storage).str() : "";
}

bool isNull(yaml::Node *node) {
  const auto *scalar = llvm::dyn_cast_or_null<yaml::ScalarNode>(node);
  return !node || llvm::isa<yaml::NullNode>(node) ||
         (scalar && isOneOf(scalar->getRawValue(), {"~", "null"}));
}

class TidyFileReader {
public:
  TidyFileReader(std::string_view text, std::string path)
      : text_(withLineFeeds(text)), path_(std::move(path)) {
    sources_.setDiagHandler(
        [](const llvm::SMDiagnostic &diagnostic, void *reader) {
          static_cast<TidyFileReader *>(reader)->fail(diagnostic.getLoc(),
                                                      diagnostic.getMessage().str());
        },
        this);
  }

  std::string read(std::vector<Remark> &problems) {
    yaml::Stream stream(text_, sources_);
    std::string usable;
    for (yaml::Document &document : stream) {
      yaml::Node *root = document.getRoot();
      if (auto *settings = llvm::dyn_cast_or_null<yaml::MappingNode>(root))
        for (yaml::KeyValueNode &setting : *settings)
          add(setting, usable, problems);
      else if (!isNull(root))
        fail(root->getSourceRange().Start, "expected lines of the form `Key: value`");
    }
    if (error_)
      throw UserError(displayPath(path_), ":", error_->where.line, ": ", error_->text);
    return concat("{", usable, "}");
  }

private:
  void add(yaml::KeyValueNode &setting, std::string &usable, std::vector<Remark> &problems) {
    const std::string key = scalarOf(setting.getKey());
    const llvm::SMLoc place =
        setting.getKey() ? setting.getKey()->getSourceRange().Start : llvm::SMLoc();
    // Older versions of --dump-config wrote this one, which had no effect.
    if (error_ || key == "AnalyzeTemporaryDtors")
      return;
    if (!llvm::is_contained(tidyKeys(), key)) {
      const std::string unknown = concat("unknown key '", key, "'");
      const auto meant = llvm::find_if(tidyKeys(), [&](llvm::StringRef known) {
        return known.edit_distance_insensitive(key) <= known.size() / 5;
      });
      if (meant != tidyKeys().end())
        fail(place, concat(unknown, "; did you mean ", *meant, "?"));
      // An option that has lost its indentation.
      else if (key.find('.') != std::string::npos)
        fail(place, unknown + "; options belong under CheckOptions, indented");
      else if (!llvm::all_of(key, isIdentifierChar))
        fail(place, unknown + "; expected `Key: value`");
      else
        problems.push_back({locate(place), unknown + " is ignored"});
    } else if (!isNull(setting.getValue())) {
      for (; line_ < locate(place).line; ++line_)
        usable += '\n';
      usable += concat(key, ": ", flowOf(setting.getValue()), ", ");
    }
  }

  /// The node on one line.
  std::string flowOf(yaml::Node *node) {
    Strings parts;
    if (auto *mapping = llvm::dyn_cast_or_null<yaml::MappingNode>(node)) {
      for (yaml::KeyValueNode &entry : *mapping) {
        if (llvm::is_contained(tidyKeys(), scalarOf(entry.getKey())))
          fail(entry.getKey()->getSourceRange().Start,
               concat("the key '", scalarOf(entry.getKey()), "' must not be indented"));
        const std::string key = flowOf(entry.getKey());
        parts.push_back(concat(key, ": ", flowOf(entry.getValue())));
      }
      return concat("{", join(parts, ", "), "}");
    }
    if (auto *sequence = llvm::dyn_cast_or_null<yaml::SequenceNode>(node)) {
      for (yaml::Node &item : *sequence)
        parts.push_back(flowOf(&item));
      return concat("[", join(parts, ", "), "]");
    }
    if (llvm::isa_and_nonnull<yaml::AliasNode>(node))
      fail(node->getSourceRange().Start, "clang-tidy does not read YAML aliases");
    return concat('"', yaml::escape(scalarOf(node), false), '"');
  }

  Location locate(llvm::SMLoc place) const {
    if (!place.isValid() || sources_.FindBufferContainingLoc(place) == 0)
      return {path_, line_, 1};
    const auto [line, column] = sources_.getLineAndColumn(place);
    return {path_, line, column};
  }

  void fail(llvm::SMLoc place, std::string text) {
    if (!error_)
      error_ = {locate(place), std::move(text)};
  }

  std::string text_, path_;
  llvm::SourceMgr sources_;
  unsigned line_ = 1;
  std::optional<Remark> error_;
};

} // namespace

std::string usableTidyText(std::string_view text, const std::string &path,
                           std::vector<Remark> &problems) {
  return TidyFileReader(text, canonicalPath(path)).read(problems);
}

} // namespace cuperf
