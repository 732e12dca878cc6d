#include "Core/Process.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/Sandbox.h"
#include "Core/ScratchRoot.h"
#include "Core/Supervisor.h"

#include <chrono>
#include <csignal>
#include <cstring>
#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>
#include <utility>

namespace cuperf {
namespace {

constexpr size_t kMaxOutputBytes = size_t{4} << 20;
constexpr double kSecondsToExit = 10;

/// Runs in the child. A failure to start goes back through `report` as an errno.
[[noreturn]] void execute(const Command &command, char *const *argv, char *const *environment,
                          pid_t parent, int input, int output, int report) {
  if (forkSupervised(parent) == 0) {
    ::dup2(input >= 0 ? input : ::open("/dev/null", O_RDONLY), STDIN_FILENO);
    ::dup2(output, STDOUT_FILENO);
    ::dup2(output, STDERR_FILENO);
    if ((!command.sandbox || command.sandbox->enter()) &&
        (command.directory.empty() || ::chdir(command.directory.c_str()) == 0))
      ::execvpe(argv[0], argv, environment);
  }
  const int error = errno;
  std::ignore = ::write(report, &error, sizeof error);
  ::_exit(127);
}

std::vector<char *> pointersTo(const Strings &words) {
  std::vector<char *> pointers;
  pointers.reserve(words.size() + 1);
  for (const std::string &word : words)
    pointers.push_back(const_cast<char *>(word.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

Strings environmentWith(const std::map<std::string, std::string> &settings) {
  Strings entries;
  for (char **entry = environ; *entry; ++entry)
    if (!settings.contains(std::string(*entry, std::strcspn(*entry, "="))))
      entries.emplace_back(*entry);
  for (const auto &[name, value] : settings)
    entries.push_back(concat(name, "=", value));
  return entries;
}

struct Child {
  /// Negative where it did not start, for the reason in `error`.
  pid_t id = -1;
  int output = -1;
  int error = 0;
};

Child start(const Command &command, int input) {
  std::map<std::string, std::string> settings = command.environment;
  if (hasScratchRoot())
    settings.emplace("TMPDIR", scratchRoot());
  const Strings environment = environmentWith(settings);
  const std::vector<char *> argv = pointersTo(command.arguments);
  const std::vector<char *> envp = pointersTo(environment);
  int output[2] = {-1, -1};
  int report[2] = {-1, -1};
  const bool piped = ::pipe2(output, O_CLOEXEC) == 0 && ::pipe2(report, O_CLOEXEC) == 0;
  const pid_t parent = ::getpid();
  Child child{piped ? ::fork() : -1, output[0], errno};
  if (child.id == 0)
    execute(command, argv.data(), envp.data(), parent, input, output[1], report[1]);
  ::close(output[1]);
  ::close(report[1]);
  if (child.id > 0 && ::read(report[0], &child.error, sizeof child.error) > 0)
    ::waitpid(std::exchange(child.id, -1), nullptr, 0);
  ::close(report[0]);
  return child;
}

/// Appends what is ready within `waitMs`; false if nothing was.
bool readSome(int descriptor, int waitMs, std::string &output) {
  pollfd watch{descriptor, POLLIN, 0};
  if (::poll(&watch, 1, waitMs) <= 0)
    return false;
  char buffer[1 << 16];
  const ssize_t count = ::read(descriptor, buffer, sizeof buffer);
  if (count <= 0) {
    ::usleep(1000);
    return false;
  }
  output.append(buffer, count);
  if (output.size() > 2 * kMaxOutputBytes)
    output.erase(0, output.size() - kMaxOutputBytes);
  return true;
}

void await(pid_t child, int output, const Command &command, ProcessResult &result) {
  auto now = std::chrono::steady_clock::now();
  auto deadline = now + std::chrono::duration<double>(command.timeLimitSeconds);
  int status = 0;
  bool timedOut = false;
  while (::waitpid(child, &status, timedOut ? 0 : WNOHANG) == 0) {
    readSome(output, 20, result.output);
    const auto before = std::exchange(now, std::chrono::steady_clock::now());
    if (command.isKeptWaiting && command.isKeptWaiting())
      deadline += now - before;
    timedOut = now > deadline;
    if (timedOut)
      ::kill(child, SIGTERM);
  }
  while (readSome(output, 0, result.output)) {
  }
  using End = ProcessResult::End;
  result.end = timedOut ? End::TimedOut : WIFEXITED(status) ? End::Exited : End::Signalled;
  result.code = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
}

} // namespace

std::string ProcessResult::describeEnd() const {
  switch (end) {
  case End::Exited:
    return concat("exited with status ", code);
  case End::Signalled:
    return concat("was killed by signal ", code, " (", ::strsignal(code), ")");
  case End::TimedOut:
    return "timed out";
  case End::NotStarted:
    break;
  }
  return concat("could not start: ", std::strerror(code));
}

ProcessResult runProcess(const Command &command) {
  ProcessResult result;
  const Child child = start(command, -1);
  result.code = child.error;
  if (child.id > 0)
    await(child.id, child.output, command, result);
  ::close(child.output);
  if (command.sandbox && !result.succeeded())
    result.output += command.sandbox->explain(result.output);
  return result;
}

ProcessResult runInForeground(const Command &command) {
  // What the user's own build leaves in its temporary folder is not ours to remove.
  const Strings environment = environmentWith(command.environment);
  pid_t child = -1;
  // A handler, unlike SIG_IGN, is not inherited.
  const auto before = std::signal(SIGINT, [](int) {});
  ProcessResult result{.code = ::posix_spawnp(&child, command.arguments[0].c_str(), nullptr,
                                              nullptr, pointersTo(command.arguments).data(),
                                              pointersTo(environment).data())};
  if (int status = 0; result.code == 0 && ::waitpid(child, &status, 0) == child)
    result = {WIFEXITED(status) ? ProcessResult::End::Exited : ProcessResult::End::Signalled,
              WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status)};
  std::signal(SIGINT, before);
  return result;
}

Conversation::Conversation(const Command &command) {
  int ends[2] = {-1, -1};
  const Child child = ::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0
                          ? start(command, ends[1])
                          : Child{.error = errno};
  ::close(ends[1]);
  if (child.id < 0) {
    ::close(ends[0]);
    ::close(child.output);
    throw UserError("cannot start ", command.arguments[0], ": ", std::strerror(child.error));
  }
  std::tie(child_, socket_, output_) = std::tuple(child.id, ends[0], child.output);
}

Conversation::~Conversation() {
  if (child_ > 0) {
    ::kill(child_, SIGTERM);
    ::waitpid(child_, nullptr, 0);
  }
  ::close(socket_);
  ::close(output_);
}

void Conversation::send(const std::string &line) const {
  const std::string text = line + "\n";
  std::ignore = ::send(socket_, text.data(), text.size(), MSG_NOSIGNAL);
}

std::optional<std::string> Conversation::receive(double seconds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::duration<double>(seconds);
  while (child_ > 0 && received_.find('\n') == std::string::npos) {
    readSome(output_, 0, result_.output);
    pollfd watch{socket_, POLLIN, 0};
    char buffer[1 << 16];
    const bool ready = ::poll(&watch, 1, 20) > 0;
    const ssize_t count = ready ? ::read(socket_, buffer, sizeof buffer) : 0;
    if (count > 0)
      received_.append(buffer, count);
    else if (ready || std::chrono::steady_clock::now() > deadline)
      await(std::exchange(child_, -1), output_, {.timeLimitSeconds = ready ? kSecondsToExit : 0.0},
            result_);
  }
  const size_t end = received_.find('\n');
  if (end == std::string::npos)
    return std::nullopt;
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

std::optional<std::string> findInstalled(const std::string &path) {
  std::string file = concat(parentPath(parentPath(canonicalPath("/proc/self/exe"))), "/", path);
  return isFile(file) ? std::optional(std::move(file)) : std::nullopt;
}

std::optional<std::string> findProgram(const std::string &name) {
  const char *path = std::getenv("PATH");
  for (const std::string &folder : split(path ? path : "", ':')) {
    std::string candidate = concat(folder, "/", name);
    if (isFile(candidate) && ::access(candidate.c_str(), X_OK) == 0)
      return candidate;
  }
  return std::nullopt;
}

} // namespace cuperf
