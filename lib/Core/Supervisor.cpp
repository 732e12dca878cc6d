#include "Core/Supervisor.h"

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <dirent.h>
#include <fcntl.h>
#include <initializer_list>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace cuperf {
namespace {

pid_t parentOfProcess(const char *id) {
  char text[512] = {};
  std::snprintf(text, sizeof text, "/proc/%s/stat", id);
  const int file = ::open(text, O_RDONLY);
  const bool isRead = ::read(file, text, sizeof text - 1) > 0;
  ::close(file);
  // "12 (name) S 11", where the name may hold anything.
  const char *nameEnd = isRead ? std::strrchr(text, ')') : nullptr;
  return nameEnd ? static_cast<pid_t>(std::strtol(nameEnd + 3, nullptr, 10)) : 0;
}

/// Whether any was killed.
bool killChildren() {
  bool killed = false;
  DIR *processes = ::opendir("/proc");
  if (!processes)
    return false;
  while (const dirent *entry = ::readdir(processes))
    if (const auto id = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
        id > 0 && parentOfProcess(entry->d_name) == ::getpid())
      killed |= ::kill(id, SIGKILL) == 0;
  ::closedir(processes);
  return killed;
}

[[noreturn]] void supervise(pid_t child, const sigset_t &signals) {
  ::prctl(PR_SET_NAME, "cuperf-parent");
  // Locks and pipes must close when their real holders end.
  ::closefrom(0);
  int status = 0;
  for (pid_t ended = 0; ended != child;) {
    if (const int signal = ::sigwaitinfo(&signals, nullptr); signal > 0 && signal != SIGCHLD)
      ::kill(child, SIGKILL);
    while ((ended = ::waitpid(-1, &status, WNOHANG)) > 0 && ended != child) {
    }
  }
  ::kill(-child, SIGKILL);
  // The children of each one that is killed become ours.
  for (pid_t ended = 0; (ended = ::waitpid(-1, nullptr, WNOHANG)) >= 0;)
    if (ended == 0 && (!killChildren() || ::wait(nullptr) < 0))
      break;
  if (WIFSIGNALED(status)) {
    ::prctl(PR_SET_DUMPABLE, 0);
    std::signal(WTERMSIG(status), SIG_DFL);
    sigset_t own;
    ::sigemptyset(&own);
    ::sigaddset(&own, WTERMSIG(status));
    ::sigprocmask(SIG_UNBLOCK, &own, nullptr);
    ::kill(::getpid(), WTERMSIG(status));
  }
  ::_exit(WEXITSTATUS(status));
}

} // namespace

int forkSupervised(pid_t parent) {
  sigset_t signals;
  sigset_t before;
  ::sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT})
    ::sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, &before);
  // A SIGKILL for the parent's whole group must leave the supervisor to do its work.
  ::setpgid(0, 0);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  if (::getppid() != parent)
    ::_exit(1);
  const pid_t child = ::fork();
  if (child > 0)
    supervise(child, signals);
  ::setpgid(0, 0);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::sigprocmask(SIG_SETMASK, &before, nullptr);
  return child;
}

} // namespace cuperf
