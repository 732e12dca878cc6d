#include "Optimize/Bundle.h"

#include "Core/Diff.h"
#include "Core/Error.h"
#include "Core/Json.h"

#include <algorithm>

namespace cuperf::optimize {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(LineEdit, file, begin, end, text)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(AppliedRewrite, name, summary)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(KernelVariant, name, parent, rewrites, level,
                                                preconditions, addsKernel, edits, followers)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Kernel, name, file, line, variants, refusals)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Target, source, arguments, project, run, build, flags, arch,
                                   reorder)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Bundle, target, originals, kernels)

namespace {

constexpr const char *kFormat = "cuda-rewrite variants";
constexpr int kVersion = 1;

/// Sources need not be UTF-8, but JSON must be: each byte is stored as the character of its number.
std::string encoded(const std::string &bytes) {
  std::string text;
  for (const unsigned char byte : bytes)
    if (byte < 0x80)
      text += static_cast<char>(byte);
    else
      text += {static_cast<char>(0xC0 | byte >> 6), static_cast<char>(0x80 | (byte & 0x3F))};
  return text;
}

std::string decoded(const std::string &text) {
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    const auto lead = static_cast<unsigned char>(text[at]);
    bytes += static_cast<char>(lead < 0x80 ? lead : lead << 6 | (text[++at] & 0x3F));
  }
  return bytes;
}

void recodeSources(Bundle &bundle, std::string (*recode)(const std::string &)) {
  for (auto &[file, text] : bundle.originals)
    text = recode(text);
  for (Kernel &kernel : bundle.kernels)
    for (KernelVariant &variant : kernel.variants)
      for (LineEdit &edit : variant.edits)
        edit.text = recode(edit.text);
}

bool overlap(const LineEdit &first, const LineEdit &second) {
  return first.file == second.file && first.begin < second.end && second.begin < first.end;
}

bool isWellFormed(const KernelVariant &variant, const std::map<std::string, size_t> &lineCounts) {
  return !variant.edits.empty() && !collide(variant, variant) &&
         std::ranges::all_of(variant.edits, [&](const LineEdit &edit) {
           return lineCounts.contains(edit.file) && edit.begin <= edit.end &&
                  edit.end <= lineCounts.at(edit.file);
         });
}

Bundle parse(const std::string &path) {
  try {
    const auto json = nlohmann::json::parse(readFile(path));
    if (json.at("format") != kFormat || json.at("version") != kVersion)
      throw UserError(path, " is not a bundle of version ", kVersion);
    return json;
  } catch (const nlohmann::json::exception &) {
    throw UserError(path, " is not a bundle of variants, or is damaged");
  }
}

} // namespace

std::string toText(const Bundle &bundle) {
  Bundle stored = bundle;
  recodeSources(stored, encoded);
  nlohmann::json json = stored;
  json["format"] = kFormat;
  json["version"] = kVersion;
  return json.dump(1, ' ', false, nlohmann::json::error_handler_t::replace) + "\n";
}

Bundle readBundle(const std::string &path) {
  Bundle bundle = parse(path);
  recodeSources(bundle, decoded);
  std::map<std::string, size_t> lineCounts;
  for (const auto &[file, text] : bundle.originals) {
    if (!isFile(file) && !text.empty())
      throw UserError(path, " rewrites ", file,
                      ", which is not there; run this from the folder that it was exported from, "
                      "or from a copy of it");
    if (readFileIfThere(file) != text)
      throw UserError(file, " has changed since ", path, " was exported");
    lineCounts[file] = splitLines(text).size();
  }
  for (const Kernel &kernel : bundle.kernels)
    for (const KernelVariant &variant : kernel.variants)
      if (!isWellFormed(variant, lineCounts))
        throw UserError(path, " is damaged: the edits of ", variant.name, " do not fit ",
                        kernel.name);
  return bundle;
}

std::vector<LineEdit> editsBetween(const std::string &file, std::string_view before,
                                   std::string_view after) {
  const std::vector<std::string_view> lines = splitLines(after);
  std::vector<LineEdit> edits;
  for (const LineChange &change : changedLines(before, after)) {
    LineEdit &edit = edits.emplace_back(LineEdit{file, change.oldBegin, change.oldEnd});
    for (size_t line = change.newBegin; line < change.newEnd; ++line)
      edit.text += lines[line];
  }
  return edits;
}

bool collide(const KernelVariant &first, const KernelVariant &second) {
  for (const LineEdit &edit : first.edits)
    for (const LineEdit &other : second.edits)
      if (overlap(edit, other) && edit != other)
        return true;
  return false;
}

FileContents combine(const Bundle &bundle, const Picks &picks) {
  Picks inOrder = picks;
  std::ranges::sort(inOrder);
  std::map<std::string, std::vector<LineEdit>> byFile;
  for (const Pick &pick : inOrder)
    for (const LineEdit &edit : bundle.kernels[pick.kernel].variants[pick.variant].edits)
      if (auto &edits = byFile[edit.file]; std::ranges::find(edits, edit) == edits.end())
        edits.push_back(edit);
  FileContents files;
  for (auto &[file, edits] : byFile) {
    std::ranges::stable_sort(edits, {},
                             [](const LineEdit &edit) { return std::pair(edit.begin, edit.end); });
    const std::vector<std::string_view> lines = splitLines(bundle.originals.at(file));
    std::string &text = files[file];
    size_t copied = 0;
    for (const LineEdit &edit : edits) {
      while (copied < edit.begin)
        text += lines[copied++];
      text += edit.text;
      copied = edit.end;
    }
    while (copied < lines.size())
      text += lines[copied++];
  }
  return files;
}

std::string bareName(std::string_view kernel) {
  const std::string_view name = kernel.substr(0, kernel.find('<'));
  return std::string(name.substr(name.rfind(':') + 1));
}

} // namespace cuperf::optimize
