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

bool isAsyncCopy(const Statement &statement) {
  return statement.name.starts_with("cp.async.ca") || statement.name.starts_with("cp.async.cg");
}

bool isSharedStore(const Statement &statement) {
  return isAsyncCopy(statement) || (isOneOf(opcodeOf(statement), {"st", "atom", "red"}) &&
                                    hasWord(statement.name, {"shared"}) &&
                                    !hasWord(statement.name, {"cluster", "async", "bulk"}));
}

bool isLocalAccess(const Statement &statement, std::string_view opcode) {
  return opcodeOf(statement) == opcode && hasWord(statement.name, {"local"});
}

bool isStore(const Statement &statement) {
  return isGlobalStore(statement) || isSharedStore(statement) || isLocalAccess(statement, "st");
}

std::set<const Statement *> constantsIn(const std::vector<Statement> &body) {
  std::map<std::string_view, int> definitions;
  for (const Statement &statement : body)
    for (const std::string_view result : resultsOf(statement))
      ++definitions[result];
  std::set<const Statement *> found;
  std::set<std::string_view> registers;
  for (const Statement &statement : body) {
    if (statement.kind == Statement::Label)
      std::erase_if(registers, [&](std::string_view name) { return definitions[name] > 1; });
    const bool isConstant =
        isOneOf(opcodeOf(statement), {"mov", "st"}) &&
        std::ranges::all_of(namesIn(statement.operands.back()),
                            [&](std::string_view name) { return registers.contains(name); });
    if (isConstant)
      found.insert(&statement);
    for (const std::string_view result : resultsOf(statement))
      if (isConstant && !statement.guard)
        registers.insert(result);
      else
        registers.erase(result);
  }
  return found;
}

Stores::Line sourceLineOf(const Statement &statement) {
  return {statement.source.file, statement.source.line};
}

/// The stores that the registers' values reach. Nothing if they reach anything else.
std::optional<std::set<const Statement *>>
followValues(const std::vector<Statement> &body, const std::set<const Statement *> &constants,
             std::set<std::string_view> registers) {
  std::set<const Statement *> stores;
  for (bool grew = true; std::exchange(grew, false);)
    for (const Statement &statement : body) {
      // Two sums that start at zero may get it from one another.
      if ((constants.contains(&statement) && !isStore(statement)) ||
          std::ranges::none_of(sourcesOf(statement),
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

/// By register, the pointer parameter or shared array from which an address is derived.
std::map<std::string_view, std::string_view> arraysIn(const std::vector<Statement> &body) {
  std::map<std::string_view, std::string_view> parameters, arrays;
  for (const Statement &statement : body)
    for (const std::string_view source : sourcesOf(statement))
      if (statement.name.starts_with("ld.param"))
        parameters.try_emplace(statement.operands[0].name, source);
      else if (opcodeOf(statement) == "cvta" && parameters.contains(source))
        arrays.try_emplace(statement.operands[0].name, parameters[source]);
      else if (statement.name == "mov.u32" && !source.starts_with('%'))
        arrays.try_emplace(statement.operands[0].name, source);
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

bool isFloatRegister(std::string_view name) { return name.starts_with("%f"); }

/// Where the statement starts, with its guard.
size_t beginOf(const Statement &statement, std::string_view text) {
  const size_t opcode = statement.name.data() - text.data();
  return statement.guard ? text.rfind('@', opcode) : opcode;
}

/// Adds an instruction after the statement and under its guard, whose last operand is all `byte`s.
void follow(const Statement &statement, std::string_view text, const std::string &operation,
            int bits, std::string_view target, uint8_t byte, Insertions &insertions) {
  const size_t begin = beginOf(statement, text), opcode = statement.name.data() - text.data();
  insertions.emplace(text.find(';', opcode) + 1,
                     concat(" ", text.substr(begin, opcode - begin), operation, bits, " ", target,
                            ", ", uint64_t{0x0101010101010101} * byte >> (64 - bits), ";"));
}

/// Has other numbers put in place of those that the statement has computed.
void replaceResults(const Statement &statement, std::string_view text, uint8_t byte,
                    Insertions &insertions) {
  for (const std::string_view result : resultsOf(statement))
    if (isFloatRegister(result))
      follow(statement, text, "mov.b", result.starts_with("%fd") ? 64 : 32, result, byte,
             insertions);
}

/// Has another value written over the one that was stored, or in place of a copy that would land
/// later.
void overwrite(const Statement &store, std::string_view text, uint8_t byte,
               Insertions &insertions) {
  const size_t open = text.find('[', store.name.data() - text.data());
  const auto type = emulator::parseType(store.name.substr(store.name.rfind('.') + 1));
  const int bits = 8 * std::min<int>(isAsyncCopy(store) ? 4 : type ? type->bytes : 2, 8);
  const char *space = isSharedStore(store)         ? ".shared"
                      : isLocalAccess(store, "st") ? ".local"
                      : isGenericStore(store)      ? ""
                                                   : ".global";
  if (isAsyncCopy(store)) {
    insertions.emplace(beginOf(store, text), "/* ");
    insertions.emplace(text.find(';', open) + 1, " */");
  }
  follow(store, text, concat("st", space, ".u"), bits,
         text.substr(open, text.find(']', open) + 1 - open), byte, insertions);
}

} // namespace

bool Stores::Part::isPadding(const Statement &store) const {
  return !isGlobalStore(store) && constants.contains(&store);
}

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
                         parts.empty() ? 0 : parts.back().first + parts.back().body.size(),
                         constantsIn(code.bodyOf(routine))});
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

Stores::Set Stores::numbersOf(const std::string &kernel, Line line) {
  // Other lines share a line's loads, but seldom its arithmetic.
  Set loads, others;
  for (const Part &part : partsOf(kernel))
    for (const Statement &statement : part.body)
      if (statement.kind == Statement::Operation && sourceLineOf(statement) == line &&
          !part.constants.contains(&statement) &&
          std::ranges::any_of(resultsOf(statement), isFloatRegister)) {
        // Where paths join, the compiler copies other lines' numbers.
        if (opcodeOf(statement) == "mov" &&
            std::ranges::any_of(sourcesOf(statement), isFloatRegister))
          continue;
        // These land later.
        if (isOneOf(opcodeOf(statement), {"wgmma", "tcgen05"}))
          return {};
        (opcodeOf(statement) == "ld" ? loads : others).insert(part.positionOf(statement));
      }
  return others.empty() ? loads : others;
}

Stores::Set Stores::fedBy(const std::string &kernel, Line line) {
  Set stores;
  bool hasStore = false;
  for (const Part &part : partsOf(kernel)) {
    // The slow paths of functions such as `sinf` have local arrays of their own.
    const bool readsLocal = std::ranges::any_of(part.body, [&](const Statement &statement) {
      return isLocalAccess(statement, "ld") && sourceLineOf(statement) == line;
    });
    for (const Statement &statement : part.body) {
      if (!isStore(statement) || sourceLineOf(statement) != line ||
          (readsLocal && isLocalAccess(statement, "st")))
        continue;
      if (isGenericStore(statement))
        return {};
      hasStore = true;
      if (!part.isPadding(statement))
        stores.insert(part.positionOf(statement));
    }
  }
  if (hasStore)
    return stores;
  if (Set numbers = numbersOf(kernel, line); !numbers.empty())
    return numbers;
  for (const Part &part : partsOf(kernel)) {
    // Other lines share a line's loads and addresses, but seldom its arithmetic.
    std::set<std::string_view> all, arithmetic;
    for (const Statement &statement : part.body) {
      if (statement.kind != Statement::Operation || sourceLineOf(statement) != line)
        continue;
      if (resultsOf(statement).empty() && !isStore(statement))
        return {};
      for (const std::string_view result : resultsOf(statement)) {
        all.insert(result);
        if (opcodeOf(statement) != "ld" && !result.starts_with("%rd"))
          arithmetic.insert(result);
      }
    }
    const auto reached =
        followValues(part.body, part.constants, arithmetic.empty() ? all : arithmetic);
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
      if (isStore(statement) && sourceLineOf(statement) == line && !part.isPadding(statement))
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
        (isStore(statement) ? overwrite : replaceResults)(statement, part.routine.unit->text, byte,
                                                          insertions[part.routine.unit]);
        texts.try_emplace(part.image);
      }
  for (auto &[image, text] : texts)
    for (const emulator::Unit &unit : images_[image].units())
      text += textWith(unit, insertions[&unit]);
  return texts;
}

} // namespace cuperf
