#include "Core/Error.h"
#include "Core/Symbol.h"
#include "IR/Dump.h"
#include "Kernel/Facts/Dependencies.h"
#include "Lower/Lower.h"
#include "rewriters/Copy/Candidates.h"
#include "rewriters/Copy/CopyText.h"

#include <cmath>

namespace cuperf {
namespace {

using Opinions = std::vector<const KernelProposals *>;

std::vector<const Rewriter *> rewritersInOrder() {
  std::vector<const Rewriter *> rewriters;
  for (const Rewriter &rewriter : Registered<Rewriter>::all())
    rewriters.push_back(&rewriter);
  llvm::stable_sort(rewriters,
                    [](const Rewriter *a, const Rewriter *b) { return a->order < b->order; });
  return rewriters;
}

EditSet kernelEditsOf(const Proposal &proposal) {
  EditSet edits = proposal.edits;
  llvm::erase_if(
      edits, [&](const TextEdit &edit) { return llvm::is_contained(proposal.launchEdits, edit); });
  return edits;
}

const Proposal *counterpartOf(const Proposal &proposal, const KernelProposals &opinion) {
  const auto found = llvm::find_if(opinion.proposals, [&](const Proposal &candidate) {
    return candidate.rewrite == proposal.rewrite && candidate.subject == proposal.subject;
  });
  return found == opinion.proposals.end() ? nullptr : &*found;
}

Proposal consensusOn(Proposal proposal, const Opinions &opinions) {
  for (const KernelProposals *opinion : opinions) {
    const Proposal *other = counterpartOf(proposal, *opinion);
    if (other && other->refusal)
      return *other;
    if (!other || kernelEditsOf(*other) != kernelEditsOf(proposal)) {
      proposal.refusal = proposal.refusal.value_or(Remark{
          proposal.kernelLocation,
          "its instantiations, translation units or targets do not all want the same change"});
      continue;
    }
    proposal.level = std::max(proposal.level, other->level);
    llvm::append_range(proposal.meant.forms, other->meant.forms);
    if (proposal.copy && other->copy)
      merge(*proposal.copy, *other->copy);
    for (const TextEdit &edit : other->launchEdits)
      if (!llvm::is_contained(proposal.launchEdits, edit)) {
        proposal.launchEdits.push_back(edit);
        proposal.edits.push_back(edit);
      }
  }
  if (proposal.refusal)
    proposal.edits.clear();
  else if (proposal.copy)
    complete(proposal.edits, *proposal.copy);
  return proposal;
}

bool isForFloat(const std::string &instantiation) {
  return findWord(instantiation, "float", instantiation.find('<')) != std::string::npos;
}

/// A launcher tests the template's arguments, so a copy that suits `float` need not suit the other
/// types of a dispatch. Where a run was recorded, it serves only the types that can be validated.
std::optional<Proposal> consensusAmongSome(const Proposal &subject, const Opinions &opinions) {
  const bool hasRun = llvm::any_of(opinions, std::mem_fn(&KernelProposals::isRecorded));
  const auto leader = llvm::find_if(opinions, [&](const KernelProposals *opinion) {
    return hasRun ? opinion->isRecorded : isForFloat(opinion->instantiation);
  });
  const Proposal *proposal = leader == opinions.end() ? nullptr : counterpartOf(subject, **leader);
  if (!proposal || proposal->refusal || !proposal->copy || proposal->copy->tests.front().empty() ||
      !proposal->followers.empty())
    return std::nullopt;
  std::set<std::string> dissenting, agreeing;
  const EditSet edits = kernelEditsOf(*proposal);
  for (const KernelProposals *opinion : opinions)
    if (const Proposal *other = counterpartOf(subject, *opinion);
        !other || other->refusal || kernelEditsOf(*other) != edits || opinion->isRecorded != hasRun)
      dissenting.insert(opinion->instantiation);
  if (dissenting.empty() || dissenting.contains((*leader)->instantiation))
    return std::nullopt;
  Opinions voices = opinions;
  llvm::erase_if(voices,
                 [&](const auto *each) { return dissenting.contains(each->instantiation); });
  for (const KernelProposals *voice : voices)
    agreeing.insert(voice->instantiation);
  Proposal outcome = consensusOn(*proposal, voices);
  outcome.summary += concat(", in ", agreeing.size(), " of its ",
                            agreeing.size() + dissenting.size(), " instantiations");
  return outcome;
}

/// Asks the rewrites that answer the kernel's findings, and keeps the answer of the closest.
void explainSilence(const std::vector<const Rewriter *> &rewriters, const UnitModel &unit,
                    const UnitModel::Kernel &kernel, const ProgramView &program,
                    const RewritePolicy &policy, KernelFacts &facts, KernelProposals &found) {
  const KernelModel &model = kernel.models.front();
  int closest = 0;
  for (const Rewriter *rewriter : rewriters) {
    if (!policy.answersFinding(*rewriter, model))
      continue;
    const RewritePolicy asked{{std::string(rewriter->name)}, policy.allowed, policy.parameters};
    KernelProposals answers;
    RewriteContext context(*rewriter, unit, kernel, program, asked, answers, facts);
    rewriter->run(context);
    const bool suits =
        (rewriter->isPromising && rewriter->isPromising(model)) ||
        (rewriter->isCandidate && llvm::any_of(model.accesses, rewriter->isCandidate));
    for (const Proposal &answer : answers.proposals) {
      const int closeness =
          2 * suits + (!answer.refusal || (suits && answer.refusal->where != model.where));
      if (closeness <= closest)
        continue;
      closest = closeness;
      found.proposals = {{.rewrite = answer.rewrite,
                          .kernel = answer.kernel,
                          .kernelLocation = answer.kernelLocation,
                          .subject = answer.subject,
                          .finding = answer.finding,
                          .refusal = answer.refusal.value_or(
                              Remark{answer.subject, concat("it may not be faster here; --only ",
                                                            rewriter->name, " applies it anyway")}),
                          .isExplanation = true}};
    }
  }
}

bool isUnused(const UnitModel::Kernel &kernel, const UnitIndex &index) {
  return !kernel.declaration->isExternallyVisible() &&
         index.referencesTo(*kernel.declaration).empty();
}

bool isRecorded(const KernelModel &model, const RewritePolicy &policy) {
  return llvm::any_of(policy.recorded, [&](const RecordedLaunch &launch) {
    return readableSymbol(launch.kernel) == readableSymbol(model.mangledName);
  });
}

/// For each template with many instantiations, the one without which no edit can be agreed on.
std::map<Location, const UnitModel::Kernel *> leadersIn(const UnitModel &unit,
                                                        const RewritePolicy &policy) {
  constexpr size_t kMany = 8;
  std::map<Location, std::vector<const UnitModel::Kernel *>> byPlace;
  for (const UnitModel::Kernel &kernel : unit.kernels())
    if (!isUnused(kernel, unit.index()))
      byPlace[kernel.models.front().where].push_back(&kernel);
  std::map<Location, const UnitModel::Kernel *> leaders;
  for (const auto &[place, kernels] : byPlace)
    if (kernels.size() > kMany)
      leaders[place] = std::ranges::max(kernels, {}, [&](const UnitModel::Kernel *each) {
        const KernelModel &model = each->models.front();
        return isRecorded(model, policy) ? 2 : int{isForFloat(model.instantiation)};
      });
  return leaders;
}

} // namespace

void RewritePolicy::setParameter(const std::string &setting) {
  const std::string key = setting.substr(0, setting.find('='));
  if (const std::string prefix = concat(kSpecialise, "."); key.starts_with(prefix)) {
    const std::string value = setting.substr(std::min(key.size() + 1, setting.size()));
    if (!std::isfinite(parseReal(value).value_or(NAN)))
      throw UserError("--param ", setting, ": expected a number, as in ", prefix, "n=4096");
    arguments[key.substr(prefix.size())] = value;
    return;
  }
  for (const Rewriter &rewriter : Registered<Rewriter>::all())
    for (const RewriteParameter &parameter : rewriter.parameters) {
      if (key != concat(rewriter.name, ".", parameter.name))
        continue;
      Strings offered;
      for (const int value : parameter.values) {
        if (setting == concat(key, "=", value)) {
          parameters[key] = value;
          return;
        }
        offered.push_back(concat(value));
      }
      throw UserError("--param ", setting, ": ", key, " is one of ", join(offered, ", "));
    }
  throw UserError("--param ", setting,
                  ": expected REWRITE.NAME=VALUE; `cuda-rewrite explain REWRITE` lists the names");
}

std::optional<RewritePolicy> RewritePolicy::toRegenerate(std::string_view rewrite,
                                                         const std::string &file,
                                                         const std::string &kernel) const {
  const auto options = staleCopies.find({file, kernel});
  if (options == staleCopies.end() ||
      !llvm::is_contained(options->second, concat("--only=", rewrite)))
    return std::nullopt;
  RewritePolicy again{{}, allowed, parameters};
  again.keepsOriginals = true;
  constexpr std::string_view kOnly = "--only=", kParameter = "--param=";
  // What the new code would be assumed to do is for the user to allow anew.
  for (const std::string &option : options->second)
    if (option == "--allow=reorder")
      again.allowed.insert(SafetyLevel::Reorder);
    else if (option == "--allow=approximate")
      again.allowed.insert(SafetyLevel::Approximate);
    else if (option.starts_with(kOnly))
      again.only.insert(option.substr(kOnly.size()));
    else if (option.starts_with(kParameter))
      again.setParameter(option.substr(kParameter.size()));
  return again;
}

bool RewritePolicy::mayApply(const Rewriter &rewriter, const KernelModel &model) const {
  return model.takesRewrites() &&
         (toRegenerate(rewriter.name, model.where.file, model.name) ||
          (uses(rewriter) &&
           (requests(rewriter) || answersFinding(rewriter, model) ||
            (rewriter.isPromising && rewriter.isPromising(model)) ||
            (rewriter.isCandidate && llvm::any_of(model.accesses, rewriter.isCandidate)))));
}

bool RewritePolicy::mayAddKernelFor(const KernelModel &model) const {
  return model.launch.isSeen() &&
         llvm::any_of(Registered<Rewriter>::all(), [&](const Rewriter &rewriter) {
           return rewriter.result == Rewriter::AddsKernel && mayApply(rewriter, model);
         });
}

std::optional<int> RewriteContext::parameter(std::string_view name) const {
  const auto found = policy_.parameters.find(concat(rewriter_.name, ".", name));
  return found == policy_.parameters.end() ? std::nullopt : std::optional(found->second);
}

std::vector<const RecordedLaunch *> RewriteContext::recordedLaunches() const {
  std::vector<const RecordedLaunch *> own;
  const std::string symbol = readableSymbol(models.front().mangledName);
  for (const RecordedLaunch &launch : policy_.recorded)
    if (readableSymbol(launch.kernel) == symbol)
      own.push_back(&launch);
  return own;
}

Strings RewriteContext::options() const {
  Strings options = {concat("--only=", rewriter_.name)};
  for (const RewriteParameter &each : rewriter_.parameters)
    if (const auto value = parameter(each.name))
      options.push_back(concat("--param=", rewriter_.name, ".", each.name, "=", *value));
  return options;
}

bool RewriteContext::isWanted() const {
  return isRequested() || (rewriter_.isPromising && llvm::any_of(models, rewriter_.isPromising));
}

const UnitModel::Kernel &RewriteContext::find(const clang::FunctionDecl &declaration) const {
  const auto found =
      std::ranges::find(unit_.kernels(), &declaration, &UnitModel::Kernel::declaration);
  if (found == unit_.kernels().end())
    throw Refusal(source.locate(declaration.getLocation()), "this kernel was not analysed");
  return *found;
}

RewriteContext RewriteContext::contextOf(const clang::FunctionDecl &other) const {
  return {rewriter_, unit_, find(other), program, policy_, opinion_, facts_};
}

RewriteContext RewriteContext::with(KernelFacts &facts) const {
  return {rewriter_, unit_, find(kernel), program, policy_, opinion_, facts};
}

std::deque<RewriteContext> RewriteContext::refinements() const {
  std::deque<RewriteContext> all;
  const UnitModel::Kernel &own = find(kernel);
  for (const Rewriter *other : rewritersInOrder())
    if (other->refine && policy_.uses(*other) &&
        !all.emplace_back(*other, unit_, own, program, policy_, opinion_, facts_).isWanted())
      all.pop_back();
  return all;
}

void Attempt::reset() { *this = {SourceEditor(editor.source())}; }

void Attempt::assume(const std::string &condition, Remark obstacle) {
  if (llvm::none_of(assumptions, [&](const auto &known) { return known.first == condition; }))
    assumptions.emplace_back(condition, std::move(obstacle));
}

Strings Attempt::comments(const std::string &why) const {
  Strings lines = {"// " + why};
  for (const auto &[condition, obstacle] : assumptions)
    lines.push_back(concat("// Assumes that ", condition, "."));
  return lines;
}

std::deque<RewriteContext> RewriteContext::instantiations() const {
  std::deque<RewriteContext> all;
  for (const UnitModel::Kernel &other : unit_.kernels())
    if (other.models.front().where == models.front().where)
      all.emplace_back(rewriter_, unit_, other, program, policy_, opinion_, facts_);
  return all;
}

std::vector<const clang::FunctionDecl *> RewriteContext::instances() const {
  std::vector<const clang::FunctionDecl *> all;
  for (const UnitModel::Kernel &other : unit_.kernels())
    if (other.models.front().where == models.front().where)
      all.push_back(other.declaration);
  return all;
}

const ir::Kernel &RewriteContext::lowered() const {
  auto &known = facts_[&kernel].lowered;
  if (!known)
    known = lowerKernel(kernel, index);
  return *known;
}

const Dependencies &RewriteContext::dependencies() const {
  auto &known = facts_[&kernel].dependencies;
  if (!known)
    known = dependenciesOf(kernel, index);
  return *known;
}

void RewriteContext::requireOneMeaning(std::initializer_list<Variation::Kind> kinds) const {
  if (const Variation *variation = dependencies().find(kinds))
    throw Refusal(variation->remark("which was not checked"));
}

void RewriteContext::requireNoRaceOn(const Location &store) const {
  for (const KernelModel &model : models) {
    if (const auto axis = model.ignoredThreadAxis())
      throw Refusal(model.launch.call.where, "the kernel ignores threadIdx.", "xyz"[*axis],
                    ", so its threads race on the element, and the outcome would change");
    for (const Access &access : model.accesses)
      if (access.where == store && access.kind == AccessKind::Store && access.lanesOnOneAddress > 1)
        throw Refusal(store, "several threads race on `", access.text,
                      "`, and the outcome would change");
  }
}

void RewriteContext::attempt(const Location &subject, const Location &finding,
                             llvm::function_ref<void(Attempt &)> rewrite) {
  Proposal proposal{std::string(rewriter_.name), models.front().name, models.front().where, subject,
                    finding};
  try {
    Attempt attempt{SourceEditor(source)};
    rewrite(attempt);
    proposal.level = !attempt.assumptions.empty() ? SafetyLevel::Assume
                     : attempt.approximated       ? SafetyLevel::Approximate
                     : attempt.regrouped          ? SafetyLevel::Reorder
                                                  : SafetyLevel::Exact;
    if (attempt.regrouped && !allows(SafetyLevel::Reorder))
      throw Refusal(attempt.regrouped->where, attempt.regrouped->text,
                    "; --allow reorder accepts that");
    if (attempt.approximated && !allows(SafetyLevel::Approximate))
      throw Refusal(attempt.approximated->where, attempt.approximated->text,
                    "; --allow approximate accepts that");
    if (!attempt.assumptions.empty() && !allows(SafetyLevel::Assume)) {
      const auto &[condition, obstacle] = attempt.assumptions.front();
      throw Refusal(obstacle.where, obstacle.text,
                    "; --allow assume rewrites it anyway, assuming that ", condition);
    }
    proposal.summary = attempt.summary;
    for (const auto &[condition, obstacle] : attempt.assumptions)
      proposal.preconditions.push_back(concat("Assumes that ", condition, "."));
    llvm::append_range(proposal.preconditions, attempt.tests);
    proposal.edits = attempt.editor.edits();
    proposal.launchEdits = attempt.launchEdits;
    proposal.exported = attempt.exported;
    proposal.copy = attempt.copy;
    proposal.meant = attempt.meant;
    if (proposal.copy) {
      Strings &again = proposal.copy->region.options = options();
      if (attempt.regrouped)
        again.emplace_back("--allow=reorder");
      if (attempt.approximated)
        again.emplace_back("--allow=approximate");
      if (!attempt.assumptions.empty())
        again.emplace_back("--allow=assume");
      llvm::append_range(again, attempt.options);
    }
    proposal.refinements = attempt.refinements;
    proposal.followers = attempt.followers;
    proposal.header = attempt.header;
    llvm::append_range(proposal.edits, attempt.launchEdits);
  } catch (const Mismatch &mismatch) {
    if (!isRequested())
      return;
    proposal.refusal = mismatch.reason;
  } catch (const Refusal &refusal) {
    proposal.refusal = refusal.reason;
  }
  opinion_.proposals.push_back(std::move(proposal));
}

std::vector<KernelProposals> proposeRewrites(const UnitModel &unit, const ProgramView &program,
                                             const RewritePolicy &policy) {
  const std::vector<const Rewriter *> rewriters = rewritersInOrder();
  std::vector<KernelProposals> all(unit.kernels().size());
  KernelFacts facts;
  const auto leaders = leadersIn(unit, policy);
  const auto leaderOf = [&](const UnitModel::Kernel &kernel) {
    const auto leader = leaders.find(kernel.models.front().where);
    return leader == leaders.end() || leader->second == &kernel
               ? nullptr
               : &all[leader->second - unit.kernels().data()];
  };
  std::vector<std::reference_wrapper<const UnitModel::Kernel>> kernels(unit.kernels().begin(),
                                                                       unit.kernels().end());
  std::ranges::stable_partition(kernels, std::not_fn(leaderOf));
  for (const UnitModel::Kernel &kernel : kernels) {
    const KernelModel &first = kernel.models.front();
    const KernelProposals *leader = leaderOf(kernel);
    KernelProposals &found =
        all[&kernel - unit.kernels().data()] = {first.where, isUnused(kernel, unit.index())};
    found.instantiation = first.instantiation;
    found.isRecorded = isRecorded(first, policy);
    found.hasStaleCopy = first.copy && first.copy->isStale;
    const bool wasChanged =
        unit.index().source().textOf(kernel.declaration->getSourceRange()).find(kChangedInPlace) !=
        std::string::npos;
    if (first.role == KernelRole::Specialised || wasChanged) {
      const ir::Kernel copy = lowerKernel(*kernel.declaration, unit.index());
      found.name = first.name;
      found.form = ir::canonicalFormOf(copy.body, copy.parameters);
    }
    found.plainName = first.name;
    if (!first.takesRewrites() || policy.settled.contains({first.where.file, first.name}))
      continue;
    // What made a stale copy goes first, to make it again.
    std::vector<const Rewriter *> inTurn = rewriters;
    std::ranges::stable_partition(inTurn, [&](const Rewriter *rewriter) {
      return policy.toRegenerate(rewriter->name, first.where.file, first.name).has_value();
    });
    std::set<std::string> yielding;
    for (const Rewriter *rewriter : inTurn) {
      const auto again = policy.toRegenerate(rewriter->name, first.where.file, first.name);
      RewriteContext context(*rewriter, unit, kernel, program, again ? *again : policy, found,
                             facts);
      const auto hasEdits = [&](const Proposal &each) {
        return each.rewrite == rewriter->name && !each.refusal;
      };
      if ((again || policy.uses(*rewriter)) &&
          (!leader || llvm::any_of(leader->proposals, hasEdits)) &&
          (!wasChanged || rewriter->result != Rewriter::AddsKernel))
        rewriter->run(context);
      if (context.needsFewThreads && !again && !policy.requests(*rewriter))
        yielding.emplace(rewriter->name);
    }
    // Last, so that they are still there should it fail.
    if (llvm::any_of(found.proposals, [](const Proposal &each) {
          return each.rewrite == "spread-loop" && !each.refusal;
        }))
      std::ranges::stable_partition(
          found.proposals, [&](const Proposal &each) { return !yielding.contains(each.rewrite); });
    if (found.proposals.empty() && !wasChanged && !leader)
      explainSilence(rewriters, unit, kernel, program, policy, facts, found);
  }
  return all;
}

std::vector<Proposal> agreeOn(const std::vector<KernelProposals> &opinions) {
  std::map<Location, Opinions> byKernel;
  for (const KernelProposals &opinion : opinions)
    byKernel[opinion.kernel].push_back(&opinion);
  std::vector<Proposal> agreed;
  EditSet taken;
  std::set<Location> edited;
  // A fusion goes ahead of the rewrites of the kernels that it takes in.
  std::vector<std::pair<Location, Opinions>> inTurn(byKernel.begin(), byKernel.end());
  std::ranges::stable_partition(inTurn, [](const auto &entry) {
    return llvm::any_of(entry.second.front()->proposals,
                        [](const Proposal &each) { return !each.followers.empty(); });
  });
  for (auto &[kernel, voices] : inTurn) {
    const auto isUnused = [](const KernelProposals *voice) { return voice->isUnused; };
    if (!llvm::all_of(voices, isUnused))
      llvm::erase_if(voices, isUnused);
    std::set<std::pair<std::string, Location>> settled;
    for (const KernelProposals *voice : voices)
      for (const Proposal &proposal : voice->proposals) {
        if (!settled.emplace(proposal.rewrite, proposal.subject).second)
          continue;
        const auto ofSome = consensusAmongSome(proposal, voices);
        Proposal outcome = ofSome ? *ofSome : consensusOn(proposal, voices);
        // The others wait until the text has been parsed again.
        std::set<Location> own = {kernel};
        for (const auto &[place, name] : outcome.followers)
          own.insert(place);
        if (!outcome.refusal) {
          if (llvm::any_of(own, [&](const Location &each) { return edited.contains(each); }))
            continue;
          // Also where it must wait, or a lesser rewrite would take its place.
          edited.merge(own);
          if (overlap(taken, outcome.edits))
            continue;
        }
        llvm::append_range(taken, outcome.edits);
        agreed.push_back(std::move(outcome));
      }
  }
  return agreed;
}

} // namespace cuperf
