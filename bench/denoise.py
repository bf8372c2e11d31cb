"""Times `denoise` beside Open3D's statistical filter, and compares `cell: 0` with its result.

Needs laspy with lazrs, h5py and open3d. The exit status is 1 if a target is missed. The step's time
is the CPU time of a run with it, less that of a run with no steps.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from common import add_common_arguments, describe_machine, in_own_process, make_cloud, measure

K, STD_RATIO, LEAST_SPEEDUP = 20, 2, 5

Timed = tuple[float, NDArray[np.bool_]]  # seconds, and which points are noise


def run_open3d(path: Path) -> Timed:
    """In CPU seconds, without reading."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import laspy
    import open3d

    xyz = laspy.read(path).xyz
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz))
    start = time.process_time()
    _, kept = cloud.remove_statistical_outlier(K, STD_RATIO)
    seconds = time.process_time() - start
    noise = np.ones(len(xyz), bool)
    noise[kept] = False
    return seconds, noise


def run_harrow(harrow: Path, path: Path, step: str, *options: str) -> Timed:
    output = path.parent / "out"
    job = ["run", "lidar-features", "--input", path, "--output", output, "--device", "cpu"]
    usage = measure([harrow, *job, "--threads", 1, "--set", f"steps=[{step}]", *options])
    with h5py.File(output / "tiles" / f"{path.name}.h5") as result:
        noise = result["points/noise"][:] == 1 if step else np.zeros(0, bool)
    shutil.rmtree(output)
    return usage.cpu_seconds, noise


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    arguments = parser.parse_args()
    whole = f"{{denoise: {{cell: 0, k: {K}, std_ratio: {STD_RATIO}}}}}"
    with tempfile.TemporaryDirectory() as folder:
        cloud = make_cloud(arguments.tiles, Path(folder))
        peer_seconds, peer_noise = in_own_process(run_open3d, cloud.path)
        print(f"{cloud.points:,} points on {describe_machine()}\n")
        print(f"{'Open3D':18}{peer_seconds:6.2f} s")

        def least_seconds(step: str) -> float:
            runs = range(arguments.repeats)
            return min(run_harrow(arguments.harrow, cloud.path, step)[0] for _ in runs)

        idle_seconds = least_seconds("")
        print(f"{'read and write':18}{idle_seconds:6.2f} s")
        all_met = True
        for name, step in [("denoise", "denoise"), ("with cell: 0", whole)]:
            seconds = least_seconds(step) - idle_seconds
            all_met &= peer_seconds / seconds >= LEAST_SPEEDUP
            print(f"{name:18}{seconds:6.2f} s{peer_seconds / seconds:6.1f} x", end="")
            print(f"   at least {LEAST_SPEEDUP}")
        _, noise = run_harrow(arguments.harrow, cloud.path, whole, "--memory", "16M")
    differing = np.count_nonzero(noise != peer_noise)
    print(f"\ncell: 0 in 16M: {differing} differ from Open3D's {peer_noise.sum():,} outliers")
    return 0 if all_met and differing == 0 else 1


if __name__ == "__main__":
    sys.exit(main())
