"""How large and how long an ensemble must be.

``trials`` repeats the verdict on draws from a pool, for ``calibration`` (false alarms) and ``power``.
``distances`` measures how far the members drift apart, and ``growth`` finds when that stops.
"""
