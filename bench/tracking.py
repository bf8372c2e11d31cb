"""The `track` step beside supervision's ByteTrack on PETS 2009 S2.L1, scored by motmetrics.

Each tracker is scored twice: with the detector's boxes, and with the boxes that it filters.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

import h5py
import motmetrics
import numpy as np
import supervision

from common import ROOT, add_program_arguments, measure

FRAME_RATE = 10
FRAMES = 200

Boxes = Any  # rows of frame (from 0), id, x1, y1, x2, y2 and, in a file, score


def read_mot(path: Path) -> Boxes:
    rows = np.loadtxt(path, delimiter=",")[:, :7]
    rows[:, 0] -= 1
    rows[:, 4:6] += rows[:, 2:4]
    return rows


def run_harrow(harrow: Path, video: Path, detections: Path, fps: int) -> tuple[Boxes, Boxes]:
    with tempfile.TemporaryDirectory() as scratch:
        steps = [{"import_detections": {"file": str(detections)}}, "track"]
        pipeline = {"video": str(video), "fps": fps, "steps": steps}
        job = Path(scratch) / "job.yaml"
        job.write_text(json.dumps({"output": "out", "pipelines": {"p": pipeline}}))
        measure([harrow, "run", job, "--device", "cpu"])
        with h5py.File(Path(scratch) / f"out/p/{video.name}.h5") as result:
            table = {name: field[:] for name, field in result["detections"].items()}
            frame = result["frames/index"][:][table["frame"]]
    raw, filtered = (
        np.column_stack([frame, table["track"], table[name]])[table["track"] > 0]
        for name in ("box", "track_box")
    )
    return raw, filtered


def run_bytetrack(detections: Boxes, frames: range, fps: int) -> tuple[Boxes, Boxes]:
    plain, filtering = (supervision.ByteTrack(frame_rate=fps) for _ in range(2))
    raw, filtered = [], []
    for frame in frames:
        boxes = detections[detections[:, 0] == frame][:, 2:]
        found = plain.update_with_detections(
            supervision.Detections(boxes[:, :4], None, boxes[:, 4])
        )
        raw += [[frame, track, *box] for box, _, _, _, track, _ in found]
        tracks = filtering.update_with_tensors(boxes)
        filtered += [[frame, track.external_track_id, *track.tlbr] for track in tracks]
    return np.array(raw), np.array(filtered)


def score(found: Boxes, truth: Boxes, frames: range) -> str:
    matches = motmetrics.MOTAccumulator(auto_id=True)
    for frame in frames:
        true, own = truth[truth[:, 0] == frame], found[found[:, 0] == frame]
        overlap = supervision.box_iou_batch(true[:, 2:6], own[:, 2:6])
        matches.update(true[:, 1], own[:, 1], np.where(overlap >= 0.5, 1 - overlap, np.nan))
    figures = motmetrics.metrics.create().compute(matches, metrics=["mota", "idf1"])
    return "".join(f"{100 * figure:7.1f}" for figure in figures.iloc[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser, repeats=None)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/vision")
    arguments = parser.parse_args()
    people = arguments.data.resolve() / "people"
    video, detections = people / "pets09_first200.mp4", people / "pets09_first200_det.txt"
    truth = read_mot(people / "pets09_first200_gt.txt")
    print(f"MOTA and IDF1 in percent; supervision {supervision.__version__}")
    print(f"{'':24}{'Harrow':>14}{'ByteTrack':>14}")
    for fps in (10, 5, 2):
        frames = range(0, FRAMES, FRAME_RATE // fps)
        ours = run_harrow(arguments.harrow, video, detections, fps)
        theirs = run_bytetrack(read_mot(detections), frames, fps)
        for kind, own, other in zip(("detector's", "filtered"), ours, theirs, strict=True):
            name = f"{fps} fps, {kind} boxes"
            print(f"{name:24}{score(own, truth, frames)}{score(other, truth, frames)}")


if __name__ == "__main__":
    main()
