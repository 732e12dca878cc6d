#pragma once

#include <map>
#include <string>
#include <string_view>

namespace cuperf {

/// The contents of a program's, library's or cubin's sections, by name. Empty for other bytes.
std::map<std::string, std::string_view> sectionsOf(std::string_view elf);

} // namespace cuperf
