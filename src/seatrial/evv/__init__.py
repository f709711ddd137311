"""A replacement for EVV, which CIME calls for E3SM's MVKO and MVK tests.

``command`` takes EVV's arguments. ``configuration`` reads CIME's JSON and finds the history files, with the
variables of ``variable_sets``. ``validation`` runs ``compare`` on them, or EVV's own ``rules``, and ``index``
writes what CIME reads.
"""

from seatrial.evv.command import main

__all__ = ["main"]
