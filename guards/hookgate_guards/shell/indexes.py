"""Keeps what the latest listing of each working tree has shown about its index.

That spares starting git again. A fact is used only while the files that it came from are unchanged.
"""

import threading
from typing import NamedTuple

from hookgate_guards.shell import files
from hookgate_guards.shell.conversation import remember

_MAX_TREES = 32
_MAX_CHARACTERS = 1 << 20  # About 10,000 entries.
_MAX_REFERENCE_BYTES = 4096
_FILE_MODES = ("100644", "100755")


class Version(NamedTuple):
    """Tells one state of a repository from another. A part is empty if it cannot be told."""

    index_stamp: str
    head: bytes


class Index(NamedTuple):
    """An index that holds only plain files and links, as most do.

    `entries` is what `ls-files -z -v -s` prints, with a NUL before the first entry too.
    Those that are not `changed` are in the last commit.
    """

    version: Version
    entries: str
    changed: frozenset[str]


_indexes: dict[str, Index] = {}
_lock = threading.Lock()


def version(root: str) -> Version:
    return Version(_index_stamp(root), _head(root))


def keep(root: str, index: Index) -> None:
    """Does nothing if the repository has changed while it was listed."""
    if index.version != version(root):
        return
    if len(index.entries) + sum(map(len, index.changed)) > _MAX_CHARACTERS:
        index = Index(index.version, "", frozenset())
    with _lock:
        remember(_indexes, root, index, _MAX_TREES)


def current(root: str) -> Index | None:
    """What was kept, if the index is still the same. The last commit may be another."""
    index = _indexes.get(root)
    if index and index.version.index_stamp and index.version.index_stamp == _index_stamp(root):
        return index
    return None


def shows_committed(root: str, path: str, content: str) -> bool:
    """Whether the last commit and the index are known to hold these contents."""
    index = current(root)
    if index is None or path in index.changed:
        return False
    name = path.removeprefix(f"{root}/")
    is_same_commit = bool(index.version.head) and index.version.head == _head(root)
    # A file's name may end like an entry, so only a whole one counts.
    wanted = (f"\0H {mode} {content} 0\t{name}\0" for mode in _FILE_MODES)
    return is_same_commit and any(entry in index.entries for entry in wanted)


def _index_stamp(root: str) -> str:
    """An index of this very tick could be replaced by one with the same stamp."""
    now = files.now()
    found = files.status(f"{root}/.git/index")
    return files.stamp_of(found) if found and found.st_ctime_ns < now else ""


def _head(root: str) -> bytes:
    """The id of the last commit, if a file of its own holds that, as it does after any commit."""
    head = files.contents(f"{root}/.git/HEAD", _MAX_REFERENCE_BYTES) or b""
    if head.startswith(b"ref: refs/heads/"):
        branch = head.removeprefix(b"ref: ").rstrip(b"\n").decode(errors="surrogateescape")
        head = files.contents(f"{root}/.git/{branch}", _MAX_REFERENCE_BYTES) or b""
    return b"" if head.startswith(b"ref:") else head
