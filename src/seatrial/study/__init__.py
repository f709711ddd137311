"""Running ensembles.

``spec/`` turns a study file into planned runs. ``launch/`` hands them to this machine or a batch system,
where a ``worker/`` makes and judges each. ``ledger/`` is the folder in which they all keep what has happened.
``attempts/`` holds the runs of ``check`` and ``pilot``. ``members`` writes perturbed input files for runs
that are started by hand.
"""
