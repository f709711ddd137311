"""What a developer needs after the verdict. Nothing here has a say in the p-value.

``onset`` says when a difference starts, and ``change`` where a field moved. ``shift_maps`` and ``onset_maps``
keep the data of their pictures. ``outliers`` are members that stand apart, and ``doubts`` qualify a pass.
"""
