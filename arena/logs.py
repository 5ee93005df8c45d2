"""What the arena says in the log, where every new game would otherwise say it again."""

from functools import cache

import structlog


@cache
def log_once(level: str, event: str, **details: str) -> None:
    getattr(structlog.get_logger(), level)(event, **details)
