"""Each connection is an open file, and a process usually starts with leave for only 1,024."""

import resource

SPARE_FILES = 100  # for all that is not a connection


def allow_connections(wanted: int, files_each: int = 1) -> int:
    """Raise this process's limit as far as is needed and allowed. Returns how many then fit."""
    needed = wanted * files_each + SPARE_FILES
    limit, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
    allowed = needed if ceiling == resource.RLIM_INFINITY else min(needed, ceiling)
    if limit != resource.RLIM_INFINITY and limit < allowed:
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, ceiling))
    return max(0, allowed - SPARE_FILES) // files_each
