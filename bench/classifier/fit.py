"""Fits the networks of `classify`, and writes kernels/classify/weights.c.

    cmake --build build --target harrow classifier
    cd bench && python -m classifier.fit [--leave-out SITE]

The inputs come from the built kernel itself, which needs building again afterwards. With
--leave-out it fits without that site, prints the site's figures and writes nothing. It learns from
IGN's LiDAR HD (Licence Ouverte 2.0), the Dutch AHN (CC0), scenes.py and sketches.py. It takes two
minutes.
"""

import argparse
import ctypes
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from classifier import sites
from classifier.scenes import make_scene
from classifier.sites import Array, Survey
from classifier.sketches import make_sketch
from common import ROOT

# As in kernels/classify/network.h.
CLUES, INPUTS, HIDDEN, ROUNDS, KINDS = 44, 66, 32, 3, 3

# Points drawn from each copy of a site, and three times as many from the site as it is.
SAMPLES = {"ign_block": 30000, "ign_sparse": 25000, "ahn": 9000, "scenes": 2500, "sketches": 1500}
SCENES, SKETCHES = 144, 72
STEPS, BATCH, RATE, DECAY = 20000, 512, 0.01, 0.06


class Arguments(ctypes.Structure):
    """hr_classify_args."""

    _fields_ = (
        ("arrays", ctypes.c_void_p * 7),
        ("rows", ctypes.c_size_t),
        ("wanted_rows", ctypes.c_size_t),
        ("preserved", ctypes.c_uint64 * 4),
        ("heights", ctypes.c_float * 2),
        ("outputs", ctypes.c_void_p * 2),
    )


@dataclass(frozen=True)
class Example:
    """A survey with its ground. The first `wanted` rows are those to learn from or to classify."""

    survey: Survey
    ground: Array
    height: Array
    wanted: int


class Kernel:
    def __init__(self, build: Path) -> None:
        self.library = ctypes.CDLL(str(build.resolve() / "kernels/libclassifier.so"))

    def run(self, example: Example, networks: Sequence[Array]) -> tuple[Array, Array]:
        """The classes of the wanted rows, and the last network's inputs for them."""
        survey = example.survey
        arrays: list[Array | None] = [
            np.ascontiguousarray(survey.xyz, np.float64),
            np.ascontiguousarray(example.ground, np.uint8),
            np.ascontiguousarray(example.height, np.float32),
            None,
            np.ascontiguousarray(survey.number, np.uint8),
            np.ascontiguousarray(survey.returns, np.uint8),
        ]
        classes = np.zeros(example.wanted, np.uint8)
        inputs = np.zeros((example.wanted, INPUTS), np.uint8)
        arguments = Arguments(rows=len(survey.xyz), wanted_rows=example.wanted, heights=(0.5, 1.5))
        for i, array in enumerate(arrays):
            arguments.arrays[i] = None if array is None else array.ctypes.data
        arguments.outputs[0] = classes.ctypes.data
        # An hr_network is padded to 16 bytes.
        weights = np.concatenate([np.pad(n, (0, -len(n) % 4)) for n in networks], dtype=np.float32)
        execution, error = (ctypes.c_void_p * 3)(), ctypes.create_string_buffer(1024)
        execution[2] = self.library.hr_best_isa()
        if self.library.hr_classify_with(
            execution, ctypes.byref(arguments), weights.ctypes, len(networks), inputs.ctypes, error
        ):
            raise SystemExit(error.value.decode())
        return classes, inputs


def allowed_kinds(truth: Array) -> Array:
    """For each point, which of building, plant and other its label allows."""
    vague = truth == sites.NOT_BUILDING
    plant, other = np.isin(truth, sites.VEGETATION), np.isin(truth, [sites.OTHER, sites.GROUND])
    return np.column_stack([truth == sites.BUILDING, plant | vague, other | vague])


def altered(survey: Survey, seed: int, share: float, noise: float) -> Survey:
    """Thinned, turned, a little larger or smaller, and noisier."""
    random = np.random.default_rng(seed)
    survey = survey.thinned(share, seed)
    turn = random.uniform(0, 2 * np.pi)
    c, s = np.cos(turn), np.sin(turn)
    xyz = (survey.xyz - survey.xyz.min(axis=0)) @ np.array([[c, s, 0], [-s, c, 0], [0, 0, 1]])
    xyz *= random.uniform(0.9, 1.15) * np.array([1, 1, random.uniform(0.9, 1.25)])
    return replace(survey, xyz=xyz + random.normal(0, noise, xyz.shape))


def in_lines(survey: Survey, gap: float) -> Survey:
    """As from scan lines `gap` metres apart, each of which cuts a flat slice out of a tree."""
    normal = np.array([0.92, 0.36, 0.15])
    across = (survey.xyz - survey.xyz.min(axis=0)) @ normal % gap
    return replace(survey, xyz=survey.xyz - 0.85 * across[:, None] * normal).rows(across < 0.25)


def copies_of(data: Path, name: str) -> list[Survey]:
    if name == "scenes":
        scenes = [make_scene(seed) for seed in range(SCENES)]
        return [s.without_returns() if i % 3 == 1 else s for i, s in enumerate(scenes)]
    if name == "sketches":
        return [make_sketch(seed) for seed in range(SKETCHES)]
    survey = sites.load(data, name)
    plain = [survey, survey.without_returns()]
    if name == "ign_sparse":
        return plain
    first_returns = survey.rows(survey.number <= 1).without_returns()
    return [
        *plain,
        altered(survey, 1, 0.5, 0.02),
        altered(survey, 2, 0.2, 0),
        altered(first_returns, 3, 0.3, 0.04),
        altered(survey, 4, 0.07, 0.03),
        in_lines(survey, 0.8),
        in_lines(survey.without_returns(), 1.1),
        altered(survey.without_returns(), 5, 0.05, 0),
    ]


def with_ground(harrow: Path, surveys: Sequence[Survey]) -> list[Example]:
    found = sites.run_steps(harrow, surveys, ["ground"], ["ground", "height"])
    return [
        Example(survey, fields["ground"], fields["height"], len(survey.truth))
        for survey, fields in zip(surveys, found, strict=True)
    ]


def sampled(example: Example, count: int) -> Example:
    usable = (example.ground == 0) & allowed_kinds(example.survey.truth).any(axis=1)
    chosen = np.random.default_rng(0).permutation(np.flatnonzero(usable))[:count]
    order = np.concatenate([chosen, np.setdiff1d(np.arange(len(usable)), chosen, True)])
    survey = example.survey.rows(order)
    return Example(survey, example.ground[order], example.height[order], len(chosen))


def examples_of(harrow: Path, data: Path, name: str) -> list[Example]:
    copies = with_ground(harrow, copies_of(data, name))
    return [sampled(copy, SAMPLES[name] * (1 if i else 3)) for i, copy in enumerate(copies)]


def fit_network(inputs: Array, allowed: Array) -> Array:
    """Adam on the chance of the allowed kinds. Gives the floats of an hr_network."""
    random = np.random.default_rng(0)
    mean = inputs.mean(axis=0, dtype=np.float64).astype(np.float32)
    scale = np.float32(1 / 64)
    shapes = [(INPUTS, HIDDEN), (HIDDEN,), (HIDDEN, KINDS), (KINDS,)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])
    weights: Array = random.normal(0, 0.15, ends[-1]).astype(np.float32)
    first, first_bias, second, second_bias = (
        part.reshape(shape)
        for part, shape in zip(np.split(weights, ends[:-1]), shapes, strict=True)
    )
    first[mean == 0] = 0
    momentum, energy = np.zeros_like(weights), np.zeros_like(weights)
    for step in range(STEPS):
        rows = random.integers(len(inputs), size=BATCH)
        x = (inputs[rows] - mean) * scale
        units = np.maximum(x @ first + first_bias, 0)
        scores = np.ascontiguousarray((units @ second + second_bias).T)
        odds = np.exp(scores - scores.max(axis=0)) + np.float32(1e-12)
        right = odds * allowed[rows].T
        slope = (odds / odds.sum(axis=0) - right / right.sum(axis=0)).T
        back = slope @ second.T * (units > 0)
        parts = [x.T @ back, back.sum(axis=0), units.T @ slope, slope.sum(axis=0)]
        gradient = np.concatenate([part.ravel() for part in parts]) / BATCH
        momentum += 0.1 * (gradient - momentum)
        energy += 0.01 * (gradient * gradient - energy)
        rate = RATE * min(step / 100, 1 - step / STEPS)
        weights -= rate * (momentum / (np.sqrt(energy) + 1e-8) + DECAY * weights)
    first *= scale
    first_bias -= mean @ first
    return weights


def fit(kernel: Kernel, examples: Sequence[Example]) -> list[Array]:
    """Each round learns from the votes of those before it."""
    allowed = np.concatenate([allowed_kinds(e.survey.truth[: e.wanted]) for e in examples])
    blank = np.zeros((INPUTS + 1) * HIDDEN + (HIDDEN + 1) * KINDS, np.float32)
    networks: list[Array] = []
    for _ in range(ROUNDS):
        inputs = np.concatenate([kernel.run(e, [*networks, blank])[1] for e in examples])
        networks.append(fit_network(inputs, allowed))
    return networks


def as_c(networks: Sequence[Array]) -> str:
    def row(values: Array) -> str:
        return "{" + ", ".join(f"{value:.4e}F" if value else "0" for value in values) + "}"

    def table(values: Array, width: int) -> str:
        return "{" + ", ".join(row(part) for part in values.reshape(-1, width)) + "}"

    bodies = []
    for network in networks:
        a, b, c, d = np.split(network, np.cumsum([INPUTS * HIDDEN, HIDDEN, HIDDEN * KINDS]))
        bodies.append(f"{{{table(a, HIDDEN)}, {row(b)}, {table(c, KINDS)}, {row(d)}}},")
    return (
        "/* Written by bench/classifier/fit.py, from generated scenes and the labels of IGN's\n"
        " * LiDAR HD (Licence Ouverte 2.0) and the Dutch AHN (CC0). */\n"
        '#include "kernels/classify/network.h"\n\n'
        f"const hr_network hr_fitted_networks[HR_ROUNDS] = {{{''.join(bodies)}}};\n"
    )


def write_weights(networks: Sequence[Array]) -> None:
    path = ROOT / "kernels/classify/weights.c"
    path.write_text(as_c(networks))
    subprocess.run(["clang-format-14", "-i", path], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=ROOT / "build")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data/lidar")
    parser.add_argument("--leave-out", choices=[name for name in SAMPLES if name in sites.SITES])
    arguments = parser.parse_args()
    harrow, kernel = arguments.build / "harrow", Kernel(arguments.build)
    examples = [
        example
        for name in SAMPLES
        if name != arguments.leave_out
        for example in examples_of(harrow, arguments.data, name)
    ]
    networks = fit(kernel, examples)
    if not arguments.leave_out:
        write_weights(networks)
        return
    trials = sites.trials(arguments.leave_out, sites.load(arguments.data, arguments.leave_out))
    print(sites.HEADING)
    for name, example in zip(trials, with_ground(harrow, list(trials.values())), strict=True):
        print(sites.describe(name, example.survey.truth, kernel.run(example, networks)[0]))


if __name__ == "__main__":
    main()
