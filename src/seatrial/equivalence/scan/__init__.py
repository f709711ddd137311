"""From cells to small sums that add up over blocks. ``scanner`` shows the whole step.

A field is cut into ``blocks`` and ``regions``, and ``sharing`` makes tasks of the blocks.
``cell_ranges`` finds the cells that are evidence beyond ``round_off``, and ``member_checks`` counts what
gives away blow-ups and copies. ``scores``, ``levels`` and ``time_views`` feed the verdict, and
``cell_differences`` and ``step_shifts`` the diagnosis. ``fetching``,
``fences``, ``score_tiles`` and ``lanes`` are their innermost loops, and ``warming`` compiles them.
"""
