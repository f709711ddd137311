"""From sums to one exact p-value.

``labellings`` are the ways to relabel the members. ``statistics`` gives each field's numbers for every
labelling, and ``p_values`` ranks the true one among them. ``usable_members`` refuses what allows no answer,
and ``copies`` finds the members that must not count twice.
"""
