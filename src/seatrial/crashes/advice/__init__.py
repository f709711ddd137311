"""What to do about it: ranges that are safe, the least change that saves a run, and the design to run next.

``safe_box`` picks among the boxes of ``box_search``, and ``risk_bound`` holds its choice against the runs.
``repair`` and ``next_runs`` keep to the limits and the possible runs, which ``screen`` gives them.
``survivors`` shows what screening costs.
"""
