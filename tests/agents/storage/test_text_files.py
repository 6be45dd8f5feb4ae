"""Text files are read the same way in every encoding that editors save."""

import gzip
from pathlib import Path

import pytest

from solitaire_agents.storage.files import read_toml
from solitaire_agents.storage.lines import read_lines

TEXT = 'name = "10♥"\r\n# a note\r\nranks = 5\r\n'
LINES = [(1, 'name = "10♥"\n'), (3, "ranks = 5\n")]


@pytest.mark.parametrize("byte_order_mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_file_is_decoded_with_or_without_a_byte_order_mark(encoding, byte_order_mark):
    data = (byte_order_mark + TEXT).encode(encoding)
    Path("plain").write_bytes(data)
    Path("zipped").write_bytes(gzip.compress(data))
    assert read_toml(Path("plain")) == {"name": "10♥", "ranks": 5}
    assert list(read_lines(Path("plain"))) == LINES
    assert list(read_lines(Path("zipped"))) == LINES


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_concatenated_files_may_each_begin_with_a_byte_order_mark(encoding):
    Path("both").write_bytes("1\n".encode(encoding) + "2\n".encode(encoding))
    assert list(read_lines(Path("both"))) == [(1, "1\n"), (2, "2\n")]


def test_a_comment_in_a_legacy_encoding_is_ignored():
    Path("old").write_text("# café\nranks = 5\n", "cp1252")
    assert read_toml(Path("old")) == {"ranks": 5}
    assert list(read_lines(Path("old"))) == [(2, "ranks = 5\n")]
