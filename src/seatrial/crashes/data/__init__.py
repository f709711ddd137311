"""From a table to runs that can be learned from.

``preparation`` leads the way: ``failures`` says which runs failed, and ``columns`` and ``roles`` which
columns are parameters. ``features`` readies them for the learners, ``folds`` splits the runs, and
``dependence`` checks how they were sampled.
"""
