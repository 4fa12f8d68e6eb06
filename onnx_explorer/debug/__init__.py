"""Running a model to see what it does: traces, causes, comparisons and profiles."""
