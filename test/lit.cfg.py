# ruff: noqa: F821  (lit supplies `config`)
import ctypes
import os
import shutil
import sys
from pathlib import Path

import lit.formats

here = Path(__file__).resolve().parent
config.name = "cuda-rewrite"
config.test_format = lit.formats.ShTest(execute_external=True)
config.suffixes = [".cu", ".test"]
config.excludes = ["Inputs", "support", "unit"]
config.test_source_root = str(here)
config.test_exec_root = f"{config.build_dir}/test"
config.environment["PATH"] = os.pathsep.join(
    [f"{config.build_dir}/bin", config.llvm_bin_dir, os.environ["PATH"]]
)

# Most of the tests' time is nvcc's, and a quarter of that goes on Bessel functions and their kin.
config.environment["NVCC_PREPEND_FLAGS"] = "-D_GLIBCXX_BITS_SPECFUN_H"
# A test gives the same result in every run.
config.environment["CUDA_BENCH_SEED"] = "1"


def has_gpu():
    try:
        return ctypes.CDLL("libcuda.so.1").cuInit(0) == 0
    except OSError:
        return False


nvcc = shutil.which("nvcc")
if nvcc:
    config.available_features.add("nvcc")
    config.substitutions.append(("%toolkit", str(Path(nvcc).resolve().parent.parent)))
if list(Path(config.build_dir).glob("headers/12.*/include")):
    config.available_features.add("cuda12-headers")
config.available_features.add("gpu" if has_gpu() else "no-gpu")

for script in (here / "support").glob("*.py"):
    config.substitutions.append((f"%{script.stem}", f"{sys.executable} {script}"))
config.substitutions += [
    ("%plugin", f"{config.build_dir}/lib/libCudaTidy.so"),
    ("%root", str(here.parent)),
    # Any warning or refusal that a test does not name fails it.
    ("%expect", "FileCheck --implicit-check-not=warning: --implicit-check-not=refused: %s"),
    ("%unpack", "rm -rf %t && split-file %s %t && cd %t"),
    ("%workspace", "rm -rf %t && mkdir -p %t && cd %t"),
    ("%exits", """bash -c '"${@:2}"; test $? = "$1"' exits"""),
]
