"""Runs as Slurm or PBS jobs.

The ``backend`` submits them and asks after them, in the dialect of ``slurm`` or ``pbs``, which are each a
``queue``. What a queue says is only evidence: each job's ``watch`` weighs it against the run's own files.
"""
