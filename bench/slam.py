"""The `slam` step beside OpenCV's Lucas-Kanade and PnP: drift, and speed on one thread.

Both decode the two videos, and times are CPU seconds. The end error is the distance between the
last position and the true one, over the length of the path. One camera's path is first scaled by
least squares, with no other alignment.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import h5py
import numpy as np

from common import ROOT, describe_machine, measure


@dataclass(frozen=True)
class Trajectory:
    positions: Any
    seconds: float


def frames_of(path: Path) -> Iterator[Any]:
    video = cv2.VideoCapture(str(path), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := video.read())[0]:
        yield cv2.cvtColor(frame[1], cv2.COLOR_BGR2GRAY)


def follow(first: Any, second: Any, corners: Any) -> tuple[Any, Any]:
    """Where the corners go, and whether they then come back."""
    there, found, _ = cv2.calcOpticalFlowPyrLK(first, second, corners, corners.copy(), maxLevel=4)
    back, returned, _ = cv2.calcOpticalFlowPyrLK(second, first, there, there.copy(), maxLevel=4)
    near = np.linalg.norm(back - corners, axis=1) < 1
    return there, near & (found.ravel() == 1) & (returned.ravel() == 1)


def run_opencv(folder: Path) -> Trajectory:
    left_matrix, right_matrix = np.loadtxt(folder / "calib.txt", usecols=range(1, 13))[:2]
    camera = left_matrix.reshape(3, 4)[:, :3].copy()
    start = time.process_time()
    poses = [np.eye(4)]
    pairs = zip(frames_of(folder / "left.mp4"), frames_of(folder / "right.mp4"), strict=True)
    left, right = next(pairs)
    for next_left, next_right in pairs:
        corners = np.reshape(cv2.goodFeaturesToTrack(left, 1000, 0.01, 10), (-1, 2))
        beside, in_right = follow(left, right, corners)
        ahead, in_next = follow(left, next_left, corners)
        disparity, rise = (corners - beside).T
        good = in_right & in_next & (disparity > 1) & (np.abs(rise) < 1)
        rays = np.c_[corners[good], np.ones(good.sum())] @ np.linalg.inv(camera).T
        points = rays * (-right_matrix[3] / disparity[good])[:, None]
        _, turn, shift, _ = cv2.solvePnPRansac(
            points, ahead[good], camera, np.zeros(4), reprojectionError=1.5
        )
        motion = np.vstack([np.c_[cv2.Rodrigues(turn)[0], shift], [0, 0, 0, 1]])
        poses.append(poses[-1] @ np.linalg.inv(motion))
        left, right = next_left, next_right
    return Trajectory(np.array(poses)[:, :3, 3], time.process_time() - start)


def run_harrow(harrow: Path, folder: Path, *options: str) -> Trajectory:
    output = Path(tempfile.mkdtemp())
    job = ["run", "visual-slam", "--input", folder / "left.mp4", "--output", output]
    usage = measure([harrow, *job, "--device", "cpu", "--threads", 1, *options])
    with h5py.File(output / "slam/left.mp4.h5") as result:
        positions = result["frames/pose"][:, :3, 3]
    shutil.rmtree(output)
    return Trajectory(positions, usage.cpu_seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--harrow", type=Path, default=ROOT / "build/harrow", help="the program")
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared/data/vision/odometry/kitti05_turn",
        help="a folder with left.mp4, right.mp4, and KITTI's calib.txt and poses.txt",
    )
    parser.add_argument("--quarter", default="1.5", help="a `segment` that gives four segments")
    arguments = parser.parse_args()
    cv2.setNumThreads(1)
    truth = np.loadtxt(arguments.data / "poses.txt").reshape(-1, 3, 4)[:, :, 3]
    length = np.linalg.norm(np.diff(truth, axis=0), axis=1).sum()

    def report(name: str, found: Trajectory, *, to_scale: bool = False) -> Any:
        positions = found.positions
        if to_scale:
            positions = positions * (positions * truth).sum() / (positions**2).sum()
        error = np.linalg.norm(positions[-1] - truth[-1]) / length
        rate = len(truth) / found.seconds
        print(f"{name:34} end error {error:6.2%} {rate:6.1f} frames/s", end="")
        print(f", {peer.seconds / found.seconds:4.1f} times OpenCV's")
        return positions

    print(f"{describe_machine()}; {len(truth)} frames, {length:.1f} m")
    peer = run_opencv(arguments.data)
    report("OpenCV, stereo", peer)
    for name, options in (("stereo", ()), ("one camera", ("--set", "right=null"))):
        paths = {}
        for segment in ("auto", "1h", arguments.quarter):
            found = run_harrow(
                arguments.harrow, arguments.data, *options, "--set", f"segment={segment}"
            )
            label = f"Harrow, {name}, segment {segment}"
            paths[segment] = report(label, found, to_scale=bool(options))
        gap = np.linalg.norm(paths["1h"] - paths[arguments.quarter], axis=1).max() / length
        print(f"  one segment and four differ by at most {gap:.3%} of the path")


if __name__ == "__main__":
    main()
