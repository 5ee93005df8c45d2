"""What a user's code is seen to read."""

import json
import os
import pickle
import sys

import numpy as np
import pytest

from protocol.bundles import Bundle, load_module
from protocol.plumbing.errors import InputError

HEAD = (
    "import glob, json, os, pickle, numpy\nfrom pathlib import Path\nHERE = Path(__file__).parent\n"
)


def save(path, value):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".npy":
        np.save(path, value)
    else:
        path.write_bytes(pickle.dumps(value) if path.suffix == ".pkl" else b"%d" % value)


def code(folder, text):
    folder.mkdir(exist_ok=True)
    (folder / "main.py").write_text(HEAD + text)
    return folder / "main.py"


@pytest.mark.parametrize("lazily", [False, True])
@pytest.mark.parametrize(
    ("file", "reading"),
    [
        ("own/a/b.npy", "numpy.load(HERE / 'a/b.npy')"),
        ("own/b.txt", "numpy.loadtxt(HERE / 'b.txt')"),
        ("own/b.pkl", "pickle.loads((HERE / 'b.pkl').read_bytes())"),
        ("b.json", "json.load(open('b.json'))"),
        ("far/b.txt", "int(open(HERE / '../far/b.txt').read())"),
    ],
)
@pytest.mark.filterwarnings(
    "ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning"
)
def test_a_file_is_run_again_only_when_its_data_changes(
    tmp_path, monkeypatch, file, reading, lazily
):
    monkeypatch.chdir(tmp_path)
    text = f"import functools\nread = functools.cache(lambda: {reading})\n"
    main = code(tmp_path / "own", text if lazily else text + "read()")
    save(tmp_path / file, 1)
    first = load_module(main)
    assert first.read() == 1
    save(tmp_path / file, 1)
    save(tmp_path / "own/unread.txt", 1)
    assert load_module(main) is first
    save(tmp_path / file, 2)
    assert load_module(main).read() == 2


@pytest.mark.parametrize(
    "looking",
    [
        "(HERE / 'w/1.txt').exists()",
        "os.path.isfile(HERE / 'w/1.txt')",
        "glob.glob(f'{HERE}/w/*.txt')",
        "list(HERE.glob('w/*.txt'))",
        "list(HERE.rglob('*.txt'))",
        "os.listdir(HERE / 'w')",
    ],
)
def test_a_file_that_was_looked_for_counts_when_it_appears(tmp_path, looking):
    main = code(tmp_path, f"found = bool({looking})")
    (tmp_path / "w").mkdir()
    first = load_module(main)
    assert not first.found
    assert load_module(main) is first
    save(tmp_path / "w/1.txt", 1)
    assert load_module(main).found


def test_stat_is_pythons_own_once_a_file_has_loaded_or_failed_to(tmp_path):
    load_module(code(tmp_path, "Path('absent').exists()"))
    with pytest.raises(InputError, match="ZeroDivisionError"):
        load_module(code(tmp_path, "1 / 0"))
    assert os.stat is sys.modules["posix"].stat


def test_what_the_code_writes_is_no_input(tmp_path):
    text = "log = HERE / 'log'\nlog.write_text(log.read_text() + 'x' if log.exists() else '')\n"
    main = code(tmp_path, text + "(HERE / f'{len(os.listdir(HERE))}.out').touch()")
    first = load_module(main)
    (tmp_path / "log").write_text("more")
    assert load_module(main) is first


def test_a_module_from_another_folder_counts_for_each_importer(tmp_path, monkeypatch):
    (shared := tmp_path / "lib").mkdir()
    data = shared / "gain"
    (shared / "lab_gains.py").write_text(
        f"import pathlib\nX = pathlib.Path({str(data)!r}).read_text()"
    )
    monkeypatch.syspath_prepend(shared)
    files = [code(tmp_path / name, "from lab_gains import X") for name in "ab"]
    for value in (1, 2):
        save(data, value)
        assert [load_module(file).X for file in files] == [str(value)] * 2
    (shared / "lab_gains.py").write_text("X = 3")
    assert [load_module(file).X for file in files] == [3, 3]
    del sys.modules["lab_gains"]


def test_files_that_no_hook_sees_can_be_named(tmp_path):
    main = code(tmp_path, "INPUT_FILES = ['model']")
    with pytest.raises(InputError, match=r"INPUT_FILES names .*model, which does not exist"):
        load_module(main)
    save(tmp_path / "model/arm.xml", 1)
    load_module(main)
    inputs = Bundle.of(main).inputs
    save(tmp_path / "model/arm.xml", 2)
    assert list(inputs.changed().values()) == [str(tmp_path / "model/arm.xml")]


def test_a_model_that_the_code_names_counts_though_python_never_opens_it(tmp_path):
    main = code(tmp_path, "MODEL, READINGS = HERE / 'arm.xml', HERE / 'readings.txt'")
    for value in (1, 2):
        save(tmp_path / "arm.xml", value)
        save(tmp_path / "readings.txt", value)
        if value == 1:
            load_module(main)
            inputs = Bundle.of(main).inputs
    assert list(inputs.changed().values()) == [str(tmp_path / "arm.xml")]


def test_a_kept_champions_pilot_finds_its_data_and_notices_a_change(tmp_path):
    code(tmp_path, "X = (HERE / 'x').read_text()")
    save(tmp_path / "x", 1)
    (tmp_path / "best.json").write_text(json.dumps({"pilot": "main.py", "genes": {}}))
    champion = Bundle.of(tmp_path / "best.json")
    copy = champion.keep_in(tmp_path / "kept")
    assert load_module(copy.with_name("main.py")).X == "1"
    assert champion.changed_since(copy.parent) == []
    save(tmp_path / "x", 2)
    assert champion.changed_since(copy.parent) == [str(tmp_path / "x")]
