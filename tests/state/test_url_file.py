"""The file that holds the store's URL, as people save it."""

import pytest

from hookgate_broker.config.load import load
from hookgate_broker.errors import ConfigError
from hookgate_broker.store.location import locate


def store_named_by(folder, text):
    (folder / "hookgate.toml").write_text('[store]\nurl_file = "store.url"\n')
    (folder / "store.url").write_bytes(text.encode())
    return locate(load(folder / "hookgate.toml"))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff\r\n sqlite:a#1.db \r\n\r\n",
        "# sqlite:old.db\nsqlite:a#1.db",
        "sqlite:a#1.db\n  # production\n",
    ],
)
def test_blank_lines_and_comments_are_no_part_of_the_url(tmp_path, text):
    assert store_named_by(tmp_path, text).path == tmp_path / "a#1.db"


@pytest.mark.parametrize(("text", "count"), [("", 0), ("sqlite:a.db\nsqlite:b.db\n", 2)])
def test_the_file_must_hold_one_url(tmp_path, text, count):
    with pytest.raises(ConfigError, match=f"store.url_file: .* one URL, but has {count}"):
        store_named_by(tmp_path, text)
