"""The `laz` and `geotiff` exports, as laspy and GDAL read them."""

import struct
import subprocess
from pathlib import Path

import h5py
import laspy
import numpy as np
import pytest
import rasterio
from places import HARROW, LIDAR
from rasterio.merge import merge

needs_data = pytest.mark.skipif(not LIDAR.is_dir(), reason="needs the real data")

# Harrow refuses the first two, and lazrs cannot read the last.
UNREADABLE = ("1.2-no-points", "ign_unfinished", "version-1.2r0")
ZOO = sorted(p for p in LIDAR.glob("zoo/*") if not any(word in p.name for word in UNREADABLE))


def run(inputs, output, steps, *settings):
    command = [HARROW, "run", "lidar-features", "--input", inputs, "--output", output]
    settings = (f"steps={steps}", *settings)
    subprocess.run(command + [word for key in settings for word in ("--set", key)], check=True)
    return output


def stored(path):
    with h5py.File(path) as result:
        return {name: field[:] for name, field in result["points"].items()}


def records_of(path):
    """Each VLR and EVLR, but those on compression and extra bytes."""
    data = Path(path).read_bytes()
    at, points_at, count = struct.unpack_from("<HII", data, 94)
    lists = [(at, count, "<H", 54, points_at)]
    if data[25] == 4:
        lists.append((*struct.unpack_from("<QI", data, 235), "<Q", 60, len(data)))
    elif data[25] == 3:
        (waveforms_at,) = struct.unpack_from("<Q", data, 227)
        if data[waveforms_at + 2 : waveforms_at + 5] == b"LAS":
            lists.append((waveforms_at, 1, "<Q", 60, len(data)))
    found = []
    for at, count, size_format, head, end in lists:
        while count > 0 and at + head <= end:
            size = head + struct.unpack_from(size_format, data, at + 20)[0]
            user, number = data[at + 2 : at + 18].split(b"\0")[0], data[at + 18 : at + 20]
            is_ours = user == b"LASF_Spec" and number == b"\4\0"
            if user not in (b"laszip encoded", b"copc") and not is_ours:
                found.append(data[at : at + size])
            at, count = at + size, count - 1
    return found


def assert_as_it_came(source, copy, changed=()):
    """Returns the copy."""
    old, new = laspy.read(source), laspy.read(copy)
    assert new.header.are_points_compressed
    assert records_of(copy) == records_of(source)
    assert (new.header.scales == old.header.scales).all()
    assert (new.header.offsets == old.header.offsets).all()
    for name in set(old.point_format.standard_dimension_names) - set(changed):
        assert np.array(new[name]).tobytes() == np.array(old[name]).tobytes(), name
    if old.point_format.num_extra_bytes:
        size = old.point_format.num_extra_bytes
        extra = [
            las.points.array.view("u1").reshape(len(las), -1)[
                :, las.point_format.num_standard_bytes :
            ]
            for las in (old, new)
        ]
        assert (extra[1][:, :size] == extra[0]).all()
    return new


def write_grey(path, level, west, north, metres):
    place = rasterio.Affine(metres, 0, west, 0, -metres, north)
    with rasterio.open(path, "w", "GTiff", 1, 1, 1, dtype="uint8", transform=place) as image:
        image.write(np.full((1, 1, 1), level, "u1"))


@pytest.fixture(scope="module")
def zoo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("zoo")
    write_grey(folder / "grey.tif", 77, -1e8, 1e8, 2e8)
    (folder / "list").write_text("".join(f"{path}\n" for path in ZOO))
    steps = f"[denoise, {{colorize: {{raster: {folder}/grey.tif}}}}]"
    return run(f"@{folder}/list", folder / "out", steps, "halo=false", "units=m", "export=[laz]")


@pytest.mark.parametrize("source", ZOO, ids=lambda path: path.name)
def test_zoo(zoo, source):
    folder = zoo / "exports/tiles"
    copy = folder / f"{source.name}.laz"
    copy = copy if copy.exists() else folder / f"{source.stem}.laz"
    new = assert_as_it_came(source, copy, ["classification", "red", "green", "blue"])
    fields = stored(zoo / f"tiles/{source.name}.h5")
    is_new_noise = (fields["noise"] == 1) & (fields["source_class"] != 18)
    assert (new.classification == np.where(is_new_noise, 7, fields["source_class"])).all()
    assert (new.green == 77 * 257).all()
    assert (new["noise"] == fields["noise"]).all()
    assert (new["rgb_quality"] == 1).all()
    if ".copc" in source.name:
        with laspy.CopcReader.open(source) as old, laspy.CopcReader.open(copy) as indexed:
            assert len(indexed.query()) == len(new)
            assert sorted(indexed.query(level=0).gps_time) == sorted(old.query(level=0).gps_time)


def test_extra_bytes_without_a_descriptor(tmp_path):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.add_extra_dim(laspy.ExtraBytesParams("hidden", "3u8"))
    las = laspy.LasData(header)
    las.x = np.arange(30.0)
    las.hidden = np.arange(90).reshape(30, 3)
    las.write(tmp_path / "a.las")
    data = bytearray((tmp_path / "a.las").read_bytes())
    data[375 + 18] = 9  # the descriptors' record gets another number
    (tmp_path / "a.las").write_bytes(data)
    out = run(tmp_path / "a.las", tmp_path / "out", "[denoise]", "export=[laz]")
    new = assert_as_it_came(tmp_path / "a.las", out / "exports/tiles/a.laz")
    assert (new["noise"] == stored(out / "tiles/a.las.h5")["noise"]).all()


@pytest.mark.parametrize("point_format", range(11))
def test_every_bit_of_every_format(tmp_path, point_format):
    random = np.random.default_rng(point_format)
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.add_extra_dim(laspy.ExtraBytesParams("Planarity", "3i2"))
    header.evlrs = laspy.vlrs.vlrlist.VLRList([laspy.VLR("someone", 7, "late", b"abc")])
    noise = random.bytes(500 * header.point_format.size)
    array = np.frombuffer(noise, header.point_format.dtype()).copy()
    las = laspy.LasData(header, laspy.PackedPointRecord(array, header.point_format))
    las.X, las.Y, las.Z = random.integers(0, 3000, (3, 500))
    las.write(tmp_path / "a.las")

    out = run(tmp_path / "a.las", tmp_path / "out", "[features]", "dtype=float16", "export=[laz]")
    new = assert_as_it_came(tmp_path / "a.las", out / "exports/tiles/a.laz")
    fields = stored(out / "tiles/a.las.h5")
    assert new.point_format.id == point_format
    np.testing.assert_array_equal(new["harrow_planarity"], fields["planarity"].astype("f4"))
    np.testing.assert_array_equal(new["normal_y"], fields["normal"][:, 1].astype("f4"))

    again = run(
        out / "exports/tiles/a.laz",
        tmp_path / "again",
        "[features]",
        "dtype=float16",
        "export=[laz]",
    )
    assert (again / "exports/tiles/a.laz").read_bytes() == (
        out / "exports/tiles/a.laz"
    ).read_bytes()


@needs_data
def test_classes_and_rasters_of_a_block(tmp_path):
    steps = "[denoise, ground, classify]"
    out = run(LIDAR / "ign_block", tmp_path, steps, "keep=[class]", "export=[laz, geotiff]")
    points = []
    for source in sorted(LIDAR.glob("ign_block/*.laz")):
        new = assert_as_it_came(source, out / "exports/tiles" / source.name, ["classification"])
        assert (new.classification == stored(out / f"tiles/{source.name}.h5")["class"]).all()
        assert not list(new.point_format.extra_dimensions)
        points.append(new.xyz[new.classification != 7].round(6))

    def mosaic(kind, method):
        (values,), place = merge(sorted(out.glob(f"exports/tiles/*.{kind}.tif")), method=method)
        return np.where(values == -9999, np.nan, values), place

    terrain, place = mosaic("terrain", "first")
    np.testing.assert_array_equal(terrain, mosaic("terrain", "last")[0])
    x, y, z = np.concatenate(points).T
    surface = np.full(terrain.shape, np.nan, "f4")
    cells = (place.f - 1 - np.floor(y)).astype(int), (np.floor(x) - place.c).astype(int)
    np.fmax.at(surface, cells, z.astype("f4"))
    np.testing.assert_array_equal(mosaic("surface", "max")[0], surface)
    np.testing.assert_array_equal(mosaic("canopy", "max")[0], np.maximum(surface - terrain, 0))
    with rasterio.open(next(out.glob("exports/tiles/*.terrain.tif"))) as image:
        assert (image.crs.to_epsg(), image.nodata, image.units) == (2154, -9999, ("metre",))


@needs_data
@pytest.mark.parametrize(
    ("name", "cell", "unit"),
    [("ortho/autzen_trim", 1 / 0.3048, "foot"), ("zoo/pdal_autzen-bmx-2010", 1, "US survey foot")],
)
def test_rasters_are_in_the_inputs_units(tmp_path, name, cell, unit):
    (source,) = LIDAR.glob(f"{name}.la?")
    out = run(source, tmp_path, "[ground]", "export=[laz, geotiff]") / "exports/tiles"
    las = laspy.read(out / f"{source.stem}.laz")
    assert ((las.classification == 2) == las["ground"]).all()
    ground = las.xyz[las.classification == 2][::20]
    with rasterio.open(out / f"{source.stem}.terrain.tif") as image:
        assert (image.res[0], image.units) == (pytest.approx(cell), (unit,))
        assert image.crs.is_projected
        terrain = np.array([value for (value,) in image.sample(ground[:, :2])])
    assert np.median(np.abs(terrain - ground[:, 2])) < 0.5
    with rasterio.open(out / f"{source.stem}.surface.tif") as image:
        assert image.read(1).max() == np.float32(las.z.max())
