"""`ox.check`: the faults of a model."""
