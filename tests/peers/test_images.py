"""Decoding and `preprocess` against Pillow, OpenCV and, where it is installed, transformers."""

import io
import json
import struct
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from PIL import Image, ImageOps, PngImagePlugin
from places import HARROW, VISION

LEVELS = {"dtype": "uint8", "layout": "nhwc"}
MEAN = np.array([0.485, 0.456, 0.406], np.float32)
STD = np.array([0.229, 0.224, 0.225], np.float32)


def run(folder, files, steps, **keys):
    """Gives each file's fields, by its name."""
    (folder / "list.txt").write_text("".join(f"{file}\n" for file in files))
    pipeline = {"images": "@list.txt", "steps": steps, **keys}
    (folder / "job.json").write_text(json.dumps({"output": "out", "pipelines": {"p": pipeline}}))
    subprocess.run([HARROW, "run", folder / "job.json", "--device", "cpu"], check=True)
    rows = {}
    for shard in (folder / "out/p").glob("shard-*.h5"):
        with h5py.File(shard) as result:
            table = result["images"]
            for row, path in enumerate(table["path"].asstr()):
                rows[Path(path).name] = {name: field[row] for name, field in table.items()}
    assert len(rows) == len(files)
    return rows


def upright(file):
    with Image.open(file) as image:
        image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):
        image = Image.fromarray(np.round(np.asarray(image) / 257).astype(np.uint8))
    return Image.fromarray(np.asarray(image.convert("RGBA"))[..., :3])


def assert_decoded_as_pillow(folder, files):
    expected = {file.name: np.asarray(upright(file)) for file in files}
    canvas = np.max([pixels.shape[:2] for pixels in expected.values()], axis=0).tolist()
    rows = run(folder, files, [{"preprocess": {"resize": "none", "pad": canvas, **LEVELS}}])
    wrong = []
    for name, pixels in expected.items():
        height, width = rows[name]["size"]
        if not np.array_equal(rows[name]["tensor"][:height, :width], pixels):
            wrong.append(name)
    assert not wrong


def real_files(kind):
    files = sorted(f for f in (VISION / kind).rglob("*") if f.suffix in (".jpg", ".png"))
    if not files:
        pytest.skip("no real data")
    return files


def noise(height, width, channels=3, dtype=np.uint8):
    random = np.random.default_rng(height * width)
    return random.integers(0, np.iinfo(dtype).max + 1, (height, width, channels), dtype)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    """Sizes that grow, shrink a little and a lot, stay, and are strips."""
    folder = tmp_path_factory.mktemp("pictures")
    sizes = [(1, 1), (33, 47), (96, 128), (192, 256), (301, 173), (95, 900), (700, 5), (3, 500)]
    for height, width in sizes:
        Image.fromarray(noise(height, width)).save(folder / f"{height}x{width}.png")
    return sorted(folder.iterdir())


@pytest.mark.parametrize("kind", ["zoo", "coco", "pages"])
def test_real_files_decode_as_in_pillow(kind, tmp_path):
    assert_decoded_as_pillow(tmp_path, real_files(kind))


def write_every_mode(folder):
    colour = Image.fromarray(noise(37, 53, 4))
    modes = {mode: colour.convert("RGB").convert(mode) for mode in ("1", "L", "P", "RGB", "YCbCr")}
    modes |= {"RGBA": colour, "LA": colour.convert("LA")}
    modes["CMYK"] = Image.frombytes("CMYK", colour.size, colour.tobytes())
    modes["I;16"] = Image.fromarray(noise(37, 53, 1, np.uint16)[..., 0])
    modes["F"] = Image.fromarray(noise(37, 53)[..., 0] * np.float32(1.3) - 20)
    every = "1 L LA P RGB RGBA CMYK I;16 F"
    kinds = [
        ("jpg", "L RGB CMYK", {}),
        ("jpg", "L RGB CMYK", {"progressive": True, "subsampling": 1}),
        ("jpg", "RGB", {"keep_rgb": True}),
        ("png", "1 L LA P RGB RGBA I;16", {}),
        ("png", "P", {"bits": 2, "transparency": 1}),
        ("bmp", "1 L P RGB RGBA", {}),
        ("webp", "RGB RGBA", {}),
        ("webp", "RGB RGBA", {"lossless": True}),
        ("webp", "RGB", {"save_all": True, "append_images": [modes["L"]]}),
        ("tif", every, {}),
        ("tif", every, {"compression": "tiff_lzw", "strip_size": 500}),
        ("tif", "RGB", {"big_tiff": True, "save_all": True, "append_images": [modes["L"]]}),
        ("tif", "L RGB YCbCr", {"compression": "jpeg"}),
        ("tif", "YCbCr", {"compression": "tiff_adobe_deflate"}),
        ("tif", "1", {"compression": "group4"}),
    ]
    for number, (suffix, names, options) in enumerate(kinds):
        for mode in names.split():
            modes[mode].save(folder / f"{number}-{mode}.{suffix}", **options)


def write_orientations(folder):
    image = Image.fromarray(noise(37, 53))
    for turn in range(1, 9):
        exif = Image.Exif()
        exif[0x112] = turn
        for suffix in ("jpg", "png", "webp"):
            image.save(folder / f"turn-{turn}.{suffix}", exif=exif)
        image.save(folder / f"turn-{turn}.tif", exif=exif, compression="tiff_lzw")
    image.save(folder / "xmp.jpg", xmp=b'<rdf:Description tiff:Orientation="6"/>')
    for packed in (False, True):
        text = PngImagePlugin.PngInfo()
        text.add_text("Raw profile type exif", f"\nexif\n32\n{exif.tobytes().hex()}\n", packed)
        image.save(folder / f"profile-{packed}.png", pnginfo=text)


def write_rare_bitmaps(folder):
    rows = noise(5, 8, 4).tobytes()
    for name, height, bits, masks in [
        ("555", 5, 16, ()),
        ("565", 5, 16, (0xF800, 0x7E0, 0x1F)),
        ("top-down", -5, 24, ()),
        ("xbgr", 5, 32, (0xFF000000, 0xFF0000, 0xFF00)),
    ]:
        header = struct.pack("<IiiHHI20x", 40, 8, height, 1, bits, 3 if masks else 0)
        header += struct.pack(f"<{len(masks)}I", *masks)
        start = b"BM" + struct.pack("<III", 0, 0, 14 + len(header))
        (folder / f"{name}.bmp").write_bytes(start + header + rows)


def test_made_files_decode_as_in_pillow(tmp_path):
    folder = tmp_path / "in"
    folder.mkdir()
    write_every_mode(folder)
    write_orientations(folder)
    write_rare_bitmaps(folder)
    misnamed = io.BytesIO()
    Image.fromarray(noise(9, 9)).save(misnamed, "PNG")
    (folder / "misnamed.jpg").write_bytes(misnamed.getvalue())
    assert_decoded_as_pillow(tmp_path, sorted(folder.iterdir()))


@pytest.mark.parametrize("name", ["nearest", "lanczos", "bilinear", "bicubic", "box", "hamming"])
def test_filters_give_pillows_pixels(name, pictures, tmp_path):
    rows = run(tmp_path, pictures, [{"preprocess": {"size": [96, 128], "filter": name, **LEVELS}}])
    for file in pictures:
        expected = upright(file).resize((128, 96), Image.Resampling[name.upper()])
        assert np.array_equal(rows[file.name]["tensor"], expected), file.name


def test_without_antialiasing_it_gives_opencvs_pixels(pictures, tmp_path):
    cv2 = pytest.importorskip("cv2")
    rows = run(
        tmp_path, pictures, [{"preprocess": {"size": [96, 128], "antialias": False, **LEVELS}}]
    )
    for file in pictures:
        expected = cv2.resize(np.asarray(upright(file)), (128, 96))
        assert np.array_equal(rows[file.name]["tensor"], expected), file.name


def test_yolo_is_a_centred_letterbox(tmp_path):
    cv2 = pytest.importorskip("cv2")
    files = real_files("pages") + real_files("coco")[:4] + real_files("zoo")[:2]
    rows = run(tmp_path, files, [{"preprocess": {"preset": "yolo"}}])
    for file in files:
        image = upright(file)
        width, height = (round(side * (640 / max(image.size))) for side in image.size)
        top, left = (640 - height) // 2, (640 - width) // 2
        inside = np.s_[top : top + height, left : left + width]
        expected, mask = np.full((640, 640, 3), 114, np.float32), np.zeros((640, 640))
        expected[inside], mask[inside] = cv2.resize(np.asarray(image), (width, height)), 1
        assert np.array_equal(rows[file.name]["tensor"], expected.transpose(2, 0, 1) / 255)
        assert np.array_equal(rows[file.name]["mask"], mask)


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_values_and_their_statistics(dtype, pictures, tmp_path):
    options = {"size": 64, "mean": MEAN.tolist(), "std": STD.tolist(), "dtype": dtype}
    rows = run(tmp_path, pictures, [{"preprocess": options}, "stats"])
    resized = [upright(file).resize((64, 64), Image.Resampling.BILINEAR) for file in pictures]
    expected = ((np.array(resized, np.float32) / 255 - MEAN) / STD).astype(dtype)
    tensors = np.array([rows[file.name]["tensor"] for file in pictures])
    assert np.array_equal(tensors, expected.transpose(0, 3, 1, 2))
    assert_statistics(tmp_path, "tensor", expected.reshape(-1, 3))


def test_statistics_of_the_decoded_pixels(pictures, tmp_path):
    run(tmp_path, pictures, ["stats"])
    pixels = [np.asarray(upright(file)).reshape(-1, 3) for file in pictures]
    assert_statistics(tmp_path, "pixels", np.concatenate(pixels))


def assert_statistics(folder, field, values):
    with h5py.File(folder / "out/index.h5") as index:
        found = index[f"p/stats/{field}"]
        assert list(found["count"]) == [len(values)] * 3
        for name in ("mean", "std", "min", "max"):
            expected = getattr(values.astype(float), name)(axis=0)
            np.testing.assert_allclose(found[name], expected, rtol=1e-10)


CLASSES = [
    *("Detr", "ConditionalDetr", "DeformableDetr", "Yolos", "RTDetr", "ViT", "DeiT", "Beit"),
    *("ConvNext", "Bit", "CLIP", "Siglip", "MobileNetV2", "MobileViT", "Segformer", "Blip"),
    *("DPT", "OwlViT"),
]
CONFIGS = [
    *((name, {}) for name in CLASSES),
    ("Detr", {"size": 300, "max_size": 400}),
    ("Detr", {"size": {"max_height": 300, "max_width": 400}, "pad_size": [320, 416]}),
    ("ConvNext", {"size": 224, "crop_pct": 0.9}),
    ("CLIP", {"size": 99, "crop_size": 120, "resample": 1}),
    ("ViT", {"size": [70, 90], "do_rescale": False, "image_mean": 120, "image_std": 60}),
]


@pytest.mark.parametrize(("name", "settings"), CONFIGS)
def test_configurations_give_transformers_values(name, settings, tmp_path):
    transformers = pytest.importorskip("transformers", minversion="5.17")
    config = tmp_path / "preprocessor_config.json"
    config.write_text(json.dumps({"image_processor_type": f"{name}ImageProcessor", **settings}))
    processor = getattr(transformers, f"{name}ImageProcessorPil").from_pretrained(tmp_path)
    files = real_files("pages")[:1] + real_files("coco")[-2:]
    rows = run(tmp_path, files, [{"preprocess": {"config": str(config)}}])
    for file in files:
        expected = np.asarray(processor(upright(file))["pixel_values"][0])
        tensor = rows[file.name]["tensor"]
        inside = np.s_[:, : expected.shape[1], : expected.shape[2]]
        np.testing.assert_allclose(tensor[inside], expected, rtol=0, atol=1e-6)
        tensor[inside] = 0
        assert not tensor.any()
