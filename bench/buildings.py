"""Accuracy of the job lidar-buildings in generated towns, against their truth.json.

Classes come from `ground` and `classify`, not from the tiles. Only buildings that lie wholly within
the town are scored. A building is found if exactly one row has its centroid on it.
"""

import argparse
import json
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from common import add_program_arguments, measure

STEPS = "[{denoise: {std_ratio: 5}}, ground, classify, buildings, {mesh: {method: extrude}}]"
MEASURES = ("area %", "ground m", "eave m", "ridge m", "volume %", "slope °")


@dataclass
class Score:
    buildings: int = 0
    false_rows: int = 0
    plain_boxes: int = 0
    errors: list[list[float]] = field(default_factory=list)  # MEASURES, for each that was found


def run_town(harrow: Path, seed: int, density: float) -> tuple[list[Any], dict[str, Any]]:
    with tempfile.TemporaryDirectory() as name:
        town = Path(name)
        measure([harrow, "sample", town, "--seed", seed, "--density", density])
        job = ["lidar-buildings", "--input", town / "tiles", "--output", town / "out"]
        measure([harrow, "run", *job, "--set", f"steps={STEPS}"])
        with h5py.File(town / "out/index.h5") as index:
            rows = {key: values[:] for key, values in index["tiles/buildings"].items()}
        return json.loads((town / "truth.json").read_text())["buildings"], rows


def rows_on(truth: dict[str, Any], rows: dict[str, Any]) -> Any:
    corners = np.array(truth["corners"])
    sides = corners[[1, 3]] - corners[0]
    shares = (rows["centroid"][:, :2] - corners[0]) @ np.linalg.inv(sides)
    return np.flatnonzero(((shares > 0) & (shares < 1)).all(axis=1))


def errors_of(truth: dict[str, Any], row: dict[str, Any]) -> list[float]:
    eave, ridge = truth["eaves"] - truth["ground"], truth["ridge"] - truth["ground"]
    half_width = np.linalg.norm(np.subtract(truth["corners"][3], truth["corners"][0])) / 2
    return [
        100 * (row["footprint_area"] / truth["area"] - 1),
        row["ground_level"] - truth["ground"],
        row["eave_height"] - eave,
        row["ridge_height"] - ridge,
        100 * (row["volume"] / (truth["area"] * (eave + ridge) / 2) - 1),
        row["roof_slope"] - np.degrees(np.arctan((ridge - eave) / half_width)),
    ]


def add_town(score: Score, truths: list[Any], rows: dict[str, Any]) -> None:
    score.false_rows += len(rows["id"])
    for truth in truths:
        matches = rows_on(truth, rows)
        score.false_rows -= len(matches)
        score.buildings += truth["whole"]
        if truth["whole"] and len(matches) == 1:
            row = {key: values[matches[0]] for key, values in rows.items()}
            score.errors.append(errors_of(truth, row))
            score.plain_boxes += row["vertex_count"] == 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_program_arguments(parser, repeats=None)
    parser.add_argument("--towns", type=int, default=3, help="seeds at each density")
    parser.add_argument("--densities", type=float, nargs="+", default=[2, 6, 20])
    arguments = parser.parse_args()
    headings = ["pulses/m²", "found once", "false", *MEASURES, "8-vertex blocks"]
    print("Errors are the mean / the greatest.\n\n|", " | ".join(headings), "|")
    print("|---" * len(headings) + "|")
    for density in arguments.densities:
        score = Score()
        for seed in range(1, arguments.towns + 1):
            add_town(score, *run_town(arguments.harrow, seed, density))
        cells = [f"{density:g}", f"{len(score.errors)} of {score.buildings}", str(score.false_rows)]
        cells += [f"{e.mean():+.2f} / {np.abs(e).max():.2f}" for e in np.transpose(score.errors)]
        print("|", " | ".join([*cells, str(score.plain_boxes)]), "|", flush=True)


if __name__ == "__main__":
    main()
