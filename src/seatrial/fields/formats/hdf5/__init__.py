"""NetCDF-4 files and any other HDF5, behind ``netcdf4.Netcdf4File``.

Files with one ``signature`` share a ``header``, which the NetCDF library describes once. Values come straight
from their ``chunks``, through the ``filters`` that we know. ``plain`` asks HDF5 for everything else.
"""
