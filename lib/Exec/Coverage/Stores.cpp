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

Stores::Line sourceLineOf(const Statement &statement) {
  return {statement.source.file, statement.source.line};
}

/// Adds the stores that the registers' values reach. Returns false if they reach anything else.
bool followValues(const std::vector<Statement> &body, std::set<std::string_view> registers,
                  Stores::Lines &stores) {
  for (bool grew = true; std::exchange(grew, false);)
    for (const Statement &statement : body) {
      if (std::ranges::none_of(sourcesOf(statement),
                               [&](std::string_view name) { return registers.contains(name); }))
        continue;
      if (isGlobalStore(statement))
        stores.insert(sourceLineOf(statement));
      else if (resultsOf(statement).empty())
        return false;
      for (const std::string_view result : resultsOf(statement))
        grew |= registers.insert(result).second;
    }
  return true;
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
  if (of(kernel).contains(line))
    return {line};
  Lines stores;
  for (const auto &[image, routine] : routinesOf(kernel)) {
    const std::vector<Statement> &body = images_[image].bodyOf(routine);
    // Other lines share a line's loads and addresses, but seldom its arithmetic.
    std::set<std::string_view> all, arithmetic;
    for (const Statement &statement : body) {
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
    if (!all.empty() && !followValues(body, arithmetic.empty() ? all : arithmetic, stores))
      return {};
  }
  return stores;
}

Player::Images Stores::spoiled(const std::string &kernel, const Lines &lines, uint8_t byte) {
  std::map<const emulator::Unit *, Insertions> insertions;
  Player::Images texts;
  for (const auto &[image, routine] : routinesOf(kernel))
    for (const Statement &statement : images_[image].bodyOf(routine))
      if (isGlobalStore(statement) && lines.contains(sourceLineOf(statement))) {
        insertions[routine.unit].insert(overwriting(statement, routine.unit->text, byte));
        texts.try_emplace(image);
      }
  for (auto &[image, text] : texts)
    for (const emulator::Unit &unit : images_[image].units())
      text += textWith(unit, insertions[&unit]);
  return texts;
}

} // namespace cuperf
