#include "Http/Download.h"

#include "Core/DisplayNames.h"
#include "Core/Error.h"
#include "Http/Http.h"

namespace cuperf {
namespace {

std::string download(const std::string &url) {
  HttpResponse response = sendHttp({url});
  if (response.status >= 400)
    throw UserError("the server answered with status ", response.status);
  if (!response.failure.empty())
    throw UserError(response.failure);
  if (trim(response.body).starts_with('<'))
    throw UserError("it is a web page; give the address of the raw file");
  return std::move(response.body);
}

} // namespace

Downloads::Downloads(Strings &files) {
  for (size_t index = 0; index < files.size(); ++index) {
    const std::string url = files[index];
    if (!isHttpUrl(url))
      continue;
    if (!scratch_)
      scratch_.emplace();
    try {
      files[index] = scratch_->write(concat(index, "/source.cu"), download(url));
    } catch (const UserError &error) {
      throw UserError("cannot fetch ", publicPartOf(url), ": ", error.what());
    }
    displayNames()[files[index]] = publicPartOf(url);
  }
}

} // namespace cuperf
