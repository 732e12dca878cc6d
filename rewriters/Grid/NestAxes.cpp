#include "Kernel/Facts/Effects.h"
#include "rewriters/Grid/NestReader.h"

using namespace clang;

namespace cuperf::grid {

Polynomial NestReader::addAxis(const std::string &name, std::vector<Polynomial> upper) {
  axes_.push_back(
      {.symbol = newSymbol(Meaning::Kind::Axis, name), .name = name, .upper = std::move(upper)});
  return Polynomial::of(axes_.back().symbol);
}

/// What blockIdx is multiplied by where it is added to threadIdx.
std::optional<Polynomial> NestReader::pitchOf(int axis) {
  std::optional<Polynomial> pitch;
  forEach<Expr>(kernel_.getBody(), [&](const Expr &expression) {
    const Value *value = nest_.flow.valueOf(expression);
    if (pitch || !value ||
        value->number.factorOf(*builtin(Builtin::ThreadIdx, axis).number.symbol()) != 1)
      return;
    const Polynomial factor =
        value->number.factorOf(*builtin(Builtin::BlockIdx, axis).number.symbol());
    if (factor == builtin(Builtin::BlockDim, axis).number || nest_.algebra.valueOf(factor) > 0)
      pitch = factor;
  });
  return pitch;
}

void NestReader::chooseAxes() {
  for (int axis = 0; axis < 3; ++axis) {
    for (const Builtin part : {Builtin::ThreadIdx, Builtin::BlockIdx})
      builtin(part, axis) = {Polynomial::of(newSymbol(Meaning::Kind::Position, ""))};
    for (const Builtin size : {Builtin::BlockDim, Builtin::GridDim}) {
      const std::string text =
          concat(names_(size == Builtin::BlockDim ? "block" : "grid"), ".", "xyz"[axis]);
      builtin(size, axis) = {Polynomial::of(nest_.algebra.leaf(
                                 text, {Meaning::Kind::Uniform, text, Meaning::Type::Int})),
                             {},
                             text};
    }
  }
  follow();
  for (const Touch &touch : nest_.flow.touches)
    if (touch.writes)
      settings_.writtenBuffers.insert(nest_.flow.buffers[touch.buffer].name);
  std::set<std::pair<Builtin, int>> used;
  forEachReachable(kernel_, index_.source(), [&](const Stmt &statement, const FunctionDecl &) {
    if (const auto coordinate = coordinateOf(statement))
      used.emplace(coordinate->builtin, coordinate->axis);
  });
  if (foldsItsBlock(used))
    return;

  // Each axis of the launch is tried as one index, with the others out of the way.
  const FlowSettings raw = settings_;
  std::array<std::optional<Polynomial>, 3> pitches;
  for (int axis = 0; axis < 3; ++axis)
    pitches[axis] = pitchOf(axis);
  for (int axis = 0; axis < 3; ++axis) {
    for (int other = 0; other < 3 && pitches[axis]; ++other)
      assignAxis(other, other == axis ? pitches[axis] : std::nullopt, used);
    if (pitches[axis] && (follow(), replaceCoordinates(nest_, kernel_, index_, settings_)))
      pitches[axis].reset();
    settings_ = raw;
  }
  axes_.clear();
  conditions_.clear();
  for (int axis = 0; axis < 3; ++axis)
    assignAxis(axis, pitches[axis], used);
}

/// `row = blockIdx.x * 32 + threadIdx.x / 32; column = blockIdx.y * 32 + threadIdx.x % 32;`
bool NestReader::foldsItsBlock(const std::set<std::pair<Builtin, int>> &used) {
  const FlowSettings raw = settings_;
  const Polynomial thread = builtin(Builtin::ThreadIdx, 0).number;
  const auto division = llvm::find_if(nest_.flow.divisions, [&](const auto &each) {
    return std::get<1>(each) == thread && nest_.algebra.valueOf(std::get<2>(each)) > 0;
  });
  if (division == nest_.flow.divisions.end() || used.contains({Builtin::ThreadIdx, 1}))
    return false;
  const Polynomial side = std::get<2>(*division);
  const Flow whole = nest_.flow;
  for (const int across : {0, 1}) {
    const auto part = [&](const char *name, int axis) {
      return addAxis(name, {builtin(Builtin::GridDim, axis).number * side}) -
             builtin(Builtin::BlockIdx, axis).number * side;
    };
    const Polynomial remainder = part("column", across);
    settings_.divisions = {{thread, side, part("row", 1 - across), remainder}};
    assignAxis(2, std::nullopt, used);
    follow();
    if (!replaceCoordinates(nest_, kernel_, index_, settings_)) {
      conditions_.push_back(
          concat(builtin(Builtin::BlockDim, 0).text, " == ", nest_.algebra.print(side * side)));
      conditions_.push_back(builtin(Builtin::BlockDim, 1).text + " == 1");
      return true;
    }
    settings_ = raw;
    axes_.clear();
    conditions_.clear();
  }
  nest_.flow = whole;
  return false;
}

void NestReader::assignAxis(int axis, const std::optional<Polynomial> &pitch,
                            const std::set<std::pair<Builtin, int>> &used) {
  const Value &threads = builtin(Builtin::BlockDim, axis);
  const Value &blocks = builtin(Builtin::GridDim, axis);
  const char letter = "XYZ"[axis];
  if (pitch) {
    builtin(Builtin::ThreadIdx, axis).number =
        addAxis(concat("thread", letter), {blocks.number * threads.number}) -
        builtin(Builtin::BlockIdx, axis).number * *pitch;
    strides_[axes_.back().symbol] = {blocks.number * threads.number, blocks.number * *pitch};
    if (*pitch != threads.number)
      conditions_.push_back(concat(threads.text, " == ", nest_.algebra.print(*pitch)));
    return;
  }
  for (const auto &[part, size, name] : {std::tuple(Builtin::ThreadIdx, threads, "thread"),
                                         std::tuple(Builtin::BlockIdx, blocks, "block")})
    if (used.contains({part, axis})) {
      builtin(part, axis).number = addAxis(concat(name, letter), {size.number});
      strides_[axes_.back().symbol] = {size.number};
    } else
      conditions_.push_back(size.text + " == 1");
}

void NestReader::addStepAxis() {
  const auto onHost = [&](const std::string &name) {
    return Polynomial::of(
        nest_.algebra.leaf(name, {Meaning::Kind::Uniform, name, Meaning::Type::Wide}));
  };
  const Polynomial step = addAxis("step", {onHost(names_("steps"))});
  nest_.algebra[*step.symbol()].text = names_("step");
  for (const auto &[position, stride] : options_.steps->arguments) {
    const ParmVarDecl *parameter = kernel_.getParamDecl(position);
    if (llvm::is_contained(changed_, parameter))
      throw Refusal(index_.source().locate(parameter->getLocation()), "the kernel changes `",
                    parameter->getNameAsString(), "`, which the host loop steps");
    const Polynomial offset = step * (stride ? *stride : onHost(strideNameOf(*parameter, names_)));
    settings_.steppedParameters[parameter] = offset;
    const std::string &first = firstNameOf(*parameter, names_);
    if (!parameter->getType()->isPointerType())
      nest_.algebra[nest_.algebra.leaf("argument " + parameter->getNameAsString(), {})].text =
          first;
    stepped_.push_back({.name = parameter,
                        .stepped = concat(first, stride == -1 ? " - " : " + ",
                                          stride ? names_("step") : nest_.algebra.print(offset))});
  }
  nest_.hasLiftedLoop = true;
}

void NestReader::nameAxes() {
  for (Axis &axis : nest_.axes) {
    // A lifted loop's counter is the last of those that equal it.
    auto chosen = nest_.definitions.end();
    for (auto each = nest_.definitions.begin(); each != nest_.definitions.end(); ++each) {
      const auto *variable = dyn_cast<VarDecl>(each->name);
      const Expr *source = each->assignment                    ? each->assignment
                           : variable && each->stepped.empty() ? variable->getInit()
                                                               : nullptr;
      const Value *value = source ? nest_.flow.valueOf(*source) : nullptr;
      const Polynomial position = Polynomial::of(axis.symbol);
      if (each->lifted ? each->lifted == position
                       : value && value->number == position && chosen == nest_.definitions.end() &&
                             isIndexType(variable->getType(), index_.context()) &&
                             !isOnlyACounter(*variable))
        chosen = each;
    }
    // The name is written wherever the axis is used, also in the scope of a namesake.
    const bool isStep = options_.steps && &axis == &nest_.axes.back();
    if (chosen != nest_.definitions.end() && !isStep &&
        (chosen->lifted || !hasNamesake(*chosen->name))) {
      axis.variable = cast<VarDecl>(chosen->name);
      nest_.definitions.erase(chosen);
    }
    axis.name = axis.variable ? axis.variable->getNameAsString() : names_(axis.name);
    Meaning &meaning = nest_.algebra[axis.symbol];
    meaning.text = axis.name;
    if (axis.variable &&
        !index_.context().hasSameUnqualifiedType(axis.variable->getType(), index_.context().IntTy))
      meaning.type = Meaning::Type::Other;
  }
}

} // namespace cuperf::grid
