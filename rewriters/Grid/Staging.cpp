#include "rewriters/Grid/Staging.h"

#include "rewriters/Grid/Phases.h"

using namespace clang;

namespace cuperf::grid {

void Operand::replaceWith(const std::string &copy, Substitutions &substitutions) const {
  for (const Touch *each : touches)
    substitutions[each->node] = copy;
}

std::vector<Operand> operandsOf(const Nest &nest, llvm::function_ref<bool(const Touch &)> wanted,
                                const Loop *within) {
  std::vector<Operand> operands;
  for (const Touch &touch : nest.flow.touches) {
    if (nest.flow.isWritten(touch.buffer, within) || !nest.algebra.isKnown(touch.index) ||
        !touch.namesElement() || !wanted(touch))
      continue;
    const auto same = llvm::find_if(operands, [&](const Operand &operand) {
      return operand.touch().hasElementOf(touch) && operand.touch().loops == touch.loops;
    });
    std::vector<const Touch *> &touches =
        (same == operands.end() ? operands.emplace_back() : *same).touches;
    const bool leads =
        !touches.empty() && touch.conditions.size() < touches.front()->conditions.size();
    touches.insert(leads ? touches.begin() : touches.end(), &touch);
  }
  return operands;
}

std::string Pipeline::packetType(const std::string &element, const Touch &touch) {
  const auto [entry, isNew] = packetTypes_.try_emplace(element);
  if (isNew) {
    entry->second =
        packetTypes_.size() == 1 ? grid_.names("Packet") : grid_.nameFor(touch, "Packet");
    declarations_ += grid_.names.fill(
        "struct alignas($kWidth * sizeof(${element})) ${name} { ${element} at[$kWidth]; };\n",
        {{"element", element}, {"name", entry->second}});
  }
  return entry->second;
}

std::string Pipeline::stage(const Operand &operand, std::optional<size_t> axis,
                            const std::string &first, int padding, int width) {
  Names &names = grid_.names;
  const Nest &nest = grid_.nest;
  const Writer &writer = grid_.writer;
  const Touch &touch = operand.touch();
  grid_.requireStorable(touch);
  // Neighbouring threads load along whichever is contiguous.
  const bool alongLoop = !axis || !nest.hasUnitStride(touch, nest.axes[*axis].symbol);
  const Symbol along = alongLoop ? loop_.symbol : nest.axes[*axis].symbol;
  Strings alignment = width > 1 && nest.hasUnitStride(touch, along)
                          ? grid_.alignmentOf(touch, along, width)
                          : Strings();
  const bool inPackets = !alignment.empty();
  if (inPackets) {
    const Polynomial size = alongLoop ? loop_.end - loop_.begin : nest.axes[*axis].size();
    alignment.push_back(concat(asOperand(nest.algebra.print(size, true)), " % ", width, " == 0"));
    for (const std::string &condition : alignment)
      if (!llvm::is_contained(alignment_, condition))
        alignment_.push_back(condition);
  }

  const std::string element = writer.elementType(nest.flow.buffers[touch.buffer]);
  const std::string run = names(alongLoop ? "kDepth" : "kTile");
  const std::string fast =
      names.fill(inPackets ? "$slot * $kWidth % ${run}" : "$slot % ${run}", {{"run", run}});
  const std::string slow =
      names.fill(inPackets ? "$slot * $kWidth / ${run}" : "$slot / ${run}", {{"run", run}});
  const std::string reach = inPackets ? names("kWidth") : "1";
  const Names::Arguments parts = {
      {"element", element},
      {"held", inPackets ? packetType(element, touch) : element},
      {"tile", grid_.nameFor(touch, "Tile")},
      {"next", grid_.nameFor(touch, "Next")},
      {"count", names.fill(!axis       ? "($kDepth + $kThreads - 1) / $kThreads"
                           : inPackets ? "$kTile * $kDepth / $kThreads / $kWidth"
                                       : "$kTile * $kDepth / $kThreads")},
      {"row", axis ? names.fill("[$kTile + ${padding}]", {{"padding", concat(padding)}}) : ""},
      {"cell", !axis ? concat("[", fast, "]")
               : alongLoop
                   ? concat("[", fast, inPackets ? " + " + names("item") : "", "][", slow, "]")
                   : concat("[", slow, "][", fast, inPackets ? " + " + names("item") : "", "]")},
      {"address", writer.addressOf(touch)},
      {"value", writer.text(*touch.node)}};
  declarations_ +=
      names.fill("__shared__ __align__(16) ${element} ${tile}[2][$kDepth]${row};\n", parts);
  const std::string slot = names.fill("const int $slot = threadIdx.x + $pass * $kThreads;\n");
  const std::string row = names.fill("${tile}[$stage][$depth]", parts);
  if (touch.writes) {
    Bindings place = others_;
    place.push_back(writer.bind(*axis, concat(first, " + ", alongLoop ? slow : fast)));
    place.push_back(writer.bind(loop_, concat(names("step"), " + ", alongLoop ? fast : slow)));
    writeBack_ += unrolled(
        names("pass"), parts.at("count"),
        slot + writer.scope(place,
                            writer.reach(touch, *loop_.statement,
                                         names.fill("${value} = ${tile}[$stage]${cell};\n", parts)),
                            concat(grid_.isInside({*axis}), " && ",
                                   loop_.counter->getNameAsString(), " < ", names("loopEnd"))));
  }
  if (llvm::none_of(operand.touches, std::mem_fn(&Touch::reads)))
    return row;
  declarations_ += names.fill(
      concat("${held} ${next}[${count}]", operand.isCertain() ? "" : " = {}", ";\n"), parts);

  // Past an edge, a thread loads the last element again: every address is one that the original
  // reads.
  Bindings bindings = others_;
  const auto clamped = [&](const std::string &value, const std::string &end, bool isFast) {
    return concat(names("min"), "(", value, " + ", isFast ? fast : slow, ", ", end, " - ",
                  isFast ? reach : "1", ")");
  };
  for (size_t other = 0; other < nest.axes.size(); ++other)
    if (llvm::none_of(others_,
                      [&](const Binding &each) { return each.name == nest.axes[other].name; }))
      bindings.push_back(writer.bind(other, other == axis
                                                ? clamped(first, grid_.endOf(other), !alongLoop)
                                                : nest.algebra.print(nest.axes[other].begin)));
  bindings.push_back(writer.bind(loop_, clamped(names("step"), names("loopEnd"), alongLoop)));
  const std::string load =
      names.fill(inPackets ? "${next}[$pass] = *reinterpret_cast<const ${held} *>(${address});\n"
                           : "${next}[$pass] = ${value};\n",
                 parts);
  fetch_ += unrolled(names("pass"), parts.at("count"),
                     slot + writer.scope(bindings, writer.reach(touch, *loop_.statement, load)));
  const std::string store =
      inPackets ? unrolled(names("item"), names("kWidth"),
                           names.fill("${tile}[$stage]${cell} = ${next}[$pass].at[$item];", parts))
                : names.fill(axis ? "${tile}[$stage]${cell} = ${next}[$pass];"
                                  : "if ($slot < $kDepth) ${tile}[$stage]${cell} = ${next}[$pass];",
                             parts);
  stash_ += unrolled(names("pass"), parts.at("count"), slot + store);
  return row;
}

Binding Pipeline::counter() const {
  return grid_.writer.bind(loop_, grid_.names.fill("$step + $depth"));
}

std::string Pipeline::text(const std::string &work, const std::string &guard) const {
  const Algebra &algebra = grid_.nest.algebra;
  return grid_.names.fill(
      R"(const int $loopEnd = ${end};
${declarations}
const auto $fetch = [&](int $step) {
${fetch}
};

$fetch(${begin});
for (int $step = ${begin}, $stage = 0; $step < $loopEnd; $step += $kDepth, $stage ^= 1) {
${stash}
__syncthreads();
const auto $iterate = [&](int $depth) {
${work}
};
if ($loopEnd - $step >= $kDepth) {
$fetch($step + $kDepth);
${guard}
#pragma unroll
for (int $depth = 0; $depth < $kDepth; ++$depth) $iterate($depth);
} else {
${guard}
#pragma unroll 1
for (int $depth = 0; $depth < $loopEnd - $step; ++$depth) $iterate($depth);
}
${writeBack}
}
)",
      {{"begin", algebra.print(loop_.begin)},
       {"end", algebra.print(loop_.end)},
       {"declarations", declarations_},
       {"fetch", fetch_},
       {"stash", stash_},
       {"writeBack", writeBack_.empty() ? "" : "__syncthreads();\n" + writeBack_},
       {"work", work},
       {"guard", guard.empty() ? "" : concat("if (", guard, ")")}});
}

} // namespace cuperf::grid
