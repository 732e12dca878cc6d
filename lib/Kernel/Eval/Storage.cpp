#include "Kernel/Eval/Interpreter.h"

#include <clang/AST/Attr.h>
#include <clang/AST/RecordLayout.h>

using namespace clang;

namespace cuperf {
namespace {

using Fill = Contents::Fill;

constexpr int kWidestAccess = 16;
/// Objects with more scalars than this are copied as a whole or not followed.
constexpr int64_t kMaxScalars = 96;
constexpr const char *kLoaded = "it is loaded from memory, and differs between threads";

/// Visits the scalars of a type with their offsets; false if there are too many.
bool forEachScalar(QualType type, int64_t offset, int64_t &budget, const ASTContext &context,
                   llvm::function_ref<void(int64_t, QualType)> visit) {
  if (const ConstantArrayType *array = context.getAsConstantArrayType(type)) {
    const int64_t size = sizeOf(array->getElementType(), context);
    for (int64_t i = 0; i < array->getSExtSize(); ++i)
      if (!forEachScalar(array->getElementType(), offset + i * size, --budget, context, visit))
        return false;
  } else if (const CXXRecordDecl *record = type->getAsCXXRecordDecl()) {
    if (!sizeOf(type, context))
      return false;
    const ASTRecordLayout &layout = context.getASTRecordLayout(record);
    for (const CXXBaseSpecifier &base : record->bases())
      if (base.isVirtual() ||
          !forEachScalar(
              base.getType(),
              offset +
                  layout.getBaseClassOffset(base.getType()->getAsCXXRecordDecl()).getQuantity(),
              budget, context, visit))
        return false;
    for (const FieldDecl *field : record->fields()) {
      if (!field->isBitField() &&
          !forEachScalar(field->getType(),
                         offset + layout.getFieldOffset(field->getFieldIndex()) / 8, --budget,
                         context, visit))
        return false;
      if (record->isUnion())
        break;
    }
  } else if (budget >= 0) {
    visit(offset, type);
  }
  return budget >= 0;
}

/// The alignment of the outermost struct that the lvalue is a member of.
int knownAlignment(const Expr &site, const ASTContext &context) {
  QualType type = site.getType();
  for (const auto *member = dyn_cast<MemberExpr>(site.IgnoreParenImpCasts()); member;) {
    type = member->isArrow() ? member->getBase()->getType()->getPointeeType()
                             : member->getBase()->getType();
    member = member->isArrow() ? nullptr
                               : dyn_cast<MemberExpr>(member->getBase()->IgnoreParenImpCasts());
  }
  return sizeOf(type, context) ? static_cast<int>(context.getTypeAlignInChars(type).getQuantity())
                               : 1;
}

/// The variable or member that the lvalue names.
const ValueDecl *namedBy(const Expr &site) {
  if (const auto *member = dyn_cast<MemberExpr>(site.IgnoreParens()))
    return member->getMemberDecl();
  return variableOf(&site);
}

/// A kernel's parameter is read in place at a run-time index, but copied if it is written so or a
/// loop walks it.
bool goesToLocalMemory(const VarDecl &aggregate, AccessKind kind, uint16_t indexOrigins) {
  if (isa<ParmVarDecl>(aggregate))
    return (kind != AccessKind::Load || (indexOrigins & FromLoop)) &&
           !aggregate.hasAttr<CUDAGridConstantAttr>();
  return aggregate.isLocalVarDecl() && aggregate.hasLocalStorage() &&
         !aggregate.getType().isConstant(aggregate.getASTContext());
}

bool holdsAddress(QualType type) { return type->isPointerType() || type->isReferenceType(); }

} // namespace

LaneValue Interpreter::newObject(const ValueDecl *declaration) {
  return LaneValue::pointerTo(memory_.add({.declaration = declaration, .owners = path_.active}));
}

LaneValue Interpreter::addressOf(const ValueDecl &declaration) {
  if (const auto local = frame().addresses.find(&declaration); local != frame().addresses.end())
    return local->second;
  if (const auto *binding = dyn_cast<BindingDecl>(&declaration))
    return evaluate(binding->getBinding());
  if (const auto known = globals_.find(declaration.getCanonicalDecl()); known != globals_.end())
    return known->second;
  if (const auto *variable = dyn_cast<VarDecl>(&declaration))
    return addressOfGlobal(*variable);
  if (const auto *function = dyn_cast<FunctionDecl>(&declaration))
    return globals_[function->getCanonicalDecl()] =
               LaneValue::pointerTo(memory_.add({.functions = {function}}));
  return anyValue(context_.VoidPtrTy, true);
}

LaneValue Interpreter::addressOfGlobal(const VarDecl &variable) {
  const VarDecl *definition = &variable;
  const Expr *initializer =
      isa<ParmVarDecl>(variable) ? nullptr : variable.getAnyInitializer(definition);
  Object object{.space = spaceOf(variable), .declaration = &variable};
  object.contents = {{}, Fill::Uniform, ++generation_, FromLaunch};
  if (object.space == Space::Shared)
    trace_.arrays.insert(&variable);
  const bool runsInitializer = !object.space && describeGlobal(variable, object) && initializer;
  object.isGlobal = !runsInitializer;
  LaneValue address = LaneValue::pointerTo(memory_.add(std::move(object)));
  globals_[variable.getCanonicalDecl()] = address;
  if (!runsInitializer)
    return address;
  // It was initialised before any branch, and whatever this run has spent.
  const Path before = std::exchange(path_, Path{path_.live, path_.live, 0});
  frames_.emplace_back().isLibrary = true;
  if (variable.getType()->isReferenceType())
    address = globals_[variable.getCanonicalDecl()] = LaneValue(evaluate(initializer));
  else
    initialize(address, definition->getType(), initializer);
  frames_.pop_back();
  path_ = before;
  return address;
}

LaneValue Interpreter::addressOfField(const LaneValue &record, const FieldDecl &field) {
  if (field.getParent()->isInvalidDecl() || field.getParent()->isDependentType())
    return unknown("the code has an error");
  if (field.isBitField() && !memory_[record.base].space) {
    LaneValue standIn = newObject();
    forget(standIn.base, laneCount(path_.live) == 1);
    return standIn;
  }
  return record + static_cast<int64_t>(context_.getFieldOffset(&field) / 8);
}

LaneValue Interpreter::addressOfBase(LaneValue derived, const CastExpr &cast) {
  const bool downward = cast.getCastKind() == CK_BaseToDerived;
  const QualType type = downward ? cast.getType() : cast.getSubExpr()->getType();
  const CXXRecordDecl *record =
      type->isPointerType() ? type->getPointeeCXXRecordDecl() : type->getAsCXXRecordDecl();
  for (const CXXBaseSpecifier *step : cast.path()) {
    const CXXRecordDecl *base = step->getType()->getAsCXXRecordDecl();
    if (!record || record->isInvalidDecl() || step->isVirtual())
      return anyValue(context_.VoidPtrTy, derived.isUniform(path_.active));
    const int64_t offset =
        context_.getASTRecordLayout(record).getBaseClassOffset(base).getQuantity();
    derived = derived + (downward ? -offset : offset);
    record = base;
  }
  return derived;
}

LaneValue Interpreter::anyValue(QualType type, bool uniform, uint64_t key) {
  key = key ? key : mixHash(++generation_, 0);
  if (isAggregate(type)) {
    LaneValue temporary = newObject();
    forget(temporary.base, uniform);
    return temporary;
  }
  LaneValue value;
  if (holdsAddress(type)) {
    ObjectId &object = outsideObjects_[key];
    if (!object) {
      Object target = outsideObject();
      target.isRestricted = type.isRestrictQualified();
      target.contents = {{}, Fill::Uniform, ++generation_, FromLaunch};
      target.isGlobal = true;
      object = memory_.add(std::move(target));
    }
    value.base = object;
  } else if (uniform && type->isBooleanType()) {
    value = LaneValue::ofSymbol(symbols_.intern(key, {Symbol::Kind::Derived, "", 1, 0, 1}));
  } else if (uniform) {
    value = LaneValue::ofSymbol(
        symbols_.intern(key, {.min = type->isUnsignedIntegerType() ? 0 : -Symbol::kInfinity}));
  }
  value.origins = FromLaunch;
  return uniform ? value : value.dependOn(unknown("it comes from code that is not modelled"));
}

void Interpreter::forget(ObjectId object, bool uniform) {
  if (memory_[object].space || !memory_[object].functions.empty())
    return;
  const Contents old =
      std::exchange(memory_.modify(object),
                    {{}, uniform ? Fill::Uniform : Fill::Unknown, ++generation_, FromMemory});
  for (const auto &[offset, cell] : old.cells)
    if (cell.value.base && !memory_[cell.value.base].contents.cells.empty())
      forget(cell.value.base, uniform);
}

void Interpreter::forgetPart(const LaneValue &address, QualType type) {
  const bool uniform = laneCount(path_.live) == 1;
  const auto offset = address.asInteger(path_.active);
  const int64_t size = sizeOf(type, context_);
  if (memory_[address.base].space || !offset || size == 0)
    return forget(address.base, uniform);
  Contents &contents = memory_.modify(address.base);
  contents.cells.erase(contents.cells.lower_bound(*offset),
                       contents.cells.lower_bound(*offset + size));
  contents.fill = uniform ? Fill::Uniform : Fill::Unknown;
  contents.generation = ++generation_;
  contents.origins |= FromMemory;
}

LaneValue Interpreter::readCell(ObjectId object, int64_t offset, QualType type) {
  const Contents &contents = memory_[object].contents;
  const int64_t bytes = sizeOf(type, context_);
  if (const auto cell = contents.cells.find(offset);
      cell != contents.cells.end() && cell->second.bytes == bytes) {
    const LaneValue &value = cell->second.value;
    const bool punned = value.real ? !type->isRealFloatingType()
                                   : type->isRealFloatingType() && value.isConcrete(path_.active);
    return punned ? arithmetic().opaque({&value}, "its bits are reinterpreted") : value;
  }
  if (contents.overlapsCell(offset, bytes))
    return anyValue(type, laneCount(path_.live) == 1);
  if (contents.fill == Fill::Zero)
    return type->isRealFloatingType() ? LaneValue::ofReal(0) : 0;
  const bool uniform = contents.fill == Fill::Uniform || laneCount(path_.live) == 1;
  LaneValue value = anyValue(type, uniform, mixHash(mixHash(contents.generation, object), offset));
  value.origins |= contents.origins;
  return value;
}

LaneValue Interpreter::loadScalar(const LaneValue &address, QualType type) {
  const bool uniform = address.isUniform(path_.active);
  LaneValue value;
  if (memory_[address.base].space) {
    value = anyValue(type, uniform, mixHash(address.hash(path_.active), sizeOf(type, context_)));
    value.reason = uniform ? 0 : symbols_.note(kLoaded);
    value.origins = FromMemory;
  } else if (address.isConcrete(path_.active)) {
    // Each distinct offset in turn; nearly always there is one.
    for (Mask left = path_.active; left;) {
      const int64_t offset = address.constant[firstLane(left)];
      Mask lanes = uniform ? left : 0;
      forEachLane(left & ~lanes,
                  [&](int lane) { lanes |= address.constant[lane] == offset ? laneBit(lane) : 0; });
      const LaneValue cell = readCell(address.base, offset, type);
      value = left == path_.active ? cell
                                   : merge(Condition::holdsFor(lanes), path_.active, cell, value);
      left &= ~lanes;
    }
  } else {
    const Contents &contents = memory_[address.base].contents;
    // Some entry of a table of kernels.
    if (!contents.cells.empty() && llvm::all_of(contents.cells, [&](const auto &cell) {
          return !memory_[cell.second.value.base].functions.empty();
        })) {
      value = contents.cells.begin()->second.value;
      for (const auto &[offset, cell] : contents.cells)
        value = merge({kAllLanes, kAllLanes, kAllLanes, Doubt::Uniform}, path_.active, value,
                      cell.value);
      return value;
    }
    const bool cellsUniform = llvm::all_of(contents.cells, [&](const auto &cell) {
      return cell.second.value.isUniform(path_.active);
    });
    value = anyValue(type, laneCount(path_.live) == 1 ||
                               (uniform && cellsUniform && contents.fill != Fill::Unknown));
  }
  value.origins |= address.origins;
  trace_.indexesRead |= value.origins;
  return value;
}

LaneValue Interpreter::load(const LaneValue &address, QualType type, const Expr *site) {
  record(AccessKind::Load, address, type, site);
  if (isAggregate(type)) {
    LaneValue temporary = newObject();
    copy(temporary, address, type);
    return temporary;
  }
  LaneValue value = loadScalar(address, type);
  if (const ValueDecl *variable =
          counting_ && site && type->isIntegerType() ? namedBy(*site) : nullptr)
    if (const std::optional<int64_t> size = pin(*variable, address, value)) {
      value = *size;
      value.origins = FromLaunch;
      storeScalar(address, value, type);
    }

  if (site && value.terms.size() == 1 && value.constant.isZero() && !frame().isLibrary &&
      symbols_.nameOf(value.terms[0].monomial).empty() &&
      value.terms[0].coefficient[firstLane(path_.active)] == 1 && type->isIntegerType())
    symbols_.suggestName(value.terms[0].monomial, index_.source().textOf(site->getSourceRange()));
  return value;
}

void Interpreter::storeScalar(const LaneValue &address, const LaneValue &value, QualType type) {
  const Object &object = memory_[address.base];
  if (object.space || !path_.active)
    return;
  const auto offset = address.asInteger(path_.active);
  const int bytes = static_cast<int>(std::max<int64_t>(1, sizeOf(type, context_)));
  // Arrays of floating-point data never feed an index, and following them would be slow.
  const bool isData = type->isRealFloatingType() && laneCount(path_.live) > 1 &&
                      object.declaration && object.declaration->getType()->isArrayType();
  if (!offset || isData || object.contents.cells.size() > kMaxScalars) {
    const uint16_t origins = object.contents.origins | value.origins | address.origins;
    if (object.contents.fill != Fill::Unknown || !object.contents.cells.empty() ||
        origins != object.contents.origins)
      memory_.modify(address.base) = {{}, Fill::Unknown, ++generation_, origins};
    return;
  }
  const Mask owners = object.owners & path_.live;
  const bool keepsOthers = (owners & ~path_.active) && (object.contents.fill != Fill::Undefined ||
                                                        object.contents.cells.contains(*offset));
  LaneValue next = keepsOthers ? merge(Condition::holdsFor(path_.active), owners, value,
                                       readCell(address.base, *offset, type))
                               : value;
  if (path_.threadCondition && next.origins)
    next.origins |= FromThreadCondition;
  memory_.modify(address.base).put(*offset, {std::move(next), bytes});
}

void Interpreter::store(const LaneValue &address, const LaneValue &value, QualType type,
                        const Expr *site) {
  record(AccessKind::Store, address, type, site);
  if (isAggregate(type))
    copy(address, value, type);
  else
    storeScalar(address, value, type);
}

void Interpreter::copy(const LaneValue &to, const LaneValue &from, QualType type) {
  if (memory_[to.base].space)
    return;
  const bool isFresh = memory_[to.base].contents.fill == Fill::Undefined &&
                       memory_[to.base].contents.cells.empty() && to.asInteger(path_.active) == 0;
  int64_t budget = kMaxScalars;
  if (forEachScalar(type, 0, budget, context_, [](int64_t, QualType) {})) {
    steps_ += kMaxScalars - budget;
    budget = kMaxScalars;
    forEachScalar(type, 0, budget, context_, [&](int64_t offset, QualType scalar) {
      storeScalar(to + offset, loadScalar(from + offset, scalar), scalar);
    });
  } else if (isFresh && !memory_[from.base].space && from.asInteger(path_.active) == 0) {
    memory_.modify(to.base) = Contents(memory_[from.base].contents);
  } else {
    const bool uniform = laneCount(path_.live) == 1 ||
                         (isFresh && memory_[from.base].space && from.isUniform(path_.active));
    memory_.modify(to.base) = {
        {}, uniform ? Fill::Uniform : Fill::Unknown, ++generation_, FromMemory};
  }
}

void Interpreter::record(AccessKind kind, const LaneValue &address, QualType type,
                         const Expr *site) {
  if (!site || !path_.active)
    return;
  const Object &object = memory_[address.base];
  // A thread's own array leaves the registers when the compiler cannot know the index.
  const auto *variable = dyn_cast_or_null<VarDecl>(object.declaration);
  const bool isLocalMemory = !object.space && address.origins && variable &&
                             isAggregate(variable->getType()) &&
                             goesToLocalMemory(*variable, kind, address.origins);
  const int64_t size = sizeOf(type, context_);
  if ((!object.space && (!isLocalMemory || sizeOf(variable->getType(), context_) <= size)) ||
      size == 0 || !userSite(site))
    return;
  if (const CXXRecordDecl *record = type->getAsCXXRecordDecl(); record && record->isEmpty())
    return;
  // A struct moves in pieces as wide as its alignment allows.
  constexpr int64_t kMaxPieces = 16;
  const int64_t aligned =
      isAggregate(type) ? context_.getTypeAlignInChars(type).getQuantity() : size;
  const int bytes =
      static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>({aligned, size, kWidestAccess})));
  Trace::MemoryEvent event{userSite(site),
                           kind,
                           object.space.value_or(Space::Local),
                           address,
                           path_.active,
                           bytes,
                           knownAlignment(*site, context_),
                           type->isIntegerType(),
                           path_.weight,
                           path_.doubt == Doubt::Data,
                           path_.region,
                           loops_.empty() ? -1 : loops_.back().first,
                           loops_.empty() ? 0 : loops_.back().second,
                           trace_.phase};
  if (isOverBudget())
    event.address.dependOn(unknown("the kernel is past the model's budget"));
  for (int64_t piece = 0; piece < std::min(size / bytes, kMaxPieces); ++piece) {
    trace_.accesses.push_back(event);
    event.address = event.address + bytes;
    addWork(1);
  }
}

LaneValue Interpreter::merge(const Condition &condition, Mask lanes, const LaneValue &a,
                             const LaneValue &b) {
  const Arithmetic math(symbols_, lanes);
  const bool takesBoth = (lanes & condition.mayHold) && (lanes & condition.mayFail);
  if (a.base == b.base || !a.base || !b.base || !takesBoth)
    return math.select(condition, a, b);
  const Object &first = memory_[a.base];
  const Object &second = memory_[b.base];
  if (!first.functions.empty() && !second.functions.empty()) {
    Object either{.functions = first.functions};
    for (const FunctionDecl *function : second.functions)
      if (!llvm::is_contained(either.functions, function))
        either.functions.push_back(function);
    return LaneValue::pointerTo(memory_.add(std::move(either)));
  }
  // Buffers of one space are interchangeable; two variables are not.
  if (first.space && first.space == second.space)
    return math.select(condition, a, b);
  LaneValue either = anyValue(context_.VoidPtrTy, laneCount(path_.live) == 1);
  if (!first.space && !second.space && memory_[either.base].space) {
    either = newObject();
    forget(either.base, false);
  }
  return either;
}

Contents Interpreter::merge(const Condition &condition, Mask lanes, const Contents &a,
                            const Contents &b) {
  if (!(lanes & condition.mayHold) || !(lanes & condition.mayFail))
    return lanes & condition.mayHold ? a : b;
  Contents merged{
      {}, std::max(a.fill, b.fill), a.generation, static_cast<uint16_t>(a.origins | b.origins)};
  if (a.generation != b.generation)
    merged.generation = ++generation_;
  const auto valueIn = [&](const Contents &side, int64_t offset,
                           const Contents::Cell &other) -> LaneValue {
    if (const auto cell = side.cells.find(offset);
        cell != side.cells.end() && cell->second.bytes == other.bytes)
      return cell->second.value;
    if (side.fill == Fill::Undefined && !side.overlapsCell(offset, other.bytes))
      return other.value;
    if (side.fill == Fill::Zero && !other.value.real && !side.overlapsCell(offset, other.bytes))
      return 0;
    return anyValue(other.value.base ? context_.VoidPtrTy : context_.IntTy,
                    side.fill == Fill::Uniform || laneCount(path_.live) == 1);
  };
  steps_ += a.cells.size() + b.cells.size();
  for (const auto &[offset, cell] : a.cells)
    merged.put(offset, {merge(condition, lanes, cell.value, valueIn(b, offset, cell)), cell.bytes});
  for (const auto &[offset, cell] : b.cells)
    if (!a.cells.contains(offset))
      merged.put(offset,
                 {merge(condition, lanes, valueIn(a, offset, cell), cell.value), cell.bytes});
  return merged;
}

Interpreter::Values Interpreter::outsideArguments(const FunctionDecl &function,
                                                  const std::vector<ArgumentPart> &known) {
  Values arguments;
  for (const ParmVarDecl *parameter : function.parameters()) {
    const QualType type = parameter->getType();
    const bool indirect = type->isReferenceType() || isAggregate(type);
    const LaneValue holder = newObject(isDeviceCode_ && isAggregate(type) ? parameter : nullptr);
    memory_.modify(holder.base) = {{}, Fill::Uniform, ++generation_, FromLaunch};
    for (const ArgumentPart &part : known) {
      if (part.parameter != parameter->getFunctionScopeIndex() ||
          part.value.certainty == Certainty::Unknown)
        continue;
      LaneValue value =
          part.value.isExact()
              ? part.value.value
              : LaneValue::ofSymbol(symbols_.add({Symbol::Kind::Likely, "", part.value.value}));
      if (part.isPointer)
        value = anyValue(indirect ? context_.VoidPtrTy : type, true) + value;
      value.origins = FromLaunch;
      memory_.modify(holder.base).put(part.offset, {value, part.bytes});
    }
    arguments.push_back(indirect ? holder : load(holder, type));
    if (arguments.back().terms.size() == 1 && !type->isPointerType())
      symbols_.suggestName(arguments.back().terms[0].monomial, simpleName(*parameter));
  }
  for (const ArgumentPart &part : known)
    if (part.product.factor && part.parameter < arguments.size()) {
      LaneValue &value = arguments[part.parameter] = part.product.factor;
      for (const unsigned factor : part.product.parameters)
        value = arithmetic().apply(IntOp::Multiply, value, arguments.at(factor), {64, true});
    }
  return arguments;
}

} // namespace cuperf
