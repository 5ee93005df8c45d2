import subprocess
import sys
import textwrap
from contextlib import closing

import pytest

from arena.bots import process
from arena.bots.files import is_bot
from arena.bots.process import Bot, BotProcess, ForfeitError
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError
from tests.arena.bots.frames import AT_REST, WELCOME


def write(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(textwrap.dedent(text))
    return path


def bot_with(folder, loop, before="", arguments=()):
    """The loop's first line is line 4."""
    body = textwrap.indent(textwrap.dedent(loop).strip(), "    ")
    text = f"import libpyAI as ai, os, random, sys, time\n{before}\ndef loop():\n{body}\n"
    return Bot(Bundle.of(write(folder / "bot.py", f"{text}ai.start(loop, {list(arguments)})")))


def said(bot, frames=1, welcome=WELCOME, frame=AT_REST):
    with closing(BotProcess(bot, welcome)) as flying:
        return [flying.answer(frame._replace(number=number)).talk for number in range(frames)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("import libpyAI as ai\nraise SystemExit", True),
        ("\ufeffimport os, libpyAI\r\n", True),
        ("def main():\n  from libpyAI import *", True),
        ("ai = __import__('libpyAI')", True),
        ("import helper", True),
        ("from Engine import libpyAI", True),
        ("print('libpyAI')", False),
        ("import libpyAI\nprint 'Python 2'", True),
        ("'''Ported from a bot with\nimport libpyAI\n'''\n# import libpyAI", False),
    ],
)
def test_a_bot_is_told_from_a_pilot_by_reading(tmp_path, text, expected):
    write(tmp_path / "helper.py", "import libpyAI")
    assert is_bot(Bundle.of(write(tmp_path / "file.py", text))) == expected


@pytest.mark.parametrize("call", ["thrust()", "turnToRad(1.0)", "shipCountScreen()"])
def test_the_linkoping_fork_is_refused_by_name(tmp_path, call):
    with pytest.raises(InputError, match=r"bot.py:4: \w+\(\) belongs to the Linköping fork"):
        bot_with(tmp_path, f"ai.{call}")
    bot_with(tmp_path, f"ai.thrust(1)\nai.{call}")  # a slip in a bot for Classic


def test_it_runs_as_main_with_its_own_modules_and_none_of_our_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("SECRET", "1")
    write(tmp_path / "agent.py", "WORD = 'sibling'")
    loop = """ai.talk(f"{__name__} {sys.argv} {agent.WORD} {os.getenv('SECRET')}")"""
    assert said(bot_with(tmp_path, loop, "import agent")) == ["__main__ ['bot.py'] sibling None"]


def test_its_command_line_follows_its_name_or_lies_beside_it(tmp_path):
    bot = bot_with(tmp_path, "ai.talk(str(words))", "words = sys.argv[1], sys.argv[2]")
    with pytest.raises(ForfeitError, match=r"IndexError.*no arguments; to give it some"):
        said(bot)
    named = Bundle.of(tmp_path / "bot.py 0.5 'a b/c.py'")
    assert said(Bot(named)) == ["('0.5', 'a b/c.py')"]
    assert Bundle.of(named.copy_to(tmp_path / "copy")).digest == named.digest != bot.sources.digest
    (tmp_path / "bot.args").write_bytes("\ufeff--fast\r\n\r\n0110\r\n".encode())
    assert said(Bot(Bundle.of(tmp_path / "bot.py"))) == ["('--fast', '0110')"]
    with pytest.raises(InputError, match="arguments: No closing quotation"):
        said(Bot(Bundle.of(tmp_path / "bot.py 'open")))


def test_it_may_import_the_library_from_a_folder_of_its_own(tmp_path):
    bot = bot_with(tmp_path, "inner.talk(str(inner is ai))", "from Engine import libpyAI as inner")
    assert said(bot) == ["True"]


def test_arguments_set_its_name_and_settings(tmp_path):
    arguments = "-name", "bob", "-turnSpeed", "64", "-port", "1", "-join"
    bot = bot_with(tmp_path, "ai.talk(str(ai.getTurnSpeed()))", arguments=arguments)
    with closing(BotProcess(bot, WELCOME)) as flying:
        assert (flying.greeting.name, flying.answer(AT_REST).talk) == ("Bob", "64.0")


def test_it_sees_only_its_screen(tmp_path):
    frame = AT_REST._replace(x=20, ships=[(1, 404, 500, 0, False), (2, 1100, 500, 0, False)])
    bot = bot_with(tmp_path, "ai.talk(f'{ai.closestShipId()} {ai.enemyDistance(0)}')")
    assert said(bot, 3, frame=frame)[2] == "-1 9999.0"
    assert said(bot, 3, WELCOME._replace(wraps=True), frame)[2] == "2 40.0"


def test_exceptions_are_counted_by_line_and_earlier_actions_stand(tmp_path):
    bot = bot_with(tmp_path, "ai.talk('before')\nai.thrust(ai.selfSpeed())\nai.talk('after')")
    assert said(bot, 3) == ["before"] * 3
    ((line, count),) = bot.exceptions.items()
    assert (line[:28], count) == ("bot.py:5: TypeError: 'float'", 3)


def test_the_seed_decides_its_luck_and_its_clock(tmp_path):
    loop = """
        random.seed()
        luck = random.random(), random.Random().random(), numpy.random.default_rng().random()
        ai.talk(str(hash((luck, numpy.random.rand(), time.time(), "text"))))
    """
    bot = bot_with(tmp_path, loop, "import numpy")
    assert said(bot, 2) == said(bot, 2) != said(bot, 2, WELCOME._replace(seed=1))


def test_sleeping_costs_frames(tmp_path):
    bot = bot_with(tmp_path, "ai.talk('awake')\ntime.sleep(0.15)", "time.sleep(100)")
    assert said(bot, 4) == ["awake", "", "", "awake"]


@pytest.mark.parametrize(
    ("before", "loop", "cause"),
    [
        ("", "while True: pass", "it hung"),
        ("", "time.sleep(1000)", "it hung"),
        ("", "sys.exit()", "it exited at bot.py:4$"),
        ("", "os._exit(3)", "it exited with status 3"),
        ("", "os.abort()", "it crashed: Aborted"),
        ("", "ai.quitAI()", "it left the game with quitAI"),
        ("", "while True: print('x' * 100)", "it flooded its output"),
        ("", "bytes(2 * 10**9)", "more than 1 GB of memory at bot.py:4"),
        ("", "open('x', 'w').truncate(10**9)", "a file of more than 100 MB"),
        ("", "[ai.turn(9) for _ in range(10**6)]", "more than 2000 commands"),
        ("import missing", "pass", "bot.py:2: ModuleNotFoundError: No module named 'missing'"),
        ("print 1", "pass", "bot.py:2: SyntaxError"),
        ("ai.start = print", "pass", "it ended without calling start"),
    ],
)
def test_a_bad_bot_forfeits_with_its_cause_and_leaves_nothing(
    tmp_path, tmp_path_factory, monkeypatch, before, loop, cause
):
    monkeypatch.chdir(tmp_path_factory.mktemp("saved"))  # for the file that one of them writes
    monkeypatch.setattr(process, "RESERVE_SECONDS", 0.2 if "hung" in cause else 20)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    with pytest.raises(ForfeitError, match=f"bot.py forfeits: .*{cause}"):
        said(bot_with(tmp_path, loop, before))
    assert [path.name for path in tmp_path.iterdir()] == ["bot.py"]


def test_the_module_exists_only_in_the_bots_process(tmp_path):
    said(bot_with(tmp_path, "pass"))
    with pytest.raises(ImportError):
        import libpyAI  # noqa: F401


def test_a_launcher_loads_no_numpy():
    asking = "import sys, arena.bots.client.launcher; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", asking], text=True) == "False\n"
