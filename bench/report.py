"""What report.html costs a run, and how large it is for 100,000 inputs that all failed.

A run's own report is timed as `harrow report` with the run's allowance, less `harrow status`,
which starts the program and reads the ledger just as that does.
"""

import argparse
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from common import add_common_arguments, describe_machine, make_cloud, measure

SHARE_OF_RUN = 0.02


def show_cost(name: str, options: argparse.Namespace, job: Sequence[object], output: Path) -> None:
    def least_cpu(*command: object) -> float:
        runs = range(5 * options.repeats)
        return min(measure([options.harrow, *command]).cpu_seconds for _ in runs)

    run = measure(
        [options.harrow, "run", *job, "--output", output, "--device", "cpu", "--threads", 1]
    )
    size = (output / "report.html").stat().st_size
    start = least_cpu("status", output)
    allowance = f"{SHARE_OF_RUN * run.cpu_seconds:.4f}"
    own = least_cpu("report", output, "--time", allowance) - start
    full = measure([options.harrow, "report", output]).cpu_seconds
    print(
        f"{name}: {1e3 * own:.0f} ms of a run of {run.cpu_seconds:.2f} s, or "
        f"{own / run.cpu_seconds:.1%}, for {size / 1e6:.2f} MB; `harrow report` takes "
        f"{full:.2f} s for {(output / 'report.html').stat().st_size / 1e6:.2f} MB"
    )


def write_keypoints(folder: Path) -> None:
    folder.mkdir()
    rows = "".join(f"{i % 97},{i % 89},{i % 83},{i % 79},{i % 73},{i % 71}\n" for i in range(10000))
    for number in range(100):
        header = "nose_x,nose_y,center_x,center_y,tail_base_x,tail_base_y\n"
        (folder / f"{number}.csv").write_text(header + rows)


def show_size_of_failures(harrow: Path, folder: Path, count: int) -> None:
    listing, output = folder / "missing.txt", folder / "failed"
    names = (f"survey/block-{i // 1000:03}/tile-{i:06}.laz\n" for i in range(count))
    listing.write_text("".join(names))
    job = ["run", "lidar-features", "--input", f"@{listing}", "--output", str(output)]
    subprocess.run([str(harrow), *job], stderr=subprocess.DEVNULL, check=False)
    page = (output / "report.html").read_bytes()
    if f"{count:,} failed".encode() not in page:
        raise SystemExit("the report does not count the failures")
    print(f"{count:,} inputs, all failed: {len(page) / 1e6:.2f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    options = parser.parse_args()
    print(f"CPU seconds on {describe_machine()}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for merged in (True, False):
            cloud = make_cloud(options.tiles, folder, merged=merged)
            what = f"{cloud.points:,} points in {'one file' if merged else '54 tiles'}"
            show_cost(
                what, options, ["lidar-features", "--input", cloud.path], folder / f"{merged}"
            )
        write_keypoints(folder / "csv")
        job = ["keypoint-metrics", "--input", folder / "csv"]
        show_cost("100 keypoint files", options, job, folder / "keypoints")
        show_size_of_failures(options.harrow, folder, 100_000)


if __name__ == "__main__":
    main()
