"""A small chaotic ocean model, for the demo and the tests.

``simulate`` makes one run, ``ensemble`` a round-off ensemble, and ``crashed(design(n))`` a crash study.
``python -m seatrial.ocean`` writes one run's NetCDF file.
"""

from seatrial.ocean.experiments import crashed, design, ensemble
from seatrial.ocean.model import RANGES, BlowUpError, Parameters, simulate

__all__ = ["RANGES", "BlowUpError", "Parameters", "crashed", "design", "ensemble", "simulate"]
