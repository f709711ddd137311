"""The process that makes one run: ``python -m seatrial.study.worker``.

It takes the run's folder (``tenancy``), and sees that the model's ``inputs`` are unchanged.
It writes the ``perturbation``, starts the command (``processes``) or calls the ``function``, and keeps
``watch`` for the timeout and for ``error_lines``. Then ``judge`` gives the outcome, with the help of
``printed_numbers``, and ``metrics`` reads its numbers. All read text through ``logs``.
"""
