#include "Pipeline/UnitProposals.h"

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
  return remembered<UnitProposals>(request, question.bytes, [&](FilesRead &seen) {
    UnitProposals found;
    found.run = runUnit(
        unit, request,
        {inputs.overlay, inputs.incoming, inputs.followOutgoing, &seen, true, policy.settled},
        [&](const UnitModel &model) {
          for (KernelProposals &each : proposeRewrites(model, program, policy))
            found.opinions.push_back(std::move(each));
          for (ForeignLaunches &each : foreignLaunchesOf(model))
            found.foreignLaunches.push_back(std::move(each));
        });
    if (found.run.userFiles != userFiles)
      seen.spoil();
    return found;
  });
}

} // namespace cuperf
