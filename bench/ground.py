"""Scores the ground step beside PDAL's SMRF and CSF, and times it beside SMRF with hag_nn.

Needs laspy with lazrs, h5py, and the pdal program beside this Python or on PATH. Everything has its
default options. The exit status is 1 if a target is missed.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import h5py
import laspy
import numpy as np
from numpy.typing import NDArray

from common import add_common_arguments, describe_machine, make_cloud, measure

Labels = tuple[NDArray[np.bool_], NDArray[np.bool_]]  # found, and the survey's own
FORGET_CLASSES = {"type": "filters.assign", "value": "Classification = 1"}


def run_pdal(pdal: str, stages: list[object], folder: Path) -> float:
    """Returns its CPU seconds."""
    pipeline = folder / "pipeline.json"
    pipeline.write_text(json.dumps(stages))
    return measure([pdal, "pipeline", pipeline], {"OMP_NUM_THREADS": "1"}).cpu_seconds


def reader(path: Path) -> dict[str, object]:
    return {"type": "readers.las", "filename": str(path), "threads": 1}


def run_harrow(harrow: Path, cloud: Path, output: Path, method: str) -> float:
    """Returns its CPU seconds."""
    shutil.rmtree(output, ignore_errors=True)
    job = ["run", "lidar-ground", "--input", cloud, "--output", output, "--set", f"method={method}"]
    return measure([harrow, *job, "--device", "cpu", "--threads", 1]).cpu_seconds


def label_with_harrow(harrow: Path, method: str, site: Path, folder: Path) -> Labels:
    run_harrow(harrow, site, folder / "out", method)
    with h5py.File(folder / "out/tiles" / f"{site.name}.h5") as result:
        return result["points/ground"][:] == 1, result["points/source_class"][:] == 2


def label_with_pdal(pdal: str, method: str, site: Path, folder: Path) -> Labels:
    """The filters may reorder the points, so each carries its label along."""
    keep = {"type": "filters.ferry", "dimensions": "Classification=>UserData"}
    written = folder / "labelled.las"
    stages = [reader(site), keep, FORGET_CLASSES, {"type": f"filters.{method}"}, str(written)]
    run_pdal(pdal, stages, folder)
    points = laspy.read(written)
    return np.asarray(points.classification) == 2, np.asarray(points.user_data) == 2


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def compare_accuracy(harrow: Path, pdal: str, tiles: Path, folder: Path) -> bool:
    samples = sorted((tiles.parent / "isprs").glob("*.laz"))
    block = make_cloud(tiles, folder, copies=1).path
    print(f"{'total error, %':16}" + "".join(f"{site.stem:>8}" for site in samples), end="")
    print(f"{'mean':>8}{'block IoU':>12}")
    error, iou = {}, {}
    for name, label in {
        "Harrow smrf": partial(label_with_harrow, harrow, "smrf"),
        "Harrow cloth": partial(label_with_harrow, harrow, "cloth"),
        "PDAL smrf": partial(label_with_pdal, pdal, "smrf"),
        "PDAL csf": partial(label_with_pdal, pdal, "csf"),
    }.items():
        *sites, (found, known) = (label(site, folder) for site in [*samples, block])
        errors = [100 * np.mean(a != b) for a, b in sites]
        error[name] = np.mean(errors)
        iou[name] = 100 * (found & known).sum() / (found | known).sum()
        print(f"{name:16}" + "".join(f"{value:8.2f}" for value in [*errors, error[name]]), end="")
        print(f"{iou[name]:12.1f}")
    default = error["Harrow smrf"] <= 4.5 and iou["Harrow smrf"] >= 95
    cloth = error["Harrow cloth"] < error["PDAL csf"] and iou["Harrow cloth"] > iou["PDAL csf"]
    print(f"\nerror at most 4.5 and IoU at least 95: {verdict(default)}")
    print(f"the cloth beats CSF on both: {verdict(cloth)}\n")
    return bool(default and cloth)


def compare_speed(harrow: Path, pdal: str, tiles: Path, folder: Path, repeats: int) -> bool:
    cloud = make_cloud(tiles, folder)
    run_seconds, step_seconds = [], []
    for _ in range(repeats):
        run_seconds.append(run_harrow(harrow, cloud.path, folder / "out", "smrf"))
        status = json.loads(subprocess.check_output([harrow, "status", folder / "out", "--json"]))
        step_seconds.append(status["last_run"]["step_seconds"]["ground"])
    read, null = [reader(cloud.path), FORGET_CLASSES], {"type": "writers.null"}
    filters = [{"type": "filters.smrf"}, {"type": "filters.hag_nn"}]
    pdal_read = run_pdal(pdal, [*read, null], folder)
    pdal_run = run_pdal(pdal, [*read, *filters, null], folder)

    print(f"{cloud.points:,} points on {describe_machine()}; one thread")
    ratios = []
    for name, ours, theirs in [
        ("whole run, CPU", min(run_seconds), pdal_run),
        ("ground and heights", min(step_seconds), pdal_run - pdal_read),
    ]:
        ratios.append(theirs / ours)
        print(f"{name:20}Harrow {ours:5.2f} s   PDAL {theirs:5.2f} s   {ratios[-1]:5.1f} x")
    print(f"both at least 3: {verdict(min(ratios) >= 3)}")
    return bool(min(ratios) >= 3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    arguments = parser.parse_args()
    pdal = shutil.which("pdal", path=Path(sys.executable).parent) or shutil.which("pdal")
    if not pdal:
        parser.error("the pdal program is neither beside this Python nor on PATH")
    with tempfile.TemporaryDirectory() as folder:
        common = arguments.harrow, pdal, arguments.tiles, Path(folder)
        met = [compare_accuracy(*common), compare_speed(*common, arguments.repeats)]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
