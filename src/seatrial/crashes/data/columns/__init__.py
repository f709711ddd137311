"""What a column's content shows, for ``roles`` to decide on.

``outputs`` and ``labels`` are no parameters. Of those that are, ``scales`` finds the ranges, and ``codes``
the whole numbers that stand for choices.
"""
