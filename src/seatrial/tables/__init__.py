"""Tables of runs, and conditions on them."""
