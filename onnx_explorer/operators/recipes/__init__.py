"""Examples that are small enough to follow by eye. Each is named for what it shows."""
