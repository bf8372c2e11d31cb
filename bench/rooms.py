"""Stereo sequences in painted rooms, with true poses. They share nothing with Harrow's renderer.

Walls are sampled with no antialiasing. x points right, y down and z forward.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

BASELINE = 0.2
PAINT = 1024  # texels a side

Box = tuple[tuple[float, float, float], tuple[float, float, float]]


@dataclass(frozen=True)
class Sequence:
    name: str
    room: Box
    blocks: tuple[Box, ...]
    poses: Any  # frames by 4 by 4, camera to world
    paint: str = "shapes"  # or "clouds", or "tiles", which repeat every 2 m on every wall
    size: tuple[int, int] = (400, 250)

    def truth(self) -> Any:
        return np.linalg.inv(self.poses[0]) @ self.poses

    def length(self) -> float:
        return float(np.linalg.norm(np.diff(self.poses[:, :3, 3], axis=0), axis=1).sum())


def poses_along(x: Any, z: Any, yaw: Any) -> Any:
    poses = np.tile(np.eye(4), (len(x), 1, 1))
    poses[:, 0, 0] = poses[:, 2, 2] = np.cos(yaw)
    poses[:, 0, 2], poses[:, 2, 0] = np.sin(yaw), -np.sin(yaw)
    poses[:, 0, 3], poses[:, 2, 3] = x, z
    return poses


def oval(frames: int, wide: float, long: float, laps: float = 1, looks_ahead: bool = True) -> Any:
    angle = np.linspace(0, 2 * np.pi * laps, frames)
    heading = np.arctan2(-wide * np.sin(angle), long * np.cos(angle))
    return poses_along(wide * np.cos(angle), long * np.sin(angle), heading * looks_ahead)


def line(frames: int, length: float) -> Any:
    z = np.linspace(0, length, frames)
    return poses_along(0.2 * np.sin(z / 2), z, 0.05 * np.sin(z / 3))


HALL: Box = ((-9, -2.5, -11), (9, 1.5, 11))
ISLAND: tuple[Box, ...] = (((-2, -3, -3.5), (2, 2, 3.5)),)
ROOM: Box = ((-6, -2, -6), (6, 1.4, 6))
CORRIDOR: Box = ((-2, -2, -2), (2, 1.4, 38))
SEQUENCES = {
    sequence.name: sequence
    for sequence in (
        Sequence("ring", HALL, ISLAND, oval(180, 5, 7)),
        Sequence("room", ROOM, (), oval(120, 2.5, 2.5, 0.985), "clouds", (320, 240)),
        Sequence("vga", ROOM, (), oval(101, 3, 3)[:100], size=(640, 480)),
        Sequence("sidestep", ROOM, (), oval(80, 2, 1.5, looks_ahead=False)),
        Sequence("tiled ring", HALL, ISLAND, oval(180, 5, 7), "tiles"),
        Sequence("two thirds", HALL, ISLAND, oval(120, 5, 7, 2 / 3)),
        Sequence("tiled, open", HALL, ISLAND, oval(160, 5, 7, 0.85), "tiles"),
        Sequence("corridor", CORRIDOR, (), line(100, 30), "clouds", (320, 240)),
        Sequence("tiled corridor", CORRIDOR, (), line(100, 30), "tiles"),
    )
}


def make_paint(kind: str, seed: int) -> Any:
    """A square of 32 m, which wraps round."""
    random = np.random.default_rng(seed)
    if kind == "clouds":
        layers = [
            Image.fromarray(random.normal(0, 1, (side, side)).astype(np.float32)).resize(
                (PAINT, PAINT), Image.Resampling.BICUBIC
            )
            for side in (40, 130, 340)
        ]
        return 128 + 30 * np.array(layers).sum(axis=0)
    picture = Image.new("L", (PAINT, PAINT), 128)
    draw = ImageDraw.Draw(picture)
    for radius in np.linspace(14, 2, 24000):
        x, y = random.uniform(0, PAINT, 2)
        wide, high = radius * random.uniform(0.3, 1, 2)
        shape = draw.rectangle if random.random() < 0.7 else draw.ellipse
        shape((x - wide, y - high, x + wide, y + high), fill=int(random.integers(20, 236)))
    paint = np.asarray(picture.filter(ImageFilter.GaussianBlur(0.6)), np.float32)
    return np.tile(paint[:64, :64], (PAINT // 64, PAINT // 64)) if kind == "tiles" else paint


def render(sequence: Sequence, paint: Any, rays: Any, origin: Any) -> Any:
    def crossings(box: Box) -> tuple[Any, Any]:
        low, high = ((np.array(corner, np.float32) - origin)[:, None] / rays for corner in box)
        return np.minimum(low, high), np.maximum(low, high)

    exits = crossings(sequence.room)[1]
    depth = exits.min(axis=0)
    is_side, is_level = exits[0] == depth, exits[1] == depth
    for block in sequence.blocks:
        entries, exits = crossings(block)
        near = entries.max(axis=0)
        hits = (near > 0) & (near < exits.min(axis=0)) & (near < depth)
        depth = np.where(hits, near, depth)
        is_side, is_level = np.where(hits, entries[0] == near, is_side), is_level & ~hits
    x, y, z = origin[:, None] + depth * rays
    wall = np.rint(np.where(is_side, x + 40, np.where(is_level, 2 * y + 90, z)))
    shift = 0 if sequence.paint == "tiles" else 151
    u = np.where(is_side, z, x) * (PAINT / 32) + shift * wall
    v = np.where(is_level, z, y) * (PAINT / 32) + 3 * shift * wall
    column, row = np.floor(u), np.floor(v)
    right, lower = u - column, v - row
    at = (row.astype(np.int32) * PAINT + column.astype(np.int32)) & (PAINT * PAINT - 1)
    a, b, c, d = (paint.take(at + step, mode="wrap") for step in (0, 1, PAINT, PAINT + 1))
    return (a + right * (b - a)) * (1 - lower) + (c + right * (d - c)) * lower


def write_sequence(sequence: Sequence, folder: Path, seed: int = 0) -> None:
    """Writes left/ and right/, with noise of two grey levels, and calib.txt."""
    width, height = sequence.size
    focal, cx, cy = 0.7 * width, width / 2 - 0.3, height / 2 - 0.3
    rows, columns = np.indices((height, width)).reshape(2, -1)
    rays = np.array([(columns - cx) / focal, (rows - cy) / focal, np.ones(rows.size)], np.float32)
    paint = make_paint(sequence.paint, seed)
    random = np.random.default_rng(seed)
    projections = []
    for camera, (side, shift) in enumerate((("left", 0), ("right", BASELINE))):
        (folder / side).mkdir(parents=True)
        for index, pose in enumerate(sequence.poses.astype(np.float32)):
            grey = render(sequence, paint, pose[:3, :3] @ rays, pose[:3, 3] + shift * pose[:3, 0])
            grey = (grey + 2 * random.standard_normal(grey.size, np.float32)).clip(0, 255)
            picture = Image.fromarray(grey.astype(np.uint8).reshape(height, width))
            picture.save(folder / side / f"{index:06}.png", compress_level=0)
        projections.append(f"P{camera}: {focal} 0 {cx} {-focal * shift} 0 {focal} {cy} 0 0 0 1 0\n")
    (folder / "calib.txt").write_text("".join(projections))
