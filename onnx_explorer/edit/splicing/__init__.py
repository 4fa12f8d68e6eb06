"""`replace` and `insert`: nodes that a user's function builds, spliced into a model."""
