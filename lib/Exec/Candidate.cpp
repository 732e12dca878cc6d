#include "Exec/Candidate.h"

#include "Core/GeneratedCode.h"

#include <algorithm>

namespace cuperf {

Candidate::Candidate(Builder &builder, Variant variant, Marks::Scope scope, Build build)
    : marks(variant.files, variant.renamedFrom, scope), builder_(builder),
      variant_(std::move(variant)), build_(std::move(build)) {
  if (!build_)
    build_ = [&builder](const Variant &own) { return builder.build(own); };
  for (const auto &[path, text] : variant_.files) {
    const std::string &old =
        variant_.renamedFrom.contains(path) ? variant_.renamedFrom[path] : path;
    revisions.push_back({{old, readFileIfThere(old)}, {path, text}});
  }
  // A macro that a flag defines changes the lines that use it, like one in a file.
  std::string macros;
  for (const std::string &flag : variant_.flags)
    if (flag.starts_with("-D"))
      macros += concat("#define ", flag.substr(2, flag.find('=') - 2), "\n");
  if (!macros.empty())
    revisions.push_back({.after = {.text = macros}});
  program = build_({marks.files(), variant_.flags, variant_.renamedFrom});
  // The marks themselves are refused under -pedantic-errors, and in some launches.
  if (!program.isBuilt() &&
      (program.build.output.find("#ident") != std::string::npos || !marks.launches().empty())) {
    marks.giveUp(variant_.files);
    program = {};
    program = build_(variant_);
  }
}

void Candidate::compareSources(Builder &baseline) {
  original_ = &baseline;
  Strings theirs = baseline.sourcesOf({}), ours = builder_.sourcesOf(variant_);
  for (Strings *files : {&theirs, &ours})
    for (std::string &file : *files)
      file = canonicalPath(file);
  std::set<std::string> seen(theirs.begin(), theirs.end());
  for (const std::string &file : theirs.empty() ? Strings() : ours) {
    if (!seen.insert(file).second)
      continue;
    const auto partner =
        file == ours[0] ? theirs.begin() : std::ranges::find(theirs, fileName(file), fileName);
    revisions.push_back(
        {partner == theirs.end() ? Revision::Side() : Revision::Side{*partner, readFile(*partner)},
         {file, readFile(file)}});
  }
}

int Candidate::force(Variant &variant) const {
  FileContents sources = variant.files;
  for (const std::string &file : builder_.sourcesOf(variant_))
    sources.try_emplace(variant_.nameOf(canonicalPath(file)), readFile(file));
  int most = 0;
  for (const auto &[path, text] : sources)
    if (const int count = mostVariantsIn(text)) {
      most = std::max(most, count);
      variant.files[path] = withVariantsForced(text);
    }
  return most;
}

int Candidate::forceVariants() {
  Variant forced{marks.files(), variant_.flags, variant_.renamedFrom};
  const int most = force(forced);
  if (most > 0) {
    // A project's copy is built again more quickly than a new one.
    program = {};
    program = build_(forced);
    isForced_ = true;
  }
  return most;
}

Program Candidate::buildWith(const FileContents &files) const {
  Variant own = variant_;
  for (const auto &[path, text] : files)
    own.files[path] = text;
  if (isForced_)
    force(own);
  return build_(own);
}

Program Candidate::buildOriginalWith(const FileContents &files) const {
  return original_->build({files});
}

} // namespace cuperf
