"""What `harrow run` reads, and what `harrow sample` writes, against laspy and lazrs."""

import io
import json
import subprocess

import h5py
import laspy
import lazrs
import numpy as np
import pytest
from places import HARROW, LIDAR

LASPY_NAMES = {
    "source_class": "classification",
    "scan_direction": "scan_direction_flag",
    **{
        name: name
        for name in (
            *("intensity", "return_number", "number_of_returns", "gps_time", "nir", "user_data"),
            *("point_source_id", "scanner_channel", "edge_of_flight_line", "synthetic"),
            *("key_point", "withheld", "overlap"),
        )
    },
}
REFUSED = {
    "zoo/ign_unfinished.laz": "unfinished",
    "zoo/pdal_1.2-no-points.las": "truncated",
    "zoo/pdal_autzen-dd.las": "degrees",
    "zoo/pdal_epsg_4326.las": "degrees",
    "zoo/pdal_spurious.las": "degrees",
}
# lazrs cannot read unchunked LAZ.
UNCOMPRESSED_TWINS = {"zoo/pdal_simple-laszip-compressor-version-1.2r0.laz": "zoo/laspy_simple.las"}


def read_with_harrow(root, folder):
    """Runs every file below `root`; gives the exit status and each failure's cause."""
    pipeline = {
        "lidar": str(root),
        "halo": False,
        "steps": [{"features": {"k": 3}}],
        "keep": ["xyz", "source_rgb", "scan_angle", *LASPY_NAMES],
    }
    job = folder / "job.json"
    job.write_text(json.dumps({"output": "out", "device": "cpu", "pipelines": {"all": pipeline}}))
    status = subprocess.run([HARROW, "run", job], check=False).returncode
    report = json.loads(subprocess.check_output([HARROW, "status", folder / "out", "--json"]))
    return status, {failure["input"]: failure["error"] for failure in report["failures"]}


def assert_same_points(result, las):
    present = set(las.point_format.dimension_names)

    def column(name):
        absent = np.nan if name == "gps_time" else 0
        return np.asarray(las[name]) if name in present else np.full(len(las.points), absent)

    with h5py.File(result) as file:
        got = {name: field[:] for name, field in file["points"].items()}
    rounding = 1e-15 * np.abs(las.header.offsets).max()
    np.testing.assert_allclose(got["xyz"], las.xyz, 1e-15, rounding, err_msg=str(result))
    expected = {ours: column(theirs) for ours, theirs in LASPY_NAMES.items()}
    expected["source_rgb"] = np.stack([column(name) for name in ("red", "green", "blue")], axis=1)
    expected["scan_angle"] = np.float32(column("scan_angle") * 0.006 + column("scan_angle_rank"))
    for name, values in expected.items():
        np.testing.assert_array_equal(got[name], values, err_msg=f"{name} of {result}")


@pytest.mark.skipif(not LIDAR.is_dir(), reason="no real data")
def test_real_files_give_their_points_or_a_cause(tmp_path):
    status, failures = read_with_harrow(LIDAR, tmp_path)
    assert status == 1
    assert len(failures) == len(REFUSED)
    for name, words in REFUSED.items():
        assert any(path.endswith(name) and words in cause for path, cause in failures.items()), name
    for name in {str(path.relative_to(LIDAR)) for path in LIDAR.rglob("*.la[sz]")} - REFUSED.keys():
        las = laspy.read(LIDAR / UNCOMPRESSED_TWINS.get(name, name))
        assert_same_points(tmp_path / "out/all" / f"{name}.h5", las)


def make_points(point_format, count, level):
    """Random bytes in every field, or a level grid that compresses to almost nothing."""
    las = laspy.create(point_format=point_format)
    las.add_extra_dim(laspy.ExtraBytesParams("extra", "3u1"))
    las.points = laspy.ScaleAwarePointRecord.zeros(count, header=las.header)
    if not level:
        raw = las.points.array.view(np.uint8)
        raw[:] = np.random.default_rng(point_format).integers(0, 256, raw.shape)
    las.Y, las.X = np.divmod(np.arange(count), 100)
    return las


def write_in_variable_chunks(las, path, cuts):
    fixed = io.BytesIO()
    las.write(fixed, do_compress=True)
    head = fixed.getvalue()[: int.from_bytes(fixed.getvalue()[96:100], "little")]
    vlr = lazrs.LazVlr.new_for_compression(las.point_format.id, 3, True)
    at = head.index(b"laszip encoded") + 52
    with path.open("wb") as file:
        file.write(head[:at] + vlr.record_data() + head[at + len(vlr.record_data()) :])
        compressor = lazrs.LasZipCompressor(file, vlr)
        for chunk in np.split(las.points.array, cuts):
            compressor.compress_many(chunk.tobytes())
            compressor.finish_current_chunk()
        compressor.done()


def test_another_encoders_files_are_read(tmp_path):
    tiles = tmp_path / "tiles"
    tiles.mkdir()
    clouds = {}
    for point_format in range(11):
        for level in (False, True):
            las = make_points(point_format, 3000, level)
            names = [f"{point_format}-{level}{end}" for end in (".las", ".laz", "-variable.laz")]
            las.write(tiles / names[0])
            las.write(tiles / names[1])
            write_in_variable_chunks(las, tiles / names[2], [1, 3, 700, 2999])
            clouds |= dict.fromkeys(names, las)
    assert read_with_harrow(tiles, tmp_path) == (0, {})
    for name, las in clouds.items():
        assert_same_points(tmp_path / "out/all" / f"{name}.h5", las)


def test_the_sample_is_sound_las_and_its_truth_holds(tmp_path):
    subprocess.run([HARROW, "sample", tmp_path, "--density", "4"], check=True)
    tiles = [laspy.read(path) for path in sorted((tmp_path / "tiles").iterdir())]
    assert len(tiles) == 6
    for las in tiles:
        np.testing.assert_allclose(
            [las.header.mins, las.header.maxs], [las.xyz.min(0), las.xyz.max(0)], 1e-12
        )
        returns = np.bincount(las.return_number, minlength=16)[1:]
        np.testing.assert_array_equal(las.header.number_of_points_by_return, returns)

    roofs = np.concatenate([las.xyz[las.classification == 6] for las in tiles])
    buildings = json.loads((tmp_path / "truth.json").read_text())["buildings"]
    assert any(building["crosses_tiles"] for building in buildings)
    listed = np.zeros(len(roofs), bool)
    for building in buildings:
        first, second, _, fourth = np.array(building["corners"])
        shares = (roofs[:, :2] - first) @ np.linalg.inv([second - first, fourth - first])
        inside = (np.abs(shares - 0.5) < 0.501).all(axis=1)
        listed |= inside
        if building["whole"]:
            assert inside.sum() == pytest.approx(4 * building["area"], rel=0.1)
            assert roofs[inside, 2].min() == pytest.approx(building["eaves"], abs=0.3)
            assert roofs[inside, 2].max() == pytest.approx(building["ridge"], abs=0.3)
    assert listed.all()

    subprocess.run([HARROW, "run", tmp_path / "job.yaml", "--device", "cpu"], check=True)
    assert len(list((tmp_path / "results/town").glob("*.h5"))) == 6
