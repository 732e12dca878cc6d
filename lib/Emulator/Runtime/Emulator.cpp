#include "Emulator/Runtime/Emulator.h"

#include "Emulator/Code/Linker.h"
#include "Emulator/Ptx/FatBinary.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace cuperf::emulator {
namespace {

/// A frame here also holds the arguments of calls, which a GPU keeps in registers.
constexpr uint64_t kStackAllowance = 16;

Dim3 toDim3(const std::array<uint32_t, 3> &size) { return {size[0], size[1], size[2]}; }

} // namespace

uint64_t threadsIn(const Function &kernel, std::string_view directive) {
  const auto sizes = kernel.directives.find(directive);
  return sizes == kernel.directives.end()
             ? 0
             : std::accumulate(sizes->second.begin(), sizes->second.end(), uint64_t{1},
                               std::multiplies<>());
}

Emulator::Emulator()
    : limits(&limitsOf({settings().gpu ? settings().gpu->arch : kDefaultArch})),
      multiprocessors(settings().gpu ? settings().gpu->multiprocessors : kDefaultMultiprocessors) {
#ifdef __AVX2__
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    throw Unsupported(
        "this processor, as it was built for one with AVX2 (configure with -DCUPERF_AVX2=OFF)");
#endif
}

std::unique_ptr<Module> Emulator::load(std::string_view image) {
  if (!isFatBinary(image) && !image.starts_with("\177ELF"))
    return std::make_unique<Module>(split(image, '\0'), limits->number, memory);
  const std::vector<EmbeddedCode> images =
      isFatBinary(image) ? findPtx(image, limits->number) : std::vector<EmbeddedCode>();
  if (images.empty())
    throw Unsupported("machine code without PTX (compile with -arch=compute_", limits->number,
                      " or -arch=sm_", limits->number, ")");
  Strings texts;
  for (const EmbeddedCode &ptx : images)
    texts.push_back(ptx.text());
  return std::make_unique<Module>(std::move(texts), images[0].arch, memory);
}

std::optional<std::string> Emulator::whyInvalid(const Program &program,
                                                const record::LaunchShape &shape) const {
  const Dim3 grid = toDim3(shape.grid), block = toDim3(shape.block);
  if (std::ranges::min(shape.grid) == 0 || std::ranges::min(shape.block) == 0)
    return "its grid or block is empty";
  if (std::ranges::max(shape.block) > ArchLimits::kMaxThreadsPerBlock ||
      block.count() > ArchLimits::kMaxThreadsPerBlock || block.z > ArchLimits::kMaxBlockDepth)
    return concat("a block of ", block.x, "x", block.y, "x", block.z, " threads is too large");
  if (grid.x > INT32_MAX || std::max(grid.y, grid.z) > ArchLimits::kMaxGridHeight)
    return concat("a grid of ", grid.x, "x", grid.y, "x", grid.z, " blocks is too large");
  if (const uint64_t bound = threadsIn(*program.kernel, "maxntid"); bound && block.count() > bound)
    return concat("a block of ", block.count(), " threads exceeds the kernel's launch bound of ",
                  bound);
  if (const uint64_t required = threadsIn(*program.kernel, "reqntid");
      required && block.count() != required)
    return concat("the kernel requires blocks of ", required, " threads");
  if (program.staticSharedBytes > ArchLimits::kDefaultSharedBytes)
    return concat("a kernel cannot have ", program.staticSharedBytes,
                  " bytes of static shared memory");
  if (program.staticSharedBytes + shape.sharedBytes > limits->sharedKibPerBlock * uint64_t{1024})
    return concat("a block cannot have ", program.staticSharedBytes + shape.sharedBytes,
                  " bytes of shared memory");
  return std::nullopt;
}

Launch Emulator::prepare(const Program &program, const record::LaunchShape &shape,
                         const void *const *arguments) {
  if (toDim3(shape.cluster).count() > 1 || threadsIn(*program.kernel, "reqnctapercluster") > 1)
    throw Unsupported("clusters");
  Launch launch{.program = program,
                .memory = memory,
                .options = settings(),
                .grid = toDim3(shape.grid),
                .block = toDim3(shape.block),
                .dynamicSharedBytes = shape.sharedBytes,
                .parameters = std::vector<std::byte>(program.parameterBytes),
                .number = ++launches,
                .multiprocessors = multiprocessors,
                .stackBytes = stackBytes * kStackAllowance};
  for (const Extent &parameter : program.parameters)
    std::memcpy(launch.parameters.data() + parameter.offset, *arguments++, parameter.bytes);
  launch.onHazard = [this](const Problem &problem, const Race *) {
    if (warned.insert(concat(problem.kind, problem.kernel, describe(problem.source))).second)
      warn(problem);
  };
  return launch;
}

bool Emulator::run(Launch &launch, bool isCooperative) {
  const Region *workspace = isCooperative ? memory.allocate(64, Region::Symbol) : nullptr;
  launch.gridWorkspace = workspace ? workspace->begin : 0;
  const bool isFinished = emulator::run(launch);
  if (workspace)
    memory.release(*workspace);
  return isFinished;
}

int Emulator::blocksPerMultiprocessor(const Program &program, uint64_t threads,
                                      uint64_t dynamicSharedBytes) const {
  const uint64_t sharedBytes =
      alignUp(program.staticSharedBytes + dynamicSharedBytes + reservedSharedBytes(), 128);
  if (threads == 0 || threads > ArchLimits::kMaxThreadsPerBlock)
    return 0;
  return static_cast<int>(std::min<uint64_t>(
      {static_cast<uint64_t>(limits->maxBlocksPerSm),
       limits->maxThreadsPerSm / alignUp(threads, kLanes),
       limits->sharedKibPerSm * uint64_t{1024} / std::max<uint64_t>(sharedBytes, 1)}));
}

} // namespace cuperf::emulator
