"""Make a rewritten program say which second kernels run, and take the variant that it is told."""

import re

from running import build, run

REGION = r"// cuda-rewrite begin \w+\n// Generated from (\w+)[. ].*?// cuda-rewrite end"
LAUNCH = r"^(\s*(?:else |if \(.*\) )?)(\w+(?:<[^;(){}]*?>)?\s*<<<)"
# The grid of a kernel that was changed in place.
GRID = r"static inline dim3 (\w+?)_?[gG]rid\(dim3 \w+\)\s*\{"
CHOICE = r"// cuda-rewrite variants: (\d+).*\s+const int \w+ ="


def instrument(source):
    def within(region):
        launches = len(re.findall(LAUNCH, region[0], re.MULTILINE))
        # The last launches are those of the originals.
        originals = len(re.search(r"from (.*?)\.", region[0], re.DOTALL)[1].split(" and"))
        say = rf'\1fputs("ran {region[1]}\\n", stderr), \2'
        return re.sub(LAUNCH, say, region[0], count=launches - originals, flags=re.MULTILINE)

    text = re.sub(REGION, within, source.read_text(), flags=re.DOTALL)
    text = re.sub(GRID, r'\g<0> fputs("ran \1\\n", stderr);', text)
    forced = r'\g<0> getenv("VARIANT") && atoi(getenv("VARIANT")) <= \1 ? atoi(getenv("VARIANT")) :'
    source.write_text(re.sub(CHOICE, forced, text))


def run_every_variant(source, *options):
    """The runs of an instrumented program: as its launchers choose, then with each variant."""
    program = build(source, *options)
    most = max(map(int, re.findall(CHOICE, source.read_text())), default=0)
    return [run(program)] + [run(program, VARIANT=str(each + 1)) for each in range(most)]


def copied_kernels(text):
    return set(re.findall(REGION, text, re.DOTALL) + re.findall(GRID, text))


def kernels_that_ran(runs):
    return {name for each in runs for name in re.findall(r"^ran (\w+)$", each.stderr, re.MULTILINE)}
