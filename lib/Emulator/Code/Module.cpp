#include "Emulator/Code/Module.h"

#include "Emulator/Code/Linker.h"
#include "Emulator/Report.h"

#include <algorithm>
#include <cstring>
#include <numeric>

namespace cuperf::emulator {
namespace {

/// A GPU packs constant variables, so one may follow any of the others.
uint64_t sureAlignmentOf(const Variable &own, const std::vector<Variable> &variables) {
  constexpr uint64_t kBankAlignment = 256;
  uint64_t alignment = kBankAlignment;
  for (const Variable &other : variables)
    if (&other != &own && other.space == Space::Constant)
      alignment = std::gcd(alignment, other.bytes);
  return std::max(alignment, own.alignment);
}

} // namespace

Module::Module(std::vector<std::string> ptx, int arch, DeviceMemory &memory)
    : arch(arch), memory(memory) {
  static uint64_t nextFunction = kFunctionWindow;
  for (std::string &text : ptx) {
    const Unit &unit = *units.emplace_back(std::make_unique<Unit>(std::move(text)));
    for (const auto &[name, function] : unit.functions)
      symbols.emplace(
          name, Definition{.unit = &unit, .function = &function, .address = nextFunction += 16});
    for (const Variable &variable : unit.variables) {
      const bool isDynamicShared = variable.space == Space::Shared && variable.bytes == 0;
      const bool isRepeated = variable.isVisible && find(variable.name, &unit);
      if ((variable.isExternal && !isDynamicShared) || isRepeated)
        continue;
      Definition definition{.unit = &unit, .variable = &variable};
      if (variable.space != Space::Shared) {
        Region *region = memory.allocate(std::max<uint64_t>(variable.bytes, 1),
                                         variable.isManaged ? Region::Managed : Region::Symbol);
        if (!region)
          throw Unsupported("a variable as large as '", demangle(variable.name), "'");
        region->space = variable.space;
        region->name = variable.name;
        if (variable.space == Space::Constant)
          region->sureAlignment = sureAlignmentOf(variable, unit.variables);
        definition.address = region->begin;
      }
      symbols.emplace(variable.name, definition);
    }
  }
  initialiseVariables();
}

uint64_t Module::valueOf(const Operand &initialiser, const Definition &owner) const {
  if (initialiser.kind != Operand::Name)
    return literalBits(initialiser, owner.variable->type);
  // Tables of virtual functions name ones that no unit defines. A call to those is an error.
  const Definition *target = find(initialiser.name, owner.unit);
  const uint64_t address = target ? target->address + initialiser.value : 0;
  return initialiser.byteMask ? address >> std::countr_zero(initialiser.byteMask) : address;
}

void Module::initialiseVariables() {
  for (const auto &[name, definition] : symbols) {
    if (!definition.variable || !definition.address)
      continue;
    std::byte *at = memory.find(definition.address)->host;
    const Variable &variable = *definition.variable;
    std::memset(at, 0, variable.bytes);
    for (const Operand &initialiser : variable.initialiser) {
      const uint64_t value = valueOf(initialiser, definition);
      std::memcpy(at, &value, std::min<size_t>(variable.type.bytes, sizeof value));
      at += variable.type.bytes;
    }
  }
}

void Module::releaseVariables() {
  for (const auto &[name, definition] : symbols)
    if (definition.variable && definition.address)
      memory.release(*memory.find(definition.address));
}

const Module::Definition *Module::find(std::string_view name, const Unit *from) const {
  const Definition *exported = nullptr;
  for (auto [at, end] = symbols.equal_range(name); at != end; ++at) {
    const Definition &definition = at->second;
    if (definition.unit == from)
      return &definition;
    const bool isVisible =
        definition.function ? definition.function->isVisible : definition.variable->isVisible;
    if (!exported && (isVisible || !from))
      exported = &definition;
  }
  return exported;
}

std::vector<const Module::Definition *> Module::definitions() const {
  std::vector<const Definition *> all;
  all.reserve(symbols.size());
  for (const auto &[name, definition] : symbols)
    all.push_back(&definition);
  return all;
}

const Program &Module::program(const Definition &kernel) {
  auto known = programs.find(kernel.function);
  if (known == programs.end()) {
    known = programs.emplace(kernel.function, Linker(*this).link(kernel)).first;
    known->second.arch = arch;
  }
  return known->second;
}

} // namespace cuperf::emulator
