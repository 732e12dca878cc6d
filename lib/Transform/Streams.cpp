#include "Transform/Streams.h"

#include "IR/Query.h"
#include "Transform/Dependence.h"

#include <algorithm>
#include <bit>

namespace cuperf::ir {
namespace {

using Accesses = std::vector<const MemoryAccess *>;

constexpr int64_t kMostFields = 8;

/// Whether some access happens however the conditions from `depth` on turn out.
bool isCertain(const Accesses &accesses, size_t depth = 0) {
  return std::ranges::any_of(accesses, [&](const MemoryAccess *access) {
    if (access->conditions.size() == depth)
      return true;
    const Ref &test = access->conditions[depth].test;
    return test && std::ranges::all_of(std::array{true, false}, [&](bool holds) {
             Accesses arm = accesses;
             std::erase_if(arm, [&](const MemoryAccess *each) {
               return each->conditions.size() <= depth || each->conditions[depth].test != test ||
                      each->conditions[depth].holds != holds;
             });
             return isCertain(arm, depth + 1);
           });
  });
}

/// How many elements lie between neighbouring threads' accesses; 0 unless that is a few.
int64_t fieldsOf(const Nest &nest, const MemoryAccess &access, Symbol along) {
  const auto stride = access.buffer ? nest.algebra.strideOf(access.offset, along) : std::nullopt;
  const int64_t bytes = stride ? stride->number().value_or(0) : 0;
  const int64_t fields = bytes > 0 && access.type->bytes > 0 && bytes % access.type->bytes == 0
                             ? bytes / access.type->bytes
                             : 0;
  return fields == 1 || (fields <= kMostFields && access.type->isArithmetic()) ? fields : 0;
}

/// The record that starts with the lowest of the elements like the first. Takes them from the list.
Stream takeRecord(std::vector<Operand> &elements, int64_t fields) {
  const MemoryAccess &sample = elements.front().access();
  const auto positionOf = [&](const Operand &element) -> std::optional<int64_t> {
    const MemoryAccess &access = element.access();
    const auto distance = (access.offset - sample.offset).number();
    return access.buffer == sample.buffer && isSame(access.type, sample.type) && distance &&
                   *distance % sample.type->bytes == 0
               ? std::optional(*distance / sample.type->bytes)
               : std::nullopt;
  };
  int64_t lowest = 0;
  for (const Operand &element : elements)
    lowest = fields > 1 ? std::min(lowest, positionOf(element).value_or(0)) : 0;
  Stream stream{std::vector<Operand>(fields)};
  std::erase_if(elements, [&](const Operand &element) {
    const auto position = positionOf(element);
    const bool isField = position >= lowest && position < lowest + fields;
    if (isField)
      stream.fields[*position - lowest] = element;
    return isField;
  });
  return stream;
}

/// A packet is stored whole, and after all of its thread's other stores.
void requireStorable(Nest &nest, const Stream &stream) {
  const MemoryAccess &access = stream.fields.front().access();
  if (stream.hasGaps())
    nest.launch.mismatch(access.quoted(),
                         " is not one element for each thread, next to its neighbours'");
  for (const MemoryAccess &other : nest.execution.accesses)
    if (other.buffer == access.buffer &&
        std::ranges::none_of(stream.fields, [&](const Operand &field) {
          return std::ranges::count(field.accesses, &other) > 0;
        }))
      refuse(other.site, other.quoted(), " may be part of a vector that is not yet stored");
  requireOwnElements(nest, *access.buffer);
}

} // namespace

bool Stream::hasGaps() const {
  return std::ranges::any_of(fields, [](const Operand &field) { return field.accesses.empty(); });
}

int Stream::packetWidth(int records) const {
  const int64_t most = std::max<int64_t>(kPacketBytes / type()->mostBytes, 1);
  return fields.size() == 1 ? records
                            : static_cast<int>(std::min(
                                  most, int64_t{records} << std::countr_zero(fields.size())));
}

void Stream::hold(const Holder &holder, Code &loads, Code &stores,
                  Replacements &replacements) const {
  bool isRead = false, isWritten = false;
  for (const Operand &field : fields) {
    Accesses overwrites = field.accesses;
    std::erase_if(overwrites, [](const MemoryAccess *each) { return !each->writes; });
    isRead |= std::ranges::any_of(field.accesses, &MemoryAccess::reads) || !isCertain(overwrites);
    isWritten |= !overwrites.empty();
  }
  const Type &packet = holder.packet.type;
  const int count = static_cast<int>(fields.size()), width = packetWidth(holder.records);
  const int packets = holder.records * count / width;
  const Var part = newVariable("part", intType());
  const auto inMemory = [&](const Type &type) {
    const Ref whole = reinterpreted(holder.start, type);
    return packets == 1 ? whole : whole->operand(0)[part];
  };
  const Ref held =
      loads.variable(holder.name, packets == 1 ? packet : arrayOf(packet, constant(packets)),
                     packets == 1 && isRead ? inMemory(withConst(packet)) : nullptr);
  if (packets > 1 && isRead)
    loads.add(unrolledLoop(part, packets, assign(held[part], inMemory(withConst(packet)))));
  if (isWritten)
    stores.add(packets == 1
                   ? assign(inMemory(packet), held)
                   : duplicate(unrolledLoop(part, packets, assign(inMemory(packet), held[part]))));
  for (int field = 0; field < count; ++field) {
    const Ref element = holder.item * count + field;
    fields[field].replaceWith(packets == 1
                                  ? holder.packet.itemOf(held, element)
                                  : holder.packet.itemOf(held[element / width], element % width),
                              replacements);
  }
}

std::vector<Stream> streamsOf(Nest &nest, size_t axis) {
  const Symbol along = nest.axes[axis].symbol;
  std::vector<Operand> elements;
  for (const MemoryAccess &access : nest.execution.accesses) {
    const int64_t fields = fieldsOf(nest, access, along);
    const bool fits = fields > 0 && access.loops.empty() && isReplaceable(nest, access);
    if (!fits && (fields == 1 || access.writes))
      nest.launch.mismatch(access.quoted(),
                           " is not one element for each thread, next to its neighbours'");
    if (!fits)
      continue;
    const auto same = std::ranges::find_if(
        elements, [&](const Operand &each) { return each.access().hasElementOf(access); });
    Accesses &alike = (same == elements.end() ? elements.emplace_back() : *same).accesses;
    alike.insert(!alike.empty() && access.conditions.size() < alike.front()->conditions.size()
                     ? alike.begin()
                     : alike.end(),
                 &access);
  }
  std::vector<Stream> streams;
  while (!elements.empty()) {
    Stream stream = takeRecord(elements, fieldsOf(nest, elements.front().access(), along));
    const bool isWritten = nest.execution.isWritten(stream.fields.front().access().buffer);
    const auto unused = std::ranges::count_if(
        stream.fields, [](const Operand &field) { return field.accesses.empty(); });
    const auto skipped = std::ranges::find_if(stream.fields, [](const Operand &field) {
      return !field.accesses.empty() && !isCertain(field.accesses);
    });
    // Loads of records may stay as they are.
    if (!isWritten && stream.fields.size() > 1 &&
        (2 * unused >= std::ssize(stream.fields) || skipped != stream.fields.end()))
      continue;
    if (skipped != stream.fields.end())
      refuse(skipped->access().site, "a thread may skip ", skipped->access().quoted(),
             ", which a vector access cannot");
    if (isWritten)
      requireStorable(nest, stream);
    streams.push_back(std::move(stream));
  }
  if (streams.empty() || nest.triangle)
    nest.launch.mismatch("the kernel is not elementwise");
  return streams;
}

} // namespace cuperf::ir
