#include "rewriters/Grid/Team.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf::grid {

Team::Team(GridRewrite &grid, const SerialLoop &serial, int shortestLoop)
    : grid_(grid), nest_(grid.nest), context_(grid.context), axis_(serial.axis) {
  grid.begin();
  const llvm::ArrayRef<Step> body = nest_.body;
  for (const auto [position, step] : llvm::enumerate(body)) {
    const Loop *loop = nest_.loopOf(step);
    if (!loop || !isLongLoop(nest_, *loop))
      continue;
    if (!loop->isPlain())
      context_.refuse(*loop->statement, "the loop must count up by one, and run to its end");
    grid.requireOwnCounter(*loop);
    for (const Touch *touch : nest_.touchesIn(step))
      if (touch->isAtomic)
        requireCommutingAtomic(*touch->node, context_, grid.attempt);
    if (loop->comparesUnsigned && loop->counter->getType()->isSignedIntegerType() &&
        !nest_.algebra.isOnHost(loop->begin))
      context_.refuse(*loop->statement,
                      "the counter may start below zero, and is compared as unsigned");
    shared_.push_back(loop);
    together_ = body.take_front(position + 1);
    tail_ = body.drop_front(position + 1);
    if (loop->comparesUnsigned && nest_.algebra.isOnHost(loop->begin))
      grid.require(loop->begin, loop->statement, "the loop starts below zero");
    if (nest_.algebra.isOnHost(loop->begin) && nest_.algebra.isOnHost(loop->end)) {
      grid.requireTrips(*loop, 1, loop == serial.loop ? shortestLoop : 1);
      running_.push_back(loop);
    } else {
      requireRoomPastEnd(*loop);
    }
  }
  holdElements();
  for (const Step &step : together_)
    if (!llvm::is_contained(shared_, nest_.loopOf(step)))
      requireRepeatable(step);
  for (const Loop *loop : shared_)
    findCarried(*loop);
  // A member's last read and the first member's write are parted by the combination.
  grid.separateBuffers(held_.empty() && grid.readsComeFirst() && !carried_[shared_.back()].empty());
}

/// A member's last step leaps past the end, where the counter must not wrap around.
void Team::requireRoomPastEnd(const Loop &loop) {
  const Algebra &algebra = nest_.algebra;
  if (algebra.isOnHost(loop.end)) {
    grid_.require((1 << 30) - loop.end, loop.statement, "the loop ends too high");
    if (loop.comparesUnsigned && !loop.end.symbol())
      grid_.require(loop.end, loop.statement, "the loop ends too high");
    return;
  }
  const bool isSubscript = llvm::any_of(nest_.flow.touches, [&](const Touch &touch) {
    return touch.index.factorOf(loop.symbol) != 0 && touch.index == touch.index.positivePart();
  });
  if (!isSubscript && algebra.valueOf(loop.begin).value_or(INT_MAX) > (1 << 30))
    context_.refuse(*loop.statement, "the counter is no subscript, and may come so near the end "
                                     "of its type that a longer step would wrap around");
}

void Team::holdElements() {
  for (const Touch *touch : nest_.touchesIn(together_)) {
    if (!nest_.flow.isWritten(touch->buffer) || touch->isAtomic ||
        substitutions_.contains(touch->node))
      continue;
    if (nest_.algebra.has(touch->index, Meaning::Kind::Counter)) {
      requireOwnIterations(*touch);
      continue;
    }
    grid_.requireRepeatableBody();
    held_.push_back(grid_.hold(*touch, nest_.body, running_, substitutions_));
  }
}

/// The same member gets the same iteration of every loop, and so needs no other member's elements.
void Team::requireOwnIterations(const Touch &store) {
  Algebra &algebra = grid_.nest.algebra;
  const auto shapeOf = [&](const Touch &touch) -> std::optional<std::pair<Polynomial, Polynomial>> {
    const Loop *loop =
        touch.loops.size() == 1 ? &nest_.flow.loops.at(touch.loops.front()) : nullptr;
    const auto stride = llvm::is_contained(shared_, loop)
                            ? algebra.strideOf(touch.index, loop->symbol)
                            : std::nullopt;
    if (!stride || !algebra.isOnHost(*stride) || !algebra.isKnown(loop->begin))
      return std::nullopt;
    return std::pair(algebra.substitute(touch.index, loop->symbol, loop->begin), *stride);
  };
  const auto shape = shapeOf(store);
  for (const Touch &other : nest_.flow.touches)
    if (other.buffer == store.buffer && (!shape || shapeOf(other) != shape))
      context_.refuse(*other.node, context_.quote(*other.node),
                      " may be what another iteration writes");
  grid_.require((shape->second.positivePart() == 0 ? 0 - shape->second : shape->second) - 1,
                store.node, "all iterations write to the same address");
}

/// All members run it, also those of a team past the end, whose sums are not real ones.
void Team::requireRepeatable(const Step &step) const {
  if (const Stmt *jump = jumpOutOf(step.statement))
    context_.refuse(
        *jump,
        "some threads leave before the loop, by a test that is not a bound on their indexes");
  if (const Loop *loop = nest_.loopOf(step); loop && !loop->counter)
    context_.refuse(*step.statement, "this loop might not end in a team past the end of the data");
  for (const Touch *touch : nest_.touchesIn(step)) {
    const bool isKnown =
        nest_.algebra.isKnown(touch->index) &&
        llvm::all_of(touch->conditions, [&](const Condition &each) {
          return each.test && nest_.algebra.isKnown(nest_.flow.valueOf(*each.test)->number);
        });
    if (!substitutions_.contains(touch->node) && (touch->writes || !isKnown))
      context_.refuse(*touch->node, context_.quote(*touch->node),
                      " cannot be repeated by every thread of a team");
  }
}

/// Whether every loop that uses the variable sets it first, and nothing else uses it.
bool Team::isPrivate(const VarDecl &variable) const {
  return llvm::all_of(usesOf(variable, context_.index), [&](const Use &use) {
    return llvm::any_of(shared_, [&](const Loop *loop) {
      const auto *block = dyn_cast<CompoundStmt>(loop->body);
      if (!block || !isInside(*use.lvalue, *block))
        return false;
      const auto mentions = [&](const Stmt *code) {
        bool found = false;
        forEach<DeclRefExpr>(
            code, [&](const DeclRefExpr &name) { found |= name.getDecl() == &variable; });
        return found;
      };
      const auto *first = dyn_cast<BinaryOperator>(*llvm::find_if(block->body(), mentions));
      return first && first->getOpcode() == BO_Assign && variableOf(first->getLHS()) == &variable &&
             !mentions(first->getRHS());
    });
  });
}

void Team::findCarried(const Loop &loop) {
  const auto carry = [&](const std::string &name, const std::string &type, int64_t bytes,
                         llvm::function_ref<bool(const Expr &)> isIt) {
    const Reduction reduction = requireReduction(*loop.body, isIt, context_);
    if (reduction.regroups && !grid_.attempt.regrouped)
      grid_.attempt.regrouped = Remark{
          context_.source.locate(reduction.update->getBeginLoc()),
          isa<Expr>(reduction.update) ? context_.quote(*reduction.update) : "this comparison"};
    carried_[&loop].push_back({name, type, reduction});
    reducedBytes_ += bytes;
  };
  const std::vector<const VarDecl *> changed = variablesChangedBy(loop.body);
  for (const VarDecl *variable : changed)
    if (isa<ParmVarDecl>(variable))
      grid_.requireRepeatableBody();
  for (const Step &step : together_)
    if (llvm::is_contained(changed, step.variable) && !isPrivate(*step.variable))
      carry(step.variable->getNameAsString(), grid_.writer.typeOf(*step.variable),
            grid_.bytesOf(*step.variable), [&](const Expr &use) {
              return isa<DeclRefExpr>(use) && variableOf(&use) == step.variable;
            });
  for (const HeldElement &held : held_)
    if (llvm::any_of(nest_.flow.touches, [&](const Touch &touch) {
          return touch.buffer == held.touch->buffer && touch.writes && touch.isIn(loop);
        }))
      carry(held.name, held.type, grid_.bytesOf(held.touch->buffer), [&](const Expr &use) {
        const auto found = substitutions_.find(&use);
        return found != substitutions_.end() && found->second == held.name;
      });
  for (const Carried &carried : carried_[&loop])
    if (grid_.names.isUsed(carried.name, grid_.writer.text(*loop.start, substitutions_)))
      context_.refuse(*loop.start, "the loop starts from what it sums");
}

/// The loop's test, with `start` in the counter's place.
std::string Team::firstTestOf(const Loop &loop, const std::string &start) const {
  if (loop.start->HasSideEffects(context_.index.context(), false))
    context_.refuse(*loop.start, "the start of the loop has effects, and cannot be tested first");
  Substitutions substitutions = substitutions_;
  forEach<DeclRefExpr>(loop.test, [&](const DeclRefExpr &name) {
    if (name.getDecl() == loop.counter)
      substitutions[&name] = start;
  });
  return grid_.writer.text(*loop.test, substitutions);
}

std::string Team::sharedLoop(const Step &step, Combiner combine, bool hasSpares) {
  Names &names = grid_.names;
  const Loop &loop = *nest_.loopOf(step);
  const std::string counter = loop.counter->getNameAsString();
  Substitutions substitutions = substitutions_;
  std::string before;
  // A start past the end, such as `row - 1u` or a sentinel, may wrap around if anything is added.
  const int64_t first = nest_.algebra.valueOf(loop.begin).value_or(-1);
  const bool mayWrap = !llvm::is_contained(running_, &loop) && (first < 0 || first > (1 << 30));
  if (loop.startsAhead) {
    before =
        concat(mayWrap ? concat("if (", grid_.writer.text(*loop.test, substitutions_), ") ") : "",
               counter, " += ", names("member"), ";\n");
  } else {
    const std::string start = grid_.writer.text(*loop.start, substitutions_);
    // It becomes a value of the counter before anything is added to it.
    const Expr &written = *loop.start->IgnoreImpCasts();
    const bool converts = !isa<IntegerLiteral>(written) &&
                          !context_.index.context().hasSameUnqualifiedType(written.getType(),
                                                                           loop.counter->getType());
    const std::string value = concat(
        converts ? concat("(", grid_.writer.typeOf(*loop.counter), ")") : "", asOperand(start));
    const std::string offset =
        mayWrap ? concat("(", firstTestOf(loop, value), " ? ", names("member"), " : 0)")
                : names("member");
    substitutions[loop.start] = start == "0" ? offset : concat(value, " + ", offset);
  }
  substitutions[loop.increment] = concat(counter, " += ", names("kTeam"));
  const ASTContext &ast = context_.index.context();
  const auto *test = cast<BinaryOperator>(loop.test->IgnoreParenImpCasts());
  const bool countsLeft = variableOf(test->getLHS()) == loop.counter;
  const Expr *end = countsLeft ? test->getRHS() : test->getLHS();
  // A narrow counter with a wide end is not unrolled, and the launch has found that this one fits.
  if (llvm::is_contained(running_, &loop) && !nest_.algebra.valueOf(loop.end) &&
      variableOf(countsLeft ? test->getLHS() : test->getRHS()) == loop.counter &&
      ast.getTypeSize(end->getType()) > ast.getTypeSize(loop.counter->getType()) &&
      grid_.attempt.editor.isEditable(end->getSourceRange()))
    substitutions[end] = "(int)" + asOperand(grid_.writer.text(*end, substitutions_));
  // Longer steps may leap over the end.
  if (test->getOpcode() == BO_NE)
    substitutions[test] = concat(counter, " < ", asOperand(grid_.writer.text(*end, substitutions)));
  std::string after;
  for (const auto &[name, type, reduction] : carried_[&loop]) {
    if (!reduction.identity.empty())
      before += concat("if (", names("member"), " != 0) ", name, " = ", reduction.identity, ";\n");
    after += combine(name, type, reduction);
  }
  return names.fill(
      hasSpares ? "${before}\nif ($isReal) {\n#pragma unroll ${unroll}\n${loop}\n}\n${after}\n"
                : "${before}\n#pragma unroll ${unroll}\n${loop}\n${after}\n",
      {{"before", before},
       {"unroll", concat(context_.parameter("unroll").value_or(8))},
       {"loop", grid_.writer.statement(*loop.statement, substitutions)},
       {"after", after}});
}

std::string Team::text(const std::string &position, Combiner combine, const std::string &barrier,
                       bool hasSpares) {
  Names &names = grid_.names;
  const Writer &writer = grid_.writer;
  std::string code;
  std::string stores;
  for (const HeldElement &held : held_) {
    code += held.load;
    stores += held.store;
  }
  for (const Step &step : together_)
    code += llvm::is_contained(shared_, nest_.loopOf(step)) ? sharedLoop(step, combine, hasSpares)
                                                            : writer.steps(step, substitutions_);
  if (const std::string rest = writer.steps(tail_, substitutions_) + stores; !rest.empty())
    code += names.fill("${barrier}\nif (${isReal}$member == 0) {\n${rest}\n}\n",
                       {{"isReal", hasSpares ? names.fill("$isReal && ") : ""},
                        {"barrier", barrier},
                        {"rest", rest}});
  Bindings bindings = grid_.bindOthers({axis_});
  if (!hasSpares) {
    bindings.push_back(writer.bind(axis_, position));
    return writer.scope(bindings, code, grid_.isInside({axis_}));
  }
  bindings.push_back(writer.bind(
      axis_, concat(names("min"), "(", names("position"), ", ", grid_.endOf(axis_), " - 1)")));
  const bool hidesArgument = llvm::any_of(
      nest_.definitions, [](const Definition &each) { return isa<ParmVarDecl>(each.name); });
  return names.fill(
      "const int $position = ${position};\nconst bool $isReal = $position < ${end};\n${code}\n",
      {{"position", position},
       {"end", grid_.endOf(axis_)},
       {"code", hidesArgument ? concat("{\n", writer.scope(bindings, code), "}")
                              : writer.scope(bindings, code)}});
}

} // namespace cuperf::grid
