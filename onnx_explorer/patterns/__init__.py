"""What the parts of a model are: its groups, and what only serves another node. It knows nothing of drawing."""
