#include "Exec/Comparison.h"

#include "Core/Error.h"
#include "Core/Parallel.h"
#include "Core/Patch.h"
#include "Exec/Session.h"

#include <algorithm>

namespace cuperf {
namespace {

std::unique_ptr<Builder> builderFor(const std::string &file, const ComparisonRequest &request,
                                    const BuildOptions &options) {
  if (!request.run.empty())
    return projectBuilder({request.project, request.run, request.build}, options);
  if (isDirectory(file))
    return nullptr;
  return fileBuilder(file, request.programArguments, options);
}

/// The files of a patch that the program is not built from.
Strings filesLeftOut(const std::string &patchFile, const FileContents &changes) {
  Strings files;
  for (const FilePatch &patch : parsePatch(readFile(patchFile)))
    if (!changes.contains(canonicalPath(patch.path)) &&
        (isFile(patch.path) || std::ranges::none_of(changes, [&](const auto &change) {
           return fileName(change.first) == fileName(patch.path);
         })))
      files.push_back(patch.path);
  return files;
}

} // namespace

Comparison compare(const ComparisonRequest &request) {
  const Backend &backend = findBackend(request.backend);
  const BuildOptions options{&backend, request.cudaPath, request.arch, request.compilerFlags,
                             request.timeLimitSeconds};
  Session session(backend, {static_cast<const Checks &>(request), request.cudaPath, request.plan,
                            request.timeLimitSeconds, true});
  const std::shared_ptr<Builder> original = builderFor(request.baseline, request, options);
  const std::shared_ptr<Builder> other =
      request.patch.empty() ? builderFor(request.candidate, request, options) : original;
  if (!request.patch.empty() && !original)
    throw UserError("a patch needs a source file as its baseline, and ", request.baseline,
                    " is none");
  const Variant changes = request.patch.empty() ? Variant() : original->changesOf(request.patch);

  Program baseline;
  std::optional<Candidate> candidate;
  parallelFor(2, 2, [&](size_t which) {
    if (which == 0 && original)
      baseline = original->build({});
    if (which == 1 && other)
      candidate.emplace(*other, changes, Marks::Scope::Everything);
  });
  if (original && !baseline.isBuilt())
    throw UserError(request.run.empty() ? request.baseline : "the project",
                    " does not compile: the build ", baseline.build.describeEnd(), "\n",
                    baseline.build.output);
  if (candidate && !candidate->program.isBuilt())
    return {.verdict = Verdict::Failed,
            .reason = "the candidate does not compile",
            .log = candidate->program.build.output,
            .gpu = backend.gpu(),
            .backend = backend.name()};
  if (candidate && original && request.patch.empty())
    candidate->compareSources(*original);
  session.setBaseline(original ? session.record(baseline.command)
                               : Session::load(request.baseline));
  Comparison result =
      candidate ? session.evaluate(session.record(candidate->program.command), request, &*candidate)
                : session.evaluate(Session::load(request.candidate), request);
  if (const Strings others =
          request.patch.empty() ? Strings() : filesLeftOut(request.patch, changes.files);
      !others.empty())
    result.notes.push_back(concat("the patch's changes to ", join(others, ", "),
                                  " are not part of this program, and were not validated"));
  return result;
}

} // namespace cuperf
