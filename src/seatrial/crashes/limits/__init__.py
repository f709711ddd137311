"""The limit itself: for each mechanism, a short rule in the user's units that is true where runs fail.

``learning`` takes three steps: ``search`` combines few ``terms`` into a ``soft`` model, ``rounding`` rounds
its weights, and ``bounds`` makes ``rules`` of it, which ``spelling`` writes in three languages. ``findings``
repeats this inside the folds, and keeps the rules only if their ``skill`` comes near the committee's.
"""
