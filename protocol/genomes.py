"""Genomes: how a chromosome encodes the values of its genes. No other code knows bits from floats.

Arrays have a row for each chromosome. A chromosome is a row of 0s and 1s under a `BitGenome`, and
a row of places from 0 to 1 on the genes' scales under a `RealGenome`. The two have the same
methods, and in both `bits` is the size of one chromosome.
"""

import hashlib
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from protocol.genes import GeneTable, Values

Chromosomes = NDArray[Any]
Encoding = Literal["bits", "real"]


class BitGenome:
    """The papers' encoding: each gene is a binary number, with its highest bit first."""

    encoding: Encoding = "bits"

    def __init__(self, genes: GeneTable) -> None:
        self.widths = genes.widths
        self.bits = int(self.widths.sum())
        self.genes = genes
        self._starts = np.cumsum(self.widths) - self.widths
        longer = [self.widths > place for place in range(self.widths.max())]
        self._places = [(has, self._starts + place * has) for place, has in enumerate(longer)]
        self._low, self._top = genes.scaled(genes.low), 2.0**self.widths - 1
        self._step = (genes.scaled(genes.high) - self._low) / self._top

    def decode(self, chromosomes: Chromosomes) -> Values:
        """Each value lies in its gene's range, and is whole if the gene is."""
        levels = np.zeros((*chromosomes.shape[:-1], len(self.widths)), np.uint32)
        for has_bit, columns in self._places:  # a place at a time keeps the memory small
            levels <<= has_bit
            levels |= np.logical_and(chromosomes.take(columns, axis=-1), has_bit)
        values = self._low + self._step * levels
        if self.genes.log.any():
            np.copyto(values, self.genes.from_unit(levels / self._top), where=self.genes.log)
        np.copyto(values, self.genes.high, where=levels == self._top)  # not a hair off
        return self.genes.within_range(values)

    def encode(self, values: Values) -> Chromosomes:
        """The chromosomes that come nearest to these values."""
        inside = self.genes.scaled(self.genes.within_range(values))
        levels = np.rint((inside - self._low) / self._step).astype(np.uint32)
        shifts = np.repeat(self._starts + self.widths - 1, self.widths) - np.arange(self.bits)
        repeated = np.repeat(levels, self.widths, axis=-1)
        chromosomes: Chromosomes = repeated >> shifts.astype(np.uint32) & 1
        return chromosomes.astype(np.uint8)

    def pack(self, chromosomes: Chromosomes) -> bytes:
        """For the wire and the store. Each chromosome fills whole bytes."""
        return np.packbits(chromosomes, axis=-1).tobytes()

    def unpack(self, data: bytes) -> Chromosomes:
        """Raises ValueError unless these are whole, valid chromosomes."""
        rows = np.frombuffer(data, np.uint8).reshape(-1, -(-self.bits // 8))
        return np.unpackbits(rows, axis=-1, count=self.bits)


class RealGenome:
    """A 32-bit float for each gene. Beyond 0 and 1, a gene stays at the end of its range."""

    encoding: Encoding = "real"

    def __init__(self, genes: GeneTable) -> None:
        self.bits = 32 * len(genes.low)
        self.genes = genes

    def decode(self, chromosomes: Chromosomes) -> Values:
        return self.genes.from_unit(chromosomes)

    def encode(self, values: Values) -> Chromosomes:
        return self.genes.to_unit(values).astype(np.float32)

    def pack(self, chromosomes: Chromosomes) -> bytes:
        return chromosomes.astype("<f4").tobytes()

    def unpack(self, data: bytes) -> Chromosomes:
        chromosomes = np.frombuffer(data, "<f4").reshape(-1, len(self.genes.low))
        if not np.isfinite(chromosomes).all():
            raise ValueError("a gene is not a finite number")
        return chromosomes


Genome = BitGenome | RealGenome


def genome_of(genes: GeneTable, encoding: Encoding) -> Genome:
    return BitGenome(genes) if encoding == "bits" else RealGenome(genes)


def chromosome_id(packed: bytes) -> str:
    """A short name for a chromosome, the same in every process."""
    return hashlib.sha256(packed).hexdigest()[:8]
