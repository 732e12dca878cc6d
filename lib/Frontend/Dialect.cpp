#include "Frontend/Dialect.h"

#include "Core/Files.h"
#include "Core/GeneratedCode.h"
#include "Frontend/LibraryFolders.h"

#include <clang/Basic/DiagnosticAST.h>
#include <clang/Basic/DiagnosticParse.h>
#include <clang/Basic/DiagnosticSema.h>
#include <clang/Lex/Lexer.h>
#include <filesystem>

namespace cuperf {
namespace {

constexpr EmbeddedHeader kHeaders[] = {
#include "EmbeddedHeaders.inc"
};

void append(Strings &arguments, const Strings &more) {
  arguments.insert(arguments.end(), more.begin(), more.end());
}

/// What `nvcc --dryrun` shows for the device pass.
Strings nvccMacros(const CompileUnit &unit, Arch arch, const Toolkit &toolkit) {
  Strings targets;
  for (const Arch target : unit.architectures.empty() ? std::vector{arch} : unit.architectures)
    targets.push_back(concat(target.number * 10));
  Strings macros = {"__NVCC__",
                    "__CUDACC__",
                    "CUDA_DOUBLE_MATH_FUNCTIONS",
                    "__NVCC_DIAG_PRAGMA_SUPPORT__=1",
                    concat("__CUDA_ARCH__=", arch.number * 10),
                    "__CUDA_ARCH_LIST__=" + join(targets, ","),
                    concat("__CUDACC_VER_MAJOR__=", toolkit.major),
                    concat("__CUDACC_VER_MINOR__=", toolkit.minor),
                    concat("__CUDACC_VER_BUILD__=", toolkit.build),
                    concat("__CUDA_API_VER_MAJOR__=", toolkit.major),
                    concat("__CUDA_API_VER_MINOR__=", toolkit.minor)};
  if (std::pair(toolkit.major, toolkit.minor) >= std::pair(12, 8))
    macros.emplace_back("__CUDACC_DEVICE_ATOMIC_BUILTINS__=1");
  if (arch.suffix)
    macros.push_back(concat("__CUDA_ARCH_FAMILY_SPECIFIC__=", arch.number * 10));
  if (arch.suffix == 'a')
    append(macros, {concat("__CUDA_ARCH_SPECIFIC__=", arch.number * 10),
                    concat("__CUDA_ARCH_FEAT_SM", arch.number, "_ALL")});
  for (std::string &macro : macros)
    macro.insert(0, "-D");
  return macros;
}

/// GCC keeps omp.h and quadmath.h in a folder of its own, which nvcc's host compiler searches.
const std::string &gccIncludeDirectory() {
  static const std::string directory = [] {
    namespace fs = std::filesystem;
    std::string newest;
    std::error_code error;
    for (const auto &target : fs::directory_iterator("/usr/lib/gcc", error))
      for (const auto &version : fs::directory_iterator(target, error))
        if (isFile(version.path() / "include/omp.h"))
          newest = std::max(newest, (version.path() / "include").string());
    return newest;
  }();
  return directory;
}

/// Without a toolkit its folders are left out, or its headers would meet the built-in ones.
Strings withoutToolkitFolders(const CompileUnit &unit) {
  Strings flags;
  for (const std::string &flag : withLibrariesAsSystem(unit)) {
    if (!flags.empty() && isOneOf(flags.back(), {"-I", "-isystem", "-idirafter"}) &&
        isFile(absolutePath(flag, unit.directory) + "/cuda_runtime_api.h"))
      flags.pop_back();
    else
      flags.push_back(flag);
  }
  return flags;
}

/// Moves a run of three `bracket`s together at `at`, if only white space parts them.
bool closeUp(std::string &source, size_t at, char bracket) {
  size_t end = at;
  for (int found = 0; found < 3; ++found, ++end) {
    end = source.find_first_not_of(" \t\r\n", end);
    if (end == std::string::npos || source[end] != bracket)
      return false;
  }
  std::stable_partition(source.begin() + at, source.begin() + end,
                        [&](char c) { return c == bracket; });
  return true;
}

} // namespace

std::span<const EmbeddedHeader> embeddedHeaders() { return kHeaders; }

std::string_view generatedHeaderText() {
  static const std::string text = sealed(
      std::string(std::ranges::find(kHeaders, kGeneratedHeader, &EmbeddedHeader::name)->text));
  return text;
}

Strings clangArguments(const CompileUnit &unit, Arch arch, const std::optional<Toolkit> &toolkit,
                       std::string_view headerRoot) {
  Strings arguments = {"-x",
                       "cuda",
                       "-fsyntax-only",
                       "-std=gnu++17",
                       "-nocudalib",
                       "-fgpu-rdc",
                       "-Wno-everything",
                       "-ferror-limit=0",
                       "-fno-spell-checking",
                       "-fno-caret-diagnostics",
                       "-fbracket-depth=2048",
                       "-Xclang",
                       "-target-sdk-version=12.9"};
  if (unit.dialect == CompileUnit::Dialect::Clang && toolkit) {
    if (!isKnown(arch))
      arch = unit.hardwareOf(arch);
    append(arguments,
           {"--cuda-device-only", "--cuda-path=" + toolkit->root,
            "--cuda-gpu-arch=" + Arch{arch.number, arch.suffix == 'a' ? 'a' : '\0'}.name()});
  } else {
    // nvcc reads device code with the host's types and headers, so Clang's host pass is the closer
    // match. It also takes any __CUDA_ARCH__, including those that Clang has not heard of.
    append(arguments, {"--cuda-host-only", "-nocudainc", "-nobuiltininc", "-U__CUDA__", "-isystem",
                       std::string(headerRoot), "-include", kPrelude});
    append(arguments, nvccMacros(unit, arch, toolkit.value_or(Toolkit{.major = 13})));
  }
  append(arguments, toolkit ? withLibrariesAsSystem(unit) : withoutToolkitFolders(unit));
  std::replace(arguments.begin(), arguments.end(), std::string("-std=c++03"),
               std::string("-std=c++11"));
  if (toolkit)
    append(arguments, {"-isystem", toolkit->includeDirectory + "/cccl", "-isystem",
                       toolkit->includeDirectory});
  else
    append(arguments, {"-isystem", concat(headerRoot, "/builtin")});
  if (!gccIncludeDirectory().empty())
    append(arguments, {"-idirafter", gccIncludeDirectory()});
  return arguments;
}

bool isAcceptedByNvcc(unsigned diagnostic) {
  namespace diag = clang::diag;
  switch (diagnostic) {
  // Every function is taken as both host and device code, so these say nothing.
  case diag::err_attributes_are_not_compatible:
  case diag::err_ref_bad_target:
  case diag::err_ref_bad_target_global_initializer:
  case diag::err_capture_bad_target:
  case diag::err_cuda_device_exceptions:
  case diag::err_cuda_host_shared:
  case diag::err_cuda_vla:
  case diag::err_variadic_device_fn:
  case diag::err_va_arg_in_device:
  // PTX, checked against the host's assembler.
  case diag::err_asm_invalid_escape:
  case diag::err_asm_invalid_input_constraint:
  case diag::err_asm_invalid_output_constraint:
  case diag::err_asm_invalid_input_size:
  case diag::err_asm_invalid_output_size:
    // nvcc only warns of these, and Clang drops the pragma or keeps the jump.
  case diag::err_pragma_loop_precedes_nonloop:
  case diag::err_pragma_loop_compatibility:
  case diag::err_requires_positive_value:
  case diag::err_switch_into_protected_scope:
  case diag::err_goto_into_protected_scope:
    // Clang goes on as if the keyword were there.
  case diag::err_missing_dependent_template_keyword:
    return true;
  default:
    return false;
  }
}

std::optional<Insertion> missingKeyword(unsigned diagnostic, std::string_view source, size_t at) {
  namespace diag = clang::diag;
  if (diagnostic == diag::err_typename_missing || diagnostic == diag::err_typename_missing_template)
    return Insertion{at, "typename "};
  if (diagnostic != diag::err_ovl_unresolvable && diagnostic != diag::err_bound_member_function &&
      diagnostic != diag::err_template_kw_missing)
    return std::nullopt;
  // The last `::name<`, `.name<` or `->name<` before the call's parenthesis.
  std::optional<Insertion> found;
  for (const size_t end = std::min(source.find_first_of("(;", at), source.size()); at < end; ++at) {
    size_t after = at;
    while (after < end && isIdentifierChar(source[after]))
      ++after;
    const std::string_view lead = source.substr(0, at);
    if (after > at && trim(source.substr(after, 8)).starts_with('<') &&
        (lead.ends_with("::") || lead.ends_with('.') || lead.ends_with("->")))
      found = Insertion{at, "template "};
  }
  return found;
}

bool joinSpacedChevrons(std::string &source) {
  const std::string original = source;
  clang::LangOptions language;
  language.CPlusPlus = language.CPlusPlus11 = language.LineComment = language.RawStringLiterals =
      true;
  clang::Lexer lexer({}, language, original.data(), original.data(),
                     original.data() + original.size());
  bool inLaunch = false;
  bool afterOperator = false;
  for (clang::Token token; !lexer.LexFromRawLexer(token);) {
    const size_t at = lexer.getBufferLocation() - original.data() - token.getLength();
    if (!inLaunch && !afterOperator && token.isOneOf(clang::tok::less, clang::tok::lessless))
      inLaunch = closeUp(source, at, '<');
    else if (inLaunch && token.isOneOf(clang::tok::greater, clang::tok::greatergreater))
      inLaunch = !closeUp(source, at, '>');
    afterOperator = token.is(clang::tok::raw_identifier) && token.getRawIdentifier() == "operator";
  }
  return source != original;
}

} // namespace cuperf
