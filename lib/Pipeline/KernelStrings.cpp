#include "Pipeline/KernelStrings.h"

#include "Core/Text.h"
#include "Frontend/RawTokens.h"

#include <regex>

namespace cuperf {

std::vector<Remark> kernelsInStrings(const std::string &file, const std::string &text) {
  static const std::regex kHead(
      R"(__global__\s+void\s+(?:__launch_bounds__\s*\([^)]*\)\s*)?(\w+)\s*\()");
  constexpr size_t kLongestHead = 300;
  std::vector<Remark> kernels;
  if (text.find("__global__") == std::string::npos)
    return kernels;
  for (const RawToken &token : rawTokensOf(text))
    for (size_t at = 0;
         token.text.ends_with('"') && (at = token.text.find("__global__", at)) != std::string::npos;
         ++at) {
      const std::string head = token.text.substr(at, kLongestHead);
      if (std::smatch name;
          std::regex_search(head, name, kHead, std::regex_constants::match_continuous))
        kernels.push_back({{file, token.line, 1},
                           concat("kernel `", name.str(1),
                                  "` is in a string, and was not analysed; put it in a .cu file")});
    }
  return kernels;
}

} // namespace cuperf
