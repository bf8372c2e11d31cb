"""Real runs of the steps on neighbourhoods over adjacent tiles, against SciPy and NumPy."""

import subprocess

import h5py
import laspy
import numpy as np
import pytest
from places import HARROW, LIDAR
from scipy.spatial import KDTree

IGN_BLOCK = LIDAR / "ign_block"
K = 8


def run(tiles, output, steps):
    """For each tile, its fields by "table/name"."""
    command = [HARROW, "run", "lidar-features", "--device", "cpu"]
    command += [word for tile in tiles for word in ("--input", tile)]
    subprocess.run([*command, "--output", output, "--set", f"steps={steps}"], check=True)
    results = []
    for tile in tiles:
        with h5py.File(output / "tiles" / f"{tile.name}.h5") as result:
            results.append({f"{t}/{n}": result[t][n][:] for t in result for n in result[t]})
    return results


def joined(results, name):
    return np.concatenate([result[name] for result in results])


@pytest.fixture(scope="module")
def tiles():
    found = sorted(IGN_BLOCK.glob("*.laz"))[:2]
    if not found:
        pytest.skip("the real data is not there")
    return found


def test_neighbours_and_radiometry_are_scipy_s(tiles, tmp_path):
    results = run(tiles, tmp_path, f"[{{neighbors: {{k: {K}}}}}, {{radiometry: {{k: {K}}}}}]")
    xyz = joined(results, "points/xyz")
    distances, rows = KDTree(xyz).query(xyz, K + 1)
    np.testing.assert_allclose(
        joined(results, "points/neighbor_distances"), distances[:, :K], rtol=0, atol=1e-6
    )
    clear = (np.diff(distances) > 1e-7).all(axis=1)
    assert clear.mean() > 0.8
    rows = rows[:, :K]

    first = len(results[0]["points/xyz"])
    start = np.where(np.arange(len(xyz)) < first, 0, first)[:, None]
    expected = np.where((rows < first) == (start == 0), rows - start, -2)
    assert (expected == -2).any()
    np.testing.assert_array_equal(joined(results, "points/neighbors")[clear], expected[clear])

    clouds = [laspy.read(tile) for tile in tiles]
    intensity = np.concatenate([cloud.intensity for cloud in clouds])[rows]
    returns = np.concatenate([np.array(cloud.number_of_returns) for cloud in clouds])[rows]
    for name, values in {
        "intensity_mean": intensity.mean(axis=1),
        "intensity_std": intensity.std(axis=1),
        "multiple_returns": (returns > 1).mean(axis=1),
    }.items():
        np.testing.assert_allclose(joined(results, f"points/{name}")[clear], values[clear], 1e-6)


def test_voxels_are_numpy_s(tiles, tmp_path):
    results = run(tiles, tmp_path, "[{voxelize: {size: 0.7, max_points: 4}}]")
    xyz = joined(results, "points/xyz")
    cells, voxel, counts = np.unique(
        np.rint(xyz * 100).astype(np.int64) // 70, axis=0, return_inverse=True, return_counts=True
    )
    centroids = np.stack([np.bincount(voxel, axis) / counts for axis in xyz.T], axis=1)
    order = np.lexsort(joined(results, "voxels/cell").T[::-1])
    np.testing.assert_array_equal(joined(results, "voxels/cell")[order], cells)
    np.testing.assert_array_equal(joined(results, "voxels/count")[order], counts)
    np.testing.assert_allclose(joined(results, "voxels/centroid")[order], centroids, 0, 1e-6)
    for result in results:
        members = result["voxels/members"]
        assert ((members != -1).sum(axis=1) == np.minimum(result["voxels/count"], 4)).all()
        first = np.rint(result["points/xyz"][members[:, 0]] * 100).astype(np.int64)
        np.testing.assert_array_equal(first // 70, result["voxels/cell"])


def test_a_threshold_from_the_whole_input_is_the_textbook_s(tiles, tmp_path):
    (result,) = run(tiles[:1], tmp_path, "[{denoise: {cell: 0, k: 20, std_ratio: 2}}]")
    xyz = result["points/xyz"]
    spacing = KDTree(xyz).query(xyz, 20)[0].mean(axis=1)
    expected = spacing >= spacing.mean() + 2 * spacing.std(ddof=1)
    assert expected.any()
    np.testing.assert_array_equal(result["points/noise"], expected)
