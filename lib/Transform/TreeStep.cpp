#include "Analysis/Liveness.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "Transform/ReductionTree.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// Of real numbers, by the compiler's operator or by a library's.
bool isRealOperation(const Ref &node, std::initializer_list<std::string_view> operations) {
  return (node->is(Kind::Binary) || node->is(Kind::Store)
              ? node->operands.back() && node->operands.back()->type->isFloat()
              : node->syntax == Syntax::Operator && !node->callee) &&
         isOneOf(node->name, operations);
}

Ref assignmentIn(const Ref &code) {
  const Ref &store = code->is(Kind::Evaluate) ? code->operand(0) : code;
  return store->is(Kind::Store, "=") ? store : nullptr;
}

/// Any constant but a plain number may be another in the next build, so it must not cancel out.
Ref withSymbolicConstant(const Ref &node) {
  const std::string_view text = node->source ? node->source->text : "0";
  if (!node->is(Kind::Constant) || !node->name.empty() || (!text.empty() && std::isdigit(text[0])))
    return nullptr;
  Node named = *node;
  named.name = concat(node->source->quotation, " ");
  return make(std::move(named));
}

Ref callOfLambda(const Var &closure, const Refs &arguments, const Type &result = voidType()) {
  Node call{.kind = Kind::Invoke, .type = result, .operands = {closure}};
  std::ranges::copy(arguments, std::back_inserter(call.operands));
  return make(std::move(call));
}

/// A lambda that passes any plain type through the shuffle, a word at a time.
Var declareWordShuffle(Code &code, const std::string &name, const Type &type) {
  const Var value = newVariable("shuffled", type, Storage::Parameter);
  const Var from = newVariable("from", intType(), Storage::Parameter);
  const Var word = newVariable("word", intType());
  Code body;
  const Ref count = body.constant("kWords", (bytesOf(type) + 3) / 4);
  const Type wordsType = ir::arrayOf(intType(), valueOf(count));
  const Ref words = body.variable("words", wordsType, zeroOf(wordsType));
  const auto copy = [&](const Ref &target, const Ref &source) {
    const Type bytes = pointerTo(voidType());
    body.add(
        evaluate(libraryCall(Kind::Opaque, "memcpy", bytes,
                             {convert(target, bytes), convert(source, bytes), bytesOf(type)})));
  };
  copy(words, addressOf(value));
  body.add(forLoop(word, 0, count, 1, assign(words[word], shuffle(name, words[word], from))));
  copy(addressOf(value), words);
  body.add(make({.kind = Kind::Return, .operands = {valueOf(value)}}));
  return code.function("shuffle", {value, from}, body.block()).variable;
}

} // namespace

Ref productIn(const Ref &code) {
  return findReachable(code, [](const Ref &node) {
    if ((!node->is(Kind::Intrinsic) && !node->is(Kind::Opaque)) ||
        (node->syntax == Syntax::Operator && node->name != "()"))
      return isRealOperation(node, {"*", "*=", "/", "/="});
    std::string name = node->identity.substr(0, node->identity.find('<'));
    name.erase(0, name.rfind(':') + 1);
    return !node->type->isInteger() && !name.starts_with("make_") &&
           !isOneOf(name, {"min", "max", "fmin", "fmax", "fminf", "fmaxf", "fabs", "fabsf",
                           "this_thread_block", "printf", "__assert_fail"});
  });
}

size_t ReductionTree::arrayOf(const Ref &element) const {
  return std::ranges::find_if(
             arrays,
             [&](const Array &each) { return isSameCode(each.base, element->operand(0)); }) -
         arrays.begin();
}

Ref ReductionTree::stepOn(const std::function<Var(size_t)> &variableOf) const {
  Replacements replacements;
  for (size_t element = 0; element < elements.size(); ++element)
    replacements[elements[element].get()] = variableOf(element);
  Ref code = scope(step);
  // With the copy and the element as one variable, the assignment between them has nothing to do.
  if (copyOfOwn)
    code = step.size() == 1 ? evaluate(assignmentIn(step[0])->operand(1)) : step[0];
  code = replace(ifThen(allOf(conditions), code), replacements);
  return copyOfOwn
             ? substitute(code,
                          {{copyOfOwn, replacements[assignmentIn(step.back())->operand(0).get()]}})
             : code;
}

/// Finds out where the arrays lie, and what else the step and the code after it touch.
void ReductionTree::execute() {
  Refs firsts;
  for (const Array &array : arrays)
    firsts.push_back(evaluate(valueOf(rewrite(array.base, withSymbolicConstant)[0])));
  Replacements standIns;
  for (const Ref &element : elements)
    standIns[element.get()] = newVariable("element", element->type);
  const Ref rest = rewrite(replace(loop, standIns), withSymbolicConstant);
  const Ref probe = scope({scope(firsts), rest});
  // What a reference parameter names is memory, as if it were behind a pointer.
  Refs code;
  for (const Var &variable : freeVariablesOf(site.body))
    if (variable->isReference)
      code.push_back(declare(variable, dereference(newVariable("pointer", pointerTo(variable->type),
                                                               Storage::Parameter))));
  code.push_back(rewrite(site.body, [&](const Ref &node) {
    return node == loop ? probe : withSymbolicConstant(node);
  }));
  execution_ = ir::execute(scope(code), algebra_);
  uniformity.emplace(site.body, execution_, site.varying, site.unsettled);
  for (size_t array = 0; array < arrays.size(); ++array) {
    const auto accesses = execution_.accessesIn(firsts[array]->operand(0));
    if (accesses.empty())
      refuse(arrays[array].base, quote(arrays[array].base), " may be the thread's own array");
    MemoryAccess &first = arrays[array].first = *accesses.back();
    first.buffer = accesses.size() == 1 ? first.buffer : std::nullopt;
    arrays[array].storage = first.buffer ? algebra_[*first.buffer].variable : nullptr;
  }
  others_ = execution_.accessesIn(rest);
  for (const MemoryAccess *next = execution_.accessesIn(probe).back() + 1;
       next != execution_.accesses.data() + execution_.accesses.size(); ++next)
    later_.push_back(next);
}

bool ReductionTree::areApart(const Array &array, const MemoryAccess &other) const {
  const Var storage = other.buffer ? algebra_[*other.buffer].variable : nullptr;
  // No argument of a kernel points to shared memory.
  const auto isOutside = [&](const Var &each) {
    return each && each->storage != Storage::Local && !(site.isHelper && each->isPrivate());
  };
  return isOutside(array.storage) && isOutside(storage) && other.buffer != array.first.buffer &&
         (array.storage->isShared() || storage->isShared());
}

/// The threads of a tree must mean the same array, on every level.
void ReductionTree::requireCommonBase(const Array &array) {
  const Ref &base = array.base;
  Ref row = base->is(Kind::Element) && base->type->isArray() ? base->operand(1) : nullptr;
  row = row ? arithmetic_.formulaOf(row, ThreadArithmetic::Nothing, loop) : nullptr;
  while (row && row->is(Kind::Convert) && row->type->bytes > 1)
    row = row->operand(0);
  const bool isRow = row && isSameCode(row, threadIndex(1));
  if (&array == &arrays.front())
    worksOnRows = isRow;
  const std::vector<Var> outer = freeVariablesOf(loop);
  if (isRow != worksOnRows || uniformity->varyingPartOf(isRow ? base->operand(0) : base) ||
      !isPure(base) || findNode(base, [&](const Ref &node) {
        const Var &variable = node->variable;
        return node->is(Kind::Call) || (node->is(Kind::Load) && !isArithmetic(node)) ||
               (variable && (std::ranges::count(outer, variable) == 0 ||
                             (variable->isPrivate() && !variable->type->isArray() &&
                              mayChange(loop, variable))));
      }))
    refuse(base, quote(base), " may not be the same array for all threads and levels");
  if (!array.type->isPlain)
    refuse(base, "the elements of ", quote(base), " cannot be copied as plain bytes");
}

/// `s[tid] = sum = sum + s[tid + half]`, after `s[tid] = sum`.
void ReductionTree::findCopyOfOwn() {
  const Ref store = assignmentIn(step.back());
  if (!store || elements.size() != 2 || arrays.size() != 1 || step.size() > 2 ||
      std::ranges::count(elements, store->operand(0)) == 0)
    return;
  const auto isLoadOf = [](const Ref &value, const Var &variable) {
    return value->is(Kind::Load) && variableOf(value) == variable;
  };
  const Ref update = step.size() == 1 ? store->operand(1) : step[0]->operand(0);
  const Var copy =
      update && update->is(Kind::Store) && (step.size() == 1 || step[0]->is(Kind::Evaluate))
          ? variableOf(update->operand(0))
          : nullptr;
  if (!copy || update->name.starts_with("post") || !copy->isPrivate() || copy->isReference ||
      copy->type->isVolatile || !isSame(copy->type, arrays[0].type) ||
      copy->type->spelling != arrays[0].type->spelling ||
      (step.size() == 2 && !isLoadOf(store->operand(1), copy)) || isAddressTaken(site.body, copy) ||
      arithmetic_.counters.contains(copy) || mayChange(update->operand(1), copy))
    return;
  const Refs before = statementsBefore();
  const auto last = std::ranges::find_if_not(before, isPlainBarrier);
  const Ref first = last == before.end() ? nullptr : assignmentIn(*last);
  if (first && isLoadOf(first->operand(1), copy) && first->operand(0)->is(Kind::Element) &&
      first->operand(0)->operand(1) && arrayOf(first->operand(0)) == 0)
    std::tie(copyOfOwn, copyStore_) = std::pair(copy, *last);
}

void ReductionTree::inspectStep() {
  std::vector<Var> standIns;
  const Ref code = stepOn([&](size_t element) {
    return standIns.emplace_back(newVariable("element", elements[element]->type));
  });
  // With the lambdas that it calls.
  Refs parts = {code};
  for (size_t next = 0; next < parts.size(); ++next)
    for (const Var &variable : freeVariablesOf(parts[next]))
      if (const auto known = definitionAt(site.body, variable, loop);
          known && known->value->is(Kind::Lambda))
        parts.push_back(known->value);
  const Ref all = scope(parts);
  if (const Ref odd = jumpOutOf(code) ? jumpOutOf(code) : findNode(code, [](const Ref &node) {
        return node->is(Kind::Lambda) ||
               (node->is(Kind::Let) && (node->variable->isStatic || node->variable->isShared()));
      }))
    refuse(odd, "this code does more than combine two elements");
  if (const Ref address =
          findReachable(all, [](const Ref &node) { return node->is(Kind::AddressOf); }))
    refuse(address, "the combining step takes an address");
  if (const Ref call = findNode(all, [&](const Ref &node) {
        const auto isOdd = [](const Ref &each) {
          return each->is(Kind::Coordinate) || each->is(Kind::Atomic) ||
                 each->effects != kNoEffect || (each->is(Kind::Let) && each->variable->isStatic);
        };
        return !node->is(Kind::Coordinate) &&
               (isOdd(node) || (node->callee && findReachable(node->callee->body, isOdd)) ||
                ((node->is(Kind::Call) || node->is(Kind::Opaque)) &&
                 site.unsettled.contains(whereIs(node))));
      }))
    refuse(call, quote(call), " may do more than combine two elements");
  for (const MemoryAccess *access : others_)
    if (access->writes || access->type->isVolatile ||
        std::ranges::any_of(arrays, [&](const Array &array) { return !areApart(array, *access); }))
      refuse(access->site, access->quoted(),
             " is neither of the two elements, nor a plain read of other memory");
  std::vector<Var> outer = freeVariablesOf(code);
  std::erase_if(outer, [&](const Var &each) { return std::ranges::count(standIns, each) > 0; });
  walk(code, [&](const Ref &node) {
    const Var variable = node->is(Kind::Variable) ? node->variable : nullptr;
    if (node->type->isBool() && node->operand(0) && node->operand(0)->type->isPointer())
      outsideCondition = node;
    if (!node->is(Kind::Coordinate) && std::ranges::count(outer, variable) == 0)
      return true;
    if (variable && variable->isPrivate() && mayChange(code, variable) &&
        execution_.changed.contains(variable))
      refuse(node, "the step may change ", quote(node), ", which is not an element of the tree");
    if (node->type->isArithmetic() || (node->type->isRecord() && node->type->bytes > 1))
      outsideCondition = node;
    if (arithmetic_.counters.contains(variable) || uniformity->varyingPartOf(node))
      watch(node);
    return true;
  });
  isHarmless = others_.empty() && !findReachable(all, [](const Ref &node) {
                 return node->is(Kind::Loop) ||
                        (node->is(Kind::Element) && !constantOf(node->operand(1))) ||
                        (node->is(Kind::Opaque) && node->syntax != Syntax::Operator) ||
                        (node->type->isInteger() && isOneOf(node->name, {"/", "%", "/=", "%="}));
               });
  product = productIn(all);
  // The first level may have been fused with the product that the copy starts as.
  const Ref fused = product || !copyOfOwn ? product : findNode(site.body, [&](const Ref &node) {
    const bool sets = node->is(Kind::Store) ? variableOf(node->operand(0)) == copyOfOwn
                                            : node->is(Kind::Let) && node->variable == copyOfOwn;
    return sets && !node->operands.empty() && node->operands.back() &&
           !isOneOf(node->name, {"+=", "-="}) &&
           !isRealOperation(node->operands.back(), {"+", "-"}) && productIn(node);
  });
  if (fused && findReachable(all, [](const Ref &node) {
        return node->is(Kind::Opaque)
                   ? node->syntax != Syntax::Operator || isRealOperation(node, {"+=", "-="})
                   : isRealOperation(node, {"+", "-", "+=", "-="});
      }))
    regrouped = {whereIs(fused), concat("the products and sums at ", quote(fused),
                                        " would be regrouped, and round differently")};
}

void ReductionTree::watch(const Ref &use) {
  if (const Ref formula = arithmetic_.formulaOf(use, ThreadArithmetic::Constants))
    return watched_.push_back({use, formula});
  const Var &variable = use->variable;
  const auto known = variable->type->isInteger() && variable->type->bytes >= 4 &&
                             !variable->isReference && !site.unsettled.contains(variable->where) &&
                             !mayChange(loop, variable)
                         ? definitionAt(site.body, variable, loop)
                         : std::nullopt;
  if (const Ref sum = known ? bare(known->value) : nullptr; sum && sum->is(Kind::Binary, "+"))
    for (const int side : {0, 1})
      if (!uniformity->varyingPartOf(sum->operand(side)))
        return watched_.push_back({use, nullptr, Own, sum->operand(1 - side), known->statement});
  refuse(use, "the step depends on the thread that runs it, through ", quote(use));
}

void ReductionTree::requireRoles() {
  for (const Watched &each : watched_)
    if (each.node && (!each.roles ||
                      (each.summand && !holdsForThreads(each.summand, each.at, std::equal_to<>()))))
      refuse(each.node, "the step depends on the thread that runs it, through ", quote(each.node));
  if (copyOfOwn && (!(watched_.back().roles & Own) ||
                    !holdsForThreads(assignmentIn(copyStore_)->operand(0)->operand(1), copyStore_,
                                     std::equal_to<>())))
    refuse(step[0], "the step may change `", copyOfOwn->name,
           "`, which is not an element of the tree");
}

ReductionTree::Operations ReductionTree::declareOperations(Code &code,
                                                           const std::string &shuffleName) const {
  std::vector<Var> parameters;
  for (const Array &array : arrays) {
    Variable left = *newVariable(arrays.size() == 1 ? "left" : array.name + "Left", array.type,
                                 Storage::Parameter);
    left.isReference = true;
    parameters.push_back(std::make_shared<const Variable>(std::move(left)));
    parameters.push_back(newVariable(arrays.size() == 1 ? "right" : array.name + "Right",
                                     array.type, Storage::Parameter));
  }
  const Ref combined = stepOn([&](size_t element) {
    return parameters[2 * arrayOf(elements[element]) + !(watched_[element].roles & Own)];
  });
  const bool takesPosition = watched_.size() > elements.size() + 1;
  if (takesPosition)
    for (const char *name : {"position", "distance"})
      parameters.push_back(newVariable(name, unsignedType(), Storage::Parameter));
  Code body;
  Replacements moved;
  std::map<Var, Var> there;
  for (size_t at = elements.size(); at + 1 < watched_.size(); ++at) {
    const Watched &each = watched_[at];
    const Ref position = parameters.end()[-2];
    const Ref distance = parameters.back();
    // A sum that was widened must wrap as it did.
    const Type &type = each.summand && each.summand->type->bytes < each.node->type->bytes
                           ? each.summand->type
                           : each.node->type;
    const Ref value = each.summand ? convert(convert(each.node, type) - rank() + position, type)
                      : each.roles & Own     ? valueOf(position)
                      : each.roles & Partner ? position + distance
                                             : valueOf(distance);
    const Var &variable = each.node->variable;
    if (variable && !there.contains(variable))
      there[variable] = body.let(variable->name + "There", value, variable->type);
    moved[each.node.get()] = variable ? Ref(there[variable]) : value;
  }
  body.addAll(replace(combined, moved));
  const Var combine = code.function("combine", parameters, body.block()).variable;
  std::vector<Var> shuffles;
  for (const Array &array : arrays) {
    const Type &type = array.type;
    const bool isNumber = (type->isFloat() && type->bytes >= 4 && type->bytes <= 8) ||
                          (type->isInteger() && isSame(type, promoted(type)));
    shuffles.push_back(
        isNumber && !site.hasOtherTypes ? nullptr : declareWordShuffle(code, shuffleName, type));
  }
  return {[=](Refs operands, const Ref &position, const Ref &distance) {
            for (size_t right = 1; right < operands.size(); right += 2)
              operands[right] = valueOf(operands[right]);
            if (takesPosition)
              operands.insert(operands.end(), {convert(position, unsignedType()),
                                               convert(distance, unsignedType())});
            return evaluate(callOfLambda(combine, operands));
          },
          [=](size_t array, const Ref &value, const Ref &lane) {
            return shuffles[array]
                       ? callOfLambda(shuffles[array], {valueOf(value), convert(lane, intType())},
                                      withConst(value->type, false))
                       : shuffle(shuffleName, value, lane);
          }};
}

} // namespace cuperf::ir
