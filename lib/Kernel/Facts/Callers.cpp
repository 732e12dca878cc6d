#include "Kernel/Facts/Callers.h"

#include "Kernel/Facts/Dependencies.h"
#include "Kernel/Facts/Uses.h"

#include <clang/AST/DeclTemplate.h>

using namespace clang;

namespace cuperf {
namespace {

std::optional<Remark> whyOtherUnitsMayCall(const FunctionDecl &function, const UnitIndex &index,
                                           const ProgramView &program) {
  const SourceMap &source = index.source();
  const FunctionDecl &written = writtenForm(function);
  const std::string name = function.getNameAsString();
  const auto inHeader = [&](const FunctionDecl *declaration) {
    return !source.sources().isInMainFile(
        source.sources().getExpansionLoc(declaration->getLocation()));
  };
  const Location where = source.locate(written.getLocation());
  if (inHeader(&written) || program.includedElsewhere)
    return Remark{where, concat("`", name, "` is in a file that other code may include")};
  if (!function.isExternallyVisible())
    return std::nullopt;
  if (program.calledElsewhere.contains(name))
    return Remark{where, concat("another unit uses `", name, "`")};
  if (isWholeProgram(index))
    return std::nullopt;
  if (const auto declared = llvm::find_if(written.redecls(), inHeader);
      declared != written.redecls().end())
    return Remark{
        source.locate((*declared)->getLocation()),
        concat("`", name, "` is declared in a header, for code that may not be in this build")};
  if (!program.coversBuild || function.isExternC() || program.mentionedElsewhere.contains(name))
    return Remark{where,
                  concat("`", name, "` is not static, so code that was not read may call it")};
  return std::nullopt;
}

std::optional<Remark> whyThisUnitMayCall(const FunctionDecl &function, const UnitIndex &index) {
  const SourceMap &source = index.source();
  const std::string name = function.getNameAsString();
  const auto references = index.referencesTo(function);
  if (references.empty() || isa<CXXMethodDecl>(function))
    return Remark{source.locate(function.getLocation()),
                  concat("the calls of `", name, "` are not known")};
  for (const UnitIndex::Reference &reference : references)
    if (!reference.call || !reference.user || source.textOf(reference.location) != name)
      return Remark{source.locate(reference.location),
                    concat("`", name, "` is passed around, not called by name")};
  if (const auto where = source.inactiveUseOf(name))
    return Remark{*where, concat("code that #if leaves out uses `", name, "`")};
  if (const auto macros = source.macrosUsing(name); !macros.empty())
    return Remark{macros.front().where, concat("a macro uses `", name, "`")};
  if (const auto where = index.uninstantiatedUseOf(function))
    return Remark{*where, concat("a template that is not instantiated uses `", name, "`")};
  std::vector<const FunctionDecl *> choices = rivalsOf(function);
  if (!choices.empty())
    choices.push_back(&function);
  for (const FunctionDecl *choice : choices)
    for (const UnitIndex::Reference &reference : index.referencesTo(*choice))
      if (reference.call && reference.user &&
          dependenciesOf(*reference.call, *reference.user, index).find({Variation::Kind::Type}))
        return Remark{source.locate(reference.location),
                      concat("with other types, this may call another `", name, "`")};
  return std::nullopt;
}

} // namespace

std::vector<const FunctionDecl *> rivalsOf(const FunctionDecl &function) {
  std::vector<const FunctionDecl *> rivals;
  const auto add = [&](const FunctionDecl *other) {
    if (other && writtenForm(*other).getCanonicalDecl() != writtenForm(function).getCanonicalDecl())
      rivals.push_back(other);
  };
  for (const NamedDecl *found :
       function.getDeclContext()->getRedeclContext()->lookup(function.getDeclName()))
    if (const auto *generic = dyn_cast<FunctionTemplateDecl>(found->getUnderlyingDecl())) {
      add(generic->getTemplatedDecl());
      llvm::for_each(generic->specializations(), add);
    } else {
      add(dyn_cast<FunctionDecl>(found->getUnderlyingDecl()));
    }
  return rivals;
}

bool isWholeProgram(const UnitIndex &index) {
  return index.undefinedFunctions().empty() &&
         llvm::any_of(index.functions(),
                      [](const FunctionDecl *function) { return function->isMain(); });
}

Callers callersOf(const FunctionDecl &definition, const UnitIndex &index,
                  const ProgramView &program) {
  const auto outside = whyOtherUnitsMayCall(definition, index, program);
  return {index.referencesTo(definition).vec(),
          outside ? outside : whyThisUnitMayCall(definition, index)};
}

} // namespace cuperf
