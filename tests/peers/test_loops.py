"""Loops on a sequence from another renderer, and the trajectory files against SciPy's rotations."""

import json
import subprocess
import sys
from dataclasses import replace

import h5py
import numpy as np
import pytest
from places import HARROW, ROOT
from scipy.spatial.transform import Rotation

sys.path.append(str(ROOT / "bench"))

from rooms import SEQUENCES, oval, write_sequence

RING = replace(SEQUENCES["ring"], poses=oval(130, 5, 7, 0.99), size=(256, 160))


def end_error(poses, sequence, cameras):
    path = poses[:, :3, 3]
    length = np.linalg.norm(np.diff(path, axis=0), axis=1).sum()
    scale = sequence.length() / length if cameras == "mono" else 1
    return np.linalg.norm(scale * path[-1] - sequence.truth()[-1, :3, 3])


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("loops")
    write_sequence(RING, folder)
    source = {"frames": "left", "frame_rate": 10, "calibration": "calib.txt"}
    pipelines = {
        "stereo": {**source, "right": "right", "steps": ["slam"], "export": ["tum", "kitti"]},
        "mono": {**source, "steps": ["slam"]},
    }
    (folder / "job.yaml").write_text(json.dumps({"output": "out", "pipelines": pipelines}))
    found = {"exports": folder / "out/exports/stereo"}
    for loops in ("false", "true"):
        command = [HARROW, "run", folder / "job.yaml", "--set", f"slam.loops={loops}"]
        subprocess.run(command, check=True, capture_output=True)
        for name in pipelines:
            with h5py.File(folder / f"out/{name}/left.h5") as result:
                found[name, loops] = result["frames/pose"][:]
    return found


@pytest.mark.parametrize("cameras", ["stereo", "mono"])
def test_the_loop_at_least_halves_the_end_error(results, cameras):
    before, after = (end_error(results[cameras, on], RING, cameras) for on in ("false", "true"))
    assert after < before / 2


def test_the_files_hold_the_poses(results):
    poses = results["stereo", "true"]
    kitti = np.loadtxt(results["exports"] / "left.kitti.txt")
    np.testing.assert_array_equal(kitti.reshape(-1, 3, 4), poses[:, :3])
    tum = np.loadtxt(results["exports"] / "left.tum.txt")
    np.testing.assert_allclose(tum[:, 0], np.arange(len(poses)) / 10)
    np.testing.assert_array_equal(tum[:, 1:4], poses[:, :3, 3])
    rotations = Rotation.from_quat(tum[:, 4:]).as_matrix()
    np.testing.assert_allclose(rotations, poses[:, :3, :3], atol=1e-9)


def test_walls_that_all_look_alike_close_no_false_loop(tmp_path):
    """One camera may drift so far that only the pictures can refuse these."""
    tiled = replace(SEQUENCES["tiled, open"], poses=oval(110, 5, 7, 0.93))
    write_sequence(tiled, tmp_path)
    pipeline = {"frames": "left", "frame_rate": 10, "calibration": "calib.txt", "steps": ["slam"]}
    (tmp_path / "job.yaml").write_text(json.dumps({"output": "out", "pipelines": {"p": pipeline}}))
    subprocess.run([HARROW, "run", tmp_path / "job.yaml"], check=True, capture_output=True)
    with h5py.File(tmp_path / "out/p/left.h5") as result:
        assert (result["frames/piece"][:] == 0).all()
        assert end_error(result["frames/pose"][:], tiled, "mono") < 0.3
