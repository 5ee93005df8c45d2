from contextlib import closing
from types import SimpleNamespace

from agent.arenas.human import PressedKeys
from arena.units import FPS
from palpilot.settings import validated
from palpilot.web.play import lone_arena


def test_a_person_plays_against_a_bot(tmp_path):
    (tmp_path / "spin.py").write_text("import libpyAI as ai\nai.start(lambda: ai.turnLeft(1))")
    views = []
    page = SimpleNamespace(pressed=PressedKeys(), show=views.append)
    with closing(lone_arena(str(tmp_path / "spin.py"), validated({}), page)) as arena:
        for frame in range(5 * FPS):
            page.pressed.hold(frozenset({"left"}), frame / FPS)
            arena.poll(frame / FPS)
    bots = [view.scene.ships[0] for view in views]
    assert bots[-1].name == "spin.py"
    assert len({bot.heading for bot in bots}) > 40
