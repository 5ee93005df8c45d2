"""How many threads are worth running."""

from joblib import cpu_count


def usable_cores() -> int:
    """The cores that this process may use, within a container's CPU quota."""
    return int(cpu_count())
