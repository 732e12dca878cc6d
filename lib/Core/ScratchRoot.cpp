#include "Core/ScratchRoot.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/ShellWords.h"

#include <atomic>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <filesystem>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cuperf {
namespace {

std::atomic<bool> isScratchRootMade;

/// The socket closes when the watched process ends, however it does. A byte dismisses the watcher.
[[noreturn]] void watch(int socket, const std::string &folder) {
  ::prctl(PR_SET_NAME, "cuperf-watcher");
  // A batch system signals every process of a job.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP})
    std::signal(signal, SIG_IGN);
  ::dup2(socket, STDIN_FILENO);
  ::closefrom(STDIN_FILENO + 1);
  char byte = 0;
  while (::read(STDIN_FILENO, &byte, 1) < 0 && errno == EINTR) {
  }
  // A compiler that the process started may go on writing for a moment.
  std::error_code error;
  for (int attempt = 0;
       byte == 0 && attempt < 50 && (std::filesystem::remove_all(folder, error), error); ++attempt)
    ::usleep(200'000);
  ::_exit(0);
}

std::string makeScratchRoot() {
  std::error_code error;
  const std::filesystem::path given = std::filesystem::temp_directory_path(error);
  const std::string parent = error ? "/tmp" : canonicalPath(given);
  // nvcc, make and the user's command lines hand these paths to a shell.
  return makeTemporaryFolder(isPlainPath(parent) ? parent : "/tmp");
}

} // namespace

FolderRemover::FolderRemover(std::string folder) : folder_(std::move(folder)) {
  int ends[2] = {-1, -1};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
    return;
  const pid_t child = ::fork();
  if (child == 0) {
    // In a session of its own, Ctrl-C does not reach it.
    if (::setsid() > 0 && ::fork() == 0)
      watch(ends[0], folder_);
    ::_exit(0);
  }
  ::close(ends[0]);
  watcher_ = ends[1];
  if (child > 0)
    ::waitpid(child, nullptr, 0);
}

FolderRemover::~FolderRemover() {
  std::error_code error;
  if (std::filesystem::remove_all(folder_, error); !error)
    ::send(watcher_, ".", 1, MSG_NOSIGNAL);
  ::close(watcher_);
}

const std::string &scratchRoot() {
  static const std::string root = makeScratchRoot();
  static const FolderRemover remover(root);
  isScratchRootMade = true;
  return root;
}

bool hasScratchRoot() { return isScratchRootMade; }

std::string makeTemporaryFolder(const std::string &parent, const std::string &prefix) {
  std::string name = concat(parent, "/", prefix, "XXXXXX");
  if (!::mkdtemp(name.data()))
    throw UserError("cannot make a folder in ", parent, ": ", std::strerror(errno));
  return name;
}

} // namespace cuperf
