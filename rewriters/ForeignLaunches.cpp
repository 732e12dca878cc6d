#include "rewriters/ForeignLaunches.h"

#include "rewriters/Copy/CopyText.h"
#include "rewriters/Copy/Redirection.h"

#include <clang/AST/Attr.h>

using namespace clang;

namespace cuperf {
namespace {

constexpr std::string_view kOpenName = "launcher_whose_name_is_left_open";

/// Whether a function declared right after it can be called, and linked, wherever it can.
bool hasPlainDeclaration(const FunctionDecl &kernel, const SourceMap &source) {
  return kernel.getTemplatedKind() == FunctionDecl::TK_NonTemplate && !kernel.isExternC() &&
         kernel.getLexicalDeclContext()->isFileContext() && kernel.getLocation().isFileID() &&
         !kernel.getMostRecentDecl()->hasAttr<VisibilityAttr>() &&
         kernel.getDeclContext()->lookup(kernel.getDeclName()).isSingleResult() &&
         kernel.getMinRequiredArguments() ==
             kernel.getMostRecentDecl()->getMinRequiredArguments() &&
         findWord(source.textOf(kernel.getSourceRange()), "__grid_constant__") == std::string::npos;
}

EditSet redirectionsOf(const FunctionDecl &kernel, const UnitIndex &index) {
  const SourceMap &source = index.source();
  EditSet edits;
  for (const UnitIndex::Reference &reference : index.referencesTo(kernel)) {
    const CUDAKernelCallExpr *launch = hostLaunchOf(reference, kernel, index);
    // A header's launch may mean another kernel to a unit that is not being read.
    if (!launch || !source.sources().isInMainFile(reference.location))
      continue;
    try {
      SourceEditor editor(source);
      redirectLaunch(*launch, {std::string(kOpenName), true}, editor, source);
      for (const TextEdit &edit : editor.edits())
        if (!llvm::is_contained(edits, edit))
          edits.push_back(edit);
    } catch (const Refusal &) {
      continue; // It keeps the original.
    }
  }
  return edits;
}

EditSet declarationAfter(const FunctionDecl &kernel, const SourceMap &source) {
  SourceEditor editor(source);
  // Unnamed, since the kernel's parameters may have any names.
  Strings parameters = {"dim3 /*grid*/, dim3 /*block*/, size_t /*sharedBytes*/, cudaStream_t"};
  for (const ParmVarDecl *parameter : kernel.parameters())
    parameters.push_back(editor.copy(parameter->getSourceRange()));
  editor.appendLines(
      kernel.getSourceRange(),
      declarationText(std::string(kOpenName),
                      concat("// Launches a faster kernel in place of ", kernel.getNameAsString(),
                             ", or the original if a precondition fails.\nvoid ", kOpenName,
                             "(\n    ", parameters.front(), parameters.size() > 1 ? ",\n    " : "",
                             join(Strings(parameters.begin() + 1, parameters.end()), ", "),
                             ");\n")));
  return editor.edits();
}

} // namespace

EditSet ForeignLaunches::editsFor(const std::string &launcher) const {
  EditSet named = edits;
  for (TextEdit &edit : named)
    for (size_t at = 0; (at = edit.text.find(kOpenName, at)) != std::string::npos;)
      edit.text.replace(at, kOpenName.size(), launcher);
  return named;
}

std::vector<ForeignLaunches> foreignLaunchesOf(const UnitModel &unit) {
  const UnitIndex &index = unit.index();
  std::vector<ForeignLaunches> all;
  for (const FunctionDecl *function : index.undefinedFunctions()) {
    const FunctionDecl &kernel = *function->getFirstDecl();
    if (!isKernel(kernel) || !hasPlainDeclaration(kernel, index.source()))
      continue;
    try {
      ForeignLaunches launches{launchKeyOf(kernel), redirectionsOf(kernel, index)};
      if (launches.edits.empty())
        continue;
      llvm::append_range(launches.edits, declarationAfter(kernel, index.source()));
      all.push_back(std::move(launches));
    } catch (const Refusal &) {
      continue; // The declaration is not the user's to edit.
    }
  }
  return all;
}

} // namespace cuperf
