"""How large and how long an ensemble must be.

``trials`` repeats the verdict on draws from a pool, for ``calibration`` (false alarms) and ``power``.
``growth`` finds when the members have drifted as far apart as they will.
"""
