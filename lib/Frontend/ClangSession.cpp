#include "Frontend/ClangSession.h"

#include "Core/Files.h"
#include "Core/Installation.h"
#include "Core/LineEnds.h"
#include "Frontend/Dialect.h"

#include <clang/AST/Attr.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Driver/CreateInvocationFromArgs.h>
#include <clang/Lex/Preprocessor.h>
#include <clang/Lex/PreprocessorOptions.h>

using namespace clang;

namespace cuperf {
namespace {

/// Most of a library such as PyTorch. A template may call the user's code, and arithmetic may give
/// a launch its shape.
bool isHostPlumbing(const Decl &declaration) {
  const auto *function = dyn_cast<FunctionDecl>(&declaration);
  if (!function || function->isTemplated() || function->isTemplateInstantiation() ||
      llvm::any_of(function->attrs(), [](const Attr *attribute) {
        return isa<CUDADeviceAttr, CUDAGlobalAttr>(attribute) && !attribute->isImplicit();
      }))
    return false;
  return isa<CXXMethodDecl>(function) ||
         llvm::any_of(function->parameters(),
                      [](const ParmVarDecl *parameter) {
                        return !parameter->getType().getNonReferenceType()->isArithmeticType();
                      }) ||
         function->param_empty();
}

bool isBodyIrrelevant(const Decl &function) {
  const SourceManager &sources = function.getASTContext().getSourceManager();
  const SourceLocation location = sources.getExpansionLoc(function.getLocation());
  if (!sources.isInSystemHeader(location))
    return false;
  const auto [folder, name] = sources.getFilename(location).rsplit('/');
  // The built-in declarations do not mark their device functions.
  if (!folder.contains("/c++/"))
    return !isWithin(folder.str(), std::string(kEmbeddedRoot)) && isHostPlumbing(function);
  // Streams, locales, strings, packed booleans and the special functions of <cmath>.
  return (name.contains("stream") && !name.contains("iterator")) || name.starts_with("locale_") ||
         name.starts_with("basic_string.") || name.starts_with("basic_ios.") ||
         name == "stl_bvector.h" || name == "specfun.h" ||
         (folder.ends_with("/tr1") && name.ends_with(".tcc"));
}

} // namespace

std::string resourceDirectory() { return installedPath("clang"); }

bool isInDialect(const CompilerInvocation &invocation) {
  return llvm::is_contained(invocation.getPreprocessorOpts().Includes, kPrelude);
}

void completeDialect(CompilerInvocation &invocation) {
  if (!isInDialect(invocation) || invocation.getFrontendOpts().AuxTriple.empty())
    return;
  invocation.getLangOpts().GPUAllowDeviceInit = true;
  // Clang's own device builtins would collide with the toolkit's declarations of them.
  invocation.getFrontendOpts().AuxTriple.clear();
  // -nobuiltininc kept out Clang's CUDA wrappers; the rest belongs just before /usr/include.
  auto &entries = invocation.getHeaderSearchOpts().UserEntries;
  const auto firstOfC = llvm::find_if(
      entries, [](const auto &entry) { return entry.Group == frontend::ExternCSystem; });
  entries.emplace(firstOfC, resourceDirectory() + "/include", frontend::System, false, true);
}

bool isSpurious(const Diagnostic &error) {
  if (isAcceptedByNvcc(error.getID()))
    return true;
  if (!error.hasSourceManager() || error.getLocation().isInvalid())
    return false;
  // Clang declares the global allocation functions itself, and keeps those over a program's own.
  const bool isRedeclaration = error.getID() == diag::err_cuda_ovl_target;
  if (isRedeclaration && error.getArgKind(1) == DiagnosticsEngine::ak_declarationname &&
      DeclarationName::getFromOpaqueInteger(error.getRawArg(1)).isAnyOperatorNewOrDelete())
    return true;
  const SourceManager &sources = error.getSourceManager();
  if (!sources.isInSystemHeader(error.getLocation()))
    return false;
  const SourceLocation place = sources.getFileLoc(error.getLocation());
  const StringRef file = sources.getFilename(place);
  // The toolkit redeclares parts of the C++ library in ways that only nvcc allows, and the host's
  // intrinsic headers redeclare builtins. Some of CUDA 12's barriers lack a comma between two
  // operands of their PTX.
  return file.contains("/crt/") || (isRedeclaration && file.ends_with("intrin.h")) ||
         (error.getID() == diag::err_expected && file.contains("/cuda/") &&
          *sources.getCharacterData(place) == '"');
}

bool BodySkipper::skips(Decl &function) {
  if (!function.getAsFunction() || !isBodyIrrelevant(function))
    return false;
  skipped_.push_back(function.getAsFunction());
  return true;
}

void BodySkipper::finish() const {
  for (FunctionDecl *function : skipped_)
    if (!function->isTemplated())
      function->setHasSkippedBody(false);
}

void ErrorCollector::HandleDiagnostic(DiagnosticsEngine::Level level,
                                      const Diagnostic &diagnostic) {
  if (level == DiagnosticsEngine::Note) {
    const StringRef format =
        diagnostic.getDiags()->getDiagnosticIDs()->getDescription(diagnostic.getID());
    if (keptLast_ && format.starts_with("in instantiation of"))
      errors.back().places.push_back(diagnostic.getLocation());
    return;
  }
  keptLast_ = level >= DiagnosticsEngine::Error && !isSpurious(diagnostic);
  if (!keptLast_)
    return;
  llvm::SmallString<128> text;
  diagnostic.FormatDiagnostic(text);
  errors.push_back({diagnostic.getID(), std::string(text), {diagnostic.getLocation()}});
}

std::shared_ptr<CompilerInvocation>
invocationOf(const Strings &arguments, const std::string &directory, ErrorCollector &collector) {
  const std::string resources = resourceDirectory();
  // The driver need not exist. Its name sets the language, and its folder the search for GCC.
  std::vector<const char *> argv = {"/usr/bin/clang++", "-resource-dir", resources.c_str()};
  for (const std::string &argument : arguments)
    argv.push_back(argument.c_str());
  const FileSystemPointer files = parserFiles(directory);
  DiagnosticOptions options;
  options.IgnoreWarnings = true;
  std::shared_ptr<CompilerInvocation> invocation = createInvocation(
      argv, {CompilerInstance::createDiagnostics(*files, options, &collector, false), files});
  if (!invocation || !collector.errors.empty())
    return nullptr;
  invocation->getFrontendOpts().DisableFree = false;
  invocation->getFrontendOpts().SkipFunctionBodies = true;
  invocation->getDiagnosticOpts().IgnoreWarnings = true;
  invocation->getLangOpts().GPUAllowDeviceInit = true;
  completeDialect(*invocation);
  return invocation;
}

ClangSession::ClangSession(const CompilerInvocation &invocation, const FileSystemPointer &files,
                           std::unique_ptr<FrontendAction> action,
                           const std::map<std::string, std::string> &overlay)
    : compiler(std::make_shared<CompilerInvocation>(invocation)), action_(std::move(action)) {
  for (const auto &[path, text] : overlay)
    compiler.getPreprocessorOpts().addRemappedFile(
        path, llvm::MemoryBuffer::getMemBufferCopy(withLineFeeds(text), path).release());
  compiler.setVirtualFileSystem(files);
  compiler.createDiagnostics(&collector, false);
  // A missing header would otherwise end template instantiation for the whole unit.
  compiler.getDiagnostics().setFatalsAsError(true);
  started = compiler.createTarget() &&
            action_->BeginSourceFile(compiler, compiler.getFrontendOpts().Inputs[0]);
}

ClangSession::~ClangSession() {
  if (started)
    action_->EndSourceFile();
}

void ClangSession::lex(llvm::function_ref<void(const Token &)> visit) {
  Preprocessor &preprocessor = compiler.getPreprocessor();
  const SourceManager &sources = compiler.getSourceManager();
  preprocessor.IgnorePragmas();
  preprocessor.EnterMainSourceFile();
  Token token;
  for (preprocessor.Lex(token); token.isNot(tok::eof); preprocessor.Lex(token))
    if (!token.isAnnotation() &&
        !sources.isInSystemHeader(sources.getExpansionLoc(token.getLocation())))
      visit(token);
}

} // namespace cuperf
