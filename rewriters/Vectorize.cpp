#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/Dependence.h"
#include "Transform/Operands.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/Specialisation.h"

namespace cuperf::ir {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kPacketBytes = 16;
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
      narrow += access.bytes <= 2 && access.spacing.empty() ? access.executions : 0;
    }
  return threadsOf(model).value_or(kManyNarrowElements) >= kManyNarrowElements &&
         narrow > all / 4 && model.work <= kWorkPerAccess * all;
}

using Accesses = std::vector<const MemoryAccess *>;

/// Whether some access happens however the conditions from `depth` on turn out.
bool isCertain(const Accesses &accesses, size_t depth = 0) {
  return llvm::any_of(accesses, [&](const MemoryAccess *access) {
    if (access->conditions.size() == depth)
      return true;
    const Ref &test = access->conditions[depth].test;
    return test && llvm::all_of(std::array{true, false}, [&](bool holds) {
             Accesses arm = accesses;
             llvm::erase_if(arm, [&](const MemoryAccess *each) {
               return each->conditions.size() <= depth || each->conditions[depth].test != test ||
                      each->conditions[depth].holds != holds;
             });
             return isCertain(arm, depth + 1);
           });
  });
}

/// The elements that move as parts of packets.
std::vector<Operand> streamsOf(Nest &nest, size_t axis) {
  std::vector<Operand> streams;
  for (const MemoryAccess &access : nest.execution.accesses) {
    const bool isContiguous = nest.hasUnitStride(access, nest.axes[axis].symbol);
    if (!isContiguous && !access.writes)
      continue;
    if (!isContiguous || !access.loops.empty() || !isReplaceable(nest, access))
      nest.launch.mismatch(access.quoted(),
                           " is not one element for each thread, next to its neighbours'");
    const auto same = llvm::find_if(
        streams, [&](const Operand &stream) { return stream.access().hasElementOf(access); });
    Accesses &alike = (same == streams.end() ? streams.emplace_back() : *same).accesses;
    alike.insert(!alike.empty() && access.conditions.size() < alike.front()->conditions.size()
                     ? alike.begin()
                     : alike.end(),
                 &access);
  }
  if (streams.empty() || nest.triangle)
    nest.launch.mismatch("the kernel does not stream through memory");
  for (const Operand &stream : streams) {
    const MemoryAccess &access = stream.access();
    if (!isCertain(stream.accesses))
      refuse(access.site, "a thread may skip ", access.quoted(), ", which a packet cannot");
    if (!nest.execution.isWritten(access.buffer))
      continue;
    // A packet is stored whole, and after all of its thread's other stores.
    for (const MemoryAccess &other : nest.execution.accesses)
      if (other.buffer == access.buffer && !llvm::is_contained(stream.accesses, &other))
        refuse(other.site, other.quoted(), " may be in a packet that is not yet stored");
    requireOwnElements(nest, *access.buffer);
  }
  return streams;
}

void vectorize(Specialisation &copy, const Ref &body) {
  Nest nest(copy.launch, body, {.splitsFlatAxis = false});
  if (nest.axes.empty())
    copy.launch.mismatch("the kernel does not stream through memory");
  const size_t axis = nest.contiguousAxis();
  const std::vector<Operand> streams = streamsOf(nest, axis);
  int64_t largest = 1;
  for (const Operand &stream : streams)
    largest = std::max(largest, stream.type()->mostBytes);
  const int width = copy.context.parameter("width").value_or(kPacketBytes / largest);
  if (width < 2)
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
  code.add(ifThen(binary(">", first + items, nest.endOf(axis)), scope({tail, jump(Kind::Return)})));

  const Addressing addressing(nest);
  std::map<std::string, Packet> packets;
  Replacements replacements;
  Code stores;
  for (const Operand &stream : streams) {
    const MemoryAccess &access = stream.access();
    const Refs alignment = alignmentOf(nest, access, nest.axes[axis].symbol, width);
    if (alignment.empty())
      refuse(access.site, access.quoted(), " cannot be aligned to a packet");
    for (const Ref &test : alignment)
      copy.launch.require(test);
    if (const std::string &element = stream.type()->spelling; !packets.contains(element)) {
      const std::string name =
          copy.freshName(packets.empty() ? "Packet" : nameFor(nest, access, "PacketType"));
      code.add(
          packets.emplace(element, Packet(name, stream.type(), items)).first->second.declaration);
    }
    const Packet &packet = packets.at(stream.type()->spelling);
    const Ref place = substitute(addressing.placeOf(access, [](const Var &) { return false; }),
                                 {{index, valueOf(first)}});
    Accesses overwrites = stream.accesses;
    llvm::erase_if(overwrites, [](const MemoryAccess *each) { return !each->writes; });
    const bool isRead =
        llvm::any_of(stream.accesses, std::mem_fn(&MemoryAccess::reads)) || !isCertain(overwrites);
    const Var held = code.variable(nameFor(nest, access, "Packet"), packet.type,
                                   isRead ? reinterpreted(place, withConst(packet.type)) : nullptr);
    if (!overwrites.empty())
      stores.add(assign(reinterpreted(place, packet.type), held));
    stream.replaceWith(packet.itemOf(held, item), replacements);
  }
  code.add(unrolledLoop(
      item, items,
      Nest::at({{index, first + item}}, withOwnReturns(replace(nest.body, replacements)))));
  code.addAll(stores.block());
  copy.finish({"vectorized",
               "Each thread moves several neighbouring elements with one access.",
               code.block(),
               {kThreads},
               {{.grid = nest.gridOf({{axis, kThreads * width}}), .block = {kThreads}}}},
              concat("access ", width, " elements at a time"));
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
    "",
    "Gives each thread several neighbouring elements, moved 16 bytes at a time.",
    R"(It applies to kernels whose threads each write one element next to their neighbours'. The last elements run one by one, and
a launch whose pointers or pitches are not aligned runs the original. It is proposed for elements of one or two bytes. For wider ones the gain is
small, so it is proposed only on request, or where the host code shows 2^25 threads or more.

Beyond what [all second kernels need](../rewrites.md#second-kernels), it refuses where a thread may skip an element altogether.)",
    R"(static __global__ void saxpy(int n, float a, const float *x, float *y) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n)
    y[i] = a * x[i] + y[i];
}

void run(const float *x, float *y) { saxpy<<<1 << 18, 256>>>(1 << 26, 2.0f, x, y); })",
    8,
    nullptr,
    run,
    {{"width", "Elements in one access", {2, 4, 8, 16}}},
    isPromising,
    Rewriter::AddsKernel,
}};

} // namespace
} // namespace cuperf::ir
