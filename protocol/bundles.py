"""A user's file with the code that it draws on. It can be kept, sent, located and loaded.

A Python file draws on the modules that it imports from its own folder, and a champion file on its
pilot. They give it a digest, which must be known before it runs, so one scan of the source finds
them. All else that it imports or reads is observed as it runs, as its `Inputs`.

A bot's arguments follow its name, as in `bot.py 0110`, or lie beside it in `bot.args`. Either way
they are that file of its bundle, so every copy has them.

A run or a study keeps a copy in `files/DIGEST/`, so that no later copy overwrites it. Beside it are
a note of where the original lies, and the journal of its inputs.

Each Python file is loaded from the bytes that were digested, into a namespace of its own, so that a
later edit cannot reach a lazy import and two folders' modules of one name never meet.
"""

import ast
import builtins
import codecs
import hashlib
import importlib
import os
import re
import shlex
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, Self

from protocol.champions import read_champion
from protocol.inputs import OWNER, Inputs, Seen, digest_of, observing
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import write_whole
from protocol.plumbing.processes import PACKAGE_ROOT, PACKAGES

MAX_FILE_BYTES = 64_000_000
KEPT = "files"  # the folder of a run's or a study's copies
ARGUMENTS = ".args"
JOURNAL = ".inputs-1.jsonl"  # beside a kept copy; the number is that of its format
_NAMESPACE_PREFIX = "palpilot_file_"
# A C library opens these, unseen. Other files that code names may be outputs, or a sensor's.
_MODEL = re.compile(rb"""["']([\w./ -]{1,200}\.(?:xml|mjb|urdf|sdf|stl|obj|onnx|tflite))["']""")
_WITH_ARGUMENTS = re.compile(r"(.+?\.py)\s+(.*)", re.IGNORECASE | re.DOTALL)

_namespaces: dict[str, "_Namespace"] = {}


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path  # the user's file, absolute
    files: Mapping[str, bytes]  # by their paths within its folder; the user's file is the first
    digest: str  # line endings, a byte-order mark, and the file's name and place do not count
    folder: str  # the name of its copy's folder
    origin: Path  # the file that it was copied from, while that one's folder exists; or else `path`
    code: "Bundle | None"  # a champion's pilot file

    @classmethod
    def of(cls, path: Path) -> Self:
        path, arguments = split_arguments(path)
        files, code = {path.name: _read(path)}, None
        if path.suffix.lower() == ".py":
            _add_imported(path.resolve().parent, path.name, files)
            if (beside := path.with_suffix(ARGUMENTS)).is_file() or arguments:
                files[beside.name] = arguments.encode() or _read(beside)
        elif code := _pilot_of(path):
            files |= code.files
        path, digest = path.resolve().with_name(path.name), _digest(files)
        kept = path.parent / KEPT / digest / path.name  # if it is in a run's folder
        notes = filter(Path.is_file, map(origin_note, (path, kept)))
        origin = next((Path(note.read_text("utf-8")) for note in notes), path)
        return cls(path, files, digest, digest, origin if origin.parent.is_dir() else path, code)

    @classmethod
    def of_each(cls, paths: Iterable[str]) -> dict[str, Self]:
        """The same code from a further folder is kept apart, since its data may differ."""
        homes: dict[str, dict[Path | None, int]] = {}
        # A condition may only look like a file.
        files = (path for path in paths if os.path.isfile(split_arguments(path)[0]))  # noqa: PTH113
        bundles = {path: cls.of(Path(path)) for path in files}
        for path, bundle in bundles.items():
            known = homes.setdefault(bundle.digest, {})
            if earlier := known.setdefault(bundle.home if bundle.is_code else None, len(known)):
                bundles[path] = replace(bundle, folder=f"{bundle.digest}-{earlier + 1}")
        return bundles

    @property
    def is_code(self) -> bool:
        return (self.code or self).path.suffix.lower() == ".py"

    @property
    def arguments(self) -> list[str]:
        """Split as a shell would."""
        try:
            return shlex.split(_plain(self.files.get(self.path.stem + ARGUMENTS, b"")).decode())
        except ValueError as error:
            raise InputError(f"{self.origin}: cannot read its arguments: {error}") from None

    @property
    def home(self) -> Path:
        """The user's own folder, where its code finds its data."""
        return (self.code or self).origin.parent

    @property
    def inputs(self) -> Inputs:
        """What its code has read in this process so far. They start afresh if any has changed."""
        return _namespace_of(self).inputs

    def copy_to(self, folder: Path, note_origin: bool = False) -> Path:
        """Returns the copy of the user's file.

        With `note_origin`, the copy's `__file__` names the original, so that it still finds the
        data that it reads from beside itself.
        """
        for name, content in self.files.items():
            copy = folder / name
            if not copy.is_file() or copy.read_bytes() != content:
                copy.parent.mkdir(parents=True, exist_ok=True)
                write_whole(copy, content)
        for bundle in filter(None, (self, self.code)) if note_origin else ():
            write_whole(origin_note(folder / bundle.path.name), str(bundle.origin))
        return folder / self.path.name

    def folder_in(self, directory: Path) -> Path:
        return directory / KEPT / self.folder

    def journal(self, folder: Path) -> Inputs:
        """What its copy in this folder has read."""
        inputs, journal = Inputs(self.home), folder / JOURNAL
        inputs.add_lines(journal.read_bytes() if journal.is_file() else b"")
        return replace(inputs, journal=journal)

    def changed_since(self, folder: Path) -> list[str]:
        """The files that its copy in this folder read, and that it would now find changed."""
        return list(self.journal(folder).changed().values())

    def keep_in(self, directory: Path) -> Path:
        """Returns a copy whose inputs are recorded. Any that have changed are taken as they are."""
        copy = self.copy_to(self.folder_in(directory), note_origin=True)
        if self.is_code:
            old = self.journal(copy.parent)
            if (outdated := old.changed()) or not old.seen:
                write_whole(copy.with_name(JOURNAL), "")
                standing = {name: old.seen[name] for name in old.seen if name not in outdated}
                self.journal(copy.parent).add(standing)
            _namespace_of(self.of(copy))  # which adds what the original has read already
        return copy

    def locate(self, directory: Path) -> Path:
        """Its copy there, or a temporary one if it was sent to a machine that cannot see that."""
        copy = self.folder_in(directory) / self.path.name
        if copy.is_file() and fingerprint(copy) == self.digest:
            return copy
        scratch = Path(scratch_folder().name)
        return self.keep_in(scratch) if directory == scratch else self.locate(scratch)

    def reads(self, directory: Path) -> Seen:
        """What the copy that `locate` gives has read, for that machine to send back."""
        return self.journal(self.locate(directory).parent).seen

    def add_reads(self, directory: Path, seen: Seen) -> None:
        """A file that only the other machine has cannot be checked here."""
        here = {name: seen[name] for name in seen if name[0] != "/" or digest_of(name)}
        self.journal(self.folder_in(directory)).add(here)


def split_arguments(name: Path | str) -> tuple[Path, str]:
    """`bot.py 0110` as the file and the rest, unless that is all one file's name."""
    parts = None if os.path.isfile(name) else _WITH_ARGUMENTS.fullmatch(str(name))  # noqa: PTH113
    return (Path(parts[1]), parts[2]) if parts else (Path(name), "")


def fingerprint(path: Path) -> str:
    return Bundle.of(path).digest


def load_module(path: Path) -> ModuleType:
    """Run the file, once for each place, content and inputs. `__spec__.origin` is its path."""
    if split_arguments(path)[1]:
        raise InputError(f"{path}: only a bot takes arguments")
    namespace = _namespace_of(Bundle.of(path))
    source = namespace.bundle.path
    if namespace not in sys.meta_path:
        sys.meta_path.insert(0, namespace)
    try:
        with observing():
            loaded = importlib.import_module(f"{namespace.name}.{_module_name(source.name)}")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        importlib.invalidate_caches()  # what it lacks may be installed before the next try
        raise blame(source, error) from None
    _note_named_files(vars(loaded).get("INPUT_FILES", ()), source, namespace.inputs)
    for name in _MODEL.findall(b"".join(namespace.bundle.files.values())):
        if os.path.isfile(model := namespace.inputs.home / name.decode()):  # noqa: PTH113
            namespace.inputs.note(str(model))
    return loaded


def _namespace_of(bundle: Bundle) -> "_Namespace":
    code = bundle.code or bundle
    with suppress(InputError):  # errors should name the file that the user would edit
        if code.origin != code.path and (original := Bundle.of(code.origin)).digest == code.digest:
            code = original
    name = f"{_NAMESPACE_PREFIX}{code.digest}_{hashlib.sha256(bytes(code.path)).hexdigest()[:8]}"
    old = _namespaces.get(name)
    if old is None or old.inputs.home != code.home or old.inputs.changed():
        if old:
            old.forget()
        _namespaces[name] = _Namespace(name, code)
    if (journal := bundle.path.with_name(JOURNAL)).is_file():
        _namespaces[name].inputs.journal = journal
        bundle.journal(journal.parent).add(dict(_namespaces[name].inputs.seen))
    return _namespaces[name]


def _note_named_files(names: Any, source: Path, inputs: Inputs) -> None:
    """Any others that no hook sees, such as the meshes that a model names."""
    names = [names] if isinstance(names, str | Path) else names
    if not isinstance(names, list | tuple) or not all(isinstance(n, str | Path) for n in names):
        raise InputError(f"{source}: INPUT_FILES must be a list of paths")
    for path in (inputs.home / Path(name).expanduser() for name in names):
        if not path.exists():
            raise InputError(f"{source}: INPUT_FILES names {path}, which does not exist")
        for file in path.rglob("*") if path.is_dir() else [path]:
            inputs.note(str(file))


def blame(path: Path, error: BaseException) -> InputError:
    """The error as one line that points at the last line of the user's that it passed through."""
    places = [
        f"{frame.f_code.co_filename}:{line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_code.co_filename == str(path)
        or str(frame.f_globals.get("__name__")).startswith(_NAMESPACE_PREFIX)
    ]
    reason = str(error).strip().partition("\n")[0]
    if isinstance(error, SyntaxError) and Path(error.filename or "").is_relative_to(path.parent):
        places, reason = [f"{error.filename}:{error.lineno}"], error.msg
    return InputError(f"{places[-1] if places else path}: {type(error).__name__}: {reason}")


class _Namespace(MetaPathFinder, Loader):
    """Imports one `Bundle` as a package with a private name.

    Its modules get an `__import__` of their own, which turns `import helper` into an import
    from that package.
    """

    def __init__(self, name: str, bundle: Bundle) -> None:
        self.name, self.bundle = name, bundle
        places = bundle.home, bundle.path.parent
        code = frozenset(str(place / file) for place in places for file in bundle.files)
        self.inputs = Inputs(bundle.home, code)
        self._files = {_module_name(file): file for file in bundle.files}
        self._packages = {"", *(name for module in self._files for name in _with_parents(module))}
        self._builtins = vars(builtins) | {"__import__": self._import, OWNER: self.inputs}

    def forget(self) -> None:
        """So that the next import runs its modules again."""
        self.inputs.forget_modules()
        for module in [module for module in sys.modules if module.startswith(self.name)]:
            del sys.modules[module]
        if self in sys.meta_path:
            sys.meta_path.remove(self)

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        namespace, _dot, module = fullname.partition(".")
        if namespace != self.name or not (module in self._files or module in self._packages):
            return None
        file = self.bundle.path.parent / self._files.get(module, "__init__.py")
        return ModuleSpec(fullname, self, origin=str(file), is_package=file.name == "__init__.py")

    def exec_module(self, module: ModuleType) -> None:
        if file := self._files.get(module.__name__.partition(".")[2]):
            module.__file__ = str(self.bundle.home / file)
            vars(module)["__builtins__"] = self._builtins
            code = compile(self.bundle.files[file], self.bundle.path.parent / file, "exec")
            exec(code, vars(module))

    def _import(
        self,
        name: str,
        globals: Mapping[str, Any] | None = None,
        locals: Mapping[str, Any] | None = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        top = name.partition(".")[0]
        # A file called gymnasium.py that imports gymnasium means the library.
        importer = (globals or {}).get("__name__")
        itself = top == self.bundle.path.stem and importer == f"{self.name}.{top}"
        if level or itself or top not in self._packages or _is_ours(name, fromlist or ()):
            module = builtins.__import__(name, globals, locals, fromlist, level)
            if not level and (file := getattr(sys.modules.get(name), "__file__", None)):
                self.inputs.note_module(file)  # if it was loaded already, the hook saw nothing
            return module
        module = builtins.__import__(f"{self.name}.{name}", None, None, fromlist)
        return module if fromlist else sys.modules[f"{self.name}.{top}"]


def _pilot_of(champion: Path) -> Bundle | None:
    try:
        pilot = Path(read_champion(champion).pilot).name
    except InputError:
        return None  # another kind of file
    return Bundle.of(champion.with_name(pilot)) if pilot.lower().endswith(".py") else None


def _add_imported(folder: Path, file: str, files: dict[str, bytes]) -> None:
    for name, members, level in imports_of(files[file]):
        if level:
            above = Path(file).parts[:-level]
            name = ".".join([*above, name]).strip(".")
        elif _is_ours(name, members):
            theirs = folder / name.partition(".")[0]
            if "." in name and _file_of(folder, name) and not (theirs / "py.typed").exists():
                raise InputError(f"{name} is also a module of palpilot's; rename {theirs}")
            continue
        for module in (*_with_parents(name), *(f"{name}.{part}".lstrip(".") for part in members)):
            found = _file_of(folder, module)
            if found and found not in files:
                files[found] = _read(folder / found)
                _add_imported(folder, found, files)


def nodes_of(source: bytes) -> list[ast.AST]:
    """Its whole syntax, with the module first. None if it is faulty; running it will say where."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []


@lru_cache(256)
def imports_of(source: bytes) -> list[tuple[str, list[str], int]]:
    """The module, the names taken from it and the leading dots, of each import statement."""
    found: list[tuple[str, list[str], int]] = []
    for node in nodes_of(source):
        if isinstance(node, ast.Import):
            found += [(alias.name, [], 0) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found.append((node.module or "", [alias.name for alias in node.names], node.level))
    return found


def _is_ours(name: str, members: Sequence[str]) -> bool:
    """Whether an import names a module of palpilot's. `from agent import Policy` does not."""
    if name.partition(".")[0] not in PACKAGES:
        return False
    modules = [name] if "." in name else [f"{name}.{member}" for member in members]
    return name == "palpilot" or any(_file_of(PACKAGE_ROOT, module) for module in modules)


def _file_of(folder: Path, module: str) -> str | None:
    stem = module.replace(".", "/")
    candidates = (f"{stem}/__init__.py", f"{stem}.py") if module else ()
    return next((file for file in candidates if (folder / file).is_file()), None)


def _with_parents(module: str) -> Iterator[str]:
    return (module.rsplit(".", depth)[0] for depth in range(module.count(".") + 1))


def _module_name(file: str) -> str:
    parts = Path(file).with_suffix("").parts
    parts = parts[:-1] if parts[-1] == "__init__" and len(parts) > 1 else parts
    return ".".join(part.replace(".", "_") for part in parts)


def origin_note(path: Path) -> Path:
    return path.with_name(f".{path.name}.origin")


def _read(path: Path) -> bytes:
    try:
        if not path.is_file() and path.exists():
            raise InputError(f"{path}: it is not a file")
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path}: the file is over {MAX_FILE_BYTES} bytes")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _digest(files: Mapping[str, bytes]) -> str:
    own, *others = files
    named = (b"\0%b\0%b" % (name.encode(), _plain(files[name])) for name in sorted(others))
    return hashlib.sha256(b"".join([_plain(files[own]), *named])).hexdigest()[:16]


def _plain(content: bytes) -> bytes:
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


@cache
def scratch_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="palpilot-files-")
