"""Rewrite programs of random kernels, run them before and after, and fail on any difference.

Usage: fuzzed.py FIRST_SEED PROGRAMS KERNELS [FAMILY...]

The programs take turns at the levels and at the sets of rewrites. They run on the GPU if there is
one, and on the CPU backend otherwise. Every third is also built in another configuration. Prints
how often each rewrite's kernel ran, and as progress the same for each program. Some cases fail
their launchers' tests on purpose, but it is a failure if more than a few second kernels never run.
"""

import collections
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import copies
import grids
from running import HAS_GPU, build, run

STRUCTURAL = (
    "tile-shared,tile-stencil,stage-transpose,warp-per-row,split-reduction,stage-rows,"
    "aggregate-atomics,fold-launches,vectorize"
)
REFINEMENTS = "specialise,fast-division,tabulate,combine-atomics,split-edges"
MISPRINT = "does not parse|would mean something else|would be malformed"
MOST_UNUSED = 0.2
TURNS = [
    ("exact", [f"--only={STRUCTURAL},coarsen"]),
    ("reorder", [f"--only={STRUCTURAL},spread-loop,resize-block"]),
    ("exact", []),
    ("reorder", [f"--only={STRUCTURAL}"]),
    ("exact", [f"--only={STRUCTURAL},coarsen,{REFINEMENTS}"]),
    ("reorder", [f"--only=prefetch,reserve-slots,group-threads,{REFINEMENTS}"]),
    ("reorder", [f"--only=split-reduction,resize-block,{REFINEMENTS}"]),
    ("reorder", [f"--only=warp-per-thread,{REFINEMENTS}"]),
]


def random_parameters(seed):
    """One in three of the parameters that `explain` lists, each with one of its values."""
    rng = random.Random(seed)
    options = []
    for rewrite in [*STRUCTURAL.split(","), "coarsen", "resize-block", "prefetch"]:
        page = subprocess.check_output(["cuda-rewrite", "explain", rewrite], text=True)
        for name, values in re.findall(r"^\| `(\w+)` \| ([\d, ]+) \|", page, re.MULTILINE):
            if rng.random() < 1 / 3:
                options.append(f"--param={rewrite}.{name}={rng.choice(values.split(', '))}")
    return options


def capture(program):
    """The option that gives `specialise` the program's arguments."""
    folder = program.with_suffix(".capture")
    backend = "cuda" if HAS_GPU else "cpu"
    command = ["cuda-bench", "capture", f"--backend={backend}", "-o", folder, "--", program]
    subprocess.run(command, check=True, capture_output=True)
    return f"--capture={folder}"


def compare(original, after, *options):
    """The lines of output that differ, and all the runs."""
    expected, runs = run(original), copies.run_every_variant(after, *options)
    lines = {line for each in runs for line in each.stdout.splitlines()}
    return sorted(lines - set(expected.stdout.splitlines())), [expected, *runs]


def check(seed):
    level, options = TURNS[seed % len(TURNS)]
    options = options + ["--allow=reorder"] * (level == "reorder")
    options += random_parameters(seed) if seed % 8 >= 4 else []
    text = grids.program(seed, int(sys.argv[3]), level, sys.argv[4:] or grids.FAMILIES)
    folder = Path(tempfile.mkdtemp(prefix=f"fuzzed-{seed}-", dir="."))
    before, after = folder / "before.cu", folder / "after.cu"
    for source in (before, after):
        source.write_text(text)
    original = build(before).rename(folder.resolve() / "original.exe")
    if any("specialise" in option for option in options):
        options.append(capture(original))
    fix = ["cuda-rewrite", "--arch=sm_90", "--format=json", "--in-place", after, *options]
    report = json.loads(subprocess.run(fix, check=True, capture_output=True).stdout)
    tally = collections.Counter()
    problems = [
        f"{refusal['kernel']}: {refusal['reason']['message']}"
        for refusal in report["refusals"]
        if re.search(MISPRINT, refusal["reason"]["message"])
    ]
    copies.instrument(after)
    for flags in [grids.OTHER_CONFIGURATION] * (seed % 3 == 0) + [[]]:
        differences, runs = compare(build(before, *flags) if flags else original, after, *flags)
        # Which multiplications nvcc fuses with an addition is its own choice, for each text anew.
        if differences:
            tally["(compared without fusing)"] += len(differences)
            unfused = [*flags, "-fmad=false"]
            differences, runs = compare(build(before, *unfused), after, *unfused)
        problems += differences + [each.stderr[-2000:] for each in runs if each.returncode != 0]
    tally["(kernels)"] = len(runs[0].stdout.splitlines())
    copied, ran = copies.copied_kernels(after.read_text()), copies.kernels_that_ran(runs)
    for rewrite in report["rewrites"]:
        if rewrite["kernel"] in copied:
            tally[rewrite["rewrite"] if rewrite["kernel"] in ran else "(never ran)"] += 1
            tally["(second kernels)"] += 1
    for problem in problems:
        print(f"{after} {' '.join(options)}: {problem}", flush=True)
    tally["(wrong)"] = len(problems)
    print(json.dumps(tally), file=sys.stderr, flush=True)
    return tally


if __name__ == "__main__":
    first = int(sys.argv[1])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        total = sum(pool.map(check, range(first, first + int(sys.argv[2]))), collections.Counter())
    for name, count in sorted(total.items()):
        print(name, count)
    sys.exit(
        total["(wrong)"] != 0 or total["(never ran)"] > MOST_UNUSED * total["(second kernels)"]
    )
