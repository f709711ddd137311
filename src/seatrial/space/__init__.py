"""``parameters`` map a model's values to the unit cube and back, and ``designs`` sample that cube."""
