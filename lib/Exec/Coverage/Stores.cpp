#include "Exec/Coverage/Stores.h"

#include <algorithm>
#include <utility>

namespace cuperf {
namespace {

bool isGlobalStore(const Statement &statement) {
  return isOneOf(opcodeOf(statement), {"st", "atom", "red"}) &&
         std::ranges::none_of(std::array{".shared", ".local", ".param"}, [&](const char *space) {
           return statement.name.find(space) != std::string_view::npos;
         });
}

/// Its address may as well be of shared or local memory.
bool isGenericStore(const Statement &statement) {
  return isGlobalStore(statement) && statement.name.find(".global") == std::string_view::npos;
}

bool usesShared(const Statement &statement) {
  return statement.name.find(".shared") != std::string_view::npos &&
         isOneOf(opcodeOf(statement), {"ld", "st", "atom", "red"});
}

Stores::Line sourceLineOf(const Statement &statement) {
  return {statement.source.file, statement.source.line};
}

/// Adds the stores that the registers' values reach, and any value in shared memory once one may be
/// there. Returns false if they reach anything else.
bool followValues(const std::vector<Statement> &body, std::set<std::string_view> registers,
                  bool isShared, Stores::Lines &stores) {
  for (bool grew = true; std::exchange(grew, false);)
    for (const Statement &statement : body) {
      if (!(isShared && usesShared(statement)) &&
          std::ranges::none_of(sourcesOf(statement),
                               [&](std::string_view name) { return registers.contains(name); }))
        continue;
      if (isGenericStore(statement))
        return false;
      if (isGlobalStore(statement))
        stores.insert(sourceLineOf(statement));
      else if (usesShared(statement))
        grew |= opcodeOf(statement) != "ld" && !std::exchange(isShared, true);
      else if (resultsOf(statement).empty())
        return false;
      for (const std::string_view result : resultsOf(statement))
        grew |= registers.insert(result).second;
    }
  return true;
}

/// By register, the pointer parameter from which an address is derived.
std::map<std::string_view, std::string_view> arraysIn(const std::vector<Statement> &body) {
  std::map<std::string_view, std::string_view> parameters, arrays;
  for (const Statement &statement : body)
    for (const std::string_view source : sourcesOf(statement))
      if (statement.name.starts_with("ld.param"))
        parameters.try_emplace(statement.operands[0].name, source);
      else if (opcodeOf(statement) == "cvta" && parameters.contains(source))
        arrays.try_emplace(statement.operands[0].name, parameters[source]);
      else if (isOneOf(opcodeOf(statement), {"add", "mov"}) && arrays.contains(source))
        arrays.try_emplace(statement.operands[0].name, arrays[source]);
  return arrays;
}

std::string_view arrayOf(const Statement &store,
                         const std::map<std::string_view, std::string_view> &arrays) {
  const auto address = std::ranges::find(store.operands, Operand::Address, &Operand::kind);
  for (const std::string_view name : namesIn(*address))
    if (arrays.contains(name))
      return arrays.at(name);
  return {};
}

/// Where to add what, so that another value is written over the one that was stored.
std::pair<size_t, std::string> overwriting(const Statement &store, std::string_view text,
                                           uint8_t byte) {
  const size_t opcode = store.name.data() - text.data();
  const size_t begin = store.guard ? text.rfind('@', opcode) : opcode;
  const size_t open = text.find('[', opcode);
  const auto type = emulator::parseType(store.name.substr(store.name.rfind('.') + 1));
  const int bits = 8 * std::min<int>(type ? type->bytes : 2, 8);
  return {text.find(';', opcode) + 1,
          concat(" ", text.substr(begin, opcode - begin), "st",
                 store.name.find(".global") == std::string_view::npos ? "" : ".global", ".u", bits,
                 " ", text.substr(open, text.find(']', open) + 1 - open), ", ",
                 uint64_t{0x0101010101010101} * byte >> (64 - bits), ";")};
}

} // namespace

const std::vector<std::pair<uint32_t, PtxCode::Routine>> &
Stores::routinesOf(const std::string &kernel) {
  const auto [entry, isNew] = routines_.try_emplace(kernel);
  if (!isNew)
    return entry->second;
  std::set<uint32_t> seen;
  for (const Capture::Step &step : script_.capture.steps) {
    if (step.kind != record::Event::Kind::Launch || step.launch.kernel != kernel ||
        !seen.insert(step.image).second)
      continue;
    const auto [image, isUnread] = images_.try_emplace(step.image);
    PtxCode &code = image->second;
    if (isUnread)
      code.add(script_.capture.images[step.image], arch_);
    if (const auto found = code.findKernel(kernel);
        found && (linksUnits_ || code.units().size() == 1))
      for (const PtxCode::Routine routine : code.closureOf(*found))
        entry->second.emplace_back(step.image, routine);
  }
  return entry->second;
}

Stores::Lines Stores::of(const std::string &kernel) {
  Lines lines;
  for (const auto &[image, routine] : routinesOf(kernel))
    for (const Statement &statement : images_[image].bodyOf(routine))
      if (isGlobalStore(statement))
        lines.insert(sourceLineOf(statement));
  return lines;
}

Stores::Lines Stores::fedBy(const std::string &kernel, Line line) {
  for (const auto &[image, routine] : routinesOf(kernel))
    for (const Statement &statement : images_[image].bodyOf(routine))
      if (isGlobalStore(statement) && sourceLineOf(statement) == line)
        return isGenericStore(statement) ? Lines() : Lines{line};
  Lines stores;
  for (const auto &[image, routine] : routinesOf(kernel)) {
    const std::vector<Statement> &body = images_[image].bodyOf(routine);
    // Other lines share a line's loads and addresses, but seldom its arithmetic.
    std::set<std::string_view> all, arithmetic;
    bool isShared = false;
    for (const Statement &statement : body) {
      if (statement.kind != Statement::Operation || sourceLineOf(statement) != line)
        continue;
      if (resultsOf(statement).empty() && !usesShared(statement))
        return {};
      isShared |= usesShared(statement) && opcodeOf(statement) != "ld";
      for (const std::string_view result : resultsOf(statement)) {
        all.insert(result);
        if (opcodeOf(statement) != "ld" && !result.starts_with("%rd"))
          arithmetic.insert(result);
      }
    }
    // Another function may read it there.
    if (isShared && routinesOf(kernel).size() > 1)
      return {};
    if (!followValues(body, arithmetic.empty() ? all : arithmetic, isShared, stores))
      return {};
  }
  return stores;
}

std::set<std::string_view> Stores::arraysOf(const std::string &kernel, Line line) {
  std::set<std::string_view> names;
  for (const auto &[image, routine] : routinesOf(kernel))
    for (const auto arrays = arraysIn(images_[image].bodyOf(routine));
         const Statement &statement : images_[image].bodyOf(routine))
      if (isGlobalStore(statement) && sourceLineOf(statement) == line)
        names.insert(arrayOf(statement, arrays));
  names.erase("");
  return names;
}

Player::Images Stores::spoiled(const std::string &kernel, const Lines &lines, uint8_t byte,
                               std::string_view array) {
  std::map<const emulator::Unit *, Insertions> insertions;
  Player::Images texts;
  for (const auto &[image, routine] : routinesOf(kernel))
    for (const auto arrays = arraysIn(images_[image].bodyOf(routine));
         const Statement &statement : images_[image].bodyOf(routine))
      if (isGlobalStore(statement) && lines.contains(sourceLineOf(statement)) &&
          (array.empty() || arrayOf(statement, arrays) == array)) {
        insertions[routine.unit].insert(overwriting(statement, routine.unit->text, byte));
        texts.try_emplace(image);
      }
  for (auto &[image, text] : texts)
    for (const emulator::Unit &unit : images_[image].units())
      text += textWith(unit, insertions[&unit]);
  return texts;
}

} // namespace cuperf
