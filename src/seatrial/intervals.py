"""The 95% intervals that both analyses report."""

from typing import Any

Z_95 = 1.959964


def wilson_interval(rate: Any, trials: Any) -> tuple[Any, Any]:
    """Around an observed share, for numbers or arrays."""
    pull = Z_95**2 / trials
    centre = (rate + pull / 2) / (1 + pull)
    reach = (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5 / (1 + pull)
    return centre - reach, centre + reach
