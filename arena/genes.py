"""Genes: how the bits of a chromosome become named numbers."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from arena.errors import InputError
from arena.structs import record

MAX_VALUES = 4096
MAX_GENE_BITS = 32

Bits = NDArray[np.uint8]
Values = NDArray[np.float64]


@dataclass(frozen=True)
class Gene:
    low: float
    high: float
    bits: int
    count: int | None
    default: float

    def __post_init__(self) -> None:
        if not -np.inf < self.low < self.high < np.inf:
            raise ValueError(f"a gene's range must rise, and {self.low} to {self.high} does not")
        if not 1 <= self.bits <= MAX_GENE_BITS:
            raise ValueError(f"a gene has 1 to {MAX_GENE_BITS} bits, not {self.bits}")
        if self.count is not None and self.count < 1:
            raise ValueError(f"a row holds at least one gene, not {self.count}")


def gene(
    low: float,
    high: float,
    *,
    bits: int = 6,
    count: int | None = None,
    default: float | None = None,
) -> Any:
    """A number from `low` to `high` in equal steps, or a row of `count` such numbers.

    A pilot that is named without a chromosome flies with `default`, or else the middle value.
    """
    return Gene(low, high, bits, count, (low + high) / 2 if default is None else default)


def bits(width: int, *, count: int | None = None) -> Any:
    """Plain bits, read as a whole number from 0 to 2 ** width - 1."""
    return Gene(0, 2**width - 1, width, count, 0)


@dataclass(frozen=True)
class Genome:
    """The layout of a chromosome. Its values are flat: a row of genes takes `count` places."""

    genes: Mapping[str, Gene]

    @classmethod
    def of(cls, declaration: type) -> Self:
        fields = {name: it for name, it in vars(declaration).items() if not name.startswith("__")}
        for name in (*fields, *getattr(declaration, "__annotations__", ())):
            if not isinstance(fields.get(name), Gene):
                raise InputError(f"Genes.{name} must be declared with gene(...) or bits(...)")
        if sum(it.count or 1 for it in fields.values()) > MAX_VALUES:
            raise InputError(f"Genes declares more than {MAX_VALUES} values")
        return cls(fields)

    @cached_property
    def _flat(self) -> list[Gene]:
        return [gene for gene in self.genes.values() for _ in range(gene.count or 1)]

    @property
    def widths(self) -> tuple[int, ...]:
        return tuple(gene.bits for gene in self._flat)

    @property
    def defaults(self) -> Values:
        return np.array([gene.default for gene in self._flat], np.float64)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The values as a record, for reading them by name."""
        shapes = {name: (gene.count,) if gene.count else () for name, gene in self.genes.items()}
        return record([(name, (np.float64, shape)) for name, shape in shapes.items()])

    @cached_property
    def _scales(self) -> tuple[NDArray[np.int64], NDArray[np.int64], Values, Values]:
        widths = np.array(self.widths)
        places = np.concatenate([1 << np.arange(width)[::-1] for width in widths])
        low, high = np.array([(gene.low, gene.high) for gene in self._flat], float).T
        return places, np.cumsum(widths) - widths, low, (high - low) / (2.0**widths - 1)

    def decode(self, chromosomes: Bits) -> Values:
        """(..., bits) to (..., values). Each gene's first bit is its highest."""
        places, starts, low, step = self._scales
        values: Values = low + step * np.add.reduceat(chromosomes * places, starts, axis=-1)
        return values

    def named(self, values: Values) -> dict[str, Any]:
        fields = np.ndarray(1, self.dtype, buffer=np.ascontiguousarray(values))[0]
        return {name: fields[name].tolist() for name in self.genes}

    def values(self, named: Mapping[str, Any], rest: Values | None = None) -> Values:
        """The inverse of `named`. Genes may be left out only where `rest` supplies them."""
        spelling = {name.lower(): name for name in self.genes}
        if unknown := [name for name in named if name.lower() not in spelling]:
            raise InputError(f"there is no gene {unknown[0]!r}; there are {', '.join(self.genes)}")
        given = {} if rest is None else self.named(rest)
        given |= {spelling[name.lower()]: value for name, value in named.items()}
        flat: list[float] = []
        for name, gene in self.genes.items():
            flat += _checked(name, gene, given.get(name))
        return np.array(flat, np.float64)


def chromosome_id(chromosome: Bits) -> str:
    """A short name for a chromosome, the same in every process."""
    return hashlib.sha256(np.packbits(chromosome).tobytes()).hexdigest()[:8]


def _checked(name: str, gene: Gene, value: Any) -> list[float]:
    if value is None:
        raise InputError(f"the gene {name} has no value")
    numbers = value if isinstance(value, list) else [value] * (gene.count or 1)
    if len(numbers) != (gene.count or 1):
        raise InputError(f"the gene {name} takes {gene.count or 1} values, not {len(numbers)}")
    slack = 1e-9 * (gene.high - gene.low)
    for number in numbers:
        if type(number) not in (int, float) or not gene.low - slack <= number <= gene.high + slack:
            raise InputError(f"the gene {name} runs from {gene.low} to {gene.high}, not {number!r}")
    return numbers
