#include "rewriters/Grid/Writer.h"

#include "Kernel/Facts/Uses.h"

#include <clang/AST/TypeLoc.h>

using namespace clang;

namespace cuperf::grid {
namespace {

/// Clang's ranges stop short of the semicolon that ends most statements.
bool lacksSemicolon(const Stmt *statement, const Substitutions &substitutions) {
  statement = bare(statement);
  if (!isa<Expr>(statement) && substitutions.contains(statement))
    return false;
  if (const auto *choice = dyn_cast<IfStmt>(statement))
    return lacksSemicolon(choice->getElse() ? choice->getElse() : choice->getThen(), substitutions);
  if (const auto *loop = dyn_cast<ForStmt>(statement))
    return lacksSemicolon(loop->getBody(), substitutions);
  if (const auto *loop = dyn_cast<WhileStmt>(statement))
    return lacksSemicolon(loop->getBody(), substitutions);
  return !isa<CompoundStmt, DeclStmt, NullStmt>(statement);
}

const Expr *initializerOf(const Decl &declaration) {
  const auto *variable = dyn_cast<VarDecl>(&declaration);
  return variable ? variable->getInit() : nullptr;
}

} // namespace

std::string Writer::splice(const SourceEditor::Span &span, const Stmt *code,
                           const Substitutions &substitutions) const {
  const std::string_view file = context_.source.contentsOf(span.file);
  std::set<std::tuple<size_t, size_t, std::string>> pieces;
  walk(code, [&](const Stmt &node) {
    const auto &table = substitutions.contains(&node) ? substitutions : nest_.coordinates;
    const auto found = table.find(&node);
    if (found == table.end())
      return true;
    // A macro's expansion can be replaced as a whole, with its parentheses and casts.
    const Stmt *whole = &node;
    std::string replacement = found->second;
    while (!editor_.isEditable(whole->getSourceRange()) &&
           isa_and_nonnull<ParenExpr, CastExpr>(context_.parentOf(*whole))) {
      whole = context_.parentOf(*whole);
      const auto *conversion = dyn_cast<ExplicitCastExpr>(whole);
      if (conversion && !isIndexType(conversion->getType(), context_.index.context()))
        context_.refuse(node, "the code to change is only a part of a macro's expansion");
      if (conversion)
        replacement = concat("(", conversion->getType().getCanonicalType().getAsString(), ")",
                             asOperand(replacement));
      if (!isa<ImplicitCastExpr>(whole))
        replacement = asOperand(replacement);
    }
    if (!editor_.isEditable(whole->getSourceRange()))
      context_.refuse(node, "the code to change is only a part of a macro's expansion");
    SourceEditor::Span part = editor_.requireSpan(whole->getSourceRange());
    if ((!isa<Expr>(node) || replacement.empty()) && lacksSemicolon(&node, {}))
      part.end = std::min(span.end, file.find(';', part.end) + 1);
    pieces.emplace(part.begin, part.end, replacement);
    return false;
  });

  std::string result;
  size_t copied = span.begin;
  for (const auto &[begin, end, replacement] : pieces) {
    if (begin < copied || end > span.end)
      context_.refuse(*code, "a macro uses the same text in ways that need different changes");
    result.append(file.substr(copied, begin - copied)).append(replacement);
    copied = end;
  }
  result.append(file.substr(copied, span.end - copied));
  llvm::erase(result, '\r');
  return result;
}

std::string Writer::text(const Stmt &code, const Substitutions &substitutions) const {
  const Stmt *whole = &code;
  while (!editor_.isEditable(whole->getSourceRange()) &&
         isa_and_nonnull<ParenExpr, ImplicitCastExpr>(context_.parentOf(*whole)))
    whole = context_.parentOf(*whole);
  const std::string spliced =
      splice(editor_.requireSpan(whole->getSourceRange()), whole, substitutions);
  const bool isOperand = isa<Expr>(whole) && !substitutions.contains(whole) &&
                         !isa<CompoundStmt>(context_.parentOf(*whole));
  return isOperand ? asWhole(*cast<Expr>(whole), spliced) : spliced;
}

std::string Writer::declarationOf(const Decl &declaration, const DeclStmt &statement,
                                  const Substitutions &substitutions) const {
  if (statement.isSingleDecl())
    return splice(editor_.requireSpan(statement.getSourceRange()), initializerOf(declaration),
                  substitutions) +
           "\n";
  const auto *position = llvm::find(statement.decls(), &declaration);
  const SourceEditor::Span whole = editor_.requireSpan(statement.getSourceRange());
  const auto endOf = [&](const Decl *each) {
    return editor_.requireSpan(each->getSourceRange()).end;
  };
  const bool isFirst = position == statement.decl_begin();
  std::string own =
      splice({whole.file, isFirst ? whole.begin : endOf(position[-1]), endOf(*position)},
             initializerOf(declaration), substitutions);
  if (isFirst)
    return own + ";\n";
  const size_t firstName = editor_.requireSpan((*statement.decl_begin())->getLocation()).begin;
  const std::string specifiers = splice({whole.file, whole.begin, firstName}, nullptr, {});
  return concat(specifiers.substr(0, specifiers.find_first_of("*&")), " ",
                own.substr(own.find(',') + 1), ";\n");
}

Substitutions Writer::withoutUnused(const Stmt &code, Substitutions substitutions) const {
  std::vector<const DeclStmt *> statements;
  walk(&code, [&](const Stmt &node) {
    if (isa<DeclStmt>(node) && isa<CompoundStmt>(context_.parentOf(node)) && &node != &code &&
        editor_.isEditable(node.getSourceRange()))
      statements.push_back(cast<DeclStmt>(&node));
    return !substitutions.contains(&node);
  });
  // First the assignments to variables that nothing reads any more.
  const std::vector<const VarDecl *> changed = variablesChangedBy(&code);
  for (const DeclStmt *statement : llvm::reverse(statements))
    for (const Stmt *later :
         llvm::reverse(cast<CompoundStmt>(context_.parentOf(*statement))->body())) {
      const auto *assignment = dyn_cast<BinaryOperator>(later);
      const VarDecl *variable = assignment && assignment->getOpcode() == BO_Assign
                                    ? variableOf(assignment->getLHS())
                                    : nullptr;
      if (!llvm::is_contained(statement->decls(), variable) ||
          llvm::count(changed, variable) != 1 ||
          assignment->getRHS()->HasSideEffects(context_.index.context(), false) ||
          llvm::any_of(nest_.touchesIn(Step{later}), std::mem_fn(&Touch::writes)) ||
          !editor_.isEditable(later->getSourceRange()))
        continue;
      Substitutions trial = substitutions;
      trial[statement] = trial[later] = "";
      if (!names_.isUsed(variable->getNameAsString(), text(*context_.parentOf(*statement), trial)))
        substitutions[later] = "";
    }
  for (const DeclStmt *statement : llvm::reverse(statements)) {
    std::string kept;
    bool drops = false;
    substitutions[statement] = "";
    const std::string others = text(*context_.parentOf(*statement), substitutions);
    for (const Decl *declaration : llvm::reverse(statement->decls())) {
      const auto *variable = dyn_cast<VarDecl>(declaration);
      const Expr *value = initializerOf(*declaration);
      const bool isNeeded =
          !variable || names_.isUsed(variable->getNameAsString(), others + kept) ||
          (value && (!variablesChangedBy(value).empty() ||
                     llvm::any_of(nest_.touchesIn(Step{value}), std::mem_fn(&Touch::writes))));
      drops |= !isNeeded;
      kept.insert(0, isNeeded ? declarationOf(*declaration, *statement, substitutions) : "");
    }
    if (drops)
      substitutions[statement] = trim(kept);
    else
      substitutions.erase(statement);
  }
  return substitutions;
}

std::string Writer::statement(const Stmt &code, const Substitutions &substitutions) const {
  std::string pragmas;
  if (bare(&code) != &code) {
    const SourceManager &sources = context_.source.sources();
    const SourceEditor::Span span = editor_.requireSpan(bare(&code)->getSourceRange());
    const size_t begin = sources.getFileOffset(sources.getExpansionLoc(code.getBeginLoc()));
    pragmas = splice({span.file, std::min(begin, span.begin), span.begin}, nullptr, {});
    pragmas = pragmas.starts_with('#') ? "\n" + pragmas : "";
  }
  const std::string own = text(*bare(&code), withoutUnused(code, substitutions));
  std::string result = pragmas;
  // What was left out leaves no blank lines.
  for (const std::string_view line : splitLines(own))
    result += trim(line).empty() ? "" : line;
  return concat(result, lacksSemicolon(&code, substitutions) ? ";\n" : "\n");
}

std::string Writer::contents(const Loop &loop, Substitutions substitutions) const {
  const Stmt &body = *loop.body;
  substitutions[loop.increment] = "";
  const std::string whole = statement(body, substitutions);
  const std::string_view code = trim(whole);
  return isa<CompoundStmt>(body) && code.starts_with('{') && code.ends_with('}')
             ? concat(trim(code.substr(1, code.size() - 2)), "\n")
             : whole;
}

std::string Writer::steps(llvm::ArrayRef<Step> steps, const Substitutions &substitutions) const {
  std::string code;
  bool returns = false;
  for (const Step &step : steps) {
    code += step.variable
                ? declarationOf(*step.variable, *cast<DeclStmt>(step.statement), substitutions)
                : statement(*step.statement, substitutions);
    returns |= jumpOutOf(step.statement) != nullptr;
  }
  return returns ? concat("[&] {\n", code, "}();\n") : code;
}

std::string Writer::addressOf(const Touch &touch) const {
  const auto *call = dyn_cast<CallExpr>(touch.node);
  return call ? asOperand(text(*call->getArg(0))) : "&" + text(*touch.node);
}

std::string Writer::reach(const Touch &touch, const Stmt &outer, std::string use) const {
  const auto underConditionOf = [&](const Stmt *owner) {
    const auto condition =
        llvm::find_if(touch.conditions, [&](const Condition &each) { return each.owner == owner; });
    if (condition == touch.conditions.end())
      return false;
    if (!condition->test)
      context_.refuse(*owner, "this may jump past ", context_.quote(*touch.node));
    const std::string test = text(*condition->test);
    use = concat("if (", condition->holds ? test : "!" + asOperand(test), ") {\n", use, "}\n");
    return true;
  };
  const auto isNeeded = [&](const NamedDecl *each) {
    return names_.isUsed(each->getNameAsString(), use);
  };
  for (const Stmt *part = touch.node; part != &outer; part = context_.parentOf(*part)) {
    const Stmt *parent = context_.parentOf(*part);
    const auto *block = dyn_cast<CompoundStmt>(parent);
    if (const auto *declarations = dyn_cast<DeclStmt>(parent))
      for (const Decl *declaration : llvm::reverse(declarations->decls()))
        if (context_.source.sources().isBeforeInTranslationUnit(declaration->getEndLoc(),
                                                                part->getBeginLoc()) &&
            isNeeded(cast<NamedDecl>(declaration)))
          use.insert(0, declarationOf(*declaration, *declarations));
    for (const Stmt *other : parent->children())
      if (isa<Expr, DeclStmt>(parent) && other != part &&
          llvm::any_of(variablesChangedBy(other), isNeeded))
        context_.refuse(*other, "this has other effects, and the address of ",
                        context_.quote(*touch.node), " depends on it");
    if (!block) {
      underConditionOf(parent);
      continue;
    }
    for (const Stmt *earlier :
         llvm::reverse(llvm::make_range(block->body_begin(), llvm::find(block->body(), part)))) {
      const size_t length = use.size();
      if (underConditionOf(earlier))
        continue;
      if (const auto *declarations = dyn_cast<DeclStmt>(earlier)) {
        for (const Decl *declaration : llvm::reverse(declarations->decls()))
          if (isa<NamedDecl>(declaration) && isNeeded(cast<NamedDecl>(declaration)))
            use.insert(0, declarationOf(*declaration, *declarations));
      } else if (llvm::any_of(variablesChangedBy(earlier), isNeeded)) {
        use.insert(0, statement(*earlier));
      }
      const bool hidesChange =
          isa<DeclStmt>(earlier) && llvm::any_of(variablesChangedBy(earlier), isNeeded);
      if ((use.size() != length || hidesChange) &&
          (hidesChange || jumpOutOf(earlier) ||
           llvm::any_of(nest_.touchesIn(Step{earlier}), std::mem_fn(&Touch::writes))))
        context_.refuse(*earlier, "this has other effects, and the address of ",
                        context_.quote(*touch.node), " depends on it");
    }
  }
  // A variable declared at the top, as in C89, and set on the way.
  std::string declarations;
  for (const Step &step : nest_.body)
    if (!step.variable || !isNeeded(step.variable))
      continue;
    else if (!step.variable->getInit() &&
             llvm::all_of(usesOf(*step.variable, context_.index),
                          [&](const Use &each) { return isInside(*each.lvalue, outer); }))
      declarations += declarationOf(*step.variable, *cast<DeclStmt>(step.statement));
    else
      requireNoState(step.variable->getNameAsString(), *touch.node);
  return declarations + use;
}

std::string Writer::reach(const Touch &touch, const std::string &use) const {
  for (const Step &step : nest_.body)
    if (isInside(*touch.node, *step.statement))
      return reach(touch, *step.statement, use);
  return use;
}

void Writer::requireNoState(const std::string &code, const Stmt &origin) const {
  for (const Step &step : nest_.body)
    if (step.variable && names_.isUsed(step.variable->getNameAsString(), code))
      context_.refuse(origin, "the address of ", context_.quote(origin), " depends on `",
                      step.variable->getNameAsString(), "`, which cannot be computed ahead");
}

Binding Writer::bind(size_t axis, const std::string &value) const {
  const Axis &bound = nest_.axes[axis];
  return {bound.name, concat("const ", bound.variable ? typeOf(*bound.variable) : "int", " ",
                             bound.name, " = ", value, ";\n")};
}

Binding Writer::bind(const Loop &loop, const std::string &value) const {
  const std::string name = loop.counter->getNameAsString();
  return {name, concat("const ", typeOf(*loop.counter), " ", name, " = ", value, ";\n")};
}

std::string Writer::textOf(const Definition &definition, const Substitutions &substitutions) const {
  const std::string name = definition.name->getNameAsString();
  if (const auto *argument = dyn_cast<VarDecl>(definition.name); !definition.stepped.empty())
    return concat("const ", argument->getType()->isPointerType() ? "auto" : typeOf(*argument), " ",
                  name, " = ", definition.stepped, ";\n");
  if (!definition.lifted && !definition.assignment)
    return declarationOf(*definition.name, *definition.declaration, substitutions);
  if (isa<ParmVarDecl>(definition.name))
    return names_.fill(definition.isUniform
                           ? "${step};\n"
                           : "const auto ${start} = ${name};\nauto ${name} = ${start};\n${step};\n",
                       {{"name", name},
                        {"start", names_(name + "Argument")},
                        {"step", text(*definition.assignment, substitutions)}});
  return concat("const ", typeOf(*cast<VarDecl>(definition.name)), " ",
                definition.lifted ? concat(name, " = ", nest_.algebra.print(*definition.lifted))
                                  : text(*definition.assignment, substitutions),
                ";\n");
}

std::string Writer::scope(const Bindings &bindings, std::string code, const std::string &guard,
                          const Substitutions &substitutions) const {
  for (const Definition &definition : llvm::reverse(nest_.definitions)) {
    const std::string name = definition.name->getNameAsString();
    if (!definition.isUniform && names_.isUsed(name, code) &&
        llvm::none_of(bindings, [&](const Binding &each) { return each.name == name; }))
      code.insert(0, textOf(definition, substitutions));
  }
  if (!guard.empty())
    code = concat("if (", guard, ") {\n", code, "}\n");
  for (const Binding &binding : llvm::reverse(bindings))
    if (names_.isUsed(binding.name, code))
      code.insert(0, binding.declaration);
  return code;
}

std::string Writer::kernelBody(std::string code) const {
  for (const Definition &definition : llvm::reverse(nest_.definitions))
    if (definition.isUniform && names_.isUsed(definition.name->getNameAsString(), code))
      code.insert(0, textOf(definition));
  return code;
}

/// Whether the spelling of a variable's type means the same throughout the kernel.
bool Writer::keepsItsMeaning(const VarDecl &variable, SourceRange type) const {
  if (variable.isLocalVarDecl())
    return true;
  const std::string spelling = context_.source.textOf(type);
  bool keeps = isa<ParmVarDecl>(variable);
  forEach<DeclStmt>(context_.kernel.getBody(), [&](const DeclStmt &statement) {
    for (const Decl *declaration : statement.decls())
      if (const auto *named = dyn_cast<NamedDecl>(declaration))
        keeps &= !names_.isUsed(named->getNameAsString(), spelling);
  });
  return keeps;
}

std::string Writer::typeOf(const VarDecl &variable) const {
  const QualType type = variable.getType();
  if (type->isPointerType() || type->isArrayType())
    throw Refusal(context_.source.locate(variable.getLocation()), "`", variable.getNameAsString(),
                  "` is a pointer or an array, and would be needed for each of several outputs");
  const SourceRange written = variable.getTypeSourceInfo()->getTypeLoc().getSourceRange();
  if (!type->getContainedAutoType() && keepsItsMeaning(variable, written))
    return editor_.copy(written);
  // What `auto` stands for may follow a template's arguments.
  if (&writtenForm(context_.kernel) != &context_.kernel && !type->isIntegerType())
    throw Refusal(context_.source.locate(variable.getLocation()),
                  "this type cannot be named for all instantiations");
  return qualifiedNameOf(type.getUnqualifiedType(), context_.index.context());
}

std::string Writer::elementType(const Buffer &buffer) const {
  const auto *parameter = dyn_cast<ParmVarDecl>(buffer.variable);
  const VarDecl *written =
      parameter ? writtenForm(context_.kernel).getParamDecl(parameter->getFunctionScopeIndex())
                : buffer.variable;
  TypeLoc part = written->getTypeSourceInfo()->getTypeLoc();
  bool isElement = false;
  for (;; part = part.getNextTypeLoc()) {
    part = part.getUnqualifiedLoc();
    const bool leadsOn = part.getAs<PointerTypeLoc>() || part.getAs<ArrayTypeLoc>();
    if (!leadsOn && !part.getAs<ParenTypeLoc>() && !part.getAs<AdjustedTypeLoc>())
      break;
    isElement |= leadsOn;
  }
  if (isElement && !buffer.isMember && !part.getType()->isArrayType() &&
      editor_.isEditable(part.getSourceRange()) && keepsItsMeaning(*written, part.getSourceRange()))
    return editor_.copy(part.getSourceRange());
  if (written->getType()->isDependentType()) {
    if (const auto name =
            templateParameterFor(buffer.element.getUnqualifiedType(), context_.kernel))
      return *name;
    throw Refusal(context_.source.locate(written->getLocation()),
                  "this type cannot be named for all instantiations");
  }
  return qualifiedNameOf(buffer.element.getUnqualifiedType(), context_.index.context());
}

} // namespace cuperf::grid
