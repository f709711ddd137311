"""Model output as blocks of (member, cell), with masks and weights."""
