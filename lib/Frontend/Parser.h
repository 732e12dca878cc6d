#pragma once

#include "Core/Files.h"
#include "Core/Finding.h"
#include "Core/Toolkit.h"
#include "Frontend/CompileUnit.h"

#include <functional>
#include <memory>
#include <set>

namespace cuperf {

class Cache;
class SourceMap;
struct FilesRead;

struct ParseRequest {
  const CompileUnit &unit;
  Arch arch;
  std::optional<Toolkit> toolkit;
  /// Read in place of what is on disk.
  const FileContents &overlay;
  /// Where system headers are kept precompiled, if anywhere.
  const Cache *cache = nullptr;
  /// Learns of the files that the result depends on.
  FilesRead *seen = nullptr;
  /// Errors are to be expected, so that no slow parse is spent on making sure of them.
  bool isBeingEdited = false;
  /// Likewise for host code, whose errors are not shown.
  bool onlyForConstants = false;
};

/// An AST, alive for as long as this is.
class ParsedUnit {
public:
  virtual ~ParsedUnit() = default;
  /// Null where Clang could not start.
  virtual const SourceMap *sourceMap() const = 0;

  std::vector<Remark> errors;
  /// Canonical paths of the main file and of the headers that are not system headers.
  std::set<std::string> userFiles;
  /// The user's files test the architecture, so that other targets may have other code.
  bool testsArchitecture = false;
  /// Keywords were inserted or unused templates skipped, so that the AST cannot guide edits.
  bool differsFromText = false;
};

/// Parses as the unit's compiler would, trying again more leniently where Clang is stricter.
std::unique_ptr<ParsedUnit> parse(const ParseRequest &request);

struct Preprocessed {
  /// Equal for targets on which the user's code is the same.
  size_t fingerprint = 0;
  std::set<std::string> userFiles;
};
Preprocessed preprocess(const ParseRequest &request);

/// Runs `work`, and returns false instead of dying if it crashes.
bool survives(const std::function<void()> &work);

} // namespace cuperf
