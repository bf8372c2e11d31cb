"""Writing bags for the tests: by rosbags, and the kinds of MCAP that it does not write."""

import struct
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lz4.frame
import numpy as np
import zstandard
from numpy.typing import ArrayLike
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore

STORE = get_typestore(Stores.ROS2_HUMBLE)
START = 1_700_000_000_000_000_000
STEP = 100_000_000
MAGIC = b"\x89MCAP0\r\n"


@dataclass(frozen=True)
class Message:
    topic: str
    type: str
    logged: int
    data: bytes


def make(type_name: str, *fields: object) -> Any:
    kind: Any = STORE.types[type_name]
    return kind(*fields)


def message(
    topic: str, name: str, stamp: int, *fields: object, logged: int = 0, little: bool = True
) -> Message:
    time = make("builtin_interfaces/msg/Time", *divmod(stamp, 10**9))
    kind = f"sensor_msgs/msg/{name}"
    body = make(kind, make("std_msgs/msg/Header", time, "optical"), *fields)
    data = bytes(STORE.serialize_cdr(body, kind, little_endian=little))
    return Message(topic, kind, logged or stamp + 5_000_000, data)


def image(
    topic: str,
    stamp: int,
    pixels: Any,
    encoding: str = "rgb8",
    *,
    padding: int = 0,
    size: tuple[int, int] | None = None,
    logged: int = 0,
) -> Message:
    """Big-endian pixels go in a big-endian message."""
    big = pixels.dtype.byteorder == ">"
    rows = np.frombuffer(pixels.tobytes(), np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    fields = (*(size or pixels.shape[:2]), encoding, int(big), rows.shape[1], rows.ravel())
    return message(topic, "Image", stamp, *fields, logged=logged, little=not big)


def compressed_image(topic: str, stamp: int, data: bytes, form: str) -> Message:
    return message(topic, "CompressedImage", stamp, form, np.frombuffer(data, np.uint8))


def camera_info(
    topic: str,
    size: tuple[int, int],
    projection: ArrayLike,
    distortion: ArrayLike = (),
    binning: int = 0,
    model: str = "plumb_bob",
) -> Message:
    p = np.array(projection, float).reshape(3, 4)
    matrices = (np.array(distortion, float), p[:, :3].ravel(), np.eye(3).ravel(), p.ravel())
    region = make("sensor_msgs/msg/RegionOfInterest", 0, 0, 0, 0, False)
    return message(topic, "CameraInfo", START, *size, model, *matrices, binning, binning, region)


def write_bag(
    path: Path, messages: Iterable[Message], storage: str = "MCAP", compression: str = "NONE"
) -> Path:
    writer = Writer(path, version=8, storage_plugin=StoragePlugin[storage])
    writer.set_compression(CompressionMode[compression], CompressionFormat.ZSTD)
    with writer:
        known = {}
        for each in messages:
            if each.topic not in known:
                known[each.topic] = writer.add_connection(each.topic, each.type, typestore=STORE)
            writer.write(known[each.topic], each.logged, each.data)
    return path


def record(kind: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack("<BQ", kind, len(body)) + body


def text(words: str) -> bytes:
    return struct.pack("<I", len(words)) + words.encode()


def mcap_without_summary(messages: Sequence[Message], codec: str | None, group: int = 4) -> bytes:
    """With no codec there are no chunks, and "" is chunks that are not compressed."""
    ids: dict[str, int] = {}
    records = []
    for each in messages:
        lead = b""
        if each.topic not in ids:
            number = ids[each.topic] = len(ids) + 1
            lead = record(3, struct.pack("<H", number), text(each.type), text("ros2msg"), text(""))
            names = text(each.topic) + text("cdr") + text("")
            lead += record(4, struct.pack("<HH", number, number), names)
        times = struct.pack("<HIQQ", ids[each.topic], 0, each.logged, each.logged)
        records.append(lead + record(5, times, each.data))
    body = MAGIC + record(1, text("ros2"), text("test"))
    for first in range(0, len(records), group):
        plain = b"".join(records[first : first + group])
        if codec is None:
            body += plain
            continue
        packed = {"": bytes, "lz4": lz4.frame.compress, "zstd": zstandard.compress}[codec](plain)
        sizes = struct.pack("<QQQI", 0, 0, len(plain), zlib.crc32(plain))
        body += record(6, sizes, text(codec), struct.pack("<Q", len(packed)), packed)
    return body + record(15, bytes(4)) + record(2, bytes(20)) + MAGIC
