"""Named arrays in files or in memory, behind one small interface, ``container.Container``.

``opening`` tells a path's format and opens it as ``classic``, ``netcdf4`` or ``arrays`` (Zarr, xarray).
``netcdf4`` files with one ``signature`` share a ``header``. It reads their chunks itself where it can
(``hdf5``, ``filters``, ``raw``), and leaves to ``plain_hdf5`` what the NetCDF library does not show.
``components`` splits complex and compound variables.
Containers give stored numbers, and ``encoding`` turns those into values.
"""
