#include "rewriters/Copy/Launcher.h"

#include "Edit/Formatter.h"
#include "Frontend/RawTokens.h"
#include "IR/Build.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "IR/Rewrite.h"
#include "IR/Verify.h"
#include "Kernel/Facts/Directives.h"
#include "Kernel/Facts/Uses.h"
#include "Transform/Dependence.h"
#include "Transform/Simplify.h"
#include "rewriters/Copy/CopyText.h"
#include "rewriters/Copy/Header.h"
#include "rewriters/Copy/LauncherNames.h"
#include "rewriters/Copy/Redirection.h"

#include <clang/AST/DeclTemplate.h>

using namespace clang;

namespace cuperf {
namespace {

ir::Var hostVariable(const char *name) {
  return ir::newVariable(name, ir::intType(), ir::Storage::Launch);
}

} // namespace

Launcher::Launcher(Specialisation &owner, const Launches &launches,
                   const ir::SpecialisedKernel &kernel, bool runsSteps)
    : owner_(owner), context_(owner.context), launch_(owner.launch), launches_(launches),
      kernel_(kernel), written_(owner.written), runsSteps_(runsSteps), names_(owner.names),
      printer_(names_,
               [this](const std::string &name) {
                 return name == ir::kApart ? names_(apart_) : owner_.nameOfFunction(name);
               }),
      sharedBytes_(hostVariable("sharedBytes")), stream_(hostVariable("stream")),
      variant_(hostVariable("variant")), apart_(hostVariable(ir::kApart)) {
  std::vector<ir::Var> all = owner.original.parameters;
  all.insert(all.end(), {launch_.grid, launch_.block, sharedBytes_, stream_, variant_, apart_});
  llvm::append_range(all, launch_.parameters);
  for (const ir::Ref &let : launch_.statements)
    all.push_back(let->variable);
  names_.nameAll(all, nullptr);
}

std::string Launcher::templateHeader(Strings parameters, const Strings &last) const {
  if (const FunctionTemplateDecl *generic = written_.getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      parameters.push_back(owner_.attempt.editor.copy(parameter->getSourceRange()));
  llvm::append_range(parameters, last);
  return parameters.empty() ? "" : concat("template <", join(parameters, ", "), ">\n");
}

std::string Launcher::templateArguments(Strings arguments) const {
  if (const FunctionTemplateDecl *generic = written_.getDescribedFunctionTemplate())
    for (const NamedDecl *parameter : *generic->getTemplateParameters())
      arguments.push_back(parameter->getNameAsString());
  return arguments.empty() ? "" : concat("<", join(arguments, ", "), ">");
}

std::string Launcher::parameterText(unsigned position, bool forKernel) const {
  const SourceEditor &editor = owner_.attempt.editor;
  const ParmVarDecl &parameter = *owner_.originals.parameters[position];
  std::string text = editor.copy(parameter.getSourceRange());
  const size_t name = editor.requireSpan(parameter.getLocation()).begin -
                      editor.requireSpan(parameter.getSourceRange()).begin;
  text.replace(name, parameter.getName().size(), names_(owner_.original.parameters[position]));
  if (constexpr std::string_view kOnlyForKernels = "__grid_constant__"; !forKernel)
    return findWord(text, kOnlyForKernels) == std::string::npos
               ? text
               : text.erase(findWord(text, kOnlyForKernels), kOnlyForKernels.size());
  text = trim(text.substr(0, text.find('=', name)));
  const QualType type = parameter.getType();
  if (launch_.restricted.contains(owner_.original.parameters[position])) {
    if (parameter.getOriginalType()->isPointerType() && !type.isRestrictQualified() &&
        findWord(text, "__restrict__") == std::string::npos)
      text.insert(name, " __restrict__ ");
  } else if ((type.isRestrictQualified() || context_.program.restrictsArguments) &&
             type->isPointerType() &&
             (launch_.dropsRestrict ||
              (!type->getPointeeType().isConstQualified() && owner_.addsCooperation(kernel_)))) {
    // The promise was for threads that work alone. It lets accesses move across a new barrier.
    const size_t star = text.rfind('*', name);
    if (star == std::string::npos || context_.program.restrictsArguments)
      throw Refusal(owner_.original.where, "`", parameter.getNameAsString(),
                    "` must not be `__restrict__` in the new kernel, but its type or `--restrict` "
                    "makes it so");
    text.replace(star + 1, name - star - 1, type.isConstQualified() ? "const " : "");
  }
  return text;
}

std::string Launcher::signature(const std::string &name) {
  Strings parameters = {"dim3 " + names_(launch_.grid), "dim3 " + names_(launch_.block)};
  if (launches_.passesStream)
    parameters.insert(parameters.end(),
                      {"size_t " + names_(sharedBytes_), "cudaStream_t " + names_(stream_)});
  for (const ir::Var &parameter : launch_.parameters)
    parameters.push_back(printer_.declaration(parameter));
  for (unsigned position = 0; position < owner_.originals.parameters.size(); ++position)
    parameters.push_back(parameterText(position, false));
  // Inline, so that a configuration that never launches the kernel draws no warning.
  return concat(templateHeader({}), launches_.isExported ? "" : "static inline ",
                runsSteps_ ? "int " : "void ", name, "(", join(parameters, ", "), ")");
}

/// A template's code is compiled in every configuration, except where it depends on a parameter.
Strings Launcher::deferConfiguredTypes(std::string &code) {
  const Directives &directives = context_.index.directives();
  const auto isConfigured = [&](const std::string &macro) {
    return context_.dependencies().macros.contains(macro) &&
           llvm::any_of(context_.dependencies().variations, [&](const Variation &each) {
             return each.kind == Variation::Kind::Type && each.name == concat("`", macro, "`") &&
                    !each.constantTest.empty() && each.constantTest.find('*') == std::string::npos;
           });
  };
  const auto isAlias = [&](const std::string &word) {
    const DeclarationName name(&context_.index.context().Idents.get(word));
    for (const DeclContext *scope = written_.getDeclContext(); scope; scope = scope->getParent())
      if (const auto found = scope->getRedeclContext()->lookup(name); !found.empty())
        return isa<TypedefNameDecl>(found.front()) &&
               llvm::any_of(
                   directives.usesIn(found.front()->getSourceRange()),
                   [&](const auto &use) { return isConfigured(use.name->getName().str()); });
    return false;
  };
  std::map<std::string, std::string> deferred;
  const std::vector<RawToken> tokens = rawTokensOf(code);
  for (size_t at = tokens.size(); at-- > 0;) {
    const std::string &word = tokens[at].text;
    if (!tokens[at].isWord || (at > 0 && isOneOf(tokens[at - 1].text, {"::", ".", "->"})) ||
        !(isConfigured(word) || isAlias(word)))
      continue;
    if (!deferred.contains(word))
      deferred[word] = owner_.freshName(word + "_");
    code.replace(tokens[at].offset, word.size(), deferred[word]);
  }
  Strings parameters;
  for (const auto &[word, parameter] : deferred)
    parameters.push_back(concat("class ", parameter, " = ", word));
  return parameters;
}

std::string Launcher::kernelText(const std::string &name, Strings &arguments, Strings &forms) {
  const ir::Ref body = withTypedMacros(markOnlyAsserted(ir::simplify(ir::block({kernel_.body}))));
  const std::vector<ir::Var> used = ir::freeVariablesOf(body);
  std::vector<ir::Var> own;
  Strings parameters;
  for (const auto [position, parameter] : llvm::enumerate(owner_.original.parameters))
    if (llvm::is_contained(used, parameter)) {
      own.push_back(parameter);
      parameters.push_back(parameterText(position, true));
    }
  std::vector<ir::Var> offered = {launch_.grid, launch_.block};
  llvm::append_range(offered, launch_.parameters);
  for (const ir::Ref &let : launch_.statements)
    offered.push_back(let->variable);
  llvm::copy_if(offered, std::back_inserter(own),
                [&](const ir::Var &each) { return llvm::is_contained(used, each); });
  if (const auto flaw = ir::findFlaw(body, own))
    throw Refusal(owner_.original.where, "the new kernel would be malformed: ", *flaw);
  std::vector<ir::Var> all = own;
  llvm::append_range(all, kernel_.templateParameters);
  names_.nameAll(all, body);
  for (const ir::Var &parameter : own) {
    const bool isWide =
        parameter->storage == ir::Storage::Launch && ir::isSame(parameter->type, ir::intType());
    arguments.push_back(concat(isWide ? "(int)" : "", names_(parameter)));
    if (parameter->storage == ir::Storage::Launch)
      parameters.push_back(concat(parameter->type->spelling, " ", names_(parameter)));
  }
  for (const ir::Variant &variant : kernel_.variants) {
    std::map<ir::Var, int64_t> constants;
    for (const auto [parameter, value] :
         llvm::zip(kernel_.templateParameters, variant.templateArguments))
      constants[parameter] = value->value;
    forms.push_back(ir::canonicalFormOf(body, own, constants));
  }
  Strings generic, bounds;
  for (const ir::Var &parameter : kernel_.templateParameters)
    generic.push_back("int " + names_(parameter));
  std::string code = concat("(", join(parameters, ", "), ") {\n",
                            printer_.contents(ir::scope(ir::statementsOf(body))), "}\n");
  Strings deferred = deferConfiguredTypes(code);
  // A template is not compiled where its launch is discarded.
  if (!launches_.constantTests.empty() && templateHeader(generic, deferred).empty())
    deferred = {"int = 0"};
  for (const ir::Ref &bound : kernel_.launchBounds)
    bounds.push_back(printer_.expression(bound));
  return concat(join(owner_.attempt.comments(kernel_.why), "\n"), "\n",
                templateHeader(generic, deferred), "static __global__ void __launch_bounds__(",
                join(bounds, ", "), ") ", name, code);
}

/// In another configuration the code need not be right, but must compile, also with a macro of
/// another type.
ir::Ref Launcher::withTypedMacros(const ir::Ref &code) const {
  const auto typed = [&](const ir::Ref &part) {
    const bool isConfigured =
        part->is(ir::Kind::Constant) &&
        llvm::any_of(context_.dependencies().variations, [&](const Variation &each) {
          return each.kind == Variation::Kind::Value && each.name == concat("`", part->name, "`") &&
                 context_.dependencies().macros.contains(part->name);
        });
    return isConfigured
               ? ir::make({.kind = ir::Kind::Convert, .type = part->type, .operands = {part}})
               : part;
  };
  return ir::rewriteUp(code, [&](const ir::Ref &node) {
    return node->source || node->is(ir::Kind::Convert) ? node : ir::mapOperands(node, typed);
  });
}

ir::Ref Launcher::onHost(const ir::Ref &code) const {
  return ir::rewriteUp(
      ir::substitute(withTypedMacros(code), {wide_.begin(), wide_.end()}), [](const ir::Ref &node) {
        const bool widensAgain = node->is(ir::Kind::Convert) && node->type->isInteger() &&
                                 node->operand(0)->is(ir::Kind::Convert);
        const ir::Var variable =
            widensAgain ? ir::variableOf(node->operand(0)->operand(0)) : nullptr;
        return variable && variable->storage == ir::Storage::Launch && variable->type->bytes == 8
                   ? ir::convert(variable, node->type)
                   : node;
      });
}

std::string Launcher::shapeText(const ir::Refs &sizes, const ir::Var &whole) {
  Strings parts;
  bool isWhole = sizes.size() == 3;
  for (const auto [axis, size] : llvm::enumerate(sizes)) {
    parts.push_back(hostText(size->type->bytes > 4 ? ir::convert(size, ir::unsignedType()) : size));
    isWhole &= parts.back() == concat(names_(whole), ".", "xyz"[axis]);
  }
  return isWhole             ? names_(whole)
         : parts.size() == 1 ? parts.front()
                             : concat("dim3(", join(parts, ", "), ")");
}

std::string Launcher::statementsText() {
  std::string text;
  for (const ir::Ref &let : launch_.statements) {
    ir::Refs rivals;
    ir::Ref first = let->operand(0);
    const bool takesLeast = first->name == "min";
    for (; first->is(ir::Kind::Intrinsic) && !first->source; first = first->operand(0))
      rivals.insert(rivals.begin(), first->operand(1));
    if (rivals.size() == 1) {
      const ir::Ref rival = std::exchange(rivals, {}).front();
      first = ir::select(ir::binary(takesLeast ? "<" : ">", first, rival), first, rival);
    }
    const bool isNumber = ir::isSame(let->variable->type, ir::intType());
    const ir::Var own =
        !isNumber ? let->variable
                  : wide_[let->variable] = std::make_shared<const ir::Variable>(
                        ir::Variable{.name = names_(let->variable),
                                     .type = ir::withConst(ir::longType(), rivals.empty()),
                                     .storage = ir::Storage::Launch});
    text += printer_.statement(ir::declare(own, onHost(first))) + "\n";
    for (const ir::Ref &rival : rivals)
      text += printer_.statement(ir::ifThen(ir::binary(takesLeast ? ">" : "<", own, onHost(rival)),
                                            ir::assign(own, onHost(rival)))) +
              "\n";
  }
  return text;
}

/// A launch that the runtime would reject must go on being rejected.
Strings Launcher::validityTests() {
  const auto fixed = [&](ir::Builtin size, int axis) {
    return launch_.algebra.valueOf(launch_.resolved(launch_.extentOf(size, axis)));
  };
  const auto textOf = [&](ir::Builtin size, int axis) {
    return hostText(launch_.sizeOf(size, axis));
  };
  Strings tests, threads;
  bool isFixed = true;
  int64_t volume = 1;
  for (const int axis : {0, 1, 2}) {
    const auto size = fixed(ir::Builtin::BlockDim, axis);
    isFixed &= size.has_value();
    volume *= size.value_or(1);
    if (size != 1)
      threads.push_back(textOf(ir::Builtin::BlockDim, axis));
  }
  Strings limits;
  const int64_t most =
      kernel_.keepsBlock ? kernel_.launchBounds.front()->value : ArchLimits::kMaxThreadsPerBlock;
  if (!isFixed || volume > most)
    limits.push_back(concat(most));
  if (const auto bounds = launchBoundsArgumentsOf(written_); !bounds.empty() && !threads.empty()) {
    const SourceRange bound = bounds.front()->getSourceRange();
    const bool isOwn = owner_.attempt.editor.isEditable(bound) &&
                       context_.source.contains(written_.getSourceRange(), bound.getBegin());
    limits.push_back(isOwn ? concat("(size_t)(", owner_.attempt.editor.copy(bound), ")")
                           : concat(launchBoundsOf(context_.kernel).at(0)));
  }
  // Less one, a size of zero is out of range too.
  for (const std::string &limit : limits)
    tests.push_back(
        concat(threads.size() > 1 ? "(size_t)" : "", join(threads, " * "), " - 1 < ", limit));
  if (fixed(ir::Builtin::BlockDim, 2) != 1)
    tests.push_back(textOf(ir::Builtin::BlockDim, 2) + " <= 64");
  for (const int axis : {0, 1, 2})
    if (!fixed(ir::Builtin::GridDim, axis))
      tests.push_back(concat(textOf(ir::Builtin::GridDim, axis), " - 1 < ", gridLimitText(axis)));
  if (launches_.passesStream)
    tests.push_back(concat(names_(sharedBytes_),
                           launch_.sharedBytes == 0 ? " == " : " <= ", launch_.sharedBytes));
  return tests;
}

std::string Launcher::choiceText(const std::string &name, const Strings &arguments) {
  const std::vector<ir::Variant> &variants = kernel_.variants;
  const ir::Refs preferences = launch_.preferences();
  const ir::Refs conditions = launch_.conditions();
  std::string statements = statementsText();
  const bool weighs = !preferences.empty() || llvm::any_of(variants, [](const ir::Variant &each) {
    return each.paysWhere != nullptr;
  });
  const bool areExclusive = variants.back().condition != nullptr;
  ir::Ref fastest;
  Strings launches, lastTests;
  for (size_t position = variants.size(); position-- > 0;) {
    const ir::Variant &variant = variants[position];
    const ir::Ref number = ir::constant(position + 1);
    if (position == 0 || !ir::isSameCode(variant.paysWhere, variants[position - 1].paysWhere))
      fastest =
          variant.paysWhere && fastest ? ir::select(variant.paysWhere, number, fastest) : number;
    Strings tests, values;
    if (weighs && !areExclusive)
      tests.push_back(concat(names_(variant_), " <= ", position + 1));
    if (variant.condition)
      tests.push_back(printer_.condition(onHost(variant.condition)));
    for (const ir::Ref &value : variant.templateArguments)
      values.push_back(hostText(value));
    if (variant.sharedBytes > ir::kMaxSharedBytes)
      (position + 1 == variants.size() ? lastTests : tests)
          .push_back(concat("::", kGeneratedNamespace, "::reserve(", name,
                            templateArguments(values), ", ", variant.sharedBytes, ")"));
    const std::string bytes =
        launch_.keepsSharedBytes ? names_(sharedBytes_) : concat(variant.sharedBytes);
    launches.insert(
        launches.begin(),
        concat(position + 1 == variants.size() ? "" : concat("if (", join(tests, " && "), ")\n"),
               name, templateArguments(values), "<<<", shapeText(variant.grid, launch_.grid), ", ",
               shapeText(variant.block, launch_.block),
               launches_.passesStream    ? concat(", ", bytes, ", ", names_(stream_))
               : variant.sharedBytes > 0 ? concat(", ", bytes)
                                         : "",
               ">>>(", join(arguments, ", "), ");\n"));
  }
  Strings tests = validityTests();
  for (const ir::Ref &condition : conditions)
    tests.push_back(printer_.condition(onHost(condition)));
  llvm::append_range(tests, lastTests);
  // The loop's own check would meet an earlier error after its first step.
  if (runsSteps_)
    tests.emplace_back("cudaPeekAtLastError() == cudaSuccess");
  if (llvm::any_of(conditions,
                   [](const ir::Ref &each) { return each->is(ir::Kind::Intrinsic, ir::kApart); }))
    statements += concat("const auto ", names_(apart_),
                         " = [](const void *a, const void *aEnd, const void *b, const void *bEnd) "
                         "{ return aEnd <= b || bEnd <= a; };\n");
  if (weighs) {
    const std::string choice =
        hostText(preferences.empty() ? fastest : ir::select(ir::allOf(preferences), fastest, 0));
    statements += concat(variantsComment(areExclusive ? 1 : variants.size()), "\nconst int ",
                         names_(variant_), " = ", choice, ";\n");
    owner_.attempt.tests.push_back("Variant chosen for speed, where 0 is the original: " + choice);
  }
  owner_.attempt.tests.push_back("Checked at each launch: " + join(tests, " && "));
  if (weighs)
    tests.insert(tests.begin(), names_(variant_) + " != 0");
  const std::string exit = runsSteps_
                               ? concat("return cudaPeekAtLastError() == cudaSuccess ? (int)",
                                        names_(launch_.parameters.front()), " - 1 : 0;\n")
                               : "return;\n";
  // Outside a template, nvcc warns that a discarded launch has no kernel.
  const bool discards = context_.index.context().getLangOpts().CPlusPlus17;
  const bool needsTemplate =
      !launches_.constantTests.empty() && discards && templateHeader({}).empty();
  std::string choice =
      concat(statements, "if (", tests.empty() ? "true" : join(tests, " && "), ") {\n",
             join(launches, "else "), needsTemplate ? "return true;\n" : exit, "}\n");
  if (!launches_.constantTests.empty())
    choice = concat("// Other configurations were not checked.\nif ", discards ? "constexpr " : "",
                    "(", kOpenTests, ") {\n", choice, "}\n");
  const std::string tryCopy = owner_.freshName("tryCopy");
  return needsTemplate ? concat("const auto ", tryCopy, " = [&](auto) {\n", choice,
                                "return false;\n};\nif (", tryCopy, "(0)) ", exit)
                       : choice;
}

std::string Launcher::fallbackText() {
  Strings all;
  for (const ir::Var &parameter : owner_.original.parameters)
    all.push_back(names_(parameter));
  std::string text;
  for (const auto [kernel, positions] :
       llvm::zip(owner_.originals.kernels, owner_.originals.arguments)) {
    Strings own;
    for (const unsigned position : positions)
      own.push_back(all[position]);
    // A parameter may hide the kernel.
    const std::string original = kernel->getNameAsString(), qualified = fullName(*kernel);
    text += concat(
        llvm::is_contained(all, original) ? "::" + qualified.substr(0, qualified.find('<'))
                                          : original,
        templateArguments({}), "<<<", names_(launch_.grid), ", ", names_(launch_.block),
        launches_.passesStream ? concat(", ", names_(sharedBytes_), ", ", names_(stream_)) : "",
        ">>>(", join(own, ", "), ");\n");
  }
  return text + (runsSteps_ ? "return 0;\n" : "");
}

GeneratedRegion Launcher::regionOf(const std::string &launcher) const {
  GeneratedRegion region{.launcher = launcher, .kernel = written_.getNameAsString()};
  const auto addDigests = [&](const Dependencies &dependencies) {
    for (const std::string &digest : {dependencies.ownDigest, dependencies.digest})
      if (!llvm::is_contained(region.digests, digest))
        region.digests.push_back(digest);
  };
  addDigests(context_.dependencies());
  for (const FunctionDecl *kernel : llvm::drop_begin(owner_.originals.kernels)) {
    region.followers.push_back(kernel->getNameAsString());
    addDigests(context_.contextOf(*kernel).dependencies());
  }
  return region;
}

std::string Launcher::write() {
  const std::string name = owner_.nameBeside("", kernel_.suffix);
  const std::string launcher = owner_.nameBeside(
      "launch", "",
      launches_.isExported ? context_.program.definedElsewhere : std::set<std::string>());
  Strings arguments, forms;
  const std::string definition = kernelText(name, arguments, forms);
  const std::string choice = choiceText(name, arguments);
  owner_.requireOwnWords(definition + choice);
  std::set<std::string> declared;
  for (const ir::Var &parameter : owner_.original.parameters)
    declared.insert(names_(parameter));
  requireSameMeanings(owner_, choice, declared);
  if (!launches_.constantTests.empty() && !context_.index.context().getLangOpts().CPlusPlus17 &&
      findWord(definition, "__shared__") != std::string::npos)
    throw Refusal(context_.dependencies()
                      .find({Variation::Kind::Value})
                      ->remark("and a test for that needs C++17"));
  const auto whereChecked = [&](const std::string &code) {
    return launches_.directiveTests.empty()
               ? code
               : concat("#if ", join(launches_.directiveTests, " && "), "\n", code, "#endif\n");
  };
  std::string unused;
  for (const ir::Var &parameter : launch_.parameters)
    if (!launches_.directiveTests.empty())
      unused += concat("(void)", names_(parameter), ";\n");
  const std::string example = context_.source.textOf(written_.getSourceRange());
  const GeneratedRegion region = regionOf(launcher);
  const std::string text = formatLike(
      example,
      concat(whereChecked(definition), "\n", kLauncherComment, ", or falls back to ", region.kernel,
             region.followers.empty() ? "" : " and " + join(region.followers, " and "),
             " if a precondition fails.\n",
             runsSteps_
                 ? "// Returns the number of later loop iterations that this launch also ran.\n"
                 : "",
             signature(launcher), " {\n", unused, whereChecked(choice), fallbackText(), "}\n"));
  const auto *linkage = dyn_cast<LinkageSpecDecl>(owner_.lastWritten().getLexicalDeclContext());
  Attempt &attempt = owner_.attempt;
  if (kernel_.usesHeader)
    includeGeneratedHeader(owner_);
  attempt.editor.appendLines(
      owner_.lastWritten().getSourceRange(),
      concat("\n", kOpenComment, "\n\n",
             linkage && linkage->hasBraces() ? concat("extern \"C++\" {\n", text, "}\n") : text,
             kRegionEnd));
  if (launches_.prototype)
    attempt.editor.appendLines(
        launches_.prototype->getSourceRange(),
        declarationText(launcher, formatLike(example, signature(launcher) + ";\n")));
  attempt.copy = {region, {join(launches_.constantTests, " && ")}};
  attempt.meant = {name, forms};
  if (launches_.isExported)
    attempt.exported = {launchKeyOf(written_), launcher};
  return launcher;
}

} // namespace cuperf
