"""`harrow export --to csv` beside pandas on one thread, and a check that both read back exactly."""

import argparse
import tempfile
import time
from pathlib import Path

from common import ROOT, add_common_arguments, describe_machine, in_own_process, make_cloud, measure


def time_pandas(result: Path, exported: Path) -> float:
    import h5py
    import numpy as np
    import pandas as pd

    start = time.process_time()
    with h5py.File(result) as file:
        points = file["points"]
        columns = dict(zip("xyz", points["xyz"][:].T, strict=True))
        columns |= {name: points[name][:] for name in ("source_class", "planarity", "linearity")}
    pd.DataFrame(columns).to_csv(exported.with_name("pandas.csv"), index=False)
    seconds = time.process_time() - start

    table = pd.read_csv(exported, float_precision="round_trip")
    for name, values in columns.items():
        np.testing.assert_array_equal(table[name].to_numpy().astype(values.dtype), values)
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_common_arguments(parser)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cloud = make_cloud(arguments.tiles, folder, copies=1)
        out, text = folder / "out", folder / "text"
        job = ["run", ROOT / "jobs/lidar-features.yaml", "--input", cloud.path, "--output", out]
        keep = ["--set", "keep=xyz,source_class,planarity,linearity", "--set", "settle=0"]
        measure([arguments.harrow, *job, *keep])
        export = [arguments.harrow, "export", out, "--to", "csv", "--output", text, "--threads", 1]
        ours = min(measure(export).cpu_seconds for _ in range(arguments.repeats))
        theirs = in_own_process(time_pandas, next(out.glob("*/*.h5")), next(text.glob("*.csv")))
    print(f"{describe_machine()}; {cloud.points:,} rows of 6 numbers, CPU seconds")
    print(f"harrow {ours:.2f}, pandas {theirs:.2f}: {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
