"""Run a command; print its wall time, its peak memory in kB, its serial share and its exit status.

The first argument is 1 to add up the memory of all its processes, with shared pages counted once.
"""

import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


def kilobytes(process: int | str) -> int:
    with suppress(OSError, IndexError):
        own = int(Path(f"/proc/{process}/smaps_rollup").read_text().partition("Pss:")[2].split()[0])
        return own + sum(map(kilobytes, Path(f"/proc/{process}/task/{process}/children").read_text().split()))
    return 0


started, peak, is_weighed = time.perf_counter(), 0, sys.argv[1] == "1"
child = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
while not os.waitid(os.P_PID, child.pid, os.WEXITED | os.WNOWAIT | os.WNOHANG * is_weighed):
    peak = max(peak, kilobytes(child.pid))
    time.sleep(0.05)
seconds = time.perf_counter() - started
ticks = Path(f"/proc/{child.pid}/task/{child.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
status, usage = child.wait(), resource.getrusage(resource.RUSAGE_CHILDREN)
serial_share = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK") / (usage.ru_utime + usage.ru_stime)
print(seconds, max(peak, usage.ru_maxrss), serial_share, status)
