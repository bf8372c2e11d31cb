"""The `stereo` step beside OpenCV's SGBM in its 3-way mode: wrong pixels, and time on one thread.

A pixel is wrong if it is over 2 px from its true disparity. SGBM gets a padded left edge, and its
holes are filled from the farther side. Both start from RGB, and times are CPU seconds. Harrow's is
that of a whole run over copies of the pair, storing the fields included, less that of a run which
only takes the difference of as many pictures.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np

from common import ROOT, add_program_arguments, describe_machine, measure

PAIRS_IN_A_RUN = 16
RENDERED_DISPARITIES = 64


@dataclass(frozen=True)
class Pair:
    name: str
    left: Any
    right: Any
    truth: Any  # NaN where unknown
    disparities: int

    def percent_wrong(self, disparity: Any) -> float:
        known = np.isfinite(self.truth)
        return 100 * float(np.mean(~(np.abs(disparity - self.truth) <= 2)[known]))


def read_pair(folder: Path) -> Pair:
    about = json.loads((folder / "meta.json").read_text())
    stored = np.asarray(cv2.imread(str(folder / about["truth"]), cv2.IMREAD_UNCHANGED), float)
    truth = np.atleast_3d(np.where(stored == float(about["unknown"]), np.nan, stored))[..., 0]
    left, right = (cv2.imread(str(folder / name)) for name in ("left.png", "right.png"))
    return Pair(folder.name, left, right, truth / about["divide_by"], about["num_disparities"])


def as_bytes(picture: Any) -> Any:
    return np.clip(picture, 0, 255).round().astype(np.uint8)


def render(photos: list[Any], seed: int, height: int = 240, width: int = 480) -> tuple[Any, ...]:
    """Both pictures and the truth of a wall, a floor and seven slanted shapes that bear photos."""
    random = np.random.default_rng(seed)
    y, x = np.indices((2 * height, 2 * width)) / 2
    pictures, nearest = np.zeros((2, *x.shape, 3)), np.zeros((2, *x.shape))
    planes = [(width / 2, height / 2, 7.0, 0.008, 0.0), (width / 2, height * 0.55, 7.0, 0.0, 0.25)]
    planes += [
        tuple(random.uniform((0, 0, 15, -0.07, -0.07), (width, height, 48, 0.07, 0.07)))
        for _ in range(7)
    ]
    for number, (cx, cy, middle, across, down) in enumerate(planes):
        photo, corner = photos[random.integers(len(photos))], random.uniform(0, 300, 2)
        radii, power = random.uniform(12, 80, 2), random.choice([2, 8])
        for eye in (0, 1):
            u = (x + middle - across * cx + down * (y - cy)) / (1 - across) if eye else x
            disparity = middle + across * (u - cx) + down * (y - cy)
            inside = ((u - cx) / radii[0]) ** power + ((y - cy) / radii[1]) ** power < 1
            seen = (disparity > nearest[eye]) & (inside | (number < 2))
            column, row = (np.dstack([u, y]) + corner).astype(np.float32).transpose(2, 0, 1)
            colours = cv2.remap(photo, column, row, cv2.INTER_CUBIC, None, cv2.BORDER_REFLECT)
            pictures[eye][seen], nearest[eye][seen] = colours[seen], disparity[seen]
    taken = pictures.reshape(2, height, 2, width, 2, 3).mean(axis=(2, 4))
    return *as_bytes(taken + random.normal(0, 1, taken.shape)), nearest[0, ::2, ::2]


def degraded(pair: Pair) -> Iterator[Pair]:
    both = (pair.left, pair.right)
    noise = np.random.default_rng(0).normal(0, 4, (2, *pair.left.shape))
    files = [cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 30])[1] for picture in both]
    for name, (left, right) in {
        "dim and noisy": as_bytes(np.array([0.7 * pair.left, 0.6 * pair.right]) + noise),
        "JPEG 30": [cv2.imdecode(file, cv2.IMREAD_COLOR) for file in files],
        "a stop apart": (pair.left, as_bytes(pair.right * 0.5 ** (1 / 2.2))),
    }.items():
        yield Pair(f"{pair.name}, {name}", left, right, pair.truth, pair.disparities)


def pairs(data: Path) -> Iterator[Pair]:
    folders = sorted(path.parent for path in data.glob("stereo/*/meta.json"))
    if not folders:
        raise SystemExit(f"there are no pairs in {data}; name the data's folder with --data")
    for pair in map(read_pair, folders):
        yield pair
        yield from degraded(pair)
    photos = [np.asarray(cv2.imread(str(path))) for path in sorted(data.glob("coco/*.jpg"))]
    scenes = [render(photos, seed) for seed in range(100, 108)]
    left, right, truth = (np.vstack(each) for each in zip(*scenes, strict=True))
    rendered = Pair("rendered", left, right, truth, RENDERED_DISPARITIES)
    yield rendered
    yield from degraded(rendered)


def run_harrow(harrow: Path, pair: Pair, repeats: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for eye, picture in (("left", pair.left), ("right", pair.right)):
            (folder / eye).mkdir()
            for index in range(PAIRS_IN_A_RUN):
                cv2.imwrite(str(folder / f"{eye}/{index}.bmp"), picture)
        step = {"stereo": {"max_disparity": pair.disparities, "fill": True}}
        seconds = []
        for pipeline in (
            {"frames": ["left", "right"], "steps": ["motion"]},
            {"frames": "left", "right": "right", "steps": [step]},
        ):
            job = folder / "job.yaml"
            job.write_text(json.dumps({"output": "o", "pipelines": {"p": pipeline}}))
            command = [harrow, "run", job, "--device", "cpu", "--threads", 1, "--force"]
            seconds.append(min(measure(command).cpu_seconds for _ in range(repeats)))
        with h5py.File(folder / "o/p/left.h5") as result:
            wrong = pair.percent_wrong(result["frames/disparity"][0])
        return wrong, (seconds[1] - seconds[0]) / PAIRS_IN_A_RUN


def fill_from_background(disparity: Any) -> Any:
    known = np.pad(
        np.where(disparity < 0, np.nan, disparity), ((0, 0), (1, 1)), constant_values=np.inf
    )
    ends = []
    for way in (1, -1):
        rows = known[:, ::way]
        last = np.maximum.accumulate(np.where(np.isnan(rows), 0, np.arange(rows.shape[1])), axis=1)
        ends.append(np.take_along_axis(rows, last, axis=1)[:, ::way])
    return np.minimum(*ends)[:, 1:-1]


def run_opencv(pair: Pair, repeats: int) -> tuple[float, float]:
    matcher = cv2.StereoSGBM.create(
        numDisparities=pair.disparities,
        blockSize=5,
        P1=8 * 25,
        P2=32 * 25,
        disp12MaxDiff=1,
        uniquenessRatio=10,
        speckleWindowSize=100,
        speckleRange=2,
        mode=cv2.STEREO_SGBM_MODE_SGBM_3WAY,
    )
    seconds = []
    for _ in range(repeats + 1):
        start = time.process_time()
        left, right = (
            np.pad(cv2.cvtColor(p, cv2.COLOR_BGR2GRAY), ((0, 0), (pair.disparities, 0)), "edge")
            for p in (pair.left, pair.right)
        )
        sixteenths = np.asarray(matcher.compute(left, right))
        seconds.append(time.process_time() - start)
    disparity = fill_from_background(sixteenths[:, pair.disparities :] / 16)
    return pair.percent_wrong(disparity), min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/vision")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"{describe_machine()}; OpenCV {cv2.__version__}")
    print(f"{'':28}{'Harrow':>17}{'SGBM 3-way':>17}   times as fast")
    for pair in pairs(arguments.data):
        ours = run_harrow(arguments.harrow, pair, arguments.repeats)
        theirs = run_opencv(pair, arguments.repeats)
        figures = "".join(f"{wrong:7.2f}% {1e3 * s:5.1f} ms" for wrong, s in (ours, theirs))
        print(f"{pair.name:28}{figures}{theirs[1] / ours[1]:16.2f}")


if __name__ == "__main__":
    main()
