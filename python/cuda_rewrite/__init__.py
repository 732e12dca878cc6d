"""Starts the programs that the wheel holds."""

import os
import signal
import sys
from pathlib import Path


def _start(name: str) -> None:
    program = Path(__file__).parent / "bin" / name
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(program, [str(program), *sys.argv[1:]])


def rewrite() -> None:
    _start("cuda-rewrite")


def bench() -> None:
    _start("cuda-bench")


def tidy() -> None:
    _start("cuda-tidy")


def clangd() -> None:
    _start("cuda-clangd")
