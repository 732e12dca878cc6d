"""Fail if two headers define a class of one name in one namespace.

Libraries that never see each other still meet in a program, and the linker then keeps one
class's inline functions for both.
"""

import collections
import re
import sys
from pathlib import Path

root = Path(__file__).resolve().parent.parent.parent
places = collections.defaultdict(list)
for folder in ("lib", "checks", "rewriters", "tools"):
    for header in sorted((root / folder).rglob("*.h")):
        scopes = []
        for line in header.read_text().splitlines():
            if opened := re.fullmatch(r"namespace ([\w:]+) \{", line):
                scopes.append(opened[1])
            elif line.startswith("} // namespace") and scopes:
                scopes.pop()
            elif defined := re.match(r"(?:struct|class|enum class) (\w+) (?:final )?[:{]", line):
                places["::".join([*scopes, defined[1]])].append(str(header.relative_to(root)))
print(len(places), "classes")
twice = [f"{name}: {' '.join(files)}" for name, files in places.items() if len(files) > 1]
sys.exit("\n".join(twice) or 0)
