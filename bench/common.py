"""What the benchmarks share: the benchmark cloud, and running and measuring commands.

A child's peak memory starts at its parent's, so whatever is large runs in a process of its own.
"""

import argparse
import json
import multiprocessing
import os
import platform
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

ROOT = Path(__file__).resolve().parents[1]

Result = TypeVar("Result")


def add_program_arguments(parser: argparse.ArgumentParser, repeats: int | None = 3) -> None:
    """`repeats` is the default of --repeats; None leaves that flag out."""
    parser.add_argument("--harrow", type=Path, default=ROOT / "build/harrow", help="the program")
    if repeats is not None:
        parser.add_argument(
            "--repeats", type=int, default=repeats, help="runs, of which the best counts"
        )


def add_common_arguments(parser: argparse.ArgumentParser) -> None:
    add_program_arguments(parser)
    parser.add_argument(
        "--tiles",
        type=Path,
        default=ROOT.parent / "shared/data/lidar/ign_block",
        help="the six IGN LiDAR HD tiles, 150 m by 100 m in all, that the cloud is made of",
    )


def in_own_process(function: Callable[..., Result], *arguments: object) -> Result:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


@dataclass(frozen=True)
class Cloud:
    path: Path  # a file, or a folder of tiles
    points: int


def _write_cloud(tiles: Path, path: Path, copies: int, merged: bool) -> int:
    import laspy
    import numpy as np

    sources = {file.stem: laspy.read(file) for file in sorted(tiles.glob("*.laz"))}
    if not sources:
        raise SystemExit(f"there are no LAZ files in {tiles}; name their folder with --tiles")
    first = next(iter(sources.values())).header

    def write(file: Path, parts: list[Any]) -> None:
        header = laspy.LasHeader(version="1.4", point_format=6)
        header.scales, header.offsets, header.vlrs = first.scales, first.offsets, first.vlrs
        header.global_encoding = first.global_encoding
        points = laspy.PackedPointRecord(np.concatenate(parts), header.point_format)
        laspy.LasData(header, points).write(file)

    shifted = {}
    for name, source in sources.items():
        tile = laspy.convert(source, point_format_id=6)
        tile.change_scaling(first.scales, first.offsets)
        for east, north in np.ndindex(copies, copies):
            points = tile.points.array.copy()
            points["X"] += round(150 * east / first.scales[0])
            points["Y"] += round(100 * north / first.scales[1])
            shifted[f"{east}_{north}_{name}.laz"] = points
    if merged:
        write(path, [shifted[name] for name in sorted(shifted)])
    else:
        path.mkdir()
        for name, points in shifted.items():
            write(path / name, [points])
    return sum(len(points) for points in shifted.values())


def make_cloud(tiles: Path, folder: Path, *, copies: int = 3, merged: bool = True) -> Cloud:
    """Repeats the tiles `copies` times east and north, as one LAZ file or as one for each tile."""
    path = folder / (f"cloud-{copies}.laz" if merged else f"tiles-{copies}")
    return Cloud(path, in_own_process(_write_cloud, tiles, path, copies, merged))


@dataclass(frozen=True)
class Usage:
    wall_seconds: float
    cpu_seconds: float  # user and system, of every process
    peak_bytes: int  # of the largest process


def measure(command: Sequence[object], environment: Mapping[str, str] | None = None) -> Usage:
    """Runs a command, and ends the benchmark with its output if it fails."""
    words = [str(word) for word in command]
    with tempfile.TemporaryFile("w+") as log:
        start = time.perf_counter()
        child = subprocess.Popen(
            words, stdout=log, stderr=log, env={**os.environ, **(environment or {})}
        )
        _, status, used = os.wait4(child.pid, 0)
        wall_seconds = time.perf_counter() - start
        child.returncode = os.waitstatus_to_exitcode(status)
        if child.returncode != 0:
            log.seek(0)
            raise SystemExit(f"{' '.join(words)} ended with {child.returncode}:\n{log.read()}")
    return Usage(wall_seconds, used.ru_utime + used.ru_stime, 1024 * used.ru_maxrss)


@dataclass(frozen=True)
class Run:
    usage: Usage
    last_run: dict[str, Any]  # as `harrow status --json` gives it


def run_features(
    harrow: Path, cloud: Cloud, options: Sequence[object], launcher: Sequence[object] = ()
) -> Run:
    """Runs the job lidar-features on CPUs from nothing, and removes its results."""
    output = cloud.path.parent / "out"
    job = ["run", "lidar-features", "--input", cloud.path, "--output", output, "--device", "cpu"]
    usage = measure([*launcher, harrow, *job, *options])
    status = json.loads(subprocess.check_output([harrow, "status", output, "--json"]))
    shutil.rmtree(output)
    return Run(usage, status["last_run"])


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.split(":", 1)[1].strip() for line in lines if line.startswith("model name")]
    cores = len(os.sched_getaffinity(0))
    return f"{models[0] if models else platform.machine()}, {cores} cores"
