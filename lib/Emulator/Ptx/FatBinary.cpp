#include "Emulator/Ptx/FatBinary.h"

#include "Emulator/Report.h"

#include <dlfcn.h>

namespace cuperf::emulator {
namespace {

struct Container {
  uint32_t magic;
  uint16_t version;
  uint16_t headerBytes;
  uint64_t entryBytes;
};

struct Wrapper {
  uint32_t magic;
  uint32_t version;
  const Container *container;
  /// From version 2: the units that were linked into `container`, up to a null pointer.
  const Container *const *linked;
};

struct Entry {
  uint16_t kind;
  uint16_t version;
  uint32_t headerBytes;
  uint64_t paddedBytes;
  uint32_t packedBytes;
  uint32_t optionsOffset;
  uint32_t codeVersion;
  uint32_t arch;
  uint64_t identifier;
  uint64_t flags;
  uint64_t reserved;
  uint64_t unpackedBytes;
};

constexpr uint32_t kWrapperMagic = 0x466243b1;
constexpr uint32_t kContainerMagic = 0xba55ed50;
constexpr uint16_t kPtxKind = 1;
constexpr uint16_t kCubinKind = 2;
constexpr uint64_t kLz4Flag = 0x2000;
constexpr uint64_t kZstdFlag = 0x8000;
/// As for `sm_90a`.
constexpr uint64_t kArchSpecificFlag = 0x100000;

/// Loaded on demand, so that programs with plain PTX need neither library.
template <class Signature> Signature *loadUnpacker(const char *library, const char *name) {
  void *handle = dlopen(library, RTLD_NOW);
  void *function = handle ? dlsym(handle, name) : nullptr;
  if (!function)
    throw Unsupported("compressed PTX without ", library,
                      " (install it, or give nvcc --no-compress)");
  return reinterpret_cast<Signature *>(function);
}

std::string_view bytesOf(const Container &container) {
  return {reinterpret_cast<const char *>(&container), container.headerBytes + container.entryBytes};
}

/// The header at the start of `bytes`, which need not be aligned.
template <class Header> Header readHeader(std::string_view bytes) {
  Header header;
  if (bytes.size() < sizeof header)
    throw Unsupported("this format of fat binary");
  bytes.copy(reinterpret_cast<char *>(&header), sizeof header);
  return header;
}

std::optional<EmbeddedCode> choose(std::string_view entries, uint16_t kind, int arch) {
  // `-arch=sm_90a` also embeds plain PTX, which is not what such a GPU runs.
  const auto rank = [arch](const EmbeddedCode &code) {
    const bool isSpecific = (readHeader<Entry>(code.entry).flags & kArchSpecificFlag) != 0;
    return std::pair(code.arch <= arch ? arch - code.arch : code.arch,
                     isSpecific != (code.arch == arch));
  };
  std::optional<EmbeddedCode> best;
  while (!entries.empty()) {
    const auto entry = readHeader<Entry>(entries);
    if (entry.headerBytes < sizeof entry || entry.headerBytes > entries.size() ||
        entry.paddedBytes > entries.size() - entry.headerBytes)
      throw Unsupported("this format of fat binary");
    const EmbeddedCode image{entries.substr(0, entry.headerBytes + entry.paddedBytes),
                             static_cast<int>(entry.arch)};
    if (entry.kind == kind && (!best || rank(image) < rank(*best)))
      best = image;
    entries.remove_prefix(image.entry.size());
  }
  return best;
}

std::vector<EmbeddedCode> findCode(std::string_view bytes, uint16_t kind, int arch) {
  std::vector<EmbeddedCode> images;
  while (!bytes.empty()) {
    const auto container = readHeader<Container>(bytes);
    if (container.magic != kContainerMagic)
      throw Unsupported("device code that is not a fat binary");
    if (container.headerBytes < sizeof container || container.headerBytes > bytes.size() ||
        container.entryBytes > bytes.size() - container.headerBytes)
      throw Unsupported("this format of fat binary");
    if (const auto image =
            choose(bytes.substr(container.headerBytes, container.entryBytes), kind, arch))
      images.push_back(*image);
    bytes.remove_prefix(container.headerBytes + container.entryBytes);
    // A linker pads between the fat binaries of a section.
    bytes.remove_prefix(std::min(bytes.find_first_not_of('\0'), bytes.size()));
  }
  return images;
}

} // namespace

std::string EmbeddedCode::text() const {
  const auto header = readHeader<Entry>(entry);
  const char *payload = entry.data() + header.headerBytes;
  const size_t packedBytes = std::min<size_t>(header.packedBytes, header.paddedBytes);
  if (!(header.flags & (kZstdFlag | kLz4Flag)))
    return {payload, header.paddedBytes};
  std::string text(header.unpackedBytes, '\0');
  size_t bytes = 0;
  if (header.flags & kZstdFlag)
    bytes = loadUnpacker<size_t(void *, size_t, const void *, size_t)>(
        "libzstd.so.1", "ZSTD_decompress")(text.data(), text.size(), payload, packedBytes);
  else
    bytes = loadUnpacker<int(const char *, char *, int, int)>("liblz4.so.1", "LZ4_decompress_safe")(
        payload, text.data(), static_cast<int>(packedBytes), static_cast<int>(text.size()));
  if (bytes > text.size())
    throw Unsupported("this compression of PTX (give nvcc --no-compress)");
  return text;
}

std::vector<std::string_view> unwrap(const void *wrapper) {
  const auto &header = *static_cast<const Wrapper *>(wrapper);
  if (header.magic != kWrapperMagic)
    throw Unsupported("this format of fat binary");
  if (header.version != 2 || !header.linked)
    return {bytesOf(*header.container)};
  std::vector<std::string_view> units;
  for (const Container *const *unit = header.linked; *unit; ++unit)
    units.push_back(bytesOf(**unit));
  return units;
}

bool isFatBinary(std::string_view bytes) {
  return bytes.size() >= sizeof(Container) && readHeader<Container>(bytes).magic == kContainerMagic;
}

std::vector<EmbeddedCode> findPtx(std::string_view bytes, int arch) {
  return findCode(bytes, kPtxKind, arch);
}

std::vector<EmbeddedCode> findCubins(std::string_view bytes, int arch) {
  return findCode(bytes, kCubinKind, arch);
}

} // namespace cuperf::emulator
