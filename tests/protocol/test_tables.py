import numpy as np

from protocol.plumbing.files import as_csv, write_lines


def test_a_block_of_numbers_is_written_as_its_lines_would_be(tmp_path):
    numbers = np.array([[0.0, -0.0, 1 / 3, np.nan], [1 / 3, 1e21, -np.inf, 0.0]])
    write_lines(tmp_path / "lines", [["a", *numbers[0]], ["b", *numbers[1]]])
    write_lines(tmp_path / "block", [], [as_csv("ab", numbers)])
    assert (tmp_path / "block").read_bytes() == (tmp_path / "lines").read_bytes()
