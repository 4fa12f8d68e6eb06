"""Following a size that an export baked in through a graph, and rewriting the constants that hold it."""
