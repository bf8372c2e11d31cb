"""Reading bags that rosbags and SQLite wrote, whole and damaged."""

import io
import json
import shutil
import sqlite3
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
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
from places import HARROW, VISION
from rosbags.highlevel import AnyReader
from scipy.ndimage import convolve

BAGS = VISION / "bags"

SIZE = (48, 64)
RANDOM = np.random.default_rng(1)
PICTURES = RANDOM.integers(0, 256, (24, *SIZE, 3), np.uint8)
STAMPS = START + STEP * np.arange(len(PICTURES))
PROJECTION = [50, 0, 32, 0, 0, 50, 24, 0, 0, 0, 1, 0]


@dataclass
class Run:
    status: int
    said: str
    results: dict[str, dict[str, Any]]  # each input's columns and attributes


def run(folder: Path, **options: object) -> Run:
    pixels = {"resize": "none", "dtype": "uint8", "layout": "nhwc"}
    pipeline = {"bag": "in", "steps": [{"preprocess": pixels}], **options}
    (folder / "job.json").write_text(json.dumps({"output": "out", "pipelines": {"b": pipeline}}))
    done = subprocess.run(
        [HARROW, "run", folder / "job.json", "--device", "cpu"], capture_output=True, text=True
    )
    results = {}
    for path in (folder / "out/b").rglob("*.h5"):
        with h5py.File(path) as stored:
            columns = {name: values[:] for name, values in stored["frames"].items()}
            results[path.name.removesuffix(".h5")] = {**stored.attrs, **columns}
    return Run(done.returncode, done.stdout + done.stderr, results)


@pytest.fixture
def inputs(tmp_path: Path) -> Path:
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


def recording(pictures: Any = PICTURES, first: int = 0) -> list[Message]:
    info = camera_info("/cam/camera_info", SIZE, PROJECTION)
    frames = [image("/cam/image", START + STEP * i, each) for i, each in enumerate(pictures, first)]
    return [part for frame in frames for part in (info, frame)]


def write_splits(path: Path, storage: str, extension: str) -> Path:
    """Twelve files, so that _10 must come after _9."""
    write_bag(path, recording(), storage)
    (path / f"{path.name}.{extension}").unlink()
    names = [f"{path.name}_{i}.{extension}" for i in range(12)]
    for i, name in enumerate(names):
        part = write_bag(path / "part", recording(PICTURES[2 * i : 2 * i + 2], 2 * i), storage)
        (part / f"part.{extension}").rename(path / name)
        shutil.rmtree(part)
    metadata = (path / "metadata.yaml").read_text()
    listed = "".join(f"  - {name}\n" for name in names)
    (path / "metadata.yaml").write_text(metadata.replace(f"  - {path.name}.{extension}\n", listed))
    return path


def leave_with_log(path: Path) -> None:
    """As a recorder that was killed leaves it: all but the first frames are in the log."""
    source = write_bag(path.parent.parent / "source", recording(PICTURES[:3]), "SQLITE3")
    database = sqlite3.connect(source / "source.db3")
    database.execute("pragma journal_mode=wal")
    for each in recording(PICTURES[3:], 3)[1::2]:
        row = (each.logged, each.data)
        database.execute("insert into messages(topic_id, timestamp, data) values(2, ?, ?)", row)
        database.commit()
    path.mkdir()
    for suffix in ("", "-wal"):
        shutil.copy(source / f"source.db3{suffix}", path / f"{path.name}_0.db3{suffix}")
    database.close()


def test_every_container_gives_the_same_frames(inputs: Path) -> None:
    for storage, extension in (("MCAP", "mcap"), ("SQLITE3", "db3")):
        for mode in ("NONE", "FILE", "MESSAGE", "STORAGE")[: 4 if storage == "MCAP" else 3]:
            write_bag(inputs / f"{storage}.{mode}", recording(), storage, mode)
        write_splits(inputs / f"split-{extension}", storage, extension)
    for codec in (None, "", "lz4", "zstd"):
        (inputs / f"bare-{codec}.mcap").write_bytes(mcap_without_summary(recording(), codec))
    for page_size in (512, 65536):
        write_bag(inputs / f"p{page_size}", recording(), "SQLITE3")
        database = sqlite3.connect(inputs / f"p{page_size}/p{page_size}.db3")
        database.executescript(f"pragma page_size={page_size}; vacuum")
        database.close()
    with (inputs / "p512/p512.db3").open("ab") as preallocated:
        preallocated.write(bytes(8192))
    before = sorted(inputs.rglob("*"))
    done = run(inputs.parent, segment=0.5)
    assert (done.status, len(done.results)) == (0, 15), done.said
    for name, result in done.results.items():
        assert "partial" not in result, name
        assert np.array_equal(result["tensor"], PICTURES), name
        assert np.array_equal(result["stamp"], STAMPS), name
        assert np.array_equal(result["index"], np.arange(24))
        assert np.array_equal(result["time"], np.arange(24) / 10)
    assert sorted(inputs.rglob("*")) == before


def cut(path: Path, share: float, *, zeros: bool = False) -> None:
    data = path.read_bytes()
    kept = data[: int(len(data) * share)]
    path.write_bytes(kept.ljust(len(data), b"\0") if zeros else kept)


def test_damaged_bags_give_their_intact_frames(inputs: Path) -> None:
    least = {}
    for storage, extension in (("MCAP", "mcap"), ("SQLITE3", "db3")):
        for zeros in (False, True):
            bag = write_bag(inputs / f"{extension}-{zeros}", recording(), storage)
            cut(bag / f"{bag.name}.{extension}", 0.7, zeros=zeros)
            least[bag.name] = 13
        bag = write_bag(inputs / f"{extension}-packed", recording(), storage, "FILE")
        cut(bag / f"{bag.name}.{extension}.zstd", 0.9)
        bare = write_splits(inputs / f"{extension}-bare", storage, extension)
        (bare / "metadata.yaml").unlink()
        gap = write_splits(inputs / f"{extension}-gap", storage, extension)
        (gap / f"{gap.name}_11.{extension}").unlink()
        empty = write_splits(inputs / f"{extension}-empty", storage, extension)
        cut(empty / f"{empty.name}_11.{extension}", 0)
        cut(empty / "metadata.yaml", 0)
        least |= {bag.name: 9, bare.name: 24, gap.name: 22, empty.name: 22}
    for codec in (None, "lz4", "zstd"):
        (inputs / f"{codec}.mcap").write_bytes(mcap_without_summary(recording(), codec, 1000))
        cut(inputs / f"{codec}.mcap", 0.7)
        least[f"{codec}.mcap"] = 13
    leave_with_log(inputs / "logged")
    shutil.copytree(inputs / "logged", inputs / "torn")
    cut(inputs / "torn/logged_0.db3-wal", 0.5)
    least |= {"logged": 24, "torn": 12}
    before = sorted(inputs.rglob("*"))
    done = run(inputs.parent)
    assert (done.status, done.results.keys()) == (1, least.keys()), done.said
    for name, result in done.results.items():
        count = len(result["index"])
        assert count >= least[name], name
        assert np.array_equal(result["tensor"], PICTURES[:count]), name
        assert 1 <= done.said.count(f" {name}: ") <= 2 - name.endswith("bare")
        assert ("partial" in result) != name.endswith("bare"), name
    assert sorted(inputs.rglob("*")) == before


def test_rows_are_found_without_the_root_of_their_tree(inputs: Path) -> None:
    """With this many leaves, the pages that point to them lie beyond the cut."""
    pictures = RANDOM.integers(0, 256, (900, 32, 32, 3), np.uint8)
    bag = write_bag(inputs / "deep", recording(pictures)[1::2], "SQLITE3")
    cut(bag / "deep.db3", 0.3)
    result = run(inputs.parent).results["deep"]
    assert len(result["index"]) > 250
    assert np.array_equal(result["tensor"], pictures[: len(result["index"])])


def test_long_rows_whose_pages_are_scattered(inputs: Path) -> None:
    pictures = RANDOM.integers(0, 256, (6, 300, 701, 3), np.uint8)
    frames = [image("/i", int(STAMPS[i]), each, "bgr8") for i, each in enumerate(pictures)]
    database = sqlite3.connect(write_bag(inputs / "holes", frames[:1], "SQLITE3") / "holes.db3")
    database.execute("create table filler(data)")
    database.executemany("insert into filler values(zeroblob(?))", [(30000,)] * 60)
    database.execute("delete from filler where rowid % 2")
    rows = [(each.logged, each.data) for each in frames[1:]]
    database.executemany("insert into messages(topic_id, timestamp, data) values(1, ?, ?)", rows)
    database.commit()
    database.close()
    assert np.array_equal(run(inputs.parent).results["holes"]["tensor"], pictures[..., ::-1])


def test_a_spoilt_chunk_costs_only_its_frames(inputs: Path) -> None:
    for codec in ("", "lz4", "zstd"):
        data = bytearray(mcap_without_summary(recording(), codec))
        data[data.index(PICTURES[10, 20].tobytes())] ^= 1
        (inputs / f"spoilt-{codec}.mcap").write_bytes(data)
    done = run(inputs.parent)
    assert len(done.results) == 3
    for result in done.results.values():
        assert list(result["index"]) == [*range(10), *range(12, 24)]
        assert np.array_equal(result["tensor"], PICTURES[result["index"]])
        assert "frame 10 is left out" in result["partial"]


def demosaiced(mosaic: Any, pattern: str) -> Any:
    colours = np.tile(np.array(list(pattern)).reshape(2, 2), (SIZE[0] // 2, SIZE[1] // 2))
    weights = {"g": [[0, 1, 0], [1, 4, 1], [0, 1, 0]]}
    square = np.outer([1, 2, 1], [1, 2, 1])
    sums = [convolve(mosaic * (colours == c).astype(int), weights.get(c, square)) for c in "rgb"]
    return np.pad((np.dstack(sums)[1:-1, 1:-1] + 2) // 4, ((1, 1), (1, 1), (0, 0)), "edge")


def from_yuv(luma: Any, u: Any, v: Any) -> Any:
    full = [np.kron(plane, np.ones(np.array(SIZE) // plane.shape)) - 128 for plane in (u, v)]
    y, (b, r) = (luma - 16.0) * 255 / 219, np.array(full) * 255 / 224
    rgb = [y + 1.402 * r, y - 0.344136 * b - 0.714136 * r, y + 1.772 * b]
    return np.clip(np.dstack(rgb), 0, 255)


def encoded(pixels: Any, form: str) -> bytes:
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, form)
    return file.getvalue()


def pictures_in_every_encoding() -> dict[str, tuple[Message, Any]]:
    cases = {}
    for dtype, bits in (("u1", 8), ("<u2", 16), (">u2", 16)):
        stored = RANDOM.integers(0, 2**bits, (*SIZE, 4))
        levels = np.round(stored * 255 / (2**bits - 1)).astype(int)
        orders = {"mono": "000", "rgb": "012", "bgr": "210", "rgba": "012", "bgra": "210"}
        for name in (*orders, "bayer_rggb", "bayer_bggr", "bayer_gbrg", "bayer_grbg"):
            channels = len(name) if name[0] in "rb" and name in orders else 1
            pixels = stored[..., :channels].astype(dtype)
            expected = (
                levels[..., [int(c) for c in orders[name]]]
                if name in orders
                else demosaiced(levels[..., 0], name[-4:])
            )
            raw = image("/i", START, pixels, f"{name}{bits}", padding=3)
            cases[f"{name}{bits}-{len(cases)}"] = (raw, expected)
    luma, u, v = PICTURES[0].transpose(2, 0, 1)
    chroma = np.dstack([u[:, ::2], v[:, ::2]]).reshape(SIZE)
    for name, planes in (("yuv422", [chroma, luma]), ("yuv422_yuy2", [luma, chroma])):
        raw = image("/i", START, np.dstack(planes), name, padding=4)
        cases[name] = (raw, from_yuv(luma, u[:, ::2], v[:, ::2]))
    for name, first, second, every in (("nv12", u, v, 2), ("nv21", v, u, 2), ("nv24", u, v, 1)):
        pairs = np.dstack([first, second])[::every, ::every].reshape(-1, SIZE[1])
        raw = image("/i", START, np.vstack([luma, pairs]), name, size=SIZE)
        cases[name] = (raw, from_yuv(luma, u[::every, ::every], v[::every, ::every]))
    jpeg = encoded(PICTURES[0], "jpeg")
    for name, data, form, expected in (
        ("png", encoded(PICTURES[0], "png"), "rgb8; png compressed bgr8", PICTURES[0]),
        ("jpeg", jpeg, "jpeg", np.asarray(Image.open(io.BytesIO(jpeg)))),
        ("mosaic", encoded(luma, "png"), "bayer_grbg8; png compressed ", demosaiced(luma, "grbg")),
    ):
        cases[name] = (compressed_image("/i", START, data, form), expected)
    return cases


def test_every_encoding(inputs: Path) -> None:
    cases = pictures_in_every_encoding()
    for name, (frame, _) in cases.items():
        (inputs / f"{name}.mcap").write_bytes(mcap_without_summary([frame], None))
    done = run(inputs.parent)
    assert done.status == 0, done.said
    for name, (_, expected) in cases.items():
        tensor = done.results[f"{name}.mcap"]["tensor"][0]
        assert np.abs(tensor - np.asarray(expected, float)).max() <= 0.56, name


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
def test_every_level_of_a_deep_sample(inputs: Path, bits: int) -> None:
    levels = np.arange(65536, dtype="<u2").reshape(256, 256)
    write_bag(inputs / "deep", [image("/i", START, levels, "mono16")])
    write_bag(
        inputs / "png", [compressed_image("/i", START, encoded(levels, "png"), "mono16; png")]
    )
    results = run(inputs.parent, bit_depth=bits).results
    expected = np.round(np.minimum(levels / (2**bits - 1), 1) * 255)
    for name in ("deep", "png"):
        assert np.array_equal(results[name]["tensor"][0, ..., 0], expected), name


def test_stamps_of_every_kind(inputs: Path) -> None:
    steady = [START + STEP * i for i in range(6)]
    stamps = {
        "swapped": [steady[i] for i in (1, 0, 2, 4, 3, 5)],
        "repeated": [steady[i] for i in (0, 1, 1, 3, 4, 5)],
        "gaps": [0, steady[1], 0, *steady[3:]],
        "simulated": [STEP * i for i in range(6)],
        "zero": [0] * 6,
        "stuck": [START] * 6,
        "set": [STEP, 2 * STEP, *steady[2:]],
        "reset": [*steady[:3], *(each - 100 * STEP for each in steady[3:])],
    }
    for name, own in stamps.items():
        frames = [image("/i", own[i], PICTURES[i], logged=steady[i] + 7) for i in range(6)]
        write_bag(inputs / name, frames)
    done = run(inputs.parent)
    for name in stamps:
        result = done.results[name]
        order = [1, 0, 2, 4, 3, 5] if name == "swapped" else list(range(6))
        tenths = [0, 1, 1, 3, 4, 5] if name == "repeated" else range(6)
        assert np.array_equal(result["tensor"], PICTURES[order]), name
        assert np.array_equal(result["time"], np.array(tenths) / 10), name
        by_recorder = name in ("zero", "stuck", "set", "reset")
        assert result["clock"] == ("recorder" if by_recorder else "header")
        assert (f"{name}: its header stamps" in done.said) == by_recorder
    assert list(done.results["gaps"]["stamp"]) == steady
    assert list(done.results["reset"]["stamp"]) == stamps["reset"]


def test_pairs_by_time_with_camera_info(inputs: Path) -> None:
    doubled = np.array(PROJECTION) * np.repeat([2, 2, 1], 4)
    right = doubled - 25 * (np.arange(12) == 3)
    messages = [
        camera_info("/s/left/camera_info", (96, 128), np.zeros(12)),
        camera_info("/s/left/camera_info", (96, 128), doubled, [0.1] * 5, binning=2),
        camera_info("/s/right/camera_info", (96, 128), right, [0.1] * 5, binning=2),
    ]
    for i in range(8):
        messages += [image("/s/left/image_rect", START + STEP * i, PICTURES[i])] * (i != 5)
        messages += [image("/s/right/image_rect", START + STEP * i + 999, PICTURES[i])] * (i != 2)
    write_bag(inputs / "pair", messages)
    topics: dict[str, Any] = {"topic": "s/left/image_rect", "right_topic": "/s/right/image_rect"}
    result = run(inputs.parent, **topics, camera_info="always").results["pair"]
    assert np.array_equal(result["tensor"], PICTURES[[0, 1, 3, 4, 6, 7]])
    assert list(result["index"]) == [0, 1, 3, 4, 5, 6]
    camera = json.loads(result["camera"])
    assert [camera[key] for key in ("fx", "cx", "baseline", "warped")] == [50, 32, 0.25, False]
    assert list(run(inputs.parent, **topics, fps=2.5).results["pair"]["time"]) == [0, 0.4]


def test_pictures_are_undistorted_only_when_that_is_asked_for(inputs: Path) -> None:
    info = camera_info("/cam/camera_info", SIZE, PROJECTION, [-0.3, 0.1, 0, 0, 0])
    write_bag(inputs / "wide", [info, image("/cam/rectilinear/image_raw", START, PICTURES[0])])
    assert np.array_equal(run(inputs.parent).results["wide"]["tensor"], PICTURES[:1])
    result = run(inputs.parent, camera_info="always").results["wide"]
    assert json.loads(result["camera"])["warped"]
    assert np.array_equal(result["tensor"][0, 24, 32], PICTURES[0, 24, 32])
    assert not np.array_equal(result["tensor"], PICTURES[:1])


def test_doubtful_pairs_get_a_warning(inputs: Path) -> None:
    def infos(left: Any, right: Any) -> list[Message]:
        return [camera_info("/l/info", SIZE, left), camera_info("/r/info", SIZE, right)]

    good = infos(PROJECTION, PROJECTION - 5 * (np.arange(12) == 3))
    empty = infos(np.zeros(12), np.zeros(12))
    cases = {
        "late": (empty * 50 + good, 0, ""),
        "empty": (empty, 0, "no CameraInfo calibrates /l/rect"),
        "same": (infos(PROJECTION, PROJECTION), 0, "its calibration has no baseline"),
        "apart": (good, STEP // 4, "its left and right frames are 25 ms apart"),
    }
    for name, (messages, delay, _) in cases.items():
        pair = [image("/l/rect", START, PICTURES[0]), image("/r/rect", START + delay, PICTURES[0])]
        write_bag(inputs / name, messages + pair)
    options: dict[str, Any] = {"topic": "/l/rect", "right_topic": "/r/rect", "steps": ["stereo"]}
    done = run(inputs.parent, **options)
    assert json.loads(done.results["late"]["camera"])["baseline"] == 0.1
    for name, (_, _, warning) in cases.items():
        assert (f"warning: {name}: {warning}" in done.said) == bool(warning), done.said

    rig = "K: [50, 50, 32, 24]\nD: [0.1, 0, 0, 0, 0]\nT: [-0.1, 0, 0]\n"
    for line in ("", "rectified: true"):
        (inputs.parent / "rig.yaml").write_text(rig + line)
        done = run(inputs.parent, **options, calibration="rig.yaml")
        assert json.loads(done.results["late"]["camera"])["warped"] == (not line)
        assert ("warps it again" in done.said) == (not line)


def test_an_export_plays_in_time_without_usable_stamps(inputs: Path) -> None:
    frames = [image(eye, START, PICTURES[0], logged=int(at)) for at in STAMPS[:3] for eye in "lr"]
    write_bag(inputs / "stuck", frames)
    run(inputs.parent, topic="l", right_topic="r", steps=["stereo"], export="mcap")
    with AnyReader([inputs.parent / "out/exports/b/stuck"]) as reader:
        assert [logged for _, logged, _ in reader.messages()] == list(STAMPS[:3])


def test_refusals_name_their_cause(inputs: Path) -> None:
    write_bag(inputs / "two", [image(name, START, PICTURES[0]) for name in ("/a", "/b")])
    write_bag(inputs / "depth", [image("/d", START, np.ones(SIZE, "f4"), "32FC1")])
    write_bag(inputs / "film", [compressed_image("/v", START, bytes(99), "h264")])
    write_bag(inputs / "none", [camera_info("/c", SIZE, PROJECTION)], "SQLITE3")
    (write_bag(inputs / "hollow", recording()) / "hollow.mcap").unlink()
    blank = np.zeros((3000, 4000), np.uint8)
    write_bag(
        inputs / "large", [image(name, START, blank, "mono8") for name in "abc"], "MCAP", "FILE"
    )
    (inputs / "old.bag").write_bytes(b"#ROSBAG V2.0\n" + bytes(99))
    (inputs / "metadata.yaml").write_text("fleet: north\n")
    database = sqlite3.connect(inputs / "other.db3")
    database.execute("create table notes(words)")
    database.close()
    done = run(inputs.parent)
    assert (done.status, done.results) == (1, {})
    for cause in (
        "two: it has several image topics, so name one as `topic`, and a pair's other as "
        "`right_topic`; the image topics are: /a, /b",
        "large: it has several image topics",
        "depth: no frame of /d can be read: its encoding is '32fc1'",
        "film: no frame of /v can be read: its format is 'h264'",
        "none: it holds no images; its topics are: /c (sensor_msgs/msg/CameraInfo)",
        "hollow: the folder has no .mcap or .db3 file",
        "old.bag: it is a ROS 1 bag",
        "other.db3: it holds no images; it is a database without a bag's tables",
    ):
        assert cause in done.said
    wrong = run(inputs.parent, topic="/c").said
    assert "two: it has no image topic /c; the image topics are: /a, /b" in wrong


@pytest.mark.skipif(not BAGS.exists(), reason="needs the real data")
def test_real_bags_read_or_hold_no_images(tmp_path: Path) -> None:
    for bag in sorted(BAGS.iterdir()):
        folder = tmp_path / bag.name
        folder.mkdir()
        if "talker" in bag.name:
            assert "it holds no images" in run(folder, bag=str(bag)).said
            continue
        with AnyReader([bag]) as reader:
            left = next(c for c in reader.connections if "left" in c.topic and "Image" in c.msgtype)
            frames: list[Any] = [
                reader.deserialize(data, left.msgtype) for _, _, data in reader.messages([left])
            ]
        result = run(folder, bag=str(bag), topic=left.topic).results[bag.name]
        for frame, stamp, tensor in zip(frames, result["stamp"], result["tensor"], strict=True):
            assert stamp == frame.header.stamp.sec * 10**9 + frame.header.stamp.nanosec
            is_raw = hasattr(frame, "encoding")
            pixels = frame.data if is_raw else np.asarray(Image.open(io.BytesIO(frame.data)))
            assert (tensor == pixels.reshape(370, 1226, -1)).all()
