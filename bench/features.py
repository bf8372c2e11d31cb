"""Times the features step and the whole LAZ-to-HDF5 run beside Open3D and PDAL, at k = 20.

Needs laspy with lazrs, open3d, and the pdal program beside this Python or on PATH. The exit status
is 1 if a target is missed. Use an idle machine: steps and scaling are timed by the wall clock. PDAL
takes about a minute, and runs only once.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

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

K = 20


def time_open3d_normals(path: Path) -> float:
    """CPU seconds for the index and the normals, without reading."""
    os.environ["OMP_NUM_THREADS"] = "1"
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    import laspy
    import open3d

    xyz = laspy.read(path).xyz
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz - xyz.min(axis=0)))
    start = time.process_time()
    cloud.estimate_normals(open3d.geometry.KDTreeSearchParamKNN(K))
    return time.process_time() - start


def run_pdal(pdal: str, cloud: Cloud) -> Usage:
    """Reads and computes the same measures, but writes nothing. Its knn leaves the point out."""
    features = {
        "type": "filters.covariancefeatures",
        "knn": K - 1,
        "threads": 1,
        "mode": "raw",
        "feature_set": "Linearity,Planarity,Scattering,Anisotropy,SurfaceVariation,Verticality",
    }
    reader = {"type": "readers.las", "filename": str(cloud.path), "threads": 1}
    pipeline = cloud.path.with_suffix(".json")
    pipeline.write_text(json.dumps([reader, features, {"type": "writers.null"}]))
    return measure([pdal, "pipeline", pipeline], {"OMP_NUM_THREADS": "1"})


def step_seconds(runs: list[Run]) -> float:
    return min(float(run.last_run["step_seconds"]["features"]) for run in runs)


def wall_seconds(runs: list[Run]) -> float:
    return min(run.usage.wall_seconds for run in runs)


def report(cloud: Cloud, one: list[Run], two: list[Run], open3d: float, pdal: Usage) -> bool:
    cpu_seconds = min(run.usage.cpu_seconds for run in one)
    print(f"{cloud.points:,} points on {describe_machine()}\n")
    for name, seconds in [
        ("Open3D normals, CPU", open3d),
        ("PDAL read and features, CPU", pdal.cpu_seconds),
        ("Harrow step, 1 thread", step_seconds(one)),
        ("Harrow run, 1 thread, CPU", cpu_seconds),
        ("Harrow run, 1 thread", wall_seconds(one)),
        ("Harrow run, 2 threads", wall_seconds(two)),
    ]:
        print(f"{name:30}{seconds:8.2f} s")
    print()

    all_met = True
    for name, ratio, target in [
        ("step against Open3D", open3d / step_seconds(one), 5),
        ("run against PDAL", pdal.cpu_seconds / cpu_seconds, 12),
        ("2 threads against 1", wall_seconds(one) / wall_seconds(two), 1.7),
    ]:
        all_met &= ratio >= target
        print(f"{name:30}{ratio:8.2f} x   at least {target}: {verdict(ratio >= target)}")
    peak = max(run.usage.peak_bytes for run in one + two) / cloud.points
    print(f"{'peak bytes a point':30}{peak:8.0f}     under 150: {verdict(peak < 150)}")
    return all_met and peak < 150


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("--simd", help="plain, avx2 or avx512; by default the best there is")
    arguments = parser.parse_args()
    pdal = shutil.which("pdal", path=Path(sys.executable).parent) or shutil.which("pdal")
    if not pdal:
        parser.error("the pdal program is neither beside this Python nor on PATH")
    options = ["--set", f"simd={arguments.simd}"] if arguments.simd else []

    with tempfile.TemporaryDirectory() as folder:
        cloud = make_cloud(arguments.tiles, Path(folder))
        one, two = [], []
        for _ in range(arguments.repeats):
            one.append(run_features(arguments.harrow, cloud, ["--threads", 1, *options]))
            two.append(run_features(arguments.harrow, cloud, ["--threads", 2, *options]))
        open3d = min(
            in_own_process(time_open3d_normals, cloud.path) for _ in range(arguments.repeats)
        )
        return 0 if report(cloud, one, two, open3d, run_pdal(pdal, cloud)) else 1


if __name__ == "__main__":
    sys.exit(main())
