#include "rewriters/Grid/Nest.h"

#include "Kernel/Facts/Effects.h"
#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf::grid {
namespace {

constexpr size_t kMaxAxes = 3;

std::vector<const Stmt *> statementsOf(const Stmt *code) {
  const auto *block = dyn_cast<CompoundStmt>(code);
  return block ? std::vector<const Stmt *>(block->body_begin(), block->body_end())
               : std::vector{code};
}

bool isReturn(const Stmt *code) {
  const std::vector<const Stmt *> statements = statementsOf(code);
  return statements.size() == 1 && isa<ReturnStmt>(statements.front());
}

/// Reads the kernel again whenever it has learnt of another axis.
class NestReader {
public:
  NestReader(const FunctionDecl &kernel, const UnitIndex &index, Names &names,
             const NestOptions &options)
      : kernel_(kernel), index_(index), names_(names), options_(options),
        changed_(variablesChangedBy(kernel.getBody())) {
    settings_.fixedParameters = options.fixedParameters;
  }

  Nest run() {
    if (const auto variant = variantCodeIn(*kernel_.getBody(), kernel_, index_.source()))
      throw Refusal(*variant, "other builds compile other code here, which was not checked");
    requireUnambiguousNames();
    chooseAxes();
    if (options_.steps)
      addStepAxis();
    do
      readBody();
    while (std::exchange(hasLearnt_, false) || splitFlatAxis());
    if (nest_.axes.size() > kMaxAxes)
      throw Refusal(locate(*kernel_.getBody()), "the kernel has more than three thread indexes");
    nameAxes();
    if (const Expr *stray = replaceCoordinates(nest_, kernel_, index_, settings_))
      throw Refusal(locate(*stray), "this depends on how the threads are grouped into blocks");
    for (Touch &touch : nest_.flow.touches)
      llvm::erase_if(touch.conditions,
                     [&](const Condition &condition) { return guards_.contains(condition.owner); });
    if (llvm::all_of(changed_, [&](const VarDecl *variable) {
          return !isa<ParmVarDecl>(variable) ||
                 llvm::any_of(nest_.definitions,
                              [&](const Definition &each) { return each.name == variable; });
        }))
      nest_.flow.changeOfParameter = nullptr;
    return std::move(nest_);
  }

private:
  Location locate(const Stmt &code) const { return index_.source().locate(code.getBeginLoc()); }
  Value &builtin(Builtin which, int axis) {
    return settings_.builtins[static_cast<size_t>(which)][axis];
  }
  void follow() { nest_.flow = followThread(kernel_, index_, settings_, nest_.algebra); }
  Symbol newSymbol(Meaning::Kind kind, const std::string &text) {
    return nest_.algebra.leaf(concat("nest ", symbols_++), {kind, text, Meaning::Type::Int});
  }
  Polynomial addAxis(const std::string &name, std::vector<Polynomial> upper) {
    axes_.push_back(
        {.symbol = newSymbol(Meaning::Kind::Axis, name), .name = name, .upper = std::move(upper)});
    return Polynomial::of(axes_.back().symbol);
  }

  /// Declarations move between scopes, so a name must not hide another.
  void requireUnambiguousNames() const {
    std::multimap<StringRef, const NamedDecl *> seen;
    const auto scopeOf = [&](const NamedDecl *declaration) -> const Stmt * {
      const Stmt *scope = kernel_.getBody();
      forEach<DeclStmt>(scope, [&](const DeclStmt &statement) {
        if (llvm::is_contained(statement.decls(), declaration))
          scope = index_.parentOf(statement, kernel_);
      });
      return scope;
    };
    const auto note = [&](const NamedDecl *declaration) {
      const auto [first, last] = seen.equal_range(simpleName(*declaration));
      if (isa<FunctionDecl>(declaration) ||
          std::any_of(first, last, [&](const auto &entry) { return entry.second == declaration; }))
        return;
      for (const auto &[name, other] : llvm::make_range(first, last))
        if ((declaration->getParentFunctionOrMethod() || other->getParentFunctionOrMethod()) &&
            (isInside(*scopeOf(declaration), *scopeOf(other)) ||
             isInside(*scopeOf(other), *scopeOf(declaration))))
          throw Refusal(index_.source().locate(declaration->getLocation()), "`", name.str(),
                        "` names two things in the kernel");
      seen.emplace(simpleName(*declaration), declaration);
    };
    llvm::for_each(kernel_.parameters(), note);
    forEach<Stmt>(kernel_.getBody(), [&](const Stmt &statement) {
      if (const auto *name = dyn_cast<DeclRefExpr>(&statement))
        note(name->getDecl());
      else if (const auto *declarations = dyn_cast<DeclStmt>(&statement))
        for (const Decl *declaration : declarations->decls())
          if (const auto *named = dyn_cast<NamedDecl>(declaration))
            note(named);
    });
  }

  /// What blockIdx is multiplied by where it is added to threadIdx.
  std::optional<Polynomial> pitchOf(int axis) {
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

  void chooseAxes() {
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
  bool foldsItsBlock(const std::set<std::pair<Builtin, int>> &used) {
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
      settings_.division = {thread, side, part("row", 1 - across), remainder};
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

  void assignAxis(int axis, const std::optional<Polynomial> &pitch,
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

  void addStepAxis() {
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
      const Polynomial offset =
          step * (stride ? *stride : onHost(strideNameOf(*parameter, names_)));
      settings_.steppedParameters[parameter] = offset;
      const std::string &first = firstNameOf(*parameter, names_);
      if (!parameter->getType()->isPointerType())
        nest_.algebra[nest_.algebra.leaf("argument " + parameter->getNameAsString(), {})].text =
            first;
      stepped_.push_back(
          {.name = parameter,
           .stepped = concat(first, stride == -1 ? " - " : " + ",
                             stride ? names_("step") : nest_.algebra.print(offset))});
    }
    nest_.hasLiftedLoop = true;
  }

  void readBody() {
    follow();
    nest_.axes = axes_;
    nest_.flat = flat_;
    nest_.conditions = conditions_;
    nest_.triangle = triangle_;
    nest_.nonNegative = nonNegative_;
    nest_.definitions = stepped_;
    nest_.head.clear();
    nest_.body.clear();
    guards_.clear();
    hasJumped_ = false;
    flatten(kernel_.getBody());
  }

  bool hasEffects() const {
    return hasJumped_ || !nest_.head.empty() ||
           llvm::any_of(nest_.touchesIn(nest_.body),
                        [](const Touch *each) { return each->writes; });
  }

  /// `isTail` says that nothing runs after the code.
  void flatten(const Stmt *code, bool isTail = true) {
    std::vector<const Stmt *> statements = statementsOf(code);
    for (const auto &[loop, counter] : settings_.liftedLoops)
      llvm::erase(statements, nest_.flow.loops.at(loop).increment);
    while (isTail && !statements.empty() && isa<ReturnStmt, NullStmt>(statements.back()))
      statements.pop_back();
    for (const Stmt *statement : statements) {
      const bool isLast = isTail && statement == statements.back();
      const auto *guard = dyn_cast<IfStmt>(statement);
      const bool exits = guard && isReturn(guard->getThen());
      if (const auto *declarations = dyn_cast<DeclStmt>(statement)) {
        declare(*declarations);
      } else if (guard && (!guard->getElse() || (isLast && isReturn(guard->getElse()))) &&
                 (exits || isLast) && !hasEffects() &&
                 absorbGuard(nest_, *guard->getCond(), !exits)) {
        guards_.insert(guard);
        if (!exits)
          flatten(guard->getThen());
      } else if (guard && !isLast && hidesALoop(*guard) && presumeGuard(nest_, *guard->getCond())) {
        guards_.insert(guard);
        flatten(guard->getThen(), false);
      } else if (isLast && isa<CompoundStmt>(statement)) {
        flatten(statement);
      } else if (!isa<NullStmt>(statement) && !defines(*statement) &&
                 !(isLast && lift(*statement))) {
        nest_.body.push_back({statement});
        hasJumped_ |= jumpOutOf(statement) != nullptr;
      }
    }
  }

  bool hasNamesake(const NamedDecl &own) const {
    bool found = false;
    forEach<DeclStmt>(kernel_.getBody(), [&](const DeclStmt &statement) {
      for (const Decl *declaration : statement.decls())
        if (const auto *other = dyn_cast<NamedDecl>(declaration))
          found |= other != &own && simpleName(*other) == simpleName(own);
    });
    return found;
  }

  /// Whether it is around a loop, and its statements could stand in the scope outside it.
  bool hidesALoop(const IfStmt &guard) const {
    bool hasLoop = false;
    for (const Stmt *statement : statementsOf(guard.getThen())) {
      hasLoop |= nest_.loopOf({statement}) != nullptr;
      if (const auto *declarations = dyn_cast<DeclStmt>(statement))
        for (const Decl *declaration : declarations->decls())
          if (const auto *named = dyn_cast<NamedDecl>(declaration); named && hasNamesake(*named))
            return false;
    }
    return hasLoop && !guard.getElse() && !jumpOutOf(&guard);
  }

  /// Whether it can be computed again from the definitions; and if so, whether it is uniform.
  std::optional<bool> uniformityOf(const Expr &value) const {
    const Value *known = nest_.flow.valueOf(value);
    if (hasJumped_ || !known || !nest_.algebra.isKnown(known->number))
      return std::nullopt;
    bool isRepeatable = variablesChangedBy(&value).empty();
    bool isUniform = true;
    for (const Touch *touch : nest_.touchesIn(Step{&value}))
      isRepeatable &= !nest_.flow.isWritten(touch->buffer) && !hasEffects();
    forEach<Expr>(&value, [&](const Expr &part) {
      const auto coordinate = coordinateOf(part);
      isUniform &= coordinate ? coordinate->builtin >= Builtin::BlockDim
                              : !callsForCoordinates(part, index_.source());
      const VarDecl *variable = isa<DeclRefExpr>(part) ? variableOf(&part) : nullptr;
      if (!variable || !ownerOf(*variable))
        return;
      const auto definition = llvm::find_if(
          nest_.definitions, [&](const Definition &each) { return each.name == variable; });
      const bool isDefined = definition != nest_.definitions.end();
      isRepeatable &=
          isDefined || (isa<ParmVarDecl>(variable) && !llvm::is_contained(changed_, variable));
      isUniform &= !isDefined || definition->isUniform;
    });
    return isRepeatable ? std::optional(isUniform) : std::nullopt;
  }

  /// Whether each of its uses is in a loop that counts with it.
  bool isOnlyACounter(const VarDecl &variable) const {
    return llvm::all_of(usesOf(variable, index_), [&](const Use &use) {
      return llvm::any_of(nest_.flow.loops, [&](const auto &entry) {
        const Loop &loop = entry.second;
        return loop.counter == &variable && isInside(*use.lvalue, *loop.statement) &&
               !isInside(*use.lvalue, *loop.start);
      });
    });
  }

  void declare(const DeclStmt &statement) {
    for (const Decl *declaration : statement.decls()) {
      const auto *variable = dyn_cast<VarDecl>(declaration);
      if (const auto *type = dyn_cast<TypedefNameDecl>(declaration))
        nest_.definitions.push_back({.name = type, .declaration = &statement, .isUniform = true});
      if (!variable)
        continue;
      const auto isUniform = variable->getInit() && !llvm::is_contained(changed_, variable)
                                 ? uniformityOf(*variable->getInit())
                                 : std::nullopt;
      const Value *value = variable->getInit() ? nest_.flow.valueOf(*variable->getInit()) : nullptr;
      // Nothing uses a part of an axis once the axes are written out.
      if (!isUniform && value && nest_.algebra.has(value->number, Meaning::Kind::Position) &&
          !variable->getInit()->HasSideEffects(index_.context()))
        continue;
      if (isUniform ||
          (isOnlyACounter(*variable) &&
           (!variable->getInit() || constantOf(variable->getInit(), index_.context()) ||
            uniformityOf(*variable->getInit()))))
        nest_.definitions.push_back(
            {.name = variable, .declaration = &statement, .isUniform = isUniform.value_or(false)});
      else
        nest_.body.push_back({&statement, variable});
    }
  }

  /// Takes `i = ...;` for the initialiser of `i`, and `pointer += ...;` for that of an argument.
  bool defines(const Stmt &statement) {
    const auto *assignment = dyn_cast<BinaryOperator>(&statement);
    const VarDecl *variable =
        assignment && assignment->isAssignmentOp() ? variableOf(assignment->getLHS()) : nullptr;
    if (!variable || llvm::count(changed_, variable) != 1 ||
        usesOf(*variable, index_).front().lvalue != assignment->getLHS())
      return false;
    const auto declared =
        llvm::find_if(nest_.body, [&](const Step &step) { return step.variable == variable; });
    const bool isFirstValue =
        declared != nest_.body.end() && assignment->getOpcode() == BO_Assign &&
        (!variable->getInit() || constantOf(variable->getInit(), index_.context()));
    const bool isOffset = isa<ParmVarDecl>(variable) && assignment->getOpcode() == BO_AddAssign &&
                          llvm::none_of(nest_.flow.touches, std::mem_fn(&Touch::isAtomic));
    const auto isUniform =
        isFirstValue || isOffset ? uniformityOf(*assignment->getRHS()) : std::nullopt;
    if (!isUniform)
      return false;
    nest_.definitions.push_back(
        {.name = variable, .assignment = assignment, .isUniform = *isUniform});
    if (isFirstValue)
      nest_.body.erase(declared);
    return true;
  }

  bool lift(const Stmt &statement) {
    const Loop *loop = nest_.loopOf({&statement});
    if (!loop || !loop->counter || jumpOutOf(loop->body) || hasJumped_ || !nest_.head.empty() ||
        llvm::any_of(nest_.body, [](const Step &step) {
          return step.variable || !variablesChangedBy(step.statement).empty();
        }))
      return false;
    const auto lifted = settings_.liftedLoops.find(loop->statement);
    if (lifted == settings_.liftedLoops.end()) {
      hasLearnt_ = hasLearnt_ || liftStrideLoop(*loop) || liftOuterLoop(*loop);
      return false;
    }
    nest_.hasLiftedLoop = true;
    nest_.head = std::exchange(nest_.body, {});
    llvm::erase_if(nest_.definitions,
                   [&](const Definition &each) { return each.name == loop->counter; });
    nest_.definitions.push_back({.name = loop->counter, .lifted = lifted->second});
    flatten(loop->body);
    return true;
  }

  bool liftStrideLoop(const Loop &loop) {
    const auto axis = llvm::find_if(
        axes_, [&](const Axis &each) { return loop.begin == Polynomial::of(each.symbol); });
    if (!options_.liftsStrideLoops || axis == axes_.end() || !nest_.body.empty() ||
        !nest_.algebra.isOnHost(loop.end) || !llvm::is_contained(strides_[axis->symbol], loop.step))
      return false;
    const Axis &guarded = nest_.axes[axis - axes_.begin()];
    bool usesThread = guarded.upper != axis->upper || !guarded.lower.empty() || nest_.triangle;
    forEach<Expr>(loop.body, [&](const Expr &part) {
      const Value *value = nest_.flow.valueOf(part);
      usesThread |= value && nest_.algebra.dependsOn(value->number, axis->symbol);
    });
    if (usesThread)
      return false;
    nonNegative_.push_back(loop.step - 1);
    axis->upper = {loop.end};
    strides_.erase(axis->symbol);
    settings_.liftedLoops[loop.statement] = loop.begin;
    return true;
  }

  bool liftOuterLoop(const Loop &loop) {
    if (!options_.liftsOuterLoop || axes_.size() != 1 || !loop.isPlain() || loop.comparesUnsigned ||
        llvm::none_of(statementsOf(loop.body),
                      [](const Stmt *each) { return isa<ForStmt>(bare(each)); }))
      return false;
    const Polynomial thread = Polynomial::of(axes_.front().symbol);
    const auto firstFromThread = (loop.begin - thread).number();
    const auto endFromThread = (loop.end - thread).number();
    const bool isFirstUniform = nest_.algebra.isOnHost(loop.begin);
    const bool isEndUniform = nest_.algebra.isOnHost(loop.end);
    if (!(isFirstUniform && (isEndUniform || endFromThread)) &&
        !(firstFromThread >= 0 && isEndUniform))
      return false;
    settings_.liftedLoops[loop.statement] = addAxis("inner", {});
    if (isFirstUniform) {
      axes_.back().lower = {loop.begin};
      nonNegative_.push_back(loop.begin);
    }
    if (isEndUniform)
      axes_.back().upper = {loop.end};
    if (!isFirstUniform)
      triangle_ = {1, 0, *firstFromThread};
    if (!isEndUniform)
      triangle_ = {0, 1, 1 - *endFromThread};
    return true;
  }

  bool splitFlatAxis() {
    if (!options_.splitsFlatAxis || settings_.division || axes_.size() >= kMaxAxes ||
        nest_.triangle)
      return false;
    for (const auto &[node, numerator, divisor] : nest_.flow.divisions) {
      const auto axis = llvm::find_if(
          axes_, [&](const Axis &each) { return numerator == Polynomial::of(each.symbol); });
      if (axis == axes_.end() || !axis->lower.empty() || !nest_.algebra.isOnHost(divisor))
        continue;
      nest_.splitAt = axis - axes_.begin();
      flat_ = *axis;
      axes_.erase(axis);
      const Polynomial remainder = addAxis("column", {divisor});
      const Polynomial quotient = addAxis("row", {});
      std::rotate(axes_.begin() + nest_.splitAt, axes_.end() - 2, axes_.end());
      const Polynomial flat = quotient * divisor + remainder;
      settings_.division = {flat, divisor, quotient, remainder};
      for (auto &values : settings_.builtins)
        for (Value &value : values)
          value.number = nest_.algebra.substitute(value.number, flat_->symbol, flat);
      for (auto &[loop, counter] : settings_.liftedLoops)
        counter = nest_.algebra.substitute(counter, flat_->symbol, flat);
      return true;
    }
    return false;
  }

  void nameAxes() {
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
        if (each->lifted
                ? each->lifted == position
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
      if (axis.variable && !index_.context().hasSameUnqualifiedType(axis.variable->getType(),
                                                                    index_.context().IntTy))
        meaning.type = Meaning::Type::Other;
    }
  }

  const FunctionDecl &kernel_;
  const UnitIndex &index_;
  Names &names_;
  const NestOptions &options_;
  const std::vector<const VarDecl *> changed_;
  Nest nest_;
  FlowSettings settings_;
  int symbols_ = 0;
  // What is known before the guards are read.
  std::vector<Axis> axes_;
  /// The ways to write how many threads there are along each axis.
  std::map<Symbol, std::vector<Polynomial>> strides_;
  std::vector<Definition> stepped_;
  std::optional<Axis> flat_;
  std::optional<Triangle> triangle_;
  Strings conditions_;
  std::vector<Polynomial> nonNegative_;
  // The state of one reading.
  std::set<const Stmt *> guards_;
  bool hasJumped_ = false;
  bool hasLearnt_ = false;
};

} // namespace

const Loop *Nest::loopOf(const Step &step) const {
  const auto found = flow.loops.find(bare(step.statement));
  return found == flow.loops.end() ? nullptr : &found->second;
}

std::vector<const Touch *> Nest::touchesIn(llvm::ArrayRef<Step> steps) const {
  llvm::DenseSet<const Stmt *> nodes;
  for (const Step &step : steps)
    forEach<Expr>(step.variable ? step.variable->getInit() : step.statement,
                  [&](const Expr &node) { nodes.insert(&node); });
  std::vector<const Touch *> inside;
  for (const Touch &touch : flow.touches)
    if (nodes.contains(touch.node))
      inside.push_back(&touch);
  return inside;
}

const Stmt *jumpOutOf(const Stmt *code) {
  const Stmt *found = nullptr;
  forEach<ReturnStmt>(code, [&](const ReturnStmt &exit) { found = &exit; });
  walk(code, [&](const Stmt &statement) {
    found = isa<BreakStmt, ContinueStmt>(statement) ? &statement : found;
    return !isa<ForStmt, WhileStmt, DoStmt>(statement);
  });
  return found;
}

Nest recoverNest(const FunctionDecl &kernel, const UnitIndex &index, Names &names,
                 const NestOptions &options) {
  return NestReader(kernel, index, names, options).run();
}

} // namespace cuperf::grid
