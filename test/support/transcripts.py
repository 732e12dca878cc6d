"""Run the commands of a page of the manual in the working directory, and compare their output.

In a `console` block, the lines after `$ COMMAND` are its output. A `diff` block shows fix.diff.
In both, `…` stands for any text, or for any lines if it is alone on its line. A block that starts
with a comment such as `// kernel.cu` is saved as that file.
"""

import re
import subprocess
import sys
from pathlib import Path


def pattern_of(line: str) -> str:
    if line == "…":
        return r"(?:.*\n)*?"
    return ".*".join(map(re.escape, line.rstrip().split("…"))) + r" *\n"


def compare(what: str, shown: str, actual: str) -> None:
    if not re.fullmatch("".join(map(pattern_of, shown.splitlines())), actual):
        raise SystemExit(f"{sys.argv[1]} shows for `{what}`:\n{shown}\nbut it gives:\n{actual}")


commands = 0
page = Path(sys.argv[1]).read_text(encoding="utf-8")
for language, block in re.findall(r"^```(\w*)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
    if name := re.match(r"(?://|#) (\w+\.\w+)\n", block):
        Path(name[1]).write_text(block, encoding="utf-8")
    elif language == "diff":
        compare("fix.diff", block, Path("fix.diff").read_text(encoding="utf-8"))
    elif language == "console":
        for step in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
            command, shown = step.split("\n", 1)
            result = subprocess.run(
                ["bash", "-c", command],
                check=False,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                encoding="utf-8",
            )
            compare(command, shown, result.stdout)
            commands += 1
assert commands, "the page has no commands"
