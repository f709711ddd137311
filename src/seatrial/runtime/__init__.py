"""What every workflow needs of the machine.

``cores`` and ``cluster`` spread work. ``jit`` compiles loops, and keeps them for as long as their
``fingerprint`` holds. ``output`` writes a file or a folder whole or not at all.
"""
