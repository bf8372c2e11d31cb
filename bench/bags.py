"""Reading bags to RGB on one thread, beside rosbags with OpenCV, in CPU seconds.

Harrow's time is a whole first run: starting, hashing, cutting, decoding, a small step, and writing.
The peer's is its loop alone, which only reads, deserialises and converts.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from common import ROOT, add_program_arguments, describe_machine, in_own_process, measure

# Each bag's encoding, storage and compression.
CASES = [
    ("mono8", "MCAP", "NONE"),
    ("bgr8", "MCAP", "NONE"),
    ("bgr8", "SQLITE3", "NONE"),
    ("bayer_rggb8", "MCAP", "NONE"),
    ("bayer_rggb8", "MCAP", "STORAGE"),
    ("bayer_rggb8", "SQLITE3", "FILE"),
    ("jpeg", "MCAP", "STORAGE"),
]
HEIGHT, WIDTH = 720, 1280


def write_bag(path: Path, photos: Path, frames: int, case: tuple[str, str, str]) -> None:
    import cv2
    import numpy as np
    from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
    from rosbags.typesys import Stores, get_typestore

    encoding, storage, compression = case
    store = get_typestore(Stores.ROS2_HUMBLE)
    types: Any = store.types
    kind = "sensor_msgs/msg/" + ("CompressedImage" if encoding == "jpeg" else "Image")
    bodies: list[tuple[object, ...]] = []
    for photo in sorted(photos.rglob("*.jpg")):
        pixels = cv2.resize(np.asarray(cv2.imread(str(photo))), (WIDTH, HEIGHT))
        if encoding == "jpeg":
            bodies.append(("jpeg", cv2.imencode(".jpg", pixels)[1].ravel()))
            continue
        rows, columns = np.indices((HEIGHT, WIDTH))
        channel = 1 if encoding == "mono8" else 2 - rows % 2 - columns % 2
        data = (pixels if encoding == "bgr8" else pixels[rows, columns, channel]).ravel()
        bodies.append((HEIGHT, WIDTH, encoding, 0, len(data) // HEIGHT, data))
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("/image", kind, typestore=store)
        for i in range(frames):
            stamp = 10**18 + i * 50_000_000
            when = types["builtin_interfaces/msg/Time"](*divmod(stamp, 10**9))
            header = types["std_msgs/msg/Header"](when, "camera")
            message = types[kind](header, *bodies[i % len(bodies)])
            writer.write(connection, stamp, store.serialize_cdr(message, kind))


def time_peer(path: Path, repeats: int) -> float:
    import cv2
    from rosbags.rosbag2 import Reader
    from rosbags.typesys import Stores, get_typestore

    cv2.setNumThreads(1)
    store = get_typestore(Stores.ROS2_HUMBLE)
    codes = {
        "mono8": cv2.COLOR_GRAY2RGB,
        "bgr8": cv2.COLOR_BGR2RGB,
        "bayer_rggb8": cv2.COLOR_BayerRGGB2RGB,
    }
    times = []
    for _ in range(repeats):
        start = time.process_time()
        with Reader(path) as reader:
            for connection, _, data in reader.messages():
                message: Any = store.deserialize_cdr(data, connection.msgtype)
                if hasattr(message, "format"):
                    cv2.imdecode(message.data, cv2.IMREAD_COLOR_RGB)
                else:
                    cv2.cvtColor(message.data.reshape(HEIGHT, WIDTH, -1), codes[message.encoding])
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser)
    parser.add_argument("--photos", type=Path, default=ROOT.parent / "shared/data/vision/coco")
    parser.add_argument("--frames", type=int, default=300, help="in each bag")
    arguments = parser.parse_args()
    frames = arguments.frames
    print(f"{describe_machine()}; {frames} frames of {WIDTH}x{HEIGHT}")
    print(f"{'bag':29} Harrow, frames/s  peer  ratio  Harrow's peak")
    with tempfile.TemporaryDirectory() as scratch:
        bag, job, out = (Path(scratch) / name for name in ("bag", "job.json", "out"))
        step = {"preprocess": {"resize": "none", "crop": 8}}
        job.write_text(json.dumps({"pipelines": {"b": {"bag": "bag", "steps": [step]}}}))
        command = [arguments.harrow, "run", job, "--output", out, "--device", "cpu", "--threads", 1]
        for case in CASES:
            in_own_process(write_bag, bag, arguments.photos, frames, case)
            runs = []
            for _ in range(arguments.repeats):
                runs.append(measure(command))
                shutil.rmtree(out)
            own = min(runs, key=lambda usage: usage.cpu_seconds)
            peer = in_own_process(time_peer, bag, arguments.repeats)
            print(
                f"{', '.join(case).lower():29} {frames / own.cpu_seconds:16.0f} "
                f"{frames / peer:5.0f} {peer / own.cpu_seconds:6.2f} {own.peak_bytes >> 20:10} MiB"
            )
            shutil.rmtree(bag)


if __name__ == "__main__":
    main()
