"""A chain of skills, each behind its own gate."""
