#include "Frontend/ParserFiles.h"

#include "Core/Files.h"
#include "Core/LineEnds.h"
#include "Frontend/Dialect.h"

namespace vfs = llvm::vfs;

namespace cuperf {
namespace {

class ProxyFile : public vfs::File {
public:
  explicit ProxyFile(std::unique_ptr<vfs::File> file) : file(std::move(file)) {}

  llvm::ErrorOr<vfs::Status> status() override { return file->status(); }
  llvm::ErrorOr<std::string> getName() override { return file->getName(); }
  std::error_code close() override { return file->close(); }

protected:
  std::unique_ptr<vfs::File> file;
};

/// Notes the very bytes that are read, so that an edit during the parse cannot go unseen.
class RecordedFile : public ProxyFile {
public:
  RecordedFile(std::unique_ptr<vfs::File> file, std::string path, FilesRead &inputs)
      : ProxyFile(std::move(file)), path_(std::move(path)), inputs_(inputs) {}

  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
  getBuffer(const llvm::Twine &name, int64_t size, bool terminated, bool) override {
    auto buffer = file->getBuffer(name, size, terminated, /*IsVolatile=*/true);
    inputs_.note(path_, buffer ? stateOfContents(path_, (*buffer)->getBuffer())
                               : FilesRead::State{FilesRead::Kind::Unsteady});
    return buffer;
  }

private:
  std::string path_;
  FilesRead &inputs_;
};

/// Every line ends with an LF, so that whatever reads the parsed text counts lines as Clang does.
class LineFeedFileSystem : public vfs::ProxyFileSystem {
public:
  using ProxyFileSystem::ProxyFileSystem;

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine &path) override {
    auto file = ProxyFileSystem::openFileForRead(path);
    return file ? std::make_unique<LineFeedFile>(std::move(*file)) : std::move(file);
  }

private:
  struct LineFeedFile : ProxyFile {
    using ProxyFile::ProxyFile;

    llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>>
    getBuffer(const llvm::Twine &name, int64_t size, bool terminated, bool isVolatile) override {
      auto buffer = file->getBuffer(name, size, terminated, isVolatile);
      if (!buffer || !hasLoneCarriageReturn((*buffer)->getBuffer()))
        return buffer;
      return llvm::MemoryBuffer::getMemBufferCopy(withLineFeeds((*buffer)->getBuffer()), name);
    }
  };
};

class RecordingFileSystem : public vfs::ProxyFileSystem {
public:
  RecordingFileSystem(std::string directory, FilesRead &inputs, FilesRead::Kind detail)
      : ProxyFileSystem(vfs::createPhysicalFileSystem()), directory_(std::move(directory)),
        inputs_(inputs), detail_(detail) {}

  bool exists(const llvm::Twine &path) override { return static_cast<bool>(status(path)); }

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine &path) override {
    auto found = ProxyFileSystem::status(path);
    note(absolutePath(path.str(), directory_), found);
    return found;
  }

  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine &path) override {
    std::string absolute = absolutePath(path.str(), directory_);
    auto file = ProxyFileSystem::openFileForRead(path);
    const auto found = file ? (*file)->status() : file.getError();
    note(absolute, found);
    if (!found || found->isDirectory())
      return file;
    if (detail_ == FilesRead::Kind::Contents)
      return std::make_unique<RecordedFile>(std::move(*file), std::move(absolute), inputs_);
    inputs_.note(absolute, stampOf(absolute));
    return file;
  }

private:
  void note(const std::string &path, const llvm::ErrorOr<vfs::Status> &found) {
    inputs_.note(path, {!found                 ? FilesRead::Kind::Absent
                        : found->isDirectory() ? FilesRead::Kind::Directory
                                               : FilesRead::Kind::File});
  }

  std::string directory_;
  FilesRead &inputs_;
  FilesRead::Kind detail_;
};

FileSystemPointer overlaid(FileSystemPointer base, FileSystemPointer top) {
  auto files = llvm::makeIntrusiveRefCnt<vfs::OverlayFileSystem>(std::move(base));
  files->pushOverlay(std::move(top));
  return files;
}

} // namespace

FileSystemPointer parserFiles(const std::string &directory, FilesRead *inputs,
                              FilesRead::Kind detail) {
  auto embedded = llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  for (const EmbeddedHeader &header : embeddedHeaders())
    embedded->addFile(concat(kEmbeddedRoot, "/", header.name), 0,
                      llvm::MemoryBuffer::getMemBuffer(header.text));
  const FileSystemPointer disk =
      inputs ? FileSystemPointer(new RecordingFileSystem(directory, *inputs, detail))
             : FileSystemPointer(vfs::createPhysicalFileSystem());
  FileSystemPointer files = overlaid(llvm::makeIntrusiveRefCnt<LineFeedFileSystem>(disk), embedded);
  std::ignore = files->setCurrentWorkingDirectory(directory);
  return files;
}

FileSystemPointer withFile(FileSystemPointer base, const std::string &path,
                           std::string_view bytes) {
  auto one = llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>();
  one->addFile(path, 0, llvm::MemoryBuffer::getMemBuffer(bytes, path, false));
  return overlaid(std::move(base), one);
}

} // namespace cuperf
