#!/usr/bin/env python3
"""Time `cuda-rewrite analyze` on ever larger files, beside clang-tidy with one trivial check."""

import argparse
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

KERNEL = """\
__device__ inline int offset{n}(int row, int column, int pitch) {{
  return row * pitch + column + {n} % 7;
}}

__global__ void kernel{n}(const float *in, float *out, int rows, int columns) {{
  __shared__ float tile[16][16 + {n} % 2];
  const int row = blockIdx.y * blockDim.y + threadIdx.y;
  const int column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows || column >= columns)
    return;
  float sum = 0;
  for (int k = 0; k < columns; ++k)
    sum += in[offset{n}(column, k, columns)];
  tile[threadIdx.y][threadIdx.x] = sum;
  __syncthreads();
  out[offset{n}(row, column, columns)] =
      tile[threadIdx.x][threadIdx.y];
}}

void launch{n}(const float *in, float *out, int rows, int columns) {{
  const dim3 block(16, 16);
  const dim3 grid((columns + 15) / 16, (rows + 15) / 16);
  kernel{n}<<<grid, block>>>(in, out, rows, columns);
}}

"""


def measure(command: list[str]) -> str:
    """Wall time and peak memory, as two cells of a Markdown table."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(command)}")
    return f"{time.perf_counter() - start:.1f} s | {usage.ru_maxrss // 1024} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="build/bin/cuda-rewrite")
    parser.add_argument("--kernels", nargs="+", type=int, default=[250, 500, 1000, 2000])
    args = parser.parse_args()
    toolkit = Path(shutil.which("nvcc") or parser.error("needs nvcc")).resolve().parent.parent
    clang = [f"--cuda-path={toolkit}", "-nocudalib", "-Xclang", "-target-sdk-version=12.9", "-w"]

    print("| Kernels | Lines | cuda-rewrite | Memory | clang-tidy | Memory |")
    print("|--:|--:|--:|--:|--:|--:|")
    for count in args.kernels:
        with tempfile.NamedTemporaryFile("w", suffix=".cu") as source:
            text = "".join(KERNEL.format(n=n) for n in range(count))
            source.write(text)
            source.flush()
            ours = measure([args.tool, "analyze", "--format=json", "--arch=sm_90", source.name])
            trivial = "--checks=-*,misc-unused-using-decls"
            peer = measure(["clang-tidy-22", trivial, source.name, "--", *clang])
        print(f"| {count} | {len(text.splitlines())} | {ours} | {peer} |", flush=True)


if __name__ == "__main__":
    main()
