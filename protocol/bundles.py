"""A user's file together with the files that it draws on: finding, comparing and loading them.

A Python file draws on the modules that it imports from its own folder, and a champion file on its
pilot. They are found by reading, never by running. Each Python file is loaded from the bytes that
were digested, into a namespace of its own, so that a later edit cannot reach a lazy import and two
folders' modules of one name never meet.

That code gives a file its digest, which must be known before it runs. All else that it imports or
reads is observed as it runs, as its `Inputs`. A copy that a run or a study keeps has their journal.
"""

import ast
import builtins
import codecs
import hashlib
import importlib
import sys
import traceback
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, lru_cache
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from protocol.champions import read_champion
from protocol.inputs import OWNER, Inputs, add_to_journal, changed, changed_files, read_journal
from protocol.plumbing.errors import InputError
from protocol.plumbing.files import write_whole
from protocol.plumbing.processes import PACKAGE_ROOT, PACKAGES

MAX_FILE_BYTES = 64_000_000
KEPT = "files"  # the folder of a run's or a study's copies
JOURNAL = ".inputs-1.jsonl"  # beside a kept copy; the number is that of its format
_NAMESPACE_PREFIX = "palpilot_file_"

_inputs: dict[tuple[Path, str], Inputs] = {}  # by place and digest
_namespaces: dict[str, "_Namespace"] = {}


@dataclass(frozen=True, eq=False)
class Bundle:
    path: Path  # the user's file, absolute
    files: Mapping[str, bytes]  # by their paths within its folder; the user's file is the first

    @classmethod
    def of(cls, path: Path) -> Self:
        files = {path.name: _read(path)}
        if path.suffix.lower() == ".py":
            _add_imported(path.resolve().parent, path.name, files)
        elif pilot := _pilot_file_of(path):
            files |= cls.of(pilot).files
        return cls(path.resolve().with_name(path.name), files)

    @cached_property
    def digest(self) -> str:
        """Line endings, a byte-order mark, and the name and place of the file do not count."""
        own, *others = self.files
        digest = hashlib.sha256(_plain(self.files[own]))
        for name in sorted(others):
            digest.update(b"\0%b\0%b" % (name.encode(), _plain(self.files[name])))
        return digest.hexdigest()[:16]

    @property
    def origin(self) -> Path:
        """The file that this one was copied from, while its folder exists; or else this one."""
        kept = self.path.parent / KEPT / self.digest / self.path.name  # if it is in a run's folder
        notes = filter(Path.is_file, map(_origin_note, (self.path, kept)))
        origin = next((Path(note.read_text("utf-8")) for note in notes), self.path)
        return origin if origin.parent.is_dir() else self.path

    @cached_property
    def code(self) -> "Bundle":
        """Its own, or those of a champion's pilot."""
        first = next((name for name in self.files if name.lower().endswith(".py")), self.path.name)
        return self if first == self.path.name else self.of(self.path.with_name(first))

    @property
    def inputs(self) -> Inputs:
        """What its code has read in this process so far. They start afresh if any has changed."""
        code = _as_original(self.code)
        home, inputs = code.origin.parent, _inputs.get((code.path, code.digest))
        if inputs is None or inputs.home != home or changed(inputs.seen, home):
            if inputs:
                inputs.forget_modules()
            files = (str(place / name) for place in (home, code.path.parent) for name in code.files)
            inputs = _inputs[code.path, code.digest] = Inputs(home, files)
        if (journal := self.path.with_name(JOURNAL)).is_file():
            inputs.journal = journal
            add_to_journal(journal, inputs.seen)
        return inputs

    def changed_since(self, kept: Path) -> list[str]:
        """The files that its copy in this folder read, and that it would now find changed."""
        return changed_files(read_journal(kept / JOURNAL), self.code.origin.parent)

    def keep_in(self, folder: Path) -> Path:
        """Returns a copy whose inputs are recorded. Any that have changed are taken as they are."""
        copy, journal = self.copy_to(folder, note_origin=True), folder / JOURNAL
        if copy.suffix.lower() == ".py" or self.code is not self:
            self.code.copy_to(folder, note_origin=True)
            seen = read_journal(journal)
            if (outdated := changed(seen, self.code.origin.parent)) or not seen:
                write_whole(journal, "")
                add_to_journal(journal, {name: seen[name] for name in seen.keys() - outdated})
            _ = self.of(copy).inputs  # with those that the original has read already
        return copy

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
        if note_origin:
            write_whole(_origin_note(folder / self.path.name), str(self.origin))
        return folder / self.path.name


def fingerprint(path: Path) -> str:
    return Bundle.of(path).digest


def load_module(path: Path) -> ModuleType:
    """Run the file, once for each place, content and inputs. `__spec__.origin` is its path."""
    bundle = Bundle.of(path)
    inputs, bundle = bundle.inputs, _as_original(bundle)
    place = hashlib.sha256(bytes(bundle.path)).hexdigest()[:8]
    name = f"{_NAMESPACE_PREFIX}{bundle.digest}_{place}"
    if (old := _namespaces.get(name)) is None or old.inputs is not inputs:
        for module in [module for module in sys.modules if module.startswith(name)]:
            del sys.modules[module]
        _namespaces[name] = _Namespace(name, bundle, inputs)
        sys.meta_path[:] = _namespaces[name], *(other for other in sys.meta_path if other != old)
    try:
        loaded = importlib.import_module(f"{name}.{_module_name(bundle.path.name)}")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        importlib.invalidate_caches()  # what it lacks may be installed before the next try
        raise blame(bundle.path, error) from None
    _note_named_files(vars(loaded).get("INPUT_FILES", ()), bundle.path, inputs)
    return loaded


def _as_original(bundle: Bundle) -> Bundle:
    """Where it is unchanged, since errors should name the file that the user would edit."""
    with suppress(InputError):
        if (origin := bundle.origin) != bundle.path:
            original = Bundle.of(origin)
            return original if original.digest == bundle.digest else bundle
    return bundle


def _note_named_files(names: Any, source: Path, inputs: Inputs) -> None:
    """Those that a C library opens, which no hook sees."""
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

    def __init__(self, name: str, bundle: Bundle, inputs: Inputs) -> None:
        self._name, self._sources, self.inputs = name, bundle, inputs
        self._files = {_module_name(file): file for file in bundle.files}
        self._packages = {"", *(it for module in self._files for it in _with_parents(module))}
        self._top_names = {module.partition(".")[0] for module in self._files}
        self._builtins = vars(builtins) | {"__import__": self._import, OWNER: inputs}

    def find_spec(self, fullname: str, *_: object, **__: object) -> ModuleSpec | None:
        namespace, _dot, module = fullname.partition(".")
        if namespace != self._name or not (module in self._files or module in self._packages):
            return None
        file = self._sources.path.parent / self._files.get(module, "__init__.py")
        return ModuleSpec(fullname, self, origin=str(file), is_package=file.name == "__init__.py")

    def exec_module(self, module: ModuleType) -> None:
        if file := self._files.get(module.__name__.partition(".")[2]):
            bundle = self._sources
            module.__file__ = str(bundle.origin.parent / file)
            vars(module)["__builtins__"] = self._builtins
            code = compile(bundle.files[file], bundle.path.parent / file, "exec")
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
        itself = top == self._sources.path.stem and importer == f"{self._name}.{top}"
        if level or itself or top not in self._top_names or _is_ours(name, fromlist or ()):
            module = builtins.__import__(name, globals, locals, fromlist, level)
            if not level and (file := getattr(sys.modules.get(name), "__file__", None)):
                self.inputs.note_module(file)  # if it was loaded already, the hook saw nothing
            return module
        module = builtins.__import__(f"{self._name}.{name}", None, None, fromlist)
        return module if fromlist else sys.modules[f"{self._name}.{top}"]


def _pilot_file_of(champion: Path) -> Path | None:
    try:
        pilot = read_champion(champion).pilot
    except InputError:
        return None  # another kind of file
    return champion.with_name(Path(pilot).name) if pilot.lower().endswith(".py") else None


def _add_imported(folder: Path, file: str, files: dict[str, bytes]) -> None:
    for name, members, level in _imports(files[file]):
        if level:
            above = Path(file).parts[:-level]
            name = ".".join([*above, name]).strip(".")
        elif _is_ours(name, members):
            _refuse_clash(folder, name)
            continue
        for module in (*_with_parents(name), *(f"{name}.{it}".lstrip(".") for it in members)):
            found = _file_of(folder, module)
            if found and found not in files:
                files[found] = _read(folder / found)
                _add_imported(folder, found, files)


@lru_cache(256)
def _imports(source: bytes) -> list[tuple[str, tuple[str, ...], int]]:
    """The module, the names taken from it and the leading dots, of each import statement."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []  # loading it will name the line
    found: list[tuple[str, tuple[str, ...], int]] = []
    for node in nodes:
        if isinstance(node, ast.Import):
            found += [(alias.name, (), 0) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            found.append((node.module or "", tuple(it.name for it in node.names), node.level))
    return found


def _is_ours(name: str, members: Sequence[str]) -> bool:
    """Whether an import names a module of palpilot's. `from agent import Policy` does not."""
    if name.partition(".")[0] not in PACKAGES:
        return False
    modules = [name] if "." in name else [f"{name}.{member}" for member in members]
    return name == "palpilot" or any(_file_of(PACKAGE_ROOT, module) for module in modules)


def _refuse_clash(folder: Path, name: str) -> None:
    theirs = folder / name.partition(".")[0]
    if "." in name and _file_of(folder, name) and not (theirs / "py.typed").exists():
        raise InputError(f"{name} is also a module of palpilot's; rename {theirs}")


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


def _origin_note(path: Path) -> Path:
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


def _plain(content: bytes) -> bytes:
    return content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n").replace(b"\r", b"\n")
