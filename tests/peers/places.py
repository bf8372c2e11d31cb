"""Where the tests find the checkout, the program and the real data."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HARROW = ROOT / os.environ.get("HARROW_BUILD", "build") / "harrow"
PATH = f"{ROOT / '.env/bin'}:{os.environ['PATH']}"  # has ffmpeg

_DATA = Path(os.environ.get("HARROW_DATA", ROOT.parent / "shared/data"))
LIDAR = _DATA / "lidar"
VISION = _DATA / "vision"
