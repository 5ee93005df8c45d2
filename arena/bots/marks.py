"""The constants that a bot marks as genes, and its file with other numbers in their places.

A mark is a comment, so that the file still runs under the real library. The tokens give the
comments, and the syntax gives the number that each one's line assigns. Other values are flown by
rewriting those numbers and nothing else, so `champion.py` is the very program that was scored.
"""

import ast
import io
import math
import re
import tokenize
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from protocol.bundles import ARGUMENTS, Bundle, nodes_of, origin_note
from protocol.champions import ChampionFile, write_champion
from protocol.genes import Gene, GeneTable
from protocol.plumbing.errors import InputError

EVOLVED = "champion.py"
FORM = "mark each constant to evolve on its own line, as in `BRAKE_FRAMES = 12  # gene: 0 to 40`"
_BITS = 10  # for `ga`
_DIGITS = 5  # to which a gene's range is resolved

_NUMBER = r"([-+]?(?:\d+(?:_\d+)*(?:\.(?!\.)\d*)?|\.\d+)(?:e[-+]?\d+)?)"
_RANGE = rf"(?:from\s*)?[\[(]?\s*{_NUMBER}\s*(?:to|\.\.\.?|-|,\s)\s*{_NUMBER}\s*[\])]?"
# Words may follow a range, but nothing that could be more of it, such as `* pi` or `step 5`.
_REMARK = r"(?:\s*[#(].*|[.,;:]?(?:\s+(?!pi\b)[^\d*/]*)?)"
_READABLE = re.compile(_RANGE + _REMARK, re.IGNORECASE)
_MARK = re.compile(rf"(?:\bgenes?\s*[:=]|#\s*gen[es]*\s*:?(?=\s*{_RANGE}))\s*", re.IGNORECASE)
_DASHES = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{EM DASH}", "---")


class Marks:
    """Creating one raises InputError, unless there are marks and all of them can be read."""

    def __init__(self, bundle: Bundle) -> None:
        self._bundle, self._source = bundle, bundle.files[bundle.path.name]
        self._constants: dict[str, ast.expr] = {}
        for file in [file for file in bundle.files if file.endswith(".py")][1:]:
            for line in _marks_in(bundle.home / file, bundle.files[file]):
                remedy = f"only the constants in {bundle.path.name} evolve; move this one there"
                raise InputError(f"{bundle.home / file}:{line}: {remedy}")
        if not (marks := _marks_in(bundle.origin, self._source)):
            raise InputError(f"{bundle.origin} has no genes to evolve; {FORM}")
        constants = [found for node in nodes_of(self._source) for found in _constants_of(node)]
        genes: dict[str, Gene] = {}
        for line, text in marks.items():
            on_line = [(name, number) for name, number in constants if number.lineno == line]
            try:
                if len(on_line) != 1:
                    raise ValueError("a marked line must give one plain number to one name")
                ((name, number),) = on_line
                gene = _gene(name, ast.literal_eval(number), text)
            except ValueError as error:
                raise InputError(f"{bundle.origin}:{line}: {error}; {FORM}") from None
            name += f"_line_{line}" if name.lower() in map(str.lower, genes) else ""
            self._constants[name], genes[name] = number, gene
        self.genes = GeneTable(genes)

    def numbers(self, values: Mapping[str, float]) -> dict[str, float]:
        """Those that differ from the file's own, with no more digits than a reader wants."""
        changed = {}
        for name, gene in self.genes.items():
            if values[name] != gene.default:
                digits = _DIGITS - math.floor(math.log10(gene.high - gene.low))
                number = min(max(round(values[name], digits), gene.low), gene.high)
                changed[name] = int(values[name]) if gene.whole else float(number)
        return changed

    def source_with(self, numbers: Mapping[str, float]) -> bytes:
        encoding, lines = _lines_of(self._source)
        for name, number in numbers.items():
            old = self._constants[name]
            line = lines[old.lineno - 1].encode()  # Python counts columns in bytes of UTF-8
            before, after = line[: old.col_offset], line[old.end_col_offset :]
            lines[old.lineno - 1] = f"{before.decode()}{number}{after.decode()}"
        return "".join(lines).encode(encoding)

    def write_champions(self, path: Path, champion: ChampionFile) -> None:
        """The champion file at `path`, and beside it the bot, which still finds its data."""
        bundle, file = self._bundle, path.with_name(EVOLVED)
        files = {EVOLVED: self.source_with(self.numbers(champion.genes))}
        if arguments := bundle.files.get(bundle.path.stem + ARGUMENTS):
            files[file.stem + ARGUMENTS] = arguments
        evolved = replace(bundle, path=file, files=files, origin=bundle.home / EVOLVED)
        evolved.copy_to(path.parent, note_origin=True)
        if champion.pilot == EVOLVED:  # an earlier champion evolves, and this has replaced its copy
            champion = champion.model_copy(update={"fingerprint": Bundle.of(file).digest})
        write_champion(path, champion)


def evolved_in(directory: Path) -> Path | None:
    """The bot that a run has written there."""
    file = directory / EVOLVED
    return file if file.is_file() and origin_note(file).is_file() else None


def _lines_of(source: bytes) -> tuple[str, list[str]]:
    """The encoding that Python reads it in, and its lines with their own endings."""
    encoding, _ = tokenize.detect_encoding(iter(source.splitlines(keepends=True)).__next__)
    return encoding, io.StringIO(source.decode(encoding), newline="").readlines()


def _marks_in(path: Path, source: bytes) -> dict[int, str]:
    """Each one's text after `gene:`, by line. Code that is commented out has none."""
    if b"gen" not in source.lower():
        return {}
    try:
        lines = [line.rstrip("\r\n") + "\n" for line in _lines_of(source)[1]]
        _ = nodes_of(source) or ast.parse(source, path.name)  # for its error
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{path}: Python cannot read it: {error}") from None
    marks = {}
    for token in tokenize.generate_tokens(iter(lines).__next__):
        text, (line, column) = token.string.translate(_DASHES), token.start
        mark = _MARK.search(text) if token.type == tokenize.COMMENT else None
        if mark and (token.line[:column].strip() or not text[: mark.start()].strip("# ")):
            marks[line] = text[mark.end() :].strip()
    return marks


def _constants_of(node: ast.AST) -> Iterator[tuple[str, ast.expr]]:
    """The plain numbers that it gives a name to."""
    pairs: list[tuple[str, ast.expr]] = []
    match node:
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            pairs = [(ast.unparse(target).removeprefix("self."), value)]
        case ast.keyword(str(name), value):
            pairs = [(name, value)]
        case ast.Dict(keys, values):
            named = zip(keys, values, strict=True)
            pairs = [(ast.unparse(key).strip("'"), value) for key, value in named if key]
    for name, value in pairs:
        if re.fullmatch(_NUMBER, ast.unparse(value)) and value.lineno == value.end_lineno:
            yield name, value


def _gene(name: str, value: float, text: str) -> Gene:
    if not (ends := _READABLE.fullmatch(text)):
        raise ValueError(f"cannot read the range {text!r}")
    whole = isinstance(value, int)
    low, high = sorted(map(float, ends.groups()))
    if low < high and not low <= value <= high:
        raise ValueError(f"{name} is {value}, which is outside its range of {low:g} to {high:g}")
    if whole and (low % 1 or high % 1):
        raise ValueError(f"{name} is whole and its range is not; write {value}.0 for fractions")
    return Gene(low, high, _BITS, None, value, whole)
