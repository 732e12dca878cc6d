"""Each check and rewrite has an up-to-date page, whose example does what the page says."""

import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path


def cuda_rewrite(*arguments, status=0):
    command = ["cuda-rewrite", *arguments]
    result = subprocess.run(command, check=False, stdout=subprocess.PIPE, text=True)
    assert result.returncode == status, result
    return result.stdout


docs = Path(sys.argv[1])
page_of = runpy.run_path(str(docs.parent / "tools/rewrite_page.py"))["page_of"]
names = re.findall(r"^  (\S+)", cuda_rewrite("explain"), re.MULTILINE)
pages = {page.stem: page for kind in ("checks", "rewrites") for page in (docs / kind).glob("*.md")}
assert names and sorted(names) == sorted(pages), "run tools/dev docs"
index = (docs / "analysis.md").read_text() + (docs / "rewrites.md").read_text()
for name in names:
    is_check = pages[name].parent.name == "checks"
    text = cuda_rewrite("explain", name) if is_check else page_of(name)
    assert pages[name].read_text() == text, f"{name} is out of date: run tools/dev docs"
    assert f"/{name}.md)" in index, f"nothing links to {name}"
    with tempfile.NamedTemporaryFile("w", suffix=".cu") as example:
        example.write(re.search(r"```cuda\n(.*?)```", text, re.DOTALL)[1])
        example.flush()
        command = "analyze" if is_check else "fix"
        flags = re.findall(r"```cuda\n// cuda-rewrite (.*)", text)
        options = ["--format=json", "--cuda-path=none", *" ".join(flags).split()]
        report = cuda_rewrite(
            command, *options, example.name, status=int("always an error" in text)
        )
    assert f'"{name}"' in report and '"reason": {' not in report, f"{name}: {report}"
