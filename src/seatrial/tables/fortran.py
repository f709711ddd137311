"""Numbers as Fortran writes them: 1.5D+03, and 0.15-100 where three digits leave no room for the letter."""

# A pattern and its replacement, in the syntax that Python's and Arrow's regular expressions share.
EXPONENT = r"([\d.])(?:[dDqQ]([-+]?\d+)|([-+]\d{3}))$"
WITH_E = r"\1e\2\3"
