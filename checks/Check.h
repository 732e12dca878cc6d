#pragma once

#include "Core/Registry.h"
#include "Core/Text.h"
#include "Kernel/Model.h"

#include <map>

namespace cuperf {

/// Its findings are about the program's results, and so are errors that nothing hides.
constexpr std::string_view kStaleCopyCheck = "cuda-stale-copy";

struct CheckOption {
  std::string_view name;
  double byDefault;
  std::string_view help;
};

class CheckContext;

/// A check and its documentation. Each registers itself with `const Registered<Check> check{...}`.
struct Check {
  std::string_view name;
  std::string_view summary;
  /// Markdown: what it reports and where it stays silent.
  std::string_view help;
  /// A whole CUDA file that draws the warning.
  std::string_view example;
  std::vector<CheckOption> options;
  void (*run)(const KernelModel &kernel, CheckContext &context);
};

/// Option values by "check-name.OptionName".
using CheckSettings = std::map<std::string, double>;

class CheckContext {
public:
  CheckContext(const Check &check, const KernelModel &kernel, const CheckSettings &settings)
      : check_(check), kernel_(kernel), settings_(settings) {}

  double option(std::string_view name) const;
  /// Adds a finding with a note on the launch, and then one with `advice`.
  Finding &report(const Location &where, std::string message, double estimatedCost,
                  std::string advice);
  /// The same for an access, whose assumption it states.
  Finding &report(const Access &access, std::string message, double estimatedCost,
                  std::string advice);

  std::vector<Finding> findings;

private:
  const Check &check_;
  const KernelModel &kernel_;
  const CheckSettings &settings_;
};

std::vector<Finding> runCheck(const Check &check, const KernelModel &kernel,
                              const CheckSettings &settings);

/// Keeps the costliest finding of each check at each place, and orders them by cost.
void rankFindings(std::vector<Finding> &findings);

/// Reads "true", "false" or a number.
std::optional<double> parseOptionValue(std::string_view text);

/// "load of `a[i]`".
std::string describe(const Access &access);

} // namespace cuperf
