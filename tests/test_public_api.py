"""The Python API is exported whole, explained, and listed in docs/api.md."""

import dataclasses
import doctest
import inspect
import re
import sys
from functools import cached_property
from pathlib import Path

import pytest

import seatrial
from seatrial import evv, testing
from seatrial.report import field_figures

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text()
EXPORTED = {name: getattr(seatrial, name) for name in seatrial.__all__}
CLASSES = {name: one for name, one in EXPORTED.items() if inspect.isclass(one)}
FUNCTIONS = {name: one for name, one in EXPORTED.items() if inspect.isfunction(one)} | {
    "testing.assert_same_climate": testing.assert_same_climate,
    "evv.main": evv.main,
    **{
        f"report.field_figures.{name}": getattr(field_figures, name)
        for name in ("maps", "shift_map", "onset_map", "history", "profile", "global_means")
    },
}
RESULTS = [one for one in CLASSES.values() if issubclass(one, seatrial.Result | seatrial.CrashModel)]


def attributes(kind):
    """The public names that a class adds, each with its annotations."""
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    found = {field.name: [field.type] for field in fields}
    for name, member in vars(kind).items():
        member = member.func if isinstance(member, cached_property) else getattr(member, "fget", member)
        if inspect.isfunction(member):
            found[name] = list(member.__annotations__.values())
    return {name: annotations for name, annotations in found.items() if not name.startswith("_")}


def row(name):
    """The line of the page's tables that is about this name."""
    rows = re.findall(rf"^\| `{re.escape(name)}[`(].*", PAGE, re.MULTILINE)
    assert rows, f"docs/api.md has no row for {name}"
    return rows[0]


def test_every_type_in_a_public_signature_is_exported():
    annotations = [text for one in FUNCTIONS.values() for text in one.__annotations__.values()]
    annotations += [text for kind in RESULTS for texts in attributes(kind).values() for text in texts]
    named = set(re.findall(r"(?<![.\w\"'])[A-Z]\w+", " ".join(annotations)))
    standard = {"Any", "Callable", "Figure", "Iterable", "Mapping", "None", "Path", "Self", "Sequence"}
    assert {"Comparison", "EnsembleLike", "Skill"} <= named
    assert named - standard - EXPORTED.keys() == set()


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_function_explains_and_lists_each_keyword(name):
    parameters = inspect.signature(FUNCTIONS[name]).parameters
    assert all(one.kind is not one.VAR_KEYWORD for one in parameters.values())
    text = inspect.getdoc(FUNCTIONS[name])
    assert "\nReturns\n" in text and "\n>>> " in text
    section = text.partition("\nParameters\n----------\n")[2].partition("\n\n")[0]
    entries = (line.partition(" : ")[0] for line in section.splitlines() if not line.startswith(" "))
    assert set(re.findall(r"\w+", " ".join(entries))) == parameters.keys()
    listed = set(re.findall(r"\w+", row(name).split("`")[1].partition("(")[2]))
    for group in ("DATA", "SVM"):
        if group in listed:
            listed = listed - {group} | set(re.findall(r"`([a-z_]+)`", row(group)))
    assert listed == parameters.keys()


@pytest.mark.parametrize("name", CLASSES)
def test_a_class_is_listed_with_its_attributes(name):
    if "Opaque" not in row(name):
        own = attributes(CLASSES[name]).keys()
        inherited = (
            attributes(seatrial.Result).keys() if CLASSES[name] in RESULTS and name != "Result" else ()
        )
        assert own - inherited - set(re.findall(r"`(\w+)", row(name))) == set()


def test_every_other_name_is_listed():
    assert [name for name in EXPORTED if not re.search(rf"`{name}[`(]", PAGE)] == []


def test_the_assertion_has_the_keywords_of_compare():
    assert inspect.signature(testing.assert_same_climate) == inspect.signature(seatrial.compare)


def examples():
    modules = {sys.modules[one.__module__] for one in (*CLASSES.values(), *FUNCTIONS.values())}
    found = (test for module in modules for test in doctest.DocTestFinder().find(module, globs={}))
    return sorted((test for test in found if test.examples), key=lambda test: test.name)


@pytest.mark.slow
@pytest.mark.parametrize("example", examples(), ids=lambda example: example.name)
def test_the_example_of_a_docstring_runs(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example).failed == 0
