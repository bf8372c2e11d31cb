"""Writes the small bags in tests/fuzz/corpus/bag, which tests/run/test_bags.c reads too."""

import io
import sqlite3
import tempfile
from pathlib import Path

import numpy as np
import zstandard
from bag_files import (
    START,
    STEP,
    Message,
    camera_info,
    compressed_image,
    image,
    mcap_without_summary,
    write_bag,
)
from PIL import Image

CORPUS = Path(__file__).resolve().parents[1] / "fuzz/corpus/bag"
SEPARATOR = b"\n--next file--\n"
SIZE = (8, 12)
RANDOM = np.random.default_rng(1)


def noise(rows: int, channels: int, dtype: str = "u1") -> object:
    return RANDOM.integers(0, np.iinfo(dtype).max, (rows, SIZE[1], channels)).astype(dtype)


def stereo_messages() -> list[Message]:
    """Six pairs. The left camera changes its encoding with every frame."""
    kinds = {
        "bayer_rggb8": noise(8, 1),
        "bgr16": noise(8, 3, ">u2"),
        "yuyv": noise(8, 2),
        "nv21": noise(12, 1),
        "bayer_gbrg16": noise(8, 1, "<u2"),
        "rgba8": noise(8, 4),
    }
    png = io.BytesIO()
    Image.new("L", SIZE[::-1], 90).save(png, "png")
    messages = [
        camera_info(topic, SIZE, [9, 0, 6, shift, 0, 9, 4, 0, 0, 0, 1, 0], [0.1, 0, 0, 0, 0])
        for topic, shift in (("/l/camera_info", 0), ("/r/camera_info", -3))
    ]
    for i, (encoding, pixels) in enumerate(kinds.items()):
        stamp = START + STEP * i
        messages.append(image("/l/i", stamp, pixels, encoding, size=SIZE, padding=i % 2))
        messages.append(compressed_image("/r/i", stamp, png.getvalue(), "bayer_bggr8; png"))
    return messages


def database(folder: Path, messages: list[Message], logged: int) -> list[bytes]:
    """The database, and its log with the last messages."""
    path = write_bag(folder, messages[: len(messages) - logged], "SQLITE3") / f"{folder.name}.db3"
    opened = sqlite3.connect(path)
    opened.executescript(
        "drop table message_definitions; drop table metadata; drop table schema;"
        "pragma page_size=512; vacuum; pragma journal_mode=wal"
    )
    for each in messages[len(messages) - logged :]:
        opened.execute(
            "insert into messages(topic_id, timestamp, data) "
            "select id, ?, ? from topics where name = ?",
            (each.logged, each.data, each.topic),
        )
        opened.commit()
    files = [path.read_bytes(), Path(f"{path}-wal").read_bytes() if logged else b""]
    opened.close()
    return files


def main(folder: Path) -> None:
    messages = stereo_messages()
    seeds = {f"{codec}.mcap": mcap_without_summary(messages, codec) for codec in ("lz4", "zstd")}
    seeds["unchunked.mcap"] = mcap_without_summary(messages, None)
    for mode in ("NONE", "MESSAGE"):
        bag = write_bag(folder / mode, messages, "MCAP", mode)
        seeds[f"indexed-{mode.lower()}.mcap"] = (bag / f"{mode}.mcap").read_bytes()
    seeds["plain.db3"] = database(folder / "plain", messages, 0)[0]
    seeds["packed.db3.zstd"] = zstandard.compress(seeds["plain.db3"])
    logged = database(folder / "a_0", messages, 2)
    seeds["logged"] = SEPARATOR.join([*logged, (folder / "a_0/metadata.yaml").read_bytes()])
    CORPUS.mkdir(exist_ok=True)
    for name, data in seeds.items():
        (CORPUS / name).write_bytes(data)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
