"""When each record is, and which of them count.

``axes`` reads one file's times, with ``calendars``, and ``timeline`` joins a member's files. ``choosing``
turns ``--period`` into records, for which bare stamps may be read as ``intervals``. ``period`` finds those
records in every member, and weights them.
"""
