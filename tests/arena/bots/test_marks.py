"""Constants that a bot marks as genes."""

import pytest

from arena.bots.marks import Marks
from arena.pilots.loading import load_pilot
from protocol.bundles import Bundle
from protocol.plumbing.errors import InputError


def marks_of(folder, source):
    (folder / "bot.py").write_bytes(source if isinstance(source, bytes) else source.encode())
    return Marks(Bundle.of(folder / "bot.py"))


@pytest.mark.parametrize(
    ("line", "low", "high"),
    [
        ("X = 3  # gene: 0 to 40", 0, 40),
        ("X=3#GENE:0 TO 40.", 0, 40),
        ("X = 3\t# Gene 0-40", 0, 40),
        ("X = 3  # gene: 0 \N{EN DASH} 40 frames", 0, 40),
        ("X = 3  # gene = 0..40  # was 12", 0, 40),
        ("X = 3  # gene: [0, 40]", 0, 40),
        ("X: int = 3  # frames to brake, gene: from 40 to 0 (12 is good)", 0, 40),
        ("X = -3  # gene: \N{MINUS SIGN}10--2", -10, -2),
        ("X = .5  # gene: 1e-3 to 1_000.", 0.001, 1000),
        ("def f(self):\n  self.X = 3  # gene: 0 to 40", 0, 40),
        ("D = {\n  'X': 3,  # gene: 0 to 40\n}", 0, 40),
        ("f(\n  X=3,  # gene: 0 to 40\n)", 0, 40),
        ("# Y = 1  # gene: 0 to 2\nZ = '# gene: 0 to 2'\nX = 3  # gene: 0 to 40", 0, 40),
        ("# gene 3 is the thrust\nX = 3  # gene: 0 to 40\nY = 2  # generations: 1 to 5", 0, 40),
    ],
)
def test_marks_as_students_type_them(tmp_path, line, low, high):
    ((name, gene),) = marks_of(tmp_path, line).genes.items()
    assert (name, gene.low, gene.high, gene.whole) == ("X", low, high, high != 1000)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("X = 3", "has no genes"),
        ("X = 3  # gene: small to large", ":2: cannot read the range 'small to large'"),
        ("X = 3  # gene:", "cannot read"),
        ("X = 3  # gene: 0 to 1,000", "cannot read"),
        ("X = 3.0  # gene: 1,5 to 4", "cannot read"),
        ("X = 1.0  # gene: 0 to 2 * pi", "cannot read"),
        ("X = 3  # gene: 0 to 40 step 5", "cannot read"),
        ("X = 3  # gene: 3 to 3", "must rise"),
        ("X = 50  # gene: 0 to 40", "X is 50, which is outside"),
        ("X = 1  # gene: 0.5 to 1.5", r"write 1\.0"),
        ("X = 2 * 3  # gene: 0 to 40", "one plain number"),
        ("X = True  # gene: 0 to 1", "one plain number"),
        ("X = 1; Y = 2  # gene: 0 to 40", "one plain number"),
        ("# gene: 0 to 40\nX = 3", "one plain number"),
    ],
)
def test_a_bad_mark_shows_the_form_and_the_bot_can_still_play(tmp_path, line, cause):
    with pytest.raises(InputError, match=f"bot.py.*{cause}.*= 12  # gene: 0 to 40"):
        marks_of(tmp_path, f"import libpyAI\n{line}")
    assert not load_pilot(str(tmp_path / "bot.py")).genes


def test_a_mark_in_another_module_is_not_passed_over(tmp_path):
    (tmp_path / "tuning.py").write_text("Y = 1  # gene: 0 to 2")
    with pytest.raises(InputError, match=r"tuning.py:1: only the constants in bot.py"):
        marks_of(tmp_path, "import tuning\nX = 3  # gene: 0 to 40")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
def test_only_the_numbers_change(tmp_path, encoding, ending):
    def source(*numbers):
        lines = [
            f"# coding: {encoding.removesuffix('-sig')}",
            "\f# Zoë's bot: 12",
            "größe\t=  {}  # gene: -20 to 40",
            "AIM = {}  # gene: 0 to 0.6666666",
            "aim = {} # gene: 0 to 9",
        ]
        return ending.join(lines).format(*numbers).encode(encoding)

    marks = marks_of(tmp_path, source(12, 0.25, "1.50"))
    values = {"größe": -7.0, "AIM": 0.123456789, "aim_line_5": 1.5}
    assert marks.source_with(marks.numbers(values)) == source(-7, 0.123457, "1.50")
    assert marks.numbers(values | {"AIM": 0.6666666})["AIM"] == 0.6666666
