#pragma once

#include "Core/Text.h"

// A database that was written on Windows, as WSL sees it.
namespace cuperf {

/// Whether a command's line, or its first word, names a program of Windows.
bool isWindowsCommand(std::string_view line);

/// `C:\src\k.cu` as `/mnt/c/src/k.cu`, and `\\wsl$\Debian\home\k.cu` as `/home/k.cu`.
std::string pathFromWindows(std::string path);

/// Splits as a program of Windows does its command line or an options file.
Strings splitWindowsWords(std::string_view line);

/// With the paths of `pathFromWindows`, and cl's /D and /I as other compilers spell them.
Strings wordsFromWindows(const Strings &words);

} // namespace cuperf
