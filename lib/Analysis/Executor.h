#pragma once

#include "Analysis/Execution.h"

namespace cuperf::ir {

/// Follows the code for `execute`. The thread's own variables are buffers too, of known cells.
class Executor {
public:
  Executor(Algebra &algebra, std::set<Symbol> written)
      : algebra_(algebra), written_(std::move(written)) {}

  Execution run(const Ref &code);
  /// The buffers whose loads it took to be functions of their addresses.
  const std::set<Symbol> &trusted() const { return trusted_; }

private:
  struct Object;
  /// Also a place, which is the same as a pointer to it.
  struct Value : Number {
    /// For a pointer, `value` is the offset into one of these; or it points anywhere.
    std::set<Symbol> buffers;
    /// For a record or an array.
    std::shared_ptr<const Object> object;
    Ref closure;
    /// For a place within an argument: how the kernel and its launcher can name it.
    Ref form;

    bool isSameAs(const Value &other) const;
  };
  struct Cell {
    Type type;
    Value value;
  };
  struct Object {
    std::map<int64_t, Cell> cells;
    /// What has no cell is as in this part of an argument; or else unknown.
    std::shared_ptr<const Value> origin;
  };
  struct State {
    std::map<Symbol, Object> objects;
    bool isDead = false;
  };
  using Address = std::pair<Symbol, int64_t>;
  /// The states that jump to the end of a loop's body, of a loop or `switch`, or of a function.
  struct Exit {
    State state{.isDead = true};
    std::optional<Value> result;
  };

  // Execution.cpp
  void statement(const Ref &code);
  /// Temporaries and a helper's variables are dropped as they end, or each branch would copy them.
  std::vector<Symbol> liveObjects() const;
  void endObjectsBut(const std::vector<Symbol> &outer);
  void declare(const Var &variable, const Ref &initialiser);
  /// Runs both, and merges their states.
  void branch(const Ref &test, const Value &condition, const std::function<void(bool)> &arm);
  void choose(const Ref &code);
  void leave(Exit &exit, const std::optional<Value> &result = std::nullopt);
  Value call(const Ref &node, const std::vector<Var> &parameters, const Ref &body,
             size_t firstArgument);
  Value opaque(const Ref &node);

  // Loops.cpp
  void loop(const Ref &code);
  /// Returns the value of the condition. `after` gets the states that leave the loop.
  Value iterate(const Ref &code, Exit &after);
  bool widen(const State &entry, const State &end, std::map<Address, Cell> &changing);
  void count(LoopFacts &facts, const Value &condition, const State &entry,
             const std::map<Address, Polynomial> &starts,
             const std::map<Address, Polynomial> &steps, Symbol firstInLoop);

  // Arithmetic.cpp
  Value evaluate(const Ref &node);
  Value compute(const Ref &node);
  Value arithmetic(const std::string &operation, const Value &left, const Value &right,
                   const Type &leftType, const Type &rightType);
  Value converted(const Value &value, const Type &from, const Type &to);
  Value function(const std::string &operation, const Type &type, const std::vector<Value> &operands,
                 const Ref &node = nullptr);
  Value exact(Value value, const Type &type);
  Value moved(const Value &pointer, const Value &count, const Type &countType, int64_t bytes);
  Value unknown(const Type &type);
  Value update(const Ref &node);

  // Memory.cpp
  Value placeOf(const Ref &node);
  Value bufferOf(const Var &variable);
  Value temporary(const Value &value, const Type &type);
  bool isOwn(Symbol buffer) const;
  Value load(const Value &place, const Type &type, const Ref &node);
  Value read(const Object &object, int64_t offset, const Type &type, const Ref &form);
  Value argumentAt(const Value &origin, int64_t offset, const Type &type, const Ref &form);
  void store(const Value &place, const Type &type, const Value &value, const Ref &node);
  void write(Object &object, int64_t offset, const Type &type, const Value &value);
  void note(const Value &place, const Type &type, const Ref &node, bool reads, bool writes);
  void markChanged(Symbol buffer);
  void escape(const Value &value);
  void forget(Symbol buffer);
  /// Hands a pointer or a record to code that is not followed.
  void give(const Value &value, const Type &type, const Ref &node, std::set<Symbol> &seen);
  Value merged(const Value &one, const Value &other, const Type &type, const Value *condition);
  State merged(const State &one, const State &other, const Value *condition);

  Algebra &algebra_;
  Execution result_;
  State state_;
  std::set<Symbol> written_, trusted_;
  /// The thread's own buffers that may change by other names.
  std::set<Symbol> escaped_;
  std::map<Var, Value> references_;
  /// Those that a reference keeps alive, also one within a record.
  std::map<Symbol, Var> namedTemporaries_;
  std::set<const Node *> ambiguous_;
  /// By loop, the cells that its iterations change.
  std::map<const Node *, std::map<Address, Cell>> changing_;
  std::vector<Condition> conditions_;
  std::vector<const LoopFacts *> loops_;
  Exit *breaks_ = nullptr, *continues_ = nullptr, *returns_ = nullptr;
  Type resultType_ = voidType();
  bool returnsPlace_ = false;
  /// The outermost call that is being followed.
  Ref site_;
  /// A loop is only being searched for what it changes, so nothing is recorded.
  bool isTrial_ = false;
  size_t jumps_ = 0, returnCount_ = 0, steps_ = 0;
  int depth_ = 0;
};

} // namespace cuperf::ir
