"""Measures `classify` on every labelled site, and times lidar-classify beside PDAL's features.

Needs laspy with lazrs, h5py, and the pdal program beside this Python or on PATH. The exit status is
1 if a target is missed. PDAL takes about a minute, and runs only once. The networks were fitted on
ign_block, ign_sparse and ahn: classifier/fit.py gives their figures when they are left out.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from classifier import sites
from classifier.sites import Array, Survey
from features import run_pdal, verdict

from common import add_common_arguments, describe_machine, make_cloud, measure

Results = Mapping[str, tuple[Array, Mapping[str, Array]]]  # the truth, and Harrow's fields


def generated_town(harrow: Path) -> Survey:
    with tempfile.TemporaryDirectory() as folder:
        measure([harrow, "sample", folder, "--grid", "2x1"])
        return sites.read_survey(sorted(Path(folder).glob("tiles/*")), sites.Site(""))


def classify_sites(harrow: Path, data: Path, steps: Sequence[object]) -> Results:
    surveys = {name: sites.load(data, name) for name in sites.SITES}
    surveys["town"] = generated_town(harrow)
    trials = {k: v for name, site in surveys.items() for k, v in sites.trials(name, site).items()}
    found = sites.run_steps(harrow, list(trials.values()), steps, ["class", "confidence"])
    return {name: (trials[name].truth, fields) for name, fields in zip(trials, found, strict=True)}


def report_confidence(results: Results) -> None:
    edges = [0, 0.6, 0.8, 0.9, 0.99, 1.001]
    bands = [f"{low} to {min(high, 1)}" for low, high in pairwise(edges)]
    print(f"\n{'right, at a confidence of':32}" + "".join(f"{band:>12}" for band in bands))
    for name in ("ign_block", "ign_sparse", "us_house"):
        truth, fields = results[name]
        right = sites.merged(truth) == sites.merged(fields["class"])
        band = np.where(truth < sites.NOT_BUILDING, np.digitize(fields["confidence"], edges), 0)
        shares = [right[band == i + 1].mean() for i in range(len(bands))]
        print(f"{name:32}" + "".join(f"{share:12.1%}" for share in shares))


def report_classes(results: Results) -> bool:
    print(sites.HEADING)
    for name, (truth, fields) in results.items():
        print(sites.describe(name, truth, fields["class"]))
    report_confidence(results)
    print()
    all_met = True
    for name, kind, code, target in [
        ("ign_block", "building", sites.BUILDING, 90),
        ("ign_block", "vegetation", sites.VEGETATION[0], 88),
        ("ahn", "building", sites.BUILDING, 85),
    ]:
        figure = sites.iou(results[name][0], results[name][1]["class"], code)
        all_met &= figure >= target
        label = f"{name}, {kind}"
        print(f"{label:32}{figure:8.1f}    at least {target}: {verdict(figure >= target)}")
    forests = (results[name][1]["class"] for name in ("megaplot", "topography"))
    worst = max(float((classes == sites.BUILDING).mean()) for classes in forests)
    print(f"{'forest called building':32}{worst:9.2%}   under 0.5%: {verdict(worst < 0.005)}")
    return all_met and worst < 0.005


def report_speed(harrow: Path, tiles: Path, pdal: str, repeats: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        cloud = make_cloud(tiles, Path(folder))
        job = [harrow, "run", "lidar-classify", "--input", cloud.path, "--output", f"{folder}/out"]
        options = ["--device", "cpu", "--threads", 1, "--force"]
        ours = min(measure([*job, *options]).cpu_seconds for _ in range(repeats))
        theirs = run_pdal(pdal, cloud).cpu_seconds
    print(f"\n{cloud.points:,} points on {describe_machine()}, one thread")
    print(f"{'PDAL read and features, CPU':32}{theirs:8.2f} s")
    print(f"{'lidar-classify, CPU':32}{ours:8.2f} s")
    print(f"{'ratio':32}{theirs / ours:8.2f} x  over 4: {verdict(theirs > 4 * ours)}")
    return theirs > 4 * ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("--only", choices=["accuracy", "speed"])
    parser.add_argument("--denoise", action="store_true", help="with it first, as in the job")
    arguments = parser.parse_args()
    pdal = shutil.which("pdal", path=Path(sys.executable).parent) or shutil.which("pdal")
    all_met = True
    if arguments.only != "speed":
        steps = [*[{"denoise": {"std_ratio": 5}}] * arguments.denoise, "ground", "classify"]
        all_met &= report_classes(classify_sites(arguments.harrow, arguments.tiles.parent, steps))
    if arguments.only != "accuracy":
        if not pdal:
            parser.error("the pdal program is neither beside this Python nor on PATH")
        all_met &= report_speed(arguments.harrow, arguments.tiles, pdal, arguments.repeats)
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
