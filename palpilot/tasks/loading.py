"""The task that the settings ask for."""

from pathlib import Path

from palpilot.settings import Settings, TaskSettings, validated
from palpilot.tasks.base import Task


def load_task(settings: TaskSettings) -> Task:
    # Imported here so that commands with no game to play do not wait for numba.
    if settings.task:
        from palpilot.tasks.file.task import UserTask

        return UserTask(Path(settings.task), settings)
    from palpilot.tasks.xpilot.task import XpilotTask

    return XpilotTask(settings)


def with_task_defaults(settings: Settings) -> Settings:
    """With a task file's own defaults, wherever nothing else was given."""
    if not settings.task:
        return settings
    from palpilot.tasks.file.task import UserTask

    return validated(UserTask(Path(settings.task), settings).defaults() | settings.given())
