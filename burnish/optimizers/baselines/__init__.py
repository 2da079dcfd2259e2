"""The optimizers that Burnish's own are measured against, on the same runner, judge, journal and budget."""
