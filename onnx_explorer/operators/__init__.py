"""The operator reference, and single operators to try out."""
