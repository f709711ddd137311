"""What the user named, turned into ensembles, pools and tables of runs.

``ensembles`` tells a folder from a glob, a baseline, a study or a table (``member_table``), and opens it.
``pools`` prepares ensembles for many draws, and ``runs`` opens the table of a crash analysis, after
``joining`` a design to its outputs. ``account`` is what a result remembers of all that was used and left out.
``harmless`` gives the fields their allowances.
"""
