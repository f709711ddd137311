"""Tables of runs. Nothing is imported here, so that ``fortran`` stays cheap for a study's workers.

``reader`` opens a file, in which ``layout`` and ``header`` find the rows and their names, and ``cells`` the
numbers. ``status`` says how each run ended and ``bookkeeping`` which columns only count or time the runs, for
``compare`` and ``crashes`` alike. ``members`` makes an ensemble of a table, unless ``repeats`` finds several
rows a run. ``conditions`` picks rows, ``parameters`` makes parameters of columns, and ``writer`` saves.
All of them compare names by their ``words``.
"""
