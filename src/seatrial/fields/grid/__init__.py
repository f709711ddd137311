"""Where the cells lie.

``coordinates`` says whether two files have one grid. If they are pieces of one, ``layout`` fits them together
and a ``mosaic`` reads them as one file. ``finder`` gives a field its levels, positions and areas, from its
own file or a mesh; ``floor`` finds a sea floor of plain zeros; and ``geometry`` checks the sides against each
other.
"""
