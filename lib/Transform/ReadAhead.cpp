#include "Transform/ReadAhead.h"

#include "Analysis/Liveness.h"
#include "IR/Build.h"
#include "IR/Query.h"
#include "Transform/AddressSlice.h"

#include <algorithm>

namespace cuperf::ir {
namespace {

/// What a batch may hold in registers, and how long its unrolled code may be.
constexpr int64_t kMaxBatchBytes = 512;
constexpr size_t kMaxBatchNodes = 6000;
constexpr int64_t kShortestLoop = 32;

using Accesses = std::vector<const MemoryAccess *>;

/// A loop that every iteration runs is where the time goes, and is batched itself.
bool hasCertainLoop(const Ref &code) {
  return code->is(Kind::Loop) ||
         (code->is(Kind::Block) && std::ranges::any_of(code->operands, hasCertainLoop));
}

Ref numberOfAddress(const Ref &place) { return convert(addressOf(place), sizeType()); }

class LoopBatcher {
public:
  LoopBatcher(Nest &nest, const LoopFacts &loop, const ReadAheadOptions &options)
      : nest_(nest), algebra_(nest.algebra), loop_(loop), options_(options),
        body_(loop.node->operand(kLoopBody)), statements_(statementsOf(body_)),
        isInnermost_(!contains(body_, Kind::Loop)), slice_(nest, loop.node) {}

  /// Null where the loop stays as it is.
  Ref run() {
    const Ref &node = loop_.node;
    const auto cannotRepeat = [](const Ref &each) {
      return each->is(Kind::Atomic) || each->is(Kind::Invoke) || each->is(Kind::Declaration) ||
             (each->is(Kind::Let) && each->variable->value);
    };
    if (!loop_.isRegular || effectsOf(node) != kNoEffect || findNode(node, cannotRepeat) ||
        findReachable(node, [](const Ref &each) { return each->is(Kind::Atomic); }) ||
        hasCertainLoop(body_) ||
        (options_.needsStore && !nest_.execution.isWritten(std::nullopt, &loop_)) ||
        std::abs(algebra_.valueOf(loop_.end - loop_.begin).value_or(kShortestLoop)) <
            kShortestLoop ||
        !slice_.track(node->operand(kLoopCondition)) ||
        !slice_.track(node->operand(kLoopStep)->operand(1)))
      return nullptr;
    int64_t bytes = 0;
    for (const MemoryAccess *access : nest_.execution.accessesIn(body_))
      if (const auto rivals = canLoadAhead(*access) ? rivalsOf(*access) : std::nullopt) {
        loads_.push_back({access, *rivals});
        bytes += access->type->mostBytes;
      }
    // A thread's own line comes in whole sectors anyway, and each rival is tested against the
    // batch.
    const bool isShallow = std::ranges::any_of(loads_, [&](const Load &load) {
      return !load.rivals.empty() ||
             std::abs(load.access->offset.factorOf(loop_.symbol).number().value_or(0)) ==
                 load.access->type->bytes;
    });
    depth_ = options_.depth.value_or(isShallow ? 8 : 32);
    while (depth_ > 2 && (depth_ * bytes > kMaxBatchBytes ||
                          (isInnermost_ && depth_ * sizeOf(node) > kMaxBatchNodes)))
      depth_ /= 2;
    return loads_.empty() ? nullptr : batched();
  }

private:
  struct Load {
    const MemoryAccess *access;
    /// The statements whose stores may hit the batch, which only their addresses can tell.
    Refs rivals;
  };

  bool isInvariant(const Polynomial &value) const {
    return std::ranges::all_of(algebra_.leavesOf(value), [&](Symbol leaf) {
      return leaf < loop_.symbol || algebra_[leaf].kind <= Meaning::Kind::Index;
    });
  }

  /// The statement of the body that always evaluates the node; or null.
  Ref statementOf(const Ref &node) const {
    const Refs path = pathTo(body_, node);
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
    const Ref evaluated = statement->is(Kind::If) ? statement->operand(kCondition) : statement;
    return std::ranges::none_of(freeVariablesOf(access.place()),
                                [&](const Var &each) { return mayChange(evaluated, each); }) &&
           slice_.track(addressOf(access.place()));
  }

  /// `place = value;` with an address that can be computed ahead of it; or null.
  Ref wholeStatementOf(const MemoryAccess &store) const {
    const Ref statement = findNode(body_, [&](const Ref &each) {
      return each->is(Kind::Evaluate) && each->operand(0) == store.node;
    });
    return statement && store.isDirect() && !store.place()->isBitField &&
                   std::ranges::all_of(store.node->operands, isPure)
               ? statement
               : nullptr;
  }

  /// Nothing where an earlier iteration, or an earlier part of this one, may write the element
  /// without that being seen.
  std::optional<Refs> rivalsOf(const MemoryAccess &load) {
    const Polynomial stride = load.offset.factorOf(loop_.symbol);
    Refs rivals;
    Polynomials needs;
    for (const MemoryAccess &store : nest_.execution.accesses) {
      if (!store.writes || !store.isIn(loop_) || (store.buffer && store.buffer != load.buffer))
        continue;
      // Accesses are listed in the order in which they run.
      if (store.hasElementOf(load) && &store >= &load && algebra_.isOnHost(stride) &&
          isInvariant(load.offset - stride * Polynomial::of(loop_.symbol))) {
        for (const Polynomials *more : {&load.needs, &store.needs, &loop_.needs})
          addAll(needs, *more);
        addAll(needs, {(stride.positivePart() == 0 ? 0 - stride : stride) - load.type->bytes});
      } else if (const Ref statement = wholeStatementOf(store);
                 statement && store.buffer && isSame(store.type, load.type) && !load.writes &&
                 load.type->isArithmetic() && !algebra_.dependsOn(store.offset, loop_.symbol)) {
        rivals.push_back(statement);
      } else {
        return std::nullopt;
      }
    }
    return nest_.launch.tryToRequire(needs) ? std::optional(rivals) : std::nullopt;
  }

  /// If the loop updates consecutive elements in place: all its accesses of that buffer.
  Accesses lineOf(const Load &load) const {
    const MemoryAccess &first = *load.access;
    const int64_t step =
        algebra_.valueOf(first.offset.factorOf(loop_.symbol) * loop_.step).value_or(0);
    Accesses line = nest_.execution.accessesIn(body_);
    std::erase_if(line, [&](const MemoryAccess *each) { return each->buffer != first.buffer; });
    const auto isAlike = [&](const MemoryAccess *each) {
      return each->hasElementOf(first) && each->isDirect() && isPure(each->place()) &&
             !each->place()->givesPlace && each->needs == first.needs;
    };
    const auto alwaysStores = [&](const MemoryAccess *each) {
      return each->writes && statementOf(each->node);
    };
    return isInnermost_ && load.rivals.empty() && first.type->isArithmetic() &&
                   std::abs(step) == first.type->bytes && first.type->mostBytes < kPacketBytes &&
                   depth_ * first.type->mostBytes >= kPacketBytes &&
                   std::ranges::all_of(line, isAlike) && std::ranges::any_of(line, alwaysStores)
               ? line
               : Accesses();
  }

  /// Single elements, each in another sector for each lane, would cost most of the time.
  void addLine(const MemoryAccess &first, const Accesses &line) {
    const Type type = withConst(first.type, false);
    const Ref width = all_.constant("kWidth", constant(kPacketBytes / type->mostBytes));
    const Packet packet(options_.nameType("Vector"), type, width);
    all_.add(packet.declaration);
    const bool ascends = algebra_.valueOf(first.offset.factorOf(loop_.symbol) * loop_.step) > 0;
    const Ref position = ascends ? Ref(turn_) : count_ - 1 - turn_;
    const Ref lowest =
        batch_.variable(nameFor(nest_, first, "Line"), pointerTo(type), zeroOf(pointerTo(type)));
    scout_.add(ifThen(equal(position, 0), assign(lowest, addressOf(first.place()))));
    const Ref held =
        batch_.variable(nameFor(nest_, first, "Vectors"), arrayOf(packet.type, count_ / width));
    const Var each = newVariable("chunk", intType());
    const Ref stored = convert(lowest, pointerTo(packet.type))[each];
    isAligned_ = equal(convert(lowest, sizeType()) % (width * bytesOf(type)), 0);
    fetch_ = unrolledLoop(each, count_ / width, assign(held[each], stored));
    writeBack_ = duplicate(unrolledLoop(each, count_ / width, assign(stored, held[each])));
    Operand{line}.replaceWith(packet.itemOf(held[position / width], position % width), inLine_);
  }

  void addLoad(const Load &load) {
    const MemoryAccess &access = *load.access;
    const Ref slot = Ref(batch_.variable(nameFor(nest_, access, "Ahead"),
                                         arrayOf(withConst(access.type, false), count_)))[turn_];
    scout_.add(assign(slot, access.writes ? valueOf(access.place()) : access.node));
    loaded_[access.node.get()] = valueOf(slot);
    if (load.rivals.empty())
      return;
    const Ref low = batch_.variable("lowest", sizeType(), unary("~", constant(0, sizeType())));
    const Ref high = batch_.variable("highest", sizeType(), 0);
    const Ref isStale = batch_.variable("isStale", boolType(), boolean(false));
    const Ref address = numberOfAddress(access.place());
    scout_.add(assign(low, minimum(low, address)));
    scout_.add(assign(high, maximum(high, address)));
    loaded_[access.node.get()] = select(isStale, access.node, slot);
    for (const Ref &rival : load.rivals)
      checks_[rival].push_back(
          ifThen(atMost(numberOfAddress(rival->operand(0)->operand(0)) - low, high - low),
                 assign(isStale, boolean(true))));
  }

  Ref batched() {
    const Ref &test = loop_.node->operand(kLoopCondition);
    const Ref step = evaluate(loop_.node->operand(kLoopStep));
    all_.addAll(loop_.node->operand(kLoopStart));
    count_ = valueOf(all_.constant("kDepth", depth_));
    for (const Ref &statement : statements_) {
      for (const Load &load : loads_)
        if (statementOf(load.access->node) != statement ||
            inLine_.contains(load.access->node.get()) ||
            inLine_.contains(load.access->place().get()))
          continue;
        else if (const Accesses line = isAligned_ ? Accesses() : lineOf(load); !line.empty())
          addLine(*load.access, line);
        else
          addLoad(load);
      if (slice_.includes(statement))
        scout_.add(withComment(statement, ""));
    }
    scout_.add(step);
    std::map<Var, Var> copies;
    for (const Var &variable : freeVariablesOf(block({evaluate(test), scout_.block()})))
      if (slice_.tracks(variable))
        copies[variable] = batch_.variable(nameAfter(variable->name, "ahead"),
                                           withConst(variable->type, false), variable);
    const Ref isWhole = batch_.variable("isWhole", boolType(), boolean(true));
    batch_.add(unrolledLoop(
        turn_, count_,
        duplicate(scope({assign(isWhole, allOf({isWhole, test})), ifThen(isWhole, scout_.block())}),
                  copies)));
    batch_.add(ifThen(negated(valueOf(isWhole)), jump(Kind::Break)));
    if (isAligned_)
      batch_.add(
          ifThen(negated(isAligned_), duplicate(block({body_, step, jump(Kind::Continue)}))));
    batch_.add(fetch_);
    batch_.add(withUnroll(forLoop(turn_, 0, count_, 1, duplicate(block({withLoaded(body_), step}))),
                          isInnermost_ ? "" : "1"));
    batch_.add(writeBack_);
    all_.comment(
        "Each full batch prefetches its operands; the remaining iterations run the original code.");
    all_.add(whileLoop(boolean(true), batch_.block()));
    Node tail = copyOf(loop_.node);
    tail.operands[kLoopStart] = block({});
    tail.comment.clear();
    all_.add(make(std::move(tail)));
    return withComment(scope(all_.statements()), loop_.node->comment);
  }

  Ref withLoaded(const Ref &code) const {
    if (const auto found = inLine_.find(code.get()); found != inLine_.end())
      return found->second;
    const auto loaded = loaded_.find(code.get());
    if (loaded != loaded_.end() && code->is(Kind::Load))
      return loaded->second;
    const Ref own = mapOperands(code, [&](const Ref &part) { return withLoaded(part); });
    if (loaded != loaded_.end())
      return assign(own->operand(0), binary(own->name.substr(0, own->name.size() - 1),
                                            loaded->second, own->operand(1)))
          ->operand(0);
    const auto checks = checks_.find(code);
    return checks == checks_.end() ? own : scope({scope(checks->second), own});
  }

  Nest &nest_;
  Algebra &algebra_;
  const LoopFacts &loop_;
  const ReadAheadOptions &options_;
  const Ref body_;
  const Refs statements_;
  const bool isInnermost_;
  AddressSlice slice_;
  int depth_ = 0;
  std::vector<Load> loads_;

  const Var turn_ = newVariable("turn", intType());
  Ref count_;
  /// What stands for the loop; one batch; and one iteration of that which runs ahead.
  Code all_, batch_, scout_;
  Replacements loaded_, inLine_;
  std::map<Ref, Refs> checks_;
  /// For a line that moves in packets; else null.
  Ref isAligned_, fetch_, writeBack_;
};

} // namespace

ReadAhead readAhead(Nest &nest, const ReadAheadOptions &options) {
  ReadAhead result;
  result.body = rewrite(nest.body, [&](const Ref &node) -> Ref {
    const LoopFacts *loop = node->is(Kind::Loop) ? nest.execution.loopOf(node) : nullptr;
    const Ref batched = loop ? LoopBatcher(nest, *loop, options).run() : nullptr;
    result.loops += batched != nullptr;
    return node->isStatement() ? batched : node;
  });
  if (result.loops == 0)
    nest.launch.mismatch(
        "no long loop has a load that is provably independent of its earlier iterations' stores");
  return result;
}

} // namespace cuperf::ir
