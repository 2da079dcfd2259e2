"""Evolution runs, the sealed test, and promotion."""
