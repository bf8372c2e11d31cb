"""Times `mesh` beside Open3D's Poisson at the same cell size, and has Open3D judge the meshes.

Needs h5py and open3d. The exit status is 1 if a target is missed. Our time is the CPU time of a run
with the step, less that of a run without; it includes normals, walls, simplifying, measuring the
distance and writing. Open3D's is that of its reconstruction alone, from the scanned points alone.
"""

import argparse
import os
import shutil
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
from numpy.typing import NDArray

from common import Usage, add_common_arguments, describe_machine, in_own_process, measure

LEAST_SPEEDUP, MOST_RMS, BUDGET_MIB = 2, 0.15, 256


@dataclass(frozen=True)
class Building:
    vertices: NDArray[np.float64]
    faces: NDArray[np.int32]
    points: NDArray[np.float64]
    cell: float
    rms: float


def read_buildings(output: Path) -> list[Building]:
    results = [h5py.File(path) for path in sorted(output.glob("tiles/*.h5"))]
    ids = np.concatenate([result["points/building"][:] for result in results])
    xyz = np.concatenate([result["points/xyz"][:] for result in results])
    buildings = []
    for result in results:
        table = result["buildings"]
        vertices = np.split(result["vertices/xyz"][:], np.cumsum(table["vertex_count"]))
        faces = np.split(result["faces/vertices"][:], np.cumsum(table["face_count"]))
        for i, own in enumerate(table["id"]):
            cell, rms = table["mesh_cell"][i], table["mesh_rms"][i]
            points = xyz[ids == own]
            buildings.append(Building(vertices[i], faces[i].astype(np.int32), points, cell, rms))
        result.close()
    return buildings


def time_open3d(output: Path) -> float:
    """Its cube is widened until the depth gives exactly our cell."""
    os.environ["OMP_NUM_THREADS"] = "1"
    import open3d

    seconds = 0.0
    for building in read_buildings(output):
        points = building.points - building.points.min(axis=0)
        cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
        cloud.estimate_normals()
        cloud.orient_normals_to_align_with_direction()
        depth = int(np.ceil(np.log2(points.max() / building.cell)))
        start = time.process_time()
        open3d.geometry.TriangleMesh.create_from_point_cloud_poisson(
            cloud, depth=depth, scale=building.cell * 2**depth / points.max(), n_threads=1
        )
        seconds += time.process_time() - start
    return seconds


def judge(output: Path) -> bool:
    os.environ["OMP_NUM_THREADS"] = "1"
    import open3d

    print(f"{'points':>8}{'faces':>8}{'cell':>6}{'mesh_rms':>10}{'highest':>9}{'all':>7}  closed")
    all_met = True
    for building in sorted(read_buildings(output), key=lambda each: -len(each.points)):
        closed = open3d.geometry.TriangleMesh(
            open3d.utility.Vector3dVector(building.vertices),
            open3d.utility.Vector3iVector(building.faces),
        ).is_watertight()
        corner = building.vertices.min(axis=0)
        points = building.points[np.argsort(-building.points[:, 2])] - corner
        scene = open3d.t.geometry.RaycastingScene(1)
        scene.add_triangles((building.vertices - corner).astype("f4"), building.faces.astype("u4"))
        squares = scene.compute_distance(points.astype("f4"), 1).numpy() ** 2
        _, highest = np.unique(points[:, :2] // 0.5, axis=0, return_index=True)
        of_highest, of_all = np.sqrt(squares[highest].mean()), np.sqrt(squares.mean())
        print(f"{len(points):8}{len(building.faces):8}{building.cell:6.2f}", end="")
        print(f"{building.rms:10.3f}{of_highest:9.3f}{of_all:7.3f}  {closed}", flush=True)
        all_met &= closed and max(building.rms, of_highest) < MOST_RMS
    return bool(all_met)


def count_unmeshed(output: Path) -> int:
    return sum(len(building.faces) == 0 for building in read_buildings(output))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("--classify", action="store_true", help="ignore the tiles' own classes")
    arguments = parser.parse_args()
    before = "{denoise: {std_ratio: 5}}, ground, classify, " if arguments.classify else ""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder) / "out"

        def run(steps: str, *options: str) -> Usage:
            shutil.rmtree(output, ignore_errors=True)
            job = ["run", "lidar-buildings", "--input", arguments.tiles, "--output", output]
            job += ["--device", "cpu", "--threads", 1, "--set", f"steps=[{before}{steps}]"]
            return measure([arguments.harrow, *job, *options])

        def least_seconds(steps: str) -> float:
            return min(run(steps).cpu_seconds for _ in range(arguments.repeats))

        print(f"{describe_machine()}\n", flush=True)
        seconds = -least_seconds("buildings") + least_seconds("buildings, mesh")
        all_met = in_own_process(judge, output)
        peer_seconds = in_own_process(time_open3d, output)
        print(f"\nOpen3D {peer_seconds:.2f} s, mesh {seconds:.2f} s: ", end="")
        print(f"{peer_seconds / seconds:.1f} x, at least {LEAST_SPEEDUP}")
        deepest = run("buildings, {mesh: {depth: 9}}", "--memory", f"{BUDGET_MIB}M")
        peak, unmeshed = deepest.peak_bytes / 2**20, in_own_process(count_unmeshed, output)
        print(f"depth 9: the run peaks at {peak:.0f} MiB of {BUDGET_MIB}; {unmeshed} not meshed")
    all_met &= peer_seconds / seconds >= LEAST_SPEEDUP and peak <= BUDGET_MIB and unmeshed == 0
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
