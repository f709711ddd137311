"""From sums to one exact p-value. ``weighing`` takes one field, and ``judgement`` all of them.

``labellings`` are the ways to relabel the members. ``statistics``, ``time_statistics``, ``across_fields`` and
``relations`` give numbers for every labelling, out of ``shares`` of variance, and ``p_values`` ranks the true
one among them. ``blow_ups`` finds the members that fail by themselves, ``usable_members`` refuses what allows
no answer, and ``copies`` finds the members that must not count twice.
"""
