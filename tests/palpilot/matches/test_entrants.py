"""Finding each student's entrant in folders and zips as they are really handed in."""

import io
import shutil
import zipfile

import pytest

from palpilot.matches import entrants
from palpilot.matches.entrants import find_entrants
from protocol.plumbing.errors import InputError

pytestmark = pytest.mark.usefixtures("in_tmp_path")

BOT = """
import libpyAI as ai
def loop():
    ai.fireShot()
def main():
    ai.start(loop, [])
if __name__ == "__main__":
    main()
"""
CHAMPION = '{"pilot": "sel", "genes": {}}'


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as packed:
        for name, text in files.items():
            packed.writestr(name, text)
    return content.getvalue()


def hand_in(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return str(folder)


def found(*given):
    able, missing = find_entrants([*given, "sel", "idle"])
    names = [one.name for one in able if one.source not in ("sel", "idle")]
    return names, {one.student: one.fault for one in missing}


CLASS = {
    "tested/bot.py": BOT,
    "tested/test_bot.py": "import bot, unittest\nunittest.main()",
    "circular/bot.py": "import aiming" + BOT,
    "circular/aiming.py": "def power():\n    from bot import loop",
    "launched/main.py": "import brain\nbrain.main()",
    "launched/brain.py": BOT.partition("if __")[0],
    "strays/src/final.py": BOT,
    "strays/scores.json": '{"game": 1}\n{"game": 2}',
    "strays/saved.json": "",
    "strays/plot.py": 'print "done"',
    "strays/helper.py": "import libpyAI as ai\ndef ahead():\n    return ai.selfX()",
    "versions/v1.py": BOT,
    "versions/v2.py": BOT,
    "versions/env/pyvenv.cfg": "",
    "versions/env/lib/policy.py": "policy = 1",
    "in_a_venv/pyvenv.cfg": "",
    "in_a_venv/bot.py": BOT,
    "Zoe\u0308 李_17_assignsubmission_file_/hw.zip": zipped(
        {"in.zip": zipped({"a\\bot.py": BOT}), "__MACOSX/x.py": BOT}
    ),
    "flat_12_bot.py": "import tools" + BOT,
    "tools.py": "",
    "flat_13.zip": zipped({"bot.py": BOT}),
    "typo/bot.py": BOT + "(",
    "text/bot.py.txt": BOT,
    "notebook/bot.ipynb": "{}",
    "torn/hw.zip": "PK",
    "leaves/hw.zip": zipped({"../../bot.py": BOT}),
    "deep.zip": zipped({"2.zip": zipped({"3.zip": zipped({"4.zip": zipped({"bot.py": BOT})})})}),
    "__MACOSX/tested/._bot.py": "",
}


@pytest.mark.parametrize("form", ["folder", "zip", "zip of its folder"])
def test_each_student_has_an_entrant_or_a_reason(tmp_path, form):
    given = hand_in(tmp_path / "class", CLASS)
    if form != "folder":
        given = shutil.make_archive("all", "zip", *((given,) if form == "zip" else (".", "class")))
    names, reasons = found(given)
    assert names == [
        "Zoë 李_17/hw/in/a/bot",
        "circular/bot",
        "flat_12_bot",
        "flat_13/bot",
        "in_a_venv/bot",
        "launched/main",
        "strays/src/final",
        "tested/bot",
        "typo/bot",
        "versions/v1",
        "versions/v2",
    ]
    expected = {
        "text": "bot.py.txt",
        "notebook": "bot.ipynb",
        "torn": "hw.zip cannot be unpacked",
        "leaves": "../../bot.py leaves it",
        "deep.zip": "within 3 other zips",
    }
    assert reasons.keys() == expected.keys()
    assert all(expected[student] in reasons[student] for student in expected)


def test_a_limit_stops_only_the_student_who_passes_it(tmp_path, monkeypatch):
    monkeypatch.setattr(entrants, "MAX_FILES", 3)
    monkeypatch.setattr(entrants, "MAX_MEGABYTES", 3)
    large = zipped({"zeros": bytes(2 * 10**6)})
    files = {"ann/bot.py": BOT, "bo/1.zip": large, "bo/2.zip": large}
    names, reasons = found(hand_in(tmp_path, files | {f"cy/{name}": "" for name in "abcd"}))
    assert (names, reasons["cy"]) == (["ann/bot"], "it holds over 3 files")
    assert "2.zip cannot be unpacked: it holds over" in reasons["bo"]


def test_a_zip_of_the_class_that_cannot_be_read_is_refused(tmp_path):
    hand_in(tmp_path, {"class.zip": zipped({"/bot.py": BOT})})
    with pytest.raises(InputError, match=r"class\.zip cannot be unpacked: the path /bot\.py"):
        found("class.zip")


def test_names_say_whose_work_it_is_and_tell_entrants_apart(tmp_path):
    files = ["ann/champion.json", "ann/sel.json", "bo/best.json", "sel.json"]
    hand_in(tmp_path / "class", dict.fromkeys(files, CHAMPION))
    assert found("class")[0] == ["ann", "ann/sel", "bo/best", "class/sel"]
    assert found("class/ann", "class/bo")[0] == ["ann", "ann/sel", "bo/best"]
