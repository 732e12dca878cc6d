#pragma once

#include "Core/Text.h"

#include <functional>
#include <map>
#include <memory>

namespace cuperf {

struct Sandbox;

struct Command {
  /// The program and its arguments. No shell sees them.
  Strings arguments;
  std::string directory;
  double timeLimitSeconds = 600;
  /// Set on top of this process's environment.
  std::map<std::string, std::string> environment;
  /// Null for a program that may write where the user may.
  std::shared_ptr<const Sandbox> sandbox;
  /// If given, the time limit stands still while this holds.
  std::function<bool()> isKeptWaiting;
};

struct ProcessResult {
  enum class End { Exited, Signalled, TimedOut, NotStarted };
  End end = End::NotStarted;
  /// The exit status, signal or errno, according to `end`.
  int code = 0;
  /// Standard output and standard error together; only the last 4 MiB are kept.
  std::string output;

  bool succeeded() const { return end == End::Exited && code == 0; }
  /// "exited with status 1", "timed out".
  std::string describeEnd() const;
};

/// Whatever the command starts ends with it, and with this process, however that ends.
ProcessResult runProcess(const Command &command);

/// With this process's input and output, and no time limit. Ctrl-C ends the command alone.
ProcessResult runInForeground(const Command &command);

/// A child that answers lines on its standard input, which is a socket. It ends with this object.
class Conversation {
public:
  /// Throws UserError where the program does not start.
  explicit Conversation(const Command &command);
  ~Conversation();
  Conversation(const Conversation &) = delete;
  Conversation &operator=(const Conversation &) = delete;

  void send(const std::string &line) const;
  /// Nothing once the child has ended, or has been ended for its silence.
  std::optional<std::string> receive(double seconds);
  /// How it ended, with what it printed.
  const ProcessResult &result() const { return result_; }

private:
  int child_ = -1;
  int socket_ = -1;
  int output_ = -1;
  std::string received_;
  ProcessResult result_;
};

std::optional<std::string> findProgram(const std::string &name);
/// `path` below the folder that holds the running program's bin and lib, if it is there.
std::optional<std::string> findInstalled(const std::string &path);

} // namespace cuperf
