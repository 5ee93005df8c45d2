import hashlib
import json
import subprocess
import sys

import pytest

from protocol.bundles import Bundle, blame, fingerprint, load_module
from protocol.plumbing.errors import InputError


def write(folder, **files):
    """`a__b` is the file a/b.py. Returns the first file."""
    paths = [folder / f"{name.replace('__', '/').replace('INIT', '__init__')}.py" for name in files]
    for path, text in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return paths[0]


def test_a_lone_file_has_the_digest_of_its_text_however_it_is_saved(tmp_path):
    (tmp_path / "a.py").write_bytes(b"\xef\xbb\xbfimport math\r\n")
    assert fingerprint(tmp_path / "a.py") == hashlib.sha256(b"import math\n").hexdigest()[:16]


def test_imports_are_found_without_running_anything(tmp_path):
    main = write(
        tmp_path,
        main="raise SystemExit\nimport os, a\ndef f():\n    from kit import b\n    import loose.d",
        a="import main",
        kit__INIT="",
        kit__b="from . import c",
        kit__c="",
        kit__unused="",
        loose__d="",
        unused="",
    )
    found = Bundle.of(main)
    expected = {"main.py", "a.py", "kit/__init__.py", "kit/b.py", "kit/c.py", "loose/d.py"}
    assert set(found.files) == expected
    assert fingerprint(found.copy_to(tmp_path / "copy")) == found.digest
    write(tmp_path, unused="x = 1")
    assert fingerprint(main) == found.digest
    write(tmp_path, kit__c="x = 1")
    assert fingerprint(main) != found.digest


def test_a_champion_draws_on_its_pilot(tmp_path):
    write(tmp_path, mine="import helper", helper="")
    (tmp_path / "best.json").write_text(json.dumps({"pilot": "mine.py", "genes": {}}))
    assert list(Bundle.of(tmp_path / "best.json").files) == ["best.json", "mine.py", "helper.py"]


def test_each_folder_gets_its_own_modules_as_they_were_when_loaded(tmp_path):
    text = "def f():\n    import kit.helper\n    return kit.helper.x"
    one, two = (
        load_module(write(tmp_path / x, main=text, kit__helper=f"x = {x}")) for x in ("1", "2")
    )
    write(tmp_path / "1", kit__helper="x = 3")
    assert (one.f(), two.f(), load_module(tmp_path / "1/main.py").f()) == (1, 2, 3)
    assert "kit" not in sys.modules


def test_a_module_may_have_the_name_of_one_of_our_packages(tmp_path):
    text = "from agent import x\nfrom arena.units import FPS\nfrom arena import units"
    module = load_module(write(tmp_path, main=text, agent="x = 5", arena="raise SystemExit"))
    assert (module.x, module.FPS, module.units.FPS) == (5, 16, 16)
    with pytest.raises(InputError, match=f"rename {tmp_path / 'learner'}"):
        load_module(write(tmp_path, main="import learner.plan", learner__plan="raise SystemExit"))


@pytest.mark.parametrize("text", ["\n1 / 0", "\n1 +", "\nraise SystemExit"])
def test_an_error_names_the_line_of_the_module_that_made_it(tmp_path, text):
    with pytest.raises(InputError, match=r"helper\.py:2: "):
        load_module(write(tmp_path, main="import helper", helper=text))


def test_a_copy_finds_the_data_beside_its_original(tmp_path):
    main = write(tmp_path, main="def f():\n    raise ValueError(__file__)")
    copy = Bundle.of(main).copy_to(tmp_path / "copy", note_origin=True)
    main.write_text("changed since")
    with pytest.raises(ValueError, match=str(main)) as caught:
        load_module(copy).f()
    assert str(blame(copy, caught.value)).startswith(f"{copy}:2: ValueError")


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["-m", "palpilot", "keys", "made"], 0, "Made"),
        (["-c", "import palpilot, protocol.bias; print('fine')"], 0, "fine"),
        (["-c", "import palpilot; from agent import Policy"], 1, "agent.py"),
    ],
)
def test_no_file_in_the_working_folder_stands_in_for_ours(tmp_path, arguments, code, said):
    trap = "print('it ran')"
    write(tmp_path, agent=trap, arena=trap, learner=trap, protocol=trap)
    command = [sys.executable, *arguments]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "it ran" in done.stdout) == (code, False)
    assert said in (done.stdout + done.stderr).splitlines()[-1]
