"""Real tiles give the buildings of one merged file, and SciPy connects the same points."""

import subprocess

import h5py
import laspy
import numpy as np
import pytest
from places import HARROW, LIDAR
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

TILES = sorted((LIDAR / "ign_block").glob("*.laz"))

pytestmark = pytest.mark.skipif(not TILES, reason="the real data is not there")


def run(source, output, *options):
    """The index's table, and each point's building."""
    command = [HARROW, "run", "lidar-buildings", "--device", "cpu"]
    subprocess.run([*command, "--input", source, "--output", output, *options], check=True)
    with h5py.File(output / "index.h5") as index:
        table = {name: field[:] for name, field in index["tiles/buildings"].items()}
    labels = []
    for path in sorted(output.glob("tiles/*.h5")):
        with h5py.File(path) as result:
            labels.append(result["points/building"][:])
    return table, np.concatenate(labels)


def merge(path):
    clouds = [laspy.read(tile) for tile in TILES]
    with laspy.open(path, "w", header=clouds[0].header) as merged:
        for cloud in clouds:
            merged.write_points(cloud.points)
    return laspy.read(path)


def test_six_tiles_on_three_ranks_equal_one_file(tmp_path):
    merge(tmp_path / "merged.las")
    tiled, tiled_labels = run(TILES[0].parent, tmp_path / "tiled", "--ranks", "3")
    whole, whole_labels = run(tmp_path / "merged.las", tmp_path / "whole")
    assert len(whole["id"]) > 5
    np.testing.assert_array_equal(tiled_labels, whole_labels)
    for name, values in whole.items():
        np.testing.assert_array_equal(tiled[name], values, name)


def test_buildings_are_the_linked_cells(tmp_path):
    cloud = merge(tmp_path / "merged.las")
    steps = "steps=[{buildings: {min_points: 1, min_height: 0}}]"
    _, labels = run(TILES[0].parent, tmp_path / "out", "--set", steps)
    members = np.asarray(cloud.classification) == 6
    steps_of_10_um = np.rint(np.column_stack([cloud.x, cloud.y])[members] * 1e5).astype(np.int64)
    cells, cell_of = np.unique(steps_of_10_um // 40000, axis=0, return_inverse=True)
    first, second = KDTree(cells).query_pairs(3.2, output_type="ndarray").T
    links = coo_matrix((np.ones(len(first)), (first, second)), shape=(len(cells),) * 2)
    count, component = connected_components(links, directed=False)
    assert not labels[~members].any()
    assert len(set(zip(labels[members], component[cell_of], strict=True))) == count
    assert len(set(labels[members])) == count
