"""Genes: the named numbers that evolve, as a pilot or a task declares them.

Values are flat rows of floats, in which a row of genes takes `count` places. How a chromosome
encodes them is the business of `genomes.py`.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from protocol.plumbing.errors import InputError

MAX_VALUES = 65_536
MAX_GENE_BITS = 32

Values = NDArray[np.float64]
_Item = TypeVar("_Item", bound=np.generic)


@dataclass(frozen=True)
class Gene:
    low: float
    high: float
    bits: int
    count: int | None
    default: float
    whole: bool = False
    about: str = ""  # a sentence on what it does, for reports and the web page
    log: bool = False  # its steps are equal ratios
    # For a layer's weights, with a row for each input: the mean product of each two inputs.
    moments: Values | None = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        if not -np.inf < self.low < self.high < np.inf:
            raise ValueError(f"a gene's range must rise, and {self.low} to {self.high} does not")
        if self.log and self.low <= 0:
            raise ValueError(f"with log=True, a gene's low must be above 0, not {self.low}")
        if not 1 <= self.bits <= MAX_GENE_BITS:
            raise ValueError(f"a gene has 1 to {MAX_GENE_BITS} bits, not {self.bits}")
        if self.count is not None and self.count < 1:
            raise ValueError(f"a row holds at least one gene, not {self.count}")
        if not self.low <= self.default <= self.high:
            raise ValueError(f"the default {self.default} is outside {self.low} to {self.high}")


def gene(
    low: float,
    high: float,
    *,
    bits: int = 6,
    count: int | None = None,
    default: float | None = None,
    log: bool = False,
    about: str = "",
) -> Any:
    """A number from `low` to `high` in equal steps, or a row of `count` such numbers.

    With `log` the steps are equal ratios, which suits a range of several orders of magnitude.
    A pilot that is named without a chromosome flies with `default`, or else the middle value.
    Annotate the gene as an `int` to get whole numbers.
    """
    low, high = as_number("low", low), as_number("high", high)
    middle = abs(low) ** 0.5 * abs(high) ** 0.5 if log else (low + high) / 2
    default = middle if default is None else as_number("default", default)
    rows = None if count is None else as_integer("count", count)
    return Gene(low, high, as_integer("bits", bits), rows, default, False, str(about), bool(log))


def bits(width: int, *, count: int | None = None, about: str = "") -> Any:
    """Plain bits, read as a whole number from 0 to 2 ** width - 1."""
    highest = 2 ** min(max(as_integer("width", width), 1), MAX_GENE_BITS) - 1
    return replace(gene(0, highest, bits=width, count=count, default=0, about=about), whole=True)


def _column(name: str, dtype: type[_Item]) -> cached_property[NDArray[_Item]]:
    """One field of a table's genes, with a place for each value."""

    def read(table: "GeneTable") -> NDArray[_Item]:
        each = np.array([getattr(gene, name) for gene in table.values()], dtype)
        return np.repeat(each, [gene.count or 1 for gene in table.values()])

    return cached_property(read)


class GeneTable(dict[str, Gene]):
    """The genes of one pilot or task, by name. Never change one, since it keeps its columns."""

    low = _column("low", np.float64)
    high = _column("high", np.float64)
    whole = _column("whole", np.bool_)
    log = _column("log", np.bool_)
    widths = _column("bits", np.int64)
    _defaults = _column("default", np.float64)

    @classmethod
    def of(cls, declaration: type) -> Self:
        members = vars(declaration).items()
        fields = {name: value for name, value in members if not name.startswith("__")}
        types = getattr(declaration, "__annotations__", {})
        for name in (*fields, *types):
            if not isinstance(fields.get(name), Gene):
                raise InputError(f"Genes.{name} must be declared with gene(...) or bits(...)")
            if types.get(name) in (int, "int"):
                fields[name] = _as_whole(name, fields[name])
        if sum(gene.count or 1 for gene in fields.values()) > MAX_VALUES:
            raise InputError(f"Genes declares more than {MAX_VALUES:,} values")
        return cls(fields)

    @property
    def defaults(self) -> Values:
        return self._defaults.copy()

    def with_defaults(self, values: Values) -> "GeneTable":
        other = GeneTable(self)
        other._defaults = values
        return other

    @property
    def layers(self) -> list[tuple[slice, Values]]:
        """The places and moments of the rows that weigh inputs whose moments are known."""
        return [(row, gene.moments) for _, gene, row in self.rows() if gene.moments is not None]

    def within_range(self, values: Values, out: Values | None = None) -> Values:
        """The nearest values that these genes can take."""
        inside: Values = np.clip(values, self.low, self.high, out=out)
        return np.rint(inside, out=inside, where=self.whole) if self.whole.any() else inside

    def scaled(self, values: Values) -> Values:
        """On the scales that are searched: a `log` gene's value gives way to its logarithm."""
        if not self.log.any():
            return values
        return np.log(np.maximum(values, self.low), out=values.astype(np.float64), where=self.log)

    def to_unit(self, values: Values) -> Values:
        """Places from 0 to 1 along each gene's scale."""
        low = self.scaled(self.low)
        return (self.scaled(values) - low) / (self.scaled(self.high) - low)

    def from_unit(self, places: NDArray[Any]) -> Values:
        """The inverse of `to_unit`. Beyond 0 and 1, a gene stays at the end of its range."""
        values = places.astype(np.float64)  # then in place, as a network's are megabytes
        values *= self.high - self.low
        values += self.low
        if (log := self.log).any():
            share = np.clip(places[..., log], 0, 1, dtype=np.float64)
            values[..., log] = self.low[log] ** (1 - share) * self.high[log] ** share
        return self.within_range(values, out=values)

    def named(self, values: Values) -> dict[str, Any]:
        """Plain numbers and lists, each in its gene's declared type."""
        named = {}
        for name, gene, row in self.rows():
            numbers = (values[row].astype(np.int64) if gene.whole else values[row]).tolist()
            named[name] = numbers if gene.count else numbers[0]
        return named

    def parse(self, named: Mapping[str, Any], rest: Values | None = None) -> Values:
        """The inverse of `named`. Genes may be left out only where `rest` supplies them."""
        spelling = {name.lower(): name for name in self}
        if unknown := [name for name in named if name.lower() not in spelling]:
            raise InputError(f"there is no gene {unknown[0]!r}; there are {', '.join(self)}")
        given = {} if rest is None else self.named(rest)
        given |= {spelling[name.lower()]: value for name, value in named.items()}
        rows = (_checked(name, gene, given.get(name)) for name, gene in self.items())
        return self.within_range(np.array([number for row in rows for number in row], np.float64))

    def rows(self) -> Iterator[tuple[str, Gene, slice]]:
        """Each gene with its name, and its places among the values."""
        end = 0
        for name, gene in self.items():
            yield name, gene, slice(end, end := end + (gene.count or 1))


def flat_names(name: str, count: int | None) -> list[str]:
    """A row of genes or a trajectory has a name for each of its numbers."""
    return [name] if count is None else [f"{name}[{index}]" for index in range(count)]


def by_row(names: Iterable[str]) -> dict[str, list[str]]:
    """Flat names under the name of their row, in its order. A single number is a row of one."""
    rows: dict[str, list[str]] = {}
    for name in names:
        rows.setdefault(name.partition("[")[0], []).append(name)
    return {row: sorted(flat, key=lambda name: (len(name), name)) for row, flat in rows.items()}


def as_number(name: str, value: object, of: str = "gene") -> Any:
    if not isinstance(value, Real):
        raise TypeError(f"a {of}'s {name} must be a number, not {type(value).__name__}")
    return int(value) if isinstance(value, Integral) else float(value)


def as_integer(name: str, value: object, of: str = "gene") -> int:
    if not isinstance(value, Integral):
        raise TypeError(f"a {of}'s {name} must be a whole number, not {type(value).__name__}")
    return int(value)


def _as_whole(name: str, gene: Gene) -> Gene:
    if gene.low % 1 or gene.high % 1:
        raise InputError(f"Genes.{name} is an int, so its range must have whole ends")
    return replace(gene, whole=True, default=round(gene.default))


def _checked(name: str, gene: Gene, value: Any) -> list[float]:
    if value is None:
        raise InputError(f"the gene {name} has no value")
    size = gene.count or 1
    numbers = list(value) if isinstance(value, list | tuple | np.ndarray) else [value] * size
    if len(numbers) != size:
        raise InputError(f"the gene {name} takes {size} values, not {len(numbers)}")
    slack = 1e-9 * (abs(gene.high) + abs(gene.low))  # for the rounding in a champion or a CSV
    for number in numbers:
        if isinstance(number, bool) or not isinstance(number, Real):
            raise InputError(
                f"the gene {name} takes a number, not the {type(number).__name__} {number!r}"
            )
        if not gene.low - slack <= float(number) <= gene.high + slack:
            raise InputError(f"the gene {name} runs from {gene.low} to {gene.high}, not {number}")
        if gene.whole and float(number) % 1:
            raise InputError(f"the gene {name} takes whole numbers, not {number}")
    return numbers
