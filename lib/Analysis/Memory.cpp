#include "Analysis/Executor.h"
#include "Core/ScopedValue.h"
#include "IR/Build.h"
#include "IR/Query.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

bool isComposite(const Type &type) { return type->isRecord() || type->isArray(); }

} // namespace

bool Executor::Value::isSameAs(const Value &other) const {
  return value == other.value && buffers == other.buffers && closure == other.closure;
}

Executor::Value Executor::bufferOf(const Var &variable) {
  if (const auto bound = references_.find(variable); bound != references_.end())
    return bound->second;
  const bool isDynamic = variable->storage == Storage::DynamicShared;
  Value place{{},
              {algebra_.leaf(
                  {isDynamic ? nullptr : variable, "buffer"},
                  {.kind = Meaning::Kind::Buffer,
                   .type = pointerTo(variable->type),
                   .form = variable->type->isArray() ? ir::valueOf(variable) : addressOf(variable),
                   .variable = variable,
                   .operation = "variable"})}};
  place.form = variable;
  return place;
}

bool Executor::isOwn(Symbol buffer) const {
  const Meaning &meaning = algebra_[buffer];
  return meaning.operation == "temporary" ||
         (meaning.operation == "variable" &&
          (meaning.variable->isPrivate() || meaning.variable->storage >= Storage::Launch));
}

Executor::Value Executor::temporary(const Value &value, const Type &type) {
  const Symbol buffer = algebra_.fresh({.kind = Meaning::Kind::Buffer, .operation = "temporary"});
  Object &object = state_.objects[buffer];
  write(object, 0, type, value);
  object.origin = value.object ? value.object->origin : nullptr;
  return {{}, {buffer}};
}

Executor::Value Executor::placeOf(const Ref &node) {
  if (!node->isPlace())
    return temporary(evaluate(node), node->type);
  if (node->is(Kind::Variable))
    return bufferOf(node->variable);
  if (!node->is(Kind::Element) && !node->is(Kind::Member))
    return compute(node);
  const Ref &base = node->operand(0);
  const Ref &index = node->operand(1);
  const bool isPart = node->is(Kind::Member) || base->type->isArray();
  const Value whole = isPart ? placeOf(base) : evaluate(base);
  const Value count = index ? evaluate(index) : Value{{node->value}};
  Value place = moved(whole, count, index ? index->type : intType(), index ? node->type->bytes : 1);
  if (isPart && whole.form && !node->isHidden && count.value.number())
    place.form = index ? whole.form[constant(*count.value.number())]
                       : member(whole.form, node->name, node->type, node->value);
  return place;
}

void Executor::note(const Value &place, const Type &type, const Ref &node, bool reads,
                    bool writes) {
  if (isTrial_ || !node)
    return;
  MemoryAccess access{
      node,   site_ ? site_ : node, std::nullopt, place.value, place.needs, type, reads,
      writes, conditions_,          loops_};
  if (place.buffers.size() != 1)
    access.offset = algebra_.unknown(longType());
  if (place.buffers.empty())
    result_.accesses.push_back(access);
  for (const Symbol buffer : place.buffers)
    if (!isOwn(buffer)) {
      access.buffer = buffer;
      result_.accesses.push_back(access);
    }
}

Executor::Value Executor::argumentAt(const Value &origin, int64_t offset, const Type &type,
                                     const Ref &form) {
  const Var variable = algebra_[*origin.buffers.begin()].variable;
  offset += origin.value.constantTerm();
  const bool isWhole = offset == 0 && isSame(type, variable->type);
  const Ref named = isWhole                                                          ? Ref(variable)
                    : form && holderOf(form) == variable && isSame(form->type, type) ? form
                                                                                     : nullptr;
  const Algebra::Key key{variable, isWhole ? "0" : concat(offset, type->name)};
  const Symbol symbol = algebra_.leaf(
      key, {.kind = type->isPointer() ? Meaning::Kind::Buffer : Meaning::Kind::Uniform,
            .type = withConst(type, false),
            .variable = variable,
            .value = isWhole && variable->storage != Storage::Template ? variable->value
                                                                       : std::nullopt});
  if (Meaning &meaning = algebra_[symbol]; named && !meaning.form) {
    meaning.form = ir::valueOf(named);
    meaning.isOnHost =
        (variable->storage == Storage::Parameter || variable->storage == Storage::Launch) &&
        !type->isFloat();
  }
  return type->isPointer() ? Value{{}, {symbol}} : Value{{Polynomial::of(symbol)}};
}

Executor::Value Executor::read(const Object &object, int64_t offset, const Type &type,
                               const Ref &form) {
  Object part;
  bool overlaps = false;
  for (const auto &[at, cell] : object.cells) {
    if (at >= offset + type->bytes && at != offset)
      break;
    if (at == offset &&
        (cell.value.closure || (cell.type->isPointer() && type->isPointer()) ||
         isSame(cell.type, type)) &&
        !isComposite(cell.type))
      return cell.value;
    if (at == offset && cell.value.closure)
      return cell.value;
    if (at + cell.type->bytes <= offset)
      continue;
    const bool isInside = at >= offset && at + cell.type->bytes <= offset + type->bytes;
    if (isInside && isComposite(type)) {
      part.cells[at - offset] = cell;
    } else {
      overlaps = true;
      escape(cell.value);
    }
  }
  if (!isComposite(type))
    return overlaps || !object.origin ? unknown(type)
                                      : argumentAt(*object.origin, offset, type, form);
  if (object.origin && !overlaps)
    part.origin = std::make_shared<const Value>(
        Value{{object.origin->value + offset}, object.origin->buffers});
  Value whole = unknown(type);
  whole.object = std::make_shared<const Object>(std::move(part));
  return whole;
}

Executor::Value Executor::load(const Value &place, const Type &type, const Ref &node) {
  note(place, type, node, true, false);
  const auto buffer =
      place.buffers.size() == 1 ? std::optional(*place.buffers.begin()) : std::nullopt;
  const auto offset = algebra_.valueOf(place.value);
  if (buffer && isOwn(*buffer) && offset && !escaped_.contains(*buffer) && !type->isVolatile)
    return read(state_.objects[*buffer], *offset, type, place.form);
  for (const Symbol each : place.buffers)
    if (isOwn(each))
      for (const auto &[at, cell] : std::map(state_.objects[each].cells))
        escape(cell.value);
  const Var variable = buffer ? algebra_[*buffer].variable : nullptr;
  if (!buffer || isOwn(*buffer) || written_.contains(*buffer) || type->isVolatile ||
      !type->isArithmetic() || (variable && variable->isShared()))
    return unknown(type);
  trusted_.insert(*buffer);
  return function("load", type, {place});
}

void Executor::write(Object &object, int64_t offset, const Type &type, const Value &value) {
  std::vector<std::pair<int64_t, Cell>> covers;
  std::erase_if(object.cells, [&](const auto &entry) {
    const auto &[at, cell] = entry;
    const bool overlaps =
        at == offset || (at < offset + type->bytes && offset < at + cell.type->bytes);
    if (overlaps && (at < offset || at + cell.type->bytes > offset + type->bytes))
      covers.emplace_back(at, cell);
    return overlaps;
  });
  // What was partly overwritten must not be read from the origin again, and nor must a record's
  // gaps.
  if (!covers.empty() || (isComposite(type) && !value.closure))
    object.origin = nullptr;
  if (value.object)
    for (const auto &[at, cell] : value.object->cells)
      object.cells[offset + at] = cell;
  else if (!isComposite(type) || value.closure)
    object.cells[offset] = {type, value};
  for (const auto &[at, cell] : covers)
    escape(cell.value);
}

void Executor::markChanged(Symbol buffer) {
  if (const Var &variable = algebra_[buffer].variable)
    result_.changed.insert(variable);
  else if (const auto named = namedTemporaries_.find(buffer); named != namedTemporaries_.end())
    throw Refusal(named->second->where, "`", named->second->name,
                  "` refers to a temporary that changes");
}

void Executor::store(const Value &place, const Type &type, const Value &value, const Ref &node) {
  note(place, type, node, node->name != "=", true);
  for (const Symbol buffer : place.buffers)
    if (isOwn(buffer))
      markChanged(buffer);
  const auto offset = algebra_.valueOf(place.value);
  if (place.buffers.size() == 1 && isOwn(*place.buffers.begin()) && offset &&
      !escaped_.contains(*place.buffers.begin()))
    return write(state_.objects[*place.buffers.begin()], *offset, type, value);
  escape(value);
  for (const Symbol buffer : place.buffers)
    forget(buffer);
}

void Executor::forget(Symbol buffer) {
  if (!isOwn(buffer))
    return;
  markChanged(buffer);
  for (const auto &[offset, cell] : std::exchange(state_.objects[buffer], {}).cells)
    escape(cell.value);
}

void Executor::escape(const Value &value) {
  for (const Symbol buffer : value.buffers)
    if (isOwn(buffer) && escaped_.insert(buffer).second)
      for (const auto &[offset, cell] : std::map(state_.objects[buffer].cells))
        escape(cell.value);
  if (value.object)
    for (const auto &[offset, cell] : value.object->cells)
      escape(cell.value);
  if (value.closure)
    for (const Var &variable : freeVariablesOf(value.closure))
      if (variable->isReference || mayChange(value.closure, variable))
        escape(bufferOf(variable));
}

void Executor::give(const Value &value, const Type &type, const Ref &node, std::set<Symbol> &seen) {
  if (value.closure) {
    escape(value);
    const ScopedValue perhaps(conditions_, conditions_);
    conditions_.push_back({nullptr, true, unknown(boolType()).value});
    call(node, value.closure->parameters, value.closure->operand(0), node->operands.size() + 1);
    return;
  }
  const Type &content = innermost(type->isPointer() ? type->element : type);
  // A library may follow the pointers in a record, of which only some may be known.
  if (content->holdsPointer && !(node->effects & kTiedToThread))
    note(unknown(pointerTo(charType())), charType(), node, true, true);
  if (value.object)
    for (const auto &[offset, cell] : value.object->cells)
      give(cell.value, cell.type, node, seen);
  if (!type->isPointer())
    return;
  Value anywhereInIt = value;
  static_cast<Number &>(anywhereInIt) = unknown(longType());
  note(anywhereInIt, content, node, true, !content->isConst);
  if (content->isPointer() &&
      (value.buffers.empty() ||
       !std::ranges::all_of(value.buffers, [&](Symbol buffer) { return isOwn(buffer); })))
    note(unknown(content), charType(), node, true, true);
  for (const Symbol buffer : value.buffers) {
    if (!isOwn(buffer) || !seen.insert(buffer).second)
      continue;
    if (type->element->isPointer())
      give(load(value, type->element, nullptr), type->element, node, seen);
    else if (content->isPointer())
      note(unknown(content), charType(), node, true, true);
    for (const auto &[offset, cell] : std::map(state_.objects[buffer].cells))
      give(cell.value, cell.type, node, seen);
    // `const` can be cast away, and does not hold for `mutable` members.
    if (const Var &variable = algebra_[buffer].variable;
        !content->isConst || content->isRecord() || (variable && !variable->type->isConst))
      forget(buffer);
  }
}

Executor::Value Executor::merged(const Value &one, const Value &other, const Type &type,
                                 const Value *condition) {
  if (one.isSameAs(other)) {
    Value same = one;
    addAll(same.needs, other.needs);
    same.mayWrap |= other.mayWrap;
    return same;
  }
  if (const auto known = condition ? condition->value.number() : std::nullopt) {
    Value chosen = *known ? one : other;
    addAll(chosen.needs, condition->needs);
    return chosen;
  }
  if (type->isPointer() && !one.buffers.empty() && !other.buffers.empty()) {
    Value either = one.buffers == other.buffers && one.buffers.size() == 1
                       ? merged(Value{static_cast<const Number &>(one)},
                                Value{static_cast<const Number &>(other)}, longType(), condition)
                       : unknown(longType());
    either.buffers = one.buffers;
    either.buffers.insert(other.buffers.begin(), other.buffers.end());
    return either;
  }
  if (condition && type->isArithmetic() && algebra_.isKnown(condition->value))
    return function("select", type, {*condition, one, other},
                    select(zeroOf(boolType()), zeroOf(type), zeroOf(type)));
  if (!type->isArithmetic()) {
    escape(one);
    escape(other);
  }
  return unknown(type);
}

Executor::State Executor::merged(const State &one, const State &other, const Value *condition) {
  if (one.isDead || other.isDead)
    return one.isDead ? other : one;
  State both;
  for (const auto &[buffer, first] : one.objects) {
    const auto found = other.objects.find(buffer);
    if (found == other.objects.end())
      continue;
    const Object &second = found->second;
    Object &object = both.objects[buffer];
    object.origin = first.origin == second.origin ? first.origin : nullptr;
    if (std::ranges::equal(first.cells, second.cells, [](const auto &a, const auto &b) {
          return a.first == b.first && a.second.type == b.second.type;
        })) {
      auto partner = second.cells.begin();
      for (const auto &[offset, cell] : first.cells)
        object.cells.emplace_hint(
            object.cells.end(), offset,
            Cell{cell.type, merged(cell.value, partner++->second.value, cell.type, condition)});
      continue;
    }
    std::map<int64_t, Cell> cells = first.cells;
    cells.insert(second.cells.begin(), second.cells.end());
    for (const auto &[offset, cell] : cells)
      write(object, offset, cell.type,
            merged(read(first, offset, cell.type, nullptr),
                   read(second, offset, cell.type, nullptr), cell.type, condition));
  }
  return both;
}

} // namespace cuperf::ir
