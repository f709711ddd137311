"""Model output as an ``ensemble``: blocks of (member, cell), with masks and weights.

``formats/`` opens files, and ``discovery/`` sorts them into members, times and pieces. ``stocktaking`` lists
one ensemble's records (``time/``) and variables in an ``inventory``. ``assembly`` joins the inventories of
all sides: it chooses the ``variables/``, checks their ``grid/``, and applies the user's ``selection``.
``reading/`` then serves the values. All that is particular to one model is in ``conventions``.
"""
