#include "Pipeline/UnitProposals.h"

#include "Pipeline/PlainForms.h"
#include "Pipeline/ResultCache.h"

namespace cuperf {

UnitProposals proposeInUnit(const CompileUnit &unit, const Request &request,
                            const UnitInputs &inputs, const std::set<std::string> &userFiles,
                            const ProgramView &program, const RewritePolicy &policy) {
  ByteWriter question;
  question(std::string("proposals"), describeSetting(unit, request), inputs.incoming, program,
           policy);
  for (const std::string &file : userFiles)
    if (const auto text = inputs.overlay.find(file); text != inputs.overlay.end())
      question(*text);
  return remembered<UnitProposals>(request, question.bytes, [&](Inputs &seen) {
    const auto proposeFor = [&](const FileContents &texts,
                                std::span<const KernelProposals> ofOriginal) {
      UnitProposals found;
      found.run = runUnit(unit, request, {texts, inputs.incoming, inputs.followOutgoing, &seen},
                          [&](const UnitModel &model) {
                            for (KernelProposals &each :
                                 proposeRewrites(model, program, policy, ofOriginal))
                              found.opinions.push_back(std::move(each));
                            for (ForeignLaunches &each : foreignLaunchesOf(model))
                              found.foreignLaunches.push_back(std::move(each));
                          });
      return found;
    };
    UnitProposals found = proposeFor(inputs.overlay, {});
    addFromPlainForms(found, inputs.overlay,
                      [&](const FileContents &texts) { return proposeFor(texts, found.opinions); });
    if (found.run.userFiles != userFiles)
      seen.spoil();
    return found;
  });
}

} // namespace cuperf
