"""What the graph looks like: folding, groups and layout, as plain geometry."""
