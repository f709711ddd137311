import os
import signal
from pathlib import Path

import pytest
from small_inputs import python

from seatrial.runtime import scratch
from seatrial.runtime.scratch import scratch_within

BUSY = """
import os, signal, sys, threading
from pathlib import Path
from seatrial.runtime.cores import thread_map
from seatrial.runtime.scratch import scratch_folder, scratch_within

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # the tests may run under nohup

def work_for_ever(_):
    os.kill(os.getpid(), int(sys.argv[1]))
    threading.Event().wait()

with scratch_within(Path("new/out")) as stage, scratch_folder() as other:
    (stage / "cells.nc").touch()
    list(thread_map(work_for_ever, [1]))
"""
BETWEEN_STEPS = """
import os, signal
from seatrial.runtime.termination import tidying, uninterrupted

signal.signal(signal.SIGHUP, signal.SIG_IGN)
with tidying(lambda: print("tidied", flush=True)):
    os.kill(os.getpid(), signal.SIGHUP)
    with uninterrupted():
        os.kill(os.getpid(), signal.SIGTERM)
        print("finished")
    print("went on")
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_and_waits_for_no_thread(tmp_path, number):
    done = python(
        BUSY, str(int(number)), cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)}, timeout=60
    )
    assert done.returncode == -number
    assert not list(tmp_path.iterdir())


def test_a_swap_is_finished_first_and_nohup_holds():
    done = python(BETWEEN_STEPS)
    assert (done.returncode, done.stdout.split()) == (-signal.SIGTERM, ["finished", "tidied"])


def test_only_abandoned_scratch_is_cleared(tmp_path):
    living, elsewhere = f".partial-{scratch._HOST}-{os.getppid()}-0000aaaa", ".partial-00000000-1-0000aaaa"
    kept = {living, elsewhere, ".partial-notes"}
    for name in (*kept, ".partial-x8_k2m1q", ".partial-00000000-1-0000bbbb"):
        Path(tmp_path, name).mkdir()
    os.utime(tmp_path / ".partial-00000000-1-0000bbbb", (0, 0))
    handler = signal.getsignal(signal.SIGTERM)
    with scratch_within(tmp_path) as first, scratch_within(tmp_path):
        assert first.exists()
    assert {path.name for path in tmp_path.iterdir()} == kept
    assert signal.getsignal(signal.SIGTERM) is handler
