"""Reading the values.

A ``stored_ensemble`` serves blocks of time means from each field's ``records``, by way of ``bands`` where
they are compressed, and of ``condensing`` where the records are many and small. ``series`` serves the records
themselves, ``averaging`` takes their means, and ``kernels`` has the compiled passes.
"""
