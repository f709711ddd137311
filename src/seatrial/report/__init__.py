"""Results as words, tables and figures. Nothing is computed here that a result lacks.

``comparison/``, ``crashes/``, ``study`` and ``demo`` turn findings into a ``Document``, and ``render/`` shows
it. ``field_figures`` is public: it draws any compared field.
"""
