"""Documents for the ensemble commands: ``verdict`` for ``compare``, ``trials`` for ``calibrate`` and
``power``, and ``growth``. Each takes its pictures from its ``*_figures``; ``maps`` draws any grid, and
``junit`` serves CI.
"""
