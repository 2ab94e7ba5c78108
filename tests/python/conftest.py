import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "docs"))
# The tests run the command that `cargo build` leaves.
target = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
os.environ["PATH"] = f"{target / 'debug'}{os.pathsep}{os.environ['PATH']}"
