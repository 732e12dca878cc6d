#include "Exec/Coverage/Elf.h"

#include <elf.h>

namespace cuperf {
namespace {

std::string_view slice(std::string_view bytes, uint64_t offset, uint64_t size) {
  return offset <= bytes.size() ? bytes.substr(offset, size) : std::string_view();
}

/// Zeros where the bytes end too soon.
template <class Header> Header headerAt(std::string_view bytes, uint64_t offset) {
  Header header{};
  slice(bytes, offset, sizeof header).copy(reinterpret_cast<char *>(&header), sizeof header);
  return header;
}

} // namespace

std::map<std::string, std::string_view> sectionsOf(std::string_view elf) {
  std::map<std::string, std::string_view> sections;
  if (!elf.starts_with(ELFMAG))
    return sections;
  const auto file = headerAt<Elf64_Ehdr>(elf, 0);
  const auto section = [&](uint64_t index) {
    return headerAt<Elf64_Shdr>(elf, file.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const Elf64_Shdr names = section(file.e_shstrndx);
  for (size_t index = 0; index < file.e_shnum; ++index) {
    const Elf64_Shdr header = section(index);
    const std::string_view name = slice(elf, names.sh_offset + header.sh_name, names.sh_size);
    if (header.sh_type != SHT_NOBITS)
      sections.emplace(name.substr(0, name.find('\0')),
                       slice(elf, header.sh_offset, header.sh_size));
  }
  return sections;
}

} // namespace cuperf
