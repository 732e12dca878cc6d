#include "rewriters/Grid/Phases.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kPacketBytes = 16;
/// Wider accesses gain a few percent, and only on data that is far larger than the cache.
constexpr int64_t kManyThreads = int64_t{1} << 25;

/// The touches of one element, which moves as part of a packet.
using Stream = std::vector<const Touch *>;

/// Whether some touch happens however the conditions from `depth` on turn out.
bool isCertain(const Stream &touches, size_t depth = 0) {
  return llvm::any_of(touches, [&](const Touch *touch) {
    if (touch->conditions.size() == depth)
      return true;
    const Condition &first = touch->conditions[depth];
    return first.test && llvm::all_of(std::array{true, false}, [&](bool holds) {
             Stream arm = touches;
             llvm::erase_if(arm, [&](const Touch *each) {
               return each->conditions.size() <= depth ||
                      each->conditions[depth] != Condition{first.test, holds, first.owner};
             });
             return isCertain(arm, depth + 1);
           });
  });
}

std::vector<Stream> streamsOf(GridRewrite &grid, size_t axis) {
  const Nest &nest = grid.nest;
  std::vector<Stream> streams;
  for (const Touch &touch : nest.flow.touches) {
    if (!nest.hasUnitStride(touch, nest.axes[axis].symbol) && !touch.writes)
      continue;
    if (!nest.hasUnitStride(touch, nest.axes[axis].symbol) || !touch.loops.empty() ||
        touch.isAtomic || !touch.namesElement())
      grid.mismatch(grid.context.quote(*touch.node),
                    " is not one element for each thread, next to its neighbours'");
    const auto same = llvm::find_if(
        streams, [&](const Stream &stream) { return stream.front()->hasElementOf(touch); });
    (same == streams.end() ? streams.emplace_back() : *same).push_back(&touch);
  }
  for (const Stream &stream : streams) {
    const Touch &touch = *stream.front();
    // A packet is stored whole, and after all of its thread's other stores.
    if (nest.flow.isWritten(touch.buffer) &&
        (llvm::count_if(
             streams, [&](const Stream &other) { return other.front()->buffer == touch.buffer; }) >
             1 ||
         !llvm::all_of(llvm::seq(nest.axes.size()),
                       [&](size_t each) { return nest.dependsOn(touch.index, each); })))
      grid.context.refuse(*touch.node, "the packet of ", grid.context.quote(*touch.node),
                          " may overlap another store");
  }
  if (streams.empty() || nest.triangle)
    grid.mismatch("the kernel does not stream through memory");
  return streams;
}

void vectorize(GridRewrite &grid) {
  const Nest &nest = grid.nest;
  const Writer &writer = grid.writer;
  Names &names = grid.names;
  if (nest.axes.empty())
    grid.mismatch("the kernel does not stream through memory");
  const size_t axis = grid.contiguousAxis();
  const std::vector<Stream> streams = streamsOf(grid, axis);
  int64_t largest = 1;
  for (const Stream &stream : streams)
    largest = std::max(largest, grid.bytesOf(stream.front()->buffer));
  const int width = grid.context.parameter("width").value_or(kPacketBytes / largest);
  if (width < 2)
    grid.mismatch("the accesses are 16 bytes wide already");
  grid.begin();
  grid.requireRepeatableBody();
  if (nest.axes.size() > 1)
    grid.preferSize(axis, kThreads * width / 2);

  std::map<std::string, std::string> packetTypes;
  std::string declarations;
  std::string loads;
  std::string stores;
  Substitutions substitutions;
  for (const Stream &stream : streams) {
    const Touch &touch = **llvm::min_element(stream, [](const Touch *a, const Touch *b) {
      return a->conditions.size() < b->conditions.size();
    });
    grid.requireStorable(touch);
    if (!isCertain(stream))
      grid.context.refuse(*touch.node, "a thread may skip ", grid.context.quote(*touch.node),
                          ", which a packet cannot");
    const Strings alignment = grid.alignmentOf(touch, nest.axes[axis].symbol, width);
    if (alignment.empty())
      grid.context.refuse(*touch.node, grid.context.quote(*touch.node),
                          " cannot be aligned to a packet");
    for (const std::string &condition : alignment)
      grid.require(condition);
    Stream overwrites = stream;
    llvm::erase_if(overwrites, [](const Touch *each) { return !each->writes || each->isPart; });
    const std::string element = writer.elementType(nest.flow.buffers[touch.buffer]);
    const auto [type, isNew] = packetTypes.try_emplace(element);
    if (isNew)
      type->second = packetTypes.size() == 1 ? names("Packet") : grid.nameFor(touch, "PacketType");
    const Names::Arguments parts = {{"element", element},
                                    {"type", type->second},
                                    {"packet", grid.nameFor(touch, "Packet")},
                                    {"address", writer.addressOf(touch)}};
    if (isNew)
      declarations += names.fill(
          "struct alignas($kWidth * sizeof(${element})) ${type} { ${element} at[$kWidth]; };\n",
          parts);
    declarations += names.fill("${type} ${packet};\n", parts);
    Touch unconditional = touch;
    unconditional.conditions.clear();
    if (llvm::any_of(stream, std::mem_fn(&Touch::reads)) || !isCertain(overwrites))
      loads += writer.reach(
          unconditional,
          names.fill("${packet} = *reinterpret_cast<const ${type} *>(${address});\n", parts));
    if (llvm::any_of(stream, std::mem_fn(&Touch::writes)))
      stores += writer.reach(
          unconditional,
          names.fill("*reinterpret_cast<${type} *>(${address}) = ${packet};\n", parts));
    for (const Touch *each : stream)
      substitutions[each->node] = names.fill("${packet}.at[$item]", parts);
  }
  for (const Touch &touch : nest.flow.touches)
    if (nest.flow.isWritten(touch.buffer) && !substitutions.contains(touch.node))
      grid.context.refuse(*touch.node, grid.context.quote(*touch.node),
                          " may be in a packet that is not yet stored");
  grid.separateBuffers(grid.readsComeFirst() &&
                       llvm::count_if(nest.flow.touches, std::mem_fn(&Touch::writes)) == 1);

  const auto at = [&](const char *position, const std::string &code,
                      const Substitutions &changes = {}) {
    Bindings bindings = grid.bindOthers({axis});
    bindings.push_back(writer.bind(axis, names.fill(position)));
    return writer.scope(bindings, code, "", changes);
  };
  const std::string body = names.fill(
      R"(constexpr int $kThreads = ${threads};
constexpr int $kWidth = ${width};
const int $first = ${first};
if ($first + $kWidth > ${end}) {
for (int $last = $first; $last < ${end}; ++$last) {
${tail}
}
return;
}
${declarations}
{
${loads}
}
${work}
${stores}
)",
      {{"threads", concat(kThreads)},
       {"width", concat(width)},
       {"first",
        grid.firstOf(axis, 'x', names.fill("$kThreads * $kWidth + threadIdx.x * $kWidth"))},
       {"end", grid.endOf(axis)},
       {"tail", at("$last", writer.steps(nest.body))},
       {"declarations", declarations},
       {"loads", at("$first", loads)},
       {"work",
        unrolled(names("item"), names("kWidth"),
                 at("$first + $item", writer.steps(nest.body, substitutions), substitutions))},
       {"stores", at("$first", stores)}});
  grid.finish({"vectorized",
               "Each thread moves several neighbouring elements with one access.",
               {},
               concat(kThreads),
               body},
              {{"", "", {}, grid.gridOf({{axis, kThreads * width}}), concat(kThreads)}},
              concat("access ", width, " elements at a time"));
}

bool isPromising(const KernelModel &model) {
  return mayBeGridKernel(model) && model.shape == KernelShape::Elementwise &&
         threadsOf(model) >= kManyThreads;
}

void run(RewriteContext &context) {
  if (context.isRequested() || llvm::any_of(context.models, isPromising))
    attemptOnGrid(context, std::nullopt, {.splitsFlatAxis = false}, vectorize);
}

const Registered<Rewriter> rewriter{{
    "vectorize",
    "",
    "Gives each thread several neighbouring elements, moved 16 bytes at a time.",
    R"(It applies to kernels whose threads each write one element next to their neighbours'. The last elements run one by one, and
a launch whose pointers or pitches are not aligned runs the original. Since the gain is small, it is proposed only on request, or
where the host code shows 2^25 threads or more.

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
} // namespace cuperf::grid
