"""From planned runs to running processes.

A ``recipe`` turns a run's values into an order. The ``controller`` holds each ``open_folder``, and hands the
orders to a ``backend``: ``local``, or ``batch`` with its ``queues``. ``progress`` shows how far it is,
and ``build`` runs the study's build command.
"""
