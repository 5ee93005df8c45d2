"""What a file's source shows before it runs: its kind, and the data that it seems to name.

No hook sees a C library open a file. So a bot gets true copies of that data, and it counts among
the inputs of a bot or a policy.
"""

import ast
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from arena.bots.folders import UNSEEN
from protocol.bundles import Bundle, imports_of, nodes_of
from protocol.inputs import Inputs
from protocol.plumbing.errors import InputError

LIBRARY = "libpyAI"
MAX_DATA_FILES, MAX_DATA_BYTES = 1000, 100_000_000

_LINKOPING_NAME = re.compile(
    r"\w+Count(Screen|Server)|\w+Xdeg|[gs]etMaxTurn\w+|turn(Deg|Rad|ToRad)|wallFeelerDeg"
    r"|map(Width|Height)(Blocks|Pixels)|radar(Count|Width|Height)"
)
_IMPORT_LINE = re.compile(rf"^\W*(import|from)\s+{LIBRARY}\b".encode(), re.MULTILINE)
_NOT_IN_A_NAME = re.compile(r"[/*?]|\{[^}]*\}|%[\d.]*\w")
_SHORTEST_PART = 3
_FILE_NAME = re.compile(r"[\w./-]{1,200}\.\w+")


def is_bot(bundle: Bundle) -> bool:
    """Whether the file, or a module that it imports from beside it, imports `libpyAI`."""
    return any(map(_imports_library, bundle.files.values()))


def library_names(bundle: Bundle) -> list[str]:
    """The names under which the bot imports the library. Some keep it in a folder of theirs."""
    names = (name for source in bundle.files.values() for name in _imported(source))
    inner = {name.partition(f".{LIBRARY}")[0] for name in names if LIBRARY in name.split(".")[1:]}
    return [LIBRARY, *(f"{package}.{LIBRARY}" for package in sorted(inner))]


def refuse_linkoping(bundle: Bundle) -> None:
    """That fork's module has the same name, but other calls and other meanings."""
    sources = bundle.files.items()
    calls = [(file, *call) for file, source in sources for call in _library_calls(source)]
    if any(name == "thrust" and node.args for _, node, name in calls):
        return  # only Classic's takes an argument
    for file, node, name in calls:
        if name == "thrust" or _LINKOPING_NAME.fullmatch(name):
            raise InputError(
                f"{bundle.path.parent / file}:{node.lineno}: {name}() belongs to the Linköping "
                "fork of Xpilot-AI (XPilot-AI_LiU_fork); only bots for Xpilot-AI Classic can play"
            )


def data_files(bundle: Bundle) -> dict[str, Path]:
    """The files that the bot's code seems to name, by their paths from its folder.

    A file or folder counts if a string in the code is its name, or the start or end of it, as in
    f"pop_{n}.txt". The folder above is searched too if the code mentions ".." or `sys.path`, or
    lies in a package.
    """
    sources = bundle.files.values()
    parts = {part for text in _strings(sources) for part in _NOT_IN_A_NAME.split(text)}
    modules = {name.partition(".")[0] for source in sources for name in _imported(source)}
    ends = tuple(part for part in parts if len(part) >= _SHORTEST_PART)
    home = bundle.origin.parent
    entries = {entry.name: entry for entry in _visible(home)}
    extends_path = any(b"sys.path" in source for source in sources)
    if ".." in parts or extends_path or "__init__.py" in entries:
        entries |= {f"../{entry.name}": entry for entry in _visible(home.parent) if entry != home}
    found: dict[str, Path] = {}
    for name, entry in entries.items():
        whole = entry.name.removesuffix(".py") in modules | parts
        if whole or entry.name.startswith(ends) or entry.name.endswith(ends):
            _add_within_limits(found, name, entry)
    return {name: path for name, path in found.items() if name not in bundle.files}


def inputs_with_data(bundle: Bundle) -> Inputs:
    """With each file that the code seems to name, even one that does not exist yet."""
    inputs, whole = bundle.inputs, filter(_FILE_NAME.fullmatch, _strings(bundle.files.values()))
    for path in (*data_files(bundle).values(), *(bundle.home / name for name in whole)):
        inputs.note(str(path))
    return inputs


def _add_within_limits(found: dict[str, Path], name: str, entry: Path) -> None:
    added, size = {}, sum(path.stat().st_size for path in found.values())
    for path in _files_in(entry):
        added[str(Path(name, path.relative_to(entry)))] = path
        size += path.stat().st_size
        if len(found) + len(added) > MAX_DATA_FILES or size > MAX_DATA_BYTES:
            return
    found |= added


def _files_in(entry: Path) -> Iterator[Path]:
    """Links are left out, since they may lead anywhere, or in a circle."""
    if entry.is_dir() and not entry.is_symlink():
        for inner in _visible(entry):
            yield from _files_in(inner)
    elif entry.is_file() and not entry.is_symlink():
        yield entry


def _visible(folder: Path) -> list[Path]:
    return sorted(entry for entry in folder.glob("[!.]*") if entry.name not in UNSEEN)


def _strings(sources: Iterable[bytes]) -> list[str]:
    constants = (node for text in sources for node in nodes_of(text) if type(node) is ast.Constant)
    return [node.value for node in constants if isinstance(node.value, str)]


def _imported(source: bytes) -> list[str]:
    return [f"{module}.{name}" for module, names, _ in imports_of(source) for name in names or [""]]


def _imports_library(source: bytes) -> bool:
    if LIBRARY.encode() not in source:
        return False
    names = _imported(source)
    for node in (nodes := nodes_of(source)):
        match node:
            case ast.Call(call, [ast.Constant(str(name)), *_]) if "import" in ast.unparse(call):
                names.append(name)
    is_named = any(LIBRARY in name.split(".") for name in names)
    return is_named if nodes else bool(_IMPORT_LINE.search(source))


def _library_calls(source: bytes) -> Iterator[tuple[ast.Call, str]]:
    nodes = nodes_of(source)
    library = [node for node in nodes if isinstance(node, ast.alias) and node.name == LIBRARY]
    aliases = {alias.asname or LIBRARY for alias in library}
    takes_names = any(module == LIBRARY and names for module, names, _ in imports_of(source))
    own = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    for node in nodes:
        match node:
            case ast.Call(ast.Attribute(ast.Name(module), name)) if module in aliases:
                yield node, name
            case ast.Call(ast.Name(name)) if takes_names and name not in own:
                yield node, name
