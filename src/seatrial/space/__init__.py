"""``parameters`` map a model's ``values`` to the unit cube and back, and ``designs`` sample that cube.

``expressions`` is the language in which users say something about columns, and in which limits are given.
A space's ``rules`` are written in it, and ``constrained`` keeps a design to them.
"""
