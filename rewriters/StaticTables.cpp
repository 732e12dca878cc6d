#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/LocalTables.h"
#include "Kernel/Facts/Uses.h"
#include "rewriters/RewriteContext.h"

#include <clang/AST/ASTLambda.h>
#include <llvm/ADT/SetVector.h>

using namespace clang;

namespace cuperf {
namespace {

/// With its address, code could tell one copy from many, or write to it after all.
void requireOnlyReads(const VarDecl &table, const FunctionDecl &owner,
                      const RewriteContext &context) {
  for (const Use &use : usesOf(table, context.index)) {
    const Stmt *outer = use.lvalue;
    const auto leadsToElement = [&](const Stmt *parent) {
      const auto *cast = dyn_cast_or_null<ImplicitCastExpr>(parent);
      const auto *element = dyn_cast_or_null<ArraySubscriptExpr>(parent);
      return (cast && cast->getCastKind() == CK_ArrayToPointerDecay) ||
             (element && element->getBase() == outer) || isa_and_nonnull<ParenExpr>(parent);
    };
    while (leadsToElement(context.index.parentOf(*outer, owner)))
      outer = context.index.parentOf(*outer, owner);
    const Stmt *user = context.index.parentOf(*outer, owner);
    if (!isa_and_nonnull<UnaryExprOrTypeTraitExpr>(user) &&
        (cast<Expr>(outer)->isPRValue() ||
         useOf(*cast<Expr>(outer), owner, context.index).kind != Use::Kind::Read))
      context.refuse(*use.lvalue, "`", table.getNameAsString(),
                     "` is used other than by reading an element");
  }
}

/// In some configuration. What follows the last `;` or brace ahead of the place is taken to be its
/// own.
bool mayFollow(std::string_view specifier, SourceLocation place, const RewriteContext &context) {
  const auto [file, offset] = context.source.sources().getDecomposedExpansionLoc(place);
  const std::string_view before = context.source.contentsOf(file).substr(0, offset);
  llvm::SetVector<std::string, Strings, std::set<std::string>> words;
  for (const RawToken &token :
       rawTokensOf(std::string(before.substr(before.find_last_of(";{}") + 1))))
    words.insert(token.text);
  for (size_t next = 0; next < words.size();)
    for (const Directives::MacroLine &line : context.index.directives().linesOf(words[next++]))
      words.insert_range(line.tokens);
  return words.contains(std::string(specifier));
}

void makeStatic(const VarDecl &table, const RewriteContext &context, Attempt &attempt) {
  const FunctionDecl &owner = *ownerOf(table);
  const Location where = context.source.locate(table.getLocation());
  const std::string name = concat("`", table.getNameAsString(), "`");
  const DeclStmt *statement = nullptr;
  forEach<DeclStmt>(owner.getBody(), [&](const DeclStmt &each) {
    statement = llvm::is_contained(each.decls(), &table) ? &each : statement;
  });
  if (owner.isConstexpr() || mayFollow("constexpr", owner.getLocation(), context) ||
      isLambdaCallOperator(&owner))
    throw Refusal(where, "a `constexpr` function or a lambda cannot hold a static ", name);
  if (!statement || !statement->isSingleDecl() || table.getStorageClass() != SC_None ||
      table.hasAttrs() || statement->getBeginLoc().isMacroID() || table.getLocation().isMacroID())
    throw Refusal(where, name, " is declared with other variables, with attributes, or by a macro");
  if (mayFollow("static", table.getLocation(), context))
    throw Refusal(where, name, " may be static in another configuration");
  const QualType element = context.index.context().getBaseElementType(table.getType());
  if (!element->isArithmeticType() || element.isVolatileQualified())
    throw Refusal(where, "the elements of ", name, " are not of an arithmetic type");
  // A static variable's initialiser must be a constant in every configuration.
  const Dependencies dependencies = dependenciesOf(*statement, owner, context.index);
  if (!dependencies.variations.empty())
    throw Refusal(dependencies.variations.front().remark("in which the table may not be constant"));
  if (const auto hidden = unseenUseOf(table.getName(), owner, context.source))
    throw Refusal(*hidden, "this use of ", name, " was not analysed");
  requireOnlyReads(table, owner, context);
  attempt.editor.wrap(statement->getBeginLoc(), "static ", "");
  attempt.summary = concat("keep one ", name, " for all threads");
}

void run(RewriteContext &context) {
  if (!context.isWanted())
    return;
  for (const VarDecl *table : localTablesOf(context.kernel, context.index)) {
    const Location where = context.source.locate(table->getLocation());
    context.attempt(where, where, [&](Attempt &attempt) { makeStatic(*table, context, attempt); });
  }
}

const Registered<Rewriter> rewriter{{
    "static-tables",
    "",
    "Makes a constant lookup table `static`, so that threads do not each write their own.",
    R"(If a `const` or `constexpr` array in a kernel or device function is indexed at run time, nvcc
makes every thread fill its own copy in local memory. A `static` array exists once, and is read
through the cache. Tables of up to 32 bytes, and those indexed only by loops with a fixed trip
count, are left alone.

It refuses if the table's address is used, if its values or type depend on the [build
configuration](../rewrites.md#other-configurations), and in `constexpr` functions and lambdas.)",
    R"(__global__ void toHex(const unsigned char *bytes, int *digits) {
  const int codes[] = {48, 49, 50, 51, 52, 53, 54, 55, 56, 57, 97, 98, 99, 100, 101, 102};
  digits[threadIdx.x] = codes[bytes[threadIdx.x] & 15];
})",
    0,
    nullptr,
    run,
    {},
    [](const KernelModel &model) { return model.hasLocalTable; },
}};

} // namespace
} // namespace cuperf
