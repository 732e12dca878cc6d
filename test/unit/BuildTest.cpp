#include "Core/Files.h"
#include "Core/Json.h"
#include "Core/Process.h"
#include "Core/PtxasReport.h"
#include "Frontend/CompileDatabase.h"
#include "Testing.h"

#include <regex>

using namespace cuperf;

namespace {

std::vector<CompileUnit> unitsOf(const Strings &commands, const std::string &file = "k.cu") {
  const ScratchDirectory scratch;
  Json entries = Json::array();
  for (const std::string &command : commands)
    entries.push_back({{"directory", "/project"}, {"file", file}, {"command", command}});
  return readCompileDatabase(scratch.write("compile_commands.json", toText(entries)));
}

std::string flagsOf(const std::string &command) {
  const CompileUnit unit = unitsOf({command}).at(0);
  return unit.error + join(unit.parserFlags, " ");
}

std::string targetsOf(const std::string &command) {
  const CompileUnit unit = unitsOf({command}).at(0);
  Strings names;
  for (const Arch arch : unit.architectures)
    names.push_back(arch.name());
  return join(names, " ");
}

} // namespace

TEST_CASE("each spelling of an option means the same") {
  for (const char *define :
       {"-DA=1", "-D A=1", "-D=A=1", "--define-macro A=1", "--define-macro=A=1", "-Xcompiler -DA=1",
        "-Xcompiler=-fPIC,-DA=1", "--compiler-options '-Wall -DA=1'",
        "-Xcompiler -D -Xcompiler A=1", "-Wp,-DA=1"})
    CHECK(flagsOf(concat("nvcc ", define, " -c k.cu")) == "-D A=1");
  for (const char *include : {"-isystem a", "-isystem=a", "--system-include a", "-isystema"})
    CHECK(flagsOf(concat("nvcc ", include)) == "-isystem a");
  for (const char *standard : {"-std=c++20", "-std c++20", "--std c++20", "--std=c++20"})
    CHECK(flagsOf(concat("nvcc ", standard)) == "-std=c++20");
  CHECK(flagsOf(R"(nvcc -Ia,b '-DL=1\,2' '-DS="x,y"')") == R"(-I a -I b -D L=1,2 -D S="x,y")");
}

TEST_CASE("the value of any option in nvcc --help is not read as an option") {
  const std::string help = runProcess({{"nvcc", "--help"}}).output;
  const std::regex valued(R"(^(--[-\w]+) [^ (-].*\((-[-\w]+)\))");
  for (const std::string &line : split(help + "\n--keep-dir <directory> (-keep-dir)", '\n'))
    if (std::smatch match;
        std::regex_search(line, match, valued) && match[2] != "-Xcompiler" && match[2] != "-Werror")
      for (const std::string &name : {match.str(1), match.str(2)}) {
        INFO(name);
        CHECK(flagsOf(concat("nvcc ", name, " -DVALUE")).find("-D VALUE") == std::string::npos);
      }
}

TEST_CASE("targets are the virtual architectures") {
  CHECK(targetsOf("nvcc -arch compute_80 -code sm_86") == "sm_80");
  CHECK(
      targetsOf(
          R"(nvcc -gencode=arch=compute_90a,code=\"sm_90a,compute_90a\" "--generate-code=arch=compute_75,code=[sm_75]")") ==
      "sm_75 sm_90a");
  CHECK(targetsOf("nvcc -arch=all-major") == "sm_75 sm_80 sm_90 sm_100 sm_110 sm_120");
  CHECK(targetsOf("nvcc -gencode arch=compute_20,code=sm_21 -gencode arch=compute_80,code=sm_80 "
                  "-gencode arch=compute_130f,code=sm_131") == "sm_80 sm_130f");
  CHECK(targetsOf("clang++-22 --offload-arch=sm_70,sm_89") == "sm_70 sm_89");
}

TEST_CASE("the compiler is found behind launchers and shell syntax") {
  for (const char *command :
       {"ccache /opt/bin/nvcc -DA", "cmake -E env X=1 sccache nvcc -DA",
        ": && nvcc -DA > log && touch -DB", "sh -c 'nvcc -DA'", "NVCC_APPEND_FLAGS=-DA nvcc # -DB"})
    CHECK(flagsOf(command) == "-D A");
  CHECK(unitsOf({"cd sub && nvcc -c k.cu"}).at(0).directory == "/project/sub");
}

TEST_CASE("the language follows -x and the file's extension") {
  using Dialect = CompileUnit::Dialect;
  CHECK(unitsOf({"nvcc -x cu -c k.cpp"}, "k.cpp").at(0).dialect == Dialect::Nvcc);
  CHECK(unitsOf({"nvcc -c k.cpp"}, "k.cpp").at(0).dialect == Dialect::HostOnly);
  CHECK(unitsOf({"clang++ -x cuda -c k.cpp"}, "k.cpp").at(0).dialect == Dialect::Clang);
  for (const char *command : {"HIP_PLATFORM=nvidia ccache hipcc -c k.cpp", "nvcc-12 -x cu -c k.cpp",
                              "nvc++ -cuda -c k.cpp", "nvcc --options-file missing.rsp -c k.cpp"})
    CHECK(unitsOf({command}, "k.cpp").at(0).dialect == Dialect::Nvcc);
  CHECK(unitsOf({"hipcc --offload-arch=gfx90a -c k.cpp"}, "k.cpp").at(0).dialect ==
        Dialect::HostOnly);
  CHECK(unitsOf({"g++ -c k.cpp"}, "k.cpp").at(0).dialect == Dialect::HostOnly);
}

TEST_CASE("repeated entries, and the steps that nvcc runs, are dropped") {
  CHECK(unitsOf({"nvcc -c k.cu -o a.o", "nvcc -c k.cu -o b.o", "gcc -E -x c++ -D__CUDACC__ k.cu",
                 "nvcc -DOTHER -c k.cu"})
            .size() == 2);
}

TEST_CASE("ptxas' report gives registers, spills and shared memory") {
  const auto kernels =
      parsePtxasReport(R"(ptxas info    : Compiling entry function '_Z4fillPf' for 'sm_90'
ptxas info    : Function properties for _Z4fillPf
    40 bytes stack frame, 36 bytes spill stores, 44 bytes spill loads
ptxas info    : Used 32 registers, used 1 barriers, 4096 bytes smem
ptxas info    : Function properties for _Z6helperv
    8 bytes stack frame, 8 bytes spill stores, 8 bytes spill loads
)");
  const Resources &fill = kernels.at("fill(float*)");
  CHECK(std::tuple(fill.registers, fill.spillBytes, fill.sharedBytes) == std::tuple(32, 36, 4096));
  CHECK(kernels.at("helper()").spillBytes == 8);
}
