"""The limit itself: for each mechanism, a short rule in the user's units that is true where runs fail.

``search`` combines ``terms`` into a ``soft`` model with as few of them as the runs allow, and ``rounding``
turns that into ``rules`` with round numbers, which ``spelling`` writes in three languages. ``findings``
repeats all this inside the folds, and keeps the rules only if they come near the committee.
"""
