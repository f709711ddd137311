import re
import resource
import subprocess
import sys

import pytest

from seatrial.study.worker import logs
from seatrial.study.worker.printed_numbers import find_not_finite

NUMBERS = r"""
nan
1,-nan,3
1.0 NaN 3.0
a nan nan b
cfl = NaN
cfl=nan, dt=3
T = NaN K
T: NaN degC
cfl: NaN dt: 3
cfl: NaN at step 4
energy = +Infinity
total energy Infinity
max -inf
max_u = Inf
checksum = NaN
mass check: NaN
wall shear stress = Inf
upper layer energy: Infinity
res = inf norm = 3
max(|u|) = (NaN, NaN, NaN) m/s
wall time: 3 s, energy: Inf
time step 12 limit 3.0 cfl = Infinity
x = -nan(ind)
3 nan(0x8000) 4
1.#INF
-1.#IND00e+000 2.0
u 1.#QNAN
   NaNQ   1.0
 0.1234E+01NaN
 0.1234E+01-Infinity
 NaN-0.1234E+01
 NaN0.1234E+01
NaNNaNNaN
 1.00Infinity
*******NaN
{"a": NaN}
{"a": [1.0, Infinity]}
{"a": [0, -Infinity]}
{"loss": "NaN"}
loss: .nan
[nan nan nan]
[ 1. nan]
(nan+nanj)
np.float64(inf)
NaN32
  3 KSP Residual norm nan
  0 SNES Function norm inf
  2 KSP preconditioned resid norm -nan true resid norm 1.0e+00
(PID.TID 0000.0001) %MON dynstat_eta_max              =                   NaN
 cg2d: Sum(rhs),rhsMax =                    NaN  1.00000000000000E+00
   5  nan 1.00e+00 2.00e+00  -1.0
step 3 energy NaN time 4.0
Inf norm of residual = NaN
Inf norm of residual: inf
L-inf error: nan
the residual is NaN.
the residual is NaN at step 3
ERROR: NaN detected in thickness
NaN found in u
energy NaN\nmass 3.0
name,value\ntemp,nan\nsalt,35
time,inf\n1,2\n2,inf
station_a,nan,nan\nstation_b,1,2
change = 0.1\nchange = Inf\nchange = 0.2
| 3 | inf | 2 |
1.0\tinf\r\n
u     NaN   m/s
"""
WORDS = r"""
info: nanometres
no NaN found
Inf norm of residual
Inf norm of residual = 1.0e-9
iter 3 Inf norm of residual 1e-9
iter 3: Inf norm = 1e-9
Iteration = 3 \t Inf norm of residual matrix = 1.0E-03
L inf norm 3
L-inf = 3
L-inf error 1e-3
Inf-norm: 3
L_inf 3
||r||inf 3
norm(r, Inf) = 3
residual (inf) 1e-9
a/inf.txt
reading setup.inf
u_inf=2
Mach inf = 0.8
max_wall = Infinity
maxiter: inf
stop_time = Inf
lower_bound = -inf
Stop iteration: Inf
Wall time limit: Inf
{"timeout": Infinity, "a": 1}
norm type: inf
bounds = [0, inf]
x in [0, inf)
x in (-inf, inf)
  tolerances: relative=1e-05, absolute=1e-50, divergence=inf
_FillValue = NaN
temp:_FillValue = NaNf ;
missing value: nan
gfortran -finit-real=nan -O2
./model --norm inf
NaN check: on
NaN: 0
NaN count 0
NaN found: 0
Inf/NaN check passed
checking for NaN
checking for NaN...
Checking for NaN, Inf
No NaN or Inf.
found 0 NaN values
number of NaN = 0
arrays are initialised to NaN
INFO: NaN trapping enabled
Note: Infinity denotes no limit
will stop if the residual is NaN
values of +/-Inf are clipped
time,sus,inf,rec\n0,99,1,0
inf,sup\n1,2
"t","inf"\n1,2
time,sus,inf
step  L2  inf\n-----\n1  0.1  0.2
# step l2 inf
iter    objective    inf_pr   inf_du lg(mu)  ||d||
Iteration    Objective       Primal Inf.    Dual Inf.      Time
0  Obj 0 Primal inf 12.3 (4)
iter 0 change = Inf\niter 1 change = 0.5
Note: The following floating-point exceptions are signalling: IEEE_INVALID_FLAG IEEE_OVERFLOW_FLAG
[12:00:01 INF] started
12:00:01 INF started
commit 3f2nan1
Nanjing infinite infrared
"""


def found_in(folder, text):
    (folder / "log").write_text(text.encode().decode("unicode_escape"))
    return find_not_finite(folder / "log")


@pytest.mark.parametrize("text", NUMBERS.strip().splitlines())
def test_where_a_number_belongs(tmp_path, text):
    assert found_in(tmp_path, text)


@pytest.mark.parametrize("text", ["", *WORDS.strip().splitlines()])
def test_words_are_no_numbers(tmp_path, text):
    assert found_in(tmp_path, text) is None


@pytest.mark.parametrize("shift", range(12))
def test_the_edge_of_a_window_changes_nothing(tmp_path, monkeypatch, shift):
    monkeypatch.setattr(logs, "_WINDOW_BYTES", 16)
    monkeypatch.setattr(logs, "_WHOLE_BYTES", 0)
    start = " " * shift + "\nInf norm = 123456\nInf norm = 7\n"
    assert found_in(tmp_path, start) is None
    assert found_in(tmp_path, start + "cfl = -nan") == "cfl = -nan"
    assert list(logs.find_all(tmp_path / "log", re.compile(rb"(\d+)"))) == [b"123456", b"7"]


def test_a_log_that_is_truncated_while_it_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(logs, "_WINDOW_BYTES", 16)
    (tmp_path / "log").write_text("step\n" * 10)
    reading = logs.windows(tmp_path / "log")
    assert next(reading).text
    (tmp_path / "log").write_text("")
    assert not any(window.text for window in reading)


def test_a_log_larger_than_the_address_space_is_judged_without_numpy(tmp_path):
    limit = 2**27
    with (tmp_path / "stdout.log").open("wb") as log:
        log.write(b"step\n" * 1000)
        log.seek(limit + 1)
        log.write(b"\nenergy = 3\ncfl = NaN\n")
    code = """if True:
        import re, sys, pathlib
        from seatrial.study.ledger.records import Order
        from seatrial.study.worker import judge, logs
        order = Order(1, "token", ".", ["model"], outputs=["stdout.log"], error_patterns=["FATAL"])
        energy = list(logs.find_all(pathlib.Path("stdout.log"), re.compile(b"energy = (.*)")))
        print(judge.judge(order, 0).reason, energy, "numpy" in sys.modules)
    """
    said = subprocess.check_output(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (limit, limit)),
    )
    assert said == "blow-up in stdout.log: cfl = NaN [b'3'] False\n"
