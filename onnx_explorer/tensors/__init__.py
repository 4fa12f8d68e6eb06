"""Element types, decoding, windows and statistics."""
