#pragma once

#include "Core/Output.h"
#include "Pipeline/Request.h"
#include "Report/Results.h"
#include "rewriters/Rewriter.h"
#include "tools/cuda-rewrite/Subcommand.h"

namespace cuperf {

/// A command that writes a result: --format, -o and --color.
class ReportingCommand : public Invocation {
public:
  void checkOutputs() const override;

protected:
  /// The first format is the default.
  explicit ReportingCommand(const Strings &formats);

  /// Writes the result to standard output or to -o.
  void emit(const std::string &text) const;
  /// Empty for standard output.
  std::string outputFile() const { return output_ == "-" ? "" : output_; }
  bool coloursResult() const;
  bool coloursMessages() const;

  std::string format;

private:
  bool usesColour(int descriptor) const;

  std::string output_, colour_ = "auto";
};

/// A command that reads a project: its files, -p, the target, the toolkit and nvcc's flags.
class ProjectCommand : public ReportingCommand {
protected:
  explicit ProjectCommand(const Strings &formats);

  /// Offers --allow, --only and --param, which `policy` reads.
  void addRewriteOptions();
  /// Offers --set and --capture, which `sizes` reads, and --results, which `trials` does.
  void addSizeOptions();
  void addResultsOption();
  Request request() const;
  Sizes sizes() const;
  const std::string &capture() const { return capture_; }
  bool hasSizes() const { return !sizes_.empty() || !capture_.empty(); }
  std::vector<Trials> trials() const;
  /// It drops what NOLINT, .clang-tidy, --baseline and --diff-base leave out.
  RewritePolicy policy() const;
  /// `isFailure`: there is something that the user asked to be told of by the exit status.
  int statusOf(const Analysis &analysis, bool isFailure) const;
  /// For commands that would otherwise speak of code that the program does not run.
  static void requireFreshCopies(const Analysis &analysis);

private:
  Request readRequest() const;

  Request request_;
  mutable std::optional<Request> completed_;
  std::string arch_, gpu_, block_, checks_, baseline_, diffBase_, capture_;
  bool noCache_ = false, allowsErrors_ = false;
  Strings allowed_, only_, parameters_, sizes_, resultFiles_;
};

} // namespace cuperf
