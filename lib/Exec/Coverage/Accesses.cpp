#include "Exec/Coverage/Accesses.h"

#include <algorithm>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// How far back a chain of dependent launches is followed.
constexpr int kMaxOverlapping = 8;

bool has(const Statement &statement, std::string_view modifier) {
  return statement.name.find(modifier) != std::string_view::npos;
}

std::vector<bool> reachedBeforeWait(const std::vector<Statement> &body) {
  std::vector<bool> reached(body.size());
  for (std::vector<size_t> starts{0}; !starts.empty();) {
    size_t index = starts.back();
    for (starts.pop_back(); index < body.size() && !reached[index]; ++index) {
      const Statement &statement = body[index];
      const std::string_view opcode = opcodeOf(statement);
      reached[index] = true;
      for (size_t label = 0; isOneOf(opcode, {"bra", "brx"}) && label < body.size(); ++label)
        if (body[label].kind == Statement::Label &&
            (opcode == "brx" || body[label].name == statement.operands.at(0).name))
          starts.push_back(label);
      if (!statement.guard && (isOneOf(opcode, {"bra", "ret", "exit"}) ||
                               (opcode == "griddepcontrol" && has(statement, ".wait"))))
        break;
    }
  }
  return reached;
}

/// Whether one may write what the other uses.
std::optional<std::string> clash(const Script &script, const Footprint &writer,
                                 const Footprint &user) {
  for (const uint32_t buffer : writer.written)
    if (user.read.contains(buffer) || user.written.contains(buffer))
      return script.buffers[buffer].label;
  const bool isVague = user.readsElsewhere || user.writesElsewhere;
  if ((isVague && !writer.written.empty()) ||
      (writer.writesElsewhere && (isVague || !user.read.empty() || !user.written.empty())))
    return "memory";
  return std::nullopt;
}

} // namespace

std::vector<Accesses::Access> Accesses::trace(const std::vector<Statement> &body, bool untilWait) {
  std::map<std::string_view, std::set<Origin>> origins;
  const auto originsOf = [&](const std::vector<std::string_view> &names) {
    std::set<Origin> all;
    for (const std::string_view name : names)
      if (const auto known = origins.find(name); known != origins.end())
        all.insert(known->second.begin(), known->second.end());
      else if (!name.starts_with('%'))
        all.insert({name});
    return all;
  };
  for (bool grew = true; std::exchange(grew, false);)
    for (const Statement &statement : body) {
      const bool isParameter = opcodeOf(statement) == "ld" && has(statement, ".param");
      const bool loads =
          std::ranges::count(statement.operands, Operand::Address, &Operand::kind) > 0;
      if (loads && !isParameter)
        continue;
      uint64_t offset = isParameter ? statement.operands.at(1).items.at(0).value : 0;
      for (const std::string_view result : resultsOf(statement)) {
        const std::set<Origin> more = originsOf(sourcesOf(statement));
        for (const Origin &origin : more)
          grew |=
              origins[result].insert({origin.name, isParameter ? offset : origin.offset}).second;
        offset += sizeof(record::Address);
      }
    }
  const std::vector<bool> reached =
      untilWait ? reachedBeforeWait(body) : std::vector(body.size(), true);
  std::vector<Access> accesses;
  for (size_t index = 0; index < body.size(); ++index) {
    const Statement &statement = body[index];
    const std::string_view opcode = opcodeOf(statement);
    if (reached[index] && opcode == "call")
      accesses.push_back({{}, true});
    if (!reached[index] || isOneOf(opcode, {"prefetch", "prefetchu"}) ||
        (!has(statement, ".global") &&
         (has(statement, ".param") || has(statement, ".shared") || has(statement, ".local"))))
      continue;
    for (const Operand &operand : statement.operands)
      if (operand.kind == Operand::Address) {
        const bool isUpdate = isOneOf(opcode, {"atom", "red"});
        accesses.push_back(
            {originsOf(namesIn(operand)), isUpdate || &operand == statement.operands.data()});
        if (isUpdate)
          accesses.push_back({originsOf(namesIn(operand))});
      }
  }
  return accesses;
}

Footprint Accesses::of(size_t line, bool untilWait) {
  const Capture::Step &step = script_.capture.steps[line];
  const auto [image, isNew] = images_.try_emplace(step.image);
  PtxCode &code = image->second;
  if (isNew)
    code.add(script_.capture.images[step.image], arch_);
  const auto kernel = code.findKernel(step.launch.kernel);
  if (!kernel)
    return {.readsElsewhere = true, .writesElsewhere = true};
  const auto [accesses, isUntraced] = traced_.try_emplace({*kernel, untilWait});
  if (isUntraced)
    accesses->second = trace(code.bodyOf(*kernel), untilWait);
  const std::vector<emulator::Variable> &parameters = kernel->function->parameters;
  Footprint footprint;
  for (const Access &access : accesses->second) {
    std::set<uint32_t> &buffers = access.writes ? footprint.written : footprint.read;
    bool isKnown = false;
    for (const Origin &origin : access.origins) {
      const size_t argument =
          std::ranges::find(parameters, origin.name, &emulator::Variable::name) -
          parameters.begin();
      // Any other name is a variable, of whatever space.
      isKnown |= argument == parameters.size();
      for (uint32_t buffer = 0; argument == parameters.size() && buffer < script_.buffers.size();
           ++buffer)
        if (script_.capture.buffers[buffer].name == origin.name)
          buffers.insert(buffer);
      for (const Script::Pointer &pointer : script_.pointers[line])
        if (pointer.argument == argument && pointer.at == origin.offset) {
          buffers.insert(pointer.place.buffer);
          isKnown = true;
        }
    }
    (access.writes ? footprint.writesElsewhere : footprint.readsElsewhere) |= !isKnown;
  }
  return footprint;
}

void markResults(Script &script, int arch) {
  using Kind = record::Event::Kind;
  using Role = Script::BufferFacts::Role;
  Accesses accesses(script, arch);
  std::map<uint32_t, Role> results;
  std::set<uint32_t> written;
  bool writesElsewhere = false;
  for (size_t line = 0; line < script.capture.steps.size(); ++line) {
    const Capture::Step &step = script.capture.steps[line];
    if (step.kind == Kind::Copy || (step.kind == Kind::Download && !script.onlyPeeks(line)))
      results.erase(step.source.buffer);
    const Footprint footprint = step.kind == Kind::Launch ? accesses.of(line) : Footprint();
    written.insert(footprint.written.begin(), footprint.written.end());
    if (step.kind == Kind::Copy)
      written.insert(step.target.buffer);
    writesElsewhere |= footprint.writesElsewhere;
    std::erase_if(results, [&](const auto &result) {
      return footprint.readsElsewhere || footprint.read.contains(result.first);
    });
    for (const uint32_t buffer : footprint.written)
      results[buffer] = footprint.readsElsewhere || footprint.read.contains(buffer) ? Role::Updated
                                                                                    : Role::Written;
  }
  for (const auto &[buffer, role] : results)
    script.buffers[buffer].role = role;
  for (uint32_t buffer = 0; buffer < script.buffers.size(); ++buffer)
    script.buffers[buffer].isOnlyRead = !writesElsewhere && !written.contains(buffer);
}

std::set<std::string> findEarlyAccesses(const Script &script, int arch) {
  const std::vector<Capture::Step> &steps = script.capture.steps;
  Accesses accesses(script, arch);
  std::set<std::string> found;
  for (size_t line = 0; line < steps.size(); ++line) {
    size_t earlier = line;
    for (int count = 0; count < kMaxOverlapping && steps[earlier].launch.shape.dependent; ++count) {
      const std::vector<uint64_t> &after = steps[earlier].after;
      const auto previous = std::ranges::find_if(after, [&](size_t other) {
        return steps[other].kind == Kind::Launch && steps[other].stream == steps[line].stream;
      });
      if (previous == after.end())
        break;
      earlier = *previous;
      const Footprint early = accesses.of(line, true), running = accesses.of(earlier);
      if (const auto written = clash(script, running, early), read = clash(script, early, running);
          written || read)
        found.insert(concat(record::shortName(steps[line].launch.kernel),
                            " is a dependent launch, and may use ", written ? *written : *read,
                            " while ", record::shortName(steps[earlier].launch.kernel),
                            " still does; call cudaGridDependencySynchronize() first"));
    }
  }
  return found;
}

} // namespace cuperf
