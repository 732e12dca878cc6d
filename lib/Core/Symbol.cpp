#include "Core/Symbol.h"

#include "Core/Text.h"

#include <cstdlib>
#include <cxxabi.h>
#include <memory>

namespace cuperf {

std::string readableSymbol(std::string_view symbol) {
  // With -rdc, a static name follows __nv_static_, a length, and that many characters between two
  // underscores.
  constexpr std::string_view kStatic = "__nv_static_";
  if (const size_t end = symbol.find('_', kStatic.size());
      symbol.starts_with(kStatic) && end != std::string_view::npos)
    if (const auto length = parseInteger(symbol.substr(kStatic.size(), end - kStatic.size())))
      symbol.remove_prefix(std::min<size_t>(end + *length + 2, symbol.size()));
  const std::string name(symbol);
  const std::unique_ptr<char, decltype(&std::free)> text(
      name.starts_with("_Z") ? abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr)
                             : nullptr,
      std::free);
  return text ? text.get() : name;
}

} // namespace cuperf
