"""The guards' quick way to follow links agrees with the standard library's."""

import itertools
import os

from hookgate_guards._base.files import real_path


def test_every_short_path_leads_where_the_standard_library_says(tmp_path):
    (tmp_path / "folder").mkdir()
    (tmp_path / "file").touch()
    for parent in (tmp_path, tmp_path / "folder"):
        (parent / "link").symlink_to(tmp_path / "folder")
        (parent / "broken").symlink_to("missing")
        (parent / "loop").symlink_to("loop")
    names = ["folder", "file", "link", "broken", "loop", "missing", "..", ".", ""]
    for parts in itertools.product(names, repeat=3):
        for path in ("/".join([str(tmp_path), *parts]), "/".join(parts)):
            assert real_path(path) == os.path.realpath(path)
