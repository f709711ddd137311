"""Learners joined into one ``predictor``.

``training`` builds it by either method: ``mixed``, whose learners are weighted by ``stacking``, or the
``paper``'s SVMs. ``model`` is a predictor with what it must remember of its runs.
"""
