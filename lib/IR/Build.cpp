#include "IR/Build.h"

#include "IR/Query.h"

#include <algorithm>
#include <utility>

namespace cuperf::ir {
namespace {

/// A number that is written as one, rather than by a name.
bool isNumber(const Ref &node, int64_t value) {
  return node->is(Kind::Constant) && node->value == value && !node->source && node->name.empty();
}

Ref arithmetic(const std::string &operation, const Ref &left, const Ref &right, int64_t neutral,
               bool commutes) {
  const Ref a = valueOf(left);
  const Ref b = valueOf(right);
  const Ref whole = binary(operation, a, b);
  if (isNumber(b, neutral) && !a->type->isFloat())
    return convert(a, whole->type);
  if (commutes && isNumber(a, neutral) && !b->type->isFloat())
    return convert(b, whole->type);
  const auto value = constantOf(whole);
  return value && isNumber(a, a->value) && isNumber(b, b->value) ? constant(*value, whole->type)
                                                                 : whole;
}

Ref extremum(const char *name, const Ref &left, const Ref &right) {
  const Type type = commonType(left->type, right->type);
  return libraryCall(Kind::Intrinsic, name, type, {convert(left, type), convert(right, type)});
}

} // namespace

Ref::Ref(const Var &variable)
    : Ref(make({.kind = Kind::Variable, .type = variable->type, .variable = variable})) {}
Ref::Ref(int number) : Ref(constant(number)) {}

Ref Ref::operator[](const Ref &index) const {
  const Ref base = get()->type->isArray() ? *this : valueOf(*this);
  return make(
      {.kind = Kind::Element, .type = base->type->element, .operands = {base, valueOf(index)}});
}

Ref make(Node node) { return std::make_shared<const Node>(std::move(node)); }

Node copyOf(const Ref &node) {
  Node copy = *node;
  copy.isAsWritten = false;
  copy.original = nullptr;
  copy.mentions.clear();
  return copy;
}

Ref withOperands(const Ref &node, Refs operands) {
  if (operands == node->operands)
    return node;
  Node changed = operands.size() == node->operands.size() ? *node : copyOf(node);
  if (std::exchange(changed.isAsWritten, false))
    changed.original = node;
  changed.operands = std::move(operands);
  return make(std::move(changed));
}

Ref withOperand(const Ref &node, size_t position, const Ref &operand) {
  Refs operands = node->operands;
  operands.resize(std::max(operands.size(), position + 1));
  operands[position] = operand;
  return withOperands(node, std::move(operands));
}

Ref withComment(const Ref &statement, const std::string &comment) {
  if (statement->comment == comment)
    return statement;
  Node changed = *statement;
  changed.comment = comment;
  return make(std::move(changed));
}

Var newVariable(const std::string &name, const Type &type, Storage storage) {
  return std::make_shared<const Variable>(
      Variable{.name = name, .type = type, .storage = storage, .isGenerated = true});
}

std::string nameAfter(const std::string &name, std::string word) {
  const bool hasUnderscores = name.find('_') != std::string::npos;
  word.front() =
      static_cast<char>(hasUnderscores ? std::tolower(word.front()) : std::toupper(word.front()));
  return concat(name, hasUnderscores && !name.ends_with('_') ? "_" : "", word);
}

Var withType(const Var &variable, const Type &type) {
  Variable changed = *variable;
  changed.type = type;
  return std::make_shared<const Variable>(std::move(changed));
}

Ref constant(int64_t value, const Type &type) {
  return make(
      {.kind = Kind::Constant, .type = withConst(type, false), .value = wrapped(value, type)});
}

Ref boolean(bool value) { return constant(value, boolType()); }

Ref bytesOf(const Type &type) {
  Node size = *constant(type->bytes, sizeType());
  size.name = type->spelling.empty() ? "" : concat("sizeof(", type->spelling, ")");
  return make(std::move(size));
}

Ref zeroOf(const Type &type) { return make({.kind = Kind::Aggregate, .type = type}); }

Ref coordinate(Builtin builtin, int axis) {
  return make({.kind = Kind::Coordinate,
               .type = unsignedType(),
               .value = static_cast<int>(builtin) * 3 + axis});
}

Ref threadRank() {
  const auto size = [](int axis) { return coordinate(Builtin::BlockDim, axis); };
  return (threadIndex(2) * size(1) + threadIndex(1)) * size(0) + threadIndex(0);
}

Ref blockSize() {
  const auto size = [](int axis) { return coordinate(Builtin::BlockDim, axis); };
  return size(0) * size(1) * size(2);
}

Ref valueOf(const Ref &expression) {
  if (expression->type->isArray() && expression->isPlace())
    return make({.kind = Kind::Convert,
                 .type = pointerTo(expression->type->element),
                 .operands = {expression},
                 .isImplicit = true});
  if (!expression->isPlace())
    return expression;
  return make(
      {.kind = Kind::Load, .type = withConst(expression->type, false), .operands = {expression}});
}

Ref convert(const Ref &expression, const Type &type) {
  const Ref value = valueOf(expression);
  const bool losesConst = type->isPointer() && value->type->isPointer() &&
                          value->type->element->isConst && !type->element->isConst;
  if (isSame(value->type, type) && !losesConst)
    return value;
  if (isNumber(value, value->value) && type->isInteger())
    return constant(value->value, type);
  // Between integers, a step that keeps all the bits that matter in the end can be left out.
  if (const Ref &inner = value->operand(0);
      value->is(Kind::Convert) && inner->type->isInteger() && value->type->isInteger() &&
      type->isInteger() &&
      (holdsAllOf(value->type, inner->type) ||
       (value->type->bytes >= type->bytes && !value->type->isBool() && !type->isBool())))
    return convert(inner, type);
  return make({.kind = Kind::Convert,
               .type = withConst(type, false),
               .operands = {value},
               .isImplicit = !type->isPointer() && !value->type->isPointer() && !type->isRecord() &&
                             !value->type->isRecord()});
}

Ref unary(const std::string &operation, const Ref &operand) {
  const Type type = operation == "!" ? boolType() : promoted(operand->type);
  return make(
      {.kind = Kind::Unary, .type = type, .name = operation, .operands = {convert(operand, type)}});
}

Ref binary(const std::string &operation, const Ref &left, const Ref &right) {
  Ref a = valueOf(left);
  Ref b = valueOf(right);
  if (operation == "&&" || operation == "||") {
    a = convert(a, boolType());
    b = convert(b, boolType());
  } else if (operation == "<<" || operation == ">>") {
    a = convert(a, promoted(a->type));
    b = convert(b, promoted(b->type));
  } else if (operation != "," && a->type->isArithmetic() && b->type->isArithmetic()) {
    const Type type = commonType(a->type, b->type);
    a = convert(a, type);
    b = convert(b, type);
  }
  const Type type = isComparison(operation) ? boolType()
                    : operation == ","      ? b->type
                    : !b->type->isPointer() ? a->type
                    : !a->type->isPointer() ? b->type
                                            : longType();
  return make({.kind = Kind::Binary, .type = type, .name = operation, .operands = {a, b}});
}

Ref operator+(const Ref &left, const Ref &right) { return arithmetic("+", left, right, 0, true); }
Ref operator-(const Ref &left, const Ref &right) { return arithmetic("-", left, right, 0, false); }
Ref operator*(const Ref &left, const Ref &right) { return arithmetic("*", left, right, 1, true); }
Ref operator/(const Ref &left, const Ref &right) { return arithmetic("/", left, right, 1, false); }
Ref operator%(const Ref &left, const Ref &right) { return binary("%", left, right); }

Ref negated(const Ref &condition) {
  if (condition->is(Kind::Unary, "!"))
    return condition->operand(0);
  if (condition->is(Kind::Binary, "||"))
    return allOf(conjunctsOf(condition, false));
  constexpr std::pair<std::string_view, std::string_view> kOpposites[] = {
      {"<", ">="}, {">", "<="}, {"==", "!="}};
  // Not for floats, among which a NaN fails both.
  if (condition->is(Kind::Binary) && !condition->operand(0)->type->isFloat())
    for (const auto &[one, other] : kOpposites)
      if (condition->name == one || condition->name == other) {
        Node opposite = copyOf(condition);
        opposite.name = condition->name == one ? other : one;
        return make(std::move(opposite));
      }
  return unary("!", condition);
}

Ref allOf(const Refs &conditions) {
  Ref all;
  for (const Ref &condition : conditions)
    if (condition)
      all = all ? binary("&&", all, condition) : convert(condition, boolType());
  return all;
}

Ref select(const Ref &condition, const Ref &then, const Ref &otherwise) {
  const Ref first = valueOf(then);
  const Type type = isSame(first->type, otherwise->type) || !first->type->isArithmetic()
                        ? first->type
                        : commonType(first->type, otherwise->type);
  return make({.kind = Kind::Select,
               .type = type,
               .operands = {convert(condition, boolType()), convert(first, type),
                            convert(otherwise, type)}});
}

Ref minimum(const Ref &left, const Ref &right) { return extremum("min", left, right); }
Ref maximum(const Ref &left, const Ref &right) { return extremum("max", left, right); }

Ref divideUp(const Ref &value, const Ref &divisor) {
  return (isNumber(divisor, divisor->value) ? value + (divisor - 1) : value + divisor - 1) /
         divisor;
}

Ref dereference(const Ref &pointer) {
  const Ref value = valueOf(pointer);
  if (value->is(Kind::AddressOf))
    return value->operand(0);
  return make({.kind = Kind::Element, .type = value->type->element, .operands = {value}});
}

Ref addressOf(const Ref &place) {
  if (place->is(Kind::Element) && !place->operand(1))
    return valueOf(place->operand(0));
  return make({.kind = Kind::AddressOf, .type = pointerTo(place->type), .operands = {place}});
}

Ref member(const Ref &object, const std::string &name, const Type &type, int64_t offset) {
  return make({.kind = Kind::Member,
               .type = object->type->isConst ? withConst(type) : type,
               .name = name,
               .value = offset,
               .operands = {object}});
}

Ref reinterpreted(const Ref &place, const Type &type) {
  return dereference(
      convert(addressOf(place), pointerTo(withConst(type, type->isConst || place->type->isConst))));
}

Ref libraryCall(Kind kind, const std::string &name, const Type &result, const Refs &arguments) {
  Node call{.kind = kind, .type = withConst(result, false), .name = name, .identity = name};
  std::ranges::transform(arguments, std::back_inserter(call.operands), valueOf);
  call.effects = kind == Kind::Barrier      ? kBlockBarrier
                 : kind == Kind::Collective ? kWarpCollective | kTiedToThread
                                            : kNoEffect;
  return make(std::move(call));
}

Ref instruction(const std::string &opcode, const Ref &result, const Ref &operand) {
  return evaluate(make({.kind = Kind::Opaque,
                        .name = opcode,
                        .operands = {result, valueOf(operand)},
                        .identity = kAssembly}));
}

Ref barrier() { return evaluate(libraryCall(Kind::Barrier, "__syncthreads", voidType(), {})); }
Ref warpBarrier() { return evaluate(libraryCall(Kind::Collective, "__syncwarp", voidType(), {})); }

Ref shuffle(const std::string &name, const Ref &value, const Ref &lane) {
  const Type type = promoted(value->type);
  const bool takesDistance = name == "__shfl_up_sync" || name == "__shfl_down_sync";
  return libraryCall(Kind::Collective, name, type,
                     {constant(0xffffffff, unsignedType()), convert(value, type),
                      convert(lane, takesDistance ? unsignedType() : intType())});
}

Ref evaluate(const Ref &expression) {
  return make({.kind = Kind::Evaluate, .operands = {expression}});
}

Ref assign(const Ref &place, const Ref &value, const std::string &operation) {
  Node store{.kind = Kind::Store, .type = place->type, .name = operation, .operands = {place}};
  if (value) {
    const bool computes = place->type->isArithmetic() && value->type->isArithmetic();
    const bool shifts = operation == "<<=" || operation == ">>=";
    store.operands.push_back(operation == "=" ? convert(value, place->type)
                             : !computes      ? valueOf(value)
                             : shifts ? convert(value, promoted(value->type))
                                      : convert(value, commonType(place->type, value->type)));
  }
  return evaluate(make(std::move(store)));
}

Ref declare(const Var &variable, const Ref &initialiser) {
  Node let{.kind = Kind::Let, .variable = variable};
  if (initialiser)
    let.operands = {variable->isReference || initialiser->is(Kind::Aggregate) ||
                            initialiser->is(Kind::Lambda)
                        ? initialiser
                        : convert(initialiser, variable->type)};
  return make(std::move(let));
}

Ref block(const Refs &statements) {
  Node all{.kind = Kind::Block};
  for (const Ref &statement : statements) {
    const auto declares = [](const Ref &each) {
      return each->is(Kind::Let) || each->is(Kind::Declaration);
    };
    if (statement && statement->is(Kind::Block) &&
        (statements.size() == 1 || std::ranges::none_of(statement->operands, declares))) {
      for (const Ref &inner : statement->operands)
        all.operands.push_back(&inner == &statement->operands.front()
                                   ? withComment(inner, statement->comment + inner->comment)
                                   : inner);
    } else if (statement) {
      all.operands.push_back(statement);
    }
  }
  return make(std::move(all));
}

Ref scope(Refs statements) {
  return make({.kind = Kind::Block, .operands = std::move(statements)});
}

Ref ifThen(const Ref &condition, const Ref &then, const Ref &otherwise) {
  if (!condition)
    return then;
  return make({.kind = Kind::If,
               .operands = {convert(condition, boolType()), block({then}),
                            otherwise ? block({otherwise}) : nullptr}});
}

Ref forLoop(const Var &counter, const Ref &begin, const Ref &end, const Ref &step,
            const Ref &body) {
  const Ref next = isNumber(step, 1) ? assign(counter, nullptr, "++") : assign(counter, step, "+=");
  return make({.kind = Kind::Loop,
               .name = "for",
               .operands = {block({declare(counter, begin)}), less(counter, end), next->operand(0),
                            block({body})}});
}

Ref unrolledLoop(const Var &counter, const Ref &count, const Ref &body) {
  return withUnroll(forLoop(counter, 0, count, 1, body), "");
}

Ref halvingLoop(const Var &counter, const Ref &first, const Ref &last, const Ref &body) {
  return make({.kind = Kind::Loop,
               .name = "for",
               .operands = {block({declare(counter, first)}),
                            isNumber(last, 1) ? binary(">", counter, 0) : atLeast(counter, last),
                            assign(counter, 2, "/=")->operand(0), block({body})}});
}

Ref withUnroll(const Ref &loop, const std::string &argument) {
  Node changed = copyOf(loop);
  changed.unroll = argument;
  return make(std::move(changed));
}

Ref whileLoop(const Ref &condition, const Ref &body) {
  return make({.kind = Kind::Loop,
               .name = "while",
               .operands = {block({}), convert(condition, boolType()), nullptr, block({body})}});
}

Ref jump(Kind kind) { return make({.kind = kind}); }

Ref returning(const Ref &value, const Type &type) {
  return make({.kind = Kind::Return, .operands = {convert(value, type)}});
}

Ref lambda(const std::vector<Var> &parameters, const Ref &body) {
  static const Type closure = std::make_shared<const TypeInfo>(TypeInfo{
      .kind = TypeInfo::Kind::Other, .name = "lambda", .spelling = "auto", .isPlain = false});
  return make({.kind = Kind::Lambda,
               .type = closure,
               .operands = {block({body})},
               .parameters = parameters});
}

Ref withOwnReturns(const Ref &code) {
  return returnIn(code) ? evaluate(make({.kind = Kind::Invoke, .operands = {lambda({}, code)}}))
                        : code;
}

Ref Closure::call(const Refs &arguments) const {
  Node call{.kind = Kind::Invoke, .type = result, .operands = {variable}};
  for (size_t position = 0; position < arguments.size(); ++position)
    call.operands.push_back(convert(arguments[position], parameters[position]->type));
  return make(std::move(call));
}

Ref Closure::operator()(const Refs &arguments) const { return evaluate(call(arguments)); }

void Code::addAll(const Ref &statements) {
  for (const Ref &statement : statementsOf(statements))
    add(statement);
}

void Code::add(const Ref &statement) {
  if (!statement)
    return;
  const std::string comment = std::exchange(comment_, "");
  statements_.push_back(withComment(statement, comment + statement->comment));
}

void Code::comment(const std::string &text) { comment_ += concat("// ", text, "\n"); }

Var Code::let(const std::string &name, const Ref &value, const Type &type) {
  return variable(name, withConst(type), value);
}

Var Code::constant(const std::string &name, const Ref &value) {
  const auto made = std::make_shared<const Variable>(Variable{.name = name,
                                                              .type = withConst(intType()),
                                                              .isConstexpr = true,
                                                              .isGenerated = true,
                                                              .value = constantOf(value)});
  add(declare(made, value));
  return made;
}

Var Code::variable(const std::string &name, const Type &type, const Ref &initialiser) {
  const Var made = newVariable(name, type);
  add(declare(made, initialiser));
  return made;
}

Var Code::shared(const std::string &name, const Type &type, int64_t alignment) {
  const auto made = std::make_shared<const Variable>(Variable{.name = name,
                                                              .type = withConst(type, false),
                                                              .storage = Storage::Shared,
                                                              .isGenerated = true,
                                                              .alignment = alignment});
  add(declare(made));
  return made;
}

Closure Code::function(const std::string &name, const std::vector<Var> &parameters, const Ref &body,
                       const Type &result) {
  Node closure = *lambda(parameters, body);
  if (!result->isVoid())
    closure.variable = std::make_shared<const Variable>(Variable{.type = result});
  const Type type = withConst(closure.type);
  return {variable(name, type, make(std::move(closure))), parameters, result};
}

Ref Code::block() const { return ir::block(statements_); }

} // namespace cuperf::ir
