"""Named arrays in files or in memory, behind one small interface, ``container.Container``.

``opening`` tells a path's format and opens it as ``classic``, ``hdf5/`` or ``arrays`` (Zarr, xarray).
``raw`` reads bytes at known offsets, and ``components`` splits complex and compound variables.
Containers give stored numbers, and ``encoding`` turns those into values.
"""
