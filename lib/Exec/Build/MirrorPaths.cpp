// The part of Mirror that makes the paths which a trial names lead to the copy.

#include "Core/ScratchRoot.h"
#include "Core/ShellWords.h"
#include "Exec/Build/Mentions.h"
#include "Exec/Build/Mirror.h"

#include <algorithm>
#include <filesystem>
#include <unistd.h>

namespace fs = std::filesystem;

namespace cuperf {

void Mirror::follow(const std::string &mention, const std::string &base) {
  const std::string path = withoutLastSlash(canonicalPath(mention, base));
  const bool isAbsolute = mention.starts_with('/');
  if (isWithinAny(path, leftOut_))
    inputs_.insert(path);
  if (!isWithinAny(path, roots_)) {
    if (existingPartOf(path) == "/" || isWithin(path, scratchRoot()))
      return;
    if ((isAbsolute || mayLink_) && isInstalled(path)) {
      installed_.insert(path);
      return;
    }
    borrow(path);
    // A header or a makefile needs those beside it.
    if (!mayLink_ && !isAbsolute && isFile(path))
      nearby_.insert(parentPath(path));
  }
  if (isAbsolute)
    spellings_[mention] = path + (mention.ends_with('/') ? "/" : "");
}

void Mirror::followAll(const Trial &trial) {
  for (const std::string &mention : trial.mentions) {
    follow(mention, directory_);
    // Its links must be there too, and not only what they lead to.
    for (fs::path part = fs::path(absolutePath(mention, directory_)).lexically_normal();
         !mayLink_ && part.has_relative_path(); part = part.parent_path())
      if (std::error_code absent; fs::is_symlink(part, absent) && !mention.starts_with('/'))
        borrow(absolutePath(part.filename(), canonicalPath(part.parent_path())));
  }
  nearby_.insert(directory_);
  if (isWithinAny(directory_, leftOut_))
    inputs_.insert(directory_);
  std::set<std::pair<std::string, std::string>> followed;
  std::set<std::string> filled;
  for (size_t links = 0, texts = 0;;) {
    if (links < linkTargets_.size()) {
      borrow(std::string(linkTargets_[links++]));
    } else if (texts < texts_.size()) {
      const std::string file = texts_[texts++];
      const std::set<std::string> mentions = pathsInFile(file, readFile(file));
      if (isSourceOrHeader(file))
        strings_.insert(mentions.begin(), mentions.end());
      for (const std::string &mention : mentions)
        for (const std::string &base : {parentPath(file), directory_})
          if ((mention.starts_with('/') || mention.starts_with("..")) &&
              followed.emplace(mention, mention.starts_with('/') ? "" : base).second)
            follow(mention, base);
    } else if (nearby_.empty()) {
      return;
    } else if (const std::string folder = nearby_.extract(std::prev(nearby_.end())).value();
               filled.insert(folder).second) {
      borrowWhatFits(folder);
      // What only lies nearby is no guide to the trial, and the sandbox stops what it may do.
      if (mayLink_ || roots_.empty())
        texts_.resize(texts);
    }
  }
}

/// An absolute path, as in a makefile, then leads to the copy.
void Mirror::showAtOwnPaths() {
  std::set<std::string> wanted = roots_;
  for (const auto &[spelled, path] : spellings_)
    wanted.insert(withoutLastSlash(path));
  std::set<std::string> folders;
  for (const std::string &path : wanted)
    folders.insert(isFile(existingPartOf(path)) ? parentPath(path) : existingPartOf(path));
  // The entries of a folder that cannot be listed would vanish.
  std::erase_if(folders, [](const std::string &folder) {
    return folder == "/" || !isDirectory(folder) || ::access(folder.c_str(), R_OK | X_OK) != 0;
  });
  for (const std::string &folder : folders) {
    if (isWithinAny(parentPath(folder), folders))
      continue;
    ownFolder(folder);
    if (isWithin(scratchRoot(), folder))
      fs::create_directory(clear(scratchRoot()));
    sandbox_->mounts.push_back({pathOf(folder), folder});
  }
}

/// ~/bin and $(HOME)/bin cannot be replaced in the text, so HOME itself is.
void Mirror::redirectHome() {
  const std::string home = homeFolder();
  if (home == "/" || std::ranges::none_of(spellings_, [&](const auto &entry) {
        return isWithin(entry.second, home);
      }))
    return;
  ownFolder(home);
  environment_["HOME"] = pathOf(home);
  installed_.insert(home + "/.local/lib");
  for (const std::string &path : installed_)
    if (std::error_code error; isWithin(path, home) && fs::exists(path, error) &&
                               !fs::exists(fs::symlink_status(pathOf(path), error))) {
      ownFolder(parentPath(path));
      link(path);
    }
}

/// A new file outside the project replaces nothing, and may be what another program waits for.
void Mirror::letCreate(const std::string &path) {
  const std::string folder = parentPath(path);
  if (existingPartOf(path) != folder || isWithinAny(path, roots_) || !isDirectory(folder) ||
      fs::is_symlink(path) || ::access(folder.c_str(), W_OK) != 0)
    return;
  const std::string opening = concat(scratch_.path(), "/opening-", sandbox_->openings.size());
  fs::create_directory(opening);
  fs::create_symlink(concat(opening, "/", fileName(path)), clear(path));
  sandbox_->openings.push_back({folder, opening});
}

std::string Mirror::redirected(const std::string &text) const {
  constexpr std::string_view kEnds = " \t\r\n\"'`=,;:|&<>$()*%{}";
  std::string result;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '/') {
      result += text[at];
      continue;
    }
    // After a flag such as -I, or after a separator; not in the middle of another path.
    const size_t word = at == 0 ? 0 : text.find_last_of(" \t\n\"'=,;:@<>(", at - 1) + 1;
    if (word == at || (text[word] == '-' && text.find('/', word) == at && text[at - 1] != '.')) {
      const auto isAt = [&](const std::string &path, bool mayGoOn) {
        const size_t end = at + path.size();
        return text.compare(at, path.size(), path) == 0 &&
               (end == text.size() || kEnds.find(text[end]) != kEnds.npos ||
                (mayGoOn && text[end] == '/'));
      };
      if (std::ranges::any_of(roots_, [&](const std::string &root) { return isAt(root, true); })) {
        result += root_;
      } else if (const auto known = std::ranges::find_if(
                     spellings_, [&](const auto &entry) { return isAt(entry.first, false); });
                 known != spellings_.end()) {
        // Where the real path is another, it may hold what the text would have to quote.
        result += root_ + (isPlainPath(known->second) ? known->second : known->first);
        at += known->first.size() - 1;
        continue;
      }
    }
    result += '/';
  }
  return result;
}

Command Mirror::confined(Command command) const {
  command.sandbox = sandbox_;
  if (command.directory.empty())
    command.directory = pathOf(directory_);
  command.environment.insert(environment_.begin(), environment_.end());
  command.environment["PWD"] = command.directory;
  return command;
}

} // namespace cuperf
