"""`ox.edit.merge`: two models made to agree, in opsets, sizes and names, and then joined."""
