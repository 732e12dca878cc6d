#include "Agent/ChatClient.h"

#include "Agent/Untrusted.h"
#include "Http/Http.h"

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

namespace cuperf::agent {
namespace {

constexpr size_t kMaxReplyBytes = size_t{4} << 20;
constexpr size_t kMaxComplaintBytes = 400;
constexpr unsigned kMaxRetries = 20;
constexpr double kLongestTimeLimit = 86400;
constexpr double kFirstBackoff = 0.5;
constexpr double kLongestBackoff = 30;
constexpr double kLongestWait = 120;

/// Why an attempt brought no reply.
struct Setback {
  enum class Kind { Passing, Lasting, Overflow };
  Kind kind;
  std::string text;
};

bool mentionsAny(const std::string &text, std::initializer_list<std::string_view> phrases) {
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return text.find(phrase) != std::string::npos; });
}

/// Servers put it in `error`, as an object or a string, or at the top.
const Json &errorIn(const Json &body) {
  const Json &first = body.is_array() && !body.empty() ? body[0] : body;
  return memberOf(first, "error").is_object() ? memberOf(first, "error") : first;
}

Setback setbackOf(const HttpResponse &response, const Json &body, const ApiKey &key) {
  using enum Setback::Kind;
  if (!response.failure.empty())
    return {response.mayPass ? Passing : Lasting, "no answer: " + response.failure};
  const Json &error = errorIn(body);
  const std::string message = body.is_discarded()
                                  ? key.redacted(std::string(trim(response.body)))
                                  : textOf(error, "message") + textOf(error, "error");
  // A gateway that has sent its status already can only put the real one in the body.
  const Json &code = memberOf(error, "code");
  const long status =
      response.status == 200 && code.is_number_integer() ? code.get<long>() : response.status;
  std::string text = status == 200 ? "the answer is no chat completion" : concat("status ", status);
  if (!message.empty())
    text += ": " + shortened(message, kMaxComplaintBytes);
  if (const std::string id = key.redacted(response.header("x-request-id")); !id.empty())
    text += concat(" (request ", shortened(id, 80), ")");

  const std::string names = concat(textOf(error, "type"), " ", textOf(error, "code"));
  if (status / 100 == 3)
    return {Lasting, concat("it redirects to ", publicPartOf(response.header("location")),
                            "; no redirect is followed, so give the final address as --base-url")};
  if (status == 402 ||
      mentionsAny(names, {"insufficient_quota", "credit_balance", "spend_limit", "usage_limit"}))
    return {Lasting, "the account's quota is spent, which waiting does not mend; " + text};
  // One request that passes a minute's allowance never fits, however long it waits.
  if (status == 413 ||
      (status == 429 && lowerCase(message).find("request too large") != std::string::npos) ||
      mentionsAny(names + lowerCase(message),
                  {"context_length_exceeded", "exceed_context_size", "maximum context length"}))
    return {Overflow, "the model's context is too small; " + text};
  if (status == 401)
    text += key.isEmpty() ? "; give --api-key or OPENAI_API_KEY" : "; check the API key";
  if (status == 404)
    text += "; check --model, and --base-url, which usually ends in /v1";
  const std::string advice = response.header("x-should-retry");
  const bool mayPass = status == 200 || status == 408 || status == 409 || status == 429 ||
                       (status >= 500 && status != 501);
  return {advice == "true" || (mayPass && advice != "false") ? Passing : Lasting, text};
}

std::optional<double> requestedWait(const HttpResponse &response) {
  if (const auto milliseconds = parseReal(response.header("retry-after-ms")))
    return *milliseconds / 1000;
  const std::string after = response.header("retry-after");
  return parseReal(after) || after.empty() ? parseReal(after) : secondsUntil(after);
}

/// The jitter keeps clients that failed together from returning together.
double backoffAfter(unsigned failures) {
  std::random_device random;
  return std::min(kFirstBackoff * std::exp2(failures), kLongestBackoff) *
         std::uniform_real_distribution(0.75, 1.0)(random);
}

std::optional<Reply> replyIn(const Json &body) {
  const Json &choices = memberOf(body, "choices");
  if (!choices.is_array() || choices.empty())
    return std::nullopt;
  Reply reply{memberOf(choices[0], "message"), textOf(choices[0], "finish_reason")};
  if (reply.finishReason == "content_filter" && reply.message.is_null())
    reply.message = Json::object();
  if (const Json &tokens = memberOf(memberOf(body, "usage"), "total_tokens");
      tokens.is_number_unsigned())
    reply.tokens = tokens;
  return reply.message.is_object() && reply.finishReason != "error" ? std::optional(reply)
                                                                    : std::nullopt;
}

std::string completionsUrl(const std::string &base) {
  constexpr std::string_view kPath = "/chat/completions";
  const size_t query = std::min(base.find('?'), base.size());
  std::string path = base.substr(0, query);
  path.erase(path.find_last_not_of('/') + 1);
  return concat(path, path.ends_with(kPath) ? "" : kPath, base.substr(query));
}

} // namespace

ChatClient::ChatClient(Endpoint endpoint, const ApiKey &key, Log log)
    : endpoint_(std::move(endpoint)), key_(key), log_(std::move(log)),
      url_(completionsUrl(endpoint_.baseUrl)),
      headers_{"Content-Type: application/json", "Accept: application/json",
               "User-Agent: cuda-rewrite", "Expect:"} {
  if (!isHttpUrl(url_))
    throw UserError("--base-url must start with http:// or https://");
  if (!(endpoint_.timeLimitSeconds > 0) || endpoint_.timeLimitSeconds > kLongestTimeLimit)
    throw UserError("--request-timeout must be more than 0, and at most ", kLongestTimeLimit);
  if (endpoint_.retries > kMaxRetries)
    throw UserError("--retries must be at most ", kMaxRetries);
  if (!key.isEmpty())
    headers_.push_back(key.header());
  if (url_.starts_with("http://") && !isLoopbackUrl(url_))
    log_("warning: with http://, the key and the source travel unencrypted");
}

Reply ChatClient::complete(const Json &messages, const Json &tools, ToolUse use) {
  for (unsigned failures = 0;;) {
    Json request = {{"messages", messages}, {"tools", tools}};
    if (!endpoint_.model.empty())
      request["model"] = endpoint_.model;
    if (use != ToolUse::Allowed)
      request["tool_choice"] = use == ToolUse::Required ? "required" : "none";
    if (endpoint_.maxTokens > 0)
      request[tokenLimitName_] = endpoint_.maxTokens;
    if (forgoesReasoning_)
      request["reasoning_effort"] = "none";
    const HttpResponse response =
        sendHttp({url_, compact(request), headers_, endpoint_.timeLimitSeconds, kMaxReplyBytes});
    Json body = parseUntrusted(response.body);
    key_.redact(body);
    if (auto reply = replyIn(body); reply && response.failure.empty() && response.status == 200)
      return *reply;
    if (textOf(errorIn(body), "param") == "max_tokens" && request.contains("max_tokens")) {
      tokenLimitName_ = "max_completion_tokens";
      continue;
    }
    if (response.status == 400 && !forgoesReasoning_ &&
        response.body.find("reasoning_effort") != std::string::npos) {
      log_("the model takes tools only without reasoning; asking for that");
      forgoesReasoning_ = true;
      continue;
    }
    // Not every server or model lets the client choose.
    if (use != ToolUse::Allowed && (response.status == 400 || response.status == 422) &&
        response.body.find("tool_choice") != std::string::npos) {
      use = ToolUse::Allowed;
      continue;
    }

    const auto [kind, reason] = setbackOf(response, body, key_);
    const std::string text = key_.redacted(concat(publicPartOf(url_), ": ", reason));
    if (kind == Setback::Kind::Overflow)
      throw ContextOverflow(text);
    if (kind == Setback::Kind::Lasting || failures == endpoint_.retries)
      throw UserError(text, failures > 0 ? concat(" (after ", failures + 1, " attempts)") : "");
    const auto requested = requestedWait(response);
    const double wait = requested && *requested > 0 ? *requested : backoffAfter(failures);
    if (wait > kLongestWait)
      throw UserError(text, "; the server asks for a wait of ", wait, " s, so try again later");
    log_(concat(text, "; trying again in ", formatNumber(wait, 2), " s"));
    std::this_thread::sleep_for(std::chrono::duration<double>(wait));
    ++failures;
  }
}

} // namespace cuperf::agent
