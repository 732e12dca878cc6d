#include "Pipeline/DumpIr.h"

#include "Analysis/Execution.h"
#include "Core/Refusal.h"
#include "IR/Dump.h"
#include "IR/Query.h"
#include "Lower/Lower.h"
#include "Pipeline/Project.h"
#include "Pipeline/UnitRun.h"

namespace cuperf {
namespace {

std::string summaryOf(const ir::Kernel &kernel) {
  try {
    if (kernel.obstacle)
      throw Refusal(*kernel.obstacle);
    ir::Algebra algebra;
    size_t known = 0;
    size_t bounded = 0;
    std::set<std::string> unknown;
    for (const ir::MemoryAccess &access : ir::execute(kernel.body, algebra).accesses)
      if (access.buffer)
        ++(algebra.isKnown(access.offset) ? known : bounded);
      else
        unknown.insert(ir::quote(access.node));
    return concat("accesses: ", known, " known, ", bounded, " within a buffer, ", unknown.size(),
                  " anywhere", unknown.empty() ? "" : ", such as " + *unknown.begin());
  } catch (const Refusal &refusal) {
    return concat("not followed: line ", refusal.reason.where.line, ": ", refusal.reason.text);
  }
}

} // namespace

std::string dumpIr(const Request &request) {
  std::string text;
  std::set<std::pair<Location, std::string>> seen;
  for (const Project::Member &member : loadProject(request).members)
    if (member.isWanted() && !member.isHostCode())
      runUnit(member.unit, request, {request.overlay, {}}, [&](const UnitModel &unit) {
        for (const UnitModel::Kernel &each : unit.kernels()) {
          const KernelModel &model = each.models.front();
          if (!member.reportsOn(model.where.file) ||
              !seen.emplace(model.where, model.instantiation).second)
            continue;
          const ir::Kernel kernel = lowerKernel(*each.declaration, unit.index());
          text += concat("; ", printable(displayPath(model.where.file)), ":", model.where.line,
                         ": ", printable(summaryOf(kernel)), "\n");
          for (const std::string &line : split(ir::dump(kernel), '\n'))
            text += printable(line) + "\n";
        }
      });
  return text;
}

} // namespace cuperf
