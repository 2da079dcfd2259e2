"""The optimizers on real models and public data, a run at a time."""
