#include "Exec/Build/Mirror.h"

#include "Core/Error.h"
#include "Core/ScratchRoot.h"
#include "Exec/Build/Mentions.h"
#include "Exec/Build/Nvcc.h"

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <unistd.h>
#include <utility>

namespace fs = std::filesystem;

namespace cuperf {
namespace {

/// Larger files are data, which count against the budget.
constexpr uintmax_t kMaxSmallFileBytes = uintmax_t{64} << 20;
constexpr uintmax_t kMaxScannedBytes = uintmax_t{1} << 20;
constexpr intmax_t kMaxFiles = 300'000;
constexpr intmax_t kGibibyte = intmax_t{1} << 30;

bool holdsAny(const std::string &folder, const std::set<std::string> &paths) {
  return std::ranges::any_of(paths,
                             [&](const std::string &path) { return isWithin(path, folder); });
}

bool isScratchName(const std::string &name) {
  return name.starts_with("cuperf-") && name.size() == fileName(scratchRoot()).size();
}

} // namespace

bool Mirror::Budget::pay(const std::string &path) {
  Budget left = *this;
  std::error_code error;
  const auto take = [&](const fs::directory_entry &entry) {
    --left.files;
    if (!entry.is_symlink(error) && entry.is_regular_file(error))
      left.bytes -= entry.file_size(error);
    return left.files >= 0 && left.bytes >= 0;
  };
  const fs::directory_entry top(path, error);
  bool fits = take(top);
  if (!top.is_symlink(error))
    for (fs::recursive_directory_iterator
             entry(path, fs::directory_options::skip_permission_denied, error),
         end;
         fits && entry != end; entry.increment(error))
      fits = take(*entry);
  if (fits)
    *this = left;
  return fits;
}

Mirror::Mirror(const std::set<std::string> &roots, std::set<std::string> leftOut,
               const std::optional<Trial> &trial)
    : sandbox_(std::make_shared<Sandbox>(
          Sandbox{.kind = trial ? Sandbox::available() : Sandbox::Kind::None})),
      mayLink_(!trial || sandbox_->kind != Sandbox::Kind::None), roots_(roots),
      leftOut_(std::move(leftOut)) {
  if (roots.contains("/"))
    throw UserError("cannot copy the root folder; run from within the project");
  if (sandbox_->kind == Sandbox::Kind::View)
    fs::create_directory(sandbox_->originals = scratch_.path() + "/originals");
  if (trial) {
    // A search keeps many copies at a time.
    const auto room = static_cast<intmax_t>(fs::space(scratch_.path()).available / 32);
    named_ = mayLink_ ? Budget{20'000, std::min(room, kGibibyte)} : Budget{kMaxFiles, 8 * room};
    spare_ = mayLink_ ? Budget{2'000, std::min(room, kGibibyte / 16)}
                      : Budget{20'000, std::min(room, kGibibyte)};
  }
  for (const std::string &root : roots)
    if (!isCopied(root))
      copy(root, true);
  if (!trial)
    return;
  directory_ = trial->directory;
  strings_ = trial->strings;
  fs::create_directory(environment_["TMPDIR"] = scratch_.path() + "/tmp");
  followAll(*trial);
  ownFolder(directory_);
  if (sandbox_->kind == Sandbox::Kind::View) {
    showAtOwnPaths();
    for (const std::string &text : strings_)
      if (spellings_.contains(text))
        letCreate(spellings_[text]);
    return;
  }
  redirectHome();
  for (const std::string &file : texts_)
    if (const std::string text = readFile(file); redirected(text) != text) {
      write(file, text);
      fs::last_write_time(pathOf(file), fs::last_write_time(file));
    }
}

void Mirror::ownFolder(const std::string &folder) const {
  if (folder != "/")
    ownFolder(parentPath(folder));
  if (fs::is_directory(fs::symlink_status(pathOf(folder))))
    return;
  fs::remove(pathOf(folder));
  fs::create_directory(pathOf(folder));
  std::error_code unreadable;
  if (mayLink_ && !isWithinAny(folder, leftOut_))
    for (const fs::directory_entry &entry : fs::directory_iterator(folder, unreadable))
      link(entry.path());
}

void Mirror::link(const std::string &path) const {
  fs::create_symlink(originalOf(path), pathOf(path));
}

bool Mirror::isCopied(const std::string &path) const { return isWithinAny(path, copied_); }

void Mirror::copy(const std::string &path, bool isRoot) {
  copied_.insert(path);
  ownFolder(parentPath(path));
  fs::remove(pathOf(path));
  if (!isRoot && !fs::is_directory(fs::symlink_status(path)))
    return copyEntry(path);
  fs::create_directory(pathOf(path));
  if (leftOut_.contains(path))
    return;
  intmax_t files = 0;
  std::error_code absent;
  for (fs::recursive_directory_iterator
           entry(path, fs::directory_options::skip_permission_denied, absent),
       end;
       entry != end; ++entry) {
    const std::string inner = entry->path();
    const std::string name = fileName(inner);
    if (++files > kMaxFiles)
      throw UserError("cannot copy ", path, ": it holds over ", kMaxFiles, " files");
    const fs::file_status status = entry->symlink_status(absent);
    if (fs::is_directory(status)) {
      const bool isLinked = mayLink_ && isOneOf(name, {".git", ".hg", ".venv", "node_modules"}) &&
                            !holdsAny(inner, roots_);
      // CMake's objects depend on the original's headers, and so would miss a change to the copy's.
      if (isLinked || leftOut_.contains(inner) || name == "CMakeFiles" || isScratchName(name))
        entry.disable_recursion_pending();
      isLinked ? link(inner) : static_cast<void>(fs::create_directory(pathOf(inner)));
    } else if (isRoot && fs::is_regular_file(status) && entry->file_size() > kMaxSmallFileBytes &&
               !named_.pay(inner)) {
      sandbox_->withheld.push_back(inner);
      if (mayLink_)
        link(inner);
    } else {
      copyEntry(inner);
    }
  }
}

/// A link or a file. Sockets and the like are left out.
void Mirror::copyEntry(const std::string &path) {
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path, error);
  if (fs::is_symlink(status)) {
    // One step only, as the last name may be a link to what a build has yet to make.
    const fs::path next = absolutePath(fs::read_symlink(path), parentPath(path));
    const std::string target =
        withoutLastSlash(fs::is_symlink(next, error) && next.has_filename()
                             ? absolutePath(next.filename(), canonicalPath(next.parent_path()))
                             : canonicalPath(next));
    const bool staysOutside = !isWithinAny(target, roots_) && isInstalled(target);
    fs::create_symlink(staysOutside ? target : pathOf(target), pathOf(path));
    if (!staysOutside)
      linkTargets_.push_back(target);
  } else if (fs::is_regular_file(status) && ::access(path.c_str(), R_OK) == 0) {
    if (!fs::copy_file(path, pathOf(path), error) && isFile(path))
      throw UserError("cannot copy ", path, ": ", error.message(),
                      "; TMPDIR names the folder for copies");
    fs::last_write_time(pathOf(path), fs::last_write_time(path, error), error);
    if (isSource(path))
      sources_.push_back(path);
    if (mayMentionPaths(path) && fs::file_size(path, error) <= kMaxScannedBytes)
      texts_.push_back(path);
  }
}

/// Makes a path outside the roots lead to a copy, or lets a trial make a file there.
void Mirror::borrow(const std::string &path) {
  std::error_code error;
  const std::string there = fs::is_symlink(path, error) ? path : existingPartOf(path);
  if (isCopied(there))
    return;
  ownFolder(parentPath(there));
  // A folder that the copy owns already holds something else that was copied.
  if (there != path || isCommonFolder(path) ||
      fs::is_directory(fs::symlink_status(pathOf(path), error))) {
    if (isDirectory(there))
      nearby_.insert(there);
  } else if (named_.pay(path)) {
    copy(path, false);
  } else {
    sandbox_->withheld.push_back(path);
    if (isDirectory(path))
      nearby_.insert(path);
  }
}

void Mirror::borrowWhatFits(const std::string &folder) {
  if (isCopied(folder))
    return;
  ownFolder(folder);
  if (isCommonFolder(folder) && (mayLink_ || folder != directory_))
    return;
  std::error_code error;
  Strings entries;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder, error))
    entries.push_back(entry.path());
  // Plain files are the likeliest to be wanted, and cost least.
  std::ranges::stable_partition(entries, isFile);
  for (const std::string &entry : entries)
    if (!fileName(entry).starts_with('.') && !isScratchName(fileName(entry)) && !isCopied(entry) &&
        !fs::is_directory(fs::symlink_status(pathOf(entry), error)) && spare_.pay(entry))
      copy(entry, false);
}

void Mirror::addInputs() {
  std::error_code error;
  const auto add = [&](const std::string &path, Budget &budget) {
    if (!fs::exists(fs::symlink_status(pathOf(path), error)) && fs::exists(path, error) &&
        budget.pay(path))
      copy(path, false);
  };
  const size_t sources = sources_.size();
  linkTargets_.clear();
  for (const std::string &path : std::exchange(inputs_, {})) {
    add(path, named_);
    for (const fs::directory_entry &entry : fs::directory_iterator(path, error))
      add(entry.path(), spare_);
  }
  while (!linkTargets_.empty())
    for (const std::string &target : std::exchange(linkTargets_, {}))
      borrow(target);
  sources_.resize(sources);
}

std::string Mirror::clear(const std::string &path) const {
  ownFolder(parentPath(path));
  fs::remove(pathOf(path));
  return pathOf(path);
}

/// Without a view, the absolute paths in a file are made to lead to the copy.
void Mirror::write(const std::string &file, const std::string &text) const {
  const bool redirects =
      !directory_.empty() && sandbox_->kind != Sandbox::Kind::View && mayMentionPaths(file);
  if (!(std::ofstream(clear(file), std::ios::binary)
        << (redirects ? redirected(text) : text) << std::flush))
    throw UserError("cannot write ", pathOf(file));
  if (isFile(file))
    fs::permissions(pathOf(file), fs::status(file).permissions());
}

void Mirror::change(const FileContents &files,
                    const std::map<std::string, std::string> &renamedFrom) {
  for (const auto &[old, name] : std::exchange(newNames_, {}))
    if (!changed_.contains(old))
      write(old, readFile(old));
  for (const auto &[file, text] : changed_)
    if (!files.contains(file))
      isFile(file) ? write(file, readFile(file)) : static_cast<void>(clear(file));
  for (const auto &[file, text] : files)
    if (!changed_.contains(file) || changed_[file] != text)
      write(file, text);
  for (const auto &[name, old] : renamedFrom) {
    newNames_[old] = name;
    if (!files.contains(old))
      clear(old);
  }
  changed_ = files;
}

} // namespace cuperf
