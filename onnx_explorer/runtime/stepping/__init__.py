"""Running a model so that every value can be seen. All of it runs in the worker."""
