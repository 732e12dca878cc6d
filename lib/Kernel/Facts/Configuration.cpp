#include "Kernel/Facts/Configuration.h"

#include "Frontend/RawTokens.h"
#include "Kernel/Facts/Uses.h"

#include <clang/Lex/MacroInfo.h>

using namespace clang;

namespace cuperf {
namespace {

using Kind = Variation::Kind;
using MacroLine = Directives::MacroLine;

constexpr int kMaxMacroDepth = 8;

std::string inBackticks(std::string_view name) { return concat("`", name, "`"); }

std::string sameType(const std::string &name, const std::string &type) {
  return concat("std::is_same_v<", name, ", ", type, ">");
}

/// 2.0 and 2u equal 2, and so does `1 << 1`, yet each means something else as an operand. A cast
/// reaches the whole of a macro only if that has no operator outside parentheses.
std::string sameValue(const std::string &name, const MacroLine &own) {
  const bool isLiteral = own.tokens.size() == 1 && llvm::isDigit(own.text.front());
  const bool mayBeLoose = own.tokens.size() > 1 && own.tokens.front() != "(";
  return concat("(", name, ") == ", isLiteral ? own.text : concat("(", own.text, ")"),
                " && sizeof((char)", name,
                ") == ", isLiteral ? "1" : concat("sizeof((char)", own.text, ")"),
                mayBeLoose ? concat(" && (", name, " * 0) == (", own.text, " * 0)") : "",
                " && std::is_same<decltype(", name, "), decltype(", own.text, ")>::value");
}

bool isTypeKeyword(std::string_view word) {
  return isOneOf(word, {"bool", "char", "short", "int", "long", "signed", "unsigned", "float",
                        "double", "const"});
}

Kind kindOfDeclaration(const NamedDecl &declaration) {
  if (const auto *alias = dyn_cast<TypedefNameDecl>(&declaration)) {
    const CXXRecordDecl *record = alias->getUnderlyingType()->getAsCXXRecordDecl();
    return record && record->hasDefinition() && record->isEmpty() ? Kind::Code : Kind::Type;
  }
  const auto *variable = dyn_cast<VarDecl>(&declaration);
  return isa<EnumConstantDecl, EnumDecl>(declaration) ||
                 (variable && variable->getType()->isArithmeticType() &&
                  variable->getType().isConstQualified())
             ? Kind::Value
             : Kind::Code;
}

} // namespace

Configuration::Configuration(const FunctionDecl &function, const UnitIndex &index)
    : function_(&function), index_(index), source_(index.source()), directives_(index.directives()),
      end_(source_.sources().getExpansionLoc(writtenForm(function).getEndLoc())),
      given_(directives_.around(end_)) {}

Configuration::Configuration(const UnitIndex &index)
    : function_(nullptr), index_(index), source_(index.source()), directives_(index.directives()),
      end_(source_.sources().getLocForEndOfFile(source_.sources().getMainFileID())) {}

std::optional<Variation> Configuration::decidedBy(Conditionals conditionals,
                                                  Variation variation) const {
  llvm::erase_if(conditionals, [&](const auto *each) { return llvm::is_contained(given_, each); });
  for (const Directives::Conditional *conditional : conditionals) {
    const auto outcome = directives_.outcomeAt(*conditional, end_);
    if (!outcome) {
      variation.directiveTests.clear();
      return variation;
    }
    for (const std::string &test : *outcome)
      if (!llvm::is_contained(variation.directiveTests, test) &&
          llvm::none_of(given_, [&](const auto *each) {
            return llvm::is_contained(directives_.outcomeAt(*each, end_).value_or(Strings()), test);
          }))
        variation.directiveTests.push_back(test);
  }
  return variation.directiveTests.empty() ? std::nullopt : std::optional(variation);
}

/// Whether the definition is a constant or a type that needs no function's variables.
std::optional<Kind> Configuration::kindOf(const MacroLine &line, int depth) const {
  if (line.isFunctionLike || line.tokens.empty() || depth > kMaxMacroDepth)
    return std::nullopt;
  // An operator or a qualifier is only a part of one.
  if (llvm::all_of(line.tokens, [](const std::string &token) {
        return token == "const" || llvm::none_of(token, isIdentifierChar);
      }))
    return std::nullopt;
  ASTContext &ast = index_.context();
  bool isType = true;
  for (const std::string &token : line.tokens) {
    if (isTypeKeyword(token) || token == "*")
      continue;
    std::optional<Kind> kind;
    if (const auto lines = directives_.linesOf(token); !lines.empty()) {
      kind = kindOf(lines.back(), depth + 1);
    } else if (!isIdentifierChar(token.front()) || llvm::isDigit(token.front())) {
      if (token.find('"') == std::string::npos &&
          !isOneOf(token, {";", "{", "}", "=", ",", "#", "##", "[", "++", "--", "."}))
        kind = Kind::Value;
    } else if (isOneOf(token, {"sizeof", "true", "false"})) {
      kind = Kind::Value;
    } else if (const auto found = ast.getTranslationUnitDecl()->lookup(&ast.Idents.get(token));
               !found.empty()) {
      const NamedDecl &named = *found.front()->getUnderlyingDecl();
      const bool isData = isa<RecordDecl>(named) && source_.isPlatform(named.getLocation());
      kind = isData ? Kind::Type : kindOfDeclaration(named);
    }
    if (!kind || kind == Kind::Code)
      return std::nullopt;
    isType &= kind == Kind::Type;
  }
  return isType ? Kind::Type : Kind::Value;
}

/// Such as HOST_DEVICE or UNROLL, which change no result.
bool Configuration::isQualifier(const std::string &macro, int depth) const {
  bool qualifies = false;
  for (const MacroLine &line : directives_.linesOf(macro)) {
    int brackets = 0;
    for (const std::string &token : line.tokens) {
      brackets += (token == "(") - (token == ")");
      if (isOneOf(token, {"aligned", "__aligned__", "align", "packed", "__packed__", "pack"}))
        return false;
      if (token == ")" || (brackets > 0 && &token != &line.tokens.front()))
        continue;
      qualifies = true;
      if (!isOneOf(token, {"__host__",     "__device__",    "__global__",    "__forceinline__",
                           "__inline__",   "__forceinline", "__inline",      "inline",
                           "__noinline__", "static",        "constexpr",     "__restrict__",
                           "__restrict",   "restrict",      "__attribute__", "__declspec",
                           "_Pragma",      "__pragma",      "noexcept",      "extern",
                           "\"C\""}) &&
          (depth >= kMaxMacroDepth || !isQualifier(token, depth + 1)))
        return false;
    }
  }
  return qualifies;
}

/// `BOUND(N, n)`, which stands for one of its arguments, each a constant or an integer parameter.
bool Configuration::choosesANumber(const Preprocessing::MacroUse &use) const {
  const auto isNumber = [&](const std::string &word) {
    const auto lines = directives_.linesOf(word);
    return !lines.empty()
               ? kindOf(lines.back()) == Kind::Value
               : function_ && llvm::any_of(function_->parameters(), [&](const ParmVarDecl *each) {
                   return each->getName() == word && each->getType()->isIntegerType() &&
                          !changeOf(*each, *function_->getBody(), index_);
                 });
  };
  const std::string name = use.name->getName().str();
  const auto lines = directives_.linesOf(name);
  Strings words;
  for (const RawToken &token : rawTokensOf(source_.textOf(use.range)))
    words.push_back(token.text);
  if (const auto outer = directives_.linesOf(words.front()); words.size() == 1 && outer.size() == 1)
    words = outer.front().tokens;
  return !lines.empty() && llvm::all_of(lines, [](const MacroLine &line) {
    return line.tokens.size() == 1 && llvm::is_contained(line.parameters, line.tokens.front());
  }) && llvm::all_of(words, [&](const std::string &word) {
    return isOneOf(word, {name, "(", ",", ")"}) || isNumber(word);
  });
}

std::optional<Variation> Configuration::ofPacking(const RecordDecl &record) const {
  const auto [file, offset] = source_.sources().getDecomposedExpansionLoc(record.getBeginLoc());
  const std::string_view before = source_.contentsOf(file).substr(0, offset);
  Conditionals conditionals;
  for (size_t at = 0; (at = before.find("pack", at)) != before.npos; ++at)
    if (trim(before.substr(0, at)).ends_with("pragma"))
      llvm::copy_if(directives_.around(source_.sources().getComposedLoc(file, at)),
                    std::back_inserter(conditionals),
                    [&](const auto *each) { return !llvm::is_contained(given_, each); });
  return conditionals.empty()
             ? std::nullopt
             : decidedBy(conditionals,
                         {Kind::Code, "the layout of " + inBackticks(record.getNameAsString()),
                          source_.locate(record.getLocation())});
}

std::optional<Variation> Configuration::ofMacro(const Preprocessing::MacroUse &use) const {
  const SourceManager &sources = source_.sources();
  const std::string name = use.name->getName().str();
  const SourceLocation definition = use.definition->getDefinitionLoc();
  const SourceLocation place = use.range.getBegin();
  Variation variation{Kind::Code, inBackticks(name), source_.locate(place)};
  const bool isGiven = definition.isValid() && sources.isWrittenInCommandLineFile(definition);
  const bool isLibrary =
      !isGiven && (source_.isLibrary(definition) || sources.isWrittenInBuiltinFile(definition));
  if (isLibrary && use.dropsArgument && isInFunction(place)) {
    variation.kind = Kind::Assertion;
    if (index_.context().Idents.get("NDEBUG").hasMacroDefinition() &&
        !directives_.changesBetween("NDEBUG", place, end_))
      variation.directiveTests = {"defined(NDEBUG)"};
    return variation;
  }
  if (isQualifier(name))
    return std::nullopt;
  if (auto chooser = definition.isValid() && !isGiven ? ofInclusion(definition) : std::nullopt)
    return chooser;

  const MacroLine own = directives_.lineOf(*use.definition);
  // A function that the toolkit has renamed, as in -DcudaThreadSynchronize=cudaDeviceSynchronize.
  if (isGiven && name.starts_with("cuda") && own.tokens.size() == 1 && own.text.starts_with("cuda"))
    return std::nullopt;
  std::optional<Kind> kind = kindOf(own);
  Conditionals conditionals;
  for (const MacroLine &line : directives_.linesOf(name)) {
    if (!sources.isBeforeInTranslationUnit(line.where, place) ||
        (line.isActive && sources.isBeforeInTranslationUnit(line.where, definition)))
      continue;
    for (const Directives::Conditional *conditional : directives_.around(line.where))
      // A stand-in for a library's macro, as for M_PI, means the same.
      if (!llvm::is_contained(given_, conditional) &&
          !(isLibrary && conditional->tests.front() == concat("!defined(", name, ")")))
        conditionals.push_back(conditional);
    if (!line.undefines && kindOf(line) != kind)
      kind.reset();
  }
  if (conditionals.empty() && !isGiven)
    return std::nullopt;
  variation.kind = kind.value_or(choosesANumber(use) ? Kind::Value : Kind::Code);
  if (name.starts_with("__CUDA_ARCH") || llvm::any_of(conditionals, [&](const auto *each) {
        return directives_.testsArchitecture(*each);
      }))
    return variation;
  const bool hasIfConstexpr = index_.context().getLangOpts().CPlusPlus17;
  if (kind && (kind == Kind::Value || hasIfConstexpr) &&
      !directives_.changesBetween(name, place, end_)) {
    variation.constantTest = kind == Kind::Type ? sameType(name, own.text) : sameValue(name, own);
    return variation;
  }
  return isGiven ? variation : decidedBy(conditionals, variation);
}

std::optional<Variation> Configuration::ofWord(const std::string &word,
                                               SourceLocation where) const {
  Conditionals conditionals;
  bool isDropped = false;
  for (const MacroLine &line : directives_.linesOf(word)) {
    if (!source_.sources().isBeforeInTranslationUnit(line.where, where))
      continue;
    // A macro that was not expanded is in an argument that another leaves out.
    isDropped = line.isActive ? !line.undefines && !line.isFunctionLike : isDropped;
    if (line.isActive == line.undefines)
      llvm::append_range(conditionals, directives_.around(line.where));
  }
  if (conditionals.empty() || isDropped || isQualifier(word))
    return std::nullopt;
  return decidedBy(conditionals, {Kind::Code, inBackticks(word), source_.locate(where)});
}

std::optional<Variation> Configuration::ofInclusion(SourceLocation place) const {
  const SourceManager &sources = source_.sources();
  if (source_.isLibrary(place))
    return std::nullopt;
  const auto includerOf = [&](SourceLocation inner) {
    return sources.getIncludeLoc(sources.getFileID(sources.getExpansionLoc(inner)));
  };
  // What also decides whether the function is there is given.
  std::set<SourceLocation> given;
  for (SourceLocation outer = includerOf(end_); outer.isValid(); outer = includerOf(outer))
    given.insert(outer);
  for (place = includerOf(place); place.isValid() && !given.contains(place);
       place = includerOf(place))
    if (auto variation = codeMacroIn(place))
      return variation;
  return std::nullopt;
}

bool Configuration::isInFunction(SourceLocation place) const {
  return llvm::any_of(index_.functions(), [&](const FunctionDecl *function) {
    return source_.contains(function->getBody()->getSourceRange(), place);
  });
}

std::optional<Variation> Configuration::ofDeclaration(const NamedDecl &declaration) const {
  const std::string name = declaration.getNameAsString();
  if (auto chooser = ofInclusion(declaration.getLocation()))
    return chooser;
  Conditionals conditionals = directives_.around(declaration.getLocation());
  const auto addRivals = [&](const std::string &word) {
    for (const SourceLocation rival : directives_.inactiveDeclarationsOf(word))
      if (!isInFunction(rival))
        llvm::append_range(conditionals, directives_.around(rival));
  };
  if (!declaration.getParentFunctionOrMethod() && !isa<FieldDecl>(declaration))
    addRivals(name.starts_with("operator") ? "operator" : name);
  const DeclContext *scope =
      function_ ? function_->getDeclContext() : declaration.getTranslationUnitDecl();
  if (!declaration.getDeclContext()->getRedeclContext()->Encloses(scope)) {
    addRivals("namespace");
    for (; scope && declaration.getDeclContext()->isFileContext(); scope = scope->getParent())
      for (const UsingDirectiveDecl *directive : scope->getRedeclContext()->using_directives())
        if (auto chooser = codeMacroIn(directive->getSourceRange()))
          return chooser;
  }
  return decidedBy(conditionals, {kindOfDeclaration(declaration), inBackticks(name),
                                  source_.locate(declaration.getLocation())});
}

std::optional<Variation> Configuration::ofText(const NamedDecl &declaration) const {
  Conditionals conditionals = directives_.within(declaration.getSourceRange());
  if (const auto *record = dyn_cast<CXXRecordDecl>(&declaration))
    llvm::erase_if(conditionals, [&](const auto *conditional) {
      return llvm::any_of(record->decls(), [&](const Decl *member) {
        return member->getAsFunction() &&
               source_.contains(member->getSourceRange(), conditional->range.getBegin());
      });
    });
  if (conditionals.empty())
    return std::nullopt;
  return decidedBy(conditionals, {isa<FunctionDecl>(declaration) ? Kind::Directive
                                                                 : kindOfDeclaration(declaration),
                                  inBackticks(declaration.getNameAsString()),
                                  source_.locate(conditionals.front()->range.getBegin())});
}

/// Whether every file that has the function also has the declaration ahead of its end.
bool Configuration::isVisibleAtEnd(const Decl &declaration) const {
  const SourceManager &sources = source_.sources();
  SourceLocation place = sources.getExpansionLoc(declaration.getCanonicalDecl()->getLocation());
  if (!sources.isBeforeInTranslationUnit(place, end_))
    return false;
  if (sources.getFilename(place).ends_with("vector_types.h") || sources.isInMainFile(end_))
    return true;
  while (place.isValid() && !sources.isWrittenInSameFile(place, end_))
    place = sources.getIncludeLoc(sources.getFileID(place));
  return place.isValid();
}

std::optional<std::string> Configuration::nameAtEnd(const FunctionDecl &function) const {
  const FunctionTemplateDecl *generic = function.getPrimaryTemplate();
  const DeclContext *scope = function.getDeclContext()->getRedeclContext();
  if (!scope->isFileContext() || !function.getIdentifier() ||
      !scope->lookup(function.getDeclName()).isSingleResult() ||
      !isVisibleAtEnd(*(generic ? cast<Decl>(generic) : &function)))
    return std::nullopt;
  Strings arguments;
  for (const TemplateArgument &argument : generic
                                              ? function.getTemplateSpecializationArgs()->asArray()
                                              : llvm::ArrayRef<TemplateArgument>())
    if (const auto type = argument.getKind() == TemplateArgument::Type
                              ? nameAtEnd(argument.getAsType())
                              : std::nullopt)
      arguments.push_back(*type);
    else
      return std::nullopt;
  std::string name = "::";
  llvm::raw_string_ostream stream(name);
  PrintingPolicy policy = index_.context().getPrintingPolicy();
  policy.SuppressUnwrittenScope = true;
  function.printQualifiedName(stream, policy);
  return generic ? concat(name, "<", join(arguments, ", "), ">") : name;
}

std::optional<std::string> Configuration::nameAtEnd(QualType type) const {
  const ASTContext &ast = index_.context();
  type = type.getCanonicalType();
  const TagDecl *tag = type->getPointeeOrArrayElementType()->getAsTagDecl();
  if (!tag && !type->getPointeeOrArrayElementType()->isBuiltinType())
    return std::nullopt;
  if (tag) {
    const auto *instance = dyn_cast<ClassTemplateSpecializationDecl>(tag);
    const Decl &first = *(instance ? cast<Decl>(instance->getSpecializedTemplate()) : tag);
    if (!tag->getIdentifier() || tag->getParentFunctionOrMethod() ||
        (tag->getAccess() != AS_none && tag->getAccess() != AS_public) || !isVisibleAtEnd(first))
      return std::nullopt;
    for (const TemplateArgument &argument :
         instance ? instance->getTemplateArgs().asArray() : llvm::ArrayRef<TemplateArgument>())
      if (argument.getKind() == TemplateArgument::Type && !nameAtEnd(argument.getAsType()))
        return std::nullopt;
  }
  return qualifiedNameOf(type, ast);
}

std::vector<Variation> Configuration::ofTemplateArguments() const {
  const FunctionTemplateDecl *generic = writtenForm(*function_).getDescribedFunctionTemplate();
  const TemplateArgumentList *arguments = function_->getTemplateSpecializationArgs();
  std::vector<Variation> variations;
  if (!generic || !arguments)
    return variations;
  for (const auto [parameter, argument] :
       llvm::zip(*generic->getTemplateParameters(), arguments->asArray())) {
    const std::string name = parameter->getNameAsString();
    Variation &variation = variations.emplace_back(
        Variation{Kind::Code, inBackticks(name), source_.locate(parameter->getLocation())});
    if (argument.getKind() == TemplateArgument::Integral) {
      const bool isEnum = argument.getIntegralType()->isEnumeralType();
      variation.kind = Kind::Value;
      variation.constantTest = argument.getIntegralType()->isBooleanType()
                                   ? concat(argument.getAsIntegral().isZero() ? "!" : "", name)
                                   : concat(isEnum ? "(long long)" : "", name,
                                            " == ", llvm::toString(argument.getAsIntegral(), 10));
    } else if (argument.getKind() == TemplateArgument::Pack) {
      variation.kind = isa<NonTypeTemplateParmDecl>(parameter) ? Kind::Value : Kind::Code;
    } else if (argument.getKind() == TemplateArgument::Type) {
      const CXXRecordDecl *record = argument.getAsType()->getAsCXXRecordDecl();
      const bool hasCode = record && record->hasDefinition() && !source_.isLibrary(*record) &&
                           llvm::any_of(record->decls(), [](const Decl *member) {
                             return member->getAsFunction() && !member->isImplicit();
                           });
      variation.kind = hasCode ? Kind::Code : Kind::Type;
      if (const auto type = nameAtEnd(argument.getAsType()))
        variation.constantTest = sameType(name, *type);
    } else if (argument.getKind() == TemplateArgument::Declaration &&
               argument.getParamTypeForDecl()->isFunctionPointerType() &&
               index_.context().getLangOpts().CPlusPlus17) {
      const auto asType = [](const std::string &pointer) {
        return concat("std::integral_constant<decltype(", pointer, "), ", pointer, ">");
      };
      if (const auto function = nameAtEnd(*cast<FunctionDecl>(argument.getAsDecl())))
        variation.constantTest = sameType(asType(name), asType("&" + *function));
    }
  }
  return variations;
}

std::optional<Variation> Configuration::codeMacroIn(SourceRange range) const {
  for (const Preprocessing::MacroUse &use : directives_.usesIn(range))
    if (auto variation = ofMacro(use); variation && variation->kind == Kind::Code)
      return variation;
  return std::nullopt;
}

} // namespace cuperf
