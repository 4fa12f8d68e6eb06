"""The rules of the exercises, in one module for each notebook."""
