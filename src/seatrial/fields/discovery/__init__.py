"""From a folder of files to streams of runs. Content decides, and ``file_names`` only hint.

``folder`` shows the whole step. Of the ``files``, it takes the ``streams`` of ``history`` that are meant,
and sorts them into ``families`` by their variables. Their ``headers`` give each one's grid and times, from
which ``members`` finds the runs. ``separation`` parts nests and other streams of the same variables, and
``runs`` joins each run's pieces. What is left in doubt becomes one of the ``questions``, with the help of
``likeness``. ``absent`` names the members that should be there too, and ``ensemble_means`` one that
should not.
"""
