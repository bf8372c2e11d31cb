"""Frames, times, pictures, loudness and clips, against ffprobe and ffmpeg."""

import json
import shlex
import shutil
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest
from places import HARROW, PATH, ROOT, VISION

pytestmark = pytest.mark.skipif(not shutil.which("ffmpeg", path=PATH), reason="needs ffmpeg")

PATTERN = "-f lavfi -i testsrc2=s=80x48:r=12:d=4"
TONE = "-f lavfi -i aevalsrc='sin(2764*t)*if(between(t\\,2\\,2.5)\\,0.8\\,0.01)':s=48000:d=4"
GAPS = "-vf select='not(between(n\\,5\\,9)+eq(n\\,20))' -fps_mode passthrough"

# The arguments of ffmpeg, which makes several files at each start.
RECIPES = [
    "-i h264_closed.mp4 -c copy h264.mkv -c copy -live 1 no_cues.mkv -c copy h264.flv"
    " -c copy -bsf h264_mp4toannexb h264.avi -c copy raw.h264 -c copy h264.ts"
    " -c copy -movflags frag_keyframe+empty_moov fragments.mp4"
    " -c copy -output_ts_offset 95441 wrap.ts -c copy -output_ts_offset 500 later.ts"
    " -c copy -bsf:v h264_metadata=matrix_coefficients=1:video_full_range_flag=1 full709.mp4",
    "-i h264_open.ts -c copy open.mp4 -c copy open.mkv -c copy open.m2ts",
    "-i hevc_open.mp4 -c copy hevc.ts -c copy raw.hevc",
    "-ss 0.9 -i h264_closed.mp4 -ss 1.2 -i hevc_open.mp4"
    " -map 0 -c copy edited.mp4 -map 1 -c copy hevc_edited.mov",
    "-display_rotation 90 -i h264_closed.mp4 -display_rotation 180 -i h264_closed.mp4"
    " -display_rotation 270 -display_hflip -i h264_closed.mp4 -display_hflip -i h264_closed.mp4"
    " -map 0 -c copy left.mp4 -map 1 -c copy upside_down.mov -map 2 -c copy turned_mirror.mp4"
    " -map 3 -c copy mirror.mp4",
    f"{PATTERN} -c:v mpeg4 -g 9 -bf 2 mpeg4.avi -c:v mpeg2video -g 9 -bf 2 mpeg2.mpg"
    f" -c:v mpeg2video -g 9 -bf 2 mpeg2.ts -c:v mpeg4 -g 99 single_key.mp4 {GAPS} -c:v mpeg4 -g 9"
    f" -bf 2 variable.mp4 {GAPS} -c:v msmpeg4 -g 9 variable.avi -c:v wmv2 -g 9 unknown.wmv"
    " -c:v libvpx-vp9 -g 20 -cpu-used 8 vp9.webm -c:v libvpx -g 9 vp8.webm"
    " -c:v libaom-av1 -g 16 -cpu-used 8 -usage realtime av1.webm -c:v mjpeg mjpeg.avi"
    " -c:v prores prores.mov -c:v ffv1 -pix_fmt gray grey.mkv -c:v png rgb.mov"
    " -c:v rawvideo -pix_fmt nv12 nv12.avi -frames:v 1 -s 160x120 cover.jpg",
    f"-i cover.jpg -i h264_closed.mp4 {TONE} -map 0 -map 1 -c copy -disposition:0 attached_pic"
    " cover.mp4 -map 1 -map 2 -c:v copy -c:a aac sound.mp4 -map 1 -map 2 -c:v copy -c:a aac"
    " sound.ts -map 1 -map 2 -c:v copy -c:a pcm_s16le sound.mkv",
]
TRUNCATED = ["h264_closed.mp4", "hevc_open.mp4", "h264.mkv", "mpeg4.avi", "h264.ts", "hevc.ts"]
UNCUT = {"single_key.mp4", "unknown.wmv", "h264_refresh.h264", "refresh_joined.h264"}
# These have no times that ffprobe could give, or times that go back.
EVENLY_TIMED = {"raw.h264", "raw.hevc", "h264_fields.h264", "reset.ts", "resized.h264"}


def tool(name: str, arguments: str, folder: Path) -> bytes:
    command = [name, "-v", "error", *shlex.split(arguments)]
    done = subprocess.run(command, cwd=folder, env={"PATH": PATH}, capture_output=True)
    assert done.returncode == 0, done.stderr[-1000:]
    return done.stdout


def harrow(*arguments: object, folder: Path, statuses: tuple[int, ...] = (0,)) -> str:
    done = subprocess.run([HARROW, *map(str, arguments)], cwd=folder, capture_output=True)
    assert done.returncode in statuses, (done.stderr + done.stdout).decode()
    return done.stdout.decode()


def run(folder: Path, output: str, pipeline: dict[str, object]) -> Path:
    (folder / "job.json").write_text(json.dumps({"pipelines": {"v": pipeline}}))
    harrow("run", "job.json", "--output", output, "--device", "cpu", folder=folder, statuses=(0, 1))
    status = json.loads(harrow("status", output, "--json", folder=folder, statuses=(0, 1)))
    assert status["failures"] == []
    return folder / output / "v"


def pictures_of(videos: object, **options: object) -> dict[str, object]:
    pixels = {"resize": "none", "dtype": "uint8", "layout": "nhwc"}
    return {"video": videos, "steps": [{"preprocess": pixels}], **options}


@pytest.fixture(scope="module")
def clips(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("video") / "clips"
    shutil.copytree(ROOT / "tests/clips", folder)
    for recipe in RECIPES:
        tool("ffmpeg", recipe, folder)
    data = {file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()}
    refresh = data["h264_refresh.h264"]
    made = {
        "joined_late.ts": data["h264_open.ts"][188 * 25 :],
        "refresh_joined.h264": refresh[refresh.index(b"\0\0\0\1\x67", 100) :],
        "reset.ts": data["h264.ts"] * 2,
        "jump.ts": data["h264.ts"] + data.pop("later.ts"),
        "resized.h264": data["raw.h264"] + refresh,
        **{f"cut_{name}": data[name][: len(data[name]) * 4 // 5 | 1] for name in TRUNCATED},
    }
    for name, content in made.items():
        (folder / name).write_bytes(content)
    run(folder.parent, "many", pictures_of("clips", segment=0.01))
    return folder


def probed_times(file: Path) -> np.ndarray:
    entries = "-show_entries frame=best_effort_timestamp_time -of json"
    frames = json.loads(tool("ffprobe", f"-select_streams V:0 {entries} {file.name}", file.parent))
    times = [float(frame.get("best_effort_timestamp_time", "nan")) for frame in frames["frames"]]
    return np.array(times) - times[0]


def assert_matches(file: Path, result: Path, pictures: bytes) -> None:
    with h5py.File(result) as stored:
        index, time, tensor = (stored["frames"][name][:] for name in ("index", "time", "tensor"))
    expected = np.frombuffer(pictures, np.uint8).reshape(-1, *tensor.shape[1:])
    times = probed_times(file)
    count = len(index)
    # ffmpeg also shows a frame that was cut short, and the few after it.
    assert len(times) - 4 * file.name.startswith("cut_") <= count <= len(times)
    assert np.array_equal(index, np.arange(count))
    if file.name in EVENLY_TIMED:
        times = np.arange(count) / 12
    known = ~np.isnan(times[:count])
    assert np.all(np.diff(time) > 0)
    assert np.allclose(time[known], times[:count][known], atol=2e-6)
    # Beyond 8 bits, for NV12 and in scaling, ffmpeg interpolates chroma between rows.
    is_interpolated = any(word in file.name for word in ("hevc", "nv12", "resized"))
    errors = np.abs(tensor.astype(np.int16) - expected[:count]).mean(axis=(1, 2, 3))
    assert errors.max() < (6 if is_interpolated else 1.5)


def ffmpeg_pictures(files: list[Path], folder: Path) -> list[bytes]:
    inputs = " ".join(f"-i {shlex.quote(str(file))}" for file in files)
    raw = "-fps_mode passthrough -pix_fmt rgb24 -f rawvideo -y"
    outputs = " ".join(f"-map {i}:V:0 {raw} {i}.rgb" for i in range(len(files)))
    tool("ffmpeg", f"-max_error_rate 1 {inputs} {outputs}", folder)
    return [(folder / f"{i}.rgb").read_bytes() for i in range(len(files))]


def test_every_kind_has_ffprobes_frames_and_ffmpegs_pictures(clips: Path, tmp_path: Path) -> None:
    results = sorted((clips.parent / "many/v").glob("*.h5"))
    files = [clips / result.stem for result in results]
    assert len(files) > 50
    failures = {}
    for file, result, pictures in zip(
        files, results, ffmpeg_pictures(files, tmp_path), strict=True
    ):
        try:
            assert_matches(file, result, pictures)
        except (AssertionError, ValueError) as failure:
            failures[file.name] = str(failure)[:200]
    assert not failures, json.dumps(failures, indent=1)


def test_one_segment_and_many_are_the_same(clips: Path) -> None:
    run(clips.parent, "one", pictures_of("clips", segment=1e6))
    harrow("diff", "one", "many", folder=clips.parent)
    many = json.loads(harrow("status", "many", "--json", folder=clips.parent, statuses=(0, 1)))
    assert many["partial"] == len(TRUNCATED)
    assert many["last_run"]["decodes"] > 5 * (many["done"] - len(UNCUT))


def test_sampled_frames_are_the_first_of_each_interval(clips: Path) -> None:
    sampled = run(clips.parent, "sampled", pictures_of("clips", fps=1.25, segment=1))
    for result in sorted(sampled.glob("*.h5")):
        with h5py.File(result) as few, h5py.File(clips.parent / "many/v" / result.name) as every:
            intervals = np.floor(every["frames/time"][:] * 1.25 + 1e-6)
            rows = np.unique(intervals, return_index=True)[1]
            for name in ("frames/index", "frames/time", "frames/tensor"):
                assert np.array_equal(few[name][:], every[name][:][rows]), result.name


def test_real_phone_recordings(tmp_path: Path) -> None:
    files = sorted(VISION.glob("phone/*.m*"))
    if not files:
        pytest.skip("needs the real data")
    results = run(tmp_path, "out", pictures_of([str(file) for file in files], segment=0.01))
    for file, pictures in zip(files, ffmpeg_pictures(files, tmp_path), strict=True):
        assert_matches(file, results / f"{file.name}.h5", pictures)


@pytest.fixture(scope="module")
def loud(clips: Path) -> Path:
    events = {"of": "loudness", "above": -10, "name": "a b"}
    steps = ["loudness", {"events": events}]
    return run(clips.parent, "loud", {"video": "clips/sound.*", "steps": steps, "export": "clips"})


@pytest.mark.parametrize("name", ["sound.mp4", "sound.ts", "sound.mkv"])
def test_loudness_is_the_level_from_each_frame_to_the_next(loud: Path, name: str) -> None:
    with h5py.File(loud / f"{name}.h5") as stored:
        levels = stored["frames/loudness"][:]
    assert np.allclose(levels[24:30], 20 * np.log10(0.8 / np.sqrt(2)), atol=0.3)
    assert np.allclose(np.r_[levels[:23], levels[31:]], 20 * np.log10(0.01 / np.sqrt(2)), atol=1)


def test_clips_hold_the_sources_own_frames_and_sound(loud: Path, clips: Path) -> None:
    exported = sorted((loud.parent / "exports/v").iterdir())
    assert [file.name.split(".", 2)[2] for file in exported] == [
        f"001-a_b.{kind}" for kind in ("mkv", "mp4", "mp4")
    ]
    whole, *pieces = ffmpeg_pictures([clips / "sound.mp4", *exported], loud.parent)
    frame = 80 * 48 * 3
    for file, piece in zip(exported, pieces, strict=True):
        assert 35 * frame <= len(piece) <= 40 * frame
        assert piece == whole[8 * frame :][: len(piece)]
        mono = "-af aresample=first_pts=0:min_hard_comp=0.001 -f f32le -"
        sound = np.frombuffer(tool("ffmpeg", f"-i {file.name} {mono}", file.parent), np.float32)
        assert np.argmax(np.abs(sound) > 0.4) / 48000 == pytest.approx(2 - 8 / 12, abs=0.03)
