#pragma once

#include "IR/Node.h"

#include <functional>
#include <map>
#include <set>

namespace cuperf::emit {

/// Whether a word means something where the code will stand, so that nothing new may be called so.
using IsTaken = std::function<bool(const std::string &word)>;

/// The names of the variables of one function, such that each use finds its own declaration.
class Naming {
public:
  explicit Naming(IsTaken isTaken) : isTaken_(std::move(isTaken)) {}

  /// Gives names to what the code declares. The user's variables keep theirs where they can.
  void nameAll(const std::vector<ir::Var> &parameters, const ir::Ref &code);
  /// The first call settles the name of a variable that no code declares.
  const std::string &operator()(const ir::Var &variable);
  bool isTaken(const std::string &word) const { return isTaken_(word); }

private:
  void visit(const ir::Ref &node, bool sharesScope = false);
  void declare(const ir::Var &variable);
  void rename(const ir::Var &variable);

  IsTaken isTaken_;
  std::map<ir::Var, std::string> names_;
  std::set<std::string> given_;
  std::vector<ir::Var> visible_;
  /// Where the innermost scope starts in `visible_`.
  size_t scope_ = 0;
};

} // namespace cuperf::emit
