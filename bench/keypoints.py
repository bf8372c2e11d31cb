"""The keypoint chain beside pandas and NumPy, on one thread, and its memory on one huge file.

Both sides read the same three points from CSV, run the job keypoint-metrics and write HDF5.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import ROOT, Usage, add_program_arguments, describe_machine, in_own_process, measure

COLUMNS = [f"{part}_{axis}" for part in ("nose", "center", "tail_base") for axis in "xy"]


def write_tracks(folder: Path, files: int, rows: int, copies: int, decimals: int | None) -> None:
    """Random walks with 2% of points missing. A file's rows are written `copies` times."""
    import numpy as np
    import pandas as pd

    folder.mkdir()
    random = np.random.default_rng(1)
    for number in range(files):
        values = random.uniform(200, 800, 6) + random.normal(0, 1, (rows, 6)).cumsum(axis=0)
        values[np.repeat(random.random((rows, 3)) < 0.02, 2, axis=1)] = np.nan
        table = pd.DataFrame(values if decimals is None else values.round(decimals))
        text = table.to_csv(index=False, header=False)
        with (folder / f"{number:03}.csv").open("w") as file:
            file.write(",".join(COLUMNS) + "\n")
            for _ in range(copies):
                file.write(text)


def run_pandas(folder: Path, output: Path) -> tuple[float, float]:
    """CPU seconds for the steps, and for all. Only the rolling mean pays for pandas objects."""
    import h5py
    import numpy as np
    import pandas as pd

    output.mkdir()
    start = time.process_time()
    tables = {path.name: pd.read_csv(path) for path in sorted(folder.iterdir())}
    points = {name: [table[key].to_numpy() for key in COLUMNS] for name, table in tables.items()}
    read = time.process_time()
    results = {}
    for name, (nose_x, nose_y, x, y, tail_x, tail_y) in points.items():
        ax, ay, bx, by = nose_x - x, nose_y - y, tail_x - x, tail_y - y
        results[name] = {
            "distance": np.sqrt((nose_x - tail_x) ** 2 + (nose_y - tail_y) ** 2),
            "angle": np.degrees(np.arctan2(np.abs(ax * by - ay * bx), ax * bx + ay * by)),
        }
    low = min(np.nanmin(result["distance"]) for result in results.values())
    high = max(np.nanmax(result["distance"]) for result in results.values())
    for result in results.values():
        distance = result["distance"]
        scaled = 100 * (distance - low) / (high - low)
        result["normalize"] = np.where(distance > high, 101, np.where(distance < low, -1, scaled))
        result["multiplier"] = np.interp(result["angle"] - 90, [-100, 0, 100], [0.5, 1, 2])
        product = result["product"] = result["normalize"] * result["multiplier"]
        result["acceleration"] = np.diff(product, prepend=np.nan)
        result["acceleration_flag"] = np.abs(result["acceleration"]) > 20
        squares = pd.Series(np.pad(product * product, 15, mode="edge"))
        result["rms"] = np.sqrt(squares.rolling(31, min_periods=1).mean().to_numpy()[30:])
    computed = time.process_time()
    for name, result in results.items():
        with h5py.File(output / f"{name}.h5", "w") as file:
            file["frames/index"] = np.arange(len(result["rms"]))
            file["frames/time"] = np.arange(len(result["rms"])) / 30
            for key, values in result.items():
                file[f"frames/{key}"] = values
    seconds = computed - read, time.process_time() - start
    shutil.rmtree(output)
    return seconds


def run_harrow(harrow: Path, folder: Path, output: Path) -> tuple[float, Usage]:
    """Seconds in the steps by the wall clock, and what the whole process used."""
    job = ["run", ROOT / "jobs/keypoint-metrics.yaml", "--set", "frame_rate=30"]
    place = ["--input", folder, "--output", output, "--device", "cpu", "--threads", 1]
    usage = measure([harrow, *job, *place])
    status = json.loads(subprocess.check_output([harrow, "status", output, "--json"]))
    shutil.rmtree(output)
    seconds = status["last_run"]["step_seconds"]
    return sum(seconds[name] for name in seconds.keys() - {"read", "write"}), usage


def report(what: str, ours: float, theirs: float, target: float) -> bool:
    print(
        f"{what:12} Harrow {ours:6.3f} s, pandas {theirs:6.3f} s: "
        f"{theirs / ours:.1f} times as fast (target {target})"
    )
    return theirs >= target * ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser)
    parser.add_argument("--decimals", type=int, help="to round to; by default all 17 digits")
    parser.add_argument("--huge", type=int, default=10, help="millions of rows; 0 leaves it out")
    given = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        many, huge, output = (Path(scratch, name) for name in ("many", "huge", "out"))
        in_own_process(write_tracks, many, 100, 10_000, 1, given.decimals)
        theirs, ours = [], []
        for _ in range(given.repeats):
            theirs.append(in_own_process(run_pandas, many, output))
            steps, usage = run_harrow(given.harrow, many, output)
            ours.append((steps, usage.cpu_seconds))
        print("100 files of 10,000 rows:")
        met = report("steps", min(run[0] for run in ours), min(run[0] for run in theirs), 6)
        met &= report("CSV to HDF5", min(run[1] for run in ours), min(run[1] for run in theirs), 3)
        if given.huge:
            in_own_process(write_tracks, huge, 1, 10_000, 100 * given.huge, given.decimals)
            _, usage = run_harrow(given.harrow, huge, output)
            print(
                f"one file of {given.huge} M rows: {usage.peak_bytes / 2**20:.0f} MiB at the peak "
                f"(target under 1024), {usage.cpu_seconds:.1f} CPU s"
            )
            met &= usage.peak_bytes < 2**30
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
