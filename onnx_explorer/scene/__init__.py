"""What the graph looks like: boxes, edges and overlays, as plain geometry."""
