"""The contract of a genome, on each of them, and how genes are declared."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from protocol.genes import GeneTable, bits, gene
from protocol.genomes import genome_of
from protocol.plumbing.errors import InputError

ENCODINGS = pytest.mark.parametrize("encoding", ["bits", "real"])


class Genes:
    duty = gene(0.3, 0.9)
    gears: int = gene(1, 5, bits=4)
    flags = bits(3, count=2)
    fine = gene(-1e3, 1e-3, bits=20)


TABLE = GeneTable.of(Genes)


@ENCODINGS
@given(st.integers(0, 99), st.floats(0, 1))
def test_any_chromosome_packs_and_decodes_within_range(encoding, seed, amount):
    genome, rng = genome_of(TABLE, encoding), np.random.default_rng(seed)
    chromosomes = genome.encode(np.tile(TABLE.defaults, (5, 1)))
    if encoding == "bits":
        chromosomes ^= rng.random(chromosomes.shape) < amount
    else:
        chromosomes += rng.normal(0, amount, chromosomes.shape)
    packed = genome.pack(chromosomes)
    assert len(packed) == 5 * -(-genome.bits // 8)
    assert np.array_equal(genome.unpack(packed), chromosomes)
    values = genome.decode(chromosomes)
    assert ((values >= TABLE.low) & (values <= TABLE.high)).all()
    assert not (values[:, TABLE.whole] % 1).any()
    assert genome.decode(genome.encode(values)) == pytest.approx(values, abs=1e-3)


@ENCODINGS
def test_a_part_of_a_chromosome_is_refused(encoding):
    with pytest.raises(ValueError, match="size"):
        genome_of(TABLE, encoding).unpack(b"123")


def test_a_real_gene_must_be_a_number():
    with pytest.raises(ValueError, match="finite"):
        genome_of(TABLE, "real").unpack(np.full(5, np.nan, "<f4").tobytes())


@given(st.floats(-100, 100), st.floats(1e-3, 100), st.integers(1, 32))
def test_the_ends_of_a_range_are_exact(low, span, width):
    table = GeneTable({"x": gene(low, low + span, bits=width)})
    ends = np.array([[0] * width, [1] * width], np.uint8)
    assert genome_of(table, "bits").decode(ends).ravel().tolist() == [low, low + span]


def test_genes_are_named_in_their_declared_types():
    named = TABLE.named(TABLE.high)
    assert named == {"duty": 0.9, "gears": 5, "flags": [7, 7], "fine": 1e-3}
    assert [type(named["gears"]), type(named["flags"][0])] == [int, int]


def test_numpys_numbers_count_as_pythons():
    assert gene(np.float32(0), np.int64(2), bits=np.int8(3), count=np.int64(2)) == gene(
        0, 2, bits=3, count=2
    )
    given = {"duty": np.float32(0.5), "gears": np.int64(2), "flags": np.array([1, 2]), "fine": 0}
    assert TABLE.parse(given).tolist() == [0.5, 2, 1, 2, 0]


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ({"duty": "0.5"}, "duty takes a number, not the str"),
        ({"duty": 1}, "duty runs from 0.3 to 0.9"),
        ({"gears": 2.5}, "gears takes whole numbers"),
        ({"flags": [1]}, "flags takes 2 values"),
    ],
)
def test_a_wrong_value_names_its_gene(named, cause):
    with pytest.raises(InputError, match=cause):
        TABLE.parse(named, TABLE.defaults)


class LogGenes:
    shift = gene(-1, 1)
    rate = gene(1e-6, 1, log=True)
    units: int = gene(1, 1000, count=2, log=True)


LOG_TABLE = GeneTable.of(LogGenes)


@ENCODINGS
def test_a_log_gene_gives_each_factor_an_equal_share_and_reaches_its_ends(encoding):
    genome = genome_of(LOG_TABLE, encoding)
    wanted = np.array([[-1, 1e-6, 1, 1], [1, 1e-4, 10, 100], [1, 1, 1000, 1000]])
    found = genome.decode(genome.encode(wanted))
    assert found[[0, 2]].tolist() == wanted[[0, 2]].tolist()
    assert found[1] == pytest.approx(wanted[1], rel=1e-5)
    assert LOG_TABLE.to_unit(wanted)[1] == pytest.approx([1, 1 / 3, 1 / 3, 2 / 3])
    assert LOG_TABLE.defaults == pytest.approx([0, 1e-3, 32, 32])
    assert LOG_TABLE.from_unit(np.array([0.5, 1e9, -1e9, 2])).tolist() == [0, 1, 1, 1000]


@pytest.mark.parametrize("low", [0, -1])
def test_a_log_gene_must_be_positive(low):
    with pytest.raises(ValueError, match=f"low must be above 0, not {low}"):
        gene(low, 1, log=True)
