#include "Core/Output.h"

#include "Core/Digest.h"
#include "Core/Error.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sys/xattr.h>
#include <unistd.h>

namespace cuperf {
namespace {

constexpr const char *kMarkAttribute = "user.cuda-rewrite.output";

/// How a kind of output starts, less its white space, and a text that follows. These know a file
/// that has lost its mark in a copy or a checkout. A diff or plain text could be anyone's.
struct Signature {
  Output kind;
  std::string_view start, later;
};
constexpr Signature kSignatures[] = {
    {Output::Report, R"({"schema":1,"source":"predicted",)", R"("kernels":)"},
    {Output::Report, R"({"schema":1,"units":)", R"("refusals":)"},
    {Output::Report, R"({"schema":1,"command":)", R"("conclusion":)"},
    {Output::Report, R"({"schema":1,"speedup":)", R"("price_is_example":)"},
    {Output::Report, R"({"schema":1,"mock":)", R"("turns":)"},
    {Output::Report, R"({"schema":1,"items":[{"topic":)", R"("advice":)"},
    {Output::Report, R"({"$schema":)", R"("driver":{"name":"cuda-rewrite")"},
    {Output::Report, "<!doctypehtml>", "<title>CUDAperformancereport</title><style>"},
    {Output::Report, "#CUDAperformancereport", "|Kernel|"},
    {Output::Report, "#CUDAperformancereview", "|Kernel|"},
    {Output::Report, "#Optimising", "|Chosen|Level|Speedup|"},
    {Output::Fixes, "---MainSourceFile:''Diagnostics:", ""},
    {Output::Bundle, R"({"format":"cuda-rewritevariants",)", ""},
    {Output::Profile, R"({"schema":1,"format":"cuda-benchprofile",)", ""},
    {Output::JobScript, "#!/bin/sh#Oneshardofasearchbycuda-benchtune.", ""},
};

bool hasSignature(std::string text, Output kind) {
  std::erase_if(text, [](char c) { return c == ' ' || c == '\n' || c == '\r'; });
  return std::ranges::any_of(kSignatures, [&](const Signature &signature) {
    return signature.kind == kind && text.starts_with(signature.start) &&
           text.find(signature.later) != std::string::npos;
  });
}

std::string markOf(const std::string &text, Output kind) {
  return digestOf(concat(static_cast<int>(kind), text));
}

/// Where the mark is kept on a file system without extended attributes, such as NFS 3.
std::string markFileOf(const std::string &path) {
  const char *state = std::getenv("XDG_STATE_HOME");
  const char *home = std::getenv("HOME");
  return concat(state && *state ? state : concat(home ? home : "", "/.local/state"),
                "/cuda-rewrite/outputs/", digestOf(canonicalPath(path)));
}

void setMark(const std::string &path, const std::string &mark) {
  if (::setxattr(path.c_str(), kMarkAttribute, mark.data(), mark.size(), 0) == 0)
    return;
  std::error_code ignored;
  std::filesystem::create_directories(parentPath(markFileOf(path)), ignored);
  std::ofstream(markFileOf(path)) << mark;
}

std::optional<std::string> readMark(const std::string &path) {
  std::string mark(kDigestLength, ' ');
  if (::getxattr(path.c_str(), kMarkAttribute, mark.data(), mark.size()) > 0)
    return mark;
  return isFile(markFileOf(path)) ? std::optional(readFile(markFileOf(path))) : std::nullopt;
}

/// /dev/stdout is one even where the shell has sent it to a file.
bool isStream(const std::string &path) {
  std::error_code absent;
  const auto status = std::filesystem::status(path, absent);
  return is_character_file(status) || is_fifo(status) ||
         (is_regular_file(status) &&
          (isOneOf(path, {"/dev/stdout", "/dev/stderr"}) || path.starts_with("/dev/fd/") ||
           path.starts_with("/proc/self/fd/")));
}

} // namespace

void checkWritable(const std::string &path) {
  const std::string folder = parentPath(canonicalPath(path));
  if (std::error_code absent;
      std::filesystem::exists(path, absent) && (!isFile(path) || ::access(path.c_str(), W_OK) != 0))
    throw UserError("cannot write ", path, ": it is not a writable file");
  if (!isDirectory(folder))
    throw UserError("cannot write ", path, ": there is no such folder");
  if (::access(folder.c_str(), W_OK | X_OK) != 0)
    throw UserError("cannot write ", path, ": ", std::strerror(errno));
}

void checkOutput(const std::string &path, Output kind) {
  if (isStream(path))
    return;
  checkWritable(path);
  if (!isFile(path))
    return;
  if (isOneOf(lowerCase(extensionOf(canonicalPath(path))),
              {".cu", ".cuh", ".c", ".cc", ".cpp", ".cxx", ".h", ".hh", ".hpp", ".inl"}))
    throw UserError("writing ", path, " would replace a source");
  if (std::filesystem::file_size(path) <= kMaxFileBytes) {
    const std::string text = readFile(path);
    const auto mark = readMark(path);
    if (text.empty() || (mark ? *mark == markOf(text, kind) : hasSignature(text, kind)))
      return;
  }
  throw UserError("will not replace ", path,
                  ": it is not an earlier output of this kind, or has been edited; remove it, or "
                  "name another file");
}

void writeOutputs(const FileContents &files, Output kind) {
  FileContents regular;
  for (const auto &[path, text] : files) {
    checkOutput(path, kind);
    if (!isStream(path))
      regular[path] = text;
    else if (!(std::ofstream(path, std::ios::binary | std::ios::app) << text << std::flush))
      throw UserError("cannot write ", path, ": ", std::strerror(errno));
  }
  writeFilesAtomically(regular);
  for (const auto &[path, text] : regular)
    setMark(path, markOf(text, kind));
}

} // namespace cuperf
