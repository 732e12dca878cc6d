#pragma once

#include "Agent/ApiKey.h"
#include "Core/Error.h"

#include <functional>

namespace cuperf::agent {

/// Takes one line of progress.
using Log = std::function<void(const std::string &)>;

struct Endpoint {
  std::string baseUrl;
  /// Empty for a server that has only one.
  std::string model;
  double timeLimitSeconds = 600;
  unsigned retries = 4;
  /// For each answer; 0 leaves it to the server.
  unsigned maxTokens = 0;
};

/// The conversation is longer than the model can read.
struct ContextOverflow : UserError {
  using UserError::UserError;
};

enum class ToolUse { Required, Allowed, Forbidden };

struct Reply {
  /// The assistant's message, an object, as the server sent it.
  Json message;
  std::string finishReason;
  /// Read and written, as the server counted them.
  uint64_t tokens = 0;
};

/// Speaks the chat-completions protocol. No reply, log line or error holds the key.
class ChatClient {
public:
  /// Sends nothing. Throws UserError for settings that cannot work.
  ChatClient(Endpoint endpoint, const ApiKey &key, Log log);

  /// Tries again where the failure may pass. Throws UserError.
  Reply complete(const Json &messages, const Json &tools, ToolUse use);

private:
  Endpoint endpoint_;
  const ApiKey &key_;
  Log log_;
  std::string url_;
  Strings headers_;
  /// Some models know only the newer name, and some servers only the older.
  std::string tokenLimitName_ = "max_tokens";
  bool forgoesReasoning_ = false;
};

} // namespace cuperf::agent
