"""Generated surveys that are seen straight from above and have one return a pulse, as from image
matching, a resampled surface or a simulation. Crowns may be closed and smooth, and roofs noisy, so
that only their form tells them apart.
"""

import numpy as np

from classifier.sites import BUILDING, GROUND, VEGETATION, Array, Survey


def roof_over(random: np.random.Generator, offsets: Array, room: float) -> Array:
    """Heights, which are NaN beside the building."""
    turn = random.choice([0, random.uniform(0, np.pi)])
    c, s = np.cos(turn), np.sin(turn)
    inside = room * random.uniform(0.45, 0.95, 2) - abs(offsets @ np.array([[c, s], [-s, c]]))
    pitch = random.choice([0, min(random.uniform(0.15, 1), 9 / room)])
    rise = pitch * (inside.min(axis=1) if random.random() < 0.2 else inside[:, 0])
    return np.where(inside.min(axis=1) > 0, 2.8 * 9 ** random.random() ** 1.5 + rise, np.nan)


def crown_over(random: np.random.Generator, offsets: Array, height: float, depth: float) -> Array:
    """`depth` is the share of the crown that pulses enter."""
    radius = np.clip(height * random.uniform(0.2, 0.45), 1, 6.5)
    out = np.hypot(*offsets.T) / radius
    out[out > 1] = np.nan
    half = min(height * random.uniform(0.25, 0.45), radius * random.uniform(0.7, 2))
    dome, foot = half * np.sqrt(1 - out * out), height * random.uniform(0.15, 0.5)
    top, bottom = [
        (height - half + dome, height - half - dome),
        (height - (height - foot) * out, foot),
        (height - (height - foot) * out * out, foot),
    ][random.choice(3, p=[0.5, 0.35, 0.15])]
    return np.asarray(top - depth * random.random(len(out)) * (top - bottom))


def make_sketch(seed: int) -> Survey:
    random = np.random.default_rng(seed)
    density = 0.3 * 100 ** (seed * 0.618034 % 1)
    side = float(np.clip(np.sqrt(20000 / density), 45, 160))
    across = int(side * np.sqrt(density))
    xy = np.stack(np.divmod(np.arange(across**2), across), axis=1) * side / across
    if random.random() < 0.7:
        xy = random.uniform(0, side, xy.shape)
    heights, truth = np.zeros(len(xy)), np.full(len(xy), GROUND, np.uint8)
    lots = max(2, round(side / random.choice([16, 25, 70])))
    lot, slope = side / lots, random.normal(0, 0.03, 2)
    for corner in np.ndindex(lots, lots):
        centre = (np.array(corner) + 0.5) * lot
        near = np.flatnonzero((abs(xy - centre) < lot / 2 + 7).all(axis=1))
        if random.random() < 0.4:
            roof = roof_over(random, xy[near] - centre, lot * 0.42)
            heights[near[roof > 0]], truth[near[roof > 0]] = roof[roof > 0], BUILDING
            continue
        depth, cover = float(random.choice([0, 0, 0.15, 1])), min(1, random.uniform(0.6, 1.6))
        for _ in range(1 + random.poisson(lot * lot / 200)):
            trunk = centre + random.uniform(-0.4, 0.4, 2) * lot
            crown = crown_over(random, xy[near] - trunk, random.uniform(4, 22), depth)
            hit = (crown > heights[near]) & (random.random(len(near)) < cover)
            heights[near[hit]], truth[near[hit]] = crown[hit], VEGETATION[-1]
    z = xy @ slope + heights + random.normal(0, random.choice([0, 0.02, 0.05, 0.12]), len(xy))
    ones = np.ones(len(xy), np.uint8)
    return Survey(np.column_stack([xy, z]), truth, ones, ones)
