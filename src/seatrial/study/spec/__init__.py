"""What a study asks for.

``file`` reads it, or ``from_python`` builds it, and checks it against ``schema``. ``plan`` gives each run its
values, from a design, an ``imported`` table or ``seeds``. ``templates`` and ``input_files`` say what a run's
folder gets, with ``globs``, and ``programs`` finds those that its scripts start.
"""
