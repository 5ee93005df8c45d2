"""Users' Python files: loading one, and blaming the right line of it."""

import hashlib
import sys
import traceback
from pathlib import Path
from types import ModuleType

from protocol.common.errors import InputError


def fingerprint(path: Path) -> str:
    """Tells copies of a file apart. Line endings and a byte-order mark do not count."""
    try:
        text = path.read_text("utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from None
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def load_module(path: Path) -> ModuleType:
    """Run the file, once for each place and content."""
    path = path.resolve()
    name = f"palpilot_file_{fingerprint(path)}"
    if name not in sys.modules or sys.modules[name].__file__ != str(path):
        module = sys.modules[name] = ModuleType(name)
        module.__file__ = str(path)
        try:
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except Exception as error:
            del sys.modules[name]
            raise blame(path, error) from None
    return sys.modules[name]


def blame(path: Path, error: BaseException) -> InputError:
    """The error as one line that points at the last line of the file that it passed through."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    reason = str(error).strip().partition("\n")[0]
    if isinstance(error, SyntaxError) and not lines:
        lines, reason = [error.lineno], error.msg
    where = f"{path}:{lines[-1]}" if lines else path
    return InputError(f"{where}: {type(error).__name__}: {reason}")
