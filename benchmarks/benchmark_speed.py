#!/usr/bin/env python3
"""Time first, edited and unchanged runs, in turn with clang-tidy on one trivial check."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from benchmark_scaling import KERNEL

THRUST_HEADERS = ["thrust/device_vector.h", "thrust/reduce.h", "thrust/sort.h"]
THRUST_CODE = """
float total(int n) {
  thrust::device_vector<float> values(n);
  thrust::sort(values.begin(), values.end());
  return thrust::reduce(values.begin(), values.end());
}
"""
FILES = {
    "runtime API": (["cstdio"], ""),
    "cooperative groups": (["iostream", "vector", "cooperative_groups.h", "cuda_fp16.h"], ""),
    "Thrust": (THRUST_HEADERS, THRUST_CODE),
}


@dataclass
class Cost:
    wall: float
    cpu: float
    mebibytes: float


def measure(command: list[str], cache: Path) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(
        command,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env={**os.environ, "CUDA_REWRITE_CACHE": str(cache)},
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"failed: {' '.join(command)}")
    cpu = usage.ru_utime + usage.ru_stime
    return Cost(time.perf_counter() - start, cpu, usage.ru_maxrss / 1024)


def peer_command(files: list[Path]) -> list[str]:
    nvcc = shutil.which("nvcc")
    if not nvcc:
        raise SystemExit("needs nvcc")
    toolkit = Path(nvcc).resolve().parent.parent
    flags = f"--cuda-path={toolkit} -nocudalib -Xclang -target-sdk-version=12.9 -w -isystem"
    trivial = "--checks=-*,misc-unused-using-decls"
    return [
        "clang-tidy-22",
        trivial,
        *map(str, files),
        "--",
        *flags.split(),
        f"{toolkit}/include/cccl",
    ]


def write_project(folder: Path, count: int, headers: list[str], code: str) -> list[Path]:
    files = [folder / f"unit{n}.cu" for n in range(count)]
    includes = "".join(f"#include <{header}>\n" for header in headers)
    for n, file in enumerate(files):
        file.write_text(includes + "".join(KERNEL.format(n=3 * n + k) for k in range(3)) + code)
    commands = [
        {"directory": str(folder), "file": file.name, "command": f"nvcc -arch=sm_90 -c {file.name}"}
        for file in files
    ]
    (folder / "compile_commands.json").write_text(json.dumps(commands))
    return files


def print_row(name: str, ours: list[Cost], peers: list[Cost]) -> None:
    def median(costs: list[Cost], field: str) -> float:
        return statistics.median(float(getattr(cost, field)) for cost in costs)

    cells = [name]
    for field in ("wall", "cpu"):
        own, peer = median(ours, field), median(peers, field)
        cells += [f"{own:.2f} s", f"{peer:.2f} s", f"{own / peer:.3f}"]
    print("|", " | ".join([*cells, f"{median(ours, 'mebibytes'):.0f} MiB"]), "|", flush=True)


def time_file(name: str, tool: list[str], runs: int) -> None:
    peers, firsts, edits = [], [], []
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            [file] = write_project(folder, 1, *FILES[name])
            ours = [*tool, "-p", scratch, str(file)]
            peers.append(measure(peer_command([file]), folder))
            firsts.append(measure(ours, folder))
            file.write_text(file.read_text().replace("[16][16 +", "[16][18 +", 1))
            edits.append(measure(ours, folder))
    print_row(f"{name}: first run", firsts, peers)
    print_row(f"{name}: after an edit", edits, peers)


def time_project(units: int, tool: list[str], runs: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        files = write_project(folder, units, *FILES["runtime API"])
        ours = [*tool, "-p", scratch, *map(str, files)]
        first = measure(ours, folder)
        peer = measure(peer_command(files), folder)
        print_row(f"{units} units: first run", [first], [peer])
        print_row(f"{units} units: unchanged", [measure(ours, folder) for _ in range(runs)], [peer])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", default="build/bin/cuda-rewrite analyze -j1")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--units", type=int, nargs="*", default=[100])
    args = parser.parse_args()
    print("| Run | Wall | Peer | Ratio | CPU | Peer | Ratio | Memory |\n|---|" + "--:|" * 7)
    for name in FILES:
        time_file(name, args.tool.split(), args.runs)
    for units in args.units:
        time_project(units, args.tool.split(), args.runs)


if __name__ == "__main__":
    main()
