#include "Transform/ReductionTree.h"

#include "Analysis/Liveness.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"

#include <algorithm>
#include <span>
#include <utility>

namespace cuperf::ir {
namespace {

using Guess = TreeSite::Guess;
constexpr int64_t kFewestThreads = 32, kMostThreads = 1024;
/// Two elements a thread, in the largest block.
constexpr size_t kMaxLevels = 11;

int64_t threadsIn(const Guess &guess) { return guess.block[0] * guess.block[1] * guess.block[2]; }

ThreadArithmetic::Thread threadOf(const Guess &guess, int64_t rank) {
  const auto [x, y, z] = guess.block;
  return {{rank % x, rank / x % y, rank / x / y}, guess.block, guess.arguments};
}

/// Outside the code's own loops.
Refs subscriptsIn(const Ref &code) {
  Refs found;
  walk(code, [&](const Ref &node) {
    const Var holder = node->is(Kind::Element) ? holderOf(node) : nullptr;
    if (node->is(Kind::Element) && node->operand(1) && !node->type->isArray() &&
        (!holder || holder->isReference || !holder->isPrivate()))
      found.push_back(node);
    return !node->is(Kind::Loop);
  });
  return found;
}

bool isWrittenIn(const Ref &code, const Ref &element, const Ref &body) {
  // A library's `+=`, and a lambda's constant reference, take a place only to read it.
  const Refs path = pathTo(code, element);
  const Ref &user = path.end()[-2];
  const size_t position = std::ranges::find(user->operands, element) - user->operands.begin();
  const Var closure = user->is(Kind::Invoke) ? variableOf(user->operand(0)) : nullptr;
  const auto known = closure ? definitionAt(body, closure, element) : std::nullopt;
  if (position > 0 &&
      (known ? position <= known->value->parameters.size() &&
                   known->value->parameters[position - 1]->type->isConst
             : user->is(Kind::Opaque) && isOneOf(user->name, {"+=", "-=", "*=", "/="})))
    return false;
  const Var standIn = newVariable("element", element->type);
  return mayChange(replace(code, element, standIn), standIn);
}

bool shareBase(const Ref &one, const Ref &other) {
  return isSameCode(one->operand(0), other->operand(0));
}

Refs operandsOfAnd(const Ref &test) {
  if (!test->is(Kind::Binary, "&&"))
    return {test};
  Refs parts = operandsOfAnd(test->operand(0));
  std::ranges::copy(operandsOfAnd(test->operand(1)), std::back_inserter(parts));
  return parts;
}

} // namespace

bool isPlainBarrier(const Ref &statement) {
  return statement->is(Kind::Evaluate) && statement->operand(0)->is(Kind::Barrier) &&
         std::ranges::all_of(statement->operand(0)->operands, isPure);
}

Refs possibleTreesIn(const Ref &body) {
  Refs loops;
  walk(body, [&](const Ref &loop) {
    const Ref &level = loop->operand(kLoopBody);
    if (!loop->is(Kind::Loop) || loop->name == "do" ||
        std::ranges::none_of(statementsOf(level), isPlainBarrier))
      return loop->isStatement();
    const Refs subscripts = subscriptsIn(level);
    if (std::ranges::any_of(subscripts, [&](const Ref &own) {
          return isWrittenIn(level, own, body) &&
                 std::ranges::any_of(subscripts, [&](const Ref &other) {
                   return shareBase(own, other) && !isSameCode(own, other) &&
                          !isWrittenIn(level, other, body);
                 });
        }))
      loops.push_back(loop);
    return true;
  });
  return loops;
}

ReductionTree::ReductionTree(const TreeSite &site, Ref candidate)
    : site(site), loop(std::move(candidate)), arithmetic_(site, loop) {
  split();
  collectElements();
  execute();
  for (const Array &array : arrays)
    requireCommonBase(array);
  findCopyOfOwn();
  inspectStep();
  for (const Var &variable : freeVariablesOf(loop))
    if (const Ref use =
            arithmetic_.counters.contains(variable) ? useAfter(site.body, variable, loop) : nullptr)
      refuse(use, "this may read what the loop leaves in ", quote(use));
  watched_.emplace_back();
  findSize();
  requireRoles();
  // The partners reach an array's last element, unless something keeps the step from them.
  for (size_t at = 0; at < elements.size(); ++at)
    arrays[arrayOf(elements[at])].isWhole |= !outsideCondition && watched_[at].roles == Partner;
  for (Array &array : arrays)
    array.isWhole = array.isWhole || isFilled(array);
  if (const Ref test = uniformity->splitAround(loop))
    refuse(test, "only some threads of a block may reach the tree, because of ", quote(test));
}

void ReductionTree::split() {
  const auto require = [&](const Ref &integer) {
    const Ref formula = arithmetic_.formulaOf(integer, ThreadArithmetic::Arguments);
    const Ref obstacle = arithmetic_.obstacle;
    if (!formula)
      refuse(obstacle, "the levels of the tree depend on ", quote(obstacle),
             ", whose value is not known");
    return formula;
  };
  if (!loop->operand(kLoopCondition))
    refuse(loop, "the loop has no condition that gives its number of levels");
  for (const Ref &first : statementsOf(loop->operand(kLoopStart))) {
    if (!(first->is(Kind::Let) ? first->variable->type : first->operand(0)->type)->isInteger())
      refuse(first, "the loop's header does more than count its levels");
    start_.push_back(require(first));
  }
  continues_ = require(loop->operand(kLoopCondition));
  const Ref advance = loop->operand(kLoopStep) ? require(loop->operand(kLoopStep)) : nullptr;
  Refs work;
  bool hasEnded = false;
  for (const Ref &part : statementsOf(loop->operand(kLoopBody))) {
    const Ref formula = arithmetic_.formulaOf(part, ThreadArithmetic::Constants);
    if (formula && work.empty())
      guards_.emplace_back(formula, false);
    else if (formula)
      after_.push_back(formula);
    if (formula || isPlainBarrier(part))
      hasEnded = !work.empty();
    else if (hasEnded)
      refuse(part, "each level does more here than combine two elements");
    else
      work.push_back(part);
  }
  if (advance)
    after_.push_back(advance);
  splitStep(work);
}

void ReductionTree::splitStep(Refs statements) {
  // Under a condition that is not known, an assignment may or may not happen.
  while (statements.size() > 1 && (conditions.empty() || (statements[0]->is(Kind::Let) &&
                                                          isPure(statements[0]->operand(0))))) {
    const Ref formula = arithmetic_.formulaOf(statements[0], ThreadArithmetic::Constants);
    if (!formula)
      break;
    guards_.emplace_back(formula, false);
    statements.erase(statements.begin());
  }
  const Ref only = statements.size() == 1 ? statements[0] : nullptr;
  if (!only || !only->is(Kind::If) || only->operand(kElse)) {
    step = std::move(statements);
    return;
  }
  // A test cannot go ahead of one that has an effect.
  for (const Ref &test : operandsOfAnd(only->operand(kCondition)))
    if (const Ref formula = isPure(test) && std::ranges::all_of(conditions, isPure)
                                ? arithmetic_.formulaOf(test, ThreadArithmetic::Constants)
                                : nullptr)
      guards_.emplace_back(formula, true);
    else
      conditions.push_back(test);
  splitStep(statementsOf(only->operand(kThen)));
}

void ReductionTree::collectElements() {
  const Ref code = scope({ifThen(allOf(conditions), scope(step))});
  const Refs subscripts = subscriptsIn(code);
  for (const Ref &element : subscripts) {
    if (std::ranges::none_of(subscripts, [&](const Ref &other) {
          return shareBase(element, other) && isWrittenIn(code, other, site.body);
        }))
      continue;
    const Ref &index = element->operand(1);
    const Ref formula =
        isPure(index) ? arithmetic_.formulaOf(index, ThreadArithmetic::Constants) : nullptr;
    if (!formula)
      refuse(element, "the index of ", quote(element), " cannot be computed");
    elements.push_back(element);
    watched_.push_back(
        {element, formula, isWrittenIn(code, element, site.body) ? Own : Own | Partner});
    if (arrayOf(element) < arrays.size())
      continue;
    const Ref named = findNode(element->operand(0), [](const Ref &node) {
      return node->is(Kind::Variable) || node->is(Kind::Member);
    });
    TypeInfo type = *element->type;
    type.isConst = type.isVolatile = false;
    arrays.push_back({element->operand(0),
                      !named ? "array"
                      : named->variable
                          ? named->variable->name.substr(named->variable->name.rfind(':') + 1)
                          : named->name,
                      std::make_shared<const TypeInfo>(std::move(type))});
  }
  if (elements.empty())
    refuse(loop, "the loop does not combine two elements of an array");
}

Ref ReductionTree::rank() const {
  const auto &block = cases.front().block;
  const auto width = [](int axis) { return coordinate(Builtin::BlockDim, axis); };
  if (worksOnRows || block[1] * block[2] == 1)
    return threadIndex();
  return (block[2] == 1 ? threadIndex(1) : threadIndex(2) * width(1) + threadIndex(1)) * width(0) +
         threadIndex();
}

std::optional<ReductionTree::Shape> ReductionTree::run(const Guess &guess) const {
  if (worksOnRows && (guess.block[0] % kFewestThreads != 0 || guess.block[2] != 1))
    return std::nullopt;
  Shape shape;
  std::ranges::transform(watched_, std::back_inserter(shape.roles), &Watched::roles);
  const int64_t threads = worksOnRows ? guess.block[0] : threadsIn(guess);
  std::optional<size_t> iterations;
  for (int64_t first = 0; first < threadsIn(guess); first += threads) {
    // For each level, the positions of the elements that are combined.
    std::map<size_t, std::multiset<std::pair<int64_t, int64_t>>> levels;
    for (int64_t rank = 0; rank < threads; ++rank) {
      ThreadArithmetic::Thread thread = threadOf(guess, first + rank);
      const auto compute = [&](const Ref &formula) { return thread.compute(formula); };
      for (const auto &[counter, value] : arithmetic_.counters)
        if (value)
          thread.values[counter] = compute(value);
      std::ranges::for_each(start_, compute);
      size_t level = 0;
      for (; compute(continues_); std::ranges::for_each(after_, compute), ++level) {
        if (level > kMaxLevels)
          return std::nullopt;
        if (!std::ranges::all_of(
                guards_, [&](const auto &guard) { return compute(guard.first) || !guard.second; }))
          continue;
        std::vector<int64_t> values;
        values.reserve(watched_.size());
        for (const Watched &each : watched_)
          values.push_back(each.formula ? compute(each.formula) : rank);
        const auto [own, partner] = std::ranges::minmax(std::span(values).first(elements.size()));
        for (size_t at = 0; at < values.size(); ++at)
          shape.roles[at] &= (values[at] == own ? Own : 0U) |
                             (values[at] == partner ? Partner : 0U) |
                             (values[at] == partner - own ? Distance : 0U);
        levels[level].emplace(own, partner);
      }
      if (thread.isUndefined || std::exchange(iterations, level).value_or(level) != level)
        return std::nullopt;
    }
    const int64_t count = int64_t{1} << levels.size();
    const auto formTree = [&](bool upward) {
      int64_t pairs = count;
      return std::ranges::all_of(levels, [&](const auto &level) {
        pairs /= 2;
        const int64_t distance = upward ? count / pairs / 2 : pairs;
        int64_t next = 0;
        return std::ssize(level.second) == pairs &&
               std::ranges::all_of(level.second, [&](const auto &pair) {
                 const int64_t own = (upward ? 2 * distance : 1) * next++;
                 return pair == std::pair(own, own + distance);
               });
      });
    };
    if (first == 0)
      std::tie(shape.ascends, shape.size) = std::pair(formTree(true), count);
    if (count == 1 || count != shape.size || !formTree(shape.ascends))
      return std::nullopt;
  }
  return std::ranges::count(std::span(shape.roles).first(elements.size()), 0U) > 0
             ? std::nullopt
             : std::optional(shape);
}

void ReductionTree::findSize() {
  for (Guess guess : site.guesses) {
    std::set<Var> equal, mayEqual;
    for (const auto &[form, symbol, mayBeLoose] : arithmetic_.inputs) {
      const auto given = guess.arguments.find(form->variable);
      if (form->variable && given == guess.arguments.end() && !site.guessesArguments)
        refuse(loop, "the levels of the tree depend on ", quote(form),
               ", whose value is not known");
      const int64_t value = guess.arguments[symbol] =
          wrapped(!form->variable                  ? form->value
                  : given != guess.arguments.end() ? given->second
                                                   : guess.block[0],
                  form->type);
      if (value == guess.block[0])
        equal.insert(symbol);
      if (value == guess.block[0] || (!guess.isExact && !form->variable))
        mayEqual.insert(symbol);
    }
    const bool isRow = guess.block[1] * guess.block[2] == 1 && !worksOnRows;
    // With one block and no name for its size, the code is simpler if written for that block.
    if (isRow && !site.isRecorded && (!equal.empty() || !site.hasOneBlock) &&
        (scale(guess, mayEqual, 1) || scale(guess, equal, 2)))
      return;
    for (Guess other = {{kFewestThreads, 1, 1}, false, guess.arguments};
         isRow && !guess.isExact && other.block[0] <= kMostThreads; other.block[0] *= 2)
      if (const auto shape = run(other); shape && shape->size == other.block[0] && fix(other))
        return;
    if (fix(guess))
      return;
  }
  const auto [x, y, z] = site.guesses.front().block;
  refuse(loop, "in a block of ", x, y * z > 1 ? concat("x", y) : "", z > 1 ? concat("x", z) : "",
         " threads, the loop is not a complete reduction tree that pairs neighbours or halves");
}

/// Tries all powers of two, with the `following` inputs equal to the number of threads.
bool ReductionTree::scale(Guess guess, const std::set<Var> &following, int64_t maxPerThread) {
  std::vector<Guess> tried;
  std::optional<Shape> first;
  for (int64_t threads = kFewestThreads; threads <= kMostThreads; threads *= 2) {
    guess.block = {threads, 1, 1};
    for (const Var &symbol : following) {
      if (wrapped(threads, symbol->type) != threads)
        return false;
      guess.arguments[symbol] = threads;
    }
    const auto shape = run(tried.emplace_back(guess));
    first = first ? first : shape;
    if (!shape || shape->size < threads || shape->size > maxPerThread * threads ||
        shape->size * kFewestThreads != first->size * threads || shape->ascends != first->ascends ||
        shape->roles != first->roles)
      return false;
  }
  const Ref width = coordinate(Builtin::BlockDim, 0);
  size = width;
  for (const ThreadArithmetic::Input &input : arithmetic_.inputs)
    if (following.contains(input.symbol)) {
      tests.push_back(equal(width, input.form));
      size = size == width && !input.form->variable ? input.form : size;
    }
  size = constant(first->size / kFewestThreads) * size;
  tests.insert(tests.end(),
               {atLeast(width, constant(kFewestThreads)), equal(binary("&", width, width - 1), 0)});
  accept(tried, *first, following);
  largest = first->size / kFewestThreads * kMostThreads;
  return true;
}

bool ReductionTree::fix(const Guess &guess) {
  const auto shape = run(guess);
  if (!shape)
    return false;
  if (shape->size < kFewestThreads || threadsIn(guess) < kFewestThreads)
    refuse(loop, "the tree is narrower than a warp");
  size = constant(largest = shape->size);

  accept({guess}, *shape, {});
  return true;
}

void ReductionTree::accept(std::vector<Guess> tried, const Shape &shape,
                           const std::set<Var> &following) {
  cases = std::move(tried);
  ascends = shape.ascends;
  for (size_t at = 0; at < watched_.size(); ++at)
    watched_[at].roles = shape.roles[at];
  const Guess &guess = cases.front();

  for (const auto &[form, symbol, mayBeLoose] : arithmetic_.inputs) {
    if (!following.contains(symbol))
      tests.push_back(equal(form, constant(guess.arguments.at(symbol), promoted(form->type))));
    // A cast reaches the whole of a macro only if that has no operator outside parentheses.
    if (Node whole = *constant(1); mayBeLoose) {
      whole.name = concat("sizeof((char)", form->name.substr(1));
      tests.push_back(equal(make(std::move(whole)), 1));
    }
  }
}

bool ReductionTree::holdsForThreads(const Ref &integer, const Ref &at,
                                    const std::function<bool(int64_t, int64_t)> &test) {
  const Ref formula = arithmetic_.formulaOf(integer, ThreadArithmetic::Nothing, at);
  if (!formula)
    return false;
  for (const Guess &guess : cases)
    for (int64_t rank = 0; rank < threadsIn(guess); ++rank) {
      ThreadArithmetic::Thread thread = threadOf(guess, rank);
      const int64_t value = thread.compute(formula);
      if (thread.isUndefined || !test(value, worksOnRows ? thread.index[0] : rank))
        return false;
    }
  return true;
}

} // namespace cuperf::ir
