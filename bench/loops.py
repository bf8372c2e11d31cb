"""Loop closing in `slam`: the end error with and without it, and the memory for an hour.

The end error is the distance of the last pose from the truth. One camera's path is first scaled to
the true length. `--memory hour` runs 36,000 frames, and `--memory closing` closes loops alone on an
hour's keyframes without pictures (build/bench/bench_loops).
"""

import argparse
import json
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from rooms import SEQUENCES, Sequence, oval, write_sequence

from common import Usage, add_program_arguments, describe_machine, measure

HOUR = 36000
LAP = 120


@dataclass(frozen=True)
class Outcome:
    poses: Any
    loops: int
    is_whole: bool  # every frame is tied to the first
    usage: Usage

    def errors(self, sequence: Sequence, is_stereo: bool) -> Any:
        path = self.poses[:, :3, 3]
        length = np.nansum(np.linalg.norm(np.diff(path, axis=0), axis=1))
        scale = 1 if is_stereo else sequence.length() / length
        return np.linalg.norm(scale * path - sequence.truth()[:, :3, 3], axis=1)


def run_slam(harrow: Path, folder: Path, output: Path, is_stereo: bool, **options: Any) -> Outcome:
    pipeline = {
        "frames": str(folder / "left"),
        "frame_rate": 10,
        "calibration": str(folder / "calib.txt"),
        "steps": [{"slam": options}],
    }
    if is_stereo:
        pipeline["right"] = str(folder / "right")
    job = output.with_suffix(".yaml")
    job.write_text(json.dumps({"output": str(output), "pipelines": {"p": pipeline}}))
    usage = measure([harrow, "run", job, "--device", "cpu", "--threads", 1])
    with h5py.File(output / "p/left.h5") as result:
        is_whole = bool((result["frames/piece"][:] == 0).all())
        return Outcome(result["frames/pose"][:], len(result["loops/frame"]), is_whole, usage)


def compare(harrow: Path, sequence: Sequence, folder: Path, scratch: Path) -> None:
    for is_stereo, cameras in ((True, "stereo"), (False, "one camera")):
        output = scratch / f"{sequence.name} {cameras}"
        runs = [run_slam(harrow, folder, output, is_stereo, loops=loops) for loops in (False, True)]
        before, after = (1e3 * run.errors(sequence, is_stereo) for run in runs)
        print(
            f"{sequence.name:16}{cameras:12}{sequence.length():5.1f} m{runs[1].loops:7}"
            f"{before[-1]:10.1f}{after[-1]:8.1f}{before[-1] / after[-1]:8.1f}"
            f"{np.nanmean(before):10.1f}{np.nanmean(after):8.1f}",
            "" if runs[0].is_whole else "  tracking was lost",
        )


def run_hour(harrow: Path, scratch: Path) -> None:
    """At this size every frame has all its features, and snapshots are as large as they get. The
    pace makes a keyframe of every third or fourth."""
    lap = replace(SEQUENCES["ring"], poses=oval(LAP + 1, 5, 7)[:LAP], size=(320, 240))
    pictures, folder = scratch / "lap", scratch / "hour"
    write_sequence(lap, pictures)
    for side in ("left", "right"):
        (folder / side).mkdir(parents=True)
        for index in range(HOUR):
            picture = pictures / f"{side}/{index % LAP:06}.png"
            (folder / f"{side}/{index:06}.png").symlink_to(picture)
    (folder / "calib.txt").symlink_to(pictures / "calib.txt")
    run = run_slam(harrow, folder, folder / "out", True)
    whole = replace(lap, poses=lap.poses[np.arange(HOUR) % LAP])
    print(
        f"{HOUR} stereo frames: {run.usage.peak_bytes >> 20} MiB,"
        f" {run.usage.cpu_seconds:.0f} s, {run.loops} loops,"
        f" at most {np.nanmax(run.errors(whole, True)):.2f} m out in {whole.length():.0f} m"
    )


def measure_closing(harrow: Path) -> None:
    for laps, cameras in ((1, "stereo"), (30, "mono")):
        command = [harrow.parent / "bench/bench_loops", HOUR // 3, laps, cameras]
        got = json.loads(subprocess.check_output([str(word) for word in command]))
        print(
            f"{HOUR // 3} keyframes of up to 600 features, {laps} lap(s), {cameras}:"
            f" {got['peak_mib']} MiB with the keyframes, {got['seconds']} s, {got['loops']} loops,"
            f" worst error from {got['worst_before']} to {got['worst_after']} m"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser, repeats=None)
    parser.add_argument("--sequences", nargs="+", choices=SEQUENCES, default=list(SEQUENCES))
    parser.add_argument("--pictures", type=Path, help="a folder that keeps them for the next time")
    parser.add_argument("--memory", choices=("hour", "closing"), help="measure that")
    arguments = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        if arguments.memory == "hour":
            run_hour(arguments.harrow, scratch)
        elif arguments.memory == "closing":
            measure_closing(arguments.harrow)
        else:
            print(f"{'':46}{'end error, mm':26}mean error, mm")
            print(f"{'':31}path  loops   without    with   ratio   without    with")
            for sequence in (SEQUENCES[chosen] for chosen in arguments.sequences):
                folder = (arguments.pictures or scratch).resolve() / sequence.name
                if not folder.exists():
                    write_sequence(sequence, folder)
                compare(arguments.harrow, sequence, folder, scratch)


if __name__ == "__main__":
    main()
