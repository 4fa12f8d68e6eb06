"""`ox.Builder`, and the `Var`s that it gives out.

`builder.py` is the public face. It keeps the model so far in a `Construction`, which `node_making.py` adds to.
"""
