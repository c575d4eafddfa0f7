"""Runs `steady` at rising loads, writes the lateness as CSV, and plots it as an SVG beside that.

A scheduler gets no load above the first that it does not sustain. Without --adapter nothing is
measured, and the CSV is plotted as it stands.
"""

import argparse
import csv
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path

from .peers import HERE, PEERS
from .plot import Point, plot

LOADS = [100, 300, 1000, 3000, 10_000, 25_000, 50_000, 75_000]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adapter", metavar="COMMAND", help="campanile's adapter")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=["graphile-worker"])
    parser.add_argument("--loads", nargs="+", type=int, default=LOADS, metavar="TRIGGERS")
    parser.add_argument("--seconds", type=int, default=4, help="counted at each load")
    parser.add_argument("--runs", type=int, default=1, help="at each load, for a median")
    parser.add_argument("--csv", type=Path, default=HERE.parent.parent / "docs" / "lateness.csv")
    return parser.parse_args()


def measure(name: str, options: list[str], args: argparse.Namespace) -> Iterator[Point]:
    for load in sorted(args.loads):
        sizes = ["-n", str(load), "--seconds", str(args.seconds), "--runs", str(args.runs)]
        command = [str(HERE / "run"), name, "steady", *sizes, *options]
        lines = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        print(lines, end="", flush=True)
        result = json.loads(lines.splitlines()[-1])
        if result["p99_ms"] is not None:
            yield Point(name, load, result["p50_ms"], result["p99_ms"], result["sustained"])
        if not result["sustained"]:
            return


def read(file: Path) -> list[Point]:
    _header, *rows = csv.reader(file.read_text().splitlines())
    return [
        Point(name, int(load), float(p50), float(p99), sustained == "True")
        for name, load, p50, p99, sustained in rows
    ]


def main() -> None:
    args = parse()
    if args.adapter:
        points = list(measure("campanile", ["--adapter", args.adapter], args))
        points += [point for peer in args.peers for point in measure(peer, [], args)]
        with args.csv.open("w") as file:
            csv.writer(file, lineterminator="\n").writerows([Point._fields, *points])
    args.csv.with_suffix(".svg").write_text(plot(read(args.csv)))
