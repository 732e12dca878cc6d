#!/usr/bin/env python3
"""Time the ladders of cuda-samples/ over a range of sizes, write gallery.csv and draw gallery.png.

Only the drawing needs matplotlib, so a sweep with --no-plot can be drawn elsewhere with --draw.
"""

import argparse
import csv
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
PROGRAMS = [
    "sgemm_ladder",
    "hgemm_ladder",
    "convolution",
    "transpose_ladder",
    "reduction_ladder",
    "histogram",
    "divergence",
]
SCHEMA = "1"


class BadInput(Exception):
    pass


class Row(NamedTuple):
    schema: str
    gpu: str
    ladder: str
    rung: str
    source: str
    kernel: str
    size: int
    ms: float
    gflop_per_s: float
    gb_per_s: float
    validation: str


def rows_in(output: str) -> Iterator[Row]:
    gpu = ""
    for line in output.splitlines():
        if line.startswith("gpu: "):
            gpu = line.removeprefix("gpu: ")
        elif "checksum=" in line:
            field = dict(word.split("=", 1) for word in line.split())
            ms = float(field["elapsed_ms"])
            gflops, gbs = (
                round(float(field[work]) / ms / 1e6, 4) if ms else 0 for work in ("flops", "bytes")
            )
            ladder, rung, source, kernel = (field[name] for name in Row._fields[2:6])
            size = int(field["size"].split("x")[0])
            yield Row(
                SCHEMA,
                gpu,
                ladder,
                rung,
                source,
                kernel,
                size,
                ms,
                gflops,
                gbs,
                field["validation"],
            )


def write_csv(rows: list[Row], path: Path) -> None:
    partial = path.with_suffix(".partial")
    with partial.open("w", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([Row._fields, *rows])
    partial.replace(path)


def read_csv(path: Path) -> list[Row]:
    try:
        with path.open(newline="") as file:
            heading, *records = csv.reader(file)
        types = Row.__annotations__.values()
        rows = [Row(*(to(text) for to, text in zip(types, each, strict=True))) for each in records]
    except (ValueError, csv.Error) as error:
        raise BadInput(f"{path} is not a sweep's CSV: {error}") from error
    if tuple(heading) != Row._fields or any(row.schema != SCHEMA for row in rows):
        raise BadInput(f"{path} is not a sweep's CSV of schema {SCHEMA}")
    return rows


def sweep(programs: list[Path], sizes: list[int], path: Path) -> tuple[list[Row], bool]:
    """Save the rows after each program, and go on past one that fails."""
    for program in programs:
        if not program.is_file():
            raise BadInput(f"{program} is not built; `tools/dev gallery` builds and sweeps")
    rows: list[Row] = []
    succeeded = True
    for program in programs:
        run = subprocess.run([program, *map(str, sizes)], stdout=subprocess.PIPE, text=True)
        if run.returncode != 0:
            print(f"{program.name} failed with status {run.returncode}", file=sys.stderr)
            succeeded = False
        rows += rows_in(run.stdout)
        if rows:
            write_csv(rows, path)
    return rows, succeeded


def by_ladder_and_rung(rows: list[Row]) -> dict[str, dict[str, list[Row]]]:
    ladders: dict[str, dict[str, list[Row]]] = {}
    for row in rows:
        ladders.setdefault(row.ladder, {}).setdefault(row.rung, []).append(row)
    return ladders


def rate_of(row: Row) -> tuple[float, str]:
    return (row.gflop_per_s, "GFLOP/s") if row.gflop_per_s else (row.gb_per_s, "GB/s")


def print_table(rows: list[Row]) -> None:
    """Each rung at its largest size, or at one where it failed."""
    print(f"On {rows[0].gpu}:\n\n| Ladder | Rung | Size | ms | Rate |\n|---|---|--:|--:|--:|")
    for rungs in by_ladder_and_rung(rows).values():
        for points in rungs.values():
            row = max(points, key=lambda each: (each.validation != "PASS", each.size))
            rate, unit = rate_of(row)
            result = f"{rate:,.1f} {unit}" if row.validation == "PASS" else "WRONG"
            print(f"| {row.ladder} | {row.rung} | {row.size} | {row.ms:.3f} | {result} |")


def draw(rows: list[Row], path: Path) -> None:
    """A pair of plots for each ladder, the first at twice the size. Wrong results are left out."""
    try:
        from matplotlib import rcParams
        from matplotlib.figure import Figure
    except ImportError as error:
        raise BadInput("drawing needs matplotlib; install it, or pass --no-plot") from error

    rcParams["text.parse_math"] = False
    ladders = by_ladder_and_rung([row for row in rows if row.validation == "PASS"])
    lines = 2 + len(ladders) // 2
    figure = Figure(figsize=(13, 2.6 * lines), layout="constrained")
    figure.suptitle(rows[0].gpu)
    grid = figure.add_gridspec(lines, 4)
    for index, (ladder, rungs) in enumerate(ladders.items()):
        line, column = divmod(2 * (index + 3), 4)
        places = (
            [grid[line, column], grid[line, column + 1]] if index else [grid[:2, :2], grid[:2, 2:]]
        )
        times, rates = (figure.add_subplot(place) for place in places)
        for rung, points in rungs.items():
            points.sort(key=lambda point: point.size)
            sizes = [point.size for point in points]
            style = "k--s" if rung == "rewritten" else "-o"
            times.plot(sizes, [point.ms for point in points], style, markersize=3, label=rung)
            rates.plot(sizes, [rate_of(point)[0] for point in points], style, markersize=3)
            rates.set(title=f"{ladder}: rate", ylabel=rate_of(points[0])[1])
        times.set(title=f"{ladder}: time", ylabel="ms", yscale="log")
        times.yaxis.set_major_formatter("{x:g}")
        times.tick_params(axis="y", which="minor", labelleft=False)
        rates.legend(handles=times.get_lines(), fontsize="x-small" if index else "medium")
        rates.set_ylim(bottom=0)
        ticks = sorted({row.size for row in rows})
        for plot in (times, rates):
            plot.set_xscale("log", base=2)
            plot.set_xticks(ticks, [str(tick) for tick in ticks])
            plot.set_xlabel("N")
            plot.grid(alpha=0.3)
    partial = path.with_suffix(".partial")
    figure.savefig(partial, format="png", dpi=80)
    partial.replace(path)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build/samples", metavar="DIR")
    parser.add_argument("--programs", nargs="+", choices=PROGRAMS, default=PROGRAMS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[256, 512, 1024, 2048, 4096])
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "build/gallery", metavar="DIR")
    step = parser.add_mutually_exclusive_group()
    step.add_argument("--no-plot", action="store_true", help="only write the CSV")
    step.add_argument("--draw", type=Path, metavar="CSV", help="only draw this earlier sweep")
    arguments = parser.parse_args()

    arguments.output.mkdir(parents=True, exist_ok=True)
    if arguments.draw:
        rows, succeeded = read_csv(arguments.draw), True
    else:
        programs = [arguments.build.resolve() / name for name in arguments.programs]
        rows, succeeded = sweep(programs, arguments.sizes, arguments.output / "gallery.csv")
    if not rows:
        raise BadInput("there are no results")
    print_table(rows)
    if not arguments.no_plot:
        draw(rows, arguments.output / "gallery.png")
    print(f"\nThe results are in {arguments.output}")
    return 0 if succeeded else 1


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (BadInput, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
