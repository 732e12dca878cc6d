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

FileContents Candidate::launchersOf(const Variant &variant) const {
  std::call_once(hasSources_, [&] { sources_ = builder_.sourcesOf(variant_); });
  FileContents sources = variant.files;
  for (const std::string &file : sources_)
    sources.try_emplace(variant_.nameOf(canonicalPath(file)), readFile(file));
  std::erase_if(sources,
                [](const auto &file) { return withVariantsForced(file.second) == file.second; });
  return sources;
}

std::optional<int> Candidate::mostVariants() const {
  std::optional<int> most;
  for (const auto &[path, text] : launchersOf(variant_))
    most = std::max(most.value_or(0), mostVariantsIn(text));
  return most;
}

Program Candidate::buildForced(Variant variant) const {
  for (const auto &[path, text] : launchersOf(variant))
    variant.files[path] = withVariantsForced(text);
  return build_(variant);
}

Program Candidate::buildForced() const {
  return buildForced({marks.files(), variant_.flags, variant_.renamedFrom});
}

Program Candidate::buildWith(const FileContents &files, bool isForced) const {
  Variant own = variant_;
  for (const auto &[path, text] : files)
    own.files[path] = text;
  return isForced ? buildForced(own) : build_(own);
}

Program Candidate::buildOriginalWith(const FileContents &files) const {
  return original_->build({files});
}

} // namespace cuperf
