"""Results as documents and figures, for the terminal, Markdown and one self-contained page."""
