"""A small chaotic ocean model, for the demo and the tests."""
