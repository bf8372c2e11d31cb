"""Generated surveys with what the labelled ones lack: halls, towers, steep roofs, conifers, closed
canopies, lorries and wires, on slopes and from several kinds of instrument.

Everything is a convex shape. A pulse stops at a solid one, and echoes at random depths in foliage.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from classifier.sites import BUILDING, GROUND, OTHER, Array, Survey

PLANT = 5
Plane = tuple[float, float, float, float]  # a x + b y + c z <= d inside


@dataclass(frozen=True)
class Stuff:
    code: int
    depth: float = 0  # mean metres to the first echo; 0 for a surface
    stops: float = 1  # chance that an echo is the pulse's last
    seen: float = 1  # chance that a pulse meets it at all
    roughness: float = 0


@dataclass(frozen=True)
class Frame:
    origin: Array
    turn: float

    @property
    def axes(self) -> Array:
        c, s = np.cos(self.turn), np.sin(self.turn)
        return np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]])

    def moved(self, x: float, y: float, z: float = 0, turn: float = 0) -> "Frame":
        return Frame(self.origin + np.array([x, y, z]) @ self.axes, self.turn + turn)


class Scanner:
    """Rays run up from the ground towards the aircraft, so the first echo is the farthest."""

    def __init__(
        self, random: np.random.Generator, side: float, density: float, wild: bool
    ) -> None:
        self.random, self.side = random, side
        self.resolution = random.uniform(0.5, 2)  # the least gap between a pulse's echoes
        self.slope = random.normal(0, random.choice([0.05, 0.5] if wild else [0.01, 0.05, 0.2]), 2)
        self.ridges = random.choice([0, 4, 12]) if wild else 0
        count = int(side * side * density)
        strips = random.integers(1, 4)
        if random.random() < 0.4:
            xy = random.uniform(0, side, (count, 2))
        else:  # scan lines, up to 40 times as far apart as their pulses
            lines = int(np.sqrt(count) * random.uniform(0.16, 1))
            strips = random.choice([1, strips])
            xy = np.stack(np.divmod(np.arange(count), count // lines), axis=1).astype(float)
            xy = (xy + random.normal(0, [0.02, 0.15], xy.shape)) * side / [lines, count // lines]
            xy[:, 0] += random.uniform(0, 0.3) * (xy[:, 1] - side / 2)
        xy = xy[np.argsort(xy[:, 0])]
        self.feet = np.column_stack([xy, self.terrain(xy)])
        leans = random.uniform(-0.3, 0.3, (strips, 2))
        self.strip = random.integers(len(leans), size=count)
        self.ups = np.column_stack([leans[self.strip], np.ones(count)])
        self.beam = random.normal(0, random.uniform(0.03, 0.15), (count, 3)) * [1, 1, 0]
        ground = (np.arange(count), np.zeros(count), np.full(count, GROUND), np.ones(count, bool))
        self.echoes: list[tuple[Array, Array, Array, Array]] = [ground]

    def terrain(self, xy: Array) -> Array:
        x, y = xy[..., 0], xy[..., 1]
        crags = -abs(np.sin(x / 13 + np.sin(y / 7) / 2)) + 0.06 * np.sin(x / 0.9) * np.sin(y / 1.3)
        return np.asarray(xy @ self.slope + np.sin(x / 17) * np.cos(y / 23) + self.ridges * crags)

    def place(self, x: float, y: float, turn: float) -> Frame:
        return Frame(np.array([x, y, self.terrain(np.array([x, y]))]), turn)

    def rays_near(self, frame: Frame, radius: float, top: float) -> tuple[Array, Array, Array]:
        x, y, z = frame.origin
        margin = radius + 0.35 * (top + z - self.terrain(frame.origin[:2])) + 1
        rays = np.arange(*np.searchsorted(self.feet[:, 0], [x - margin, x + margin]))
        rays = rays[abs(self.feet[rays, 1] - y) < margin]
        return rays, (self.feet[rays] - frame.origin) @ frame.axes.T, self.ups[rays] @ frame.axes.T

    def add_echoes(self, rays: Array, low: Array, high: Array, stuff: Stuff, whole: Array) -> None:
        met = (high > np.maximum(low, 0)) & (self.random.random(len(rays)) < stuff.seen)
        rays, low, at, whole = rays[met], np.maximum(low[met], 0), high[met], whole[met]
        for echo in range(4 if stuff.depth else 1):
            at = at - self.random.exponential(1 if echo else stuff.depth, len(at))
            at -= self.resolution * (echo > 0)
            inside = at > low
            stops = whole & (self.random.random(len(at)) < stuff.stops)
            rough = at + self.random.normal(0, stuff.roughness, len(at))
            codes = np.full(inside.sum(), stuff.code)
            self.echoes.append((rays[inside], rough[inside], codes, stops[inside]))

    def box(
        self, frame: Frame, size: Sequence[float], stuff: Stuff, cuts: Sequence[Plane] = ()
    ) -> None:
        """`size` is the half length, the half width, the bottom and the top."""
        a, b, bottom, top = size
        sides = [(1, 0, 0, a), (-1, 0, 0, a), (0, 1, 0, b), (0, -1, 0, b)]
        planes = np.array([*sides, (0, 0, -1, -bottom), (0, 0, 1, top), *cuts])
        rays, feet, ups = self.rays_near(frame, float(np.hypot(a, b)), top)
        rates = planes[:, :3] @ ups.T + 1e-9

        def span(starts: Array) -> tuple[Array, Array]:
            crossings = (planes[:, 3:] - planes[:, :3] @ starts.T) / rates
            low = np.where(rates < 0, crossings, -np.inf).max(axis=0)
            return low, np.where(rates > 0, crossings, np.inf).min(axis=0)

        # A pulse whose rim misses the shape goes on.
        rim_low, rim_high = span(feet + self.beam[rays])
        self.add_echoes(rays, *span(feet), stuff, rim_high > rim_low)

    def blob(self, frame: Frame, radius: float, half_height: float, stuff: Stuff) -> None:
        rays, feet, ups = self.rays_near(frame, radius, half_height)
        feet, ups = feet / [radius, radius, half_height], ups / [radius, radius, half_height]
        a, b, c = (ups * ups).sum(1), (ups * feet).sum(1), (feet * feet).sum(1) - 1
        root = np.sqrt(np.maximum(b * b - a * c, 0))
        self.add_echoes(rays, (-b - root) / a, (-b + root) / a, stuff, np.ones(len(rays), bool))

    def survey(self) -> Survey:
        rays, at, codes, stops = (np.concatenate(part) for part in zip(*self.echoes, strict=True))
        order = np.lexsort((-at, rays))
        rays, at, codes, stops = rays[order], at[order], codes[order], stops[order]
        first = np.searchsorted(rays, rays)
        stopped = np.cumsum(stops) - stops
        resolved = -np.diff(at, prepend=0) > self.resolution
        kept = (stopped == stopped[first]) & (resolved | (first == np.arange(len(rays))))
        rays, at, codes = rays[kept], at[kept], codes[kept]
        number = np.arange(len(rays)) - np.searchsorted(rays, rays) + 1
        xyz = self.feet[rays] + at[:, None] * self.ups[rays]
        noise = self.random.choice([0.015, 0.03, 0.06])
        xyz += self.random.normal(0, noise, (3, 3))[self.strip[rays]]
        xyz += self.random.normal(0, noise, xyz.shape) * [1.5, 1.5, 1]
        returns = np.minimum(np.bincount(rays)[rays], 15)
        return Survey(xyz, codes.astype(np.uint8), np.minimum(number, 15), returns)


def add_wing(scan: Scanner, frame: Frame, a: float, b: float, eaves: float) -> None:
    random, between = scan.random, scan.random.uniform
    solid = Stuff(
        BUILDING, stops=between(0.93, 1), roughness=float(random.choice([0.0, 0.01, 0.03]))
    )
    pitch = 0 if random.random() < 0.35 else min(between(0.15, 1.5), 7 / b)
    ridge = eaves + pitch * b
    roof: list[Plane] = [(0, pitch, 1, ridge), (0, -pitch, 1, ridge)]
    if random.random() < 0.4:
        roof += [(pitch, 0, 1, eaves + pitch * a), (-pitch, 0, 1, eaves + pitch * a)]
    overhang = between(0, 0.6) if pitch else 0
    scan.box(frame, (a, b, eaves - 0.2, ridge), solid, roof)
    # Windows and ledges make a wall deep, and split the pulses that graze it.
    front = Stuff(BUILDING, float(random.choice([0.0, 0.3, 1.2])), between(0.3, 1))
    scan.box(frame, (a - overhang, b - overhang, -5, eaves), front)
    scan.box(frame, (a - overhang - 0.4, b - overhang - 0.4, -5, eaves), solid)
    for _ in range(random.poisson(min(a * b / 12, 15))):  # chimneys, dormers and machines
        x, y = between(-0.8, 0.8) * a, between(-0.7, 0.7) * b
        top = ridge - pitch * abs(y) + between(0.4, 2.2)
        stuff = solid if random.random() < 0.7 else Stuff(BUILDING, 0.4, 0.5)
        scan.box(frame.moved(x, y), (*between(0.25, 1.4, 2), eaves, top), stuff)
    for side in (-1, 1):
        if not pitch and random.random() < 0.6:  # parapets
            scan.box(frame.moved(0, side * b), (a, 0.15, eaves, eaves + 0.8), solid)
            scan.box(frame.moved(side * a, 0), (0.15, b, eaves, eaves + 0.8), solid)
        for floor in np.arange(3, eaves - 2, 3) if random.random() < 0.3 else []:  # balconies
            size = (a * between(0.3, 0.9), between(0.5, 1.5), floor, floor + between(0.2, 1))
            scan.box(frame.moved(0, side * b), size, Stuff(BUILDING, 0.1, 0.8))


def add_building(scan: Scanner, frame: Frame, room: float) -> None:
    between = scan.random.uniform
    a, b = room * between(0.5, 0.9), room * between(0.3, 0.6)
    eaves = between(2.6, 8) if scan.random.random() < 0.7 else between(8, 35)
    add_wing(scan, frame, a, b, eaves)
    for _ in range(scan.random.integers(3)):
        wing = frame.moved(between(-a, a) * 0.7, between(-b, b), turn=np.pi / 2)
        low = max(2.4, eaves * between(0.3, 1.1))
        add_wing(scan, wing, b * between(0.7, 1.2), max(1.6, a * between(0.2, 0.5)), low)


def add_tree(scan: Scanner, frame: Frame, height: float, conifers: float, depth: float) -> None:
    random, between = scan.random, scan.random.uniform
    stops = between(0.2, 0.7) if random.random() < 0.75 else between(0.7, 1)
    leaves = Stuff(PLANT, depth * between(0.6, 1.6), stops, roughness=between(0.02, 0.08))
    radius = min(height * between(0.2, 0.5), 8)
    if random.random() < conifers:
        turns, steepness = np.arange(9) * 2 * np.pi / 9, 1.2 * height / radius
        cone = [(steepness * np.cos(t), steepness * np.sin(t), 1.0, height) for t in turns]
        scan.box(frame, (radius, radius, height * between(0.05, 0.4), height), leaves, cone)
        return
    half = height * between(0.2, 0.45)
    scan.blob(frame.moved(0, 0, height - half), radius * 0.85, half * 0.9, leaves)
    for _ in range(random.integers(10)):
        x, y = between(-0.7, 0.7, 2) * radius
        lobe = radius * between(0.25, 0.55)
        scan.blob(frame.moved(x, y, height - half * between(0.4, 1.4)), lobe, lobe * 0.8, leaves)


def add_clutter(scan: Scanner, frame: Frame) -> None:
    between, solid = scan.random.uniform, Stuff(OTHER, stops=0.95)
    match scan.random.choice(7, p=[0.22, 0.04, 0.14, 0.06, 0.17, 0.29, 0.08]):
        case 0:  # parked cars
            for i in range(scan.random.integers(1, 5)):
                car, top = frame.moved(between(-0.4, 0.4), 2.6 * i), between(1.35, 1.8)
                scan.box(car, (between(1.9, 2.4), 0.88, 0.25, 0.95), solid)
                screens = [(0.7, 0, 1, top + 0.4), (-1, 0, 1, top + 1)]
                scan.box(car, (1.6, 0.75, 0.9, top), solid, screens)
        case 1:  # a van or a lorry
            scan.box(frame, (between(2.4, 5), between(0.95, 1.25), 0.4, between(2, 3.2)), solid)
        case 2:  # a fence or a garden wall
            size = (between(3, 12), between(0.04, 0.18), -1, between(0.9, 2.1))
            scan.box(frame, size, Stuff(OTHER, stops=between(0.3, 1)))
        case 3:  # a lamp
            top = between(4, 10)
            scan.box(frame, (0.12, 0.12, 0, top), Stuff(OTHER, 1.5, 0.3))
            scan.box(frame.moved(0.7, 0), (0.8, 0.15, top - 0.2, top), Stuff(OTHER, stops=0.3))
        case 4:  # a hedge
            size = (between(2, 10), between(0.4, 1.1), -1, between(0.9, 3.5))
            scan.box(frame, size, Stuff(PLANT, between(0.03, 0.3), between(0.4, 1), roughness=0.05))
        case 5:  # bushes
            for _ in range(scan.random.integers(1, 6)):
                leaves = Stuff(PLANT, between(0.02, 0.25), between(0.4, 1), roughness=0.04)
                scan.blob(
                    frame.moved(*between(-3, 3, 2)), between(0.5, 2.8), between(0.5, 2.8), leaves
                )
        case _:  # tall grass, a crop or scrub
            top = between(0.4, 2.5)
            scan.box(frame, (*between(3, 9, 2), -2, top), Stuff(PLANT, top / 3, 0.9, roughness=0.1))


def add_wires(scan: Scanner, frame: Frame) -> None:
    height, gap = scan.random.uniform(7, 30), scan.random.uniform(0.6, 4)
    for i in range(scan.random.integers(1, 5)):
        level = height + i % 2 * scan.random.uniform(0, 2)
        size = (scan.side / 2, 0.12, level, level + 0.05)
        scan.box(frame.moved(0, gap * i), size, Stuff(OTHER, stops=0.05, seen=0.8))


def make_scene(seed: int) -> Survey:
    """Every fourth is a forest. The densities run from 0.3 to 50 pulses a square metre."""
    random = np.random.default_rng(seed)
    between = random.uniform
    density = 0.3 * (50 / 0.3) ** (seed * 0.618034 % 1)
    side = float(np.clip(np.sqrt(25000 / density), 40, 150))
    is_forest = seed % 4 == 3
    scan = Scanner(random, side, density, is_forest)
    lots = max(1, round(side / (9 if is_forest else random.choice([16, 20, 28, 50]))))
    lot, street = side / lots, between(0, np.pi)
    conifers, depth, tallest = random.random() ** 2, np.exp(between(-3, 0.7)), between(8, 32)
    trees = random.choice([0.5, 3, 6])
    for column, row in np.ndindex(lots, lots):
        x, y = (column + 0.5) * lot, (row + 0.5) * lot
        is_built = not is_forest and random.random() < 0.7
        if is_built:
            add_building(scan, scan.place(x, y, street + random.normal(0, 0.1)), lot * 0.45)
        for i in range(random.poisson(trees if is_forest else lot / 3)):
            angle, out = between(0, 2 * np.pi), lot * between(0.47 if is_built else 0, 0.65)
            frame = scan.place(x + out * np.cos(angle), y + out * np.sin(angle), angle + np.pi / 2)
            if is_forest or i % 3 == 0:
                height = tallest * between(0.15, 1.1) if is_forest else between(3, tallest)
                add_tree(scan, frame, height, conifers, depth)
            else:
                add_clutter(scan, frame)
    if random.random() < 0.4:
        add_wires(scan, scan.place(side / 2, side / 2, between(0, np.pi)))
    return scan.survey()
