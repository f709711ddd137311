"""From planned runs to running processes.

A ``recipe`` turns a run's values into an order. The ``controller`` holds each ``open_folder``, and hands the
orders to a ``backend``: ``local``, or ``batch/``. ``rerun`` chooses runs to make again, ``progress`` shows
how far the study is, and ``build`` runs its build command.
"""
