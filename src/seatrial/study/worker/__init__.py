"""The process that makes one run: ``python -m seatrial.study.worker``.

It writes the ``perturbation``, starts the command (``processes``) or calls the ``function``, and then lets
``judge`` give the outcome and ``metrics`` read its numbers.
"""
