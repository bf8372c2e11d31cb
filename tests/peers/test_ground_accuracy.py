"""Real runs of `lidar-ground` against the surveys' own labels, and against SciPy's terrain."""

import subprocess

import h5py
import numpy as np
import pytest
from places import HARROW, LIDAR
from scipy.interpolate import LinearNDInterpolator

pytestmark = pytest.mark.skipif(not LIDAR.is_dir(), reason="needs the real data")


def run_ground(inputs, output, *settings):
    """Each result's fields of /points."""
    command = [HARROW, "run", "lidar-ground", "--input", LIDAR / inputs, "--output", output]
    subprocess.run(command + [word for key in settings for word in ("--set", key)], check=True)
    results = []
    for path in sorted(output.glob("tiles/*.h5")):
        with h5py.File(path) as result:
            results.append({name: field[:] for name, field in result["points"].items()})
    return results


@pytest.mark.parametrize(("method", "most_error"), [("smrf", 0.04), ("cloth", 0.05)])
def test_isprs(tmp_path, method, most_error):
    sites = run_ground("isprs", tmp_path, "halo=false", f"method={method}")
    errors = [np.mean(site["ground"] != (site["source_class"] == 2)) for site in sites]
    assert np.mean(errors) < most_error


@pytest.mark.parametrize("method", ["smrf", "cloth"])
def test_ign_block(tmp_path, method):
    tiles = run_ground("ign_block", tmp_path, f"method={method}")
    found = np.concatenate([tile["ground"] == 1 for tile in tiles])
    labelled = np.concatenate([tile["source_class"] == 2 for tile in tiles])
    assert (found & labelled).sum() / (found | labelled).sum() > 0.96


@pytest.mark.parametrize("method", ["smrf", "source"])
def test_heights_and_terrain_follow_a_triangulation(tmp_path, method):
    (tile,) = run_ground("ahn/ahn_2386_9702.laz", tmp_path, f"method={method}", "cell=0.5")
    xyz, corner = tile["xyz"], tile["xyz"][:, :2].min(axis=0)
    labelled = xyz[tile["source_class"] == 2]
    surface = LinearNDInterpolator(labelled[:, :2] - corner, labelled[:, 2])
    misses = np.abs(xyz[:, 2] - surface(xyz[:, :2] - corner) - tile["height"])
    assert np.isfinite(tile["height"]).all()
    assert np.nanmedian(misses) < 0.02
    assert np.nanpercentile(misses, 95) < 0.25

    with h5py.File(next(tmp_path.glob("tiles/*.h5"))) as result:
        terrain = result["rasters/terrain"][:]
        west, width, _, north, _, height = result["rasters/terrain"].attrs["geotransform"]
    rows, columns = np.indices(terrain.shape) + 0.5
    expected = surface(west + width * columns - corner[0], north + height * rows - corner[1])
    assert np.nanmedian(np.abs(terrain - expected)) < 0.02
