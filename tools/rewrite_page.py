#!/usr/bin/env python3
"""Print a rewrite's page: what `cuda-rewrite explain` says, and the diff of its example."""

import argparse
import re
import subprocess
import tempfile
from pathlib import Path

EXAMPLE = re.compile(r"\n## Example\n\n```cuda\n(.*?)```\n", re.DOTALL)


def run(*command: str, folder: str | None = None) -> str:
    result = subprocess.run(command, cwd=folder, check=False, capture_output=True, text=True)
    if result.returncode != 0:
        raise SystemExit(f"{' '.join(command)} failed:\n{result.stderr}")
    return result.stdout


def page_of(name: str, tool: str = "cuda-rewrite") -> str:
    text = run(tool, "explain", name)
    example = EXAMPLE.search(text)
    if not example:
        raise SystemExit(f"{name} has no example")
    options = " ".join(re.findall(r"\A// cuda-rewrite (.*)", example[1])).split()
    # Without a toolkit, the diff is the same on every machine.
    arguments = ["example.cu", *options, "--cuda-path=none"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "example.cu").write_text(example[1])
        diff = run(tool, *arguments, folder=folder)
    if not diff:
        raise SystemExit(f"the example of {name} gives no diff")
    diff, _, added = diff.partition("--- /dev/null\n+++ b/")
    rest = f"\nIt also adds `{added.split()[0]}`.\n" if added else ""
    return (
        f"{text[: example.start()]}{text[example.end() :]}{example[0]}\n"
        f"`cuda-rewrite {' '.join(arguments)}` prints:\n\n```diff\n{diff}```\n{rest}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="a rewrite")
    parser.add_argument("--tool", type=Path, default=Path("build/bin/cuda-rewrite"))
    options = parser.parse_args()
    print(page_of(options.name, str(options.tool.resolve())), end="")


if __name__ == "__main__":
    main()
