from types import SimpleNamespace

import pytest

import seatrial
from seatrial.study.ledger.records import Order
from seatrial.study.worker import logs, watch
from seatrial.study.worker.error_lines import ErrorLines


def order_for(folder, pattern="FATAL", timeout=None):
    return Order(1, "token", str(folder), ["model"], error_patterns=[pattern], timeout=timeout)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


@pytest.fixture
def watched(tmp_path, monkeypatch):
    """Play a model on a pretended clock. Gives the time at which it is ended, and its error line."""
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(watch, "time", SimpleNamespace(monotonic=lambda: clock.now))

    def play(model, **settings):
        watching = watch.Watch(order_for(tmp_path, **settings))
        for seconds in watching.pauses():
            clock.now += seconds
            assert clock.now < 1000, "never ended"
            for name, text in model(clock.now).items():
                append(tmp_path / name, text)
        return clock.now, watching.error_line

    return play


@pytest.mark.parametrize(
    ("file", "writes_until", "ended"),
    [
        ("stdout.log", 0, 6),
        ("stderr.log", 8, 13),
        ("dump", 40, 45),
        ("stdout.log", 1e9, 15.5),
        ("dump", 1e9, 65.5),
    ],
)
def test_a_run_may_finish_its_last_words_but_not_go_on_for_ever(watched, file, writes_until, ended):
    def model(now):
        return (
            {"stdout.log": "FATAL: thin\n"} if now == 1 else {file: "more\n"} if now <= writes_until else {}
        )

    assert watched(model) == (ended, "FATAL: thin")


def test_a_short_timeout_is_not_waited_out(watched):
    assert watched(lambda now: {"stderr.log": "FATAL"} if now == 1 else {}, timeout=5) == (3, "FATAL")


def test_an_error_line_just_before_the_timeout_is_the_reason(watched):
    assert watched(lambda now: {"stderr.log": "FATAL\n"} if now == 30 else {}, timeout=30) == (30, "FATAL")


def test_half_a_line_does_not_end_a_sound_run(watched):
    pieces = {1: "ERROR", 100: " ESTIMATE 1e-9\n"}
    ending = watched(lambda now: {"stdout.log": pieces.get(now, "")}, pattern="ERROR$", timeout=200)
    assert ending == (200, "")


def test_a_line_that_comes_in_pieces_is_given_whole(watched):
    pieces = {1: "step 1\nFA", 2: "TAL: th", 3: "in\nFATAL: later\n"}
    assert watched(lambda now: {"stdout.log": pieces.get(now, "")})[1] == "FATAL: thin"


def test_only_what_is_new_is_read(tmp_path, monkeypatch):
    lines = ErrorLines(order_for(tmp_path, "^FATAL"))
    append(tmp_path / "stdout.log", "not FATAL\n" * 10**6)
    assert not lines.first(is_final=False)
    parts, read_part = [], logs.read_part
    monkeypatch.setattr(logs, "read_part", lambda *where: parts.append(read_part(*where)) or parts[-1])
    append(tmp_path / "stdout.log", "FATAL: thin\n")
    assert lines.first(is_final=False) == "FATAL: thin"
    assert sum(map(len, parts)) < 3 * logs.MARGIN_BYTES


def test_a_truncated_log_is_read_from_its_start(tmp_path):
    lines = ErrorLines(order_for(tmp_path))
    append(tmp_path / "stdout.log", "step\n" * 10**5)
    assert not lines.first(is_final=False)
    (tmp_path / "stdout.log").write_text("FATAL: thin\n")
    assert lines.first(is_final=False) == "FATAL: thin"


def test_a_run_that_hangs_and_one_that_exits_share_their_mode(bench):
    script = """
        [ $1 = 4 ] && exit
        echo "negative thickness in layer $1"; echo "closing files"
        [ $1 = 1 ] && exit 3
        [ $1 = 2 ] && exit 0
        trap 'echo "negative signal" >&2' TERM
        sleep 600
    """
    seatrial.run(bench.define(script, more='error_patterns = ["negative"]\ntimeout = 5'), bench.out)
    assert bench.column("reason") == [
        "exit status 3: negative thickness in layer 1",
        "error line: negative thickness in layer 2",
        "error line: negative thickness in layer 3",
        "",
    ]
    assert len(set(bench.column("failure_mode")[:3])) == 1
