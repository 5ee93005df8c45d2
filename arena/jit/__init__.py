"""numba plumbing: decorators, the cache, records, calls by address and random numbers."""
