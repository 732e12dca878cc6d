#include "Exec/Coverage/Probes.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>
#include <utility>

namespace cuperf {
namespace {

using Registers = std::unordered_set<std::string_view>;

constexpr size_t kProbeBytes = 4;

std::string probesOfUnit(size_t unit) { return concat("cuperf_probes_", unit); }

/// The predicate that a choice reads, or that a comparison writes.
std::string_view predicateOf(const Statement &statement) {
  if (statement.guard || statement.operands.size() < 3)
    return {};
  return opcodeOf(statement) == "selp"   ? statement.operands.back().name
         : opcodeOf(statement) == "setp" ? statement.operands[0].name
                                         : std::string_view();
}

std::string constantsOf(const Operand &operand) {
  std::string text =
      operand.kind == Operand::Name && operand.value == 0 ? "_" : concat(operand.value);
  for (const Operand &item : operand.items)
    text += constantsOf(item);
  return text + ",";
}

/// The registers that depend on nothing but the kernel's arguments.
Registers uniformIn(const std::vector<Statement> &body) {
  std::map<std::string_view, int> definitions;
  for (const Statement &statement : body)
    for (const std::string_view result : resultsOf(statement))
      ++definitions[result];
  Registers uniform;
  for (const Statement &statement : body)
    if (statement.name.starts_with("ld.param") ||
        (!isOneOf(opcodeOf(statement), {"ld", "atom", "activemask"}) &&
         std::ranges::all_of(sourcesOf(statement),
                             [&](std::string_view name) { return uniform.contains(name); })))
      for (const std::string_view result : resultsOf(statement))
        if (definitions[result] == 1)
          uniform.insert(result);
  return uniform;
}

} // namespace

Probes::Probes(const Script &script, const Strings &kernels, record::Device &device, int arch,
               bool linksUnits)
    : script_(script), device_(device) {
  std::map<uint32_t, std::set<std::string>> wanted;
  for (const Capture::Step &step : script.capture.steps)
    if (step.kind == record::Event::Kind::Launch && std::ranges::count(kernels, step.launch.kernel))
      wanted[step.image].insert(step.launch.kernel);
  for (const auto &[number, names] : wanted) {
    Image &image = images_[number];
    image.code.add(script.capture.images[number], arch);
    std::set<PtxCode::Routine> routines;
    for (const std::string &name : names)
      if (const auto kernel = image.code.findKernel(name);
          kernel && (linksUnits || image.code.units().size() == 1)) {
        std::ranges::copy(image.code.closureOf(*kernel), std::inserter(routines, routines.end()));
        kernels_.emplace(name, number);
      }
    if (!routines.empty())
      texts_[number] = instrument(image, routines);
  }
}

std::string Probes::instrument(Image &image, const std::set<PtxCode::Routine> &routines) {
  std::vector<Insertions> insertions;
  for (const emulator::Unit &unit : image.code.units()) {
    const auto store = [&, name = probesOfUnit(insertions.size())](size_t probe) {
      return concat(" st.global.u32 [", name, "+", kProbeBytes * probe, "], 1; ");
    };
    auto &added = insertions.emplace_back();
    for (const PtxCode::Routine routine : routines) {
      if (routine.unit != &unit)
        continue;
      bool startsBlock = true;
      for (const Statement &statement : image.code.bodyOf(routine)) {
        startsBlock |= statement.kind == Statement::Label;
        if (statement.kind != Statement::Operation)
          continue;
        const size_t opcode = statement.name.data() - unit.text.data();
        const size_t begin = statement.guard ? unit.text.rfind('@', opcode) : opcode;
        if (std::exchange(startsBlock, isOneOf(opcodeOf(statement), {"bra", "brx", "ret", "exit"})))
          added.emplace(begin, store(image.blocks[&statement] = image.count++));
        if (const std::string_view predicate = predicateOf(statement); !predicate.empty()) {
          image.outcomes[&statement] = image.count;
          added.emplace(
              unit.text.find(';', opcode) + 1,
              concat(" @", predicate, store(image.count), "@!", predicate, store(image.count + 1)));
          image.count += 2;
        }
      }
    }
  }
  std::string text;
  for (size_t index = 0; index < insertions.size(); ++index) {
    const std::string &own = image.code.units()[index].text;
    insertions[index].emplace(
        own.find('\n', own.find(".address_size")),
        concat("\n.global .align 4 .u32 ", probesOfUnit(index), "[", image.count + 1, "];"));
    text += textWith(image.code.units()[index], insertions[index]);
  }
  return text;
}

void Probes::play(const Inputs &inputs, const std::set<size_t> &leftOut) {
  if (texts_.empty())
    return;
  if (!player_)
    player_.emplace(script_, device_, texts_);
  player_->playUntil(inputs, [](size_t) { return false; }, leftOut);
  for (const auto &[number, text] : texts_) {
    Image &image = images_[number];
    for (size_t unit = 0; unit < image.code.units().size(); ++unit)
      image.hits[&image.code.units()[unit]] =
          player_->readVariable(number, probesOfUnit(unit), kProbeBytes * image.count);
  }
}

std::vector<Site> Probes::sitesOf(const std::string &kernel) {
  std::vector<Site> sites;
  for (auto [entry, end] = kernels_.equal_range(kernel); entry != end; ++entry) {
    Image &image = images_[entry->second];
    if (const auto routine = image.code.findKernel(kernel))
      for (const PtxCode::Routine part : image.code.closureOf(*routine))
        addSites(image, part, sites);
  }
  return sites;
}

void Probes::addSites(Image &image, PtxCode::Routine routine, std::vector<Site> &sites) {
  const std::vector<Statement> &body = image.code.bodyOf(routine);
  const std::string &hits = image.hits[routine.unit];
  const auto isHit = [&](size_t probe) { return !hits.empty() && hits[kProbeBytes * probe] != 0; };
  const auto took = [&](const Statement &statement, size_t side) {
    return isHit(image.outcomes[&statement] + side);
  };
  const auto isChoice = [&](const Statement &statement) {
    return opcodeOf(statement) == "selp" && image.outcomes.contains(&statement);
  };
  std::vector<bool> executed(body.size()), counts(body.size());
  Registers read, used;
  for (size_t index = 0; index < body.size(); ++index) {
    const auto probe = image.blocks.find(&body[index]);
    executed[index] =
        probe != image.blocks.end() ? isHit(probe->second) : index > 0 && executed[index - 1];
    std::ranges::copy(sourcesOf(body[index]), std::inserter(read, read.end()));
  }
  for (bool grew = true; std::exchange(grew, false);)
    for (size_t index = body.size(); index-- > 0;) {
      const Statement &statement = body[index];
      if (!executed[index] || counts[index] || statement.kind != Statement::Operation)
        continue;
      const auto results = resultsOf(statement);
      const auto isIn = [&](const Registers &set) {
        return std::ranges::any_of(results,
                                   [&](std::string_view name) { return set.contains(name); });
      };
      if (isIn(read) && !isIn(used) &&
          !isOneOf(opcodeOf(statement), {"atom", "bar", "barrier", "mbarrier"}))
        continue;
      grew = counts[index] = true;
      if (!isChoice(statement)) {
        std::ranges::copy(sourcesOf(statement), std::inserter(used, used.end()));
        continue;
      }
      used.insert(predicateOf(statement));
      for (const size_t side : {0, 1})
        if (took(statement, side))
          used.insert(statement.operands[1 + side].name);
    }
  const Registers uniform = routine.function->isKernel ? uniformIn(body) : Registers();
  for (size_t index = 0; index < body.size(); ++index) {
    const Statement &statement = body[index];
    if (statement.kind != Statement::Operation ||
        isOneOf(opcodeOf(statement), {"bra", "ret", "exit"}))
      continue;
    std::string signature(statement.name);
    for (const Operand &operand : statement.operands)
      signature += isChoice(statement) ? "" : constantsOf(operand);
    sites.push_back({Site::Kind::Instruction, statement.source, signature, counts[index], false,
                     statement.name});
    sites.back().function = {routine.unit, statement.inlinedFrom.empty() ? routine.function->name
                                                                         : statement.inlinedFrom};
    std::ranges::copy_if(
        statement.operands, std::back_inserter(sites.back().constants), [](const Operand &operand) {
          return operand.kind == Operand::Integer || operand.kind == Operand::Float32 ||
                 operand.kind == Operand::Float64;
        });
    if (!image.outcomes.contains(&statement) || (!counts[index] && !hits.empty()))
      continue;
    if (!isChoice(statement))
      sites.push_back({.kind = Site::Kind::Comparison,
                       .source = statement.source,
                       .ran = took(statement, 0) && took(statement, 1),
                       .isUniform = uniform.contains(predicateOf(statement))});
    for (size_t side = 0; isChoice(statement) && side < 2; ++side)
      sites.push_back({Site::Kind::Choice, statement.source,
                       signature + constantsOf(statement.operands[1 + side]),
                       took(statement, side)});
  }
}

} // namespace cuperf
