"""Documents for the crash commands: ``analysis`` for ``crashes``, with sections from ``inputs`` and
``skill``, and ``predictions`` for ``predict``. The ``*_figures`` share ``axes`` and ``labels``.
"""
