"""Results as words, tables and figures. Nothing is computed here that a result lacks.

``comparison/``, ``crashes/``, ``study`` and ``demo`` turn findings into a ``Document``, and ``render/`` shows
it. ``field_figures`` is public: it draws any compared field.
"""

import logging

from seatrial.runtime.caches import as_our_note

logging.getLogger("matplotlib.font_manager").addFilter(as_our_note)
