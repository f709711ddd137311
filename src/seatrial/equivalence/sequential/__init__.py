"""A verdict from a few short runs, and the design that makes one possible.

``stopping`` takes a twin and then more members through ``comparison``, until the answer is clear. ``strays``
keeps a rare event in a few runs from deciding it. ``ladder`` measures spread and shifts at several
amplitudes, and ``design`` chooses the amplitude and run length from those.
"""
