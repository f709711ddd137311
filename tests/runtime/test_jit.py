import json
import os
import subprocess
import sys

SOURCES = {
    "__init__": "",
    "numbers": "FACTOR = 2\nOFFSET = 100\nUNUSED = 7\n",
    "callee": """
from seatrial.runtime.jit import kernel
from toy.numbers import FACTOR

@kernel
def scaled(x):
    return FACTOR * x + 1
""",
    "caller": """
import numpy as np
from seatrial.runtime.jit import kept_table, kernel
from toy import numbers
from toy.callee import scaled

@kernel
def outer(x):
    return scaled(x) + numbers.OFFSET

def build():
    print("built")
    return np.array([outer(10)])

def report():
    table = kept_table("toy", build, outer)
    print([outer(10), int(table[0]), len(outer.stats.cache_misses)])
""",
}


def test_kept_code_and_tables_follow_edits_in_other_files_and_only_those_that_matter(tmp_path):
    package = tmp_path / "toy"
    package.mkdir()
    for name, source in SOURCES.items():
        (package / f"{name}.py").write_text(source)

    def after_edit(name, old, new):
        """The kernel's value, the table's, and whether each was made afresh."""
        path = package / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))
        command = [sys.executable, "-B", "-c", "import toy.caller; toy.caller.report()"]
        lines = subprocess.check_output(command, cwd=tmp_path, text=True).splitlines()
        value, kept, compilations = json.loads(lines[-1])
        return value, kept, bool(compilations), "built" in lines

    assert after_edit("numbers", "UNUSED = 7", "UNUSED = 8") == (121, 121, True, True)
    assert after_edit("numbers", "UNUSED = 8", "UNUSED = 9") == (121, 121, False, False)
    assert after_edit("callee", "x + 1", "x + 2") == (122, 122, True, True)
    assert after_edit("numbers", "FACTOR = 2", "FACTOR = 3") == (132, 132, True, True)
    assert after_edit("numbers", "OFFSET = 100", "OFFSET = 200") == (232, 232, True, True)


EVERY_KERNEL = """
import importlib, pkgutil, seatrial
from numba.extending import is_jitted
from seatrial.runtime.fingerprint import fingerprint
for found in pkgutil.walk_packages(seatrial.__path__, "seatrial."):
    if "import kernel" in found.module_finder.find_spec(found.name).loader.get_source(found.name):
        kernels = filter(is_jitted, vars(importlib.import_module(found.name)).values())
        print(*map(fingerprint, kernels))
"""


def test_fingerprints_are_the_same_in_every_process():
    """If not, every command would compile again."""
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", EVERY_KERNEL], env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    )
    assert len(first.split()) > 20
    assert first == second


def test_an_intrinsic_and_its_constants_are_part_of_a_kernel(monkeypatch):
    from seatrial.equivalence.scan import fetching, lanes
    from seatrial.runtime.fingerprint import fingerprint

    before = fingerprint(fetching.fetch)
    monkeypatch.setattr(lanes, "PIECE", lanes.PIECE // 2)
    assert fingerprint(fetching.fetch) != before
