"""The read-only model: graphs, nodes, values, attributes and operator schemas."""
