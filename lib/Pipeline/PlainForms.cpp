#include "Pipeline/PlainForms.h"

#include <algorithm>

namespace cuperf {
namespace {

/// Each costs a parse. One undoes one level of helpers, or of loops.
constexpr int kMaxPlainSteps = 8;

/// One step from a text to a plainer one, which has the same lines.
struct PlainStep {
  FileContents before, after;
  EditSet edits;

  /// A place inside new text goes to the start of what that replaced.
  size_t earlierOffset(const std::string &file, size_t offset) const {
    size_t removed = 0;
    size_t added = 0;
    for (const TextEdit &edit : edits) {
      if (edit.file != file)
        continue;
      const size_t start = edit.offset + added - removed;
      if (offset < start)
        break;
      if (offset < start + edit.text.size())
        return edit.offset;
      removed += edit.length;
      added += edit.text.size();
    }
    return offset + removed - added;
  }

  static size_t startOfLine(std::string_view text, unsigned line) {
    size_t start = text.size() - withoutByteOrderMark(text).size();
    for (; line > 1 && text.find('\n', start) != std::string_view::npos; --line)
      start = text.find('\n', start) + 1;
    return start;
  }

  void undo(Location &where) const {
    if (!before.contains(where.file) || where.column == 0)
      return;
    const size_t offset =
        earlierOffset(where.file, startOfLine(after.at(where.file), where.line) + where.column - 1);
    const size_t line = startOfLine(before.at(where.file), where.line);
    where.column = std::max(offset, line) - line + 1;
  }

  void undo(Proposal &proposal) const {
    for (Location *where : {&proposal.kernelLocation, &proposal.subject, &proposal.finding})
      undo(*where);
    if (proposal.refusal)
      undo(proposal.refusal->where);
    // A second kernel's edits all lie outside the bodies of kernels.
    for (EditSet *all : {&proposal.edits, &proposal.launchEdits})
      for (TextEdit &edit : *all)
        edit.offset = earlierOffset(edit.file, edit.offset);
  }
};

/// The edits on which all of a kernel's instantiations and targets agree.
std::map<Location, EditSet> agreedPlainForms(const std::vector<KernelProposals> &opinions) {
  std::map<Location, EditSet> agreed;
  for (const KernelProposals &opinion : opinions)
    if (EditSet &edits = agreed.try_emplace(opinion.kernel, opinion.plainer).first->second;
        edits != opinion.plainer)
      edits.clear();
  return agreed;
}

} // namespace

void addFromPlainForms(UnitProposals &found, const FileContents &texts,
                       const std::function<UnitProposals(const FileContents &)> &proposeFor) {
  const auto isSound = [&](const UnitProposals &each) {
    return each.run.report.status == UnitStatus::Ok && !each.run.differsFromText &&
           each.opinions.size() == found.opinions.size();
  };
  std::vector<PlainStep> steps;
  for (UnitProposals latest = found; isSound(latest) && steps.size() < kMaxPlainSteps;) {
    PlainStep step{steps.empty() ? texts : steps.back().after};
    const std::map<Location, EditSet> agreed = agreedPlainForms(latest.opinions);
    for (const auto &[kernel, edits] : agreed)
      if (std::ranges::all_of(
              edits, [&](const TextEdit &edit) { return step.before.contains(edit.file); }))
        step.edits.insert(step.edits.end(), edits.begin(), edits.end());
    if (step.edits.empty())
      return;
    std::ranges::stable_sort(
        step.edits, {}, [](const TextEdit &edit) { return std::pair(edit.offset, edit.length); });
    for (const auto &[file, text] : step.before)
      step.after[file] = applyEdits(file, text, step.edits);
    steps.push_back(std::move(step));

    const UnitProposals previous = std::exchange(latest, proposeFor(steps.back().after));
    for (size_t kernel = 0; isSound(latest) && kernel < found.opinions.size(); ++kernel) {
      if (agreed.at(previous.opinions[kernel].kernel).empty())
        continue;
      KernelProposals opinion = latest.opinions[kernel];
      for (Proposal &proposal : opinion.proposals)
        std::for_each(steps.rbegin(), steps.rend(),
                      [&](const PlainStep &each) { each.undo(proposal); });
      found.opinions[kernel].adoptSecondKernels(opinion);
    }
  }
}

} // namespace cuperf
