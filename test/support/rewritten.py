"""Rewrite a copy of a file, and print the result and then the refusals in source order.

Fails unless git applies the diff, nvcc compiles the result, and a second run finds nothing.
A file with `main` is also run before and after, and must print the same, with every variant of its
second kernels. Each `--build=FLAGS` is a further configuration, which the rewrite did not see.
"""

import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import copies
from running import build_and_run

builds = [word.removeprefix("--build=") for word in sys.argv if word.startswith("--build=")]
arguments = [word for word in sys.argv[2:] if not word.startswith("--build=")]
ran = []

with tempfile.TemporaryDirectory() as scratch:
    source = Path(shutil.copy(sys.argv[1], scratch))
    original = Path(shutil.copy(source, Path(scratch) / "original.cu"))

    def run(*command, **options):
        return subprocess.run(command, cwd=scratch, check=True, stdout=subprocess.PIPE, **options)

    fix = ["cuda-rewrite", "--arch=sm_90", "--format=json", source.name, *arguments]
    report = json.loads(run(*fix).stdout)
    if report["diff"]:
        run("git", "apply", input=report["diff"].encode())
        assert json.loads(run(*fix).stdout)["diff"] == "", "a second run found more"
    result = source.read_text()
    if shutil.which("nvcc") and re.search(r"\bmain\(", result):
        copies.instrument(source)
        for flags in ["", *builds]:
            expected = build_and_run(original, *flags.split())
            assert expected.returncode == 0 and expected.stdout, expected.stderr
            runs = copies.run_every_variant(source, *flags.split())
            for actual in runs:
                assert (actual.returncode, actual.stdout) == (0, expected.stdout), (
                    expected,
                    actual,
                )
            ran.append(f"ran [{flags}]: {' '.join(sorted(copies.kernels_that_ran(runs)))}")
    elif shutil.which("nvcc"):
        run("nvcc", "-arch=compute_90", "-rdc=true", "-w", "-c", source.name)

    # Without the test's own directives, which would match themselves.
    print(re.sub(r" *// (RUN|CHECK|REFUSED|ASSUME|BLOCKS)[-A-Z]*:.*", "", result))
    for refusal in sorted(report["refusals"], key=lambda r: r["reason"]["line"]):
        print(f":{refusal['reason']['line']}: refused: {refusal['reason']['message']}")
    print("\n".join(ran))
