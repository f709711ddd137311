"""Runs that serve one answer, and that the user need not keep: those of ``check`` and ``pilot``.

``workspace`` gives them a folder, and says whether an interrupted attempt may go on. ``members`` makes
those of the current build with a baseline's perturbations, and ``rungs`` those of a pilot.
"""
