"""The tests use the package in crates/python, and the command that `cargo build` leaves."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PACKAGE = ROOT / "crates" / "python"
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target")).resolve()

sys.path.insert(0, str(PACKAGE))
os.environ["PYTHONPATH"] = str(PACKAGE)
os.environ["PATH"] = f"{TARGET / 'debug'}{os.pathsep}{os.environ['PATH']}"
os.environ["MPLBACKEND"] = "agg"
