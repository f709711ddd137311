"""What the reports call tests, rules and fields."""

import os
from collections.abc import Sequence

TEST_NAMES = {"ks": "KS", "cucconi": "Cucconi", "permutation": "Permutation"}
CORRECTION_NAMES = {"bh": "Benjamini-Hochberg", "by": "Benjamini-Yekutieli"}
RULE_NAMES = {
    "permutation": "default verdict",
    "ks_fdr": "KS with FDR",
    "cucconi_fdr": "Cucconi with FDR",
    "ks_by": "KS with FDR, as in EVV",
    "ks": "KS without FDR",
    "cucconi": "Cucconi without FDR",
}


def short_names(names: Sequence[str]) -> list[str]:
    """Without a long prefix that all share, such as ``timeClimatology_avg_``."""
    shared = os.path.commonprefix([name[:-1] for name in names])  # noqa: RUF071
    cut = shared.find("_avg_") + len("_avg_") if "_avg_" in shared else 0
    return [name[cut:] for name in names]
