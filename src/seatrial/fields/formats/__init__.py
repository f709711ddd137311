"""Named arrays in files or in memory, behind one small interface."""
