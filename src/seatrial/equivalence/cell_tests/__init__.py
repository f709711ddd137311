"""The published tests of single cells.

``ranks`` gives both statistics from one ``sorting``. ``ks``, ``cucconi`` and ``ties`` turn them into
p-values, ``results`` gathers those for a block, and ``fdr`` corrects them over a field.
"""
