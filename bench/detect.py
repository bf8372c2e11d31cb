"""`detect` beside each model's own Python pipeline, and the share of a run outside the model.

    python bench/detect.py models/detr=facebook/detr-resnet-50 yolo11n.onnx

After `=` come the weights for transformers, if they are not in the model's folder. Ultralytics runs
its own exports. Needs torch, transformers, onnx, onnxruntime and h5py, and perhaps ultralytics.

The time outside the model is that of the same run with a stand-in that has the model's inputs and
at once gives what the model once gave.
"""

import argparse
import hashlib
import json
import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from common import ROOT, Usage, add_program_arguments, describe_machine, in_own_process, measure

os.environ |= {"OMP_NUM_THREADS": "1", "YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false"}

THRESHOLD = 0.25
BOX_TOLERANCE, SCORE_TOLERANCE = 0.5, 1e-3

Detections = dict[str, list[list[float]]]  # by file name: x1, y1, x2, y2, score, label


def model_file(model: Path) -> Path:
    return model / "model.onnx" if model.is_dir() else model


def run_reference(model: Path, weights: str, photos: list[Path]) -> Detections:
    import torch
    from PIL import Image, ImageOps

    pictures = [ImageOps.exif_transpose(Image.open(photo)).convert("RGB") for photo in photos]
    found = []
    if weights:
        import transformers

        processor = transformers.AutoImageProcessor.from_pretrained(weights, backend="pil")
        network = transformers.AutoModelForObjectDetection.from_pretrained(weights).eval()
        for picture in pictures:
            with torch.no_grad():
                outputs = network(**processor(images=picture, return_tensors="pt"))
            (one,) = processor.post_process_object_detection(
                outputs, THRESHOLD, [picture.size[::-1]]
            )
            found.append(torch.column_stack([one["boxes"], one["scores"], one["labels"]]))
    else:
        import onnx
        import ultralytics

        exported = onnx.load(model)
        is_rtdetr = any(entry.value == "RTDETRDecoder" for entry in exported.metadata_props)
        yolo = (ultralytics.RTDETR if is_rtdetr else ultralytics.YOLO)(str(model))
        batch = exported.graph.input[0].type.tensor_type.shape.dim[0].dim_value or 1
        for first in range(0, len(pictures), batch):
            group = (pictures + pictures)[first : first + batch]
            results = yolo(group, conf=THRESHOLD, rect=False, verbose=False)
            found += [result.boxes.data for result in results]
    return {photo.name: rows.tolist() for photo, rows in zip(photos, found, strict=False)}


def cached_reference(model: Path, weights: str, photos: list[Path], cache: Path) -> Detections:
    key = hashlib.sha256(repr([weights, THRESHOLD, photos]).encode())
    with model_file(model).open("rb") as file:
        key.update(hashlib.file_digest(file, "sha256").digest())
    path = cache / f"{key.hexdigest()[:16]}.json"
    if not path.exists():
        cache.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(in_own_process(run_reference, model, weights, photos)))
    return dict(json.loads(path.read_text()))


def write_stand_in(model: Path, folder: Path) -> None:
    import onnx
    import onnxruntime

    session = onnxruntime.InferenceSession(model_file(model))
    feed = {}
    for port in session.get_inputs():
        usual = [1, 3, 640, 640] if len(port.shape) == 4 else [1, 640, 640]
        shape = [n if isinstance(n, int) else usual[i] for i, n in enumerate(port.shape)]
        is_pixels = len(shape) == 4
        feed[port.name] = (
            np.random.default_rng(0).random(shape, np.float32)
            if is_pixels
            else np.full(shape, 1 if len(shape) == 3 else 640, np.int64)
        )
    stand_in = onnx.load(model_file(model), load_external_data=False)
    for part in ("node", "initializer", "value_info"):
        stand_in.graph.ClearField(part)
    for port, values in zip(session.get_outputs(), session.run(None, feed), strict=True):
        value = onnx.numpy_helper.from_array(values)
        stand_in.graph.node.append(onnx.helper.make_node("Constant", [], [port.name], value=value))
    onnx.save(stand_in, folder / "model.onnx")
    for config in model_file(model).parent.glob("*config.json"):
        shutil.copy(config, folder)


def run_harrow(harrow: Path, model: Path, photos: list[Path], output: Path) -> Usage:
    listing = output.with_suffix(".txt")
    listing.write_text("".join(f"{photo}\n" for photo in photos))
    job = ["run", ROOT / "jobs/object-detection.yaml", "--input", f"@{listing}", "--output", output]
    settings = ["--set", f"model={model}", "--set", f"threshold={THRESHOLD}"]
    return measure([harrow, *job, *settings, "--device", "cpu", "--threads", 1])


def read_detections(output: Path) -> Detections:
    found = {}
    for shard in output.glob("objects/*.h5"):
        with h5py.File(shard) as file:
            table = file["detections"]
            rows = np.column_stack([table["box"], table["score"], table["label"]])
            for row, path in enumerate(file["images/path"].asstr()):
                found[Path(path).name] = rows[table["image"][:] == row].tolist()
    return found


def compare(ours: Detections, theirs: Detections) -> tuple[int, int, float, float]:
    """The boxes paired and not, and the pairs' worst differences. A box whose score is within the
    tolerance of the threshold may be missing on either side."""
    errors: list[Any] = [np.zeros(6)]
    unpaired = []
    for name, expected in theirs.items():
        left = [np.array(box) for box in ours[name]]
        for box in expected:
            gaps = [np.abs(other - box) for other in left]
            near = [i for i, gap in enumerate(gaps) if gap[5] == 0 and gap[:4].max() < 5]
            if near:
                best = min(near, key=lambda i: gaps[i][:4].max() + gaps[i][4])
                errors.append(gaps[best])
                del left[best]
            else:
                unpaired.append(box[4])
        unpaired += [box[4] for box in left]
    worst = np.max(errors, axis=0)
    missing = sum(score > THRESHOLD + SCORE_TOLERANCE for score in unpaired)
    return len(errors) - 1, missing, worst[:4].max(), worst[4]


def check_model(named: str, photos: list[Path], arguments: argparse.Namespace) -> bool:
    path, _, weights = named.partition("=")
    model = Path(path).resolve()
    if not weights and (model_file(model).parent / "model.safetensors").exists():
        weights = str(model_file(model).parent)
    theirs = cached_reference(model, weights, photos, arguments.cache)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        whole = run_harrow(arguments.harrow, model, photos, folder / "whole")
        paired, unpaired, box, score = compare(read_detections(folder / "whole"), theirs)
        in_own_process(write_stand_in, model, folder)
        outside = run_harrow(arguments.harrow, folder, photos, folder / "outside")
    print(
        f"{'/'.join(model.parts[-2:]):32} {paired:6} {unpaired:8} {box:9.4f} {score:9.1e}"
        f" {whole.cpu_seconds:7.2f} {outside.cpu_seconds / whole.cpu_seconds:8.1%}"
        f" {whole.peak_bytes / 2**20:8.0f}",
        flush=True,
    )
    return paired > 0 and unpaired == 0 and box <= BOX_TOLERANCE and score <= SCORE_TOLERANCE


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("models", nargs="+", metavar="MODEL[=WEIGHTS]")
    add_program_arguments(parser, repeats=None)
    parser.add_argument("--images", type=Path, default=ROOT.parent / "shared/data/vision/coco")
    parser.add_argument(
        "--cache", type=Path, default=ROOT / "build/references", help="keeps the peers' boxes"
    )
    arguments = parser.parse_args()
    photos = sorted(arguments.images.resolve().rglob("*.jpg"))
    if not photos:
        raise SystemExit(f"there are no JPEG files in {arguments.images}; give --images")
    print(f"{describe_machine()}; one thread; {len(photos)} images; scores over {THRESHOLD}")
    print(f"{'model':32}  boxes unpaired  worst px     score   CPU s  outside peak MiB")
    agreed = [check_model(named, photos, arguments) for named in arguments.models]
    if not all(agreed):
        raise SystemExit(f"some boxes differ by over {BOX_TOLERANCE} px or {SCORE_TOLERANCE}")


if __name__ == "__main__":
    main()
