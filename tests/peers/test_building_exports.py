"""The exports of buildings, as trimesh, Shapely and SQLite read them."""

import shutil
import sqlite3
import struct
import subprocess
from contextlib import closing

import h5py
import laspy
import numpy as np
import pandas as pd
import pytest
import shapely
import trimesh
from places import HARROW, LIDAR
from rasterio.crs import CRS

needs_data = pytest.mark.skipif(not LIDAR.is_dir(), reason="needs the real data")
BLOCKS = "[buildings, {mesh: {method: extrude}}]"


def run(inputs, output, steps, *settings):
    command = [HARROW, "run", "lidar-buildings", "--input", inputs, "--output", output]
    settings = (f"steps={steps}", *settings)
    subprocess.run(command + [word for key in settings for word in ("--set", key)], check=True)
    return output


def export(output, formats, folder):
    subprocess.run([HARROW, "export", output, "--to", formats, "--output", folder], check=True)
    return folder


def stored_table(output):
    with h5py.File(output / "index.h5") as index:
        return {name: field[:] for name, field in index["tiles/buildings"].items()}


def stored_meshes(output):
    meshes = {}
    for path in output.glob("tiles/*.h5"):
        with h5py.File(path) as result:
            rows = result["buildings"]
            vertices = np.split(result["vertices/xyz"][:], np.cumsum(rows["vertex_count"][:]))
            faces = np.split(result["faces/vertices"][:], np.cumsum(rows["face_count"][:]))
            meshes.update(zip(rows["id"][:], zip(vertices, faces, strict=True), strict=False))
    assert meshes
    return meshes


def query(path, statement):
    with closing(sqlite3.connect(path)) as package:
        return pd.read_sql(statement, package)


def geometry_of(blob):
    envelope_bytes = (0, 32, 48, 48, 64)[blob[3] >> 1 & 7]
    return shapely.from_wkb(blob[8 + envelope_bytes :])


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    folder = tmp_path_factory.mktemp("town")
    subprocess.run([HARROW, "sample", folder, "--grid", "2x1", "--tile-size", "45"], check=True)
    return folder / "tiles"


@pytest.fixture(scope="module", params=["extrude", "poisson"])
def meshed(town, tmp_path_factory, request):
    folder = tmp_path_factory.mktemp(request.param)
    output = run(town, folder / "out", f"[buildings, {{mesh: {{method: {request.param}}}}}]")
    return output, export(output, "ply,obj,obj_local,gpkg,csv", folder / "files")


def test_ply_has_the_stored_bits(meshed):
    output, files = meshed
    meshes = stored_meshes(output)
    assert len(list(files.glob("*.ply"))) == len(meshes)
    for number, (vertices, faces) in meshes.items():
        (path,) = files.glob(f"*.building_{number}.ply")
        mesh = trimesh.load(path)
        assert mesh.is_volume
        assert np.array_equal(mesh.vertices[mesh.faces], vertices[faces])


def objects_in(path):
    lines = [line.split() for line in path.read_text().splitlines()]
    vertices = np.array([line[1:] for line in lines if line[0] == "v"], float)
    objects = {}
    for kind, *words in lines:
        if kind == "o":
            faces = objects[int(words[0].removeprefix("building_"))] = []
        elif kind == "f":
            faces.append([int(word) - 1 for word in words])
    return {number: vertices[faces] for number, faces in objects.items()}


def test_obj_has_the_stored_bits(meshed):
    output, files = meshed
    meshes, objects = stored_meshes(output), {}
    for path in files.glob("5*.obj"):
        objects.update(objects_in(path))
        assert trimesh.load(path, force="mesh").is_watertight
    assert objects.keys() == meshes.keys()
    for number, (vertices, faces) in meshes.items():
        assert np.array_equal(objects[number], vertices[faces])


def test_local_obj_suits_float32_and_records_its_offset(meshed):
    output, files = meshed
    path = files / "buildings.local.obj"
    (line,) = (line for line in path.read_text().splitlines() if line.startswith("# offset "))
    offset, objects = np.array(line.split()[2:], float), objects_in(path)
    for number, (vertices, faces) in stored_meshes(output).items():
        assert np.array_equal(objects[number] + offset, vertices[faces])
        assert np.abs(objects[number].astype(np.float32) - objects[number]).max() < 1e-4


def assert_has_the_table(package, output):
    table = stored_table(output)
    layer = query(package, "select * from buildings").set_index("id").loc[table.pop("id")]
    assert len(layer) == len(query(package, "select * from rtree_buildings_geom"))
    for blob, text, area in zip(
        layer["geom"], table.pop("footprint"), table["footprint_area"], strict=True
    ):
        polygon = geometry_of(blob)
        assert polygon.is_valid
        assert polygon.equals_exact(shapely.from_wkt(text), 0)
        assert polygon.area == pytest.approx(area)
    assert np.array_equal(layer[["centroid_x", "centroid_y", "centroid_z"]], table.pop("centroid"))
    if table.pop("mesh_error", None) is not None:
        assert layer["mesh_error"].isna().all()
    for name, values in table.items():
        assert np.array_equal(layer[name].astype(float), values, equal_nan=True), name


def crs_of(package, layer):
    join = "gpkg_contents join gpkg_spatial_ref_sys using (srs_id)"
    text = query(package, f"select definition from {join} where table_name = '{layer}'").iloc[0, 0]
    return CRS.from_wkt(text)


def test_gpkg_has_every_property_and_only_light_meshes(meshed):
    output, files = meshed
    package = files / "buildings.gpkg"
    assert_has_the_table(package, output)
    assert crs_of(package, "buildings") == CRS.from_user_input("EPSG:25832+5783")
    layers = list(query(package, "select table_name from gpkg_contents")["table_name"])
    are_blocks = np.isnan(stored_table(output)["mesh_cell"]).all()
    assert sorted(layers) == ["blocks"] * int(are_blocks) + ["buildings"]
    if are_blocks:
        blocks = query(package, "select * from blocks").set_index("id")
        for number, (vertices, faces) in stored_meshes(output).items():
            corners = shapely.get_coordinates(geometry_of(blocks["geom"][number]), include_z=True)
            assert np.array_equal(corners.reshape(-1, 4, 3)[:, :3], vertices[faces])


def test_csv_has_the_table(meshed):
    output, files = meshed
    sheets = [pd.read_csv(p, float_precision="round_trip") for p in files.glob("*.buildings.csv")]
    rows, table = pd.concat(sheets).set_index("id"), stored_table(output)
    assert np.array_equal(rows["volume"][table["id"]], table["volume"])
    assert list(rows["footprint"][table["id"]]) == [text.decode() for text in table["footprint"]]


def test_gpkg_needs_no_mesh_and_is_the_same_from_a_run(town, tmp_path):
    output = run(town, tmp_path / "out", "[buildings]", "export=[gpkg]")
    package = export(output, "gpkg", tmp_path / "files") / "buildings.gpkg"
    assert_has_the_table(package, output)
    assert list(package.parent.iterdir()) == [package]
    assert package.read_bytes() == (output / "exports/tiles/buildings.gpkg").read_bytes()


def test_gpkg_of_no_buildings_has_an_empty_layer(town, tmp_path):
    output = run(town, tmp_path / "out", "[{buildings: {min_height: 100}}]", "export=[gpkg]")
    layer = query(output / "exports/tiles/buildings.gpkg", "select * from buildings")
    assert layer.empty
    assert "ridge_height" in layer


def without_crs(source, copy):
    tile = laspy.read(source)
    tile.header.vlrs.clear()
    tile.write(copy)


def test_a_tile_without_a_crs_joins_its_neighbours_layer(town, tmp_path):
    tiles = shutil.copytree(town, tmp_path / "tiles")
    first = min(tiles.iterdir())
    without_crs(first, first)
    output = run(tiles, tmp_path / "out", "[buildings]", "export=[gpkg]")
    package = output / "exports/tiles/buildings.gpkg"
    assert_has_the_table(package, output)
    assert crs_of(package, "buildings") == CRS.from_user_input("EPSG:25832+5783")


@needs_data
def test_unrelated_scans_get_a_layer_for_each_crs(town, tmp_path):
    scans = tmp_path / "scans"
    scans.mkdir()
    shutil.copy(min(town.iterdir()), scans / "a.laz")
    shutil.copy(LIDAR / "ign_block/77055_627760.laz", scans / "b.laz")
    shutil.copy(LIDAR / "ign_las14/77055_627755.laz", scans / "c.laz")
    output = run(scans, tmp_path / "out", "[buildings]", "halo=false", "export=[gpkg]")
    package = output / "exports/tiles/buildings.gpkg"
    assert len(query(package, "select * from gpkg_contents")) == 2
    assert crs_of(package, "buildings_2").to_epsg() == 2154
    blob = query(package, "select geom from buildings_2").iloc[0, 0]
    assert struct.unpack_from("<i", blob, 4) == (2154,)


@needs_data
@pytest.mark.parametrize("site", ["ign_block", "ahn"])
def test_real_blocks_are_watertight(site, tmp_path):
    output = run(LIDAR / site, tmp_path / "out", BLOCKS, "export=[ply, gpkg]")
    files, table = output / "exports/tiles", stored_table(output)
    assert_has_the_table(files / "buildings.gpkg", output)
    for number, volume in zip(table["id"], table["volume"], strict=True):
        mesh = trimesh.load(*files.glob(f"*_{number}.ply"))
        mesh.apply_translation(-mesh.bounds[0])
        assert mesh.is_volume
        assert mesh.volume == pytest.approx(volume, rel=0.05, abs=10)
