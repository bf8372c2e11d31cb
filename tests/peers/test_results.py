"""Real results as h5py reads them, and `stats` against NumPy and exact fractions."""

import json
import math
import os
import shutil
import subprocess
from fractions import Fraction

import h5py
import laspy
import numpy as np
import pytest
from places import HARROW

NAMES = ["a.las", "north/b.las", "north/café.las"]
POINTS = [40000, 3000, 2]  # several chunks; less than one; too few for features


def write_tile(path, count, west):
    random = np.random.default_rng(count)
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [0.001] * 3, [650_000, 6_860_000, 0]
    tile = laspy.LasData(header)
    tile.x = 650_000 + west + random.uniform(0, 50, count)
    tile.y = 6_860_000 + random.uniform(0, 50, count)
    tile.z = random.normal(-1, 1, count)
    tile.classification = random.integers(0, 20, count)
    tile.intensity = random.integers(0, 65536, count)
    path.parent.mkdir(parents=True, exist_ok=True)
    tile.write(path)


def harrow(*arguments, status=0):
    done = subprocess.run([HARROW, *arguments], capture_output=True, text=True, errors="replace")
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def run(tiles, output, *arguments, status=0, **keys):
    pipeline = {"lidar": str(tiles), "steps": ["features", "stats"], **keys}
    job = output.with_suffix(".yaml")
    job.write_text(json.dumps({"pipelines": {"city": pipeline}}))
    harrow("run", job, "--output", output, "--device", "cpu", *arguments, status=status)
    return output


def read_table(path, name):
    with h5py.File(path) as file:
        return {field: dataset[:] for field, dataset in file[name].items()}


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    for name, count, west in zip(NAMES, POINTS, [0, 50, 500], strict=True):
        write_tile(folder / name, count, west)
    return folder


@pytest.fixture(scope="module")
def plain(tiles, tmp_path_factory):
    return run(tiles, tmp_path_factory.mktemp("plain") / "out")


def test_a_result_is_one_described_table_in_the_inputs_order(tiles, plain):
    for name in NAMES:
        tile = laspy.read(tiles / name)
        with h5py.File(plain / "city" / f"{name}.h5") as file:
            assert list(file) == ["points"]
            assert file.attrs["format_version"] == 1
            for text in ["program_version", "options", "device", "source", "crs"]:
                assert isinstance(file.attrs[text], str)
            assert harrow("--version").split()[1] == file.attrs["program_version"]
            for field in file["points"].values():
                assert len(field) == len(tile)
                assert field.chunks is None
                for text in ["unit", "meaning"]:
                    assert isinstance(field.attrs[text], str)
                    assert field.attrs[text]
            assert file["points/eigenvalues"].attrs["unit"] == "m^2"
            assert file["points/xyz"].dtype == np.float64
            np.testing.assert_allclose(file["points/xyz"], tile.xyz, rtol=0, atol=1e-8)
            np.testing.assert_array_equal(file["points/source_class"], tile.classification)


def test_the_index_leads_to_each_result(plain):
    with h5py.File(plain / "index.h5") as index:
        inputs = index["city/inputs"]
        assert list(inputs["path"].asstr()) == NAMES
        assert list(inputs["result"].asstr()) == [f"city/{name}.h5" for name in NAMES]
        assert set(inputs["state"].asstr()) == {"done"}
        assert set(inputs["error"].asstr()) == {""}
        assert list(inputs["row"]) == [0] * len(NAMES)


def test_odd_names_empty_tiles_and_failures_can_be_read(tmp_path):
    latin1 = os.fsdecode(b"caf\xe9.las")
    write_tile(tmp_path / "tiles" / latin1, 50, 0)
    write_tile(tmp_path / "tiles/empty.las", 0, 0)
    (tmp_path / "tiles/junk.las").write_text("not LAS")
    output = run(tmp_path / "tiles", tmp_path / "out", status=1, halo=False, compression="deflate")
    with h5py.File(output / "index.h5") as index:
        inputs = index["city/inputs"]
        assert list(inputs["path"].asstr()) == ["caf\\xe9.las", "empty.las", "junk.las"]
        assert list(inputs["state"].asstr()) == ["done", "done", "failed"]
        assert [bool(text) for text in inputs["error"].asstr()] == [False, False, True]
    with h5py.File(output / "city" / f"{latin1}.h5") as file:
        assert file.attrs["source"] == latin1
    assert read_table(output / "city/empty.las.h5", "points")["normal"].shape == (0, 3)


def test_deflate_changes_only_the_size(tiles, plain, tmp_path):
    packed = run(tiles, tmp_path / "out", compression="deflate")
    for name in NAMES:
        expected = read_table(plain / "city" / f"{name}.h5", "points")
        with h5py.File(packed / "city" / f"{name}.h5") as file:
            for field, dataset in file["points"].items():
                assert (dataset.compression, dataset.shuffle) == ("gzip", True)
                assert dataset[:].tobytes() == expected[field].tobytes()
    assert (packed / "city/a.las.h5").stat().st_size < (plain / "city/a.las.h5").stat().st_size
    harrow("diff", plain, packed)


@pytest.mark.parametrize("compression", ["none", "deflate"])
def test_float16_rounds_as_numpy_does(tiles, plain, tmp_path, compression):
    narrow = run(tiles, tmp_path / "out", dtype="float16", compression=compression)
    for name in NAMES:
        got = read_table(narrow / "city" / f"{name}.h5", "points")
        for field, wide in read_table(plain / "city" / f"{name}.h5", "points").items():
            expected = wide.astype(np.float16) if wide.dtype == np.float32 else wide
            np.testing.assert_array_equal(got[field], expected, strict=True)
    assert "against float16" in harrow("diff", plain, narrow, status=1)


def test_diff_sees_through_another_programs_storage(plain, tmp_path):
    copy = shutil.copytree(plain, tmp_path / "copy")
    with h5py.File(copy / "city/a.las.h5", "r+") as file:
        file.attrs["device"] = "another"
        for field, chunks in {"xyz": (1000, 3), "normal": (999, 1), "planarity": (512,)}.items():
            values, attributes = file["points"][field][:], dict(file["points"][field].attrs)
            del file["points"][field]
            file["points"].create_dataset(
                field, data=values, chunks=chunks, shuffle=True, compression="gzip"
            ).attrs.update(attributes)
    harrow("diff", plain, copy)
    with h5py.File(copy / "city/a.las.h5", "r+") as file:
        file["points/xyz"][39999, 2] += 0.5
    said = harrow("diff", plain, copy, status=1)
    assert "xyz differs in 1 of 40000 rows, first in row 39999: largest difference 0.5" in said


def exact_mean_and_variance(values):
    ratios = [value.as_integer_ratio() for value in values.tolist()]
    scale = max(denominator for _, denominator in ratios)
    whole = [numerator * (scale // denominator) for numerator, denominator in ratios]
    mean = Fraction(sum(whole), len(whole) * scale)
    return mean, Fraction(sum(x * x for x in whole), len(whole) * scale**2) - mean**2


def assert_is_nearest_root(root, square):
    low, high = ((Fraction(root) + Fraction(math.nextafter(root, to))) / 2 for to in (0, math.inf))
    assert low**2 <= square <= high**2


def test_stats_are_the_nearest_float64_to_the_exact_values(tiles, tmp_path):
    output = run(tiles, tmp_path / "out", keep="all")
    parts = [read_table(output / "city" / f"{name}.h5", "points") for name in NAMES]
    assert np.isnan(parts[-1]["planarity"]).all()
    with h5py.File(output / "index.h5") as index:
        assert set(index["city/stats"]) == set(parts[0])
    for field in parts[0]:
        got = read_table(output / "index.h5", f"city/stats/{field}")
        components = np.concatenate([part[field] for part in parts]).reshape(sum(POINTS), -1).T
        assert {len(column) for column in got.values()} == {len(components)}
        for row, component in enumerate(components):
            values = component[~np.isnan(component)]
            assert got["count"][row] == len(values)
            if len(values) == 0:
                assert np.isnan([got[name][row] for name in ["mean", "std", "min", "max"]]).all()
                continue
            assert (got["min"][row], got["max"][row]) == (values.min(), values.max())
            assert got["std"][row] == pytest.approx(values.std(dtype=np.float64))
            mean, variance = exact_mean_and_variance(values)
            assert got["mean"][row] == float(mean)
            assert_is_nearest_root(got["std"][row], variance)


def test_ranks_do_not_change_a_bit(tiles, plain, tmp_path):
    assert "identical: 4 files" in harrow("diff", plain, run(tiles, tmp_path / "out", "--ranks=2"))
