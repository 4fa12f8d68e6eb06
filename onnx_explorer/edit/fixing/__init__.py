"""`ox.edit.fix`: which findings have one safe repair, and making those repairs."""
