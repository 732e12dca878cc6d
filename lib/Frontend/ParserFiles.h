#pragma once

#include "Core/FilesRead.h"

#include <llvm/Support/VirtualFileSystem.h>

namespace cuperf {

using FileSystemPointer = llvm::IntrusiveRefCntPtr<llvm::vfs::FileSystem>;

/// The disk as seen from `directory`, and the embedded headers. `inputs`, if given, learns of all
/// that is looked for on the disk; of a file that is read it notes the `detail`, Stamp or Contents.
FileSystemPointer parserFiles(const std::string &directory, FilesRead *inputs = nullptr,
                              FilesRead::Kind detail = FilesRead::Kind::Contents);

/// `base` with one more file, whose bytes are not copied.
FileSystemPointer withFile(FileSystemPointer base, const std::string &path, std::string_view bytes);

} // namespace cuperf
