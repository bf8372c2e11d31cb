"""report.html as Chromium lays it out, against the results as h5py reads them."""

import base64
import html
import io
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import h5py
import numpy as np
import pytest
from PIL import Image
from places import HARROW

PROBE = Path(__file__).resolve().with_name("report_probe.html")
CHROMIUM = shutil.which("chromium")
MARKUP = "<script>x<marquee onclick='y'>&amp;\"é" + "w" * 120
BOX = (20, 10, 60, 40)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs Debian's chromium")


def harrow(*arguments, status=0):
    done = subprocess.run([HARROW, *arguments], capture_output=True, text=True, errors="replace")
    assert done.returncode == status, done.stdout + done.stderr


def chromium(folder, *arguments):
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    options = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files"]
    command = [CHROMIUM, *options, *offline, f"--user-data-dir={folder}/profile", *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout


def look_at(report):
    dump = chromium(
        report.parent.parent, "--dump-dom", f"{PROBE.as_uri()}?{quote(report.as_uri())}"
    )
    return json.loads(html.unescape(re.search(r"<pre>(.*?)</pre>", dump, re.S)[1]))


def pixels(figure):
    data = base64.b64decode(figure["source"].split(",")[1])
    return np.asarray(Image.open(io.BytesIO(data)).convert("RGB")).astype(int)


def figures(page, pipeline, start):
    found = [f for f in page["pipelines"][pipeline]["figures"] if f["caption"].startswith(start)]
    assert found, f"{pipeline} has no figure of {start}"
    return found


def write_inputs(folder):
    harrow("sample", folder, "--grid", "3x2", "--tile-size", "60", "--density", "3", "--las")
    tiles = sorted((folder / "tiles").iterdir())
    os.truncate(tiles[-1], 2000)
    tiles[0].rename(folder / "tiles" / f"{MARKUP}.las")
    (folder / "photos").mkdir()
    halves = np.zeros((60, 120, 3), np.uint8)
    halves[:, :60, 0] = halves[:, 60:, 2] = 255
    Image.fromarray(halves).save(folder / "photos" / f"{MARKUP}.png")
    (folder / "photos" / os.fsdecode(b"bad\xff\n.png")).write_text(MARKUP)
    x1, y1, x2, y2 = BOX
    rows = [f"{frame},-1,{x1 + 1},{y1 + 1},{x2 - x1},{y2 - y1},0.9\n" for frame in range(1, 81)]
    (folder / "boxes.txt").write_text("".join(rows))
    points = "".join(f"{i},{i % 10},0,0\n" for i in range(100))
    (folder / "mouse.csv").write_text("nose_x,nose_y,tail_x,tail_y\n" + points)


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    write_inputs(folder)
    video_steps = [
        {"flow": {"quality": "fast"}},
        {"import_detections": {"file": "boxes.txt", "label": MARKUP[:28]}},
        "loudness",
        {"events": {"of": "loudness", "above": -20}},
    ]
    distance = {"distance": {"from": "nose", "to": "tail"}}
    topics = {"topic": "/left/image_rect/compressed", "right_topic": "/right/image_rect/compressed"}
    robot_steps = [{"stereo": {"max_disparity": 32}}, "slam"]
    pipelines = {
        "town": {"lidar": "tiles", "steps": ["buildings"]},
        "photos": {"images": "photos", "steps": [{"preprocess": {"size": 32}}]},
        "slide": {"video": "video", "steps": video_steps, "keep": "all"},
        "robot": {"bag": "bags", **topics, "steps": robot_steps, "keep": ["depth", "pose"]},
        "mouse": {"csv": "mouse.csv", "steps": [distance], "keep": "all"},
    }
    (folder / "all.yaml").write_text(json.dumps({"output": "out", "pipelines": pipelines}))
    harrow("run", folder / "all.yaml", "--device", "cpu", status=1)
    shutil.copy(folder / "out/report.html", folder / "out/first.html")
    harrow("report", folder / "out")
    return folder / "out"


@pytest.fixture(scope="module")
def views(output):
    return look_at(output / "report.html")


@pytest.fixture(scope="module")
def page(views):
    return views[0]


def test_it_needs_nothing_else_and_fits_a_phone(views):
    for view in views:
        assert view["brokenImages"] == view["deadLinks"] == view["overflow"] == 0
        assert all(link.startswith(("data:", "#")) for link in view["links"])
    assert views[0]["lanes"] == [128]
    assert re.search(r"The bottleneck was .+, at \d+% of the run: .+\.", views[0]["text"])


def test_names_stay_text(page):
    assert not {"script", "marquee"} & set(page["tags"])
    assert not [name for name in page["attributes"] if not re.fullmatch(r"(?!on)[a-zA-Z-]+", name)]
    for name in (f"{MARKUP}.las", f"{MARKUP}.png", f"1 \u00d7 {MARKUP[:28]}", "bad\\xff\u240a.png"):
        assert name in page["text"]


def test_the_map_has_each_tile_and_roof_in_its_place(output, page):
    (figure,) = figures(page, "town", "Class")
    (failed,) = [box for title, box in figure["tiles"].items() if title.endswith(": failed")]
    assert len(figure["tiles"]) == 6
    assert failed == pytest.approx([2 / 3, 0, 1, 0.5], abs=0.02)
    assert figure["aspect"] == pytest.approx(1.5, abs=0.02)

    points, classes = [], []
    for path in (output / "town").iterdir():
        with h5py.File(path) as result:
            points.append(result["points/xyz"][:, :2])
            classes.append(result["points/source_class"][:])
    xy, roof = np.concatenate(points), np.concatenate(classes) == 6
    picture = pixels(figure)
    place = (xy - xy.min(axis=0)) / (np.ptp(xy, axis=0) + 1e-6)
    columns = (place[:, 0] * picture.shape[1]).astype(int)
    rows = picture.shape[0] - 1 - (place[:, 1] * picture.shape[0]).astype(int)
    red = (picture[rows, columns, 0] - picture[rows, columns, 1]) > 50
    assert red[roof].mean() > 0.9
    assert red[~roof].mean() < 0.05


def test_footprints_are_where_the_buildings_are(output, page):
    corners, points = [], []
    for path in (output / "town").iterdir():
        with h5py.File(path) as result:
            points.append(result["points/xyz"][:, :2])
            for text in result["buildings/footprint"].asstr():
                corners += re.findall(r"([\d.]+) ([\d.]+)", text)
    xy = np.concatenate(points)
    place = (np.array(corners, float) - xy.min(axis=0)) / np.ptp(xy, axis=0)
    (left, bottom), (right, top) = place.min(axis=0), place.max(axis=0)
    (drawn,) = figures(page, "town", "Height")[0]["paths"]
    assert drawn["box"] == pytest.approx([left, 1 - top, right, 1 - bottom], abs=0.01)


def test_depth_and_the_trajectory_are_the_result_s(output, page):
    row = int(figures(page, "robot", "row")[0]["caption"].split()[1])
    with h5py.File(next((output / "robot").iterdir())) as result:
        depth, places = result["frames/depth"][row], result["frames/pose"][:, :3, 3]
    brightness, known = pixels(figures(page, "robot", "depth")[0]).sum(axis=2), np.isfinite(depth)
    assert np.corrcoef(brightness[known], 1 / depth[known])[0, 1] > 0.9

    paths = {p["kind"]: p["box"] for p in figures(page, "robot", "Trajectory")[0]["paths"]}
    left, top, right, bottom = paths["line"]
    across, _, ahead = np.nanmax(places, axis=0) - np.nanmin(places, axis=0)
    drawn = np.arctan2(bottom - top, 1.5 * (right - left))
    assert drawn == pytest.approx(np.arctan2(ahead, across), abs=0.03)


def test_an_image_is_its_own_picture(page):
    picture = pixels(figures(page, "photos", MARKUP)[0])
    assert picture.shape == (60, 120, 3)
    assert picture[30, [20, 100]] == pytest.approx(np.array([[255, 0, 0], [0, 0, 255]]), abs=8)


def test_boxes_flow_and_events_are_the_result_s(output, page):
    with h5py.File(next((output / "slide").iterdir())) as result:
        box, flow = result["detections/box"][0], result["frames/flow"][10]
        event = [result[f"events/{end}"][0] / result["frames/time"][-1] for end in ("start", "end")]
    height, width = flow.shape[:2]
    frames = figures(page, "slide", "frame")
    assert len(frames) == 4
    for frame in frames:
        assert pixels(frame).std() > 10
        assert frame["boxes"] == [pytest.approx(box / [width, height, width, height], abs=0.01)]

    x, y = np.median(flow, axis=(0, 1))
    turns = np.radians([0, 120, 240])
    towards = x * np.cos(turns) + y * np.sin(turns)
    colour = pixels(figures(page, "slide", "flow")[0]).mean(axis=(0, 1))
    assert np.corrcoef(colour, towards)[0, 1] > 0.95

    drawn = page["pipelines"]["slide"]["signals"]["loudness"]["event"]
    assert [drawn[0], drawn[2]] == pytest.approx(event, abs=0.01)


def test_keypoints_are_drawn_to_scale(page):
    left, top, right, bottom = figures(page, "mouse", "Keypoints")[0]["paths"][0]["box"]
    assert 1.5 * (right - left) / (bottom - top) == pytest.approx(99 / 9, rel=0.05)
    assert page["pipelines"]["mouse"]["signals"]["distance"]["range"].split() == ["99.4", "0"]


def test_a_run_s_own_page_has_every_kind_of_picture(output):
    first = (output / "first.html").read_text()
    for picture in ("Points by height", "Points by class", "flow", "frame ", "row ", "depth"):
        assert f'<img alt="{picture}' in first


def test_a_moved_folder_says_that_its_inputs_are_gone(output, tmp_path):
    moved = shutil.copytree(output, tmp_path / "out")
    (output.parent / "video").rename(output.parent / "elsewhere")
    harrow("report", moved)
    (output.parent / "elsewhere").rename(output.parent / "video")
    page = (moved / "report.html").read_text()
    assert "slide.avi: the input is no longer where it was" in page
    assert re.search('no picture</em><div class="box', page)
    assert '<img alt="flow' in page


def test_it_prints(output):
    printed = output.parent / "report.pdf"
    chromium(output.parent, f"--print-to-pdf={printed}", (output / "report.html").as_uri())
    content = printed.read_bytes()
    assert 2 <= len(re.findall(rb"/Type /Page\b", content)) <= 6
    assert content.count(b"/Subtype /Image") >= 8
