#include "Core/Sandbox.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/ScratchRoot.h"

#include <algorithm>
#include <cstring>
#include <fcntl.h>
#include <linux/landlock.h>
#include <mntent.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cuperf {
namespace {

/// Drivers, terminals and shared memory need these.
constexpr const char *kSystemFolders[] = {"/dev", "/proc", "/sys"};

bool writeSetting(const char *path, const std::string &text) {
  const int file = ::open(path, O_WRONLY | O_CLOEXEC);
  return file >= 0 && ::write(file, text.data(), text.size()) > 0 && ::close(file) == 0;
}

bool unshareMounts() {
  if (::unshare(CLONE_NEWNS) == 0)
    return true;
  const std::string user = concat(::geteuid(), " ", ::geteuid(), " 1");
  const std::string group = concat(::getegid(), " ", ::getegid(), " 1");
  if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0)
    return false;
  writeSetting("/proc/self/setgroups", "deny");
  return writeSetting("/proc/self/uid_map", user) && writeSetting("/proc/self/gid_map", group);
}

/// A user namespace may not drop a mount's other flags.
bool remount(const char *path, unsigned long flags) {
  struct statvfs status{};
  return ::statvfs(path, &status) == 0 &&
         ::mount(nullptr, path, nullptr,
                 MS_REMOUNT | MS_BIND | flags |
                     (status.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC)),
                 nullptr) == 0;
}

bool makeAllReadOnly() {
  std::FILE *table = ::setmntent("/proc/self/mounts", "re");
  if (!table)
    return false;
  Strings folders;
  mntent entry{};
  std::vector<char> line(size_t{1} << 16);
  while (::getmntent_r(table, &entry, line.data(), static_cast<int>(line.size())))
    if (std::string_view(entry.mnt_type) != "autofs" &&
        std::ranges::none_of(kSystemFolders,
                             [&](const char *system) { return isWithin(entry.mnt_dir, system); }))
      folders.emplace_back(entry.mnt_dir);
  ::endmntent(table);
  // What is hidden by another mount, or is out of the user's reach, cannot be written either.
  return std::ranges::all_of(folders,
                             [](const std::string &folder) {
                               struct statvfs status{};
                               return remount(folder.c_str(), MS_RDONLY) || errno == EINVAL ||
                                      ::statvfs(folder.c_str(), &status) != 0 ||
                                      (status.f_flag & ST_RDONLY);
                             }) &&
         ::access("/", W_OK) != 0;
}

bool bindFolder(const std::string &source, const std::string &target) {
  return ::mount(source.c_str(), target.c_str(), nullptr, MS_BIND | MS_REC, nullptr) == 0;
}

bool enterView(const Sandbox &sandbox) {
  const std::string &scratch = scratchRoot();
  if (!unshareMounts() || ::mount(nullptr, "/", nullptr, MS_SLAVE | MS_REC, nullptr) != 0 ||
      !makeAllReadOnly() || !bindFolder("/", sandbox.originals) || !bindFolder(scratch, scratch) ||
      !remount(scratch.c_str(), 0) || ::chdir(scratch.c_str()) != 0)
    return false;
  for (const auto &[source, target] : sandbox.openings)
    if (!bindFolder(source, target) || !remount(target.c_str(), 0))
      return false;
  // A mount may hide the scratch root, which is then still the working directory.
  return std::ranges::all_of(sandbox.mounts, [&](const Sandbox::Mount &mount) {
    return bindFolder("." + mount.source.substr(scratch.size()), mount.target) &&
           (!isWithin(scratch, mount.target) || bindFolder(".", scratch));
  });
}

/// Version 1 forbids every move of a file to another folder, which builds need.
long landlockVersion() {
  const long version =
      ::syscall(SYS_landlock_create_ruleset, nullptr, 0, LANDLOCK_CREATE_RULESET_VERSION);
  return version >= 2 ? version : 0;
}

bool enterLandlock(const Sandbox &sandbox) {
  constexpr uint64_t kTruncate = LANDLOCK_ACCESS_FS_REFER << 1;
  constexpr uint64_t kReads =
      LANDLOCK_ACCESS_FS_EXECUTE | LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR;
  const uint64_t writes = ((kTruncate - 1) & ~kReads) | (landlockVersion() >= 3 ? kTruncate : 0);
  const landlock_ruleset_attr handled{.handled_access_fs = writes};
  const long rules = ::syscall(SYS_landlock_create_ruleset, &handled, sizeof handled, 0);
  Strings writable(std::begin(kSystemFolders), std::end(kSystemFolders));
  writable.push_back(scratchRoot());
  for (const Sandbox::Mount &mount : sandbox.mounts)
    writable.push_back(mount.source);
  for (const Sandbox::Mount &opening : sandbox.openings)
    writable.push_back(opening.target);
  for (const std::string &folder : writable) {
    const landlock_path_beneath_attr rule{writes, ::open(folder.c_str(), O_PATH | O_CLOEXEC)};
    if (rule.parent_fd >= 0 &&
        ::syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0) != 0)
      return false;
  }
  return ::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
         ::syscall(SYS_landlock_restrict_self, rules, 0) == 0;
}

/// By trying it, as containers and distributions forbid each step in their own way.
bool canEnter(Sandbox::Kind kind) {
  const ScratchDirectory folder;
  folder.write(concat("copy/", fileName(scratchRoot()), "/hidden"), "");
  const Sandbox trial{parentPath(folder.write("originals/hidden", "")),
                      {{folder.path() + "/copy", parentPath(scratchRoot())}},
                      kind};
  const pid_t child = ::fork();
  if (child == 0)
    ::_exit(trial.enter() && ::access(folder.path().c_str(), W_OK) == 0 ? 0 : 1);
  int status = 1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

Sandbox::Kind findKind() {
  using Kind = Sandbox::Kind;
  const char *variable = std::getenv("CUDA_BENCH_SANDBOX");
  const std::string limit = variable && *variable ? variable : "view";
  if (!isOneOf(limit, {"view", "landlock", "none"}))
    throw UserError("CUDA_BENCH_SANDBOX is '", limit, "'; expected view, landlock or none");
  if (limit == "view" && canEnter(Kind::View))
    return Kind::View;
  return limit != "none" && landlockVersion() > 0 && canEnter(Kind::Landlock) ? Kind::Landlock
                                                                              : Kind::None;
}

} // namespace

Sandbox::Kind Sandbox::available() {
  static const Kind kind = findKind();
  return kind;
}

std::string Sandbox::explain(std::string_view log) const {
  std::string notes;
  if (kind != Kind::None && (log.find(std::strerror(EROFS)) != std::string_view::npos ||
                             log.find(std::strerror(EACCES)) != std::string_view::npos))
    notes = "\nnote: a trial may write only in its copy of the project, and in $TMPDIR";
  if (!withheld.empty())
    notes += concat("\nnote: too large to copy, and so ",
                    kind == Kind::None ? "left out: " : "read-only: ", join(withheld, ", "));
  return notes.empty() ? notes : notes + "\n";
}

bool Sandbox::enter() const {
  // Beside a view, Landlock covers the file systems that are mounted on demand.
  return kind == Kind::None || ((kind != Kind::View || enterView(*this)) &&
                                (landlockVersion() == 0 || enterLandlock(*this)));
}

} // namespace cuperf
