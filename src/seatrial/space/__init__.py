"""Parameters, scales and designs."""
