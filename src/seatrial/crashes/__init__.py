"""Why does it crash? Committees, skill, sensitivity and advice."""
