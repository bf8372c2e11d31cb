"""Labelled surveys, altered copies of them, and running Harrow over both."""

import json
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import laspy
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

OTHER, GROUND, BUILDING = 1, 2, 6
VEGETATION = (3, 4, 5)
# Stand-ins for the codes of surveys that do not tell everything apart.
NOT_BUILDING, UNKNOWN = 254, 255


@dataclass(frozen=True)
class Survey:
    xyz: Array  # metres
    truth: Array
    number: Array
    returns: Array

    def rows(self, which: Array) -> "Survey":
        return Survey(self.xyz[which], self.truth[which], self.number[which], self.returns[which])

    def thinned(self, share: float, seed: int = 0) -> "Survey":
        return self.rows(np.random.default_rng(seed).random(len(self.truth)) < share)

    def without_returns(self) -> "Survey":
        ones = np.ones_like(self.number)
        return replace(self, number=ones, returns=ones)


@dataclass(frozen=True)
class Site:
    files: str
    class_1: int = OTHER  # what the survey's class 1 really says
    metres_per_unit: float = 1


SITES = {
    "ign_block": Site("ign_block/*.laz"),
    "ign_sparse": Site("ign_sites/0292_*.laz"),
    "ahn": Site("ahn/*.laz", NOT_BUILDING),
    "ign_village": Site("ign_sites/870000_*.laz", UNKNOWN),
    "ign_strips": Site("zoo/laspy_append-bug.laz"),
    "us_house": Site("zoo/laspy_file_with_both_*.las", metres_per_unit=1200 / 3937),
    "us_hall": Site("zoo/pdal_sample_c.las"),
    "megaplot": Site("forest/Megaplot.laz", NOT_BUILDING),
    "topography": Site("forest/Topography.laz", NOT_BUILDING),
    "reunion": Site("ign_sites/reunion_steep.laz", NOT_BUILDING),
}


def read_survey(files: Sequence[Path], site: Site) -> Survey:
    parts = [laspy.read(file) for file in files]

    def joined(field: str) -> Array:
        return np.concatenate([np.asarray(getattr(part, field)) for part in parts])

    codes = joined("classification").astype(np.uint8)
    truth = np.where(np.isin(codes, [GROUND, *VEGETATION, BUILDING]), codes, np.uint8(UNKNOWN))
    truth[codes == 1] = site.class_1
    truth[np.isin(codes, [9, 14, 17])] = NOT_BUILDING  # water, wires and bridges
    xyz = joined("xyz") * site.metres_per_unit
    return Survey(xyz, truth, joined("return_number"), joined("number_of_returns"))


def load(data: Path, name: str) -> Survey:
    """The site as one survey."""
    files = sorted(data.glob(SITES[name].files))
    if not files:
        raise SystemExit(f"nothing matches {data / SITES[name].files}")
    return read_survey(files, SITES[name])


def write_las(survey: Survey, path: Path) -> None:
    header = laspy.LasHeader(version="1.4", point_format=6)
    header.scales, header.offsets = [0.001] * 3, np.floor(survey.xyz.min(axis=0))
    las = laspy.LasData(header)
    las.x, las.y, las.z = survey.xyz.T
    las.return_number, las.number_of_returns = survey.number, survey.returns
    las.write(path)


def run_steps(
    harrow: Path, surveys: Sequence[Survey], steps: Sequence[object], fields: Sequence[str]
) -> list[Mapping[str, Array]]:
    """Runs the steps on each survey by itself. The files that Harrow sees have no classes."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for i, survey in enumerate(surveys):
            write_las(survey, folder / f"{i}.las")
        pipeline = {"lidar": "*.las", "halo": False, "steps": steps, "keep": fields}
        (folder / "job.yaml").write_text(
            json.dumps({"output": "out", "pipelines": {"p": pipeline}})
        )
        command = [harrow, "run", folder / "job.yaml", "--device", "cpu", "--threads", "1"]
        done = subprocess.run([str(word) for word in command], capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        results: list[Mapping[str, Array]] = []
        for i in range(len(surveys)):
            with h5py.File(folder / f"out/p/{i}.las.h5") as file:
                results.append({field: file["points"][field][:] for field in fields})
        return results


def merged(classes: Array) -> Array:
    """With one code for all vegetation."""
    return np.where(np.isin(classes, VEGETATION), VEGETATION[0], classes)


def iou(truth: Array, classes: Array, code: int) -> float:
    """In percent, over the points whose truth can say; NaN if the site has none of the class."""
    can_say = truth != UNKNOWN if code == BUILDING else truth < NOT_BUILDING
    true, found = merged(truth[can_say]) == code, merged(classes[can_say]) == code
    return float(100 * (true & found).sum() / (true | found).sum()) if true.any() else np.nan


def describe(name: str, truth: Array, classes: Array) -> str:
    """A line under HEADING."""
    figures = [iou(truth, classes, code) for code in (GROUND, VEGETATION[0], BUILDING, OTHER)]
    if (truth == NOT_BUILDING).mean() > 0.1 or (truth == UNKNOWN).mean() > 0.1:
        figures[0] = np.nan
    others = (truth != BUILDING) & (truth != UNKNOWN)
    cells = ["-" if np.isnan(figure) else f"{figure:.1f}" for figure in figures]
    cells.append(f"{100 * (classes[others] == BUILDING).mean():.2f}%")
    return f"{name:32}" + "".join(f"{cell:>12}" for cell in cells)


HEADING = f"{'IoU':32}" + "".join(
    f"{word:>12}" for word in ("ground", "vegetation", "building", "other", "false bld.")
)


def trials(name: str, survey: Survey) -> dict[str, Survey]:
    """The site as it is, and as poorer instruments would have seen it."""
    copies = {name: survey}
    if (survey.returns > 1).any():
        copies[f"{name}, no returns"] = survey.without_returns()
    if name in ("ign_block", "ahn", "us_house", "town"):
        copies[f"{name}, a tenth"] = survey.thinned(0.1)
    return copies
