#include "Emulator/Code/Decoder.h"

#include "Emulator/Code/Contraction.h"
#include "Emulator/Ops/Lanewise.h"
#include "Emulator/Ops/Ops.h"

#include <algorithm>

namespace cuperf::emulator {
namespace {

constexpr uint64_t kFrameAlignment = 16;

const Opcodes &opcodes() {
  static const Opcodes &all = *[] {
    auto *table = new Opcodes;
    for (const auto add :
         {addAsyncOps, addAtomicOps, addBitOps, addCollectiveOps, addComparisonOps, addControlOps,
          addConversionOps, addFloatOps, addIntegerOps, addMatrixOps, addMemoryOps, addMoveOps})
      add(*table);
    return table;
  }();
  return all;
}

void runRefusal(Warp &warp, const Instruction &instruction, Mask lanes) {
  warp.fail("unsupported", instruction, firstLane(lanes),
            warp.program.refusals[instruction.target]);
}

void runPerLane(Warp &warp, const Instruction &instruction, Mask lanes) {
  const RoundingScope rounding(instruction.mode.rounding);
  for (const int lane : LanesOf{lanes}) {
    uint64_t in[4] = {};
    for (int operand = 1; operand < instruction.operandCount; ++operand)
      in[operand - 1] = warp.read(instruction, operand, lane);
    warp.write(instruction, 0, lane,
               instruction.compute(instruction.mode, in[0], in[1], in[2], in[3]));
  }
}

bool endsBlock(Flow flow) {
  return flow != Flow::Next && flow != Flow::Call && flow != Flow::Barrier &&
         flow != Flow::Collective;
}

} // namespace

Decoder::Decoder(Linker &linker, const Module::Definition &definition, uint32_t routine)
    : linker(linker), definition(definition), routine(routine) {}

void Decoder::decodeFunction() {
  const Function &function = *definition.function;
  std::vector<Statement> body = definition.unit->parseBody(function);
  if (!definition.unit->isDebugBuild)
    contractProducts(body);
  Program &program = linker.program;
  newBlock();
  openScope(body);
  for (const Variable &parameter : function.parameters) {
    if (!function.isKernel) {
      program.routines[routine].parameters.push_back(placeInFrame(parameter));
      continue;
    }
    const uint64_t offset = alignUp(program.parameterBytes, parameter.alignment);
    program.parameters.push_back({offset, parameter.bytes});
    program.parameterBytes = offset + parameter.bytes;
    scopes.front()[parameter.name] = {Symbol::KernelParameter, &parameter, offset};
  }
  for (const Variable &result : function.results)
    program.routines[routine].results.push_back(placeInFrame(result));

  const Statement end;
  for (const Statement &next : body) {
    statement = &next;
    if (next.kind == Statement::OpenScope)
      openScope({&next + 1, body.data() + body.size()});
    else
      decodeStatement();
  }
  statement = &end;
  emit(function.isKernel ? Flow::Exit : Flow::Return);
  statement = nullptr;
  program.routines[routine].frameBytes = function.isKernel && program.calls.empty()
                                             ? frameBytes
                                             : alignUp(frameBytes, kFrameAlignment);
  program.routines[routine].entry = program.code.size();
  appendInFlowOrder(std::move(blocks), program);
}

/// Labels can be used before they are defined, so a scope starts with all of its own.
void Decoder::openScope(std::span<const Statement> rest) {
  Scope &scope = scopes.emplace_front();
  int depth = 0;
  for (const Statement &next : rest) {
    depth += (next.kind == Statement::OpenScope) - (next.kind == Statement::CloseScope);
    if (depth < 0)
      break;
    if (depth == 0 && next.kind == Statement::Label)
      scope[next.name] = {.kind = Symbol::Label, .value = newBlock()};
    if (depth == 0 && next.kind == Statement::BranchTargets)
      scope[next.name] = {.kind = Symbol::Targets, .statement = &next};
  }
}

void Decoder::decodeStatement() {
  if (statement->kind == Statement::CloseScope)
    scopes.pop_front();
  if (statement->kind == Statement::Declaration)
    declare(statement->variable);
  if (statement->kind == Statement::Label)
    continueIn(scopes.front().at(statement->name).value);
  if (statement->kind != Statement::Operation)
    return;

  splitOpcode();
  // A guard becomes a branch, so that no other instruction needs one.
  std::optional<uint32_t> after;
  if (statement->guard) {
    Operand condition = *statement->guard;
    const bool isNegated = std::exchange(condition.isNegated, false);
    const bool isBranch = opcode() == "bra";
    const uint32_t taken = isBranch ? blockOf(operand(0)) : newBlock();
    after = newBlock();
    Instruction &branch = emit(Flow::Branch, {}, {source(condition, kPredicate)});
    branch.target = isNegated ? *after : taken;
    branch.otherwise = isNegated ? taken : *after;
    currentBlock = isBranch ? *after : taken;
    if (isBranch)
      return;
  }
  const size_t start = blocks[currentBlock].size();
  try {
    decodeOperation();
  } catch (const Unsupported &refusal) {
    blocks[currentBlock].resize(start);
    emit(runRefusal, {}, {}).target = linker.program.refusals.size();
    linker.program.refusals.push_back(refusal.problem.message);
  }
  if (endsBlock(blocks[currentBlock].empty() ? Flow::Next : blocks[currentBlock].back().flow))
    currentBlock = newBlock();
  if (after)
    continueIn(*after);
}

void Decoder::splitOpcode() {
  modifiers.clear();
  types.clear();
  std::string_view rest = statement->name;
  currentOpcode = trim(rest.substr(0, rest.find('.')));
  for (size_t dot = rest.find('.'); dot != std::string_view::npos; dot = rest.find('.')) {
    rest.remove_prefix(dot + 1);
    const std::string_view modifier = trim(rest.substr(0, rest.find('.')));
    if (const auto type = parseType(modifier))
      types.push_back(*type);
    else
      modifiers.push_back(modifier);
  }
}

void Decoder::decodeOperation() {
  const Opcodes &all = opcodes();
  const Opcodes::Table &family = types.empty()                ? all.any
                                 : type().isShortFloat()      ? all.shortFloats
                                 : type().kind == Type::Float ? all.floats
                                                              : all.integers;
  const Opcodes::Table &table = family.contains(opcode()) ? family : all.any;
  const auto entry = table.find(opcode());
  if (entry == table.end())
    refuse();
  widenings.clear();
  entry->second(*this);
  if (!modifiers.empty())
    refuse();
  for (const Widening &widening : widenings)
    emit(widening.isSigned ? lanewise([](int32_t a) { return int64_t{a}; })
                           : lanewise([](uint32_t a) { return uint64_t{a}; }),
         {widening.to}, {widening.from});
}

void Decoder::refuse() const {
  static constexpr std::pair<std::string_view, std::string_view> kFeatures[] = {
      {"tex", "textures"},  {"tld4", "textures"},         {"txq", "textures"}, {"suld", "surfaces"},
      {"sust", "surfaces"}, {"tcgen05", "tensor memory"}, {"mapa", "clusters"}};
  for (const auto &[name, feature] : kFeatures)
    if (name == opcode())
      throw Unsupported(feature, " (the instruction '", statement->name, "')");
  throw Unsupported("the instruction '", statement->name, "'");
}

bool Decoder::has(std::string_view modifier) { return std::erase(modifiers, modifier) > 0; }

bool Decoder::peek(std::string_view modifier) const {
  return std::ranges::find(modifiers, modifier) != modifiers.end();
}

int Decoder::choose(std::initializer_list<std::string_view> choices) {
  for (const std::string_view &choice : choices)
    if (has(choice))
      return &choice - choices.begin();
  return -1;
}

void Decoder::ignore(std::initializer_list<std::string_view> prefixes) {
  for (const std::string_view prefix : prefixes)
    std::erase_if(modifiers, [prefix](std::string_view modifier) {
      return prefix.ends_with(':') ? modifier.starts_with(prefix) : modifier == prefix;
    });
}

Space Decoder::takeSpace() {
  for (auto modifier = modifiers.begin(); modifier != modifiers.end(); ++modifier)
    if (const auto space = parseSpace(*modifier)) {
      modifiers.erase(modifier);
      return *space;
    }
  return Space::Generic;
}

Mode Decoder::takeMode() {
  return {.type = type(),
          .from = types.back(),
          .rounding = static_cast<Rounding>(std::max(choose({"rn", "rz", "rm", "rp", "rna"}), 0)),
          .flushes = has("ftz"),
          .saturates = has("sat"),
          .clampsAtZero = has("relu")};
}

Type Decoder::type(size_t index) const {
  if (index >= types.size())
    refuse();
  return types[index];
}

const Operand &Decoder::operand(size_t index) const {
  if (index >= operandCount())
    refuse();
  return statement->operands[index];
}

std::span<const Operand> Decoder::elements(size_t index) const {
  const Operand &whole = operand(index);
  return whole.kind == Operand::List ? std::span(whole.items) : std::span(&whole, 1);
}

uint32_t Decoder::newBlock() {
  blocks.emplace_back();
  return blocks.size() - 1;
}

void Decoder::continueIn(uint32_t block) {
  emit(Flow::Jump).target = block;
  currentBlock = block;
}

Instruction &Decoder::emit(Handler run, const Slots &results, const Slots &sources) {
  if (results.size() + sources.size() > Instruction::kMaxOperands)
    refuse();
  Instruction instruction{.run = run,
                          .resultCount = static_cast<uint8_t>(results.size()),
                          .operandCount = static_cast<uint8_t>(results.size() + sources.size()),
                          .source = linker.sourceIndex(statement->source)};
  std::ranges::copy(sources, std::ranges::copy(results, instruction.operands.begin()).out);
  return blocks[currentBlock].emplace_back(instruction);
}

Instruction &Decoder::emit(Flow flow, const Slots &results, const Slots &sources) {
  Instruction &instruction = emit(nullptr, results, sources);
  instruction.flow = flow;
  return instruction;
}

Slots Decoder::sourcesFrom(size_t first, Type type) {
  Slots sources;
  for (size_t index = first; index < operandCount(); ++index)
    sources.push_back(source(index, type));
  return sources;
}

Instruction &Decoder::emitUniform(Handler run, Type type) {
  return emit(run, {result(0, type)}, sourcesFrom(1, type));
}

Instruction &Decoder::emitPerLane(LaneFunction compute, const Mode &mode, Slot result,
                                  const Slots &sources) {
  if (sources.size() > 4)
    refuse();
  Instruction &instruction = emit(runPerLane, {result}, sources);
  instruction.compute = compute;
  instruction.mode = mode;
  return instruction;
}

void Decoder::emitMove(Slot to, Slot from) {
  const Width width = widthOf(to);
  emit(width == Width::Predicate ? onPredicates([](Mask a, Mask) { return a; })
       : width == Width::Word    ? lanewise([](uint32_t a) { return a; })
                                 : lanewise([](uint64_t a) { return a; }),
       {to}, {from});
}

} // namespace cuperf::emulator
