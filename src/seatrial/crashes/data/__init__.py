"""From a table to runs that can be learned from.

``columns`` and ``roles`` decide which columns are parameters, ``features`` readies them for the learners,
``folds`` splits the runs, and ``dependence`` checks how they were sampled.
"""
