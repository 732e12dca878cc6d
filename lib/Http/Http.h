#pragma once

#include "Core/Text.h"

#include <map>

namespace cuperf {

struct HttpRequest {
  std::string url;
  /// Makes it a POST, which follows no redirect: its headers and body are for this address alone.
  std::optional<std::string> body;
  /// "Name: value".
  Strings headers;
  double timeLimitSeconds = 30;
  size_t maxBytes = size_t{8} << 20;
};

struct HttpResponse {
  /// Why no whole answer came; empty if one did, whatever its status.
  std::string failure;
  /// The failure is of a kind that another attempt may not meet.
  bool mayPass = false;
  long status = 0;
  /// By their names in lower case.
  std::map<std::string, std::string> headers;
  std::string body;

  std::string header(const std::string &name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }
};

/// Throws UserError where libcurl is missing or too old.
HttpResponse sendHttp(const HttpRequest &request);
/// Negative for a date that has passed.
std::optional<double> secondsUntil(const std::string &httpDate);

bool isHttpUrl(std::string_view text);
bool isLoopbackUrl(const std::string &url);
/// Without a password or a query, either of which may be secret.
std::string publicPartOf(std::string url);

} // namespace cuperf
