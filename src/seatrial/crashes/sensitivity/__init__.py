"""Which parameters drive the risk.

``causes`` decomposes its variance, by polynomial ``expansion`` or sampled ``sobol`` indices, and ``effects``
shows which way each parameter acts.
"""
