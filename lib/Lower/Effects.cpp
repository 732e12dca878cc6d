#include "Lower/Effects.h"

#include "Kernel/CudaSyntax.h"
#include "Kernel/Library.h"

#include <llvm/Support/SaveAndRestore.h>

using namespace clang;

namespace cuperf::lower {
namespace {

constexpr unsigned kOfWarp = ir::kWarpCollective | ir::kTiedToThread;
constexpr unsigned kOfMemory = ir::kReadsAnything | ir::kWritesAnything;

unsigned effectsOfOpcode(std::string_view opcode) {
  if (isOneOf(opcode, {"",     "abs",  "add",   "addc", "and",      "bfe",   "bfi",  "bfind",
                       "bmsk", "brev", "clz",   "cnot", "copysign", "cos",   "cvt",  "cvta",
                       "div",  "dp2a", "dp4a",  "ex2",  "fma",      "lg2",   "lop3", "mad",
                       "madc", "max",  "min",   "mov",  "mul",      "neg",   "not",  "or",
                       "popc", "prmt", "rcp",   "rem",  "rsqrt",    "sad",   "selp", "set",
                       "setp", "shf",  "shl",   "shr",  "sin",      "slct",  "sqrt", "sub",
                       "subc", "tanh", "testp", "xor",  "mul24",    "mad24", "szext"}) ||
      (opcode.starts_with('v') && opcode != "vote"))
    return ir::kNoEffect;
  if (isOneOf(opcode, {"shfl", "vote", "match", "redux", "activemask", "mma", "movmatrix"}))
    return kOfWarp;
  if (isOneOf(opcode, {"ld", "ldu", "tex", "prefetch"}))
    return ir::kReadsAnything;
  if (isOneOf(opcode, {"st", "atom", "red"}))
    return kOfMemory;
  return opcode == "trap" ? ir::kAborts : kEveryEffect;
}

/// Without their predicates.
Strings instructionsOf(std::string text) {
  std::ranges::replace_if(text, [](char c) { return c == '{' || c == '}'; }, ' ');
  Strings instructions;
  for (const std::string &instruction : split(text, ';')) {
    std::string_view rest = trim(instruction);
    if (rest.starts_with('@'))
      rest = trim(rest.substr(std::min(rest.find_first_of(" \t"), rest.size())));
    instructions.emplace_back(rest);
  }
  return instructions;
}

std::string_view opcodeOf(std::string_view instruction) {
  return instruction.substr(0, instruction.find_first_of(". \t\n"));
}

unsigned effectsInCooperativeGroups(const FunctionDecl &callee) {
  std::string names = callee.getQualifiedNameAsString();
  for (const ParmVarDecl *parameter : callee.parameters())
    names += parameter->getType().getCanonicalType().getAsString();
  const bool isOfTile =
      names.find("thread_block_tile") != names.npos || names.find("coalesced") != names.npos ||
      names.find("__static_size_tile") != names.npos || names.find("__single_warp") != names.npos;
  if (simpleName(callee) == "this_grid")
    return ir::kNoEffect;
  if (simpleName(callee) == "tiled_partition" ||
      (isOfTile && isOneOf(simpleName(callee), {"thread_rank", "size", "num_threads",
                                                "meta_group_rank", "meta_group_size"})))
    return ir::kTiedToThread;
  const bool spansWarps =
      llvm::any_of(std::array{"<64", "<128", "<256", "<512"},
                   [&](const char *size) { return names.find(size) != names.npos; });
  return isOfTile && !spansWarps && simpleName(callee) != "memcpy_async" ? kOfWarp : kEveryEffect;
}

} // namespace

bool holdsPointer(QualType type, const ASTContext &ast) {
  type = ast.getBaseElementType(type);
  const CXXRecordDecl *record = type->getAsCXXRecordDecl();
  if (!record || !record->hasDefinition())
    return !type->isArithmeticType() && !type->isEnumeralType() && !type->isVectorType();
  return llvm::any_of(
             record->fields(),
             [&](const FieldDecl *field) { return holdsPointer(field->getType(), ast); }) ||
         llvm::any_of(record->bases(), [&](const CXXBaseSpecifier &base) {
           return holdsPointer(base.getType(), ast);
         });
}

bool takesCarry(const GCCAsmStmt &assembly) {
  for (const std::string &instruction : instructionsOf(assembly.getAsmString())) {
    if (isOneOf(opcodeOf(instruction), {"addc", "subc", "madc"}))
      return true;
    if (instruction.find(".cc") != instruction.npos)
      break;
  }
  return false;
}

unsigned effectsOfAssembly(const AsmStmt &assembly) {
  const auto *gnu = dyn_cast<GCCAsmStmt>(&assembly);
  if (!gnu)
    return kEveryEffect;
  const std::string text = gnu->getAsmString();
  const auto has = [&](std::initializer_list<const char *> parts) {
    return llvm::any_of(parts, [&](const char *part) { return text.find(part) != text.npos; });
  };
  unsigned effects = (has({"%tid", "%ntid", "%lane", "%warpid"}) ? ir::kTiedToThread : 0) |
                     (has({"ctaid", "%cluster", "%ncluster", "smem_size"}) ? ir::kTiedToBlock : 0) |
                     (has({"%clock", "%globaltimer", "%smid", "%gridid"}) ? ir::kObservable : 0) |
                     (has({".volatile", ".acq", ".rel"}) ? ir::kFence : 0) |
                     (has({".shared"}) ? ir::kHasShared : 0);
  for (const std::string &instruction : instructionsOf(text))
    effects |= effectsOfOpcode(opcodeOf(instruction));
  // The flag belongs to the thread, and no name shows where it was set.
  if (takesCarry(*gnu))
    effects |= ir::kTiedToThread | ir::kTiedToBlock;
  return effects;
}

std::optional<unsigned> EffectScanner::ofKnownFunction(const FunctionDecl &callee) const {
  const StringRef name = simpleName(callee);
  const LibraryRole role = roleOf(callee);
  if (role == LibraryRole::BlockBarrier || role == LibraryRole::Fence)
    return role == LibraryRole::Fence ? ir::kFence : ir::kBlockBarrier;
  if (topNamespace(callee) == "cooperative_groups")
    return role == LibraryRole::Pure || isa<CXXConstructorDecl, CXXDestructorDecl>(callee)
               ? ir::kNoEffect
               : effectsInCooperativeGroups(callee);
  if (topNamespace(callee) == "nvcuda")
    return kOfWarp;
  if (!topNamespace(callee).empty())
    return std::nullopt;
  if (role == LibraryRole::WarpLevel)
    return name.starts_with("__barrier") || name.starts_with("__nvvm") ? kEveryEffect : kOfWarp;
  if (isOneOf(name,
              {"__assert_fail", "__assertfail", "__trap", "__builtin_trap", "__brkpt", "abort"}))
    return ir::kAborts;
  // They order this launch with its neighbours, and touch no memory themselves.
  if (isOneOf(name, {"cudaGridDependencySynchronize", "cudaTriggerProgrammaticLaunchCompletion"}))
    return ir::kFence | ir::kObservable | ir::kTiedToBlock;
  if (name.starts_with("tex") || name.starts_with("__nv_tex"))
    return ir::kReadsAnything;
  if (name.starts_with("surf"))
    return kOfMemory;
  if (isOneOf(name, {"printf", "vprintf", "malloc", "free", "clock", "clock64", "__nanosleep"}))
    return ir::kObservable;
  // The toolkit's mathematics, which at most writes through its arguments.
  if (role != LibraryRole::Other ||
      (!callee.hasBody() && (callee.getBuiltinID() || name.contains("sincos") ||
                             isOneOf(name, {"frexpf", "modff", "remquof", "norm", "normf"}))))
    return name.starts_with("__nv_atomic") ? ir::kFence : ir::kNoEffect;
  return std::nullopt;
}

unsigned EffectScanner::ofCall(const FunctionDecl &callee) {
  if (callee.isTrivial())
    return ir::kNoEffect;
  const auto [entry, isNew] = known_.try_emplace(callee.getCanonicalDecl(), ir::kNoEffect);
  if (!isNew)
    return entry->second;
  if (const auto effects =
          isLibraryFunction(callee, source_) ? ofKnownFunction(callee) : std::nullopt)
    return entry->second = *effects;
  const FunctionDecl *definition = callee.getDefinition();
  const auto *method = dyn_cast<CXXMethodDecl>(&callee);
  if (!definition || !definition->hasBody() || (method && method->isVirtual()))
    return entry->second = callee.getBuiltinID() ? ir::kNoEffect : kEveryEffect;
  // What a recursive call adds is known only when all of the cycle has been read.
  entry->second = kEveryEffect;
  const llvm::SaveAndRestore inFunction(scanned_, callee.getCanonicalDecl());
  unsigned effects = scan(definition->getBody(), true);
  if (const auto *constructor = dyn_cast<CXXConstructorDecl>(definition))
    for (const CXXCtorInitializer *initializer : constructor->inits())
      effects |= scan(initializer->getInit(), true);
  if (isa<CXXDestructorDecl>(callee)) {
    for (const FieldDecl *field : method->getParent()->fields())
      effects |= ofDestruction(field->getType());
    for (const CXXBaseSpecifier &base : method->getParent()->bases())
      effects |= ofDestruction(base.getType());
  }
  return entry->second = effects;
}

unsigned EffectScanner::ofDestruction(QualType type) {
  const CXXRecordDecl *record = type->getBaseElementTypeUnsafe()->getAsCXXRecordDecl();
  return record && record->getDestructor() ? ofCall(*record->getDestructor()) : ir::kNoEffect;
}

unsigned EffectScanner::scan(const Stmt *code, bool isInCallee) {
  unsigned effects = ir::kNoEffect;
  walk(code, [&](const Stmt &part) {
    if (!isInCallee && coordinateOf(part))
      return false;
    // A function that only calls itself adds nothing to its own effects.
    if (const auto *call = dyn_cast<CallExpr>(&part);
        call && scanned_ && call->getDirectCallee() &&
        call->getDirectCallee()->getCanonicalDecl() == scanned_)
      return true;
    if (const auto *assembly = dyn_cast<AsmStmt>(&part)) {
      effects |= effectsOfAssembly(*assembly);
    } else if (const auto *call = dyn_cast<CallExpr>(&part)) {
      effects |= call->getDirectCallee() && !isa<CUDAKernelCallExpr>(call)
                     ? ofCall(*call->getDirectCallee())
                     : kEveryEffect;
    } else if (const auto *construction = dyn_cast<CXXConstructExpr>(&part)) {
      effects |= ofCall(*construction->getConstructor()) | ofDestruction(construction->getType());
    } else if (const auto *inherited = dyn_cast<CXXInheritedCtorInitExpr>(&part)) {
      effects |= ofCall(*inherited->getConstructor());
    } else if (isa<InitListExpr, CXXParenListInitExpr>(part)) {
      effects |= ofDestruction(llvm::cast<Expr>(part).getType());
    } else if (isa<CXXNewExpr, CXXDeleteExpr>(part)) {
      effects |= ir::kObservable;
    } else if (isa<RecoveryExpr, AtomicExpr>(part)) {
      effects |= kEveryEffect;
    } else if (const auto *cast = dyn_cast<CastExpr>(&part)) {
      effects |= cast->getCastKind() == CK_IntegralToPointer ? kOfMemory : 0;
    } else if (const VarDecl *variable =
                   isa<DeclRefExpr>(part) ? variableOf(llvm::cast<Expr>(&part)) : nullptr) {
      const auto builtin = builtinOf(*variable);
      const auto space = isInCallee ? spaceOf(*variable) : std::nullopt;
      if (builtin)
        effects |= builtin == Builtin::ThreadIdx || builtin == Builtin::BlockDim ? ir::kTiedToThread
                                                                                 : ir::kTiedToBlock;
      else if (space && (space != Space::Constant ||
                         holdsPointer(variable->getType(), variable->getASTContext())))
        effects |= kOfMemory | (space == Space::Shared ? ir::kHasShared : 0);
      else if (isInCallee && variable->isStaticLocal() &&
               !variable->getType().isConstant(variable->getASTContext()))
        effects |= kOfMemory;
    }
    return !isa<UnaryExprOrTypeTraitExpr>(part);
  });
  return effects;
}

} // namespace cuperf::lower
