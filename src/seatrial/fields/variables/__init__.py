"""Which variables are fields.

A header gives each variable one of the ``kinds``, with the help of the ``catalog`` of names and units.
``matching`` then decides across the ensembles: what is not surely a field is read (``sameness``), and
compared if it differs. ``sides`` checks that the ensembles' fields fit each other. ``samples`` serves quick
questions.
"""
