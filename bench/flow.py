"""The `flow` step beside OpenCV's DIS medium: end-point error, and time on one thread.

Both start from RGB, and times are CPU seconds. Harrow runs over frames that alternate between the
two pictures of a pair. Its time is that of the whole run, storing the fields included, less that of
a run that only takes the frames' difference.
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
UNKNOWN = 1e9


@dataclass(frozen=True)
class Pair:
    name: str
    first: Any
    second: Any
    truth: Any

    def error_of(self, flow: Any) -> float:
        known = (np.abs(self.truth) < UNKNOWN).all(axis=2)
        return float(np.linalg.norm(flow - self.truth, axis=2)[known].mean())


def read(path: Path) -> Any:
    picture = cv2.imread(str(path))
    if picture is None:
        raise SystemExit(f"cannot read {path}; name the data's folder with --data")
    return picture


def pairs(data: Path) -> Iterator[Pair]:
    for name in ("RubberWhale", "Urban2"):
        folder = data / "flow" / name
        truth = cv2.readOpticalFlow(str(folder / "flow10.flo"))
        pair = Pair(name, read(folder / "frame10.png"), read(folder / "frame11.png"), truth)
        yield pair
        random = np.random.default_rng(0)
        first, second = (
            np.clip(picture + random.normal(0, 8, picture.shape), 0, 255).astype(np.uint8)
            for picture in (pair.first, pair.second)
        )
        yield Pair(f"{name}, noisy", first, second, truth)
    folder = data / "stereo/motorcycle"
    left = read(folder / "left.png")
    disparity = np.asarray(cv2.imread(str(folder / "disp_left.pfm"), cv2.IMREAD_UNCHANGED))
    truth = np.dstack([-np.nan_to_num(disparity, posinf=UNKNOWN), np.zeros(disparity.shape)])
    yield Pair("Motorcycle stereo pair", left, read(folder / "right.png"), truth)
    pan = np.full((360, 530, 2), [60.0, 35.0])
    yield Pair("Pan of 69 pixels", left[40:400, 70:600], left[5:365, 10:540], pan)


def run_harrow(harrow: Path, pair: Pair, quality: str, repeats: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "clip").mkdir()
        for index in range(PAIRS_IN_A_RUN + 1):
            cv2.imwrite(str(folder / f"clip/{index}.png"), pair.second if index % 2 else pair.first)
        seconds = []
        for step in ("motion", {"flow": {"quality": quality}}):
            pipeline = {"frames": "clip", "frame_rate": 1, "steps": [step]}
            job = folder / "job.yaml"
            job.write_text(json.dumps({"output": "o", "pipelines": {"p": pipeline}}))
            command = [harrow, "run", job, "--device", "cpu", "--threads", 1, "--force"]
            seconds.append(min(measure(command).cpu_seconds for _ in range(repeats)))
        with h5py.File(folder / "o/p/clip.h5") as result:
            return pair.error_of(result["frames/flow"][1]), (
                seconds[1] - seconds[0]
            ) / PAIRS_IN_A_RUN


def run_opencv(pair: Pair, repeats: int) -> tuple[float, float]:
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    no_first_guess: Any = None
    seconds = []
    for _ in range(repeats + 1):
        start = time.process_time()
        first, second = (cv2.cvtColor(p, cv2.COLOR_BGR2GRAY) for p in (pair.first, pair.second))
        flow = dis.calc(first, second, no_first_guess)
        seconds.append(time.process_time() - start)
    return pair.error_of(flow), min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/vision")
    parser.add_argument("--quality", default="medium", help="of Harrow's flow")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    print(f"{describe_machine()}; OpenCV {cv2.__version__}")
    print(f"{'':24}{'Harrow':>18}{'DIS medium':>20}   times as fast")
    for pair in pairs(arguments.data):
        ours = run_harrow(arguments.harrow, pair, arguments.quality, arguments.repeats)
        theirs = run_opencv(pair, arguments.repeats)
        figures = "".join(f"{error:7.3f} px {1e3 * s:5.1f} ms" for error, s in (ours, theirs))
        print(f"{pair.name:24}{figures}{theirs[1] / ours[1]:16.2f}")


if __name__ == "__main__":
    main()
