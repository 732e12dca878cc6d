#include "Core/Diff.h"
#include "Core/Error.h"
#include "Core/Files.h"
#include "Core/LineEnds.h"
#include "Core/NvccWords.h"
#include "Core/Parallel.h"
#include "Core/Patch.h"
#include "Core/Process.h"
#include "Core/ShellWords.h"
#include "Core/TextEdit.h"
#include "Testing.h"

#include <filesystem>

using namespace cuperf;

namespace {

std::string randomText(Dice &dice) {
  const char *pieces[] = {"a\n", "b\n", "c\r\n", "\n", "-- d\n", "\\ e\n", "@@ f\n", "g"};
  std::string text;
  for (int64_t lines = dice.between(0, 25); lines > 0; --lines)
    text += pieces[dice.between(0, 7)];
  return text;
}

} // namespace

TEST_CASE("a diff turns the old text into the new") {
  Dice dice;
  for (int round = 0; round < 2000; ++round) {
    const std::string before = randomText(dice);
    const std::string after = round % 2
                                  ? randomText(dice)
                                  : before.substr(0, before.size() / 2) + randomText(dice) + before;
    const std::vector<FilePatch> patches = parsePatch(unifiedDiff("a \"b\".cu", before, after));
    REQUIRE(patches.size() == (before == after ? 0 : 1));
    for (const FilePatch &patch : patches) {
      REQUIRE(patch.path == "a \"b\".cu");
      REQUIRE(patch.applyTo(before) == after);
    }
  }
}

TEST_CASE("a diff touches only the lines that differ") {
  CHECK(unifiedDiff("f", "1\n2\n3\n4\n5\n6\n", "1\n2\n3\n4\nfive\n6\n") ==
        "--- a/f\n+++ b/f\n@@ -2,5 +2,5 @@\n 2\n 3\n 4\n-5\n+five\n 6\n");
}

TEST_CASE("each of 500 copied functions is one block after its original") {
  constexpr size_t kFunctions = 500;
  std::string body;
  for (int line = 0; line < 500; ++line)
    body += concat("  v += ", line, ";\n");
  std::string before, after;
  for (size_t index = 0; index < kFunctions; ++index) {
    const std::string original = concat("void f", index, "() {\n", body, "}\n");
    before += concat(original, "void run", index, "() {\n  slow();\n}\n");
    after += concat(original, "void copy", index, "() {\n", body, "}\nvoid run", index,
                    "() {\n  fast();\n}\n");
  }
  const std::vector<LineChange> changes = changedLines(before, after);
  REQUIRE(changes.size() == 2 * kFunctions);
  for (size_t index = 0; index < kFunctions; ++index) {
    const LineChange &copy = changes[2 * index];
    REQUIRE(std::tuple(copy.oldBegin, copy.oldEnd, copy.newEnd - copy.newBegin) ==
            std::tuple(505 * index + 502, 505 * index + 502, 502));
  }
}

TEST_CASE("a diff of long texts that have little in common still applies") {
  Dice dice;
  std::string before, after;
  for (int line = 0; line < 9000; ++line)
    (line % 3 ? after : before) += concat(dice.between(0, 99), "\n");
  CHECK(parsePatch(unifiedDiff("f", before, after)).at(0).applyTo(before) == after);
  CHECK(parsePatch(unifiedDiff("f", after, before)).at(0).applyTo(after) == before);
}

TEST_CASE("an edit leaves the other lines' ends as they were") {
  const std::string_view original = "a\rb\r\nc\rd\n\n";
  CHECK(withLineFeeds(original) == "a\nb\r\nc\nd\n\n");
  CHECK(withLineEndsOf(original, "a\nnew\nb\r\nc\nd\n\n") == "a\rnew\rb\r\nc\rd\n\n");
  CHECK(withLineFeeds(withLineEndsOf(original, "a\nb\r\nc\n\n")) == "a\nb\r\nc\r\n\n");
}

TEST_CASE("lines of the new text map back to the old") {
  const auto changes = changedLines("a\nb\nc\n", "new\na\nB\nB2\nc\n");
  CHECK(originalLine(changes, 2) == 1);
  CHECK(originalLine(changes, 4) == 2);
  CHECK(originalLine(changes, 5) == 3);
}

TEST_CASE("a patch may have moved, but must match") {
  const FilePatch patch = parsePatch(unifiedDiff("f", "a\nb\n", "a\nc\n")).at(0);
  CHECK(patch.applyTo("x\na\nb\n") == "x\na\nc\n");
  CHECK(errorOf([&] { patch.applyTo("a\nz\n"); }) == "the patch does not apply to f at line 1");
  CHECK(errorOf([] { parsePatch("--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n"); }) ==
        "the patch ends in the middle of a hunk");
}

TEST_CASE("insertions at one offset keep their order, ahead of a replacement") {
  CHECK(applyEdits("f", "abc",
                   {{"f", 1, 1, "B"}, {"f", 1, 0, "1"}, {"g", 0, 3, ""}, {"f", 1, 0, "2"}}) ==
        "a12Bc");
  CHECK_THROWS(applyEdits("f", "abc", {{"f", 0, 2, ""}, {"f", 1, 1, ""}}));
}

TEST_CASE("files are written all or none") {
  const ScratchDirectory scratch;
  const std::string first = scratch.write("a", "old");
  CHECK_THROWS(writeFilesAtomically({{first, "new"}, {scratch.path() + "/missing/b", "new"}}));
  CHECK(readFile(first) == "old");
  CHECK(std::distance(std::filesystem::directory_iterator(scratch.path()), {}) == 1);
}

TEST_CASE("shell lines are split without running anything") {
  using Commands = std::vector<Strings>;
  CHECK(splitShellCommands(R"(cd "a b" && X=1 nvcc '-DS="x y"' a\ b.cu 2>&1 >log; :)") ==
        Commands{{"cd", "a b"}, {"X=1", "nvcc", "-DS=\"x y\"", "a b.cu"}, {":"}});
  CHECK(splitShellCommands("(nvcc -DF(x)=x $(touch gone) `touch gone` \"\")") ==
        Commands{{"nvcc", "-DF(x)=x", ""}});
  CHECK(errorOf([] { splitShellCommands("nvcc \"open"); }) == "unclosed \" in a command");
}

TEST_CASE("a process gets its arguments as they are") {
  CHECK(runProcess({{"echo", "$HOME; *"}}).output == "$HOME; *\n");
  CHECK(runProcess({{"sh", "-c", "exit 3"}}).describeEnd() == "exited with status 3");
  CHECK(runProcess({{"/no/such/program"}}).end == ProcessResult::End::NotStarted);
}

TEST_CASE("parallel work finishes before its exception is thrown") {
  std::vector<int> done(50);
  CHECK_THROWS(parallelFor(done.size(), 4, [&](size_t index) {
    done[index] = 1;
    if (index == 3)
      throw std::runtime_error("");
  }));
  CHECK(done == std::vector<int>(50, 1));
}

TEST_CASE("printable text keeps UTF-8 and loses control characters") {
  CHECK(printable("größe\t\033[2J\xF6\xC2\x9B") == "größe\t?[2J???");
}

TEST_CASE("nvcc is given ordinary flags, and none that its shell would act on") {
  const ScratchDirectory folder;
  folder.write("a (1); b.cu", "");
  folder.write("good.rsp", "-DA=1 -I\"a b\"");
  folder.write("bad.rsp", "-DA=`id`");
  std::filesystem::create_symlink(folder.write("$x/k.cu", ""), folder.path() + "/link.cu");
  for (const Strings &words : std::vector<Strings>{
           {"-DF(x\\,y)=x<y", "-D", "S=\"a; b\"", "-DT=\\\"t\\\"", "-I", "a (b)", "-O3",
            "a (1); b.cu"},
           {"-gencode", "arch=compute_80,code=[sm_80,compute_80]", "-Xcompiler=\"-fPIC -O2\""},
           {"-Xlinker", "-rpath,$ORIGIN/lib", "--options-file", "good.rsp"}})
    CHECK_NOTHROW(requireSafeForNvcc(words, folder.path()));
  for (const Strings &words : std::vector<Strings>{{"-DA=$(id)"},
                                                   {"-D", "A=\\\\\";id;\\\\\""},
                                                   {"-U`id`"},
                                                   {"-lm;id"},
                                                   {"-Xptxas", "-v|id"},
                                                   {"-Xcompiler", "-DA;id"},
                                                   {"-Xcompiler", "a (1); b.cu"},
                                                   {"-Xcompiler", "-I", "-lm;id"},
                                                   {"-Xcompiler=\"", "-DA=;id"},
                                                   {"-O2\nid"},
                                                   {"-optf=bad.rsp"},
                                                   {"link.cu"}}) {
    INFO(join(words, " "));
    CHECK_THROWS_AS(requireSafeForNvcc(words, folder.path()), UserError);
  }
}
