"""The forms that a table comes in.

In text, ``layout`` finds the rows and ``header`` their names. ``compressed`` unpacks a file, and ``netcdf``
and ``arrays`` make rows of what has none.
"""
