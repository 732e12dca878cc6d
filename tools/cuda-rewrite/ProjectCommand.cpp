#include "tools/cuda-rewrite/ProjectCommand.h"

#include "Core/Cache.h"
#include "Core/GitChanges.h"
#include "Pipeline/Baseline.h"
#include "Pipeline/Suppression.h"
#include "tools/cuda-rewrite/Progress.h"
#include "tools/cuda-rewrite/SizeOptions.h"

#include <iostream>
#include <unistd.h>

namespace cuperf {

ReportingCommand::ReportingCommand(const Strings &formats) : format(formats.front()) {
  add({"--format", &format, "Output format", "FORMAT", formats});
  add({"-o,--output", &output_, "Write to this file instead of standard output", "FILE"});
  add({"--color", &colour_, "Colour the messages", "WHEN", {"auto", "always", "never"}});
}

void ReportingCommand::checkOutputs() const {
  if (!outputFile().empty())
    checkOutput(output_, Output::Report);
}

void ReportingCommand::emit(const std::string &text) const {
  if (output_.empty() || output_ == "-")
    std::cout << text << std::flush;
  else
    writeOutputs({{output_, text}}, Output::Report);
}

bool ReportingCommand::coloursResult() const {
  return output_.empty() && usesColour(STDOUT_FILENO);
}

bool ReportingCommand::coloursMessages() const { return usesColour(STDERR_FILENO); }

bool ReportingCommand::usesColour(int descriptor) const {
  return colour_ == "always" ||
         (colour_ == "auto" && ::isatty(descriptor) && !std::getenv("NO_COLOR"));
}

ProjectCommand::ProjectCommand(const Strings &formats) : ReportingCommand(formats) {
  add({"files", &request_.files, "Sources, headers or folders (default: the whole database)",
       "FILE"});
  add({"-p", &request_.database, "The folder that holds compile_commands.json, or auto to search",
       "DIR"});
  add({"--arch", &arch_, "Analyse for this target, such as sm_90 (default: the build's)", "ARCH"});
  add({"--gpu", &gpu_, "Analyse for this GPU, such as H100", "NAME", {}, "--arch"});
  add({"--cuda-path", &request_.cudaPath,
       "The CUDA Toolkit's folder, or none for the built-in declarations", "DIR"});
  add({"--block", &block_, "The block shape, such as 32x8, where no launch gives one", "SHAPE"});
  add({"-j,--jobs", &request_.jobs, "Files parsed at once (default: one a core)", "N"});
  add({"--checks", &checks_, "Turn checks on or off after .clang-tidy, such as -cuda-occupancy",
       "GLOBS"});
  add({"--diff-base", &diffBase_, "Report only on lines changed since this git revision", "REV"});
  add({"--baseline", &baseline_, "Hide the findings that this file records", "FILE"});
  add({"--allow-errors", &allowsErrors_, "Do not exit with 2 for files that cannot be analysed"});
  add({"--only-cuda", &request_.skipsHostCode,
       "Pass over the named files that the build does not compile as CUDA"});
  add({"--no-cache", &noCache_, "Neither read nor write the cache"});
}

void ProjectCommand::addRewriteOptions() {
  add({"--allow",
       &allowed_,
       "Safety levels beyond exact",
       "LEVEL",
       {"exact", "reorder", "approximate", "assume"}});
  add({"--only", &only_, "Use only these rewrites", "REWRITE", registeredNames<Rewriter>()});
  add({"--param", &parameters_, "Set a rewrite's parameter, such as a tile size",
       "REWRITE.NAME=VALUE"});
}

void ProjectCommand::addSizeOptions() {
  add({"--set", &sizes_, "A size for the findings and predictions, such as n=4096 or grid=128x128",
       "NAME=VALUE"});
  add({"--capture", &capture_, "Take sizes and launches from `cuda-bench capture -o DIR`", "DIR"});
}

void ProjectCommand::addResultsOption() {
  add({"--results", &resultFiles_,
       "Show the JSON of optimize, or of cuda-bench tune or compare, in Markdown and HTML",
       "FILE"});
}

Sizes ProjectCommand::sizes() const { return readSizes(sizes_, capture_); }

std::vector<Trials> ProjectCommand::trials() const {
  if (!resultFiles_.empty() && !isOneOf(format, {"markdown", "html"}))
    throw UserError("--results needs --format markdown or html");
  std::vector<Trials> all;
  for (const std::string &file : resultFiles_)
    std::ranges::move(readTrials(file), std::back_inserter(all));
  return all;
}

Request ProjectCommand::request() const {
  if (!completed_)
    completed_ = readRequest();
  return *completed_;
}

Request ProjectCommand::readRequest() const {
  constexpr unsigned kMaxJobs = 4096;
  Request request = request_;
  if (request.jobs > kMaxJobs)
    throw UserError("--jobs ", request.jobs, ": at most ", kMaxJobs);
  request.cache = noCache_ ? nullptr : Cache::ofUser();
  request.extraFlags = trailingArguments;
  request.gpu = gpu_.empty() ? nullptr : &findGpu(gpu_);
  if (request.gpu || !arch_.empty())
    request.arch = request.gpu ? Arch{request.gpu->arch} : parseArch(arch_);
  request.fallbackBlock = parseExtent(block_);
  if (!block_.empty() && !request.fallbackBlock)
    throw UserError("--block ", block_,
                    ": expected a shape such as 256 or 32x8, of at most 1024 threads");
  request.tidyConfig = [checks = checks_,
                        byFolder = std::make_shared<std::map<std::string, TidyConfig>>()](
                           const std::string &file) {
    const auto known = byFolder->find(parentPath(file));
    return known != byFolder->end() ? known->second
                                    : (*byFolder)[parentPath(file)] = readTidyConfig(file, checks);
  };
  if (!baseline_.empty())
    request.baseline = std::make_shared<Baseline>(Baseline::read(baseline_));
  if (!diffBase_.empty())
    request.changes = std::make_shared<GitChanges>(diffBase_);
  if (canShowProgress())
    request.onProgress = showProgress;
  return request;
}

RewritePolicy ProjectCommand::policy() const {
  RewritePolicy policy{{only_.begin(), only_.end()}};
  for (const SafetyLevel level :
       {SafetyLevel::Reorder, SafetyLevel::Approximate, SafetyLevel::Assume})
    if (std::find(allowed_.begin(), allowed_.end(), nameOf(level)) != allowed_.end())
      policy.allowed.insert(level);
  for (const std::string &setting : parameters_)
    policy.setParameter(setting);
  suppressRewrites(policy, request());
  return policy;
}

void ProjectCommand::requireFreshCopies(const Analysis &analysis) {
  if (const KernelModel *kernel = analysis.staleKernel())
    throw UserError(displayPath(kernel->copy->where.file), ":", kernel->copy->where.line,
                    ": the copy of `", kernel->name,
                    "` is stale; `cuda-rewrite --in-place` makes it again");
}

int ProjectCommand::statusOf(const Analysis &analysis, bool isFailure) const {
  return !analysis.isComplete() && !allowsErrors_ ? ExitBadInput
         : isFailure                              ? ExitFindings
                                                  : ExitDone;
}

} // namespace cuperf
