#pragma once

#include "Core/Files.h"
#include "Forecast/Workload.h"
#include "Frontend/CompileUnit.h"
#include "Frontend/TidyConfig.h"
#include "Warp/TracedAccess.h"
#include "checks/Check.h"

#include <functional>
#include <set>

namespace cuperf {

class Baseline;
class Cache;
class GitChanges;

enum class PtxasUse { Never, WhereRegistersMayMatter, Always };

/// What to analyse, and how.
struct Request {
  /// compile_commands.json or its folder; "auto" to search for one; empty for loose files.
  std::string database;
  /// In place of a database: commands that have been read already.
  std::shared_ptr<const std::vector<CompileUnit>> units;
  /// Whether those are all of the build's.
  bool unitsCoverBuild = false;
  /// Sources, headers or folders; empty for the whole database.
  Strings files;
  /// nvcc options, added to every unit's own.
  Strings extraFlags;
  /// Replaces the targets of every unit.
  std::optional<Arch> arch;
  const Gpu *gpu = nullptr;
  std::string cudaPath;
  unsigned jobs = 0;
  std::optional<Extent> fallbackBlock;
  /// Set, even if empty, to have each launch's work counted and its time predicted.
  std::optional<Sizes> sizes;
  PtxasUse ptxas = PtxasUse::WhereRegistersMayMatter;
  std::set<std::string> disabledChecks;
  CheckSettings settings;
  /// The configuration for a unit's file. `disabledChecks` and `settings` override it.
  std::function<TidyConfig(const std::string &file)> tidyConfig;
  /// Hide what the baseline knows, and what lies outside the changes.
  std::shared_ptr<const Baseline> baseline;
  std::shared_ptr<const GitChanges> changes;
  /// An editor's buffers, read in place of what is on disk. Only these files are reported on.
  FileContents unsaved;
  /// Read by every unit in place of what is on disk, where `unsaved` is empty.
  FileContents overlay;
  /// For precompiled headers and units' results; null for none.
  const Cache *cache = nullptr;
  /// Called, from any thread but one at a time, as units are taken up and once all are done.
  std::function<void(size_t done, size_t total, const std::string &file)> onProgress;
  /// Of `files`, takes only .cu and .cuh, and those that the database compiles as CUDA.
  bool skipsHostCode = false;
  /// Traces the kernels, named by `readableSymbol`, that have accesses of unknown cost. May be
  /// empty.
  std::function<Traces(const std::set<std::string> &kernels)> trace;

  std::string read(const std::string &file) const {
    const FileContents &texts = unsaved.empty() ? overlay : unsaved;
    const auto buffer = texts.find(file);
    return buffer == texts.end() ? readFile(file) : buffer->second;
  }
};

} // namespace cuperf
