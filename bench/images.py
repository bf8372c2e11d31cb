"""Decoding and preprocessing beside Pillow and OpenCV on one thread, and memory against count.

Each side reads JPEGs and makes 640 x 640 float32 tensors, channels first. The peers' times are the
CPU seconds of their loops. Harrow's first is the wall time of its steps, which needs a quiet
machine; its second is the CPU time of the whole command, with start-up, checksums and syncing.
"""

import argparse
import json
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from common import ROOT, Usage, add_program_arguments, describe_machine, in_own_process, measure

SIDE = 640

# Runs a rank, and writes its peak memory in KiB to a file that ends with its number.
NOTE_PEAK = """
import os, sys
_, status, used = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1] + os.environ["OMPI_COMM_WORLD_RANK"], "w") as note:
    note.write(str(used.ru_maxrss))
sys.exit(status != 0)
"""


def time_peer(peer: str, files: list[Path], store: Path | None) -> float:
    """CPU seconds. With `store`, the tensors are also written there."""
    import cv2
    import h5py
    import numpy as np
    from PIL import Image

    def with_pillow(file: Path) -> Any:
        image = Image.open(file).convert("RGB").resize((SIDE, SIDE), Image.Resampling.BILINEAR)
        return np.asarray(image).transpose(2, 0, 1).astype(np.float32, order="C") / 255

    def with_opencv(file: Path) -> Any:
        image: Any = cv2.imread(str(file))
        return cv2.dnn.blobFromImage(image, 1 / 255, (SIDE, SIDE), swapRB=True)[0]

    cv2.setNumThreads(1)
    make = with_pillow if peer == "Pillow" else with_opencv
    start = time.process_time()
    if store:
        with h5py.File(store, "w") as result:
            tensors = result.create_dataset("tensor", (len(files), 3, SIDE, SIDE), np.float32)
            for row, file in enumerate(files):
                tensors[row] = make(file)
        store.unlink()
    else:
        for file in files:
            make(file)
    return time.process_time() - start


def link_copies(originals: list[Path], folder: Path, count: int) -> None:
    folder.mkdir()
    for i in range(count):
        (folder / f"{i:06}.jpg").symlink_to(originals[i % len(originals)])


def run_harrow(
    command: list[object], images: Path, options: dict[str, Any]
) -> tuple[Usage, dict[str, Any]]:
    """`command` ends with the program. Also gives the seconds of each step."""
    job, output = images.parent / "job.json", images.parent / "out"
    pipeline = {"images": str(images), "steps": [{"preprocess": options}]}
    job.write_text(json.dumps({"pipelines": {"p": pipeline}}))
    usage = measure([*command, "run", job, "--output", output, "--device", "cpu", "--threads", 1])
    status = json.loads(subprocess.check_output([str(command[-1]), "status", output, "--json"]))
    shutil.rmtree(output)
    return usage, status["last_run"]["step_seconds"]


def compare_rates(arguments: argparse.Namespace, originals: list[Path], work: Path) -> None:
    link_copies(originals, work / "timed", arguments.images)
    files = sorted((work / "timed").iterdir())
    seconds: dict[str, list[float]] = {}
    for _ in range(arguments.repeats):
        usage, steps = run_harrow([arguments.harrow], work / "timed", {"preset": "rtdetr"})
        seconds.setdefault("Harrow", []).append(steps["read"] + steps["preprocess"])
        seconds.setdefault("Harrow, stored", []).append(usage.cpu_seconds)
        for peer in ("Pillow", "OpenCV"):
            for label, store in ((peer, None), (f"{peer}, stored", work / "peer.h5")):
                seconds.setdefault(label, []).append(in_own_process(time_peer, peer, files, store))
    best = {label: min(times) for label, times in seconds.items()}
    for title, way in (("read, decode and preprocess", ""), ("and store in HDF5", ", stored")):
        print(f"\n{title}")
        for name in ("Harrow", "Pillow", "OpenCV"):
            ratio = best[name + way] / best["Harrow" + way]
            beside = "" if name == "Harrow" else f"  Harrow is {ratio:.2f} times as fast"
            print(f"  {name:7}{len(files) / best[name + way]:6.0f} images/s{beside}")
    print("\nthe whole command, which stores, beside peers that do not")
    for name in ("Pillow", "OpenCV"):
        print(f"  {best[name] / best['Harrow, stored']:.2f} times as fast as {name}")


def write_thumbnail(original: Path, file: Path) -> None:
    from PIL import Image

    Image.open(original).resize((64, 48)).save(file)


def compare_memory(arguments: argparse.Namespace, original: Path, work: Path) -> None:
    in_own_process(write_thumbnail, original, work / "small.jpg")
    launcher = [arguments.harrow.parent / "mpirun", "-n", 2, "--oversubscribe"]
    noted = [sys.executable, "-S", "-c", NOTE_PEAK, work / "peak-", arguments.harrow]
    print(
        "\npeak memory in MiB, on thumbnails\n   images   worker   rank 0, which also coordinates"
    )
    for count in arguments.counts:
        link_copies([work / "small.jpg"], work / str(count), count)
        run_harrow([*launcher, *noted], work / str(count), {"size": 16})
        first, worker = (int((work / f"peak-{rank}").read_text()) / 1024 for rank in (0, 1))
        print(f"  {count:7} {worker:8.1f} {first:8.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser)
    parser.add_argument("--photos", type=Path, default=ROOT.parent / "shared/data/vision/coco")
    parser.add_argument("--images", type=int, default=360, help="how many are timed")
    parser.add_argument("--counts", type=int, nargs="*", default=[1000, 100_000], help="for memory")
    arguments = parser.parse_args()
    originals = sorted(arguments.photos.resolve().rglob("*.jpg"))
    if not originals:
        parser.error(f"there are no JPEGs in {arguments.photos}; name their folder with --photos")
    print(describe_machine())
    with tempfile.TemporaryDirectory() as work:
        if arguments.images:
            compare_rates(arguments, originals, Path(work))
        if arguments.counts:
            compare_memory(arguments, originals[0], Path(work))


if __name__ == "__main__":
    main()
