#include "Exec/Coverage/DeviceCode.h"

#include "Core/Digest.h"
#include "Core/Files.h"
#include "Emulator/Ptx/FatBinary.h"
#include "Emulator/Report.h"
#include "Exec/Coverage/Elf.h"
#include "Exec/Coverage/PtxCode.h"
#include "Exec/Coverage/Revision.h"

#include <algorithm>
#include <unordered_map>
#include <utility>

namespace cuperf {
namespace {

using Kind = record::Event::Kind;

/// With separate compilation, only the second holds PTX.
constexpr std::array kCodeSections = {".nv_fatbin", "__nv_relfatbin"};

/// Writes a kernel out with its own names numbered in order of appearance.
class KernelDigest {
public:
  KernelDigest(PtxCode &code, PtxCode::Routine kernel)
      : code_(code),
        result_{std::string(kernel.function->name), stableName(kernel.function->name)} {
    const std::vector<Statement> &body = code.bodyOf(kernel);
    const auto first = std::ranges::find(body, Statement::Operation, &Statement::kind);
    result_.isLibrary = first != body.end() && emulator::isToolkitHeader(first->source.file);
    result_.isEmpty = first != body.end() && opcodeOf(*first) == "ret";
    for (const PtxCode::Routine routine : code.closureOf(kernel))
      add(routine);
    result_.instructions = digestOf(text_);
    result_.data = digestOf(data_);
  }

  const KernelCode &result() const { return result_; }

private:
  void add(PtxCode::Routine routine) {
    unit_ = routine.unit;
    numbers_.clear();
    ownShared_.clear();
    for (const emulator::Variable &parameter : routine.function->parameters)
      add(parameter);
    for (const auto &[directive, values] : routine.function->directives)
      for (const uint64_t value : values)
        text_ += concat(directive, value);
    std::set<int> *lines = nullptr;
    std::string_view file;
    for (const Statement &statement : code_.bodyOf(routine)) {
      if (statement.kind == Statement::Declaration &&
          statement.variable.space == emulator::Space::Local)
        add(statement.variable);
      if (statement.kind == Statement::Declaration &&
          statement.variable.space == emulator::Space::Shared)
        ownShared_[statement.variable.name] = &statement.variable;
      if (statement.kind == Statement::Label)
        text_ += statement.name.find(';') == std::string_view::npos ? numberOf(statement.name)
                                                                    : std::string(statement.name);
      if (statement.kind != Statement::Operation && statement.kind != Statement::BranchTargets)
        continue;
      text_ += concat("\n", opcodeOf(statement).empty() ? "" : statement.name);
      if (isOneOf(opcodeOf(statement), {"div", "rcp", "sqrt", "rsqrt"}) &&
          statement.name.ends_with(".f32"))
        ++(hasWord(statement.name, {"approx", "full"})
               ? result_.approximations[std::string(statement.name)]
               : result_.exactDivisions);
      noteOrdering(statement);
      if (statement.guard)
        add(*statement.guard);
      for (const Operand &operand : statement.operands)
        add(operand);
      if (std::exchange(file, statement.source.file) != statement.source.file)
        lines = file.empty() || emulator::isToolkitHeader(file) ? nullptr
                                                                : &result_.lines[std::string(file)];
      if (lines)
        lines->insert(statement.source.line);
    }
  }

  void noteOrdering(const Statement &statement) {
    const std::string_view name = statement.name;
    if (hasWord(name, {"cta", "shared"}))
      return;
    const bool isWhole = hasWord(name, {"acq_rel"}) || (hasWord(name, {"membar", "fence"}) &&
                                                        !hasWord(name, {"acquire", "release"}));
    for (const char *half : {"acquire", "release"})
      if (!hasWord(name, {"proxy"}) && (isWhole || hasWord(name, {half}))) {
        const std::string place =
            statement.source.line > 0
                ? concat(statement.source.file, ":", statement.source.line, half)
                : concat(result_.name, result_.fences.size());
        result_.fences.insert(place);
        if (hasWord(name, {"sys"}))
          result_.systemFences.insert(place);
      }
    result_.pollsMemory |=
        (hasWord(name, {"ld"}) && hasWord(name, {"volatile", "relaxed", "acquire"})) ||
        hasWord(name, {"atom"});
  }

  void add(const emulator::Variable &variable) {
    text_ += concat(numberOf(variable.name), ":", static_cast<int>(variable.space), ",",
                    variable.bytes, ",", variable.alignment);
  }

  void add(const Operand &operand) {
    text_ +=
        concat(operand.isNegated ? " !" : " ", static_cast<int>(operand.kind), "+", operand.value);
    for (const Operand &item : operand.items)
      add(item);
    const std::string_view name = operand.name;
    if (name.empty())
      return;
    if (name.starts_with('%'))
      text_ += isPlainRegister(name) ? numberOf(name) : std::string(name);
    else if (const auto own = ownShared_.find(name); own != ownShared_.end())
      addShared(*own->second);
    else if (const emulator::Variable *variable = code_.findVariable(name, unit_))
      variable->space == emulator::Space::Shared ? addShared(*variable) : addGlobal(*variable);
    else
      text_ += name.starts_with("_Z") && code_.findFunction(name, unit_) ? stableName(name)
                                                                         : numberOf(name);
  }

  /// `%r12`, unlike `%tid.x` or `%clock64`.
  static bool isPlainRegister(std::string_view name) {
    return name.find_last_not_of("0123456789") <= 2;
  }

  /// A helper's array moves out of the kernel's PTX once a second kernel uses it.
  void addShared(const emulator::Variable &variable) {
    text_ += concat("shared", shared_.try_emplace(&variable, shared_.size()).first->second, ":",
                    variable.bytes, ",", variable.alignment);
  }

  void addGlobal(const emulator::Variable &variable) {
    const bool isNamed = !variable.name.starts_with('$') && !variable.name.starts_with("__");
    text_ += isNamed ? concat(stableName(variable.name), variable.bytes) : numberOf(variable.name);
    if (!seen_.insert(&variable).second)
      return;
    Strings values;
    for (const Operand &value : variable.initialiser) {
      // A string that holds a path has another in each copy of the sources.
      if (variable.name.starts_with("$str") && value.value == '/')
        values.clear();
      values.push_back(concat(stableName(value.name), value.value));
    }
    data_ += join(values, ",") + ";";
    if (isNamed)
      result_.layouts[stableName(variable.name)] = digestOf(join(values, ","));
    std::erase(values, "0");
    std::ranges::sort(values);
    if (isNamed)
      result_.variables[stableName(variable.name)] = digestOf(join(values, ","));
  }

  std::string numberOf(std::string_view name) {
    return concat("#", numbers_.try_emplace(name, numbers_.size()).first->second);
  }

  PtxCode &code_;
  KernelCode result_;
  const emulator::Unit *unit_ = nullptr;
  std::string text_, data_;
  std::unordered_map<std::string_view, size_t> numbers_;
  std::unordered_map<std::string_view, const emulator::Variable *> ownShared_;
  std::map<const emulator::Variable *, size_t> shared_;
  std::set<const emulator::Variable *> seen_;
};

void addMachineCode(std::string_view cubin, std::vector<KernelCode> &kernels,
                    const std::set<std::string> &known) {
  constexpr std::string_view kText = ".text.";
  auto sections = sectionsOf(cubin);
  Strings symbols;
  std::string callees;
  for (const auto &[name, bytes] : sections)
    if (const std::string symbol = name.substr(std::min(kText.size(), name.size()));
        name.starts_with(kText) && sections.contains(".nv.constant0." + symbol))
      symbols.push_back(symbol);
    else if (name.starts_with(kText))
      callees += digestOf(bytes);
  for (const std::string &symbol : symbols)
    if (!known.contains(symbol))
      kernels.push_back(
          {symbol, stableName(symbol),
           digestOf(concat(sections[concat(kText, symbol)], callees, sections[".nv.constant3"]))});
}

/// By their PTX, or else by their machine code.
std::vector<KernelCode> kernelsIn(const std::vector<std::string_view> &images, int arch) {
  PtxCode code;
  for (const std::string_view image : images)
    code.add(image, arch);
  std::vector<KernelCode> kernels;
  std::set<std::string> known;
  for (const PtxCode::Routine kernel : code.kernels())
    known.insert(kernels.emplace_back(KernelDigest(code, kernel).result()).symbol);
  for (const std::string_view image : images) {
    addMachineCode(image, kernels, known);
    try {
      for (const emulator::EmbeddedCode &cubin : emulator::findCubins(image, arch))
        addMachineCode(cubin.text(), kernels, known);
    } catch (const emulator::Unsupported &) {
      continue;
    }
  }
  return kernels;
}

bool isSameCode(const KernelCode &one, const KernelCode &other) {
  return std::tie(one.name, one.instructions, one.data) ==
         std::tie(other.name, other.instructions, other.data);
}

/// Units may each have a static kernel of one name. Then its image tells which one was launched.
void countLaunches(const Capture &capture, std::vector<KernelCode> &kernels, int arch) {
  std::multimap<std::string_view, KernelCode *> bySymbol;
  for (KernelCode &kernel : kernels)
    bySymbol.emplace(kernel.symbol, &kernel);
  std::map<uint32_t, std::vector<KernelCode>> byImage;
  for (const Capture::Step &step : capture.steps) {
    const auto [first, end] = bySymbol.equal_range(step.launch.kernel);
    const bool asksImage = step.kind == Kind::Launch && std::distance(first, end) > 1;
    if (asksImage && !byImage.contains(step.image))
      byImage[step.image] = kernelsIn({capture.images[step.image]}, arch);
    for (auto entry = first; entry != end; ++entry)
      entry->second->launches +=
          !asksImage || std::ranges::any_of(byImage[step.image], [&](const KernelCode &own) {
            return isSameCode(own, *entry->second);
          });
  }
}

std::vector<KernelCode> kernelsOf(const Capture &capture, const Capture &other, bool byObjects,
                                  int arch) {
  std::vector<std::shared_ptr<const char>> mappings;
  std::vector<std::string_view> images;
  for (const std::string &object : capture.objects)
    if (byObjects && !other.objects.contains(object)) {
      auto sections = sectionsOf(mapFile(object, mappings));
      for (const char *name : kCodeSections)
        if (!sections[name].empty())
          images.push_back(sections[name]);
    }
  std::vector<KernelCode> kernels = kernelsIn(images, arch);
  // Code may also be loaded from a file, or compiled as the program runs.
  std::set<std::string> known;
  for (const KernelCode &kernel : kernels)
    known.insert(kernel.symbol);
  std::set<std::string> launched;
  std::set<uint32_t> loaded;
  for (const Capture::Step &step : capture.steps)
    if (step.kind == Kind::Launch && !known.contains(step.launch.kernel)) {
      launched.insert(step.launch.kernel);
      loaded.insert(step.image);
    }
  for (const uint32_t image : loaded)
    if (std::ranges::find(other.images, capture.images[image]) == other.images.end())
      for (KernelCode &kernel : kernelsIn({capture.images[image]}, arch))
        if (!byObjects || launched.contains(kernel.symbol))
          kernels.push_back(std::move(kernel));
  countLaunches(capture, kernels, arch);
  return kernels;
}

} // namespace

DeviceCodes readDeviceCode(const Capture &baseline, const Capture &candidate, int arch) {
  const bool byObjects = (!baseline.objects.empty() || baseline.processes == 0) &&
                         (!candidate.objects.empty() || candidate.processes == 0);
  return {kernelsOf(baseline, candidate, byObjects, arch),
          kernelsOf(candidate, baseline, byObjects, arch), byObjects};
}

std::vector<KernelCode> kernelsOnlyIn(const std::vector<KernelCode> &ours,
                                      const std::vector<KernelCode> &theirs) {
  std::set<std::string> known;
  const auto isNew = [&](const KernelCode &kernel) {
    return known.insert(concat(kernel.name, kernel.instructions, kernel.data)).second;
  };
  std::ranges::for_each(theirs, isNew);
  // Of the copies that several units have of one kernel, any may stand for all.
  std::vector<KernelCode> only = ours;
  std::ranges::stable_sort(only, std::greater(), &KernelCode::launches);
  std::erase_if(only, std::not_fn(isNew));
  return only;
}

std::string sectionOfFile(const std::string &path, const std::string &name) {
  std::vector<std::shared_ptr<const char>> mappings;
  return std::string(sectionsOf(mapFile(path, mappings))[name]);
}

bool holdsDeviceCode(const std::string &path) {
  std::vector<std::shared_ptr<const char>> mappings;
  constexpr int kAnyArch = 90;
  auto sections = sectionsOf(mapFile(path, mappings));
  return std::ranges::any_of(kCodeSections, [&](const char *name) {
    return !sections[name].empty() &&
           std::ranges::any_of(kernelsIn({sections[name]}, kAnyArch),
                               [](const KernelCode &kernel) { return !kernel.isLibrary; });
  });
}

} // namespace cuperf
