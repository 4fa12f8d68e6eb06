"""Running models in the worker process."""
