"""A ``document`` says what a result has to say; ``terminal``, ``markdown`` and ``page`` show it.

``style``, ``canvas`` and ``panels`` give all figures one look, and ``numbers`` and ``names`` all text.
"""
