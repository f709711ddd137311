"""Why does it crash? This package only computes.

``findings`` is the whole analysis: ``data/`` prepares the runs, ``committees/`` train ``learners/`` on them,
and ``skill/`` judges the result. Only if there is skill do ``sensitivity/`` name the causes, ``limits/`` find
short rules, and ``advice/`` say what to do, within the runs that ``ties/`` finds possible. ``predictions``
applies a trained model to a table, and ``plain_data`` lays out the findings for ``result.json``.
"""
