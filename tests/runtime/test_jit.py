import json
import os
import subprocess
import sys
from typing import NamedTuple

import numba
import numpy as np
import pytest

from seatrial.runtime.jit import kernel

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
import sys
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
    print([outer(10), int(table[0]), int('numba' in sys.modules)])
""",
}


@pytest.mark.slow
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
from seatrial.runtime.jit import Kernel
from seatrial.runtime.fingerprint import fingerprint
for found in pkgutil.walk_packages(seatrial.__path__, "seatrial."):
    if "runtime.jit import" in found.module_finder.find_spec(found.name).loader.get_source(found.name):
        values = vars(importlib.import_module(found.name)).values()
        print(*(fingerprint(one) for one in values if isinstance(one, Kernel)))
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
    from seatrial.equivalence.scan import lanes, score_tiles
    from seatrial.runtime.fingerprint import fingerprint

    before = fingerprint(score_tiles.absorb)
    monkeypatch.setattr(lanes, "STRIP", lanes.STRIP // 2)
    assert fingerprint(score_tiles.absorb) != before


class Line(NamedTuple):
    slope: float
    offsets: np.ndarray


@kernel
def _apply(values, line, negate, out):
    largest = -np.inf
    for row in range(values.shape[0]):
        for c in range(values.shape[1]):
            out[row, c] = (-1 if negate else 1) * line.slope * values[row, c] + line.offsets[c]
            largest = max(largest, out[row, c])
    return values.size, largest


@pytest.mark.parametrize("dtype", ["f4", "f8", "i2"])
@pytest.mark.parametrize(
    "view", [np.asarray, np.transpose, lambda a: a[::-2, 1:], lambda a: np.broadcast_to(a[0], (2, 4))]
)
def test_a_kernel_sees_arrays_numbers_and_tuples_as_numpy_does(dtype, view):
    values = view(np.arange(20, dtype=dtype).reshape(5, 4))
    line, out = Line(np.float32(1.5), np.arange(values.shape[1])), np.empty(values.shape)
    expected = line.offsets - 1.5 * values
    assert _apply(values, line, np.True_, out) == (values.size, expected.max())
    np.testing.assert_array_equal(out, expected)


def test_what_a_kernel_cannot_do_is_an_error_and_leaves_numba_as_it_was():
    @kernel
    def positive(x):
        if x < 0:
            raise ValueError
        return max(x, 1)

    assert positive(3) == 3
    with pytest.raises(RuntimeError, match="positive"):
        positive(-3)
    with pytest.raises(TypeError, match="str"):
        positive("3")
    with pytest.raises(TypeError, match="Numba's runtime"):
        kernel(lambda: np.random.random())()  # noqa: NPY002
    with pytest.raises(Exception, match="NRT"):
        kernel(lambda size: np.ones(size)[0])(3)
    assert numba.njit(lambda x: np.ones(max(x, 1)).sum())(3) == 3


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_a_sound_cache(tmp_path):
    (tmp_path / "toy").mkdir()
    for name, source in SOURCES.items():
        (tmp_path / "toy" / f"{name}.py").write_text(source)
    command = [sys.executable, "-B", "-c", "import toy.caller; toy.caller.report()"]
    started = [subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    assert all("[121, 121," in process.communicate()[0] for process in started)
    assert subprocess.check_output(command, cwd=tmp_path, text=True) == "[121, 121, 0]\n"


BESIDE_NUMBA = """
import numba, numpy as np
from seatrial.runtime.jit import kernel

def theirs(x):
    out = np.empty(x.size)
    for i in range(x.size):
        out[i] = min(max(x[i], 1.0), 3.0) ** (i % 2 + 1)
    return np.sort(out)

def ours(x):
    return min(max(x[0], 1.0), 3.0) ** x.size

def report():
    x = np.array([4.0, 2.0, 0.0])
    for _ in range(2):
        print(kernel(ours)(x), *numba.njit(cache=True)(theirs)(x))
        print(kernel(lambda x: max(x[1], x[2]))(x), *numba.njit(theirs)(x.astype("f4")))
"""


@pytest.mark.slow
def test_a_users_own_numba_code_works_before_and_after_ours(tmp_path):
    """Both compile Numba's helpers, such as ``min``. The second process takes them from the caches."""
    (tmp_path / "toy.py").write_text(BESIDE_NUMBA)
    for _ in range(2):
        said = subprocess.check_output([sys.executable, "-c", "import toy; toy.report()"], cwd=tmp_path)
        assert list(map(float, said.split())) == [27, 1, 3, 4, 2, 1, 3, 4] * 2


SIDE_BY_SIDE = """
import os
from seatrial.runtime.jit import compile_side_by_side, kernel

@kernel
def twice(x):
    return 2 * x

def report():
    from seatrial.runtime import compiler

    def note(*arguments, real=compiler.machine_code, parent=os.getpid()):
        os.write(1, b"here " if os.getpid() == parent else b"there ")
        return real(*arguments)

    compiler.machine_code = note
    compile_side_by_side([lambda: twice(1), lambda: twice(1.5)])
    print(twice(2), twice(0.25))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
def test_workers_compile_what_is_not_kept(tmp_path):
    (tmp_path / "toy.py").write_text(SIDE_BY_SIDE)
    command, two = [sys.executable, "-c", "import toy; toy.report()"], os.environ | {"SEATRIAL_THREADS": "2"}
    assert subprocess.check_output(command, cwd=tmp_path, env=two) == b"there there 4 0.5\n"
    assert subprocess.check_output(command, cwd=tmp_path, env=two) == b"4 0.5\n"
