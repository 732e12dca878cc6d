#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Streams.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

#include <bit>

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
/// Wider accesses gain a few percent, and only on data that is far larger than the cache.
constexpr int64_t kManyThreads = int64_t{1} << 25;

/// One or two bytes a thread leave half of the bandwidth unused, once the GPU is full.
constexpr int64_t kManyNarrowElements = int64_t{1} << 19;

bool hasManyThreads(const KernelModel &model) {
  return model.shape == KernelShape::Elementwise && threadsOf(model) >= kManyThreads;
}

/// With more to compute for each access, the memory is not what it waits for.
bool streamsNarrowly(const KernelModel &model) {
  constexpr double kWorkPerAccess = 24;
  double all = 0, narrow = 0;
  for (const Access &access : model.accesses)
    if (access.space == Space::Global) {
      all += access.executions;
      narrow += access.bytes <= 2 && (access.spacing.empty() || access.neighboursUsedTogether)
                    ? access.executions
                    : 0;
    }
  return threadsOf(model).value_or(kManyNarrowElements) >= kManyNarrowElements &&
         narrow > all / 4 && model.work <= kWorkPerAccess * all;
}

void vectorize(Specialisation &copy, const Ref &body) {
  Nest nest(copy.launch, body, {.splitsFlatAxis = false});
  if (nest.axes.empty())
    copy.launch.mismatch("the kernel is not elementwise");
  const size_t axis = nest.contiguousAxis();
  const std::vector<Stream> streams = streamsOf(nest, axis);
  int64_t largest = 1;
  for (const Stream &stream : streams)
    largest = std::max(largest, stream.type()->mostBytes << std::countr_zero(stream.fields.size()));
  const int width =
      copy.context.parameter("width").value_or(std::max<int64_t>(kPacketBytes / largest, 1));
  if (llvm::all_of(streams, [&](const Stream &stream) { return stream.packetWidth(width) < 2; }))
    copy.launch.mismatch("the accesses are 16 bytes wide already");
  requireIndependence(nest);
  if (!copy.context.isRequested() && llvm::none_of(copy.context.models, hasManyThreads)) {
    Polynomial elements = 1;
    for (const Axis &each : nest.axes)
      elements = elements * each.size();
    copy.launch.prefer(elements - kManyNarrowElements);
  }
  if (nest.axes.size() > 1)
    nest.preferSize(axis, kThreads * width / 2);
  const bool storesOnce =
      llvm::count_if(nest.execution.accesses, std::mem_fn(&MemoryAccess::writes)) == 1;
  separateBuffers(nest,
                  storesOnce && readsComeFirst(nest) ? Separation::Expected : Separation::Needed);

  Code code;
  const Ref threads = code.constant("kThreads", kThreads);
  const Ref items = code.constant("kWidth", width);
  code.addAll(scope(nest.preamble));
  code.addAll(Nest::at(nest.othersThan({axis}), nullptr));
  const Ref first =
      code.let("first", nest.firstOf(axis, 0, threads * items) + threadIndex() * items);
  const Var &index = nest.axes[axis].variable;
  const Var item = newVariable("item", intType());
  const Ref tail = forLoop(item, 0, nest.endOf(axis) - first, 1,
                           Nest::at({{index, first + item}}, withOwnReturns(nest.body)));
  // The last record may end with its last member that is used.
  const bool hasGaps = llvm::any_of(streams, std::mem_fn(&Stream::hasGaps));
  code.add(ifThen(binary(hasGaps ? ">=" : ">", first + items, nest.endOf(axis)),
                  scope({tail, jump(Kind::Return)})));

  const Addressing addressing(nest);
  std::map<std::pair<std::string, int>, Packet> packets;
  Replacements replacements;
  Code stores;
  for (const Stream &stream : streams) {
    const MemoryAccess &access = stream.fields.front().access();
    const int own = stream.packetWidth(width);
    const Refs alignment = alignmentOf(nest, access, nest.axes[axis].symbol, own);
    if (alignment.empty())
      refuse(access.site, access.quoted(), " cannot be aligned for a vector access");
    for (const Ref &test : alignment)
      copy.launch.require(test);
    const std::pair key(stream.type()->spelling, own);
    if (!packets.contains(key)) {
      const std::string name =
          copy.freshName(packets.empty() ? "Vector" : nameFor(nest, access, "VectorType"));
      code.add(packets.emplace(key, Packet(name, stream.type(), own == width ? items : own))
                   .first->second.declaration);
    }
    const Ref place = substitute(addressing.placeOf(access, [](const Var &) { return false; }),
                                 {{index, valueOf(first)}});
    stream.hold({nameFor(nest, access, "Vector"), packets.at(key), place, width, item}, code,
                stores, replacements);
  }
  code.add(unrolledLoop(
      item, items,
      Nest::at({{index, first + item}}, withOwnReturns(replace(nest.body, replacements)))));
  code.addAll(stores.block());
  copy.finish({"vectorized",
               "Each thread loads and stores several adjacent elements as one vector.",
               code.block(),
               {kThreads},
               {{.grid = nest.gridOf({{axis, kThreads * width}}), .block = {kThreads}}}},
              width == 1 ? "access each struct as one vector"
                         : concat("access ", width, " elements at a time"));
}

bool isPromising(const KernelModel &model) {
  return mayBeGridKernel(model) && (hasManyThreads(model) || streamsNarrowly(model));
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, isPromising))
    specialiseOnStrides(context, std::nullopt, vectorize);
}

const Registered<Rewriter> rewriter{{
    "vectorize",
    "cuda-narrow-access",
    "Gives each thread several adjacent elements, loaded and stored as 16-byte vectors.",
    R"(It applies to elementwise kernels: adjacent threads write adjacent elements, or all members of a
small struct of one type, as in `pixels[i].r` or `points[3 * i + 1]`. The last few elements are
handled one by one. A launch whose pointers or pitches are not aligned runs the original.

It is proposed for elements of one or two bytes. Wider ones gain little, so they need
`--only vectorize`, unless the host code launches 2^25 threads or more.

It has the [requirements of all generated kernels](../rewrites.md#generated-kernels). It also
refuses if a thread may skip an element altogether.)",
    R"(static __global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

void run(const float *x, float *y) { saxpy<<<1 << 18, 256>>>(1 << 26, 2.0f, x, y); })",
    8,
    nullptr,
    run,
    {{"width", "Elements, or structs, per thread", {1, 2, 4, 8, 16}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
