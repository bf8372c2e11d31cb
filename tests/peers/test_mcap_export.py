"""The export to MCAP, as rosbags reads it back."""

import json
import subprocess
from collections import defaultdict
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from bag_files import STORE
from PIL import Image
from places import HARROW
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation


def harrow(folder: Path, *words: str) -> None:
    subprocess.run([HARROW, *words], cwd=folder, check=True)


def read_back(bag: Path) -> dict[str, list[Any]]:
    """With nothing but the bag's own schemas."""
    topics = defaultdict(list)
    with AnyReader([bag]) as reader:
        for connection, logged, data in reader.messages():
            message: Any = reader.deserialize(data, connection.msgtype)
            assert logged == stamp_of(message)
            topics[connection.topic].append(message)
        assert {each.topic: each.msgcount for each in reader.connections} == {
            topic: len(messages) for topic, messages in topics.items()
        }
    return topics


def stamp_of(message: Any) -> int:
    return int(message.header.stamp.sec * 10**9 + message.header.stamp.nanosec)


def xyz(vector: Any) -> list[float]:
    return [vector.x, vector.y, vector.z]


@pytest.fixture(scope="module")
def sample(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("sample")
    harrow(folder, "sample", ".", "--grid", "1x1", "--tile-size", "10")
    harrow(folder, "run", "robot.yaml", "--device", "cpu")
    return folder


def test_poses_and_disparities(sample: Path) -> None:
    topics = read_back(sample / "robot-results/exports/robot/hall")
    with h5py.File(sample / "robot-results/robot/hall.h5") as result:
        frames = {name: values[:] for name, values in result["frames"].items()}
    for messages in topics.values():
        assert [stamp_of(each) for each in messages] == list(frames["stamp"])
    for i, pose in enumerate(frames["pose"]):
        odometry, disparity = topics["/odom"][i], topics["/disparity"][i]
        assert (odometry.header.frame_id, odometry.child_frame_id) == ("odom", "left_optical")
        for given in (odometry.pose.pose, topics["/pose"][i].pose):
            turn = Rotation.from_quat([*xyz(given.orientation), given.orientation.w])
            assert np.allclose(turn.as_matrix(), pose[:3, :3], atol=1e-6)
            assert xyz(given.position) == list(pose[:3, 3])
        before = frames["pose"][max(i - 1, 0)]
        velocity = pose[:3, :3].T @ (pose - before)[:3, 3] / 0.1
        spin = Rotation.from_matrix(before[:3, :3].T @ pose[:3, :3]).as_rotvec() / 0.1
        assert np.allclose(xyz(odometry.twist.twist.linear), velocity, atol=1e-6)
        assert np.allclose(xyz(odometry.twist.twist.angular), spin, atol=1e-5)
        assert (odometry.twist.covariance[0] > 0) == (i == 0)

        pixels = disparity.image.data.view("<f4").reshape(disparity.image.height, -1)
        valid = pixels >= disparity.min_disparity
        assert np.array_equal(np.where(valid, pixels, np.nan), frames["disparity"][i], True)
        assert pixels.max() <= disparity.max_disparity
        near = pixels > 1
        assert np.allclose(disparity.f * disparity.t / pixels[near], frames["depth"][i][near])


def test_schemas_are_the_standard_ones(sample: Path) -> None:
    for bag in ("bags/hall", "robot-results/exports/robot/hall"):
        with AnyReader([sample / bag]) as reader:
            for connection in reader.connections:
                own = get_typestore(Stores.EMPTY)
                own.register(get_types_from_msg(connection.msgdef.data, connection.msgtype))
                assert own.hash_rihs01(connection.msgtype) == STORE.hash_rihs01(connection.msgtype)


def test_detections_of_a_folder_of_frames(tmp_path: Path) -> None:
    (tmp_path / "walk.1").mkdir()
    for i in range(8):
        Image.new("RGB", (64, 48)).save(tmp_path / f"walk.1/{i}.png")
    lines = [f"{i + 1},-1,{x + i},5,10,20,0.75\n" for i in range(7) for x in (2, 40)]
    (tmp_path / "boxes.txt").write_text("".join(lines))
    steps = [{"import_detections": {"file": "boxes.txt"}}, "track"]
    pipeline = {"frames": "walk.1", "frame_rate": 10, "steps": steps, "export": "mcap"}
    (tmp_path / "job.json").write_text(json.dumps({"output": "out", "pipelines": {"p": pipeline}}))
    harrow(tmp_path, "run", "job.json", "--device", "cpu")
    arrays = read_back(tmp_path / "out/exports/p/walk.1")["/detections"]
    assert [stamp_of(each) for each in arrays] == [i * 10**8 for i in range(8)]
    assert [len(each.detections) for each in arrays] == [2] * 7 + [0]
    with h5py.File(tmp_path / "out/p/walk.1.h5") as result:
        boxes, tracks = result["detections/box"][:], result["detections/track"][:]
    found = [each for array in arrays for each in array.detections]
    for each, box, track in zip(found, boxes, tracks, strict=True):
        centre = each.bbox.center.position
        assert [centre.x, centre.y] == list((box[:2] + box[2:]) / 2)
        assert (each.bbox.size_x, each.bbox.size_y) == (10, 20)
        assert each.results[0].hypothesis.score == 0.75
        assert each.id == (str(track) if track > 0 else "")
    assert set(tracks) >= {1, 2}
