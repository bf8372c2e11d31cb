"""Times harrow_nearest beside SciPy's cKDTree on one thread, each with building its index.

The cloud's even points are searched for its odd ones, in the file's order and shuffled.
"""

import argparse
import ctypes
import math
import time
from pathlib import Path

import laspy
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import cKDTree

from common import ROOT, add_common_arguments, describe_machine

Points = NDArray[np.float64]


def by_harrow(library: Path, points: Points, queries: Points, k: int) -> tuple[float, Points]:
    harrow = ctypes.CDLL(str(library))
    harrow.harrow_error.restype = ctypes.c_char_p
    context = ctypes.c_void_p()
    harrow.harrow_open_cpu(1, ctypes.byref(context))
    start = time.process_time()
    rows = np.empty((len(queries), k), np.int32)
    distances = np.empty((len(queries), k), np.float32)
    status = harrow.harrow_nearest(
        context,
        points.ctypes,
        ctypes.c_size_t(len(points)),
        queries.ctypes,
        ctypes.c_size_t(len(queries)),
        k,
        ctypes.c_double(math.inf),
        rows.ctypes,
        distances.ctypes,
    )
    seconds = time.process_time() - start
    harrow.harrow_close(context)
    if status != 0:
        raise SystemExit(harrow.harrow_error().decode())
    return seconds, distances.astype(np.float64)


def by_scipy(points: Points, queries: Points, k: int) -> tuple[float, Points]:
    start = time.process_time()
    distances, _ = cKDTree(points, balanced_tree=False).query(queries, k)
    return time.process_time() - start, distances.reshape(-1, k)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    parser.add_argument("--library", type=Path, default=ROOT / "build/libharrow.so")
    arguments = parser.parse_args()
    cloud = np.concatenate([laspy.read(path).xyz for path in sorted(arguments.tiles.glob("*.laz"))])
    points, ordered = cloud[::2].copy(), cloud[1::2].copy()
    shuffled = np.random.default_rng(1).permutation(ordered)
    print(f"{len(points)} points and {len(ordered)} queries on {describe_machine()}")
    for order, queries in ("in order", ordered), ("shuffled", shuffled):
        for k in 1, 20:
            ours, found = by_harrow(arguments.library, points, queries, k)
            theirs, expected = by_scipy(points, queries, k)
            print(
                f"{order}, k = {k}: Harrow {ours:.3f} s, SciPy {theirs:.3f} s, "
                f"ratio {theirs / ours:.2f}; distances within {abs(found - expected).max():.1e} m"
            )


if __name__ == "__main__":
    main()
