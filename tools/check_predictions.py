#!/usr/bin/env python3
"""Set predicted times beside measured ones, and print the median and the worst error.

It reads the gallery.csv of tools/sweep_gallery.py, or benchmarks/h200.csv, which holds times of
benchmarks/benchmark_rewrites.py on an H200. It needs no GPU.
"""

import argparse
import csv
import json
import statistics
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parent.parent
Kernel = dict[str, Any]


class Pair(NamedTuple):
    name: str
    measured: float
    predicted: float

    def error(self) -> float:
        return max(self.measured / self.predicted, self.predicted / self.measured)


@cache
def kernels_of(*command: str) -> list[Kernel]:
    run = subprocess.run([*command, "--format=json"], check=True, stdout=subprocess.PIPE)
    kernels: list[Kernel] = json.loads(run.stdout)["kernels"]
    return kernels


def time_of(kernels: list[Kernel], name: str, field: str) -> float | None:
    """Of a template's instantiations, the one that is launched needs fewest assumptions."""
    forecasts = [
        kernel[field]
        for kernel in kernels
        if name in (kernel["instantiation"], kernel["instantiation"].split("<")[0])
        and (kernel.get(field) or {}).get("time_ms")
    ]
    if not forecasts:
        return None
    return float(min(forecasts, key=lambda forecast: len(forecast["assumptions"]))["time_ms"])


def predict_benchmark(program: str, row: dict[str, str]) -> float | None:
    command = (program, "plan", str(ROOT / "benchmarks" / row["source"]), "--gpu=H200")
    if not row["rewrite"]:
        return time_of(kernels_of(program, "analyze", *command[2:]), row["kernel"], "roofline")
    kernels = kernels_of(*command, "--allow=reorder", f"--only={row['rewrite']}")
    return time_of(kernels, row["kernel"], "rewritten")


def predict_rung(program: str, row: dict[str, str]) -> float | None:
    """The rung `rewritten` is `naive` after the default rewrites; tensor cores need `reorder`."""
    rewritten = row["rung"] == "rewritten"
    source = Path(row["source"])
    main = ROOT / "cuda-samples" / (source.stem if rewritten else source.parent) / "main.cu"
    options = (str(main), f"--gpu={row['gpu']}")
    # Every extent is the row's size, and a lone `n` counts the elements of a square.
    extents = max(
        (kernel["roofline"]["missing"] for kernel in kernels_of(program, "analyze", *options)),
        key=len,
    )
    size = int(row["size"]) ** (2 if len(extents) == 1 else 1)
    sizes = "--set=" + ",".join(f"{extent}={size}" for extent in extents)
    allowed = ["--allow=reorder"] if rewritten and row["ladder"] == "hgemm" else []
    kernels = kernels_of(program, "plan" if rewritten else "analyze", *options, *allowed, sizes)
    name = row["kernel"].replace("rewritten::", "naive::")
    return time_of(kernels, name, "rewritten" if rewritten else "roofline")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("csv", type=Path)
    parser.add_argument("--sizes", nargs="+", help="only these sizes of a sweep")
    parser.add_argument("--cuda-rewrite", default=str(ROOT / "build/bin/cuda-rewrite"))
    arguments = parser.parse_args()
    with arguments.csv.open(newline="") as file:
        rows = list(csv.DictReader(file))

    pairs: list[Pair] = []
    print("| Kernel | Measured, ms | Predicted, ms | Error |\n|---|--:|--:|--:|")
    for row in rows:
        if "rung" not in row:
            name = f"{row['kernel']} {row['rewrite'] or 'as written'}"
            predicted = predict_benchmark(arguments.cuda_rewrite, row)
        elif row["source"].endswith(".h") or row["size"] not in (arguments.sizes or [row["size"]]):
            continue  # The CPU's and the vendor's rungs have no kernel to model.
        else:
            name = f"{row['ladder']} {row['rung']} {row['size']}"
            predicted = predict_rung(arguments.cuda_rewrite, row)
        if predicted:
            pairs.append(Pair(name, float(row["ms"]), predicted))
        figures = f"{predicted} | {pairs[-1].error():.2f}×" if predicted else "unknown | "
        print(f"| {name} | {row['ms']} | {figures} |", flush=True)
    if not pairs:
        sys.exit("nothing was predicted")
    worst = max(pairs, key=Pair.error)
    print(
        f"\n{len(pairs)} times: median error {statistics.median(map(Pair.error, pairs)):.2f}×, "
        f"{sum(pair.error() <= 2 for pair in pairs)} within 2×, "
        f"worst {worst.error():.2f}× ({worst.name})"
    )


if __name__ == "__main__":
    main()
