#include "Http/Http.h"

#include "Core/Error.h"

#include <algorithm>
#include <cmath>
#include <ctime>
#include <curl/curl.h>
#include <dlfcn.h>
#include <memory>

namespace cuperf {
namespace {

constexpr long kMaxRedirects = 5;
constexpr long kSecondsToConnect = 30;

/// libcurl is loaded on demand, so that the program starts without it.
template <class Function> Function *curlFunction(const char *name) {
  static void *const library = [] {
    void *opened = ::dlopen("libcurl.so.4", RTLD_NOW);
    return opened ? opened : ::dlopen("libcurl-gnutls.so.4", RTLD_NOW);
  }();
  if (!library)
    throw UserError("a URL needs libcurl, which is not installed");
  return reinterpret_cast<Function *>(::dlsym(library, name));
}
#define CURL_FUNCTION(name) curlFunction<decltype(name)>(#name)

struct Transfer {
  HttpResponse response;
  size_t maxBytes;
};

size_t receiveBody(char *bytes, size_t, size_t count, void *state) {
  auto &[response, maxBytes] = *static_cast<Transfer *>(state);
  if (response.body.size() + count > maxBytes)
    return 0;
  response.body.append(bytes, count);
  return count;
}

size_t receiveHeader(char *bytes, size_t, size_t count, void *state) {
  constexpr size_t kMaxHeaders = 256;
  auto &headers = static_cast<Transfer *>(state)->response.headers;
  const std::string_view line(bytes, count);
  if (line.starts_with("HTTP/"))
    headers.clear();
  else if (const size_t colon = line.find(':'); colon < count && headers.size() < kMaxHeaders)
    headers[lowerCase(line.substr(0, colon))] = trim(line.substr(colon + 1));
  return count;
}

bool mayPass(CURLcode outcome) {
  constexpr CURLcode kPassing[] = {
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_OPERATION_TIMEDOUT,
      CURLE_PARTIAL_FILE,         CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,
      CURLE_RECV_ERROR,           CURLE_HTTP2,           CURLE_HTTP2_STREAM};
  return std::ranges::count(kPassing, outcome) > 0;
}

} // namespace

HttpResponse sendHttp(const HttpRequest &request) {
  std::unique_ptr<curl_slist, void (*)(curl_slist *)> headers(nullptr,
                                                              CURL_FUNCTION(curl_slist_free_all));
  for (const std::string &header : request.headers)
    headers.reset(CURL_FUNCTION(curl_slist_append)(headers.release(), header.c_str()));
  Transfer transfer{{}, request.maxBytes};
  char problem[CURL_ERROR_SIZE] = "";
  const std::unique_ptr<CURL, void (*)(CURL *)> curl(CURL_FUNCTION(curl_easy_init)(),
                                                     CURL_FUNCTION(curl_easy_cleanup));
  const auto set = [&](CURLoption option, auto value) {
    if (CURL_FUNCTION(curl_easy_setopt)(curl.get(), option, value) != CURLE_OK)
      throw UserError("a URL needs libcurl 7.85 or later");
  };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  if (request.body) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body->size()));
    set(CURLOPT_POSTFIELDS, request.body->data());
  } else {
    set(CURLOPT_REDIR_PROTOCOLS_STR, request.url.starts_with("https") ? "https" : "http,https");
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, kMaxRedirects);
  }
  // What is meant for this machine must not leave it by way of $http_proxy.
  if (isLoopbackUrl(request.url))
    set(CURLOPT_NOPROXY, "localhost,127.0.0.0/8,127.0.0.1,::1");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_CONNECTTIMEOUT, kSecondsToConnect);
  set(CURLOPT_TIMEOUT_MS, static_cast<long>(std::ceil(request.timeLimitSeconds * 1000)));
  set(CURLOPT_MAXFILESIZE_LARGE, static_cast<curl_off_t>(request.maxBytes));
  set(CURLOPT_WRITEFUNCTION, receiveBody);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_HEADERFUNCTION, receiveHeader);
  set(CURLOPT_HEADERDATA, &transfer);
  set(CURLOPT_ERRORBUFFER, problem);
  const CURLcode outcome = CURL_FUNCTION(curl_easy_perform)(curl.get());
  HttpResponse &response = transfer.response;
  CURL_FUNCTION(curl_easy_getinfo)(curl.get(), CURLINFO_RESPONSE_CODE, &response.status);
  if (outcome == CURLE_FILESIZE_EXCEEDED || outcome == CURLE_WRITE_ERROR)
    response.failure = concat("it is larger than ", request.maxBytes >> 20, " MiB");
  else if (outcome != CURLE_OK)
    response.failure = *problem ? problem : CURL_FUNCTION(curl_easy_strerror)(outcome);
  response.mayPass = mayPass(outcome);
  return std::move(response);
}

std::optional<double> secondsUntil(const std::string &httpDate) {
  const time_t then = CURL_FUNCTION(curl_getdate)(httpDate.c_str(), nullptr);
  return then < 0 ? std::nullopt : std::optional(std::difftime(then, std::time(nullptr)));
}

bool isHttpUrl(std::string_view text) {
  return text.starts_with("http://") || text.starts_with("https://");
}

bool isLoopbackUrl(const std::string &url) {
  const std::string address = lowerCase(publicPartOf(url)).substr(url.find("//") + 2);
  const std::string host = address.substr(0, address.find_first_of(":/"));
  return host == "localhost" || address.starts_with("[::1]") ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

std::string publicPartOf(std::string url) {
  url.erase(std::min(url.find_first_of("?#"), url.size()));
  const size_t host = isHttpUrl(url) ? url.find("//") + 2 : 0;
  if (const size_t at = url.rfind('@', url.find('/', host)); at != std::string::npos)
    url.erase(host, at + 1 - host);
  return url;
}

} // namespace cuperf
