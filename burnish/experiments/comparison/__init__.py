"""Several optimizers on the same cases, models and budget. A comparison reports, and cannot promote."""
