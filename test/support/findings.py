"""Print one check's findings on a file, in source order: findings.py CHECK FILE [OPTION...].

The toolkit's headers and the built-in declarations must give the same findings.
"""

import json
import subprocess
import sys


def findings(check, *arguments):
    command = ["cuda-rewrite", "analyze", "--format=json", "--arch=sm_90", "--all", *arguments]
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    lines = []
    for finding in sorted(report["findings"], key=lambda f: (f["line"], f["column"])):
        if finding["check"] == check:
            lines.append(f":{finding['line']}: warning: {finding['message']}")
            lines += [f"  note: {note['message']}" for note in finding["notes"]]
    return lines


with_toolkit = findings(sys.argv[1], "--ptxas=never", *sys.argv[2:])
built_in = findings(sys.argv[1], "--cuda-path=none", *sys.argv[2:])
assert with_toolkit == built_in, set(with_toolkit) ^ set(built_in)
print("\n".join(with_toolkit))
