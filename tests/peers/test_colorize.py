"""`colorize` against NumPy's and SciPy's sampling of images that GDAL wrote."""

import json
import select
import socket
import subprocess
from pathlib import Path

import h5py
import laspy
import numpy as np
import pytest
import rasterio
from PIL import Image
from places import HARROW, LIDAR
from rasterio import Affine
from rasterio.warp import transform
from scipy.ndimage import map_coordinates

needs_data = pytest.mark.skipif(not LIDAR.is_dir(), reason="needs the real data")

WEST, NORTH, CRS = 500_000, 5_400_060, "EPSG:25832"
PLACE = Affine(0.2, 0, WEST, 0, -0.2, NORTH)
PIXELS = np.random.default_rng(1).integers(1, 256, (4, 300, 300), "u1")
RGB = PIXELS[:3]


def write_image(path, pixels, place=PLACE, crs=CRS, **options):
    count, height, width = pixels.shape
    path.parent.mkdir(exist_ok=True)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, crs, place, pixels.dtype, **options
    ) as image:
        image.write(pixels)
    return path


def write_points(path, xy, crs=CRS):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [0.01] * 3, [*xy[0].round(), 0]
    if crs:
        header.vlrs.append(
            laspy.vlrs.known.WktCoordinateSystemVlr(rasterio.CRS.from_string(crs).to_wkt())
        )
    las = laspy.LasData(header)
    las.x, las.y = xy.T
    path.parent.mkdir(exist_ok=True)
    las.write(path)
    return path


def scatter(west=-3, east=63):
    """Whole centimetres, so that many lie on a pixel's edge."""
    random = np.random.default_rng(2)
    return random.uniform((WEST + west, NORTH - 63), (WEST + east, NORTH + 3), (4000, 2)).round(2)


@pytest.fixture
def tile(tmp_path):
    return write_points(tmp_path / "a.las", scatter())


def run(inputs, output, **options):
    steps = json.dumps([{"colorize": options}], default=str)
    command = [HARROW, "run", "lidar-features", "--input", inputs, "--output", output]
    return subprocess.run([*command, "--set", f"steps={steps}"], capture_output=True, text=True)


def colorize(tile, output=None, **options):
    output = output or tile.parent / "out"
    done = run(tile, output, **options)
    assert done.returncode == 0, done.stderr
    with h5py.File(output / f"tiles/{tile.name}.h5") as result:
        return {name: field[:] for name, field in result["points"].items()}


def nearest(pixels, x, y, place=PLACE):
    """Each point's values, and whether it is on the image."""
    column, row = (np.floor(at + 2.0**-17).astype(int) for at in ~place * (x, y))
    inside = (column >= 0) & (column < pixels.shape[2]) & (row >= 0) & (row < pixels.shape[1])
    return pixels[:, row * inside, column * inside].T * inside[:, None], inside


def assert_nearest(fields, pixels, place=PLACE, xy=None):
    expected, inside = nearest(pixels, *(fields["xyz"][:, :2].T if xy is None else xy), place)
    assert 0.2 < inside.mean() < 1
    np.testing.assert_array_equal(fields["rgb"], expected)
    np.testing.assert_array_equal(fields["rgb_quality"], expected.any(axis=1))


@pytest.mark.parametrize(
    "place", [PLACE, PLACE * Affine.rotation(25), PLACE * Affine(1, 0, 0, 0, -1, 300)]
)
def test_nearest(tmp_path, tile, place):
    assert_nearest(colorize(tile, raster=write_image(tmp_path / "a.tif", RGB, place)), RGB, place)


def test_bilinear_and_a_cut_image(tmp_path, tile):
    whole = colorize(tile, raster=write_image(tmp_path / "a.tif", RGB), sampling="bilinear")
    column, row = ~PLACE * whole["xyz"][:, :2].T
    expected = [
        map_coordinates(band, [row - 0.5, column - 0.5], float, 1, "nearest") for band in RGB
    ]
    inside = whole["rgb_quality"] > 0
    assert np.abs(whole["rgb"] - np.transpose(expected))[inside].max() < 0.51
    assert 0.25 <= whole["rgb_quality"][inside].min() < 1

    for top in range(0, 300, 50):
        for left in range(0, 300, 75):
            piece = RGB[:, top : top + 52, left : left + 75]
            write_image(
                tmp_path / f"cut/{left}_{top}.tif", piece, PLACE * Affine.translation(left, top)
            )
    for raster in ("cut", "cut/*_*.{tif,jp2}"):
        cut = colorize(tile, raster=tmp_path / raster, sampling="bilinear")
        np.testing.assert_array_equal(cut["rgb"], whole["rgb"])
        np.testing.assert_array_equal(cut["rgb_quality"], whole["rgb_quality"])


@pytest.mark.parametrize(
    ("crs", "pixel"), [("EPSG:4326", 2e-6), ("EPSG:3857", 0.3), ("EPSG:25833", 0.2)]
)
def test_reprojection_with_a_stray_point(tmp_path, crs, pixel):
    tile = write_points(tmp_path / "a.las", np.vstack([scatter(), [[2e7, 2e7]]]))
    (west,), (north,) = transform(CRS, crs, [WEST], [NORTH])
    place = Affine(pixel, 0, west, 0, -pixel, north)
    fields = colorize(tile, raster=write_image(tmp_path / "a.tif", RGB, place, crs))
    assert fields["rgb_quality"][-1] == 0
    fields = {name: values[:-1] for name, values in fields.items()}
    assert_nearest(fields, RGB, place, np.array(transform(CRS, crs, *fields["xyz"][:, :2].T)))


def test_feet_and_missing_crs(tmp_path):
    feet = "+proj=utm +zone=32 +ellps=GRS80 +units=ft"
    tile = write_points(tmp_path / "feet.las", scatter() / 0.3048, feet)
    image = write_image(tmp_path / "a.tif", RGB)
    fields = colorize(tile, raster=image)
    assert_nearest(fields, RGB, xy=fields["xyz"][:, :2].T * 0.3048)
    in_feet = Affine.scale(1 / 0.3048) * PLACE
    assert_nearest(
        colorize(tile, raster=write_image(tmp_path / "b.tif", RGB, in_feet, None)), RGB, in_feet
    )
    bare = write_points(tmp_path / "bare.las", scatter(), None)
    assert_nearest(colorize(bare, tmp_path / "bare", raster=image), RGB)
    degrees = write_image(tmp_path / "c.tif", RGB, Affine(1e-6, 0, 9, 0, -1e-6, 49), "EPSG:4326")
    assert "no CRS" in run(bare, tmp_path / "degrees", raster=degrees).stderr


@pytest.mark.parametrize("kind", ["nodata", "alpha", "mask"])
def test_holes_show_the_next_image(tmp_path, tile, kind):
    holed = RGB.copy()
    holed[0, :, :100] = holed[:, 100:200] = 0
    valid = holed.any(axis=0).astype("u1") * 255
    pixels = np.vstack([RGB, [valid]]) if kind == "alpha" else holed if kind == "nodata" else RGB
    first = write_image(tmp_path / "o/a.tif", pixels, nodata=0 if kind == "nodata" else None)
    if kind == "mask":
        with rasterio.open(first, "r+") as image:
            image.write_mask(valid)
    shown = pixels[:3] * (valid > 0)
    fields = colorize(tile, raster=first)
    assert "ndvi" not in fields
    assert_nearest(fields, shown)
    write_image(tmp_path / "o/b.tif", RGB[::-1])
    assert_nearest(colorize(tile, raster=first.parent), np.where(valid, shown, RGB[::-1]))


def test_kinds_of_pixel(tmp_path, tile):
    grey = write_image(tmp_path / "grey.tif", RGB[:1])
    assert_nearest(colorize(tile, raster=grey), RGB[[0, 0, 0]])
    with rasterio.open(grey, "r+") as image:
        image.write_colormap(1, {i: (i, 255 - i, 9) for i in range(256)})
    assert_nearest(colorize(tile, raster=grey), np.array([RGB[0], 255 - RGB[0], RGB[0] * 0 + 9]))
    deep = write_image(tmp_path / "16.tif", RGB.astype("u2") * 257)
    assert_nearest(colorize(tile, raster=deep, bands=[3, 2, 1]), RGB[::-1])
    twelve = write_image(tmp_path / "12.tif", (RGB / 255 * 4095).astype("u2"), nbits=12)
    assert_nearest(colorize(tile, raster=twelve), RGB)
    floats = write_image(tmp_path / "f.tif", (RGB / 255).astype("f4"))
    assert "`white`" in run(tile, tmp_path / "out", raster=floats).stderr
    assert_nearest(colorize(tile, raster=floats, white=1), RGB)


@pytest.mark.parametrize("name", ["a.jp2", "a.png"])
def test_world_files(tmp_path, tile, name):
    Image.fromarray(RGB.transpose(1, 2, 0)).save(tmp_path / name)
    for shift in (0, 5):
        (tmp_path / "a.wld").write_text(f"0.2\n0\n0\n-0.2\n{WEST + shift + 0.1}\n{NORTH - 0.1}\n")
        fields = colorize(tile, raster="{dir}/{stem}" + Path(name).suffix)
        assert_nearest(fields, RGB, Affine.translation(shift, 0) * PLACE)


def test_ndvi(tmp_path, tile):
    colour = write_image(tmp_path / "rgb.tif", RGB)
    for options in (
        {"raster": write_image(tmp_path / "rgbn.tif", PIXELS, alpha="unspecified")},
        {"raster": write_image(tmp_path / "rgba.tif", PIXELS), "infrared_band": 4},
        {"raster": colour, "infrared": write_image(tmp_path / "irc.tif", PIXELS[[3, 0, 1]])},
    ):
        fields = colorize(tile, **options)
        assert_nearest(fields, RGB)
        values, inside = nearest(PIXELS.astype(float), *fields["xyz"][:, :2].T)
        red, _, _, infrared = values[inside].T
        np.testing.assert_allclose(
            fields["ndvi"][inside], (infrared - red) / (infrared + red), 1e-6
        )
        assert np.isnan(fields["ndvi"][~inside]).all()


def write_vrt(path, sources):
    """Of one band, from sources that are 150 pixels wide."""
    path.write_text(
        f'<VRTDataset rasterXSize="300" rasterYSize="300"><GeoTransform>{WEST},0.2,0,{NORTH},0,-0.2'
        '</GeoTransform><VRTRasterBand dataType="Byte" band="1">'
        + "".join(
            f'<SimpleSource><SourceFilename relativeToVRT="1">{source}</SourceFilename>'
            '<SourceBand>1</SourceBand><SrcRect xOff="0" yOff="0" xSize="150" ySize="300"/>'
            f'<DstRect xOff="{150 * i}" yOff="0" xSize="150" ySize="300"/></SimpleSource>'
            for i, source in enumerate(sources)
        )
        + "</VRTRasterBand></VRTDataset>"
    )
    return path


@pytest.mark.parametrize("raster", ["o", "all.vrt"])
def test_a_changed_image_redoes_only_its_tiles(tmp_path, raster):
    def processed():
        assert run(tmp_path / "t", tmp_path / "out", raster=tmp_path / raster).returncode == 0
        status = subprocess.check_output([HARROW, "status", tmp_path / "out", "--json"])
        return json.loads(status)["last_run"]["processed"]

    write_points(tmp_path / "t/west.las", scatter(0, 29))
    write_points(tmp_path / "t/east.las", scatter(31, 60))
    write_image(tmp_path / "o/west.tif", RGB[:, :, :150])
    write_image(tmp_path / "o/east.tif", RGB[:, :, 150:], PLACE * Affine.translation(150, 0))
    write_vrt(tmp_path / "all.vrt", ["o/west.tif", "o/east.tif"])
    assert [processed(), processed()] == [2, 0]
    write_image(tmp_path / "o/west.tif", RGB[::-1, :, :150])
    assert processed() == 1

    (tmp_path / "o/east.tif").write_bytes(b"broken")
    done = run(tmp_path / "t", tmp_path / "out", raster=tmp_path / raster)
    assert done.returncode == 1
    assert "east.las" in done.stderr
    assert "east.tif" in done.stderr


def test_nothing_is_fetched(tmp_path, tile):
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.tif"
        hidden = write_vrt(tmp_path / "hidden.xml", [f"/vsicurl/{url}"])
        for raster in (
            url,
            f"/vsicurl/{url}",
            write_vrt(tmp_path / "a.vrt", [url]),
            write_vrt(tmp_path / "b.vrt", [f"/vsicurl/{url}"]),
            write_vrt(tmp_path / "c.vrt", [hidden.name]),
        ):
            assert run(tile, tmp_path / "out", raster=raster).returncode in (1, 2)
        assert not select.select([server], [], [], 0)[0]


@needs_data
def test_autzen(tmp_path):
    tile = LIDAR / "ortho/autzen_trim.laz"
    fields, las = colorize(tile, tmp_path, raster=LIDAR / "ortho/autzen.jpg"), laspy.read(tile)
    inside = fields["rgb_quality"] > 0
    assert (~inside).sum() == 7828
    miss = np.abs(fields["rgb"].astype(int) - np.transpose([las.red, las.green, las.blue]))[inside]
    assert miss.mean() == pytest.approx(1.75, abs=0.1)


@needs_data
def test_a_user_defined_crs_is_the_tiles_own(tmp_path):
    path = LIDAR / "ortho/ign_77055_627760_rgb.tif"
    fields = colorize(LIDAR / "ign_block/77055_627760.laz", tmp_path, raster=path)
    with rasterio.open(path) as image:
        expected, _ = nearest(image.read(), *fields["xyz"][:, :2].T, image.transform)
    valid = (expected != 255).any(axis=1)
    np.testing.assert_array_equal(fields["rgb_quality"], valid)
    np.testing.assert_array_equal(fields["rgb"][valid], expected[valid])
