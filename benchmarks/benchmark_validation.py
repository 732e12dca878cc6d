#!/usr/bin/env python3
"""Measure how far cuda-bench's verdicts can be trusted.

mutants: generates wrong versions of six small kernels, and counts those that are called a match.
timing:  compares a kernel with itself, and with one that does 3% more work. Needs a GPU.
"""

import argparse
import json
import re
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

# Each kernel reads `in` and writes n elements of `out`. {{ }} marks an index.
KERNELS = {
    "saxpy": """
        int i = blockIdx.x * 128 + threadIdx.x;
        if (i < n) out[{{i}}] = 0.75f * in[{{i}}] + in[{{n + i}}];""",
    "stencil": """
        __shared__ float tile[132];
        int t = threadIdx.x, i = blockIdx.x * 128 + t;
        tile[t] = in[{{i}}];
        if (t < 4) tile[128 + t] = in[{{i + 128}}];
        __syncthreads();
        if (i < n) out[{{i}}] = tile[{{t}}] + 2 * tile[{{t + 1}}] + tile[{{t + 2}}];""",
    "transpose": """
        __shared__ float tile[17][9];
        int t = threadIdx.x, i = blockIdx.x * 128 + t;
        tile[t / 8][t % 8] = in[{{i}}];
        __syncthreads();
        if (i < n) out[{{i}}] = tile[{{t % 16}}][{{t / 16}}];""",
    "matvec": """
        int i = blockIdx.x * 128 + threadIdx.x;
        float sum = 0;
        for (int k = 0; k < 24; ++k) sum += in[{{k * n + i}}] * in[{{k}}];
        if (i < n) out[{{i}}] = sum;""",
    "reduce": """
        __shared__ float part[132];
        int t = threadIdx.x, i = blockIdx.x * 128 + t;
        part[t] = in[{{i}}];
        __syncthreads();
        for (int s = 64; s > 0; s /= 2) {
          if (t < s) part[t] += part[{{t + s}}];
          __syncthreads();
        }
        if (i < n) out[{{i}}] = in[{{i}}] - part[{{0}}];""",
    "scan": """
        __shared__ float part[132];
        int t = threadIdx.x, i = blockIdx.x * 128 + t;
        part[t] = in[{{i}}];
        for (int s = 1; s < 128; s *= 2) {
          __syncthreads();
          float left = t >= s ? part[{{t - s}}] : 0;
          __syncthreads();
          part[t] += left;
        }
        if (i < n) out[{{i}}] = part[t];""",
}
LAUNCH = "KERNEL<<<(n + 127) / 128, 128>>>(in, out, n);"
# The input is constant, as weak as a test's can be.
PROGRAM = """
#include <cstdlib>
#include <unistd.h>
#include <vector>
%s
int main(int, char **argv) {
  const int n = 1000;
  std::vector<float> host(26 * n, 1.0f);
  float *in, *out;
  cudaStream_t side;
  cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
  cudaMalloc(&in, host.size() * sizeof(float));
  cudaMalloc(&out, n * sizeof(float));
  cudaMemcpy(in, host.data(), host.size() * sizeof(float), cudaMemcpyHostToDevice);
  switch (std::atoi(argv[1])) {
%s
  }
  usleep(5000);
  return cudaMemcpy(host.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost) != cudaSuccess;
}
"""
TIMED = """
#include <cstdlib>
#include <vector>
__global__ void work(const float *in, float *out, int rounds, int extra) {
  int i = blockIdx.x * 256 + threadIdx.x;
  float x = in[i], kept = 0;
  for (int round = 1; round <= rounds + extra; ++round) {
    x = x * 0.999f + 0.5f;
    kept = round == rounds ? x : kept;
  }
  out[i] = x == -1e30f ? x : kept;
}
int main(int, char **argv) {
  const int n = 1 << 20, rounds = std::atoi(argv[1]);
  std::vector<float> host(n, 1.0f);
  float *in, *out;
  cudaMalloc(&in, 4 * n);
  cudaMalloc(&out, 4 * n);
  cudaMemcpy(in, host.data(), 4 * n, cudaMemcpyHostToDevice);
  work<<<n / 256, 256>>>(in, out, rounds, rounds * std::atoi(argv[2]) / 100);
  return cudaMemcpy(host.data(), out, 4 * n, cudaMemcpyDeviceToHost) != cudaSuccess;
}
"""


class Version(NamedTuple):
    kernel: str
    mutation: str
    body: str
    launch: str = LAUNCH


def versions_of(kernel: str, body: str) -> Iterator[Version]:
    """The kernel itself, a harmless copy, and then its mutants."""
    yield Version(kernel, "original", body)
    yield Version(kernel, "harmless", body, LAUNCH.replace("127", "255"))
    for index in re.finditer(r"\{\{(.*?)\}\}", body):
        for change in ("+ 1", "- 1"):
            mutated = f"{body[: index.start()]}({index[1]}) {change}{body[index.end() :]}"
            yield Version(kernel, "index off by one", mutated)
    for barrier in re.finditer(r"__syncthreads\(\);", body):
        yield Version(kernel, "dropped barrier", body[: barrier.start()] + body[barrier.end() :])
    yield Version(kernel, "skipped tail", body.replace("i < n)", "i < n - 1)"))
    yield Version(kernel, "skipped tail", body, LAUNCH.replace(" + 127", ""))
    for target in ("out[n]", "out[-1]", "out[n + 200]", "in[-2]", "in[26 * n - 1]"):
        yield Version(kernel, "stray write", f"{body} if (i == 7) {target} = 0;")
    yield Version(kernel, "side stream", body, LAUNCH.replace(">>>", ", 0, side>>>"))


def build(text: str, folder: Path, backend: str) -> str:
    (folder / "program.cu").write_text(text)
    # The search for races reads PTX, which -arch=native would leave out.
    flags = ["-arch=compute_75"] if backend == "cuda" else ["-arch=compute_90", "--cudart=shared"]
    subprocess.run(["nvcc", "-O3", *flags, "program.cu", "-o", "program"], cwd=folder, check=True)
    return str(folder / "program")


def bench(backend: str, command: str, *arguments: str) -> dict[str, Any]:
    words = ["cuda-bench", command, "--backend", backend, "--format", "json", *arguments]
    run = subprocess.run(words, capture_output=True, text=True, check=False)
    if not run.stdout:
        sys.exit(run.stderr)
    report: dict[str, Any] = json.loads(run.stdout)
    return report


def mutants(options: argparse.Namespace, folder: Path) -> bool:
    versions = [v for kernel, body in KERNELS.items() for v in versions_of(kernel, body)]
    kernels = "".join(
        f"__global__ void k{number}(float *in, float *out, int n) {{"
        f"{re.sub(r'[{][{]|[}][}]', '', version.body)}\n}}\n"
        for number, version in enumerate(versions)
    )
    cases = "".join(
        f"  case {number}: {version.launch.replace('KERNEL', f'k{number}')} break;\n"
        for number, version in enumerate(versions)
    )
    program = build(PROGRAM % (kernels, cases), folder, options.backend)
    originals = {v.kernel: n for n, v in enumerate(versions) if v.mutation == "original"}

    def capture(number: int) -> str:
        bench(options.backend, "capture", "-o", f"{folder}/{number}", "--", program, str(number))
        return f"{folder}/{number}"

    def judge(number: int) -> dict[str, Any]:
        sides = ["--baseline", baselines[versions[number].kernel], "--candidate", capture(number)]
        return bench(options.backend, "validate", "--level", options.level, *sides)

    kinds = {options.only} if options.only else {v.mutation for v in versions} - {"original"}
    chosen = [n for n, v in enumerate(versions) if v.mutation in kinds][:: options.every]
    with ThreadPoolExecutor(options.jobs) as pool:
        baselines = dict(zip(originals, pool.map(capture, originals.values()), strict=True))
        reports = list(pool.map(judge, chosen))
    tally: dict[str, Counter[str]] = {}
    wrong = 0
    for number, report in zip(chosen, reports, strict=True):
        version = versions[number]
        tally.setdefault(version.mutation, Counter())[report["verdict"]] += 1
        expected = ["match"] if version.mutation == "harmless" else ["mismatch", "failed"]
        if report["verdict"] not in expected:
            wrong += 1
            print(f"{report['verdict']} ({report['reason']}): {version}")
    for mutation, verdicts in tally.items():
        print(f"{mutation}: {', '.join(f'{n} {verdict}' for verdict, n in verdicts.items())}")
    print(f"{wrong} wrong verdicts of {len(chosen)}")
    return wrong == 0


def timing(options: argparse.Namespace, folder: Path) -> bool:
    program = build(TIMED, folder, "cuda")
    sizes = (100, 400, 2000, 10000)
    for rounds in sizes:
        for extra in (0, 3):
            run = [program, str(rounds), str(extra)]
            bench("cuda", "capture", "-o", f"{folder}/{rounds}-{extra}", "--", *run)

    def compare(rounds: int, extra: int) -> dict[str, Any]:
        sides = ["--baseline", f"{folder}/{rounds}-0", "--candidate", f"{folder}/{rounds}-{extra}"]
        return bench("cuda", "compare", "--no-random", "--no-race-search", *sides)

    claims = detected = 0
    for rounds in sizes:
        same = [compare(rounds, 0) for _ in range(options.repeats // len(sizes))]
        slower = compare(rounds, 3)
        claims += sum(report["times_differ"] for report in same)
        detected += slower["times_differ"] and slower["speedup"] < 1
        speedups = [report["speedup"] for report in same]
        print(
            f"{statistics.median(r['baseline']['median_ms'] for r in same):.4f} ms:"
            f" against itself {min(speedups):.4f} to {max(speedups):.4f};"
            f" with 3% more work {slower['speedup']:.4f} {slower['interval']}"
        )
    print(f"{claims} of {options.repeats} comparisons with itself claim a difference")
    print(f"{detected} of {len(sizes)} with 3% more work are found slower, on {slower['gpu']}")
    return 20 * claims <= options.repeats and detected > 0


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("what", choices=["mutants", "timing"])
    parser.add_argument("--backend", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--level", choices=["exact", "reorder"], default="exact")
    parser.add_argument("--every", type=int, default=1, help="try only every Nth mutant")
    parser.add_argument("--only", help="try only one kind, such as 'dropped barrier'")
    parser.add_argument("--repeats", type=int, default=40)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        passed = (mutants if options.what == "mutants" else timing)(options, Path(folder))
    sys.exit(not passed)


if __name__ == "__main__":
    main()
