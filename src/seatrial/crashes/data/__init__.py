"""From a table to runs that can be learned from.

``preparation`` leads the way: ``failures`` says which runs failed, ``modes`` in what ways, and ``roles``,
from ``columns/``, which columns are parameters. ``replicates`` finds the runs that ``folds`` must keep
together, ``features`` readies them for the learners, and ``dependence`` checks how they were sampled.
``history`` is what a model remembers of them.
"""
