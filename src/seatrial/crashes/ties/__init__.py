"""Which runs are possible at all, judged by those that were made.

``formulas`` finds columns that are computed from others, and ``combinations`` values that occur only
together. ``possible`` joins both with a study's constraints, and keeps new runs to them.
"""
