#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <string>

namespace cuperf::record {

constexpr const char *kPlanVariable = "CUPERF_CAPTURE";
/// The path of CUPTI's library.
constexpr const char *kCuptiVariable = "CUPERF_CUPTI";
constexpr const char *kEventsFile = "events.jsonl";
constexpr const char *kDataFile = "data.bin";
/// The program and its libraries, a line each: size, time of the last change, and path.
constexpr const char *kObjectsFile = "objects.txt";
/// In the plan's folder: another capture's data file, and the offset, size and hash of each range
/// in it that need not be stored again.
constexpr const char *kBaseFile = "base.bin";
constexpr const char *kBaseIndexFile = "base.index";
/// With `isDry`, a line for each upload and download of that capture: whether it is a download, its
/// offset, size and hash, and whether it is a digest.
constexpr const char *kPrecedentFile = "base.copies";
/// In the plan's folder, with `keepsOnlyOwnKernels`: each operation on the device, after its
/// stream's number; and after "data", the hash of what the host fetches and of each used tensor as
/// it ends.
constexpr const char *kLibraryWorkFile = "library-work.txt";

/// A launch counts as repeated once it has run this often in a row, with the same arguments.
constexpr size_t kFewestRepeats = 4;

/// Keeping a launch's results from the host costs several copies of each buffer that the host
/// shares. It ends for a buffer once its size times the launches so far exceeds this.
constexpr uint64_t kMaxWithheldBytes = uint64_t{256} << 20;

/// What cuda-bench asks of the recorder, through the environment.
struct Plan {
  /// Launches that are kept on their own, each with the memory that it can reach.
  struct Choice {
    /// A shell pattern for the kernel's name, with or without its template arguments.
    std::string kernel = "*";
    uint64_t skip = 0;
    uint64_t count = std::numeric_limits<uint64_t>::max();
  };

  /// Each process writes into a folder of its own below this one.
  std::string directory;
  uint64_t maxBytes = uint64_t{4} << 30;
  /// Room beyond that for large uploads, which no digest can stand for.
  uint64_t spareBytes = 0;
  /// Without it, the whole program is kept.
  std::optional<Choice> choice;
  /// Ends the program once it has fetched a result, freed all of its device memory, and then left
  /// the device alone for a while.
  bool untilFreed = false;

  // What follows disturbs a run, to find out what the program's output depends on.

  /// Launches and copies take longer, so that each time that the program prints changes.
  bool dawdles = false;
  /// The host sees what the device has written only once it has waited for it.
  bool withholds = false;
  /// The launches of this kernel do nothing. The name is mangled.
  std::string omitted;
  /// So does a repeated launch.
  bool skipsRepeats = false;
  /// If not 0, the program ends after that many downloads.
  uint64_t lastDownload = 0;
  /// No launch does anything, and the host's copies have the data of an earlier run. So the capture
  /// needs no device, and only a replay has its results.
  bool isDry = false;

  /// In a process that has loaded PyTorch, the kernels of installed packages are only listed.
  bool keepsOnlyOwnKernels = false;
  /// New managed memory does not hold zeros.
  bool dirties = false;
  /// If not 0, the program ends after that many launches.
  uint64_t lastLaunch = 0;

  std::string toText() const;
  static std::optional<Plan> fromEnvironment();
};

std::string processFolder(const std::string &directory, size_t process);
/// If this file exists, the program gets its contents in place of that download, counted from 0.
std::string substituteFile(const std::string &directory, size_t download);
/// A line of `kObjectsFile` without its end; empty if there is no such file.
std::string describeObject(const std::string &path);

/// A launch may name itself in this environment variable. The recorder then makes its file.
constexpr const char *kSiteVariable = "CUDA_BENCH_LAUNCH_SITE";
std::string siteFile(const std::string &directory, const std::string &site);

} // namespace cuperf::record
