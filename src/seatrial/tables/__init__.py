"""Tables of runs. Nothing is imported here, so that ``fortran`` and ``messages`` stay cheap for a study.

``reader`` opens a table in any form of ``files/``, and ``cells`` finds its numbers. ``status`` says how each
run ended and ``bookkeeping`` which columns only count or time the runs, for both of the analyses.
``members`` makes an ensemble of a table, unless ``repeats`` finds several rows a run. ``conditions`` picks
rows, ``messages`` groups failures, ``parameters`` makes parameters of columns, and ``writer`` saves. All of
them compare names by their ``words``.
"""
