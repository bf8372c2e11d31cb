"""Times kernels' work as Python libraries do it, for scripts/gpu-check: `features` in PyTorch or
CuPy, and `preprocess` in torchvision.

The neighbours come from chunks of all distances, in float32, with the points already on the GPU.
That is quadratic, so compare the rate only with Harrow's at the same number of points.
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import numpy.typing as npt

K = 20
QUERIES_AT_ONCE = 2048
REPEATS = 3
SIDE = 640

Points = npt.NDArray[np.float32]

# Computes, waits, and returns a number of the result: for features, the eigenvalues' mean sum.
Work = Callable[[], float]


def make_survey(count: int) -> Points:
    """Ground and trees as in kernels/bench/features.c, centred to suit float32."""
    random = np.random.default_rng(1)
    row, column = np.divmod(np.arange(count), math.ceil(math.sqrt(count)))
    x = 0.2 * (column + random.uniform(-1, 1, count))
    y = 0.2 * (row + random.uniform(-1, 1, count))
    z = 3 * np.sin(x / 40) + 2 * np.sin(y / 25) + random.uniform(0, 0.04, count)
    in_tree = (np.sin(x / 5) * np.sin(y / 6) > 0.2) & (random.random(count) < 0.4)
    points = np.stack([x, y, z + in_tree * random.uniform(4, 10, count)], axis=1).round(2)
    return np.asarray(points - points.mean(axis=0), dtype=np.float32)


def solve_all(library: Any, points: Any, nearest_to: Callable[[Any], Any]) -> float:
    total = 0
    for first in range(0, len(points), QUERIES_AT_ONCE):
        near = points[nearest_to(points[first : first + QUERIES_AT_ONCE])]
        near = near - near.mean(1)[:, None]
        values, _ = library.linalg.eigh(near.swapaxes(1, 2) @ near / K)
        total += values.sum()
    return float(total) / len(points)


def with_torch(survey: Points, on_cpu: bool) -> Work:
    import torch

    points = torch.from_numpy(survey).to("cpu" if on_cpu else "cuda")

    def nearest_to(queries: Any) -> Any:
        return torch.cdist(queries, points).topk(K, largest=False, sorted=False).indices

    return lambda: solve_all(torch, points, nearest_to)


def with_cupy(survey: Points, on_cpu: bool) -> Work:
    library: Any = np
    if not on_cpu:
        import cupy

        library = cupy
    points = library.asarray(survey)
    squares = (points * points).sum(1)

    def nearest_to(queries: Any) -> Any:
        return library.argpartition(squares - 2 * queries @ points.T, K - 1, axis=1)[:, :K]

    return lambda: solve_all(library, points, nearest_to)


def with_torchvision(frames: int, on_cpu: bool) -> Work:
    """As kernels/bench/preprocess.c: one batch of 720p frames to 640 x 640, normalised."""
    import torch
    from torchvision.transforms.v2 import functional

    device = "cpu" if on_cpu else "cuda"
    batch = torch.randint(256, (frames, 720, 1280, 3), dtype=torch.uint8, device=device)

    def work() -> float:
        resized = functional.resize(batch.permute(0, 3, 1, 2), [SIDE, SIDE], antialias=True)
        scaled = functional.to_dtype(resized, torch.float32, scale=True)
        tensor = functional.normalize(scaled, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225], True)
        return float(tensor[-1, -1, -1, -1])

    return work


def least_seconds(work: Work) -> float:
    best = math.inf
    give_up = time.perf_counter() + 5
    for _ in range(REPEATS):
        start = time.perf_counter()
        work()
        best = min(best, time.perf_counter() - start)
        if time.perf_counter() > give_up:
            break
    return best


def main() -> None:
    peers = {"torch": with_torch, "cupy": with_cupy}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=[*peers, "torchvision"])
    parser.add_argument("--points", type=int, default=100_000)
    parser.add_argument("--pixels", type=int, default=32 * SIDE**2, help="of torchvision's output")
    parser.add_argument("--cpu", action="store_true", help="try it without a GPU; NumPy plays CuPy")
    arguments = parser.parse_args()
    if arguments.points < K:
        parser.error(f"--points is at least {K}")

    if arguments.peer == "torchvision":
        frames = max(arguments.pixels // SIDE**2, 1)
        work = with_torchvision(frames, arguments.cpu)
        work()
        pixels = frames * SIDE**2
        print(f"{pixels / least_seconds(work) / 1e6:.3f} M pixels/s at {pixels}")
        return
    work = peers[arguments.peer](make_survey(arguments.points), arguments.cpu)
    print(f"mean sum of eigenvalues: {work():.5f} m^2")
    rate = arguments.points / least_seconds(work) / 1e6
    print(f"{rate:.3f} M points/s at {arguments.points}, by brute force")


if __name__ == "__main__":
    main()
