"""Functions of the running program, entered where a pilot's file is expected."""

import re
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from os import fspath
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

lent: dict[str, Any] = {}


@contextmanager
def as_names(entrants: Sequence[Any]) -> Iterator[list[str]]:
    """Each function gets a policy file that works in this process only, until the block ends.

    No two such files are alike, so the results that are kept for one are never taken for another's.
    """
    keys = {place: uuid.uuid4().hex for place, it in enumerate(entrants) if callable(it)}
    lent.update({key: entrants[place] for place, key in keys.items()})
    try:
        with TemporaryDirectory(prefix="palpilot-") as folder:
            yield [
                _policy_file(Path(folder, str(place + 1)), keys[place])
                if place in keys
                else fspath(it)
                for place, it in enumerate(entrants)
            ]
    finally:
        for key in keys.values():
            del lent[key]


def _policy_file(folder: Path, key: str) -> str:
    name = re.sub(r"\W", "", getattr(lent[key], "__name__", type(lent[key]).__name__))[:60]
    folder.mkdir()
    path = folder / f"{name or 'policy'}.py"
    path.write_text(f"from {__name__} import lent\npolicy = lent[{key!r}]\n")
    return str(path)
