"""A run as users meet it: starting, resuming, pausing and reading one."""
