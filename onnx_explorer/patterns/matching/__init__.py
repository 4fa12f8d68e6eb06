"""Find the places in a model that a pattern describes."""
