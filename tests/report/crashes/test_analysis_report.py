"""What the report of a crash analysis puts first, and what it leaves out."""

import numpy as np
import pandas as pd
import pytest

import seatrial


@pytest.fixture(scope="module")
def runs():
    table = pd.DataFrame(np.random.default_rng(0).random((1000, 3)), columns=["a", "b", "c"])
    return table.assign(status=np.where((table["a"] > 0.3) & (table["c"] > 0.45), "crashed", "ok"))


@pytest.fixture(scope="module")
def found(runs):
    return seatrial.analyze_crashes(runs, "status == crashed")


def sections(analysis):
    return {section.title: section for section in analysis.document().sections}


def test_the_answer_leads_with_the_limit_and_names_the_condition(found):
    answer, (limit,) = found.document().answer, found.to_dict()["limits"]
    assert answer.startswith(f"Runs fail where {limit['expression']}.")
    assert "Failure condition: status == crashed." in answer


def test_the_methods_give_this_analysis_own_figures(found, runs):
    (paragraph,) = sections(found)["Methods"].blocks
    failures = (runs["status"] == "crashed").sum()
    for words in (
        f"1,000 runs, of which {failures} failed",
        seatrial.__version__,
        "Lucas et al. (2013",
        "Clopper",
    ):
        assert words in paragraph.text


def test_what_the_answer_does_not_use_goes_last_but_stays_in_the_json(found, runs):
    assert "μ + σ" not in repr(found) and "Average precision" in " ".join(repr(found).split())
    assert list(sections(found))[-1] == "Appendix" and "Polynomial expansion" not in sections(found)
    assert set(found.to_dict()["skill"]["rules"]) == {"mean", "sum", "snr"}
    assert found.to_dict()["sensitivity"]["expansion"]["legendre"] and "terms" in found.figure_names
    published = seatrial.analyze_crashes(runs[:150], "status == crashed", method="paper")
    assert "μ + σ" in repr(published) and "Polynomial expansion" in sections(published)


def test_the_figures_show_the_interacting_pair_and_every_failure(found, runs):
    axes = found.figure("interactions").axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("a", "c")
    marks = sum(len(line.get_xdata()) for line in found.figure("safe_ranges").axes[0].lines)
    assert marks == (runs["status"] == "crashed").sum() > 300
