"""The quick ways to match many globs or pieces at once agree with trying each in turn."""

import itertools
import posixpath

from hookgate_guards._base.files import joined
from hookgate_guards._base.pieces import any_piece
from hookgate_guards._bash.globs import Candidate, Globs


def test_a_list_of_globs_covers_what_its_globs_do(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "real").mkdir()
    (tmp_path / "link").symlink_to("real")
    texts = ["~", "/", "~/link", "link/", "./link/*", "*.PEM", "**/a/key", "a/**/k?y", "a/[k]ey"]
    names = ["a", "real", "link", "Key", "b.pem", "*", "[k]ey", "other"]
    starts = [str(tmp_path), "/home/you"]
    paths = ["/".join(parts) for parts in itertools.product(starts, names, names)]
    for text in texts:
        globs = Globs([text], str(tmp_path))
        candidates = [Candidate(path, lambda _: ["/home/you"]) for path in paths]
        expected = [globs.all[0].covers(path) for path in candidates]
        assert any(expected), text
        assert [bool(globs.covering(path)) for path in candidates] == expected, text


def test_any_piece_is_found_exactly_where_one_of_them_is():
    texts = ["".join(letters) for n in range(4) for letters in itertools.product("a.|", repeat=n)]
    for count in range(4):
        for pieces in itertools.combinations(["", "a", "a.", "a.|", "aa", ".a", "||"], count):
            expected = [text for text in texts if any(piece in text for piece in pieces)]
            assert list(filter(any_piece(pieces).search, texts)) == expected


def test_paths_are_joined_as_the_standard_library_does():
    for pair in itertools.product(["", "/", "a", "/a", "a/", "//"], repeat=2):
        assert joined(*pair) == posixpath.join(*pair)
