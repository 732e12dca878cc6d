#include "Frontend/CompileUnit.h"

#include "Core/Device.h"
#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/ShellWords.h"
#include "Frontend/WindowsCommand.h"

#include <algorithm>
#include <llvm/TargetParser/AArch64TargetParser.h>
#include <llvm/TargetParser/X86TargetParser.h>

namespace cuperf {
namespace {

enum class Effect {
  Ignore,
  ParserFlag,
  ParserList,
  Macro,
  Codegen,
  Language,
  HostOptions,
  OptionsFile,
  Architecture,
  Code,
  GenerateCode,
  Relocatable,
  DefaultStream,
  Restrict,
};

struct NvccOption {
  std::string_view longName;
  std::string_view shortName;
  bool takesValue;
  Effect effect = Effect::Ignore;
  /// The Clang flag or the macro that the effect uses.
  std::string_view text = {};
};

// Every option of nvcc that takes a value or matters to parsing. The others have no effect here.
constexpr NvccOption kOptions[] = {
    {"define-macro", "D", true, Effect::ParserList, "-D"},
    {"undefine-macro", "U", true, Effect::ParserList, "-U"},
    {"include-path", "I", true, Effect::ParserList, "-I"},
    {"system-include", "isystem", true, Effect::ParserList, "-isystem"},
    {"pre-include", "include", true, Effect::ParserList, "-include"},
    {"std", "std", true, Effect::ParserFlag, "-std="},
    {"ftemplate-depth", "ftemplate-depth", true, Effect::ParserFlag, "-ftemplate-depth="},
    {"optimize", "O", true, Effect::ParserFlag, "-O"},
    {"x", "x", true, Effect::Language},
    {"compiler-options", "Xcompiler", true, Effect::HostOptions},
    {"options-file", "optf", true, Effect::OptionsFile},
    {"gpu-architecture", "arch", true, Effect::Architecture},
    {"gpu-code", "code", true, Effect::Code},
    {"generate-code", "gencode", true, Effect::GenerateCode},
    {"relocatable-device-code", "rdc", true, Effect::Relocatable},
    {"device-c", "dc", false, Effect::Relocatable},
    {"default-stream", "default-stream", true, Effect::DefaultStream},
    {"restrict", "restrict", false, Effect::Restrict},
    {"extended-lambda", "extended-lambda", false, Effect::Macro, "__CUDACC_EXTENDED_LAMBDA__"},
    {"expt-extended-lambda", "expt-extended-lambda", false, Effect::Macro,
     "__CUDACC_EXTENDED_LAMBDA__"},
    {"expt-relaxed-constexpr", "expt-relaxed-constexpr", false, Effect::Macro,
     "__CUDACC_RELAXED_CONSTEXPR__"},
    {"device-debug", "G", false, Effect::Macro, "__CUDACC_DEBUG__"},
    {"extensible-whole-program", "ewp", false, Effect::Macro, "__CUDACC_EWP__"},
    {"maxrregcount", "maxrregcount", true, Effect::Codegen},
    {"ptxas-options", "Xptxas", true, Effect::Codegen},
    {"use_fast_math", "use_fast_math", false, Effect::Codegen},
    {"ftz", "ftz", true, Effect::Codegen},
    {"prec-div", "prec-div", true, Effect::Codegen},
    {"prec-sqrt", "prec-sqrt", true, Effect::Codegen},
    {"fmad", "fmad", true, Effect::Codegen},
    {"dependency-output", "MF", true},
    {"dependency-target-name", "MT", true},
    {"output-file", "o", true},
    {"library", "l", true},
    {"library-path", "L", true},
    {"output-directory", "odir", true},
    {"compiler-bindir", "ccbin", true},
    {"archiver-binary", "arbin", true},
    {"cudart", "cudart", true},
    {"cudadevrt", "cudadevrt", true},
    {"libdevice-directory", "ldir", true},
    {"target-directory", "target-dir", true},
    {"optimization-info", "opt-info", true},
    {"Ofast-compile", "Ofc", true},
    {"dopt", "dopt", true},
    {"ftemplate-backtrace-limit", "ftemplate-backtrace-limit", true},
    {"machine", "m", true},
    {"linker-options", "Xlinker", true},
    {"archive-options", "Xarchive", true},
    {"nvlink-options", "Xnvlink", true},
    {"cudafe-options", "Xcudafe", true},
    {"fatbin-options", "Xfatbin", true},
    {"cicc-options", "Xcicc", true},
    {"static-global-template-stub", "static-global-template-stub", true},
    {"device-entity-has-hidden-visibility", "device-entity-has-hidden-visibility", true},
    {"threads", "t", true},
    {"split-compile", "split-compile", true},
    {"split-compile-extended", "split-compile-extended", true},
    {"fdevice-time-trace", "fdevice-time-trace", true},
    {"keep-dir", "keep-dir", true},
    {"time", "time", true},
    {"run-args", "run-args", true},
    {"input-drive-prefix", "idp", true},
    {"dependency-drive-prefix", "ddp", true},
    {"drive-prefix", "dp", true},
    {"entries", "e", true},
    {"Werror", "Werror", true},
    {"qpp-config", "qpp-config", true},
    {"diag-error", "diag-error", true},
    {"diag-suppress", "diag-suppress", true},
    {"diag-warn", "diag-warn", true},
    {"host-linker-script", "hls", true},
    {"brief-diagnostics", "brief-diag", true},
    {"jump-table-density", "jtd", true},
    {"device-stack-protector", "device-stack-protector", true},
    {"compress-mode", "compress-mode", true},
    {"frandom-seed", "frandom-seed", true},
    {"sanitize", "sanitize", true},
};

constexpr int kMaxOptionsFileDepth = 16;

/// Splits at nvcc's list separator, which quotes and a backslash protect.
Strings splitList(std::string_view list) {
  Strings items(1);
  bool quoted = false;
  for (size_t i = 0; i < list.size(); ++i) {
    quoted ^= list[i] == '"';
    if (list.substr(i, 2) == "\\,")
      items.back() += list[++i];
    else if (list[i] == ',' && !quoted)
      items.emplace_back();
    else
      items.back() += list[i];
  }
  std::erase(items, "");
  return items;
}

std::string withoutQuotes(std::string text) {
  std::erase(text, '"');
  return text;
}

bool startsWithAny(std::string_view text, std::initializer_list<std::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(),
                     [&](std::string_view prefix) { return text.starts_with(prefix); });
}

/// Whether the option picks instruction sets of the host, which sets macros, in a way that Clang
/// knows.
bool selectsHostProcessor(std::string_view option) {
  const std::string_view value = option.substr(option.find('=') + 1);
#ifdef __aarch64__
  const std::string_view name = value.substr(0, value.find('+'));
  return option.starts_with("-march=")
             ? name == "native" || llvm::AArch64::parseArch(name)
             : option.starts_with("-mcpu=") && (name == "native" || llvm::AArch64::parseCpu(name));
#else
  if (option.starts_with("-march="))
    return value == "native" || llvm::X86::parseArchX86(value, true) != llvm::X86::CK_None;
  return option.starts_with("-m") &&
         isOneOf(option.substr(option.starts_with("-mno-") ? 5 : 2), {
#define X86_FEATURE(Enumerator, name) name,
#include <llvm/TargetParser/X86TargetParser.def>
                                                                         "sse4"});
#endif
}

/// As `parseArch`, but a build's compiler may know architectures that this program does not.
Arch parseTarget(std::string_view name) {
  constexpr int kFirst = 10;
  constexpr int kLast = 999;
  std::string_view digits = name.substr(name.find('_') + 1);
  const char suffix = digits.ends_with('a') || digits.ends_with('f') ? digits.back() : '\0';
  const int64_t number =
      parseInteger(digits.substr(0, digits.size() - (suffix ? 1 : 0))).value_or(0);
  const Arch arch{static_cast<int>(number), suffix};
  return startsWithAny(name, {"sm_", "compute_", "lto_"}) && number >= kFirst && number <= kLast &&
                 !isKnown(arch)
             ? arch
             : parseArch(name);
}

class ArgumentReader {
public:
  explicit ArgumentReader(CompileUnit &unit) : unit_(unit) {}

  void read(const Strings &arguments, bool nvccSyntax) {
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (arguments[i].starts_with('@'))
        readFileOf(arguments[i].substr(1), nvccSyntax);
      else if (!nvccSyntax || !readNvccOption(arguments, i))
        readHostOption(arguments, i);
    }
  }

  /// Once all is read.
  void settleTargets() {
    if (architecture_)
      addCodes(*architecture_, codes_);
    std::vector<Arch> &targets = unit_.architectures;
    std::sort(targets.begin(), targets.end());
    targets.erase(std::unique(targets.begin(), targets.end()), targets.end());
    std::erase_if(unit_.assembledFor, [](const auto &pair) { return pair.first == pair.second; });
    // No toolkit that can be read still has these, so they matter only where they are all there is.
    const auto isRetired = [](Arch arch) { return arch.number < knownArchitectures()[0].number; };
    if (!targets.empty() && isRetired(targets.back()))
      parseArch(targets.back().name());
    std::erase_if(targets, isRetired);
  }

private:
  void readFileOf(const std::string &path, bool nvccSyntax) {
    if (++depth_ > kMaxOptionsFileDepth)
      throw UserError("options files are nested more than ", kMaxOptionsFileDepth, " deep at ",
                      path);
    const std::string file = readFile(absolutePath(path, unit_.directory));
    const std::string_view text = withoutByteOrderMark(file);
    read(lowerCase(unit_.compiler).ends_with(".exe") ? wordsFromWindows(splitWindowsWords(text))
                                                     : splitWords(text),
         nvccSyntax);
    --depth_;
  }

  static const std::string &nextValue(const Strings &arguments, size_t &i) {
    if (i + 1 == arguments.size())
      throw UserError("compiler option ", arguments[i], " needs a value");
    return arguments[++i];
  }

  bool readNvccOption(const Strings &arguments, size_t &i) {
    const std::string &argument = arguments[i];
    if (!argument.starts_with('-'))
      return false;
    const size_t dashes = argument.starts_with("--") ? 2 : 1;
    const size_t equals = argument.find('=');
    const std::string name = argument.substr(dashes, equals - dashes);
    for (const NvccOption &option : kOptions) {
      if (name != option.longName && name != option.shortName)
        continue;
      const bool attached = equals != std::string::npos;
      // Forwarded to the host compiler, a bare -Werror takes no value.
      if (!attached && name == "Werror")
        return true;
      apply(option, attached            ? argument.substr(equals + 1)
                    : option.takesValue ? nextValue(arguments, i)
                                        : "");
      return true;
    }
    for (const NvccOption &option : kOptions)
      if (dashes == 1 && option.effect == Effect::ParserList && option.shortName.size() == 1 &&
          name.starts_with(option.shortName)) {
        apply(option, argument.substr(2));
        return true;
      }
    return false;
  }

  void apply(const NvccOption &option, const std::string &value) {
    switch (option.effect) {
    case Effect::Ignore:
      break;
    case Effect::ParserFlag:
      unit_.parserFlags.push_back(concat(option.text, value));
      break;
    case Effect::ParserList:
      for (const std::string &item : splitList(value))
        addParserOption(option.text, option.text == "-D" ? item : withoutQuotes(item));
      break;
    case Effect::Macro:
      addParserOption("-D", std::string(option.text));
      unit_.codegenFlags.push_back(concat("--", option.longName));
      break;
    case Effect::Restrict:
      unit_.restrictsArguments = true;
      [[fallthrough]];
    case Effect::Codegen:
      unit_.codegenFlags.push_back(concat("--", option.longName, value.empty() ? "" : "=", value));
      break;
    case Effect::Language:
      unit_.dialect = value == "cu" ? CompileUnit::Dialect::Nvcc : CompileUnit::Dialect::HostOnly;
      break;
    case Effect::HostOptions:
      // nvcc hands these to a shell, and an option's value may arrive in the next -Xcompiler.
      for (const std::string &word :
           splitWords(join(splitList(value.starts_with('"') ? withoutQuotes(value) : value), " ")))
        hostOptions_.push_back(word);
      if (!hostOptions_.empty() && !separateValuePrefix(hostOptions_.back(), true))
        read(std::exchange(hostOptions_, {}), false);
      break;
    case Effect::OptionsFile:
      for (const std::string &path : splitList(value))
        readFileOf(withoutQuotes(path), true);
      break;
    case Effect::Architecture:
      addArchitecture(value);
      if (value.starts_with("compute_"))
        architecture_ = unit_.architectures.back();
      break;
    case Effect::Code:
      codes_ += "," + value;
      break;
    case Effect::GenerateCode:
      for (const std::string &part : split(withoutQuotes(value), ','))
        if (part.starts_with("arch=")) {
          unit_.architectures.push_back(parseTarget(part.substr(5)));
          addCodes(unit_.architectures.back(), value);
        }
      break;
    case Effect::Relocatable:
      if (value != "false") {
        addParserOption("-D", "__CUDACC_RDC__");
        unit_.codegenFlags.emplace_back("-rdc=true");
      }
      break;
    case Effect::DefaultStream:
      if (value == "per-thread")
        addParserOption("-D", "CUDA_API_PER_THREAD_DEFAULT_STREAM=1");
      break;
    }
  }

  /// The preprocessor option that `argument` is (`whole`) or starts with.
  static std::optional<std::string_view> separateValuePrefix(std::string_view argument,
                                                             bool whole) {
    for (const std::string_view prefix :
         {"-D", "-U", "-I", "-isystem", "-iquote", "-idirafter", "-include", "-imacros"})
      if (whole ? argument == prefix : argument.starts_with(prefix))
        return prefix;
    return std::nullopt;
  }

  /// An option of GCC or Clang: clang's own CUDA commands, and what nvcc forwards.
  void readHostOption(const Strings &arguments, size_t &i) {
    const std::string &argument = arguments[i];
    const std::string value = argument.substr(argument.find('=') + 1);
    if (argument == "-Xclang" && i + 3 < arguments.size() && arguments[i + 1] == "-include") {
      addParserOption("-include", arguments[i += 3]);
    } else if (startsWithAny(argument, {"--include-directory=", "--define-macro="})) {
      addParserOption(argument[2] == 'i' ? "-I" : "-D", value);
    } else if (isOneOf(argument, {"-o", "-MF", "-MT", "-MQ", "-Xclang", "-include-pch", "-Xlinker",
                                  "-Xcuda-ptxas"})) {
      nextValue(arguments, i);
    } else if (const auto prefix = separateValuePrefix(argument, false)) {
      addParserOption(*prefix, argument == *prefix ? nextValue(arguments, i)
                                                   : argument.substr(prefix->size()));
    } else if (argument.starts_with("-Wp,")) {
      read(split(argument.substr(4), ','), false);
    } else if (isOneOf(argument, {"-xcuda", "--language=cuda"}) ||
               (isOneOf(argument, {"-x", "--language"}) && nextValue(arguments, i) == "cuda")) {
      unit_.dialect = CompileUnit::Dialect::Clang;
    } else if (argument == "-cuda" && fileName(unit_.compiler) == "nvc++") {
      unit_.dialect = CompileUnit::Dialect::Nvcc;
    } else if (startsWithAny(argument, {"--cuda-gpu-arch=", "--offload-arch="})) {
      for (const std::string &name : split(value, ','))
        addArchitecture(name);
    } else if (argument.starts_with("--cuda-path=")) {
      unit_.compiler = absolutePath(value + "/bin/nvcc", unit_.directory);
    } else if (argument.starts_with("-fopenmp")) {
      addParserOption("-D", "_OPENMP=201511");
    } else if (isOneOf(argument, {"-ffast-math", "-Ofast"})) {
      addParserOption("-D", "__FAST_MATH__");
    } else if (isOneOf(argument, {"-pthread", "-fsigned-char", "-funsigned-char", "-fshort-enums",
                                  "-fshort-wchar", "-fms-extensions", "-fchar8_t", "-fno-char8_t",
                                  "-fexceptions", "-fno-exceptions", "-frtti", "-fno-rtti", "-O0",
                                  "-O1", "-O2", "-O3", "-Os", "-Og"}) ||
               selectsHostProcessor(argument) ||
               startsWithAny(argument,
                             {"-std=c++", "-std=gnu++", "--sysroot=", "--gcc-toolchain="})) {
      unit_.parserFlags.push_back(argument);
    }
  }

  void addParserOption(std::string_view option, const std::string &value) {
    unit_.parserFlags.insert(unit_.parserFlags.end(), {std::string(option), value});
  }

  void addArchitecture(const std::string &name) {
    constexpr int kOldestOfCuda13 = 75;
    constexpr int kRenamedInCuda13 = 101;
    if (name == "native") {
      if (installedDevice())
        unit_.architectures.push_back(installedDevice()->arch);
    } else if (name == "all" || name == "all-major") {
      for (const ArchLimits &limits : knownArchitectures())
        if (limits.number == kOldestOfCuda13 ||
            (limits.number > kOldestOfCuda13 && limits.number != kRenamedInCuda13 &&
             (name == "all" || limits.number % 10 == 0)))
          unit_.architectures.push_back({limits.number});
    } else {
      unit_.architectures.push_back(parseTarget(name));
    }
  }

  /// `list` names the machine code that is made from a target, among other things.
  void addCodes(Arch target, std::string list) {
    std::replace_if(list.begin(), list.end(), [](char c) { return !isIdentifierChar(c); }, ' ');
    for (const std::string &code : split(list, ' '))
      if (startsWithAny(code, {"sm_", "lto_"}) && isKnown(parseTarget(code))) {
        Arch &newest = unit_.assembledFor.try_emplace(target, target).first->second;
        newest = std::max(newest, parseTarget(code));
      }
  }

  CompileUnit &unit_;
  /// The values of -arch and -code.
  std::optional<Arch> architecture_;
  std::string codes_;
  Strings hostOptions_;
  int depth_ = 0;
};

} // namespace

bool isKnown(Arch arch) {
  return std::ranges::any_of(
      knownArchitectures(), [&](const ArchLimits &limits) { return limits.number == arch.number; });
}

Arch CompileUnit::hardwareOf(Arch target) const {
  Arch hardware = assembledFor.contains(target) ? assembledFor.at(target) : target;
  while (!isKnown(hardware) && hardware.number > knownArchitectures()[0].number)
    hardware = {hardware.number - 1};
  return hardware;
}

void applyCompilerArguments(const Strings &arguments, CompileUnit &unit) {
  const bool isHostCompiler = unit.dialect == CompileUnit::Dialect::HostOnly &&
                              !fileName(unit.compiler).starts_with("nvcc");
  const bool clangSyntax = unit.dialect == CompileUnit::Dialect::Clang || isHostCompiler;
  ArgumentReader reader(unit);
  reader.read(arguments, !clangSyntax);
  reader.settleTargets();
}

Precision precisionOf(const CompileUnit &unit) {
  const auto has = [&](const char *flag) {
    return std::ranges::count(unit.codegenFlags, flag) > 0;
  };
  return has("--use_fast_math")                                ? Precision::FastMath
         : has("--prec-div=false") || has("--prec-sqrt=false") ? Precision::FastDivision
                                                               : Precision::Full;
}

} // namespace cuperf
