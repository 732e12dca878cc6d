#include "Capture/Modules.h"

#include "Core/Error.h"
#include "Core/Files.h"
#include "Record/Driver.h"

#include <cstring>
#include <elf.h>
#include <utility>

namespace cuperf::capture {
namespace {

namespace driver = record::driver;

constexpr uint32_t kFatbinMagic = 0xBA55ED50;
constexpr uint32_t kWrapperMagic = 0x466243B1;

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t headerBytes;
  uint64_t contentBytes;
};

template <class T> T readAt(const void *start, size_t offset = 0) {
  T value;
  std::memcpy(static_cast<void *>(&value), static_cast<const char *>(start) + offset, sizeof value);
  return value;
}

/// Zeros where the bytes end too soon.
template <class T> T readWithin(std::string_view bytes, size_t offset) {
  return offset <= bytes.size() && sizeof(T) <= bytes.size() - offset ? readAt<T>(&bytes[offset])
                                                                      : T{};
}

/// The driver takes code without a size: a fatbin or its wrapper, a cubin, or PTX.
std::string_view extentOf(const char *code) {
  const auto magic = readAt<uint32_t>(code);
  if (magic == kWrapperMagic)
    return extentOf(readAt<const char *>(code, 8));
  if (magic == kFatbinMagic) {
    const auto header = readAt<FatbinHeader>(code);
    return {code, header.headerBytes + header.contentBytes};
  }
  if (std::memcmp(code, ELFMAG, SELFMAG) != 0)
    return {code, std::strlen(code) + 1};
  const auto header = readAt<Elf64_Ehdr>(code);
  return {code, std::max(header.e_shoff + header.e_shnum * header.e_shentsize,
                         header.e_phoff + header.e_phnum * header.e_phentsize)};
}

} // namespace

void Modules::loaded(const void *owner, const void *code, bool preserved) {
  const std::string_view image = extentOf(static_cast<const char *>(code));
  code_[owner] = preserved ? image : std::string_view(copies_[owner] = image);
  origins_[owner] = code;
}

void Modules::loadedFromFile(const void *owner, const char *path) {
  try {
    code_[owner] = copies_[owner] = readFile(path) + '\0';
  } catch (const UserError &error) {
    recorder_.unsupported(concat("a module that it cannot read: ", error.what()));
  }
}

void Modules::sawCubin(std::string_view cubin) {
  const auto header = readWithin<Elf64_Ehdr>(cubin, 0);
  const auto section = [&](size_t index) {
    return readWithin<Elf64_Shdr>(cubin, header.e_shoff + index * sizeof(Elf64_Shdr));
  };
  const auto nameIn = [&](size_t table, size_t offset) {
    const std::string_view rest =
        cubin.substr(std::min(section(table).sh_offset + offset, cubin.size()));
    return rest.substr(0, rest.find('\0'));
  };
  for (size_t index = 0; header.e_machine == EM_CUDA && index < header.e_shnum; ++index) {
    const Elf64_Shdr table = section(index);
    if (table.sh_type != SHT_SYMTAB || table.sh_size > cubin.size())
      continue;
    for (size_t at = 0; at < table.sh_size; at += sizeof(Elf64_Sym)) {
      const auto symbol = readWithin<Elf64_Sym>(cubin, table.sh_offset + at);
      const std::string_view home = nameIn(header.e_shstrndx, section(symbol.st_shndx).sh_name);
      const std::string name(nameIn(table.sh_link, symbol.st_name));
      // Names with a dollar sign are the compiler's own, such as string literals.
      if (symbol.st_size > 0 && (home.starts_with(".nv.global") || home == ".nv.constant3") &&
          !name.starts_with('$') && !name.starts_with("__cudart_"))
        sawVariable(name);
    }
  }
}

void Modules::sawVariable(const std::string &name) {
  const std::lock_guard lock(namesMutex_);
  if (knownNames_.insert(name).second)
    variableNames_.push_back(name);
}

void Modules::unloaded(const void *owner) {
  code_.erase(owner);
  copies_.erase(owner);
  origins_.erase(owner);
  std::erase(libraries_, owner);
  kernels_.clear();
  std::erase_if(used_, [&](const auto &entry) {
    return entry.first == owner || libraryOf_[entry.first] == owner;
  });
}

void Modules::reset() {
  libraryOf_.clear();
  used_.clear();
  kernels_.clear();
}

Modules::Used *Modules::use(CUmodule module) {
  if (const auto known = used_.find(module); known != used_.end())
    return &known->second;
  for (CUlibrary library : libraries_) {
    if (code_.contains(module) || libraryOf_[module])
      break;
    if (CUmodule own = nullptr; driver::attempt("cuLibraryGetModule", &own, library) == 0)
      libraryHas(library, own);
  }
  const auto code =
      code_.find(code_.contains(module) ? static_cast<void *>(module) : libraryOf_[module]);
  if (code == code_.end())
    return nullptr;
  const std::string_view image = code->second;
  for (size_t at = image.find(ELFMAG); at != std::string_view::npos;
       at = image.find(ELFMAG, at + 1))
    sawCubin(image.substr(at));
  return &(used_[module] = {recorder_.addImage(image, origins_[code->first])});
}

const Modules::Kernel &Modules::kernelAt(CUfunction handle) {
  if (const auto known = kernels_.find(handle); known != kernels_.end())
    return known->second;
  CUfunction function = handle;
  CUlibrary library = nullptr;
  const bool isKernel = driver::attempt("cuKernelGetLibrary", &library, handle) == 0;
  if (isKernel)
    driver::call("cuKernelGetFunction", &function, handle);
  Kernel kernel;
  const char *name = nullptr;
  driver::call("cuFuncGetName", &name, function);
  kernel.name = name;
  driver::call("cuFuncGetModule", &kernel.module, function);
  if (isKernel)
    libraryHas(library, kernel.module);
  for (size_t offset = 0, size = 0;
       driver::attempt(isKernel ? "cuKernelGetParamInfo" : "cuFuncGetParamInfo", handle,
                       kernel.parameters.size(), &offset, &size) == 0;)
    kernel.parameters.emplace_back(offset, size);
  if (const Used *used = use(kernel.module))
    kernel.image = used->image;
  else
    recorder_.unsupported("a kernel whose code it loads by a private route");
  return kernels_[handle] = kernel;
}

Strings Modules::untriedNames(Used &used) {
  const std::lock_guard lock(namesMutex_);
  return {variableNames_.begin() + std::exchange(used.namesTried, variableNames_.size()),
          variableNames_.end()};
}

void Modules::announceVariables(CUmodule module) {
  Used *used = use(module);
  for (const std::string &name : used ? untriedNames(*used) : Strings()) {
    CUdeviceptr address = 0;
    size_t bytes = 0;
    if (driver::attempt("cuModuleGetGlobal_v2", &address, &bytes, module, name.c_str()) != 0)
      continue;
    unsigned managed = 0;
    driver::attempt("cuPointerGetAttribute", &managed, CU_POINTER_ATTRIBUTE_IS_MANAGED, address);
    if (managed)
      recorder_.unsupported("__managed__ variables");
    recorder_.addVariable(used->image, name, address, bytes);
  }
}

void Modules::announceVariables(CUlibrary library) {
  CUmodule module = nullptr;
  if (driver::attempt("cuLibraryGetModule", &module, library) != 0)
    return;
  libraryHas(library, module);
  announceVariables(module);
}

void Modules::announceAllVariables() {
  for (CUlibrary library : libraries_)
    announceVariables(library);
}

} // namespace cuperf::capture
