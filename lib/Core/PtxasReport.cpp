#include "Core/PtxasReport.h"

#include "Core/Symbol.h"
#include "Core/Text.h"

namespace cuperf {
namespace {

std::optional<int64_t> numberBefore(std::string_view line, std::string_view words) {
  const size_t end = line.find(words);
  if (end == std::string_view::npos)
    return std::nullopt;
  const std::string_view lead = line.substr(0, end);
  return parseInteger(lead.substr(lead.rfind(' ') + 1));
}

} // namespace

std::map<std::string, Resources> parsePtxasReport(std::string_view report) {
  constexpr std::string_view kEntry = "Compiling entry function '";
  constexpr std::string_view kProperties = "Function properties for ";
  std::map<std::string, Resources> functions;
  Resources *kernel = nullptr;
  Resources *described = nullptr;
  for (const std::string_view line : splitLines(report)) {
    if (const size_t at = line.find(kEntry); at != std::string_view::npos) {
      const std::string_view name = line.substr(at + kEntry.size());
      kernel = &functions[readableSymbol(name.substr(0, name.find('\'')))];
    } else if (const size_t at = line.find(kProperties); at != std::string_view::npos) {
      described = &functions[readableSymbol(trim(line.substr(at + kProperties.size())))];
    } else if (const auto spills = numberBefore(line, " bytes spill stores"); spills && described) {
      described->spillBytes = *spills;
      described->stackBytes = numberBefore(line, " bytes stack frame").value_or(0);
    } else if (const auto registers = numberBefore(line, " registers"); registers && kernel) {
      kernel->registers = static_cast<int>(*registers);
      kernel->sharedBytes = numberBefore(line, " bytes smem").value_or(0);
    }
  }
  return functions;
}

} // namespace cuperf
