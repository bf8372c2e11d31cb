"""Poisson meshes of real surveys, as trimesh sees them, and Open3D where it is installed."""

import subprocess
from dataclasses import dataclass

import h5py
import numpy as np
import pytest
import trimesh
from places import HARROW, LIDAR
from scipy.spatial import cKDTree

pytestmark = pytest.mark.skipif(not LIDAR.is_dir(), reason="needs the real data")


@dataclass
class Building:
    vertices: np.ndarray
    faces: np.ndarray
    points: np.ndarray
    row: dict


def read_buildings(output):
    rows, ids, xyz = [], [], []
    for path in sorted(output.glob("tiles/*.h5")):
        with h5py.File(path) as result:
            ids.append(result["points/building"][:])
            xyz.append(result["points/xyz"][:])
            table = {name: field[:] for name, field in result["buildings"].items()}
            vertices = np.split(result["vertices/xyz"][:], np.cumsum(table["vertex_count"]))
            faces = np.split(result["faces/vertices"][:], np.cumsum(table["face_count"]))
        for i in range(len(table["id"])):
            rows.append((vertices[i], faces[i], {name: table[name][i] for name in table}))
    ids, xyz = np.concatenate(ids), np.concatenate(xyz)
    return [Building(v, f, xyz[ids == row["id"]], row) for v, f, row in rows]


@pytest.fixture(
    scope="module",
    params=[("ign_block", ()), ("ahn", ()), ("ahn", ("--set", "steps=[buildings, mesh]"))],
    ids=["ign_block", "ahn", "ahn's own classes"],
)
def buildings(request, tmp_path_factory):
    site, options = request.param
    output = tmp_path_factory.mktemp("meshes")
    command = [HARROW, "run", "lidar-buildings", "--input", LIDAR / site, "--output", output]
    subprocess.run([*command, *options], check=True)
    found = read_buildings(output)
    assert len(found) >= 4
    return found


def test_each_is_one_closed_solid(buildings):
    for building in buildings:
        mesh = trimesh.Trimesh(building.vertices, building.faces)
        assert len(mesh.vertices) == len(building.vertices) > 0
        assert mesh.is_watertight
        assert mesh.is_winding_consistent
        assert mesh.body_count == 1
        assert mesh.nondegenerate_faces().all()
        mesh.apply_translation(-mesh.bounds[0])
        assert mesh.volume == pytest.approx(building.row["volume"], rel=0.2)


def distances(building, points):
    """To the nearest of the faces around each point, which is no less than to the mesh."""
    corner = building.vertices.min(axis=0)
    triangles, points = (building.vertices - corner)[building.faces], points - corner
    weights = np.vstack([np.eye(3) / 2 + 1 / 6, np.full(3, 1 / 3)])
    spots = cKDTree((weights @ triangles).reshape(-1, 3))
    near = spots.query(points, 24)[1] // len(weights)
    repeated = np.repeat(points, near.shape[1], axis=0)
    closest = trimesh.triangles.closest_point(triangles[near.ravel()], repeated)
    return np.linalg.norm(closest - repeated, axis=1).reshape(near.shape).min(axis=1)


def test_roof_points_lie_on_them(buildings):
    for building in buildings:
        points = building.points[np.argsort(-building.points[:, 2])]
        _, highest = np.unique(points[:, :2] // 0.5, axis=0, return_index=True)
        assert np.sqrt(np.mean(distances(building, points[highest]) ** 2)) < 0.15
        assert building.row["mesh_rms"] < 0.08


def test_open3d_finds_no_self_intersections(buildings):
    """Its test is quadratic, so bench/mesh.py gives it the large meshes."""
    open3d = pytest.importorskip("open3d")
    for building in buildings:
        mesh = open3d.geometry.TriangleMesh(
            open3d.utility.Vector3dVector(building.vertices),
            open3d.utility.Vector3iVector(building.faces.astype(np.int32)),
        )
        assert mesh.is_vertex_manifold()
        assert len(building.faces) > 10_000 or mesh.is_watertight()
