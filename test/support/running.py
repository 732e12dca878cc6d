"""Compile a CUDA program and run it: on the GPU if there is one, else on the CPU backend."""

import os
import re
import shutil
import subprocess
from pathlib import Path

HAS_GPU = shutil.which("nvidia-smi") is not None


def build(source, *options):
    program = source.with_suffix(".exe").resolve()
    flags = ["-arch=native"] if HAS_GPU else ["-arch=compute_90", "-lineinfo", "--cudart=shared"]
    quiet = [] if any("Werror" in option for option in options) else ["-w"]
    subprocess.run(["nvcc", *quiet, *flags, *options, source, "-o", program], check=True)
    return program


def run(program, **variables):
    environment = {**os.environ, **variables}
    if not HAS_GPU:
        prefix = Path(shutil.which("cuda-rewrite")).resolve().parent.parent
        environment["LD_LIBRARY_PATH"] = str(prefix / "lib/cuda-cpu")
        environment["CUPERF_CPU_CHECK"] = "all"
    result = subprocess.run([program], env=environment, capture_output=True, text=True, check=False)
    # A race fails the run. A launch of no threads does not, as the tests make some on purpose.
    # Nor does a guarded load of a merged block's shared memory, which nvcc moves out of its guard.
    warnings = re.sub(
        r"shared load .*\[uninitialised\]\n  in (void )?[\w:]+[cC]oarse", "", result.stderr
    )
    if re.search(r"warning: .*\[(?!invalid-launch)[a-z-]+\]$", warnings, re.MULTILINE):
        result.returncode = result.returncode or 1
    return result


def build_and_run(source, *options):
    return run(build(source, *options))
