"""Small inputs under every name that the manual's examples use."""

import io
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import rasterio
from bag_files import START, STEP, camera_info, compressed_image, image, write_bag
from onnx import TensorProto, helper, numpy_helper
from PIL import Image
from places import HARROW, PATH
from rosbags.highlevel import AnyReader

SIDES = ("left", "right")


def write_model(path, output, values, names=None):
    """A model that gives the same values for every picture."""
    nodes = [
        helper.make_node("ReduceMean", ["images"], ["mean"], axes=[1, 2, 3], keepdims=0),
        helper.make_node("Reshape", ["mean", "shape"], ["each"]),
        helper.make_node("Mul", ["each", "zero"], ["nothing"]),
        helper.make_node("Add", ["nothing", "values"], [output]),
    ]
    constants = {
        "shape": np.array([-1] + [1] * values.ndim),
        "zero": np.float32(0),
        "values": values[None].astype(np.float32),
    }
    graph = helper.make_graph(
        nodes,
        "constant",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["N", 3, 64, 64])],
        [helper.make_tensor_value_info(output, TensorProto.FLOAT, ["N", *values.shape])],
        [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()],
    )
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 13)])
    if names:
        helper.set_model_props(model, {"names": str(dict(enumerate(names)))})
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(model, path)


def write_models(folder):
    names = ["person", "bicycle", "car"]
    anchors = np.zeros((4 + len(names), 84))
    anchors[:5, 0] = [32, 32, 20, 20, 0.9]
    for path in ["yolo11n.onnx", "models/detr/model.onnx", "models/layout/model.onnx"]:
        write_model(folder / path, "output0", anchors, names)
    write_model(folder / "models/dinov2/model.onnx", "pooler_output", np.arange(8))
    (folder / "detr-resnet-50").mkdir()
    (folder / "detr-resnet-50/preprocessor_config.json").write_text(
        '{"size": {"shortest_edge": 800, "longest_edge": 1333}}'
    )


def read_cameras(bag):
    """Each side's JPEG files and projection."""
    jpegs, projections = {side: [] for side in SIDES}, {}
    with AnyReader([bag]) as reader:
        for connection, _, data in reader.messages():
            body = reader.deserialize(data, connection.msgtype)
            side = connection.topic.split("/")[1]
            if connection.topic.endswith("camera_info"):
                projections[side] = body.p
            else:
                jpegs[side].append(body.data.tobytes())
    return jpegs, projections


def write_stereo_files(folder, jpegs, projections):
    drive = folder / "drives/a"
    drive.mkdir(parents=True)
    calibration = "".join(
        f"P{number}: {' '.join(map(str, projections[side]))}\n" for number, side in enumerate(SIDES)
    )
    for path in [drive / "calib.txt", folder / "sequences/00/calib.txt", folder / "rig.yaml"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(calibration)
    for number, side in enumerate(SIDES):
        frames = folder / "scene" / side
        frames.mkdir(parents=True)
        for index, jpeg in enumerate(jpegs[side]):
            (frames / f"{index:02}.jpg").write_bytes(jpeg)
        shutil.copytree(frames, folder / f"sequences/00/image_{number}")
        ffmpeg("-r", "10", "-i", frames / "%02d.jpg", "-c", "copy", drive / f"{side}.mp4")
    copy(drive / "left.mp4", folder / "drives/b.mp4")
    copy(drive / "right.mp4", folder / "drives/right/b.mp4")


def write_robot_bags(folder, jpegs, projections):
    def messages(prefix):
        for side in SIDES:
            pictures = [np.asarray(Image.open(io.BytesIO(jpeg))) for jpeg in jpegs[side]]
            yield camera_info(
                f"{prefix}/{side}/camera_info", pictures[0].shape[:2], projections[side]
            )
            for index, pixels in enumerate(pictures):
                yield image(f"{prefix}/{side}/image_raw", START + index * STEP, pixels)

    rear = compressed_image("/rear/image_raw/compressed", START, jpegs["left"][0], "jpeg")
    write_bag(folder / "runs/one", [*messages(""), *messages("/front"), rear])
    write_bag(folder / "bags/one", [each for each in messages("") if "right" not in each.topic])


def write_orthophoto(path, tile):
    """It covers the tile's corner. GDAL tells the format from the content."""
    west, south = map(int, tile.stem.split("_"))
    place = rasterio.Affine(1, 0, west, 0, -1, south + 8)
    path.parent.mkdir()
    with rasterio.open(path, "w", "GTiff", 8, 8, 3, "EPSG:25832", place, "uint8") as photo:
        photo.write(np.full((3, 8, 8), 90, np.uint8))


def ffmpeg(*arguments):
    subprocess.run(["ffmpeg", "-v", "error", *arguments], env={"PATH": PATH}, check=True)


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    (shutil.copytree if source.is_dir() else shutil.copy)(source, target)


def write_inputs(folder: Path):
    demo = folder / "out/demo"
    subprocess.run([HARROW, "sample", demo, "--grid", "2x1", "--tile-size", "40"], check=True)
    for name in ["tiles", "north", "south"]:
        copy(demo / "tiles", folder / name)
    for name in ["photos", "pages"]:
        copy(demo / "images", folder / name)
    copy(demo / "images/small.jpg", folder / "photos/2024/a.jpg")
    copy(demo / "tracks", folder / "tracks")
    tile = min((folder / "tiles").iterdir())
    (folder / "scans.txt").write_text(f"tiles/{tile.name}\n")
    write_orthophoto(folder / "ortho/a.jp2", tile)
    write_orthophoto(folder / "irc/a.tif", tile)

    video = demo / "video/slide.avi"
    ffmpeg("-i", video, "-c", "copy", folder / "pool.mov")
    copy(folder / "pool.mov", folder / "cameras/door.mp4")
    (folder / "cameras/door_det.txt").write_text("1,-1,10,10,20,40,0.9,-1,-1,-1\n")
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:r=30:d=10", "-c:v", "mjpeg", folder / "long.mp4")
    for table in (folder / "tracks").rglob("*.csv"):
        copy(folder / "long.mp4", table.with_suffix(".mp4"))

    cameras = read_cameras(demo / "bags/hall")
    write_stereo_files(folder, *cameras)
    write_robot_bags(folder, *cameras)
    write_models(folder)
