"""Documents for the crash commands: ``analysis`` for ``crashes``, and ``predictions`` for ``predict``.

``analysis`` takes its sections from ``limits``, ``modes``, ``advice``, ``skill``, ``inputs`` and ``methods``,
and their pictures from ``figures/``. All share ``labels``.
"""
