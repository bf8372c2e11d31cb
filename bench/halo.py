"""Measures what the halo adds to the CPU time of a job on 1 km tiles of a generated town.

A grid of tiles is run with and without halos. Its outer edges have no neighbours, so the share is
also scaled up to a tile that has all four. The exit status is 1 if that is over 25%.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from common import add_program_arguments, describe_machine, measure

MOST_SHARE = 0.25


def cpu_seconds(arguments: argparse.Namespace, folder: Path, halo: bool) -> float:
    job = ["run", arguments.job, "--input", folder / "tiles", "--output", folder / "out"]
    options = ["--device", "cpu", "--threads", 1, "--set", f"halo={str(halo).lower()}"]
    steps = ["--set", f"steps={arguments.steps}"] if arguments.steps else []
    usage = measure([arguments.harrow, *job, *options, *steps])
    shutil.rmtree(folder / "out")
    return usage.cpu_seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser)
    parser.add_argument("--job", default="lidar-classify")
    parser.add_argument("--steps", help="a list that replaces the job's own")
    parser.add_argument("--density", type=float, default=1, help="pulses a square metre")
    parser.add_argument("--side", type=int, default=2, help="tiles along the grid, from 2")
    arguments = parser.parse_args()
    side = arguments.side
    with tempfile.TemporaryDirectory() as name:
        town = ["--grid", f"{side}x{side}", "--tile-size", 1000, "--density", arguments.density]
        measure([arguments.harrow, "sample", name, *town])
        runs = [
            (cpu_seconds(arguments, Path(name), False), cpu_seconds(arguments, Path(name), True))
            for _ in range(arguments.repeats)
        ]
    alone, joined = (min(times) for times in zip(*runs, strict=True))
    share = joined / alone - 1
    surrounded = share * side / (side - 1)
    print(f"{side} x {side} tiles at {arguments.density} pulses/m² on {describe_machine()}\n")
    print(f"{'without halos':28}{alone:7.2f} s")
    print(f"{'with halos':28}{joined:7.2f} s{share:+8.1%}")
    print(f"{'for a surrounded tile':37}{surrounded:+8.1%}   at most {MOST_SHARE:.0%}")
    return 0 if surrounded <= MOST_SHARE else 1


if __name__ == "__main__":
    sys.exit(main())
