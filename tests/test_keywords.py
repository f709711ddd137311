"""Errors and notes name the flag on the command line, and the keyword in Python."""

import ast
import inspect
import pickle
import re
from pathlib import Path

import numpy as np
import pytest
import typer
import xarray as xr

import seatrial
from seatrial.cli.main import app
from seatrial.keywords import KEYWORDS, with_keywords
from seatrial.report.render.document import Document, Section, Table, Text

SOURCE = Path(seatrial.__file__).parent
COMMAND_LINES = ("cli", "command.py", "__main__.py", "keywords.py")
FUNCTIONS = {"crashes": "analyze_crashes"}
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")


@pytest.mark.parametrize(
    ("written", "in_python"),
    [
        ("Choose another --out.", "Choose another `out`."),
        ("Go on with --allow-missing, or rerun.", "Go on with allow_missing=True, or rerun."),
        ("Give --members 15 or fewer.", "Give members=15 or fewer."),
        ("Use --period all, or --period records=0:9.", 'Use period="all", or period="records=0:9".'),
        ("Try --period 0002-06:0002-08.", 'Try period="0002-06:0002-08".'),
        ("It holds integers. --var compares it.", "It holds integers. `variables` compares it."),
        ("--files-are times joins them.", 'files_are="times" joins them.'),
        ("Add --ignore T2 or list it in --space.", 'Add ignore="T2" or list it in `space`.'),
        ("Add --ignore --seed.", 'Add ignore="--seed".'),
        ("Given to both --ignore and --parameter", "Given to both `ignore` and `parameters`"),
        ("--kernel, --gamma and --next are", "`kernel`, `gamma` and `next_runs` are"),
        ('Add --failed "log == use --seed".', 'Add failed="log == use --seed".'),
        ("It's one run (see --member-dim), isn't it?", "It's one run (see `member_dim`), isn't it?"),
    ],
)
def test_flags_become_keywords(written, in_python):
    assert with_keywords(written) == in_python


@pytest.mark.parametrize(
    "text",
    [
        "The command was ./model --seed 3 --out history.nc",
        "The logs are in runs/--out/1 and --out/2 and --out.d.",
        "Run `seatrial demo with --out DIR` first.",
        "No column is called 'with --seed'.",
        "Start it with --oversubscribe or --output-dir.",
    ],
)
def test_other_peoples_flags_stay(text):
    assert with_keywords(text) == text


def test_an_error_keeps_its_path_and_what_it_quotes():
    error = seatrial.InputError("run 1 died: use --seed with --out", "Add --keep-going.", "a --out")
    assert str(error) == "a --out: run 1 died: use --seed with --out. Add keep_going=True."
    assert pickle.loads(pickle.dumps(error)).with_flags().endswith("Add --keep-going.")


def test_a_document_keeps_its_data():
    words = "Use --seed."
    blocks = [Text(words), Text(words, verbatim=True), Table(["log"], [[words]], words)]
    note, log, table = (
        Document("", "", "good", [Section("", blocks)]).reworded(with_keywords).sections[0].blocks
    )
    assert note.text == table.caption == "Use `rng`."
    assert log.text == table.rows[0][0] == words


def test_each_front_end_names_its_own_option(cli, tmp_path):
    pool = tmp_path / "pool.nc"
    xr.Dataset({"t": (("member", "x"), np.random.default_rng(0).random((10, 4)))}).to_netcdf(pool)
    assert "Give --members 5 or fewer" in cli("calibrate", pool, "--members", 6).err
    with pytest.raises(seatrial.InputError, match="Give members=5 or fewer"):
        seatrial.calibrate(pool, members=6)


def test_every_flag_has_a_keyword_of_its_commands_function():
    commands = typer.main.get_command(app).commands
    for name in commands.keys() - {"evv"}:  # whose Python form takes flags too
        keywords = inspect.signature(getattr(seatrial, FUNCTIONS.get(name, name))).parameters
        flags = {flag for option in commands[name].params for flag in option.opts if flag.startswith("--")}
        for flag in flags - {"--json", "--bisect"}:  # these set only the output and the exit status
            assert KEYWORDS.get(flag) in keywords, f"seatrial {name} {flag}: add it to keywords.py"


def messages(node):
    """Each text below a node, but for docstrings, with a 1 wherever a value is filled in."""
    if isinstance(node, ast.JoinedStr):
        text = "".join(part.value if isinstance(part, ast.Constant) else "1" for part in node.values)
        yield re.sub(r"^1 (?=--)|(?<=\.)1$", "", text)  # there it is a sentence of its own
    elif isinstance(node, ast.Constant) and isinstance(node.value, str):
        yield node.value
    elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
        for child in ast.iter_child_nodes(node):
            yield from messages(child)


def test_no_message_keeps_a_flag_in_python():
    texts = [
        text.strip()
        for path in SOURCE.rglob("*.py")
        if not set(path.relative_to(SOURCE).parts) & set(COMMAND_LINES)
        for text in messages(ast.parse(path.read_text()))
        if " " in text and FLAG.search(text) and not text.startswith("seatrial ")
    ]
    assert len(texts) > 50
    without_quotes = (re.sub(r'`[^`]*`|"[^"]*"', "", with_keywords(text)) for text in texts)
    assert [text for text in without_quotes if FLAG.search(text)] == [], (
        "reword these, or add the word before the flag to keywords.py"
    )
