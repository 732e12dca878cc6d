#include "Transform/ReadAhead.h"

#include "Analysis/Liveness.h"
#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "Transform/Operands.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// What a batch may hold in registers, and how long its unrolled code may be.
constexpr int64_t kMaxBatchBytes = 512;
constexpr size_t kMaxBatchNodes = 6000;
constexpr int64_t kShortestLoop = 32;

class LoopBatcher {
public:
  LoopBatcher(Nest &nest, const LoopFacts &loop)
      : nest_(nest), algebra_(nest.algebra), loop_(loop),
        statements_(statementsOf(loop.node->operand(kLoopBody))) {}

  /// Null where the loop stays as it is.
  Ref run(int depth, bool needsStore) {
    const Ref &node = loop_.node;
    if (!loop_.isRegular || effectsOf(node) != kNoEffect || contains(node, Kind::Atomic) ||
        contains(node, Kind::Invoke) || contains(node, Kind::Declaration) ||
        findNode(node,
                 [](const Ref &each) { return each->is(Kind::Let) && each->variable->value; }) ||
        (needsStore && !nest_.execution.isWritten(std::nullopt, &loop_)) ||
        std::abs(algebra_.valueOf(loop_.end - loop_.begin).value_or(kShortestLoop)) <
            kShortestLoop ||
        !track(node->operand(kLoopCondition)) || !track(node->operand(kLoopStep)->operand(1)))
      return nullptr;
    int64_t bytes = 0;
    for (const MemoryAccess *access : nest_.execution.accessesIn(node->operand(kLoopBody)))
      if (canLoadAhead(*access)) {
        loads_.push_back(access);
        bytes += access->type->mostBytes;
      }
    while (depth > 2 && (depth * bytes > kMaxBatchBytes || depth * sizeOf(node) > kMaxBatchNodes))
      depth /= 2;
    return loads_.empty() ? nullptr : batched(depth);
  }

private:
  bool isInvariant(const Polynomial &value) const {
    return std::ranges::all_of(algebra_.leavesOf(value), [&](Symbol leaf) {
      return leaf < loop_.symbol || algebra_[leaf].kind <= Meaning::Kind::Index;
    });
  }

  /// The statement of the body that always evaluates the node; or null.
  Ref statementOf(const Ref &node) const {
    const Refs path = pathTo(loop_.node->operand(kLoopBody), node);
    const auto own = std::ranges::find_first_of(path, statements_);
    const auto mayBeSkipped = [](const Ref &each) {
      return each->is(Kind::Select) || isOneOf(each->name, {"&&", "||"}) ||
             each->is(Kind::Lambda) || each->is(Kind::Opaque) || each->isStatement();
    };
    return own != path.end() &&
                   ((*own)->is(Kind::Evaluate) || (*own)->is(Kind::Let) || (*own)->is(Kind::If)) &&
                   std::none_of(own + 1, path.end(), mayBeSkipped)
               ? *own
               : nullptr;
  }

  bool canLoadAhead(const MemoryAccess &access) {
    const Ref statement = statementOf(access.node);
    const bool updates = access.node->is(Kind::Store);
    if (!access.reads || !access.buffer || !access.isDirect() || !statement ||
        access.place()->isBitField || access.place()->givesPlace || access.type->isVolatile ||
        !access.type->isPlain || access.type->isArray() || access.type->spelling.empty() ||
        (updates && (!access.node->operand(1) || !access.type->isArithmetic())) ||
        !algebra_.dependsOn(access.offset, loop_.symbol) ||
        std::ranges::count(nest_.execution.accesses, access.node, &MemoryAccess::node) != 1)
      return false;
    const std::set<Var> before = tracked_;
    const auto changesAddress = [&](const Var &each) { return mayChange(statement, each); };
    if (track(addressOf(access.place())) &&
        std::ranges::none_of(freeVariablesOf(access.place()), changesAddress) &&
        isUnwritten(access, statement))
      return true;
    tracked_ = before;
    return false;
  }

  /// Whether no earlier iteration, and no earlier part of this one, writes the element.
  bool isUnwritten(const MemoryAccess &load, const Ref &statement) {
    if (!nest_.execution.isWritten(load.buffer, &loop_))
      return true;
    const Polynomial stride = load.offset.factorOf(loop_.symbol);
    if (!algebra_.isOnHost(stride) ||
        !isInvariant(load.offset - stride * Polynomial::of(loop_.symbol)))
      return false;
    Polynomials needs = load.needs;
    addAll(needs, loop_.needs);
    needs.push_back((stride.positivePart() == 0 ? 0 - stride : stride) - load.type->bytes);
    for (const MemoryAccess &store : nest_.execution.accesses) {
      if (!store.writes || !store.isIn(loop_) || (store.buffer && store.buffer != load.buffer))
        continue;
      // Accesses are listed in the order in which they run.
      if (!store.hasElementOf(load) || &store < &load ||
          (&store != &load && contains(statement, store.site) && !contains(store.site, load.node) &&
           !statement->is(Kind::If)))
        return false;
      addAll(needs, store.needs);
    }
    return nest_.launch.tryToRequire(needs);
  }

  /// Adds the variables of the loop that the expression needs, if they can run ahead of the rest.
  bool track(const Ref &expression) {
    if (!expression)
      return true;
    const auto readsMemory = [](const Ref &node) {
      const Var holder = node->is(Kind::Load) ? holderOf(node->operand(0)) : nullptr;
      return node->is(Kind::Call) || node->is(Kind::Lambda) ||
             (node->is(Kind::Load) &&
              (!holder || holder->isReference ||
               (!holder->isPrivate() && holder->storage < Storage::Launch && !holder->value)));
    };
    if (!isPure(expression) || findNode(expression, readsMemory))
      return false;
    for (const Var &variable : freeVariablesOf(expression)) {
      const auto declares = [&](const Ref &each) {
        return each->is(Kind::Let) && each->variable == variable;
      };
      if (variable->isReference ||
          (nest_.execution.changed.contains(variable) && isAddressTaken(nest_.code(), variable)))
        return false;
      if ((!mayChange(loop_.node, variable) && std::ranges::none_of(statements_, declares)) ||
          !tracked_.insert(variable).second)
        continue;
      if (!variable->type->isScalar())
        return false;
      for (const Ref &statement : statements_)
        if (declares(statement)
                ? !statement->operand(0) || !track(statement->operand(0))
                : mayChange(statement, variable) && (!isUpdateOf(statement, variable) ||
                                                     !track(statement->operand(0)->operand(1))))
          return false;
    }
    return true;
  }

  bool isTracked(const Ref &statement) const {
    return std::ranges::any_of(tracked_, [&](const Var &variable) {
      return statement->is(Kind::Let) ? statement->variable == variable
                                      : isUpdateOf(statement, variable);
    });
  }

  Ref batched(int depth) const {
    const Ref &test = loop_.node->operand(kLoopCondition);
    const Ref step = evaluate(loop_.node->operand(kLoopStep));
    const Var turn = newVariable("turn", intType());
    Code all, batch, scout;
    all.addAll(loop_.node->operand(kLoopStart));
    const Ref count = all.constant("kDepth", depth);
    Replacements loaded;
    for (const Ref &statement : statements_) {
      for (const MemoryAccess *load : loads_)
        if (statementOf(load->node) == statement) {
          const Ref slot =
              Ref(batch.variable(nameFor(nest_, *load, "Ahead"),
                                 arrayOf(withConst(load->type, false), valueOf(count))))[turn];
          scout.add(assign(slot, load->writes ? valueOf(load->place()) : load->node));
          loaded[load->node.get()] = slot;
        }
      if (isTracked(statement))
        scout.add(withComment(statement, ""));
    }
    scout.add(step);
    std::map<Var, Var> copies;
    for (const Var &variable : freeVariablesOf(block({evaluate(test), scout.block()})))
      if (tracked_.contains(variable))
        copies[variable] = batch.variable(nameAfter(variable->name, "ahead"),
                                          withConst(variable->type, false), variable);
    const Ref isWhole = batch.variable("isWhole", boolType(), boolean(true));
    batch.add(unrolledLoop(
        turn, count,
        duplicate(scope({assign(isWhole, allOf({isWhole, test})), ifThen(isWhole, scout.block())}),
                  copies)));
    batch.add(ifThen(negated(valueOf(isWhole)), jump(Kind::Break)));
    batch.add(unrolledLoop(
        turn, count, duplicate(block({withLoaded(loop_.node->operand(kLoopBody), loaded), step}))));
    all.comment("Whole batches load first; the last iterations run as they were written.");
    all.add(whileLoop(boolean(true), batch.block()));
    Node tail = copyOf(loop_.node);
    tail.operands[kLoopStart] = block({});
    tail.comment.clear();
    all.add(make(std::move(tail)));
    return withComment(scope(all.statements()), loop_.node->comment);
  }

  static Ref withLoaded(const Ref &code, const Replacements &loaded) {
    return rewrite(code, [&](const Ref &node) -> Ref {
      const auto found = loaded.find(node.get());
      if (found == loaded.end())
        return nullptr;
      if (node->is(Kind::Load))
        return valueOf(found->second);
      return assign(node->operand(0), binary(node->name.substr(0, node->name.size() - 1),
                                             found->second, withLoaded(node->operand(1), loaded)))
          ->operand(0);
    });
  }

  Nest &nest_;
  Algebra &algebra_;
  const LoopFacts &loop_;
  const Refs statements_;
  std::set<Var> tracked_;
  std::vector<const MemoryAccess *> loads_;
};

} // namespace

ReadAhead readAhead(Nest &nest, int depth, bool needsStore) {
  ReadAhead result;
  result.body = rewrite(nest.body, [&](const Ref &node) -> Ref {
    const LoopFacts *loop = node->is(Kind::Loop) && !contains(node->operand(kLoopBody), Kind::Loop)
                                ? nest.execution.loopOf(node)
                                : nullptr;
    const Ref batched = loop ? LoopBatcher(nest, *loop).run(depth, needsStore) : nullptr;
    result.loops += batched != nullptr;
    return node->isStatement() ? batched : node;
  });
  if (result.loops == 0)
    nest.launch.mismatch("no long loop loads what its earlier iterations are sure to leave alone");
  return result;
}

} // namespace cuperf::ir
