"""Which sizes a model accepts, for a run that failed on one."""
