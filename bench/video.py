"""Video: decoding and preprocessing beside OpenCV, two ranks on one long video, and memory.

It needs the Python packages of OpenCV and ONNX, and ffmpeg on the PATH or in .env.
"""

import argparse
import json
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from common import ROOT, Usage, add_program_arguments, describe_machine, in_own_process, measure

FFMPEG = shutil.which("ffmpeg", path=f"{ROOT / '.env/bin'}:{os.environ['PATH']}")
SIDE = 640


def ffmpeg(*arguments: object) -> None:
    measure([FFMPEG, "-v", "error", *arguments])


def repeated(video: Path, times: int, folder: Path) -> Path:
    long = folder / f"{video.stem}-{times}.mp4"
    ffmpeg("-stream_loop", times - 1, "-i", video, "-c", "copy", long)
    return long


def run(harrow: Path, video: Path, pipeline: dict[str, object], options: Sequence[object]) -> Usage:
    job, output = video.parent / "job.json", video.parent / "out"
    job.write_text(json.dumps({"pipelines": {"v": {"video": str(video), **pipeline}}}))
    usage = measure([harrow, "run", job, "--output", output, "--device", "cpu", *options])
    shutil.rmtree(output)
    return usage


def opencv_seconds(video: Path) -> tuple[float, int]:
    import cv2

    cv2.setNumThreads(1)
    start, frames = time.process_time(), 0
    capture = cv2.VideoCapture(str(video), cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
    while (frame := capture.read()[1]) is not None:
        cv2.dnn.blobFromImage(frame, 1 / 255, (SIDE, SIDE), swapRB=True)
        frames += 1
    return time.process_time() - start, frames


def write_idle_model(path: Path) -> None:
    import onnx.parser

    onnx.save(
        onnx.parser.parse_model(
            f"""<ir_version: 8, opset_import: ["" : 13]>
            idle (float[N, 3, {SIDE}, {SIDE}] tensor) => (float[N, 3, 1, 1] corner)
            <int64[2] zeros = {{0, 0}}, int64[2] ones = {{1, 1}}, int64[2] axes = {{2, 3}}>
            {{ corner = Slice(tensor, zeros, ones, axes) }}"""
        ),
        path,
    )


def beside_opencv(harrow: Path, video: Path, repeats: int) -> None:
    """Both make every frame's float32 tensor, with the same filter, and store none.

    Harrow would skip a step whose output nobody reads, so a model takes one pixel of each.
    """
    model = video.parent / "idle.onnx"
    in_own_process(write_idle_model, model)
    steps = [{"preprocess": {"size": SIDE, "antialias": False}}, {"infer": {"model": str(model)}}]
    pipeline: dict[str, object] = {"steps": steps, "keep": ["index", "time", "corner"]}
    ours, theirs = [], []
    for _ in range(repeats):
        ours.append(run(harrow, video, pipeline, ["--threads", 1]).cpu_seconds)
        seconds, frames = in_own_process(opencv_seconds, video)
        theirs.append(seconds)
    print(
        f"decode and preprocess, {frames} frames, one thread: Harrow {min(ours):.2f} CPU s, "
        f"OpenCV {min(theirs):.2f}; {min(theirs) / min(ours):.2f} times as fast"
    )


def on_two_ranks(harrow: Path, video: Path, repeats: int) -> None:
    pipeline: dict[str, object] = {"steps": ["motion"]}
    seconds = [
        [
            run(harrow, video, pipeline, ["--threads", 1, "--ranks", ranks]).wall_seconds
            for ranks in (1, 2)
        ]
        for _ in range(repeats)
    ]
    one, two = map(min, zip(*seconds, strict=True))
    print(f"one long video: 1 rank {one:.2f} s, 2 ranks {two:.2f} s; {one / two:.2f} times as fast")


def memory(harrow: Path, folder: Path) -> None:
    minute = folder / "minute.mp4"
    ffmpeg("-f", "lavfi", "-i", "testsrc2=s=160x120:r=30:d=60", "-g", 60, "-c:v", "mpeg4", minute)
    steps = ["motion", {"events": {"of": "motion", "above": 1}}]
    short, long = (
        run(harrow, video, {"steps": steps}, ["--threads", 1]).peak_bytes / 2**20
        for video in (minute, repeated(minute, 60, folder))
    )
    print(f"peak memory: 1 minute {short:.0f} MiB, 1 hour {long:.0f} MiB; {long / short:.2f} times")


def main() -> None:
    parts = ["opencv", "ranks", "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser, repeats=2)
    parser.add_argument(
        "--video",
        type=Path,
        default=ROOT.parent / "shared/data/vision/people/pets09_first200.mp4",
        help="a clip of about 20 s, which is repeated to make longer ones",
    )
    parser.add_argument("--only", choices=parts, help="one of the measurements")
    arguments = parser.parse_args()
    if not FFMPEG:
        sys.exit("there is no ffmpeg to make the videos with")
    print(describe_machine())
    chosen = [arguments.only] if arguments.only else parts
    with tempfile.TemporaryDirectory() as scratch:
        folder, harrow = Path(scratch), arguments.harrow.resolve()
        if "opencv" in chosen:
            beside_opencv(harrow, repeated(arguments.video, 6, folder), arguments.repeats)
        if "ranks" in chosen:
            on_two_ranks(harrow, repeated(arguments.video, 45, folder), arguments.repeats)
        if "memory" in chosen:
            memory(harrow, folder)


if __name__ == "__main__":
    main()
