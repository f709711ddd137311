"""The pictures of the ensemble commands.

``verdict`` chooses those of a comparison. A failure opens with ``history`` (when) and ``shifts`` (where).
``maps`` turns any grid into pixels, and ``field_panels`` has the parts that a field's figures share.
``trials`` draws false alarms and power.
"""
