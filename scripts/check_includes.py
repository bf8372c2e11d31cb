"""Fails if a source file includes against the order in docs/architecture.md."""

import re
import sys
from pathlib import Path

KINDS = ("lidar", "image", "video", "signal", "common")
BELOW_KINDS = ("formats/", "kernels/", "base/", "harrow/version.h")
DESCRIPTORS = tuple(
    f"job/{name}.h"
    for name in (
        *("step", "tile_step", "object_step", "preparation", "option", "input", "exporter"),
        *("source", "still_source", "sequence_source"),
    )
)

# What each folder may include, beside itself.
ALLOWED = {
    "cli": (
        "api/",
        "report/",
        "run/",
        "job/",
        "harrow/",
        *(f"{kind}/" for kind in KINDS),
        *BELOW_KINDS,
    ),
    "api": ("report/", "run/", "job/", "harrow/", *(f"{kind}/" for kind in KINDS), *BELOW_KINDS),
    "run": ("job/", *BELOW_KINDS),
    "report": ("run/", "job/", *BELOW_KINDS),
    "job": BELOW_KINDS,
    **dict.fromkeys(KINDS, ("common/", *DESCRIPTORS, *BELOW_KINDS)),
    "formats": BELOW_KINDS,
    "kernels": ("base/",),
    "base": (),
}

# Other libraries' headers, and the one folder that may include each.
CONFINED = {
    r"(hdf5|H5|gdal|ogr_|cpl_|proj|laszip|lib(av|sw|deflate)|jpeg|jerror|png|tiff|webp|yaml|xxhash"
    r"|onnx|sqlite|zstd|lz4)": "src/formats/",
    r"mpi\.h": "src/run/ranks/",
    r"(cuda|cub/|cusolver|nccl|nvjpeg|nvtx)": "kernels/",
}


def faults(path: Path) -> list[str]:
    folder = "kernels" if path.parts[0] == "kernels" else path.parts[1]
    found = []
    for number, line in enumerate(path.read_text().splitlines(), 1):
        if own := re.match(r'#include "(.+)"', line):
            if not own[1].startswith((f"{folder}/", *ALLOWED[folder])):
                found.append(f"{path}:{number}: {folder} may not include {own[1]}")
        elif other := re.match(r"#include <(.+)>", line):
            found += [
                f"{path}:{number}: only {place} may include {other[1]}"
                for pattern, place in CONFINED.items()
                if re.match(pattern, other[1]) and not str(path).startswith(place)
            ]
    return found


def main() -> int:
    paths = [Path(name) for name in sys.argv[1:] if name.startswith(("src/", "kernels/"))]
    found = [fault for path in paths for fault in faults(path)]
    for fault in found:
        print(fault)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
