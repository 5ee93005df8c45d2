"""Compiled lanes do what NumPy does."""

import os
import subprocess
import sys

import llvmlite.binding
import numba
import numpy as np
import pytest

from arena.jit.groups import group_among, group_loader, keep, store_group
from arena.jit.instructions import bits_of, count_bits
from arena.jit.lanes import (
    LANES,
    as_float,
    as_whole,
    choose,
    flags_of,
    floored,
    gather,
    greatest,
    lanes_from,
    largest,
    least,
    rounded,
    store_lanes,
)
from arena.jit.structs import Struct
from tests.processes import PATIENCE


def arithmetic(numbers, out):
    a, b = lanes_from(numbers, 0), lanes_from(numbers, LANES)
    store_lanes(out[0], least(a * b - 7, abs(a) // 35) + greatest(3 - a, b >> 2))
    store_lanes(out[1], choose((a < b) & ~(a & 1 == 0) | flags_of(numbers[0]), 1 << (b & 15), -1))
    store_lanes(out[2], as_whole(floored(as_float(a) * 0.3) - rounded(as_float(b) * 0.5) * 0.7))
    store_lanes(out[3], gather(numbers, a & 31))
    return largest(as_float(a)), bits_of(a >= b)


def test_operators_agree_with_numpy():
    compiled, rng = numba.njit(arithmetic), np.random.default_rng(0)
    for numbers in rng.integers(-3000, 3000, (200, 2 * LANES), np.int32):
        ours, numpys = np.zeros((2, 4, LANES), np.int32)
        assert compiled(numbers, ours) == arithmetic(numbers, numpys)
        assert (ours == numpys).all()


def test_whole_lanes_are_not_mixed_with_a_float():
    with pytest.raises(numba.TypingError):
        numba.njit(lambda row: bits_of(lanes_from(row, 0) < 0.5))(np.zeros(LANES, np.int32))


def record_of_floats(fields):
    return type("Floats", (Struct,), {"__annotations__": dict.fromkeys("abcdef"[:fields], float)})


@pytest.mark.parametrize("fields", [1, 2, 4])
def test_records_are_loaded_by_field_and_stored_whole(fields):
    struct = record_of_floats(fields)
    load = group_loader(struct)

    @numba.njit
    def copy_reversed(row, out):
        store_group(out, 0, load(row, 0)[::-1])

    numbers, out = np.arange(8.0 * fields), np.zeros(8 * fields)
    copy_reversed(numbers.view(struct.dtype), out.view(struct.dtype))
    assert out.reshape(8, fields).tolist() == numbers.reshape(8, fields)[:, ::-1].tolist()


def test_records_that_the_shuffles_would_scramble_are_refused():
    struct = record_of_floats(6)
    load = group_loader(struct)
    with pytest.raises(TypeError, match="power of two, not 6"):
        numba.njit(lambda row: bits_of(load(row, 0)[0] < 20.0))(np.zeros(8, struct.dtype))


def check_keeping():
    @numba.njit
    def kept(numbers, bits):
        out = np.zeros(8, np.int32)
        store_group(out, 0, (keep(group_among(lanes_from(numbers, 0), 8), bits),))
        return out[: count_bits(bits)]

    for bits in range(256):
        wanted = [8 + lane for lane in range(8) if bits >> lane & 1]
        assert kept(np.arange(LANES, dtype=np.int32), bits).tolist() == wanted


def test_lanes_are_kept_in_order():
    check_keeping()


@pytest.mark.slow
@pytest.mark.parametrize("features", ["", "+avx2"])
def test_lanes_are_kept_on_processors_with_fewer_instructions(features):
    if features and not llvmlite.binding.get_host_cpu_features().get("avx2"):
        pytest.skip("this processor lacks AVX2")
    environment = os.environ | {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    subprocess.run([sys.executable, "-m", __name__], env=environment, timeout=PATIENCE, check=True)


if __name__ == "__main__":
    check_keeping()
