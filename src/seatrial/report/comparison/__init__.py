"""Documents for the ensemble commands, with their pictures in ``figures/``.

``verdict`` and its ``headline`` serve ``compare``, and ``trials`` serves ``calibrate`` and ``power``.
``growth`` and ``baseline`` have one each. ``account`` adds what was read, and ``junit`` serves CI.
"""
