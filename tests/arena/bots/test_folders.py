"""What a bot sees of its folder, and what becomes of the files that it writes."""

import pickle
from dataclasses import replace

import pytest
from structlog.testing import capture_logs

from arena.bots import folders, process
from tests.arena.bots.test_process import bot_with, said, write


@pytest.fixture(params=["copied", "linked"])
def home(request, tmp_path, monkeypatch):
    """The working folder too, as when a student types commands there."""
    if request.param == "linked":
        monkeypatch.setattr(folders, "COPIED_ENTRIES", 0)
    (home := tmp_path / "ann").mkdir()
    monkeypatch.chdir(home)
    return home


def contents(folder):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def test_it_sees_what_plain_python_would(home):
    (home / "logs").mkdir()
    write(home / "config.json", '{"model": "best.txt", "more": "../common/w"}')
    write(home / "best.txt", "0.5")
    write(home.parent / "common" / "w", "above")
    write(home / ".env", "hidden")
    write(home / "network.py", "class Net: pass")
    (home / "net.pkl").write_bytes(b"cnetwork\nNet\n)R" + pickle.STOP)
    write(home / "deep" / "x", "")
    loop = """
        open("logs/game.txt", "w")
        read = [open(name).read() for name in json.load(open("config.json")).values()]
        net = type(pickle.load(open("net.pkl", "rb"))).__name__
        ai.talk(f"{read} {net} {open('.env').read()} {sum(len(row[2]) for row in os.walk('.'))}")
    """
    bot = bot_with(home, loop, "import json, pickle")
    assert said(bot) == said(bot) == ["['0.5', 'above'] Net hidden 8"]
    assert "best.txt" in bot.inputs.seen


@pytest.mark.parametrize(
    ("act", "saved"),
    [
        ("open(file, 'a').write('+')", {"d/e/f": b"old+"}),
        ("open(file, 'w').write('new')", {"d/e/f": b"new"}),
        ("open(f'{top}/../g', 'w').write('new')", {"g": b"new"}),
        ("open('t', 'w').write('new'); os.replace('t', file)", {"d/e/f": b"new"}),
        ("os.chdir(top); open('e/f', 'r+').write('O')", {"d/e/f": b"Old"}),
        ("os.makedirs(f'{top}/e/n'); open(f'{top}/e/n/f', 'w')", {"d/e/n/f": b""}),
        ("open('../up', 'w').write('new')", {"above/up": b"new"}),
        ("open(os.path.expanduser('~/up'), 'w').write('new')", {"above/~/up": b"new"}),
        ("open(os.path.expanduser('~/.cache'), 'w').write('new')", {}),
        ("os.truncate(file, 1)", {"d/e/f": b"o"}),
        ("os.remove(file)", {}),
        ("shutil.rmtree(top)", {}),
        ("open(file).read()", {}),
    ],
)
def test_what_it_saves_is_kept_and_each_game_starts_from_the_originals(home, act, saved):
    (home / "d").mkdir()
    write(home / "d" / "e" / "f", "old")
    before = "import shutil; top = chr(100); file = os.path.join(top, chr(101), chr(102))"
    bot = bot_with(home, f"ai.talk(open(file).read())\n{act}", before)
    originals = contents(home.parent)
    with capture_logs() as logs:
        assert said(bot) == said(bot) == ["old"]
    assert not bot.exceptions
    games = sorted(home.glob("palpilot-saved/ann-bot/*"))
    assert [contents(game) for game in games] == [saved] * 2 * bool(saved)
    assert [event["files"] for event in logs] == [[*saved]] * bool(saved)
    now = contents(home.parent)
    assert {name: now[name] for name in now if folders.SAVED not in name} == originals


def test_large_data_and_tools_are_linked_and_small_files_are_copied(tmp_path):
    write(tmp_path / "ann" / "small", "")
    write(tmp_path / "ann" / "venv" / "pyvenv.cfg", "")
    write(tmp_path / "ann" / ".git" / "HEAD", "")
    for number in range(folders.COPIED_ENTRIES + 1):
        write(tmp_path / "ann" / "many" / str(number), "")
    with (tmp_path / "ann" / "large").open("w") as large:
        large.truncate(folders.COPIED_BYTES + 1)
    (root := tmp_path / ".root").mkdir()
    folders.lay_out(copy := root / "ann", tmp_path / "ann", {"bot.py": b""}, {})
    assert {path.name for path in copy.iterdir() if not path.is_symlink()} == {"bot.py", "small"}
    assert len([*copy.iterdir()]) == 6


def test_saving_stops_at_its_limit_with_one_warning(home, monkeypatch):
    monkeypatch.setattr(process, "MAX_SAVED_GAMES", 1)
    bot = bot_with(home, "open('log', 'w')")
    with capture_logs() as logs:
        for _ in range(3):
            said(bot)
    assert [event["event"] for event in logs] == ["bot_saved_files", "bot_files_no_longer_kept"]
    assert len([*home.glob("palpilot-saved/*/*/log")]) == 1


def test_an_attended_bot_works_in_its_own_folder(home):
    bot = bot_with(home, "ai.talk(open('log').read())", "open('log', 'a').write('+')")
    bot.introduce()
    attended = replace(bot, attended=True)
    assert said(attended) + said(attended) == ["+", "++"]
    assert contents(home).keys() == {"bot.py", "log"}
