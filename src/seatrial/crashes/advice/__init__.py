"""What to do about it: ranges that are safe (``safe_box``), the least change that saves a run (``repair``),
and the design to run next (``next_runs``).
"""
