#include "Report/FixesReport.h"

#include "Core/Error.h"
#include "Core/Json.h"
#include "Report/SourceLines.h"

namespace cuperf {
namespace {

/// A JSON string is a YAML scalar too.
std::string quoted(const std::string &text) { return compact(text); }

std::string diagnostic(const std::string &name, const std::string &message, const std::string &file,
                       size_t offset, const EditSet &edits) {
  std::string yaml = concat("  - DiagnosticName: ", quoted(name), "\n    DiagnosticMessage:\n",
                            "      Message: ", quoted(message), "\n      FilePath: ", quoted(file),
                            "\n      FileOffset: ", offset,
                            "\n      Replacements:", edits.empty() ? " []\n" : "\n");
  for (const TextEdit &edit : edits)
    yaml += concat("        - FilePath: ", quoted(edit.file), "\n          Offset: ", edit.offset,
                   "\n          Length: ", edit.length,
                   "\n          ReplacementText: ", quoted(edit.text), "\n");
  return yaml + "    Level: Warning\n";
}

std::string document(const std::string &diagnostics) {
  return concat("---\nMainSourceFile: ''\nDiagnostics:", diagnostics.empty() ? " []\n" : "\n",
                diagnostics, "...\n");
}

} // namespace

std::string renderFixesYaml(const Analysis &analysis) {
  SourceLines sources;
  std::string diagnostics;
  for (const Finding &finding : analysis.findings)
    diagnostics += diagnostic(
        finding.check, finding.message, finding.where.file, sources.offsetOf(finding.where),
        finding.fix && isUtf8(finding.fix->edits) ? finding.fix->edits : EditSet());
  return document(diagnostics);
}

std::string renderFixesYaml(const Rewrites &rewrites) {
  std::string diagnostics;
  for (const auto &[file, text] : rewrites.after) {
    if (rewrites.before.at(file).empty())
      throw UserError("--export-fixes cannot add ", displayPath(file),
                      "; use the diff or --in-place");
    const EditSet edits = editsBetween(file, rewrites.before.at(file), text);
    if (!isUtf8(edits))
      throw UserError("--export-fixes: the changed lines of ", displayPath(file),
                      " are not UTF-8, which YAML needs; use the diff or --in-place");
    diagnostics +=
        diagnostic("cuda-rewrite", "the rewrites of this file", file, edits.front().offset, edits);
  }
  return document(diagnostics);
}

} // namespace cuperf
