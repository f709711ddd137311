"""From a run's values to its order, and what its result depends on.

A ``recipe`` is for a ``command``, with its ``build`` and its ``model_files``, or for a Python ``function``,
whose ``function_fingerprint`` covers the ``object_contents`` that it can reach.
"""
