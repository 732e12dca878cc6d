#pragma once

#include "Core/Registry.h"
#include "Core/TextEdit.h"
#include "Forecast/Workload.h"
#include "Kernel/Facts/ProgramView.h"
#include "Kernel/Facts/Variation.h"
#include "Kernel/UnitModel.h"

#include <functional>

namespace cuperf {

class RewriteContext;
class Specialisation;
namespace ir {
struct SpecialisedKernel;
}

/// The rewrite whose parameters are the kernel's own.
constexpr std::string_view kSpecialise = "specialise";

constexpr std::string_view kNoLaunchToEdit =
    "the rewrite needs another launch shape, and no `<<<>>>` launch of the kernel can be edited";

/// A choice that leaves the rewrite right, and only changes its speed.
struct RewriteParameter {
  std::string_view name;
  std::string_view help;
  /// What it may be set to. Unless it is set, the rewrite chooses to suit the kernel.
  std::vector<int> values;
};

/// A rewrite and its documentation. Each registers itself with `const Registered<Rewriter>`.
struct Rewriter {
  std::string_view name;
  /// The check whose findings it answers, if there is one.
  std::string_view check;
  std::string_view summary;
  /// Markdown: what it changes, and when it refuses.
  std::string_view help;
  /// A whole CUDA file that it rewrites.
  std::string_view example;
  /// Where several apply to one kernel, the lowest goes first.
  int order;
  /// Whether the access is one that it might improve. May be null.
  bool (*isCandidate)(const Access &access);
  void (*run)(RewriteContext &context);
  std::vector<RewriteParameter> parameters;
  /// The same for a kernel as a whole, and without a request for the rewrite. May be null.
  bool (*isPromising)(const KernelModel &model);
  enum Result { EditsKernel, AddsKernel } result;
  /// A refinement changes what a thread computes and not which threads there are, so it can be part
  /// of any specialised kernel. This does it, and says what it did. It refuses before it changes
  /// or requires anything.
  std::string (*refine)(Specialisation &copy, const RewriteContext &own,
                        ir::SpecialisedKernel &kernel);

  /// It gives the work to other threads, so that a kernel can have only one such.
  bool isMapping() const { return result == AddsKernel && !refine; }
};

struct RewritePolicy {
  /// Empty for all.
  std::set<std::string> only;
  std::set<SafetyLevel> allowed = {SafetyLevel::Exact};

  /// By "REWRITE.NAME".
  std::map<std::string, int> parameters;

  /// For `specialise`: values as the user writes them, by the name of a kernel's parameter.
  std::map<std::string, std::string> arguments;
  /// Launches from a capture. What is not known of one is empty or zero.
  std::vector<RecordedLaunch> recorded;
  /// Instantiations of generated kernels to leave out, such as "mul_tiled<128, 8, 4, float>".
  std::set<std::string> unreachable;

  /// Changes no kernel in place that could have a copy, whose lines validation need not all reach.
  bool keepsOriginals = false;
  /// Stops after the first step, so that all edits refer to the original text, as fix-its must.
  bool oneStep = false;
  /// Has the last word on each proposal of `fix`, whose lines are those of the original text. A
  /// reason refuses the proposal; an empty one drops it in silence.
  std::function<std::optional<std::string>(const Proposal &)> veto;

  /// The options that made a stale copy, by its kernel's file and name. It is made again with them.
  std::map<std::pair<std::string, std::string>, Strings> staleCopies;

  /// The kernels with a finding, each with its check. One that gets no rewrite is told why.
  std::set<std::pair<std::string, std::string>> findings;

  /// The kernels for which an earlier step found nothing to do.
  KernelNames settled;

  /// The policy for one rewrite of one kernel, if that makes a stale copy again.
  std::optional<RewritePolicy> toRegenerate(std::string_view rewrite, const std::string &file,
                                            const std::string &kernel) const;
  /// Takes "REWRITE.NAME=VALUE"; throws UserError unless the rewrite offers that value.
  void setParameter(const std::string &setting);
  bool uses(const Rewriter &rewriter) const {
    return only.empty() || only.contains(std::string(rewriter.name));
  }
  bool requests(const Rewriter &rewriter) const {
    return only.contains(std::string(rewriter.name)) ||
           (rewriter.name == kSpecialise && only.empty() && !arguments.empty());
  }
  bool answersFinding(const Rewriter &rewriter, const KernelModel &model) const {
    return findings.contains({model.name, std::string(rewriter.check)});
  }
  /// Whether it is worth parsing the kernel again for the rewriter.
  bool mayApply(const Rewriter &rewriter, const KernelModel &model) const;
  bool mayAddKernelFor(const KernelModel &model) const;
};

/// What the rewriters make of one instantiation of a kernel, in one unit, for one target.
struct KernelProposals {
  Location kernel;
  /// A private copy that its unit never launches, and which therefore has no say.
  bool isUnused = false;
  std::vector<Proposal> proposals;
  bool hasStaleCopy = false;
  /// For a kernel that a rewrite added: its name, and the canonical form of its IR.
  std::string name, form;
  std::string instantiation;
  /// A recorded run of the program launches it.
  bool isRecorded = false;
  /// Without namespaces and template arguments.
  std::string plainName;
};

std::vector<KernelProposals> proposeRewrites(const UnitModel &unit, const ProgramView &program,
                                             const RewritePolicy &policy);

/// One text serves every instantiation, unit and target, so it is edited only as all of them
/// propose, unless a second kernel leaves some instantiations to the original. Gives one proposal
/// for each subject, and at most one with edits for each kernel.
std::vector<Proposal> agreeOn(const std::vector<KernelProposals> &opinions);

} // namespace cuperf
