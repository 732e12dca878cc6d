#include "Exec/Capture/CaptureFolder.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Json.h"
#include "Exec/Capture/Capture.h"

#include <filesystem>

namespace fs = std::filesystem;

namespace cuperf {
namespace {

constexpr const char *kStagingPrefix = "process-staged-";

bool isManifest(const fs::path &path) {
  if (path.filename() != kCaptureManifest || !isFile(path))
    return false;
  const Json manifest = Json::parse(readFile(path), nullptr, false);
  return manifest.contains("format") && manifest["format"] == kCaptureFormat;
}

/// The manifest and the processes' folders. Throws UserError for anything else.
std::vector<fs::path> partsOfCapture(const std::string &folder) {
  const auto require = [&](bool isPart, const fs::path &path) {
    if (!isPart)
      throw UserError(displayPath(folder), " holds ", path.lexically_relative(folder).native(),
                      ", which is not part of a capture; name a new or empty folder");
  };
  std::vector<fs::path> parts;
  for (const fs::directory_entry &entry : fs::directory_iterator(folder)) {
    const std::string name = fileName(entry.path());
    if (name.starts_with(kStagingPrefix))
      continue;
    if (name.starts_with("process-") && parseInteger(name.substr(name.find('-') + 1)) &&
        fs::is_directory(entry.symlink_status())) {
      for (const fs::directory_entry &file : fs::directory_iterator(entry))
        require(file.is_regular_file() &&
                    isOneOf(fileName(file.path()),
                            {record::kEventsFile, record::kDataFile, record::kObjectsFile}),
                file.path());
      parts.push_back(entry.path());
    } else {
      require(isManifest(entry.path()), entry.path());
      // Without its manifest, which goes first and comes last, a folder is refused as truncated.
      parts.insert(parts.begin(), entry.path());
    }
  }
  return parts;
}

std::string checkedFolder(const std::string &given) {
  std::string folder = (fs::path(canonicalPath(given)) / "").parent_path();
  if (isFile(folder))
    throw UserError(given, " is a file, not a folder");
  if (std::error_code error; fs::create_directories(folder, error), error)
    throw UserError("cannot write ", given, ": ", error.message());
  partsOfCapture(folder);
  return folder;
}

} // namespace

CaptureFolder::CaptureFolder(const std::string &folder)
    : folder_(checkedFolder(folder)), staging_(makeTemporaryFolder(folder_, kStagingPrefix)),
      remover_(staging_) {}

bool CaptureFolder::holdsGoodCapture() const {
  if (!isFile(concat(folder_, "/", kCaptureManifest)))
    return false;
  try {
    const Capture capture = readCapture(folder_, false);
    return capture.processes > 0 && capture.end.succeeded() && !capture.obstacle();
  } catch (const UserError &) {
    // A later version may well read it.
    return true;
  }
}

void CaptureFolder::commit() const {
  for (const fs::path &part : partsOfCapture(folder_))
    fs::remove_all(part);
  for (size_t process = 0; isDirectory(record::processFolder(staging_, process)); ++process)
    fs::rename(record::processFolder(staging_, process), record::processFolder(folder_, process));
  fs::rename(concat(staging_, "/", kCaptureManifest), concat(folder_, "/", kCaptureManifest));
}

} // namespace cuperf
