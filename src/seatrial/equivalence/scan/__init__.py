"""From cells to small sums that add up over blocks. ``scanner`` shows the whole step.

A field is cut into ``blocks`` and ``regions``. ``cell_ranges`` finds the cells that are evidence, and
``member_checks`` the blow-ups and copies. ``scores`` and ``levels`` feed the verdict, and
``cell_differences`` the diagnosis. ``fetching`` and ``lanes`` are their innermost loops.
"""
