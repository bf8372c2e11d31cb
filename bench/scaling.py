"""How runs scale: over ranks, to huge tiles and to very many inputs.

Name the parts to run, or none for all. Use an idle machine with two cores or more, 8 GiB of memory
and 5 GiB free in TMPDIR. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from common import (
    Cloud,
    Run,
    Usage,
    add_common_arguments,
    describe_machine,
    in_own_process,
    make_cloud,
    measure,
    run_features,
)

GIB = 1 << 30


@dataclass
class Bench:
    harrow: Path
    tiles: Path
    repeats: int
    folder: Path
    all_met: bool = True

    def show(self, name: str, value: float, *, least: float = 0, most: float = 0) -> None:
        met = value >= least and (not most or value <= most)
        target = f"at least {least}" if least else f"at most {most}"
        verdict = f"{target}: {'met' if met else 'MISSED'}" if least or most else ""
        print(f"{name:70}{value:9.3f}   {verdict}", flush=True)
        self.all_met &= met

    def sample(self, name: str, *options: object) -> Path:
        measure([self.harrow, "sample", self.folder / name, *options])
        return self.folder / name / "tiles"

    def tiny_tiles(self, side: int) -> Path:
        return self.sample(
            f"tiny-{side}", "--grid", f"{side}x{side}", "--tile-size", 12, "--density", 0.2
        )

    def command(self, inputs: Path, output: str, *options: object) -> list[str]:
        job = ["run", "lidar-features", "--input", inputs, "--output", self.folder / output]
        return [str(word) for word in [self.harrow, *job, "--device", "cpu", *options]]

    def last_run(self, output: str) -> dict[str, Any]:
        status = subprocess.check_output([self.harrow, "status", self.folder / output, "--json"])
        return dict(json.loads(status)["last_run"])

    def best(self, *ways: Callable[[], Run]) -> list[Run]:
        """Each way's fastest run, taking them in turn so that drift touches all alike."""
        rounds = [[way() for way in ways] for _ in range(self.repeats)]
        return [
            min(runs, key=lambda run: run.usage.wall_seconds) for runs in zip(*rounds, strict=True)
        ]

    def helper(self, name: str) -> Path:
        return self.harrow.parent / "bench" / name


def _write_two_lines(source: Path, path: Path) -> None:
    import laspy

    with laspy.open(source) as file:
        header = file.header
    with laspy.open(path, "w", header=header) as lines:
        for line in (0, 1):
            with laspy.open(source) as file:
                for points in file.chunk_iterator(1_000_000):
                    lines.write_points(
                        laspy.PackedPointRecord(points.array[line::2].copy(), header.point_format)
                    )


def as_two_flight_lines(cloud: Cloud) -> Cloud:
    """The same points in two passes over the same ground, so that rows do not follow space."""
    path = cloud.path.with_name(f"lines-{cloud.path.name}")
    in_own_process(_write_two_lines, cloud.path, path)
    return Cloud(path, cloud.points)


def decodes(bench: Bench) -> None:
    regular = bench.sample("regular", "--grid", "8x8", "--tile-size", 100, "--density", 5)
    uneven = bench.sample("uneven", "--grid", "8x8", "--tile-size", 100, "--density", 2)
    for tile in sorted(uneven.iterdir())[::7]:
        tile.unlink()
    overlap = bench.sample(
        "overlap", "--grid", "3x3", "--tile-size", 170, "--density", 4, "--seed", 2
    )
    overlap.rename(uneven / "second-flight")

    for name, tiles in [("8x8", regular), ("unequal, overlapping and missing", uneven)]:
        count = len(list(tiles.rglob("*.la?")))
        measure(bench.command(tiles, f"{name}-one"))
        for memory, most in [("1G", 1.1), ("8M", 2)]:
            output = f"{name}-{memory}"
            measure(bench.command(tiles, output, "--ranks", 4, "--memory", memory))
            measure([bench.harrow, "diff", bench.folder / f"{name}-one", bench.folder / output])
            per_tile = bench.last_run(output)["decodes"] / count
            bench.show(f"decodes a tile, 4 ranks of {memory}, {name}", per_tile, most=most)


def ranks(bench: Bench) -> None:
    def compare(name: str, cloud: Cloud, least: float) -> None:
        one, two = bench.best(
            lambda: run_features(bench.harrow, cloud, ["--threads", 1]),
            lambda: run_features(bench.harrow, cloud, ["--threads", 1, "--ranks", 2]),
        )
        bench.show(f"seconds on 1 rank, {name}, {cloud.points:,} points", one.usage.wall_seconds)
        bench.show(
            "  2 ranks against 1", one.usage.wall_seconds / two.usage.wall_seconds, least=least
        )

    compare("216 tiles", make_cloud(bench.tiles, bench.folder, copies=6, merged=False), 1.8)
    merged = make_cloud(bench.tiles, bench.folder, copies=6)
    compare("one file", merged, 1.6)
    compare("one file of two flight lines", as_two_flight_lines(merged), 1.6)


def thread_seconds(process: int, thread: int | None = None) -> float:
    tasks = Path(f"/proc/{process}/task").glob(str(thread or "*"))
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks) / 1e9


def start_until_planned(command: list[str]) -> subprocess.Popen[str]:
    run = subprocess.Popen(command, stderr=subprocess.PIPE, text=True)
    if not any("to do" in line for line in run.stderr or ()):
        raise SystemExit(f"{' '.join(command)} did not start")
    return run


def descendants(process: int) -> list[int]:
    lists = Path(f"/proc/{process}/task").glob("*/children")
    children = [int(child) for path in lists for child in path.read_text().split()]
    return children + [below for child in children for below in descendants(child)]


def idle(bench: Bench) -> None:
    """One slow tile, too small to share, keeps rank 0 working and rank 1 waiting."""
    tile = bench.sample("slow", "--grid", "1x1", "--tile-size", 120, "--density", 23)
    slow = ["--set=k=128", "--set=simd=plain", "--threads", 1, "--ranks", 2]
    run = start_until_planned(bench.command(tile, "idle", *slow))
    by_rank = {
        rank: process
        for process in descendants(run.pid)
        for rank in (0, 1)
        if f"OMPI_COMM_WORLD_RANK={rank}\0".encode()
        in Path(f"/proc/{process}/environ").read_bytes()
    }

    def used() -> tuple[float, float]:
        return thread_seconds(by_rank[0], by_rank[0]), thread_seconds(by_rank[1])

    seconds = 0.8
    time.sleep(0.2)
    before = used()
    time.sleep(seconds)
    after = used()
    if (bench.folder / "idle/tiles").exists():
        raise SystemExit("the slow tile was done too soon for anything to be seen idle")
    for name, start, end in zip(["coordinator", "rank"], before, after, strict=True):
        bench.show(f"% of a core for an idle {name}", 100 * (end - start) / seconds, most=2)
    run.communicate()


def huge_tile(bench: Bench) -> None:
    def cloud(side: int) -> Cloud:
        import laspy

        tiles = bench.sample(f"km-{side}", "--grid", "1x1", "--tile-size", side, "--density", 36)
        tile = next(tiles.iterdir())
        with laspy.open(tile) as file:
            return Cloud(tile, file.header.point_count)

    def compare(name: str, small: Cloud, huge: Cloud) -> None:
        options = ["--memory", "4G", "--threads", 1]
        of_small, of_huge = bench.best(
            lambda: run_features(bench.harrow, small, options),
            lambda: run_features(bench.harrow, huge, options),
        )
        ratio = (
            of_huge.usage.wall_seconds / of_small.usage.wall_seconds * small.points / huge.points
        )
        bench.show(
            f"GiB for {huge.points:,} points in 4G, {name}", of_huge.usage.peak_bytes / GIB, most=5
        )
        bench.show(f"  time a point against {small.points:,} points", ratio, most=1.3)

    small, huge = cloud(316), cloud(1003)
    compare("one pass", small, huge)
    compare("two flight lines", as_two_flight_lines(small), as_two_flight_lines(huge))


def fastest(bench: Bench, command: list[str]) -> Usage:
    return min((measure(command) for _ in range(bench.repeats)), key=lambda used: used.wall_seconds)


def planning(bench: Bench) -> None:
    for side in (100, 200, 317):
        tiles = bench.tiny_tiles(side)
        used = fastest(bench, bench.command(tiles, "planned", "--dry-run"))
        bench.show(f"seconds to plan {side * side:,} tiles", used.wall_seconds, most=10)
        shutil.rmtree(tiles.parent)
    used = measure([bench.helper("bench_coordinator"), 5_000_000, bench.folder / "national"])
    bench.show("GiB to plan and schedule 5,000,000 tiles", used.peak_bytes / GIB, most=2)
    measure([bench.helper("bench_coordinator"), 1_000_000, bench.folder / "national"])
    used = fastest(bench, [str(bench.harrow), "status", str(bench.folder / "national")])
    bench.show("seconds for `status` on 1,000,000 inputs", used.wall_seconds, most=1)


def coordinator_seconds(command: list[str]) -> float:
    """All that rank 0's first thread does after planning, its own worker's part included."""
    run = start_until_planned(command)
    start = thread_seconds(run.pid, run.pid)
    os.waitid(os.P_PID, run.pid, os.WEXITED | os.WNOWAIT)
    seconds = thread_seconds(run.pid, run.pid) - start
    run.communicate()
    return seconds


def many_units(bench: Bench) -> None:
    units = 100 * 100
    command = bench.command(bench.tiny_tiles(100), "many", "--threads", 1)
    per_unit = coordinator_seconds(command) / units
    bench.show("ms of the coordinator's thread for a unit, start to end", 1e3 * per_unit, most=0.1)
    bench.show(
        f"seconds to rerun {units:,} finished inputs", fastest(bench, command).wall_seconds, most=2
    )

    cloud = make_cloud(bench.tiles, bench.folder)
    seconds = run_features(bench.harrow, cloud, ["--threads", 1]).last_run["step_seconds"]
    load, compute = (
        1e9 * part / cloud.points
        for part in (seconds["read"], seconds["features"] + seconds["write"])
    )
    reports_per_unit = 3
    costs = [load, compute, 1e6 * per_unit / reports_per_unit]
    print(
        "\nSimulated: {:.0f} ns to load a point, {:.0f} ns to compute, {:.0f} µs a report".format(
            *costs
        ),
        flush=True,
    )
    subprocess.run([bench.helper("bench_scheduler"), *map(str, costs)], check=True)


PARTS = {part.__name__: part for part in (decodes, ranks, idle, huge_tile, planning, many_units)}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    print(describe_machine())
    all_met = True
    for name in arguments.parts or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            bench = Bench(arguments.harrow, arguments.tiles, arguments.repeats, Path(folder))
            PARTS[name](bench)
            all_met &= bench.all_met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
