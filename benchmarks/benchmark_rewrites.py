#!/usr/bin/env python3
"""Time the kernels of benchmarks/ before and after cuda-rewrite, beside cuBLAS, CUB and memcpy.

`prepare` needs cuda-rewrite and `measure` needs a GPU, so they may run on different machines.
"""

import argparse
import math
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# A float sum of millions of terms, one atomic at a time, is no more accurate than this.
TOLERANCE = 1e-3


class Result(NamedTuple):
    ms: float
    bits: str
    total: float


def prepare(folder: Path, program: str, options: list[str]) -> None:
    """Write NAME.cu, and NAME.HOW.cu for each way to ask that gives another rewrite."""
    shutil.copytree(ROOT / "benchmarks", folder, dirs_exist_ok=True)
    for source in sorted((ROOT / "benchmarks").glob("*.cu")):
        seen = {source.read_text()}
        for level, allowed in [
            ("reorder", ["--allow=reorder"]),
            ("exact", []),
            ("only", ["--allow=reorder,approximate,assume", f"--only={source.stem}"]),
        ]:
            if source.stem == "peers":
                continue
            copy = Path(shutil.copy(source, folder / f"{source.stem}.{level}.cu"))
            command = [program, "--arch=sm_90", "--in-place", *allowed, *options, str(copy)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            if copy.read_text() in seen:
                copy.unlink()
            else:
                seen.add(copy.read_text())
    shutil.copy(folder / "tensor-cores.only.cu", folder / "tensor-cores.wgmma.cu")


def build(source: Path) -> Path:
    program = source.with_suffix(".exe")
    libraries = ["-lcublas"] if source.stem == "peers" else []
    target = "sm_90a" if source.stem.endswith(".wgmma") else "native"
    command = ["nvcc", "-O3", f"-arch={target}", str(source), "-o", str(program), *libraries]
    subprocess.run(command, check=True)
    return program


def results_of(program: Path) -> dict[str, Result]:
    output = subprocess.run([program], check=True, stdout=subprocess.PIPE, text=True).stdout
    rows = [line.split("\t") for line in output.splitlines()]
    return {name: Result(float(ms), bits, float(total)) for name, ms, bits, total in rows}


def verdict(before: Result, after: Result) -> str:
    if before.bits == after.bits:
        return "same bits"
    return "close" if math.isclose(before.total, after.total, rel_tol=TOLERANCE) else "WRONG"


def measure(folder: Path) -> bool:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    has_wgmma = subprocess.check_output(query, text=True).startswith("9.0")
    sources = [
        each for each in sorted(folder.glob("*.cu")) if has_wgmma or "wgmma" not in each.stem
    ]
    with ThreadPoolExecutor() as pool:
        programs = list(pool.map(build, sources))
    results = {program.stem: results_of(program) for program in programs}
    peers = {
        name.split("|")[0]: f"{name.split('|')[1]} {result.ms:.3f}"
        for name, result in results.get("peers", {}).items()
    }
    subprocess.run(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], check=True)
    print("| File | Kernel | Naive, ms | Rewritten, ms | Speedup | Peer, ms | Result |")
    print("|---|---|---|---|---|---|---|")
    right = True
    for variant, rows in results.items():
        for name, after in rows.items() if "." in variant else []:
            before = results[variant.split(".")[0]][name]
            right &= verdict(before, after) != "WRONG"
            print(
                f"| {variant} | {name} | {before.ms:.3f} | {after.ms:.3f} "
                f"| {before.ms / after.ms:.2f}× | {peers.get(name, '')} "
                f"| {verdict(before, after)} |",
                flush=True,
            )
    return right


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["prepare", "measure"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--cuda-rewrite", default=str(ROOT / "build/bin/cuda-rewrite"))
    arguments, options = parser.parse_known_args()
    if arguments.step == "prepare":
        prepare(arguments.folder, arguments.cuda_rewrite, options)
    elif not measure(arguments.folder.resolve()):
        sys.exit("a rewritten kernel gave another result")


if __name__ == "__main__":
    main()
