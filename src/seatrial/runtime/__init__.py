"""What every workflow needs of the machine.

``cores``, ``processes`` and ``cluster`` spread work, within what ``memory`` allows. ``jit`` runs the loops
that ``compiler`` makes, and ``caches`` keeps them for as long as their ``fingerprint`` holds. ``output``
writes whole or not at all, through ``scratch`` folders, which ``termination`` removes. ``shortage`` names a
lack of disk or memory, and ``progress`` draws a bar.
"""
