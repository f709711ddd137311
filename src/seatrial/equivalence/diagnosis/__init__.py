"""What a developer needs after the verdict: where a field moved (``change``), the data of its pictures
(``shift_maps``), and which members stand apart (``outliers``). None has a say in the p-value.
"""
