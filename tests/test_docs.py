"""Every example in the manual runs and prints what the manual shows, and every link leads somewhere."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)  # and the output that is shown
DEMO = "seatrial demo --out demo"


def shell(command, folder):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = {**os.environ, "PATH": path, "COLUMNS": "100"}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    expected = re.search(r"# exit (\d)$", command)
    assert done.returncode == (int(expected[1]) if expected else 0), f"{command}\n{done.stdout}{done.stderr}"
    return done.stdout or done.stderr


def shows(shown, printed):
    """Whether this is all that was printed, but for white space, and for what `...` leaves out."""
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(".*?".join(parts), " ".join(printed.split())) is not None


@pytest.mark.parametrize(
    ("shown", "is_true"),
    [
        ("PASS (p = 0.31)\nssh 0.52", True),
        ("PASS (p = ...)\n...", True),
        ("... ssh 0.52", True),
        ("PASS (p = 0.32) ...", False),
        ("PASS (p = 0.31)", False),
        ("ssh ... PASS ...", False),
    ],
)
def test_shown_output_is_held_to_the_printed(shown, is_true):
    assert shows(shown, "PASS (p = 0.31)\n\n  ssh    0.52\n") == is_true


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    return folder / "demo", shell(DEMO, folder)


def output_of(command, folder, request):
    if command != DEMO:
        return shell(command, folder)
    made, printed = request.getfixturevalue("demo")
    shutil.copytree(made, folder / "demo")
    return printed


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if re.search("```(console|python)", page.read_text())],
    ids=lambda p: p.name,
)
def test_examples_run(page, tmp_path, request):
    script = ""
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).write_text(text)
        elif language == "python":
            script += text
        elif language == "console":
            for command, shown in COMMAND.findall(text):
                printed = output_of(command, tmp_path, request)
                assert not shown.strip() or shows(shown, printed), f"{command} prints:\n{printed}"
    (tmp_path / "examples.py").write_text(script)
    shell("python examples.py", tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", BLOCK.sub("", page.read_text())):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]
