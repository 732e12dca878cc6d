#include "Core/Files.h"
#include "Core/Process.h"
#include "Exec/Session.h"
#include "Testing.h"

using namespace cuperf;

namespace {

/// The second launch takes its size from the result of the first. A fill follows the last copy.
std::string programWith(const std::string &statement) {
  return concat("__global__ void count(int *n) { ", statement, R"( }
int main() {
  int *n, blocks = 1;
  cudaMalloc(&n, sizeof *n);
  cudaMemset(n, 0, sizeof *n);
  count<<<1, 5>>>(n);
  cudaMemcpy(&blocks, n, sizeof *n, cudaMemcpyDeviceToHost);
  count<<<blocks, 5>>>(n);
  cudaMemcpy(&blocks, n, sizeof *n, cudaMemcpyDeviceToHost);
  return cudaMemset(n, 0, sizeof *n);
})");
}

} // namespace

TEST_CASE("a dry run gets the original's results, and its replay judges the variant") {
  if (!findProgram("nvcc")) {
    WARN("skipped, as there is no nvcc");
    return;
  }
  const ScratchDirectory scratch;
  const auto builderOf = [&](const std::string &name, const std::string &statement) {
    return fileBuilder(scratch.write(name, programWith(statement)), {}, {&cpuBackend()});
  };
  const auto right = builderOf("right.cu", "atomicAdd(n, 1);");
  const auto wrong = builderOf("wrong.cu", "atomicAdd(n, 2);");
  const Program original = right->build({}), variant = wrong->build({});
  Session session(cpuBackend(), {});
  session.setBaseline(session.record(original.command));
  REQUIRE(session.checkBaseline().verdict == Verdict::Match);

  const Recording same = session.recordDry(original.command).value_or(Recording());
  const Recording other = session.recordDry(variant.command).value_or(Recording());
  REQUIRE((same.isDry && other.isDry));
  CHECK(session.repeatsBaseline(other));
  CHECK_FALSE(session.repeatsBaseline(session.record(variant.command)));
  CHECK(session.screen(same, false).verdict == Verdict::Match);
  CHECK(session.screen(other, false).verdict == Verdict::Mismatch);
}
