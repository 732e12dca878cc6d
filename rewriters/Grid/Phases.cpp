#include "rewriters/Grid/Phases.h"

#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf::grid {

Phases::Phases(GridRewrite &grid, llvm::ArrayRef<const Loop *> loops,
               llvm::ArrayRef<const Loop *> running, std::string extents, std::string subscripts,
               const std::set<size_t> &staged)
    : grid_(grid), after_(grid.nest.body), extents_(std::move(extents)),
      subscripts_(std::move(subscripts)) {
  const Nest &nest = grid.nest;
  const llvm::ArrayRef<Step> body = nest.body;
  grid.requireRepeatableBody();
  for (const Loop *loop : loops) {
    before_.push_back(
        after_.take_until([&](const Step &step) { return nest.loopOf(step) == loop; }));
    after_ = after_.drop_front(before_.back().size() + 1);
    keepVariables(before_.size() - 1);
  }

  for (const Touch &touch : nest.flow.touches) {
    if (llvm::none_of(loops, [&](const Loop *loop) { return touch.isIn(*loop); }) ||
        !nest.flow.isWritten(touch.buffer) || staged.contains(touch.buffer) ||
        substitutions_.contains(touch.node))
      continue;
    const bool staysHeld = llvm::all_of(nest.touchesIn(after_), [&](const Touch *later) {
      return later->buffer != touch.buffer ||
             (later->index == touch.index && !later->isPart && !isa<CallExpr>(later->node));
    });
    const HeldElement held =
        grid.hold(touch, staysHeld ? body : body.drop_back(after_.size()), running, substitutions_);
    kept_.push_back({held.name, held.type, grid.nameFor(touch, "Of"), true, 0});
    held_.emplace_back(held, staysHeld);
    bytes_ += grid.bytesOf(touch.buffer);
  }
}

void Phases::keepVariables(size_t loop) {
  const llvm::ArrayRef<Step> steps = before_[loop];
  for (const Step &step : steps) {
    if (const Stmt *jump = jumpOutOf(step.statement))
      grid_.context.refuse(*jump,
                           "some threads leave before the loop, by a test that is not a bound "
                           "on their indexes");
    if (!step.variable ||
        llvm::all_of(usesOf(*step.variable, grid_.context.index), [&](const Use &use) {
          return llvm::any_of(
              steps, [&](const Step &each) { return isInside(*use.lvalue, *each.statement); });
        }))
      continue;
    const std::string name = step.variable->getNameAsString();
    const auto *construction = dyn_cast_or_null<CXXConstructExpr>(step.variable->getInit());
    const bool isSet =
        (step.variable->getInit() &&
         (!construction || !construction->getConstructor()->isTrivial() ||
          construction->getNumArgs() != 0)) ||
        llvm::any_of(steps, [&](const Step &each) {
          return llvm::is_contained(variablesChangedBy(each.statement), step.variable);
        });
    kept_.push_back({name, grid_.writer.typeOf(*step.variable),
                     grid_.attempt.editor.freshName(name + "Of", grid_.context.kernel), isSet,
                     loop});
    bytes_ += isSet ? grid_.bytesOf(*step.variable) : 0;
  }
}

std::string Phases::declarations() const {
  std::string code;
  for (const Kept &kept : kept_)
    code += concat(kept.type, " ", kept.array, extents_, " = {};\n");
  return code;
}

Bindings Phases::state(size_t loop) const {
  Bindings bindings;
  for (const Kept &kept : kept_)
    if (kept.loop <= loop)
      bindings.push_back(
          {kept.name, concat(kept.type, " &", kept.name, " = ", kept.array, subscripts_, ";\n")});
  return bindings;
}

std::string Phases::prologue(size_t loop) const {
  std::string code;
  for (const auto &[held, staysHeld] : held_)
    code += loop == 0 ? held.load : "";
  std::vector<Step> steps = before_[loop];
  llvm::erase_if(steps, [&](const Step &step) {
    return step.variable && llvm::any_of(kept_, [&](const Kept &kept) {
             return !kept.isSet && kept.name == step.variable->getName();
           });
  });
  code += grid_.writer.steps(steps, substitutions_);
  for (const Kept &kept : kept_)
    code += kept.isSet && kept.loop == loop
                ? concat(kept.array, subscripts_, " = ", kept.name, ";\n")
                : "";
  return code;
}

std::string Phases::epilogue() const {
  std::string early;
  std::string late;
  for (const auto &[held, staysHeld] : held_)
    (staysHeld ? late : early) += held.store;
  return early + grid_.writer.steps(after_, substitutions_) + late;
}

std::string unrolled(const std::string &counter, const std::string &count,
                     const std::string &body) {
  return body.empty() ? ""
                      : concat("#pragma unroll\nfor (int ", counter, " = 0; ", counter, " < ",
                               count, "; ++", counter, ") {\n", trim(body), "\n}\n");
}

} // namespace cuperf::grid
