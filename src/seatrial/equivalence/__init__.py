"""Is it still the same model? This package only computes.

``comparison`` is the whole test: ``scan/`` reduces blocks of cells to small sums, with ``cell_tests/`` on the
way; ``verdict/`` turns the sums into one p-value; ``diagnosis/`` says what changed. ``survey`` shares the
fields among the cores, and ``findings`` holds the answer. ``planning/`` repeats the test on draws, and
measures error growth. ``sequential/`` decides from a few short runs, with ``twins``; ``yardstick`` measures
what is harmless on a sound build.
"""
