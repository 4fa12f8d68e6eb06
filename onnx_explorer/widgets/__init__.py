"""The Jupyter widgets: thin hosts for the states in `viewer/`."""
