"""Ensemble tests for simulation codes: is it still the same model, and why does it crash?"""

import logging

import lazy_loader

from seatrial.printable import printable_note

__version__ = "0.1.0"

logging.getLogger("seatrial").addFilter(printable_note)

# The public names stand in __init__.pyi; each is imported on first use, so start-up stays quick.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
