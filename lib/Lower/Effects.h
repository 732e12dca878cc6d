#pragma once

#include "Frontend/SourceMap.h"
#include "IR/Node.h"

#include <map>

namespace cuperf::lower {

constexpr unsigned kEveryEffect = ir::kTiedToThread | ir::kTiedToBlock | ir::kBlockBarrier |
                                  ir::kWarpCollective | ir::kFence | ir::kReadsAnything |
                                  ir::kWritesAnything | ir::kObservable | ir::kHasShared;

/// Whether memory can be reached through a value of the type.
bool holdsPointer(clang::QualType type, const clang::ASTContext &ast);

/// Whether it uses a carry that it has not set itself.
bool takesCarry(const clang::GCCAsmStmt &assembly);
/// Those of its instructions, without its operands.
unsigned effectsOfAssembly(const clang::AsmStmt &assembly);

/// The effects of code that is not lowered.
class EffectScanner {
public:
  explicit EffectScanner(const SourceMap &source) : source_(source) {}

  unsigned ofCall(const clang::FunctionDecl &callee);
  /// Without what it does to the variables and coordinates that it names itself.
  unsigned ofCode(const clang::Stmt &code) { return scan(&code, false); }

private:
  unsigned ofDestruction(clang::QualType type);
  unsigned scan(const clang::Stmt *code, bool isInCallee);
  std::optional<unsigned> ofKnownFunction(const clang::FunctionDecl &callee) const;

  const SourceMap &source_;
  std::map<const clang::FunctionDecl *, unsigned> known_;
  /// The callee whose body is being read.
  const clang::FunctionDecl *scanned_ = nullptr;
};

} // namespace cuperf::lower
