#pragma once

#include "Core/Registry.h"
#include "Core/Text.h"
#include "Kernel/Model.h"

#include <functional>
#include <map>

namespace cuperf {

/// Its findings are about the program's results, and so are errors that nothing hides.
constexpr std::string_view kStaleCopyCheck = "cuda-stale-copy";

struct CheckOption {
  std::string_view name;
  double byDefault;
  std::string_view help;
};

/// Every check about speed has it.
constexpr CheckOption minSaving(double share = 0.05) {
  return {"MinSaving", share, "Report from this share of the kernel's predicted time."};
}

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

/// What to do about a finding.
struct Advice {
  std::string text;
  /// The rewrite that may do it, and the level that this needs beyond `exact`.
  std::string_view rewrite = {}, level = {};
};

/// Accesses with one cause. The first is where it is reported.
using AccessGroup = std::vector<const Access *>;

class CheckContext {
public:
  CheckContext(const Check &check, const KernelModel &kernel, const CheckSettings &settings)
      : check_(check), kernel_(kernel), settings_(settings) {}

  double option(std::string_view name) const;
  /// Adds a finding with a note on the launch.
  Finding &report(const Location &where, std::string message, double estimatedCost, Advice advice);
  /// The same for accesses, with the first's assumption and a note on the others.
  Finding &report(const AccessGroup &accesses, std::string message, double estimatedCost,
                  Advice advice);
  /// The same for operations, on the line that costs most. Their share of the work would go.
  Finding &report(const std::vector<const SlowOperation *> &operations, double share,
                  const std::function<std::string(const SlowOperation &)> &describe, Advice advice);

  /// These speak of the latest finding. A fix removes some of a block's work, or else takes the
  /// first of two times to the second, given that work.
  using Times = std::function<std::pair<double, double>(const BlockWork &)>;
  void removes(const Tally &work);
  void shortens(Times times) { gains.back().times = std::move(times); }
  void assumes(const std::string &assumption);
  /// The places, with their text, that have the same cause.
  void addRelated(const std::vector<Remark> &others);

  struct Gain {
    Tally removed;
    /// Empty for a finding that is not about speed.
    Times times;
  };
  std::vector<Finding> findings;
  /// One for each of them.
  std::vector<Gain> gains;

private:
  const Check &check_;
  const KernelModel &kernel_;
  const CheckSettings &settings_;
};

/// The findings of all checks, which are weighed against each other.
std::vector<Finding> runChecks(const KernelModel &kernel, const CheckSettings &settings);

/// Keeps the gravest finding of each check at each place. Those about correctness come first, and
/// the others by their saving, with those of kernels that nothing launches last.
void rankFindings(std::vector<Finding> &findings);

/// Joins the accesses that `belong` together, directly or through others. Each group starts with
/// the first in the source of those that run about as often as any.
std::vector<AccessGroup> groupAccesses(const AccessGroup &accesses,
                                       bool (*belong)(const Access &, const Access &));
Tally tallyOf(const AccessGroup &accesses);
/// Of work in a block: the instructions of one warp.
double slotsOf(const Tally &work, const KernelModel &kernel);

/// Reads "true", "false" or a number.
std::optional<double> parseOptionValue(std::string_view text);

/// "load of `a[i]`".
std::string describe(const Access &access);

} // namespace cuperf
