"""`ox.summary`: what a model is made of, and what it costs."""
