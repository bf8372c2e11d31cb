"""Rectification against OpenCV's, depth through real lenses, and the Middlebury pairs."""

import json
import shutil
import subprocess

import h5py
import numpy as np
import pytest
from PIL import Image
from places import HARROW, PATH, VISION

SIZE = (320, 240)
K = [
    np.array([[300.0, 0, 163], [0, 302, 118], [0, 0, 1]]),
    np.array([[305.0, 0, 156], [0, 304, 123], [0, 0, 1]]),
]
TURN = np.array([0.02, -0.03, 0.015])
T = np.array([-0.2, 0.005, 0.01])
MODELS = {
    "plumb_bob": np.array([-0.25, 0.08, 0.001, -0.002, -0.01]),
    "rational_polynomial": np.array([0.3, 0.1, 0.001, -0.002, 0.01, 0.55, 0.12, 0.02]),
    "equidistant": np.array([-0.02, 0.03, -0.01, 0.002]),
}
WALL = 2.5  # metres before the left camera
PIXELS = {"preprocess": {"size": SIZE[::-1], "dtype": "uint8", "layout": "nhwc"}}


def run(folder, steps, **keys):
    pipeline = {"steps": steps, "keep": "all", **keys}
    (folder / "job.json").write_text(json.dumps({"output": "out", "pipelines": {"p": pipeline}}))
    subprocess.run([HARROW, "run", folder / "job.json", "--device", "cpu"], check=True)
    with h5py.File(next((folder / "out/p").glob("*.h5"))) as result:
        fields = {name: field[:] for name, field in result["frames"].items()}
        return fields, json.loads(result.attrs.get("camera", "null"))


def photograph_wall(cv2, folder, model):
    """Writes left/0.png and right/0.png, and gives the left picture."""
    noise = np.random.default_rng(1).uniform(0, 255, (400, 400, 3)).astype(np.uint8)
    texture = cv2.resize(noise, None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    pixels = np.dstack(np.meshgrid(*map(np.arange, SIZE))).reshape(-1, 1, 2).astype(float)
    poses = [(np.eye(3), np.zeros(3)), (cv2.Rodrigues(TURN)[0], T)]
    pictures = []
    for name, matrix, (turn, shift) in zip(("left", "right"), K, poses, strict=True):
        if model == "equidistant":
            flat = cv2.fisheye.undistortPoints(pixels, matrix, MODELS[model])
        else:
            until = (cv2.TERM_CRITERIA_COUNT, 30, 0)
            flat = cv2.undistortPointsIter(pixels, matrix, MODELS[model], None, None, until)
        rays, centre = np.insert(flat[:, 0], 2, 1, axis=1) @ turn, -shift @ turn
        points = centre + rays * (WALL - centre[2]) / rays[:, 2:]
        places = (800 + 200 * points[:, :2]).reshape(*SIZE[::-1], 2).astype(np.float32)
        pictures.append(cv2.remap(texture, places, None, cv2.INTER_LINEAR))
        (folder / name).mkdir()
        Image.fromarray(pictures[-1]).save(folder / name / "0.png")
    return pictures[0]


def assert_sees_the_wall(fields, camera, rectification):
    x, y = np.meshgrid(*map(np.arange, SIZE))
    rays = np.dstack([(x - camera["cx"]) / camera["fx"], (y - camera["cy"]) / camera["fy"], x**0])
    errors = np.abs(fields["depth"][0] * (rays @ rectification)[..., 2] / WALL - 1)[20:-20, 60:-20]
    assert np.mean(errors < 0.02) > 0.97
    assert np.nanmedian(errors) < 0.005


@pytest.mark.parametrize("model", ["plumb_bob", "rational_polynomial"])
def test_k_d_r_and_t_are_rectified_as_opencv_does(model, tmp_path):
    cv2 = pytest.importorskip("cv2")
    left, terms, turn = photograph_wall(cv2, tmp_path, model), MODELS[model], cv2.Rodrigues(TURN)[0]
    storage = cv2.FileStorage(str(tmp_path / "rig.yml"), cv2.FILE_STORAGE_WRITE)
    matrices = {"M1": K[0], "D1": terms, "M2": K[1], "D2": terms, "R": turn, "T": T, "E": turn}
    for name, value in matrices.items():
        storage.write(name, value)
    storage.release()
    steps = [PIXELS, {"stereo": {"max_disparity": 48}}]
    fields, camera = run(tmp_path, steps, frames="left", right="right", calibration="rig.yml")

    rectification, _, _, projection, *_ = cv2.stereoRectify(K[0], terms, K[1], terms, SIZE, turn, T)
    assert camera["fx"] == pytest.approx(projection[0, 0])
    assert camera["baseline"] == pytest.approx(-projection[0, 3] / projection[0, 0])
    # OpenCV stops undistorting the corners after five rounds.
    assert [camera["cx"], camera["cy"]] == pytest.approx(projection[:2, 2], abs=0.1)
    projection[:2, 2] = camera["cx"], camera["cy"]
    maps = cv2.initUndistortRectifyMap(K[0], terms, rectification, projection, SIZE, cv2.CV_16SC2)
    expected = cv2.remap(left, *maps, cv2.INTER_LINEAR)
    assert np.mean(fields["tensor"][0] != expected) < 0.001
    assert_sees_the_wall(fields, camera, rectification)


@pytest.mark.parametrize("model", MODELS)
def test_ros_files_are_rectified_by_their_own_matrices(model, tmp_path):
    cv2 = pytest.importorskip("cv2")
    left, terms, turn = photograph_wall(cv2, tmp_path, model), MODELS[model], cv2.Rodrigues(TURN)[0]
    lens = cv2.fisheye if model == "equidistant" else cv2
    found = lens.stereoRectify(K[0], terms, K[1], terms, SIZE, turn, T, flags=0)
    for eye, name in enumerate("ab"):
        matrices = {
            "camera_matrix": K[eye],
            "distortion_coefficients": terms,
            "rectification_matrix": found[eye],
            "projection_matrix": found[2 + eye],
        }
        lines = [f"{key}:\n  data: {value.ravel().tolist()}\n" for key, value in matrices.items()]
        (tmp_path / f"{name}.yaml").write_text("".join(lines) + f"distortion_model: {model}\n")
    files = {"calibration": "a.yaml", "right_calibration": "b.yaml"}
    steps = [PIXELS, {"stereo": {"max_disparity": 64}}]
    fields, camera = run(tmp_path, steps, frames="left", right="right", **files)
    maps = lens.initUndistortRectifyMap(K[0], terms, found[0], found[2], SIZE, cv2.CV_16SC2)
    assert np.mean(fields["tensor"][0] != cv2.remap(left, *maps, cv2.INTER_LINEAR)) < 0.001
    assert_sees_the_wall(fields, camera, found[0])


@pytest.mark.skipif(not shutil.which("ffmpeg", path=PATH), reason="needs ffmpeg")
def test_videos_that_have_lost_frames_still_pair(tmp_path):
    moments = np.random.default_rng(0).integers(0, 256, (12, 48, 86), np.uint8)
    for name, shift, lost in (("left", 0, "eq(n,7)"), ("right", 6, "lt(n,2)+eq(n,5)")):
        command = "ffmpeg -v error -f rawvideo -pix_fmt gray -s 80x48 -r 10 -i - -c:v ffv1 -g 3"
        rest = ["-vf", f"select='not({lost})'", "-fps_mode", "passthrough", f"{name}.mkv"]
        frames = moments[:, :, shift : shift + 80].tobytes()
        subprocess.run(
            command.split() + rest, input=frames, cwd=tmp_path, env={"PATH": PATH}, check=True
        )
    fields, _ = run(tmp_path, ["stereo"], video="left.mkv", right="right.mkv", segment=0.2)
    assert fields["time"] == pytest.approx([0.2, 0.3, 0.4, 0.6, 0.8, 0.9, 1, 1.1])
    assert np.nanmedian(fields["disparity"], axis=(1, 2)) == pytest.approx(6, abs=0.05)


def match_middlebury(name, tmp_path, **saving):
    """The error and the validity of each pixel whose truth is known."""
    folder = VISION / "stereo" / name
    if not folder.exists():
        pytest.skip("needs the real data")
    about = json.loads((folder / "meta.json").read_text())
    truth = np.asarray(Image.open(folder / about["truth"]).convert("F"))
    known = truth != float(about["unknown"])
    for eye in ("left", "right"):
        (tmp_path / eye).mkdir()
        picture = Image.open(folder / f"{eye}.png").convert("RGB")
        picture.save(tmp_path / eye / ("0.jpg" if saving else "0.bmp"), **saving)
    steps = [{"stereo": {"max_disparity": about["num_disparities"], "fill": True}}]
    fields, _ = run(tmp_path, steps, frames="left", right="right")
    errors = np.abs(fields["disparity"][0] - truth / about["divide_by"])[known]
    assert np.isfinite(fields["disparity"]).all()
    return errors, fields["valid"][0][known] == 1


@pytest.mark.parametrize(("name", "most_wrong"), [("cones", 0.115), ("motorcycle", 0.135)])
def test_middlebury_strongly_compressed(name, most_wrong, tmp_path):
    errors, _ = match_middlebury(name, tmp_path, quality=30)
    assert np.mean(errors > 2) < most_wrong


@pytest.mark.parametrize(("name", "most_wrong"), [("cones", 0.075), ("motorcycle", 0.065)])
def test_middlebury(name, most_wrong, tmp_path):
    errors, valid = match_middlebury(name, tmp_path)
    assert np.mean(errors > 2) < most_wrong
    assert valid.mean() > 0.85
    assert np.mean(errors[valid] > 2) < 0.037
    assert np.median(errors[valid]) < 0.22
