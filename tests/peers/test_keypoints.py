"""The csv source and the signal steps, against pandas and NumPy."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pandas as pd
import pytest
from places import HARROW, PATH, VISION

DATA = VISION / "keypoints"


def run(folder, inputs, steps, **keys):
    pipeline = {"csv": str(inputs), "steps": steps, **keys}
    (folder / "job.json").write_text(json.dumps({"output": "out", "pipelines": {"p": pipeline}}))
    return subprocess.run([HARROW, "run", folder / "job.json"], capture_output=True, text=True)


def frames(folder, name):
    with h5py.File(folder / "out/p" / f"{name}.h5") as file:
        return pd.DataFrame({key: values[:] for key, values in file["frames"].items()})


def chain(nose, centre, tail, window, **ranges):
    return [
        {"distance": {"from": nose, "to": tail}},
        {"angle": {"at": centre, "from": nose, "to": tail}},
        {"normalize": {"of": "distance", **ranges}},
        {"multiplier": {"of": "angle", "center": 90}},
        {"product": {"of": ["normalize", "multiplier"]}},
        {"acceleration": {"of": "product"}},
        {"rms": {"of": "product", "window": window}},
    ]


def geometry(nose, centre, tail):
    """Each is rows of x and y."""
    a, b = nose - centre, tail - centre
    with np.errstate(invalid="ignore"):
        cosine = (a * b).sum(axis=1) / np.linalg.norm(a, axis=1) / np.linalg.norm(b, axis=1)
    angle = np.degrees(np.arccos(cosine.clip(-1, 1)))
    return pd.DataFrame({"distance": np.linalg.norm(nose - tail, axis=1), "angle": angle})


def assert_chain(got, table, low, high, window):
    distance = table["distance"]
    scaled = 100 * (distance - low) / (high - low)
    table["normalize"] = scaled.mask(distance > high, 101).mask(distance < low, -1)
    table["multiplier"] = np.interp(table["angle"] - 90, [-100, 0, 100], [0.5, 1, 2])
    table["product"] = table["normalize"] * table["multiplier"]
    table["acceleration"] = table["product"].diff()
    table["acceleration_flag"] = table["acceleration"].abs() > 20
    squares = pd.Series(np.pad(table["product"] ** 2, window, mode="edge"))
    means = squares.rolling(window, center=True, min_periods=1).mean()
    table["rms"] = np.sqrt(means.to_numpy()[window:-window])
    for name in table:
        np.testing.assert_allclose(got[name], table[name], rtol=0, atol=1e-4, err_msg=name)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the real keypoints")
@pytest.mark.parametrize("least", [0, 0.9999])
@pytest.mark.parametrize("individual", [None, "mouse_black_tail", "mouse_white_tail"])
def test_deeplabcut_files(tmp_path, individual, least):
    name = "dlc_multi.csv" if individual else "dlc_single.csv"
    header = [1, 2, 3] if individual else [1, 2]
    source = pd.read_csv(DATA / name, header=header, index_col=0)
    source = source[individual] if individual else source
    parts = ["Nose", "Center", "Tail_base"]
    names = [f"{individual}_{part}" if individual else part for part in parts]
    assert run(tmp_path, DATA / name, chain(*names, 7), min_likelihood=least).returncode == 0
    points = [source[part].where(source[part]["likelihood"] >= least) for part in parts]
    table = geometry(*(point[["x", "y"]].to_numpy() for point in points))
    assert table["distance"].count() > 2
    assert_chain(frames(tmp_path, name), table, table["distance"].min(), table["distance"].max(), 7)


@pytest.mark.parametrize(("group", "window"), [("pipeline", 5), ("folder", 12), ("folder", 301)])
def test_random_tracks_with_gaps(tmp_path, group, window):
    random = np.random.default_rng(window)
    tables = {}
    for number, rows in enumerate([1, 2, 50, 700, 3000, 40000]):
        values = random.normal(0, 40, (rows, 6)) + random.normal(0, 1, (rows, 6)).cumsum(axis=0)
        values[random.random((rows, 6)) < 0.03] = np.nan
        values[30:45] = np.nan
        values[20:22, :2] = values[20:22, 2:4]
        name = f"{'ab'[number % 2]}/{number}.csv"
        path = tmp_path / "in" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        style = {"sep": ";", "decimal": ","} if number % 3 == 0 else {}
        source = pd.DataFrame(values, columns=[f"{axis}_{part}" for part in "nct" for axis in "xy"])
        source.to_csv(path, index=number % 2 == 0, **style)
        tables[name] = geometry(values[:, :2], values[:, 2:4], values[:, 4:])
    steps = chain("n", "c", "t", window, group=group, valid=[10, 150])
    assert run(tmp_path, tmp_path / "in", steps).returncode == 0
    for name, table in tables.items():
        peers = [key for key in tables if group == "pipeline" or key[0] == name[0]]
        seen = pd.concat(tables[key]["distance"] for key in peers)
        seen = seen[seen.between(10, 150)]
        assert_chain(frames(tmp_path, name), table, seen.min(), seen.max(), window)


@pytest.mark.skipif(not shutil.which("ffmpeg", path=PATH), reason="needs ffmpeg")
def test_times_come_from_a_video(tmp_path):
    def film(kept):
        source = "-v error -y -f lavfi -i testsrc2=s=32x32:r=10:d=0.6 -fps_mode passthrough -vf"
        command = [*source.split(), f"select={kept}", "-c:v", "mjpeg", tmp_path / "a.mkv"]
        subprocess.run([shutil.which("ffmpeg", path=PATH), *command], check=True)
        return run(tmp_path, "a.csv", [{"rms": {"of": "v"}}], times_from="{dir}/{stem}.mkv")

    (tmp_path / "a.csv").write_text("v\n1\n2\n3\n4\n5\n")
    assert film("n-2").returncode == 0
    np.testing.assert_allclose(frames(tmp_path, "a.csv")["time"], [0, 0.1, 0.3, 0.4, 0.5])
    assert film("n-4").returncode == 0
    np.testing.assert_allclose(frames(tmp_path, "a.csv")["time"], [0, 0.1, 0.2, 0.3, 0.5])
    assert "more rows than the 4 frames" in film("(n-1)*(n-2)").stderr
