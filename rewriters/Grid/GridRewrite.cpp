#include "rewriters/Grid/GridRewrite.h"

#include "Kernel/Facts/Uses.h"

using namespace clang;

namespace cuperf::grid {
namespace {

/// Indexes up to this leave room in an int for a tile's overhang.
constexpr std::string_view kLargestIndex = "(1 << 30)";
constexpr size_t kGridAxes = 3;

} // namespace

GridRewrite::GridRewrite(RewriteContext &context, Attempt &attempt, const NestOptions &options)
    : context(context), attempt(attempt), names(attempt.editor, context.source, context.kernel),
      nest(recoverNest(context.kernel, context.index, names, options)),
      writer(nest, context, attempt.editor, names), options_(options) {}

void GridRewrite::begin() {
  dispatch_.emplace(context, attempt, names, options_.steps);
  requireEveryThreadToCount();
  for (const auto &[parameter, value] : options_.fixedParameters)
    dispatch_->specialise(*parameter, value);
  for (const std::string &condition : nest.conditions)
    require(condition);
  computeEnds();
  for (const char *size : {"grid", "block"})
    for (const char *axis : {".x", ".y", ".z"})
      least_[nest.algebra.leaf(names(size) + axis, {})] = 0;
  for (const Polynomial &value : nest.nonNegative)
    require(value);
  requireIndependence();
}

void GridRewrite::requireEveryThreadToCount() {
  for (const KernelModel &model : context.models)
    for (size_t axis = 0; axis < 3; ++axis)
      for (const bool ofBlock : {true, false}) {
        const HostValue &size = (ofBlock ? model.launch.call.block : model.launch.call.grid)[axis];
        const std::string single =
            concat(names(ofBlock ? "block" : "grid"), ".", "xyz"[axis], " == 1");
        if (!size.isExact() || size.value <= 1 || !llvm::is_contained(nest.conditions, single))
          continue;
        const std::string index = concat(ofBlock ? "threadIdx." : "blockIdx.", "xyz"[axis]);
        const Remark race{
            model.launch.call.where,
            concat("the kernel ignores ", index, ", so its threads repeat one another's work")};
        if (llvm::any_of(nest.flow.touches, std::mem_fn(&Touch::isAtomic)))
          throw Refusal(race);
        attempt.assume(
            concat("threads that differ only in ", index, " are meant to do their work once"),
            race);
        llvm::erase(nest.conditions, single);
      }
}

Polynomial GridRewrite::hostVariable(const std::string &wanted, const Strings &values,
                                     bool isUpper) {
  const std::string name = attempt.editor.freshName(wanted, context.kernel);
  std::string code =
      concat(values.size() == 1 ? "const " : "", "long long ", name, " = ", values.front(), ";");
  for (const std::string &value : llvm::drop_begin(values))
    code += concat("\nif (", name, isUpper ? " > " : " < ", value, ") ", name, " = ", value, ";");
  dispatch_->compute(code);
  dispatch_->offer("int", name);
  const Symbol symbol =
      nest.algebra.leaf(name, {Meaning::Kind::Uniform, name, Meaning::Type::Wide});
  least_[symbol] = isUpper ? 1 : 0;
  return Polynomial::of(symbol);
}

void GridRewrite::computeEnds() {
  const Algebra &algebra = nest.algebra;
  const auto printed = [&](const std::vector<Polynomial> &values, Strings texts = {}) {
    for (const Polynomial &value : values)
      if (const std::string text = algebra.print(value, true); !llvm::is_contained(texts, text))
        texts.push_back(text);
    return texts;
  };
  // A triangle trims the axes, so that each of their values has a thread that works. What runs
  // ahead of a lifted loop needs the first axis whole.
  const std::optional<Triangle> &triangle = nest.triangle;
  const auto trims = [&](size_t axis) { return axis != 0 || nest.head.empty(); };
  std::vector<size_t> order(llvm::seq(nest.axes.size()).begin(), llvm::seq(nest.axes.size()).end());
  llvm::stable_sort(order,
                    [&](size_t a, size_t b) { return triangle && b == triangle->high && a != b; });
  for (const size_t position : order) {
    Axis &axis = nest.axes[position];
    if (triangle && position == triangle->high && trims(position))
      axis.lower.push_back(nest.axes[triangle->low].begin + triangle->gap);
    int64_t least = 0;
    std::vector<Polynomial> others;
    for (const Polynomial &value : axis.lower)
      if (value.number())
        least = std::max(least, *value.number());
      else
        others.push_back(value);
    axis.begin = others.empty()
                     ? least
                     : hostVariable(axis.name + "Begin", printed(others, {concat(least)}), false);
  }
  Polynomial total;
  if (nest.flat)
    total = hostVariable("threadEnd", printed(nest.flat->upper), true);
  for (const size_t position : llvm::reverse(order)) {
    Axis &axis = nest.axes[position];
    if (triangle && position == triangle->low && trims(position))
      axis.upper.push_back(nest.axes[triangle->high].end - triangle->gap);
    Strings first;
    if (nest.flat && position + 1 == nest.splitAt + nest.digits) {
      const Polynomial divisor = radixOf(nest.digitAxes().drop_back());
      first = {concat(algebra.print(divisor, true), " > 0 ? (",
                      algebra.print(total + divisor - 1, true), ") / ",
                      asOperand(algebra.print(divisor, true)), " : 0")};
    }
    axis.end = hostVariable(axis.name + "End", printed(axis.upper, first), true);
    for (const Polynomial &bound : axis.presumed)
      if (!llvm::is_contained(axis.upper, bound))
        require(bound - axis.end);
  }
  if (nest.flat) {
    require(concat(algebra.print(total), " <= ", kLargestIndex));
    require(total - nest.digitAxes().back().end * radixOf(nest.digitAxes().drop_back()));
  }
  if (triangle && !trims(triangle->low))
    require(nest.axes[triangle->high].end - triangle->gap - nest.axes[triangle->low].end);
  if (triangle && !trims(triangle->high))
    require(nest.axes[triangle->high].begin - triangle->gap - nest.axes[triangle->low].begin);
}

std::string GridRewrite::testOf(const Polynomial &nonNegative, const Stmt *origin,
                                std::string_view reason) {
  Algebra &algebra = nest.algebra;
  if (algebra.valueOf(nonNegative).value_or(0) < 0) {
    if (origin)
      context.refuse(*origin, reason);
    mismatch("the conditions for the faster kernel would never hold");
  }
  for (const Axis &axis : nest.axes)
    for (const Polynomial &upper : axis.upper)
      if ((nonNegative - upper + axis.size()).number() >= 0 ||
          (nonNegative - upper + axis.end).number() >= 0)
        return {};
  // It holds already if it does at the symbols' least values, and grows with each.
  Polynomial slack = nonNegative;
  bool isBounded = true;
  for (const Symbol symbol : nonNegative.symbols()) {
    const bool isPositive = algebra[symbol].value > 0;
    if (algebra[symbol].isUnsigned)
      least_.try_emplace(symbol, 0);
    isBounded &= isPositive || least_.contains(symbol);
    slack = algebra.substitute(slack, symbol,
                               Polynomial::of(symbol) + (isPositive                ? 1
                                                         : least_.contains(symbol) ? least_[symbol]
                                                                                   : 0));
  }
  if (isBounded && slack == slack.positivePart())
    return {};
  const Polynomial high = nonNegative.positivePart();
  const Polynomial low = high - nonNegative;
  const bool isStrict = low.constantTerm() == 1;
  return concat(algebra.print(low - isStrict, true),
                isStrict ? " < " : " <= ", algebra.print(high, true));
}

void GridRewrite::require(const Polynomial &nonNegative, const Stmt *origin,
                          std::string_view reason) {
  const std::string test = testOf(nonNegative, origin, reason);
  if (test.empty())
    return;
  require(test);
  if (const auto symbol = (nonNegative - nonNegative.constantTerm()).symbol();
      symbol && nonNegative.constantTerm() <= 0)
    least_[*symbol] = -nonNegative.constantTerm();
}

void GridRewrite::prefer(const Polynomial &nonNegative, const Stmt *origin,
                         std::string_view reason) {
  if (const std::string test = testOf(nonNegative, origin, reason); !test.empty())
    dispatch_->prefer(test);
}

void GridRewrite::requireTrips(const Loop &loop, int least, int gainful) {
  constexpr std::string_view kTooShort = "the loop is too short to gain";
  require(loop.begin, loop.statement, "the loop starts below zero");
  require(loop.end - loop.begin - least, loop.statement, kTooShort);
  prefer(loop.end - loop.begin - gainful, loop.statement, kTooShort);
  if (nest.algebra.valueOf(loop.end).value_or(INT_MAX) > (1 << 30))
    require(concat(nest.algebra.print(loop.end, true), " <= ", kLargestIndex));
}

Strings GridRewrite::alignmentOf(const Touch &touch, Symbol along, int width) {
  Algebra &algebra = nest.algebra;
  const Buffer &buffer = nest.flow.buffers[touch.buffer];
  std::vector<std::pair<Symbol, Polynomial>> begins;
  begins.reserve(nest.axes.size());
  for (const Axis &axis : nest.axes)
    begins.emplace_back(axis.symbol, axis.begin);
  for (const Stmt *loop : touch.loops)
    begins.emplace_back(nest.flow.loops.at(loop).symbol, nest.flow.loops.at(loop).begin);
  Strings conditions;
  Polynomial first = touch.index;
  for (const auto &[symbol, begin] : begins) {
    const auto stride = algebra.strideOf(touch.index, symbol);
    if (!stride || !algebra.isOnHost(*stride) || !algebra.isOnHost(begin) ||
        (symbol != along && stride->number().value_or(0) % width != 0))
      return {};
    if (symbol != along && !stride->number())
      conditions.push_back(concat(asOperand(algebra.print(*stride, true)), " % ", width, " == 0"));
    first = algebra.substitute(first, symbol, begin);
  }
  const auto bytes = static_cast<uint64_t>(bytesOf(touch.buffer));
  if (!algebra.isOnHost(first) || !isa<ParmVarDecl>(buffer.variable) || buffer.hasRows ||
      !llvm::isPowerOf2_64(bytes) || first.number().value_or(0) % width != 0)
    return {};
  conditions.push_back(concat(
      "(size_t)",
      first == 0 ? buffer.name : concat("(", buffer.name, " + (", algebra.print(first, true), "))"),
      " % (", width, " * sizeof(*", buffer.name, ")) == 0"));
  return conditions;
}

HeldElement GridRewrite::hold(const Touch &touch, llvm::ArrayRef<Step> steps,
                              llvm::ArrayRef<const Loop *> running, Substitutions &substitutions) {
  const std::string quoted = context.quote(*touch.node);
  if (!nest.algebra.isKnown(touch.index) || nest.algebra.has(touch.index, Meaning::Kind::Counter))
    context.refuse(*touch.node, "the loop writes to ", quoted,
                   ", whose address changes as it runs");
  std::vector<const Touch *> uses = nest.touchesIn(steps);
  llvm::erase_if(uses, [&](const Touch *use) { return use->buffer != touch.buffer; });
  const Touch *certain = nullptr;
  for (const Touch *use : uses) {
    if (use->index != touch.index || use->isPart || isa<CallExpr>(use->node))
      context.refuse(*use->node, context.quote(*use->node), " may be the same memory as ", quoted);
    const bool runs = use->conditions.empty() && llvm::all_of(use->loops, [&](const Stmt *loop) {
                        return llvm::is_contained(running, &nest.flow.loops.at(loop));
                      });
    if (runs && (!certain || (use->loops.empty() && !certain->loops.empty())))
      certain = use;
  }
  if (!certain)
    context.refuse(*touch.node, "a thread may skip ", quoted,
                   ", whose address may then be invalid");
  HeldElement held{certain, nameFor(touch, "Value"),
                   writer.elementType(nest.flow.buffers[touch.buffer])};
  const std::string element = writer.text(*certain->node);
  writer.requireNoState(element, *certain->node);
  for (const Stmt *loop : certain->loops)
    forEach<DeclRefExpr>(certain->node, [&](const DeclRefExpr &name) {
      if (context.source.contains(loop->getSourceRange(), name.getDecl()->getLocation()))
        context.refuse(name, "the address of ", quoted, " is computed inside the loop");
    });
  held.startsUnset = uses.front() == certain && !certain->reads && certain->loops.empty();
  held.load = concat(held.type, " ", held.name, held.startsUnset ? "" : " = " + element, ";\n");
  held.store = concat(element, " = ", held.name, ";\n");
  for (const Touch *use : uses)
    substitutions[use->node] = held.name;
  return held;
}

std::string GridRewrite::gridOf(std::vector<Share> shares) {
  const size_t shared = shares.size();
  for (size_t axis = 0; axis < nest.axes.size(); ++axis)
    if (!nest.axes[axis].isOrdered &&
        llvm::none_of(shares, [&](const Share &share) { return share.axis == axis; }))
      shares.push_back({axis, 1});
  Strings sizes;
  for (const auto &[axis, perBlock] : shares) {
    const Polynomial size = nest.axes[axis].size();
    if (!sizes.empty())
      heightLimits_[axis] =
          std::min(heightLimits_.try_emplace(axis, perBlock).first->second, perBlock);
    sizes.push_back(perBlock == 1 ? nest.algebra.print(size)
                                  : concat(asOperand(nest.algebra.print(size + (perBlock - 1))),
                                           " / ", perBlock));
  }
  if (sizes.size() > kGridAxes) {
    if (shared > kGridAxes - 1)
      mismatch("the kernel has more than three thread indexes");
    sizes[kGridAxes - 1] = concat(asOperand(sizes[kGridAxes - 1]), " * ", asOperand(sizes.back()));
    sizes.pop_back();
    require(concat(sizes.back(), " <= ", ArchLimits::kMaxGridHeight));
  }
  return gridText(sizes);
}

Bindings GridRewrite::bindOthers(const std::vector<size_t> &shared) const {
  std::vector<size_t> others;
  for (size_t axis = 0; axis < nest.axes.size(); ++axis)
    if (!nest.axes[axis].isOrdered && !llvm::is_contained(shared, axis))
      others.push_back(axis);
  Bindings bindings;
  for (const size_t axis : others) {
    const size_t place = shared.size() + bindings.size();
    std::string value = firstOf(axis, "xyz"[std::min(place, kGridAxes - 1)], "");
    if (shared.size() + others.size() > kGridAxes && place >= kGridAxes - 1 && others.size() > 1)
      value += concat(place == kGridAxes ? " / " : " % ",
                      asOperand(nest.algebra.print(nest.axes[others.end()[-2]].size())));
    bindings.push_back(writer.bind(axis, value));
  }
  return bindings;
}

std::string GridRewrite::firstOf(size_t axis, char blockAxis, const std::string &perBlock) const {
  const Polynomial &begin = nest.axes[axis].begin;
  return concat(begin == 0 ? "" : nest.algebra.print(begin) + " + ", "blockIdx.", blockAxis,
                perBlock.empty() ? "" : " * " + perBlock);
}

std::string GridRewrite::isInside(const std::vector<size_t> &axes) const {
  Strings tests;
  for (const size_t axis : axes)
    tests.push_back(concat(nest.axes[axis].name, " < ", endOf(axis)));
  if (const auto &triangle = nest.triangle) {
    // Sums only, as the axes may be unsigned.
    const auto plus = [&](size_t axis, int64_t gap) {
      return concat(nest.axes[axis].name, gap > 0 ? concat(" + ", gap) : "");
    };
    tests.push_back(
        concat(plus(triangle->high, -triangle->gap), " >= ", plus(triangle->low, triangle->gap)));
  }
  return join(tests, " && ");
}

size_t GridRewrite::contiguousAxis() const {
  for (const bool ofStores : {true, false})
    for (const Touch &touch : nest.flow.touches)
      for (size_t axis = 0; axis < nest.axes.size(); ++axis)
        if (touch.writes == ofStores && nest.hasUnitStride(touch, nest.axes[axis].symbol))
          return axis;
  return 0;
}

int64_t GridRewrite::bytesOf(size_t buffer) const {
  const Buffer &own = nest.flow.buffers[buffer];
  const ASTContext &ast = context.index.context();
  const auto *parameter = own.isMember ? nullptr : dyn_cast<ParmVarDecl>(own.variable);
  int64_t bytes = sizeOf(own.element, ast);
  for (const RewriteContext &instance : context.instantiations())
    if (const QualType type =
            parameter ? instance.kernel.getParamDecl(parameter->getFunctionScopeIndex())->getType()
                      : QualType();
        parameter && type->isPointerType())
      bytes = std::max(bytes, sizeOf(ast.getBaseElementType(type->getPointeeType()), ast));
  return bytes;
}

int64_t GridRewrite::bytesOf(const VarDecl &variable) const {
  int64_t bytes = 0;
  for (const RewriteContext &instance : context.instantiations())
    forEach<DeclStmt>(instance.kernel.getBody(), [&](const DeclStmt &statement) {
      for (const Decl *declaration : statement.decls())
        if (isa<VarDecl>(declaration) && declaration->getLocation() == variable.getLocation())
          bytes = std::max(bytes,
                           sizeOf(cast<VarDecl>(declaration)->getType(), context.index.context()));
    });
  return bytes;
}

std::string GridRewrite::nameFor(const Touch &touch, std::string_view suffix) {
  return attempt.editor.freshName(
      derivedName(nest.flow.buffers[touch.buffer].name + touch.member, suffix), context.kernel);
}

void GridRewrite::requireStorable(const Touch &touch) const {
  const QualType type = nest.flow.buffers[touch.buffer].element;
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  if (type->isPointerType() || (record && !context.source.isLibrary(*record) &&
                                (!record->isTrivial() || !record->hasSimpleCopyAssignment())))
    context.refuse(*touch.node, "the type of ", context.quote(*touch.node), " is not plain data");
}

void GridRewrite::requireOwnCounter(const Loop &loop) const {
  if (llvm::any_of(nest.body, [&](const Step &step) { return step.variable == loop.counter; }))
    context.refuse(*loop.statement,
                   "the counter is used outside the loop, where it would have another value");
}

void GridRewrite::requireRepeatableBody() const {
  if (const Stmt *change = nest.flow.changeOfParameter)
    context.refuse(*change, context.quote(*change), " is an argument that the kernel changes");
}

void GridRewrite::finish(NewKernel kernel, const std::vector<Variant> &variants,
                         std::string summary) {
  constexpr int kMostPerBlock = 16384;
  for (size_t axis = nest.axes.size(); axis-- > 0;) {

    const int perBlock = heightLimits_.try_emplace(axis, kMostPerBlock).first->second;
    const Axis &limited = nest.axes[axis];
    dispatch_->requireFirst(concat(nest.algebra.print(limited.begin), " < ", endOf(axis), " && ",
                                   endOf(axis), " <= ",
                                   perBlock == kMostPerBlock ? std::string(kLargestIndex)
                                   : perBlock == 1           ? "65535"
                                                             : concat("65535 * ", perBlock)));
  }
  kernel.body = writer.kernelBody(std::move(kernel.body));
  dispatch_->finish(kernel, variants);
  attempt.summary = std::move(summary);
}

std::string gridText(Strings sizes) {
  for (std::string &size : sizes)
    size = concat("unsigned(", size, ")");
  return concat("dim3(", join(sizes, ", "), ")");
}

void attemptOnGrid(RewriteContext &context, const std::optional<Location> &finding,
                   const NestOptions &options, llvm::function_ref<void(GridRewrite &)> rewrite) {
  const Location &kernel = context.models.front().where;
  context.attempt(kernel, finding.value_or(kernel), [&](Attempt &attempt) {
    try {
      GridRewrite grid(context, attempt, options);
      rewrite(grid);
    } catch (const Refusal &refusal) {
      if (finding)
        throw;
      throw Mismatch(refusal.reason);
    }
  });
}

std::optional<Location> findingIn(const RewriteContext &context, bool (*isOfKind)(const Access &)) {
  const Access *worst = nullptr;
  for (const KernelModel &model : context.models)
    for (const Access &access : model.accesses)
      if (mayBeGridKernel(model) && isOfKind(access) && (!worst || access.waste() > worst->waste()))
        worst = &access;
  return worst ? std::optional(worst->where) : std::nullopt;
}

std::optional<Location> findingIn(const RewriteContext &context, KernelShape shape) {
  const KernelModel &model = context.models.front();
  return model.shape == shape && mayBeGridKernel(model) ? std::optional(model.where) : std::nullopt;
}

bool mayBeGridKernel(const KernelModel &model) {
  return model.sharedArrays.empty() && model.launch.isSeen() &&
         llvm::none_of(model.accesses,
                       [](const Access &access) { return access.space == Space::Shared; });
}

bool loopsOverMemory(const KernelModel &model) {
  return mayBeGridKernel(model) && llvm::any_of(model.accesses, [](const Access &access) {
           return access.space == Space::Global && access.kind == AccessKind::Load &&
                  access.isInLoop;
         });
}

std::optional<int64_t> threadsOf(const KernelModel &model) {
  int64_t threads = volumeOf(model.launch.block);
  for (const HostValue &blocks : model.launch.call.grid)
    if (blocks.certainty == Certainty::Unknown ||
        __builtin_mul_overflow(threads, blocks.value, &threads))
      return std::nullopt;
  return threads;
}

} // namespace cuperf::grid
