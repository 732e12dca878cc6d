#include "Exec/Replay/Elements.h"

#include "Core/Symbol.h"
#include "Record/Event.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <set>

namespace cuperf {
namespace {

using ElementKind = ElementType::Kind;

/// Integers, text and addresses seldom have an exponent this near to 0.
constexpr double kLargestPlausible = 0x1p40;

ElementType typeNamed(std::string name) {
  for (const std::string_view word : {"const", "volatile", "restrict", "unsigned", "signed"})
    for (size_t at = 0; (at = findWord(name, word)) != std::string::npos;)
      name.erase(at, word.size());
  std::erase(name, ' ');
  if (name.find("(*)") != std::string::npos)
    name = name.substr(0, name.find("(*)")) + "*";
  if (!name.ends_with('*'))
    return {};
  name.pop_back();
  if (const size_t at = name.find("complex<"); at != std::string::npos && name.ends_with('>'))
    name = name.substr(at + 8, name.size() - at - 9);
  if (isOneOf(name, {"__nv_bfloat16", "__nv_bfloat162"}))
    return {ElementKind::BFloat, 2};
  if (name.ends_with("_16a") || name.ends_with("_32a"))
    name.resize(name.size() - 4);
  // 16-byte vectors of integers, and bytes, are how kernels move data of any type.
  if (isOneOf(name, {"int4", "uint4"}))
    return {};
  if (!name.empty() && name.back() >= '1' && name.back() <= '4')
    name.pop_back();
  return name == "float"                            ? ElementType{ElementKind::Float, 4}
         : name == "double"                         ? ElementType{ElementKind::Double, 8}
         : name == "__half"                         ? ElementType{ElementKind::Half, 2}
         : isOneOf(name, {"int", "uint"})           ? ElementType{ElementKind::Integer, 4}
         : isOneOf(name, {"short", "ushort"})       ? ElementType{ElementKind::Integer, 2}
         : isOneOf(name, {"char", "uchar", "bool"}) ? ElementType{ElementKind::Integer, 1}
         : isOneOf(name, {"long", "longlong", "ulong", "ulonglong"})
             ? ElementType{ElementKind::Integer, 8}
             : ElementType{};
}

double fromHalf(uint64_t bits) {
  const int exponent = bits >> 10 & 31;
  const int fraction = bits & 1023;
  const double magnitude = exponent == 31  ? (fraction ? NAN : INFINITY)
                           : exponent == 0 ? std::ldexp(fraction, -24)
                                           : std::ldexp(fraction + 1024, exponent - 25);
  return bits & 0x8000 ? -magnitude : magnitude;
}

/// For finite values in range.
uint64_t toHalf(double value) {
  const int exponent = value == 0 ? -14 : std::max(std::ilogb(value), -14);
  const auto scaled = std::lround(std::ldexp(std::abs(value), 10 - exponent));
  return (std::signbit(value) ? 0x8000 : 0) |
         std::min<long>(((exponent + 14) << 10) + scaled, 0x7BFF);
}

/// The two halves of a word are then of like size, whereas a float's low bits are anything.
bool holdsShortFloats(std::string_view bytes) {
  constexpr size_t kSamples = 256, kLeastValues = 8;
  const ElementType word{ElementKind::Integer, 4};
  const auto sizeOf = [](uint64_t half) { return static_cast<int>(half >> 11 & 15); };
  std::set<uint64_t> all;
  for (size_t index = 0; index < bytes.size() / 4; index += (bytes.size() / 4 / kSamples) | 1)
    if (const uint64_t bits = word.bitsAt(bytes, index);
        (bits & 0x7FFF) != 0 && (bits >> 16 & 0x7FFF) != 0)
      all.insert(bits);
  const size_t alike = std::ranges::count_if(
      all, [&](uint64_t bits) { return std::abs(sizeOf(bits) - sizeOf(bits >> 16)) <= 2; });
  if (all.size() < kLeastValues)
    return !all.empty() &&
           std::ranges::all_of(all, [](uint64_t bits) { return (bits & 0xFFFF) == bits >> 16; });
  return 5 * alike >= 4 * all.size();
}

} // namespace

std::string ElementType::name() const {
  constexpr const char *kNames[] = {"bytes", "int", "half", "bfloat16", "float", "double"};
  return kind == ElementKind::Integer ? concat("int", 8 * size) : kNames[static_cast<int>(kind)];
}

double ElementType::epsilon() const {
  return kind == ElementKind::Half     ? 0x1p-10
         : kind == ElementKind::BFloat ? 0x1p-7
         : kind == ElementKind::Float  ? 0x1p-23
                                       : 0x1p-52;
}

uint64_t ElementType::bitsAt(std::string_view bytes, size_t index) const {
  uint64_t bits = 0;
  if (size == 4) // By far the commonest; a constant size makes it one load.
    std::memcpy(&bits, &bytes[index * 4], 4);
  else
    std::memcpy(&bits, &bytes[index * size], size);
  return bits;
}

double ElementType::valueOf(uint64_t bits) const {
  switch (kind) {
  case ElementKind::Float:
    return std::bit_cast<float>(static_cast<uint32_t>(bits));
  case ElementKind::Double:
    return std::bit_cast<double>(bits);
  case ElementKind::BFloat:
    return std::bit_cast<float>(static_cast<uint32_t>(bits << 16));
  case ElementKind::Half:
    return fromHalf(bits);
  default:
    return static_cast<int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size);
  }
}

uint64_t ElementType::bitsOf(double value) const {
  const auto single = std::bit_cast<uint32_t>(static_cast<float>(value));
  return kind == ElementKind::Float    ? single
         : kind == ElementKind::Double ? std::bit_cast<uint64_t>(value)
         : kind == ElementKind::BFloat ? (single + 0x8000) >> 16
                                       : toHalf(value);
}

bool ElementType::isNumber(uint64_t bits) const {
  if (!guessed)
    return isFloating();
  const double magnitude = std::abs(valueOf(bits));
  return bits == 0 || (magnitude < kLargestPlausible && magnitude > 1 / kLargestPlausible);
}

std::string ElementType::format(uint64_t bits) const {
  char text[40];
  if (isNumber(bits))
    std::snprintf(text, sizeof text, "%.*g", kind == ElementKind::Double ? 17 : 9, valueOf(bits));
  else if (kind == ElementKind::Integer)
    return concat(static_cast<int64_t>(bits << (64 - 8 * size)) >> (64 - 8 * size));
  else
    std::snprintf(text, sizeof text, "0x%0*lx", static_cast<int>(2 * size), bits);
  return text;
}

std::vector<ElementType> pointeeTypes(const std::string &kernel) {
  const std::string signature = readableSymbol(kernel);
  std::vector<ElementType> types;
  int depth = 0;
  for (size_t end = signature.size() - 1, at = signature.ends_with(')') ? end + 1 : 0; at-- > 0;) {
    const char c = signature[at];
    depth += (c == ')' || c == '>' || c == '}') - (c == '(' || c == '<' || c == '{');
    if (depth > 0 && (depth > 1 || c != ','))
      continue;
    types.insert(types.begin(), typeNamed(signature.substr(at + 1, end - at - 1)));
    end = at;
    if (depth <= 0)
      break;
  }
  return types;
}

ElementType typeOfContents(std::string_view bytes, ElementType declared) {
  if (declared.kind != ElementKind::Unknown)
    return bytes.size() % declared.size == 0 ? declared : ElementType();
  if (bytes.size() % 4 != 0)
    return {};
  const auto holds = [&](ElementType type) {
    bool any = false;
    for (size_t index = 0; index < bytes.size() / type.size; ++index) {
      const uint64_t bits = type.bitsAt(bytes, index);
      const double asInteger = ElementType{ElementKind::Integer, type.size}.valueOf(bits);
      any |= bits != 0 && type.isNumber(bits);
      if (!type.isNumber(bits) && std::abs(asInteger) > 0x1p24 && type.valueOf(bits) != 0 &&
          std::isfinite(type.valueOf(bits)))
        return false;
    }
    return any && bytes.size() % type.size == 0;
  };
  const ElementType single{ElementKind::Float, 4, true};
  const ElementType wide{ElementKind::Double, 8, true};
  // A round double also reads as a zero and a float.
  bool lowWordsZero = true;
  for (size_t index = 0; lowWordsZero && index < bytes.size() / 4; index += 2)
    lowWordsZero = single.bitsAt(bytes, index) == 0;
  // `half` passes for `bfloat16` too: what counts is how many last bits differ.
  if (!(lowWordsZero && holds(wide)) && holds(single))
    return holdsShortFloats(bytes) ? ElementType{ElementKind::BFloat, 2, true} : single;
  return holds(wide) ? wide : ElementType{ElementKind::Unknown, 4};
}

} // namespace cuperf
