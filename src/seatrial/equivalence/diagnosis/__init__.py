"""What a developer needs after the verdict: where a field moved (``change``), and which members stand apart
(``outliers``). Neither has a say in the p-value.
"""
