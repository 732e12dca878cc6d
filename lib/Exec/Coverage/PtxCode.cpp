#include "Exec/Coverage/PtxCode.h"

#include "Core/Symbol.h"
#include "Emulator/Ptx/FatBinary.h"
#include "Emulator/Report.h"
#include "Record/Event.h"

#include <algorithm>
#include <set>

namespace cuperf {
namespace {

bool writesFirstOperand(const Statement &statement) {
  return !statement.operands.empty() && statement.operands[0].kind != Operand::Address &&
         (!isOneOf(opcodeOf(statement), {"bra", "brx", "call", "bar", "barrier", "nanosleep"}) ||
          statement.name.find(".red") != std::string_view::npos);
}

void dropAssertions(std::vector<Statement> &body) {
  for (size_t index = body.size(); index-- > 0;) {
    if (opcodeOf(body[index]) != "call" || body[index].operands.empty() ||
        body[index].operands[0].name != "__assertfail")
      continue;
    const size_t end = index + 1;
    while (index > 0 && body[index - 1].kind != Statement::Label &&
           opcodeOf(body[index - 1]) != "bra")
      --index;
    const auto first = body.begin() + static_cast<ptrdiff_t>(index);
    body.erase(first, first + static_cast<ptrdiff_t>(end - index));
  }
}

} // namespace

void PtxCode::add(std::string_view image, int arch) {
  const auto read = [this](const auto &text) {
    try {
      const emulator::Unit &unit = units_.emplace_back(text());
      for (const auto &[name, function] : unit.functions)
        functions_.emplace(name, Routine{&unit, &function});
      for (const emulator::Variable &variable : unit.variables)
        if (!variable.isExternal || variable.space == emulator::Space::Shared)
          variables_.emplace(variable.name, std::pair(&unit, &variable));
    } catch (const emulator::Unsupported &) {
      return;
    }
  };
  if (!emulator::isFatBinary(image) && !image.starts_with("\177ELF"))
    return read([&] { return std::string(image); });
  try {
    for (const emulator::EmbeddedCode &code : emulator::findPtx(image, arch))
      read([&] { return code.text(); });
  } catch (const emulator::Unsupported &) {
    return;
  }
}

std::vector<PtxCode::Routine> PtxCode::kernels() const {
  std::vector<Routine> found;
  for (const auto &[name, routine] : functions_)
    if (routine.function->isKernel)
      found.push_back(routine);
  return found;
}

std::optional<PtxCode::Routine> PtxCode::findKernel(std::string_view name) const {
  const auto found = functions_.find(name);
  return found == functions_.end() ? std::nullopt : std::optional(found->second);
}

const std::vector<Statement> &PtxCode::bodyOf(Routine routine) {
  const auto [entry, isNew] = bodies_.try_emplace(routine);
  if (!isNew)
    return entry->second;
  try {
    entry->second = routine.unit->parseBody(*routine.function);
    dropAssertions(entry->second);
  } catch (const emulator::Unsupported &) {
    // As one label, its text still tells it from other code.
    entry->second = {{.kind = Statement::Label, .name = routine.function->body}};
  }
  return entry->second;
}

std::optional<PtxCode::Routine> PtxCode::findFunction(std::string_view name,
                                                      const emulator::Unit *from) const {
  std::optional<Routine> exported;
  for (auto [at, end] = functions_.equal_range(name); at != end; ++at)
    if (at->second.unit == from || (!exported && at->second.function->isVisible))
      exported = at->second;
  return exported;
}

const emulator::Variable *PtxCode::findVariable(std::string_view name,
                                                const emulator::Unit *from) const {
  const emulator::Variable *exported = nullptr;
  for (auto [at, end] = variables_.equal_range(name); at != end; ++at)
    if (at->second.first == from || (!exported && at->second.second->isVisible))
      exported = at->second.second;
  return exported;
}

std::vector<PtxCode::Routine> PtxCode::closureOf(Routine kernel) {
  std::vector<Routine> closure{kernel};
  std::set<Routine> known{kernel};
  const auto reach = [&](std::optional<Routine> routine) {
    if (routine && known.insert(*routine).second)
      closure.push_back(*routine);
  };
  for (size_t done = 0; done != closure.size();) {
    const Routine routine = closure[done++];
    for (const Statement &statement : bodyOf(routine)) {
      for (const std::string_view name : sourcesOf(statement))
        if (!name.starts_with('%'))
          reach(findFunction(name, routine.unit));
      // A call through a pointer may reach any function.
      if (opcodeOf(statement) == "call" &&
          std::ranges::any_of(statement.operands,
                              [](const Operand &operand) { return operand.name.starts_with('%'); }))
        for (const auto &[name, other] : functions_)
          if (!other.function->isKernel &&
              (other.unit == routine.unit || other.function->isVisible))
            reach(other);
    }
  }
  return closure;
}

std::string_view opcodeOf(const Statement &statement) {
  return statement.kind == Statement::Operation
             ? trim(statement.name.substr(0, statement.name.find('.')))
             : std::string_view();
}

std::vector<std::string_view> namesIn(const Operand &operand) {
  std::vector<std::string_view> names;
  if (operand.kind == Operand::Name)
    names.push_back(operand.name);
  for (const Operand &item : operand.items)
    std::ranges::copy(namesIn(item), std::back_inserter(names));
  return names;
}

std::vector<std::string_view> resultsOf(const Statement &statement) {
  return writesFirstOperand(statement) ? namesIn(statement.operands[0])
                                       : std::vector<std::string_view>();
}

std::vector<std::string_view> sourcesOf(const Statement &statement) {
  std::vector<std::string_view> names;
  if (statement.guard)
    names = namesIn(*statement.guard);
  for (size_t index = writesFirstOperand(statement); index < statement.operands.size(); ++index)
    std::ranges::copy(namesIn(statement.operands[index]), std::back_inserter(names));
  return names;
}

std::string textWith(const emulator::Unit &unit, const Insertions &insertions) {
  const std::string_view own = std::string_view(unit.text).substr(0, unit.text.find('\0'));
  std::string text;
  size_t done = 0;
  for (const auto &[at, addition] : insertions) {
    text += concat(own.substr(done, at - done), addition);
    done = at;
  }
  return concat(text, own.substr(done), '\0');
}

std::string templateNameOf(const std::string &symbol) {
  const std::string name = record::shortName(symbol);
  return name.substr(0, name.find('<'));
}

bool mentionsAny(const std::vector<std::string_view> &images, const Strings &texts, int arch) {
  PtxCode code;
  for (const std::string_view image : images)
    code.add(image, arch);
  const auto mentions = [&](std::string_view whole) {
    return std::ranges::any_of(
        texts, [&](const std::string &text) { return whole.find(text) != std::string_view::npos; });
  };
  return std::ranges::any_of(images, mentions) ||
         std::ranges::any_of(code.units(), mentions, &emulator::Unit::text);
}

std::string stableName(std::string_view symbol) {
  std::string name = readableSymbol(symbol);
  for (size_t at = 0; (at = name.find("_INTERNAL_")) != std::string::npos;)
    name.erase(at, std::min(name.find("::", at), name.size()) + 2 - at);
  return name;
}

} // namespace cuperf
