import os
import shutil
import subprocess
import sys
from pathlib import Path

import arena
from tests.processes import palpilot

PROBE = """
import arena.chance as chance, arena.compiling as compiling
draw = compiling.entry_kernel(chance.below.py_func)
with compiling.compiling("it"):
    draw(chance.Stream.new(), 10**6)
print(compiling.cache_directory(), draw.stats.cache_hits.total())
"""


def probe(folder):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
    output = subprocess.check_output([sys.executable, "-c", PROBE], cwd=folder, env=environment)
    directory, hits = output.split()[-2:]
    return directory, int(hits), b"compiling" in output


def test_an_edit_to_any_other_kernel_file_is_never_served_stale(tmp_path):
    shutil.copytree(Path(arena.__file__).parent, tmp_path / "arena")
    first, again = probe(tmp_path), probe(tmp_path)
    assert (first[1:], again[1:]) == ((0, True), (1, False))
    hits = tmp_path / "arena" / "physics" / "hits.py"
    hits.write_text(hits.read_text().replace("SHOT_RADIUS = 16", "SHOT_RADIUS = 17"))
    assert probe(tmp_path)[1:] == (0, True)


def test_every_kernel_folder_is_part_of_the_caches_key():
    package = Path(arena.__file__).parent
    folders = {source.parent.name for source in package.rglob("*.py")}
    assert folders == {"arena", "physics", "pilots"}, "add the new one to cache_directory"


def test_a_later_start_compiles_nothing():
    first, later = (palpilot("duel", "expert", "sel", "--trials", 2) for _ in range(2))
    assert (later.stdout, later.stderr) == (first.stdout, "")
