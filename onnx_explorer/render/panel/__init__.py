"""Descriptions of a model and its parts, for the side panel and for cards."""
