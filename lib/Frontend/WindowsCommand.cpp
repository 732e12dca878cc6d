#include "Frontend/WindowsCommand.h"

#include <algorithm>
#include <llvm/Support/Allocator.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/StringSaver.h>
#include <regex>

namespace cuperf {

bool isWindowsCommand(std::string_view line) {
  const Strings words = splitWindowsWords(line.substr(0, 1024));
  return !words.empty() && lowerCase(words[0]).ends_with(".exe");
}

std::string pathFromWindows(std::string path) {
  static const std::regex kShare(R"(^//wsl(\$|\.localhost)/[^/]+)", std::regex::icase);
  std::ranges::replace(path, '\\', '/');
  if (path.size() >= 3 && std::isalpha(static_cast<unsigned char>(path[0])) &&
      path.substr(1, 2) == ":/")
    return concat("/mnt/", lowerCase(path.substr(0, 1)), path.substr(2));
  return std::regex_replace(path, kShare, "");
}

Strings splitWindowsWords(std::string_view line) {
  llvm::BumpPtrAllocator memory;
  llvm::StringSaver saver(memory);
  llvm::SmallVector<const char *> words;
  llvm::cl::TokenizeWindowsCommandLine(line, saver, words);
  return {words.begin(), words.end()};
}

Strings wordsFromWindows(const Strings &words) {
  static const std::regex kOption(R"(^(-I=?|@|--?[a-z-]+=|-external:I))");
  Strings result;
  for (std::string word : words) {
    if (word.starts_with("/D") || word.starts_with("/I"))
      word[0] = '-';
    std::smatch option;
    if (word.starts_with("-D") || (!result.empty() && result.back() == "-D"))
      result.push_back(word);
    else if (std::regex_search(word, option, kOption))
      result.push_back((option[1] == "-external:I" ? "-isystem" : option.str()) +
                       pathFromWindows(option.suffix()));
    else
      result.push_back(pathFromWindows(word));
  }
  return result;
}

} // namespace cuperf
