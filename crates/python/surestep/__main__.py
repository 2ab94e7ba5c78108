"""The `surestep` command, which is also `python -m surestep`."""

import signal
import sys

from ._core import run_command
from ._nvrtc import preload_for


def main() -> int:
    """Run the command on the process's arguments, and return its exit status."""
    # Python's own handler would hold Ctrl-C back until the command had finished.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    preload_for(sys.argv[1:])
    return run_command(["surestep", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
