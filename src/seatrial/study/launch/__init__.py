"""From planned runs to running processes.

One of the ``recipes/`` turns a run's values into an order. The ``controller`` holds each ``open_folder``, and
hands the orders to a ``backend``: ``local``, or ``batch/``. ``rerun`` chooses runs to make again, and
``progress`` shows how far the study is.
"""
