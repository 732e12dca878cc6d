#include "Exec/Coverage/Stores.h"

#include "Exec/Coverage/Revision.h"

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

bool isSharedStore(const Statement &statement) {
  return isOneOf(opcodeOf(statement), {"st", "atom", "red"}) &&
         statement.name.find(".shared") != std::string_view::npos &&
         !hasWord(statement.name, {"cluster", "async", "bulk"});
}

bool isStore(const Statement &statement) {
  return isGlobalStore(statement) || isSharedStore(statement);
}

Stores::Line sourceLineOf(const Statement &statement) {
  return {statement.source.file, statement.source.line};
}

/// The stores that the registers' values reach. Nothing if they reach anything else.
std::optional<std::set<const Statement *>> followValues(const std::vector<Statement> &body,
                                                        std::set<std::string_view> registers) {
  std::set<const Statement *> stores;
  for (bool grew = true; std::exchange(grew, false);)
    for (const Statement &statement : body) {
      if (std::ranges::none_of(sourcesOf(statement),
                               [&](std::string_view name) { return registers.contains(name); }))
        continue;
      if (isGenericStore(statement) || (!isStore(statement) && resultsOf(statement).empty()))
        return std::nullopt;
      if (isStore(statement))
        stores.insert(&statement);
      for (const std::string_view result : resultsOf(statement))
        grew |= registers.insert(result).second;
    }
  return stores;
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
                 isSharedStore(store)    ? ".shared"
                 : isGenericStore(store) ? ""
                                         : ".global",
                 ".u", bits, " ", text.substr(open, text.find(']', open) + 1 - open), ", ",
                 uint64_t{0x0101010101010101} * byte >> (64 - bits), ";")};
}

} // namespace

const std::vector<Stores::Part> &Stores::partsOf(const std::string &kernel) {
  const auto [entry, isNew] = parts_.try_emplace(kernel);
  std::vector<Part> &parts = entry->second;
  if (!isNew)
    return parts;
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
        parts.push_back({step.image, routine, code.bodyOf(routine),
                         parts.empty() ? 0 : parts.back().first + parts.back().body.size()});
  }
  return parts;
}

Stores::Set Stores::of(const std::string &kernel) {
  Set stores;
  for (const Part &part : partsOf(kernel))
    for (const Statement &statement : part.body)
      if (isGlobalStore(statement))
        stores.insert(part.positionOf(statement));
  return stores;
}

Stores::Set Stores::fedBy(const std::string &kernel, Line line) {
  Set stores;
  for (const Part &part : partsOf(kernel))
    for (const Statement &statement : part.body)
      if (isStore(statement) && sourceLineOf(statement) == line) {
        if (isGenericStore(statement))
          return {};
        stores.insert(part.positionOf(statement));
      }
  if (!stores.empty())
    return stores;
  for (const Part &part : partsOf(kernel)) {
    // Other lines share a line's loads and addresses, but seldom its arithmetic.
    std::set<std::string_view> all, arithmetic;
    for (const Statement &statement : part.body) {
      if (statement.kind != Statement::Operation || sourceLineOf(statement) != line)
        continue;
      if (resultsOf(statement).empty())
        return {};
      for (const std::string_view result : resultsOf(statement)) {
        all.insert(result);
        if (opcodeOf(statement) != "ld" && !result.starts_with("%rd"))
          arithmetic.insert(result);
      }
    }
    const auto reached = followValues(part.body, arithmetic.empty() ? all : arithmetic);
    if (!reached)
      return {};
    for (const Statement *store : *reached)
      stores.insert(part.positionOf(*store));
  }
  return stores;
}

std::map<std::string_view, Stores::Set> Stores::byArray(const std::string &kernel, Line line) {
  std::map<std::string_view, Set> stores;
  for (const Part &part : partsOf(kernel))
    for (const auto arrays = arraysIn(part.body); const Statement &statement : part.body)
      if (isGlobalStore(statement) && sourceLineOf(statement) == line)
        stores[arrayOf(statement, arrays)].insert(part.positionOf(statement));
  stores.erase("");
  return stores;
}

Player::Images Stores::spoiled(const std::string &kernel, const Set &stores, uint8_t byte) {
  std::map<const emulator::Unit *, Insertions> insertions;
  Player::Images texts;
  for (const Part &part : partsOf(kernel))
    for (const Statement &statement : part.body)
      if (stores.contains(part.positionOf(statement))) {
        insertions[part.routine.unit].insert(overwriting(statement, part.routine.unit->text, byte));
        texts.try_emplace(part.image);
      }
  for (auto &[image, text] : texts)
    for (const emulator::Unit &unit : images_[image].units())
      text += textWith(unit, insertions[&unit]);
  return texts;
}

} // namespace cuperf
