"""When each record is, and which of them count.

``axes`` finds the variables that date a file's records, and ``stamps`` reads them, with ``calendars``.
``timeline`` joins a member's files. ``choosing`` turns ``--period`` into records, for which bare stamps may
be read as ``intervals``. ``period`` finds those records in every member, and weights them.
"""
