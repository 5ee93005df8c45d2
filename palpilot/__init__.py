"""Punctuated Anytime Learning for Xpilot.

The packages beside this one have common names, and Python looks in a script's folder first. So
they are imported here, from this package's own folder, before a user's `agent.py` can stand in.
"""

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

__version__ = "0.3.0"


def _import_ours(name: str) -> None:
    ours = PathFinder.find_spec(name, [os.path.dirname(__path__[0])])  # noqa: PTH120
    assert ours is not None
    assert ours.loader is not None
    if name in sys.modules:
        found = sys.modules[name].__spec__
        if found is None or found.origin != ours.origin:
            theirs = found and (found.origin or next(iter(found.submodule_search_locations or ())))
            raise ImportError(f"palpilot needs the module name {name!r}; rename {theirs}")
        return
    module = sys.modules[name] = module_from_spec(ours)
    ours.loader.exec_module(module)
    hidden = PathFinder.find_spec(name)
    if hidden is None or hidden.origin in (None, ours.origin):
        return

    def missing(member: str) -> None:
        if member.startswith("_") or PathFinder.find_spec(member, module.__path__):
            raise AttributeError(member)  # the import system is looking for one of our modules
        raise ImportError(f"palpilot needs the module name {name!r}; rename {hidden.origin}")

    vars(module)["__getattr__"] = missing


if os.name == "nt":
    raise SystemExit("error: palpilot does not run on Windows itself; use WSL or Docker")
for _name in ("agent", "arena", "learner", "protocol"):
    _import_ours(_name)
