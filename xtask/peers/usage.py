"""Runs a command, and prints its time and its peak memory as JSON.

Linux starts a child's peak at its parent's, so the parent must be as small as this script.
"""

import os
import sys
import time

silence = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
start = time.perf_counter()
_, status, usage = os.wait4(
    os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=silence), 0
)
wall, processor = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
if status:
    sys.exit(f"{' '.join(sys.argv[1:])} ended with status {os.waitstatus_to_exitcode(status)}")
megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
print(f'{{"wall_seconds": {wall}, "processor_seconds": {processor}, "megabytes": {megabytes}}}')
