#include "Report/ForecastText.h"

#include <algorithm>

namespace cuperf {
namespace {

std::string threeDigits(double value) {
  return formatNumber(value, value >= 100 ? 0 : value >= 10 ? 1 : value >= 0.1 ? 2 : 3);
}

Strings figuresOf(const Forecast &forecast) {
  const Prediction &predicted = *forecast.prediction;
  const Workload &workload = forecast.workload;
  return {
      describeTime(predicted.milliseconds),
      describeBound(predicted),
      concat(describeAmount(predicted.operations, "op"),
             predicted.operations > 0 ? concat(", ", predicted.precision) : ""),
      describeAmount(predicted.bytes, "B"),
      concat(threeDigits(predicted.intensity()), " op/B; ridge at ",
             threeDigits(predicted.ridgePoint())),
      percent(std::min(1.0, rooflineMilliseconds(workload, predicted) / predicted.milliseconds)),
      concat(nameOf(workload.grid), " blocks of ", nameOf(workload.block)),
      concat(trim(describeAmount(predicted.warps, "")), ", ", percent(predicted.laneUse),
             " of lanes in use"),
      concat(predicted.blocksPerSm),
      concat(threeDigits(predicted.waves), ", idle tail ", percent(predicted.idleTail)),
      concat(percent(predicted.stalled), " of issue slots"),
      concat("memory ", percent(predicted.onMemory), ", arithmetic ",
             percent(predicted.onArithmetic), ", barriers ", percent(predicted.onBarriers))};
}

} // namespace

std::string describeTime(double milliseconds) {
  return milliseconds >= 1000                        ? threeDigits(milliseconds / 1000) + " s"
         : milliseconds >= 0.1                       ? threeDigits(milliseconds) + " ms"
         : milliseconds >= 1e-4 || milliseconds == 0 ? threeDigits(milliseconds * 1e3) + " us"
         : milliseconds >= 1e-7                      ? threeDigits(milliseconds * 1e6) + " ns"
                                                     : threeDigits(milliseconds * 1e9) + " ps";
}

std::string describeAmount(double amount, std::string_view unit) {
  constexpr std::string_view kPrefixes[] = {"", "k", "M", "G", "T", "P"};
  size_t power = 0;
  for (; amount >= 999.5 && power + 1 < std::size(kPrefixes); ++power)
    amount /= 1000;
  return concat(threeDigits(amount), " ", kPrefixes[power], unit);
}

std::string describeBound(const Prediction &prediction) {
  const ResourceNames &names = namesOf(prediction.limiter);
  return concat(names.bound, ": ", names.description);
}

std::string describeSetting(const Forecast &forecast) {
  constexpr size_t kMaxArguments = 8;
  if (!forecast.prediction)
    return concat("No time is predicted: ", forecast.whyUnknown(), ".");
  Strings sizes;
  for (const auto &[name, value] : forecast.workload.arguments)
    if (sizes.size() < kMaxArguments)
      sizes.push_back(concat(name, " = ", value));
  return concat("Predicted for one launch on the ", forecast.gpu->name,
                sizes.empty() ? "" : ", with ", join(sizes, ", "), ".");
}

std::string describeAssumptions(const KernelReport &kernel) {
  Strings all = predictionOf(kernel.forecast) ? kernel.forecast->workload.assumptions : Strings();
  if (predictionOf(kernel.rewritten))
    for (const std::string &assumption : kernel.rewritten->workload.assumptions)
      // Its lines are those of the new text.
      if (std::ranges::find(all, assumption) == all.end() &&
          assumption.find(" at line ") == std::string::npos)
        all.push_back(assumption);
  return all.empty() ? "" : concat("Assuming that ", join(all, "; "), ".");
}

std::string describeGain(const Opportunity &opportunity) {
  if (!opportunity.gain)
    return "unknown: " + opportunity.whyUnknown;
  const ExpectedGain &gain = *opportunity.gain;
  return concat(gain.isUpperBound ? "at most " : "", threeDigits(gain.speedup()), "x predicted, ",
                describeTime(gain.beforeMilliseconds), " to ",
                describeTime(gain.afterMilliseconds));
}

Strings forecastCells(const KernelReport &kernel) {
  const Prediction *before = predictionOf(kernel.forecast);
  const Prediction *after = predictionOf(kernel.rewritten);
  if (const BlockWork work = kernel.model.blockWork(); !before)
    return {describeTime(work.millisecondsPerThread()) + " a thread",
            std::string(namesOf(work.onFullGpu().limiter).bound), ""};
  return {describeTime(before->milliseconds), std::string(namesOf(before->limiter).bound),
          after ? describeTime(after->milliseconds) : ""};
}

std::vector<Strings> forecastTable(const KernelReport &kernel) {
  if (!predictionOf(kernel.forecast))
    return {};
  std::vector<Strings> rows;
  for (const char *label :
       {"Predicted", "Time", "Bound by", "Operations", "Memory traffic", "Intensity",
        "Of the roofline", "Launch", "Warps", "Blocks per SM", "Waves", "Stalls", "Warps wait for"})
    rows.push_back({label});
  const auto addColumn = [&](const char *heading, const Forecast &forecast) {
    rows[0].emplace_back(heading);
    size_t row = 0;
    for (std::string &figure : figuresOf(forecast))
      rows[++row].push_back(std::move(figure));
  };
  addColumn("As written", *kernel.forecast);
  if (predictionOf(kernel.rewritten))
    addColumn("Rewritten", *kernel.rewritten);
  return rows;
}

} // namespace cuperf
