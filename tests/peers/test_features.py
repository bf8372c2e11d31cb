"""A real run of `features` over adjacent tiles, against SciPy and NumPy in float64."""

import subprocess

import h5py
import laspy
import numpy as np
import pytest
from places import HARROW, LIDAR
from scipy.spatial import KDTree

IGN_BLOCK = LIDAR / "ign_block"
TOLERANCE = 1e-4


def run_features(tiles, output, options):
    """Every stored field, with the tiles' rows one after another."""
    command = [HARROW, "run", "lidar-features", "--output", output, "--device", "cpu"]
    command += [word for tile in tiles for word in ("--input", tile)]
    command += [word for key in options for word in ("--set", f"{key}={options[key]}")]
    subprocess.run(command, check=True)
    parts = []
    for tile in tiles:
        with h5py.File(output / "tiles" / f"{tile.name}.h5") as result:
            parts.append({name: field[:] for name, field in result["points"].items()})
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def neighbourhoods(xyz, k, radius):
    """Each point's covariance and count, and whether a tie leaves its neighbours open."""
    distances, rows = KDTree(xyz).query(xyz, k + 1)
    tied = (distances[:, k] - distances[:, k - 1] < 1e-7) & (distances[:, k] < radius)
    tied |= (np.abs(distances - radius) < 1e-7).any(axis=1)
    inside = (distances[:, :k] <= radius)[..., None]
    counts = inside.sum(axis=1, keepdims=True)
    offsets = (xyz[rows[:, :k]] - xyz[:, None]) * inside
    offsets = (offsets - offsets.sum(axis=1, keepdims=True) / counts) * inside
    return offsets.transpose(0, 2, 1) @ offsets / counts, counts.ravel(), tied


def assert_close(got, expected, name):
    np.testing.assert_allclose(got, expected, rtol=0, atol=TOLERANCE, equal_nan=False, err_msg=name)


def assert_matches_reference(got, xyz, k=20, radius=10):
    covariances, counts, tied = neighbourhoods(xyz, k, radius)
    assert tied.mean() < 0.1
    for name in got.keys() - {"xyz", "source_class"}:
        assert np.isnan(got[name][~tied & (counts < 3)]).all(), name

    compared = ~tied & (counts >= 3) & covariances.any(axis=(1, 2))
    assert compared.mean() > 0.5
    got = {name: field[compared] for name, field in got.items()}
    values, vectors = np.linalg.eigh(covariances[compared])
    l2, l1, l0 = values.T
    assert_close(got["eigenvalues"] / l0[:, None], values[:, ::-1] / l0[:, None], "eigenvalues")
    for name, expected in {
        "linearity": (l0 - l1) / l0,
        "planarity": (l1 - l2) / l0,
        "sphericity": l2 / l0,
        "anisotropy": (l0 - l2) / l0,
        "surface_variation": l2 / (l0 + l1 + l2),
    }.items():
        assert_close(got[name], expected, name)

    # Points on a line have no one normal.
    distinct = l1 - l2 > 1e-4 * l0
    normal, expected = got["normal"][distinct], vectors[distinct, :, 0]
    expected *= np.sign((normal * expected).sum(axis=1, keepdims=True))
    assert_close(normal, expected, "normal")
    assert_close(got["verticality"][distinct], 1 - np.abs(expected[:, 2]), "verticality")

    if "eigenvectors" in got:
        frames = got["eigenvectors"]
        rebuilt = frames.transpose(0, 2, 1) @ (got["eigenvalues"][..., None] * frames)
        assert_close((rebuilt - covariances[compared]) / l0[:, None, None], 0, "eigenvectors")


def read_points(tiles):
    return np.concatenate([laspy.read(tile).xyz for tile in tiles])


@pytest.fixture(scope="module")
def ign_block():
    if not IGN_BLOCK.is_dir():
        pytest.skip(f"there is no {IGN_BLOCK}")
    return sorted(IGN_BLOCK.glob("*.laz"))


@pytest.fixture
def hills(tmp_path):
    """Two tiles of noisy hills that meet at x = 500020."""
    random = np.random.default_rng(1)
    tiles = [tmp_path / "west.las", tmp_path / "east.las"]
    for column, tile in enumerate(tiles):
        las = laspy.create(point_format=6, file_version="1.4")
        las.change_scaling([0.001] * 3, [500000, 6000000, 0])
        x, y = random.uniform(0, 20, (2, 8000))
        x += 20 * column
        las.x, las.y = 500000 + x, 6000000 + y
        las.z = np.sin(x) + np.cos(y / 2) + random.normal(0, 0.05, x.size)
        las.write(tile)
    return tiles


def test_defaults_on_a_real_survey(ign_block, tmp_path):
    got = run_features(ign_block, tmp_path / "out", {})
    assert_matches_reference(got, read_points(ign_block))
    assert not (got["normal"][:, 2] < 0).any()
    assert "eigenvectors" not in got


@pytest.mark.parametrize(("k", "radius"), [(3, 10), (8, 0.3), (64, 1.1), (128, 10)])
def test_k_and_radius(hills, tmp_path, k, radius):
    got = run_features(hills, tmp_path / "out", {"k": k, "radius": radius, "eigenvectors": "true"})
    assert got["eigenvectors"].shape == (16000, 3, 3)
    assert_matches_reference(got, read_points(hills), k, radius)


def test_library_solver(hills, tmp_path):
    got = run_features(hills, tmp_path / "out", {"solver": "library", "eigenvectors": "true"})
    assert_matches_reference(got, read_points(hills))


def test_normals_face_the_viewpoint(hills, tmp_path):
    viewpoint = [500015, 6000005, -3]
    got = run_features(hills, tmp_path / "out", {"viewpoint": viewpoint})
    xyz = read_points(hills)
    assert_matches_reference(got, xyz)
    assert ((got["normal"] * (viewpoint - xyz)).sum(axis=1) > -1e-5).all()
