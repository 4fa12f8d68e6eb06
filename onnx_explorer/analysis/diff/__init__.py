"""`ox.diff`: what differs between two models."""
