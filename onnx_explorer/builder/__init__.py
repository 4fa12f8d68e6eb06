"""`ox.Builder`, and the handles that it gives out."""
