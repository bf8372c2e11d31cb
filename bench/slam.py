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

from common import ROOT, add_program_arguments, describe_machine, measure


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


def run_harrow(harrow: Path, job: object, source: Path, *settings: str) -> Trajectory:
    with tempfile.TemporaryDirectory() as output:
        command = [harrow, "run", job, "--input", source, "--output", output, "--device", "cpu"]
        usage = measure([*command, "--threads", 1, *(f"--set={each}" for each in settings)])
        with h5py.File(next(Path(output).glob("slam/*.h5"))) as result:
            return Trajectory(result["frames/pose"][:, :3, 3], usage.cpu_seconds)


def write_frames(data: Path, folder: Path) -> Path:
    """A job on folders of frames, which unlike a video can be cut anywhere."""
    for side in ("left", "right"):
        (folder / side).mkdir()
        for index, frame in enumerate(frames_of(data / f"{side}.mp4")):
            cv2.imwrite(str(folder / side / f"{index}.bmp"), frame)
    shutil.copy(data / "calib.txt", folder)
    job = folder / "job.yaml"
    job.write_text(
        "pipelines: {slam: {frames: left, right: right, calibration: calib.txt, frame_rate: 1,"
        " steps: [slam]}}"
    )
    return job


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser, repeats=None)
    parser.add_argument(
        "--data",
        type=Path,
        default=ROOT.parent / "shared/data/vision/odometry/kitti05_turn",
        help="a folder with left.mp4, right.mp4, and KITTI's calib.txt and poses.txt",
    )
    arguments = parser.parse_args()
    harrow, data = arguments.harrow, arguments.data
    cv2.setNumThreads(1)
    truth = np.loadtxt(data / "poses.txt").reshape(-1, 3, 4)[:, :, 3]
    length = np.linalg.norm(np.diff(truth, axis=0), axis=1).sum()

    def aligned(found: Trajectory, *, to_scale: bool) -> Any:
        positions = found.positions
        return positions * ((positions * truth).sum() / (positions**2).sum() if to_scale else 1)

    def report(name: str, found: Trajectory, *, to_scale: bool = False) -> None:
        error = np.linalg.norm(aligned(found, to_scale=to_scale)[-1] - truth[-1]) / length
        print(
            f"{name:20} end error {error:5.2%}, {len(truth) / found.seconds:5.1f} frames/s, "
            f"{peer.seconds / found.seconds:4.1f} times OpenCV's"
        )

    print(f"{describe_machine()}; {len(truth)} frames, {length:.1f} m")
    peer = run_opencv(data)
    report("OpenCV, stereo", peer)
    with tempfile.TemporaryDirectory() as scratch:
        job = write_frames(data, Path(scratch))
        for name, settings in (("stereo", ()), ("one camera", ("right=null",))):
            found = run_harrow(harrow, "visual-slam", data / "left.mp4", *settings)
            report(f"Harrow, {name}", found, to_scale=bool(settings))
            one, four = (
                aligned(
                    run_harrow(harrow, job, job.parent / "left", *settings, f"segment={frames}"),
                    to_scale=bool(settings),
                )
                for frames in (len(truth), len(truth) / 4)
            )
            gap = np.linalg.norm(one - four, axis=1).max() / length
            print(f"  one segment and four differ by at most {gap:.3%} of the path")


if __name__ == "__main__":
    main()
