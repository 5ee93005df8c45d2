import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numba
import pytest

import arena
from arena.jit import compiling, rng
from tests.processes import palpilot

PROBE = """
from arena.jit import compiling, rng
draw = compiling.entry_kernel(rng.below.py_func)
with compiling.compiling("it"):
    draw(rng.Rng.new(), 10**6)
print(compiling.cache_directory(), draw.stats.cache_hits.total())
"""
COMPILES_FOR_EVER = """
from arena.jit.compiling import compiling
with compiling("it"):
    print(flush=True)
    input()
"""


def python(script, folder, **options):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    command = [sys.executable, "-c", script]
    return subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, **options)


def probe(folder):
    with python(PROBE, folder) as process:
        output = process.communicate()[0]
    return int(output.split()[-1]), b"compiling" in output


def test_an_edit_to_any_other_kernel_file_is_never_served_stale(tmp_path):
    shutil.copytree(Path(arena.__file__).parent, tmp_path / "arena")
    assert (probe(tmp_path), probe(tmp_path)) == ((0, True), (1, False))
    with (tmp_path / "arena" / "physics" / "hits.py").open("a") as hits:
        hits.write("SHOT_RADIUS = 17\n")
    assert probe(tmp_path) == (0, True)


@pytest.mark.slow
def test_a_compile_is_waited_for_until_it_is_suspended(tmp_path):
    with python(COMPILES_FOR_EVER, tmp_path, stdin=subprocess.PIPE) as first:
        try:
            first.stdout.readline()
            with python(PROBE, tmp_path) as second:
                time.sleep(8)
                assert second.poll() is None
                first.send_signal(signal.SIGSTOP)
                assert second.wait(60) == 0
        finally:
            first.kill()


def test_a_later_start_compiles_nothing():
    first, later = (palpilot("duel", "expert", "sel", "--trials", 2) for _ in range(2))
    assert (later.stdout, later.stderr) == (first.stdout, "")


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_damaged_file_is_compiled_again(tmp_path, monkeypatch, suffix):
    def draw():
        kernel = compiling.entry_kernel(rng.next_word.py_func, str(tmp_path))
        return kernel(rng.Rng.new()), kernel.stats.cache_hits.total()

    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    word, _ = draw()
    (file,) = tmp_path.rglob(f"*.{suffix}")
    whole = file.read_bytes()
    half = len(whole) // 2
    one_bit_off = whole[:half] + bytes([whole[half] ^ 1]) + whole[half + 1 :]
    for damaged in b"", whole[:half], bytes(4), bytes(len(whole)), one_bit_off:
        file.write_bytes(damaged)
        assert (draw(), draw()) == ((word, 0), (word, 1))
