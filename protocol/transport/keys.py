"""CURVE keys on disk: a folder for the learner and one for each agent.

    learner/own.key_secret    learner/admitted/NAME.key
    NAME/own.key_secret       NAME/learner.key

No agent's folder holds anything secret of the learner's.
"""

import re
import shutil
import struct
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

import zmq.auth
from zmq.utils import z85

from protocol.plumbing.errors import InputError

LEARNER = "learner"
FIRST_AGENT = "agent"
_OWN = "own"
_KEY_BYTES = 32
_KEPT_KEYS = 8192

Pair = tuple[bytes, bytes]  # a public key, and its secret one


@dataclass(frozen=True)
class LearnerKeys:
    own: Pair
    admitted_folder: Path

    @classmethod
    def load(cls, directory: Path) -> Self:
        folder = _own_folder(directory, LEARNER)
        own = _read_pair(folder)
        if not (folder / "admitted").is_dir():
            raise InputError(f"{folder} has no admitted folder, so these are not a learner's keys")
        for file in (folder / "admitted").glob("*.key"):
            _read(file)
        return cls(own, folder / "admitted")

    def admitted(self) -> dict[str, str]:
        """Agents' names by public key, read anew so that changes need no restart."""
        names = {}
        for file in self.admitted_folder.glob("*.key"):
            try:
                state = file.stat()
                names[_public_key(file, (state.st_ino, state.st_ctime_ns))] = file.stem
            except (InputError, OSError):
                continue  # being written or revoked; its agent will be refused and logged
        return names


@dataclass(frozen=True)
class AgentKeys:
    own: Pair
    learner: bytes

    @classmethod
    def load(cls, directory: Path) -> Self:
        folder = _own_folder(directory, FIRST_AGENT)
        return cls(_read_pair(folder), _read(folder / "learner.key")[0])


def make_keys(directory: Path) -> bool:
    """Make keys for a learner and one agent, unless there are some. Says whether it did."""
    _refuse_own_folder(directory)
    folder = directory / LEARNER
    if (folder / f"{_OWN}.key_secret").exists():
        return False
    _make_pair(folder)
    (folder / "admitted").mkdir(exist_ok=True)
    add_agent(directory, FIRST_AGENT)
    return True


def add_agent(directory: Path, name: str) -> Path:
    admitted = _admission(directory, name)
    if admitted.exists():
        raise InputError(f"{name} is admitted already")
    folder = directory / name
    _make_pair(folder)
    shutil.copy(directory / LEARNER / f"{_OWN}.key", folder / "learner.key")
    shutil.copy(folder / f"{_OWN}.key", admitted)
    return folder


def revoke_agent(directory: Path, name: str) -> None:
    admitted = _admission(directory, name)
    if not admitted.exists():
        names = ", ".join(sorted(file.stem for file in admitted.parent.glob("*.key")))
        raise InputError(f"{name} is not admitted; these are: {names or 'none'}")
    admitted.unlink()


def _admission(directory: Path, name: str) -> Path:
    if not re.fullmatch(r"\w[\w.-]{0,63}", name, re.ASCII) or name.lower() == LEARNER:
        raise InputError(f"{name!r} will not do as a name: use letters, digits, '.', '_' and '-'")
    _refuse_own_folder(directory)
    return LearnerKeys.load(directory).admitted_folder / f"{name}.key"


def _refuse_own_folder(directory: Path) -> None:
    if (directory / f"{_OWN}.key_secret").exists():
        raise InputError(f"{directory} is one folder of keys; give the directory that holds it")


def _own_folder(directory: Path, usual: str) -> Path:
    return directory if (directory / f"{_OWN}.key_secret").exists() else directory / usual


def _make_pair(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{_OWN}.key_secret").touch(mode=0o600)
    zmq.auth.create_certificates(folder, _OWN)


def _read_pair(folder: Path) -> Pair:
    public, secret = _read(folder / f"{_OWN}.key_secret")
    if secret is None:
        raise InputError(f"{folder / _OWN}.key_secret holds no secret key")
    if zmq.curve_public(secret) != public:
        raise InputError(f"{folder / _OWN}.key_secret: its two keys are not a pair")
    return public, secret


@lru_cache(_KEPT_KEYS)
def _public_key(file: Path, _version: tuple[int, int]) -> str:
    """The learner looks at every admitted key each second, and parsing one is slow."""
    return _read(file)[0].decode()


def _read(file: Path) -> tuple[bytes, bytes | None]:
    if not file.exists():
        raise InputError(f"{file} is missing; `palpilot keys DIR` makes keys")
    try:
        public, secret = zmq.auth.load_certificate(file)
        for key in (public, secret or public):
            if len(z85.decode(key)) != _KEY_BYTES:
                raise ValueError
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except (ValueError, LookupError, struct.error):
        raise InputError(f"{file} is damaged, or is not a key file") from None
    return public, secret
