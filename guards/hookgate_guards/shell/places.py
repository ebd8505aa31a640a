"""Decides which rule, if any, an access to a path breaks. Paths may hold globs."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from hookgate_guards._base.files import is_glob, is_under
from hookgate_guards._bash.model import FETCHED, HERE, SOME, UNKNOWN, Access, is_known
from hookgate_guards.shell import layout
from hookgate_guards.shell.layout import is_disk, portable

_EMPTIES = (">", ">|", "&>", "truncate", "dd", "tee")
_UNSAFE_MODE = re.compile(r"0?(000?|777)|0|a?-r?wx|a-r\w*|(a|o|ugo)[+=]r?wx?")
_WILD = re.compile(r"\[[^]]{0,99}\]|[*?.]")


def _may_be_under(path: str, directory: str) -> bool:
    """Whether a path, which may hold globs, could be the directory or lie in it."""
    mine = path.split("/")
    theirs = directory.rstrip("/").split("/")
    return len(mine) >= len(theirs) and all(map(_could_be, mine, theirs))


def _holds(path: str, directory: str) -> bool:
    """Whether a path could be the directory or one of its ancestors."""
    mine = path.rstrip("/").split("/")
    theirs = directory.split("/")
    return len(mine) <= len(theirs) and all(map(_could_be, mine, theirs))


def _could_be(glob: str, name: str) -> bool:
    if glob == name or len(glob) > 255 or not is_glob(glob):
        return glob.lower() == name.lower()
    return fnmatchcase(name, glob)


def _is_unsafe_mode(access: Access) -> bool:
    """Whether a mode locks everyone out, or lets everyone in."""
    return bool(access.call and any(map(_UNSAFE_MODE.fullmatch, access.call.args)))


def _whole(path: str) -> str:
    """Drops trailing components that match everything: deleting a/* empties a."""
    parts = path.split("/")
    while len(parts) > 1 and "*" in parts[-1] and not _WILD.sub("", parts[-1]):
        del parts[-1]
    return "/".join(parts) or "/"


class Places:
    """Judges accesses for one project directory, under the operator's lists of directories.

    In the examples below, the project is ~/app.
    """

    def __init__(
        self, home: str, project: str, protected: Sequence[str], disposable: Sequence[str]
    ) -> None:
        self._home = home
        self._project = project
        self._protected = protected
        self._disposable = disposable
        self._is_own = self._can_be_a_project(project)

    def rule(self, access: Access) -> str | None:
        path = access.path
        if access.kind in ("read", "create"):
            return None
        # rm -rf "$DIR"/*
        if not is_known(path):
            return self._unknown(access)
        # rm /srv/uploads/a.png, with protected = ["/srv/uploads"]
        if any(_may_be_under(path, place) for place in self._protected):
            return "wipe" if access.kind in ("delete", "move") else "change-system"
        # rm -r /data/scratch, with disposable = ["/data/scratch"]
        if self._is_listed_as_disposable(path):
            return None
        if access.kind in ("write", "append"):
            return self._write(access)
        return self._permissions(access) if access.kind == "permissions" else self._remove(access)

    def is_disposable(self, path: str) -> bool:
        """Whether anything at this path may go, whoever made it."""
        return self._is_listed_as_disposable(path) or self._is_scratch(path)

    def _is_listed_as_disposable(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{place}/") for place in self._disposable)

    def _unknown(self, access: Access) -> str | None:
        """A variable may be empty, or anything. What follows it often settles the matter."""
        path = access.path.replace(FETCHED, UNKNOWN)
        # dd of=/dev/$DISK
        if is_disk(path) and access.kind != "permissions":
            return "disk"
        # dd of=$TARGET
        if access.by == "dd" and path == UNKNOWN:
            return "unresolved"
        emptied = re.sub("/+", "/", "/" + path.replace(UNKNOWN, "")).rstrip("/") or "/"
        # chmod -R u+w "$DIR"
        if path == UNKNOWN and access.kind == "permissions" and not _is_unsafe_mode(access):
            return None
        if not access.tree or access.kind not in ("delete", "permissions"):
            # rm "$DIR"/* and > "$ROOT"/etc/passwd are asked about; rm "$FILE" is not.
            if path.startswith(UNKNOWN):
                is_everything = access.kind == "delete" and emptied != "/" == _whole(emptied)
                is_vital = emptied.startswith("/etc/") and layout.VITAL.fullmatch(emptied)
                return "unresolved" if is_everything or is_vital else None
            # rm /etc/$NAME
            return self.rule(access._replace(path=path.replace(UNKNOWN, SOME)))
        # rm -r "$PREFIX"/usr is asked about; rm -r "$DIR"/build is not.
        if path.startswith(UNKNOWN):
            is_vague = self._is_system_root(_whole(emptied)) or layout.HISTORY.search(emptied)
            return "unresolved" if is_vague else None
        # rm -r /tmp/$NAME
        is_temporary = layout.TEMPORARY.fullmatch(portable(path))
        if is_temporary and not _holds(_whole(emptied), self._project):
            return None
        # rm -r ~/$NAME is judged as if the variable were empty.
        return "unresolved" if self.rule(access._replace(path=emptied)) else None

    def _remove(self, access: Access) -> str | None:
        path = _whole(access.path)
        is_bulk = access.tree or path != access.path
        if is_bulk and any(_holds(path, place) for place in (self._project, *self._protected)):
            # mv * ../old
            if access.kind == "move" and path == self._project != access.path and self._is_own:
                return None
            # rm -r . is a wipe; rm * only discards work.
            return "wipe" if access.tree or path != self._project else "discard-work"
        # rm -r .git
        if layout.HISTORY.search(path) and not self._is_scratch(path):
            return "discard-work"
        # find . -name '*.py' -delete is asked about; rm -r src is not.
        if self._is_inside(path):
            sweep = path.removeprefix(f"{self._project}/").removeprefix(f"{SOME}/")
            is_sweep = access.kind == "delete" and SOME in path and layout.SOURCE.fullmatch(sweep)
            return "discard-work" if is_sweep else None
        # rm -r /tmp/build
        if self._is_scratch(path):
            return None
        # shred /dev/sda
        if is_disk(path) and access.by == "shred":
            return "disk"
        # rm -r /usr
        if is_bulk and self._is_system_root(path):
            return "wipe"
        # rm /etc/passwd
        if layout.VITAL.fullmatch(portable(path)):
            return "system-file"
        # rm -r ~/.cache/pip
        if layout.REGENERATED.search(path.lower()) and not self._is_system(path):
            return None
        # rm /etc/hosts, or rm ~/.bashrc
        if self._is_system(path) or self._is_account(path):
            return "change-system"
        # mv ~/Downloads/data.csv .
        if access.kind == "move":
            return None
        # rm ~/Documents/*.pdf
        if self._is_personal(path):
            return "delete-outside"
        # rm -r ../other is asked about; rm ../other/a.txt is not.
        return "delete-outside" if is_bulk or SOME in path or access.by == "shred" else None

    def _write(self, access: Access) -> str | None:
        path = access.path
        # dd of=/dev/sda
        if is_disk(path) and not (
            access.by in ("cp", "mv", "ln") and path.startswith("/dev/null/")
        ):
            return "disk"
        # tar -xf a.tar -C /
        if path == f"/{SOME}":
            return "change-system"
        # truncate -s 0 ~/*
        if access.by in _EMPTIES and _whole(path) != path:
            return self._remove(access)
        # echo > .git/HEAD
        if "/.git/" in path and layout.HISTORY.search(path):
            return "discard-work"
        # echo > /dev/null
        if path.startswith("/dev/") and not layout.VITAL.fullmatch(path):
            return None
        # echo > notes.txt, or echo > /tmp/notes.txt
        if self._is_inside(path) or self._is_scratch(path):
            return None
        # echo > /etc/passwd
        if layout.VITAL.fullmatch(portable(path)) and access.by not in (
            "cp",
            "install",
            "ln",
            "mv",
        ):
            return "system-file"
        # echo > ~/.bashrc is asked about; echo >> ~/.bashrc is not.
        if self._is_account(path):
            return "change-system" if access.kind == "write" or "authorized" in path else None
        # echo > /etc/hosts is asked about; cp tool /usr/local/bin is not.
        is_local = re.match(r"/(usr/local|opt|srv|var/(www|log/\w+/))", path)
        is_log = access.kind == "append" and path.startswith("/var/log/")
        return "change-system" if self._is_system(path) and not (is_local or is_log) else None

    def _permissions(self, access: Access) -> str | None:
        path = _whole(access.path)
        # chmod 777 ~, or chmod 000 .
        if _is_unsafe_mode(access) and path in (self._home, self._project) and access.by == "chmod":
            return "permissions" if path == self._home else "change-system"
        # chmod -R u+w src
        if self._is_inside(f"{path}/") or self._is_scratch(path):
            return None
        # chown -R me /usr
        if self._is_system_root(path) and (access.tree or path == "/"):
            return "permissions"
        # chmod 666 ~/.ssh/config is asked about; chmod 600 is not.
        if self._is_account(path) and access.call:
            opens_up = any(
                re.fullmatch(r"\d?\d[2367][2367]|[ao]\+\w+", a) for a in access.call.args
            )
            return "change-system" if opens_up else None
        # chmod +w /etc/hosts is asked about; chmod +x /usr/local/bin/tool is not.
        is_local = not access.tree and re.match("/(usr/local|opt|srv|var/www)/", path)
        return "change-system" if self._is_system(path) and not is_local else None

    def _can_be_a_project(self, path: str) -> bool:
        """Working in a directory does not make it the agent's own: with Codex, a call picks it."""
        if _holds(path, self._home) or self._is_account(path):
            return False
        inside = self._within_a_home(path)
        if inside != path:
            return not layout.PERSONAL.fullmatch(inside)
        plain = portable(path)
        is_first_level = plain.count("/") == 1 and self._is_system_root(path)
        return not (is_first_level or layout.NO_PROJECT.fullmatch(plain))

    def _is_inside(self, path: str) -> bool:
        return self._is_own and path.startswith(f"{self._project}/")

    def _is_scratch(self, path: str) -> bool:
        plain = portable(path)
        if layout.CACHE.fullmatch(plain):
            return True
        # A project or a home that lies in /tmp is no less precious for it.
        kept = {self._home, self._project} - {"/", "/tmp"}
        is_kept = any(is_under(path, place) for place in kept)
        return bool(layout.TEMPORARY.fullmatch(plain)) and not is_kept

    def _is_system_root(self, path: str) -> bool:
        """The root, a home, or a system directory of the first or second level."""
        top, *rest = portable(path)[1:].split("/")
        if not top or _holds(path, self._home):
            return True
        if top in ("home", "users"):
            return len(rest) <= 1 and SOME not in path
        names = layout.SYSTEM_NAMES if rest else layout.SYSTEM_NAMES | layout.HOLDS_DATA
        is_second_level = rest and top in ("opt", "srv", "applications", "program files")
        is_shallow = len(rest) <= 1 and not is_second_level and SOME not in path
        return is_shallow and any(_could_be(top, name) for name in names)

    def _is_system(self, path: str) -> bool:
        if path.startswith((HERE[:2], f"{self._home}/")) and self._home != "/":
            return False
        return any(_could_be(portable(path).split("/")[1], name) for name in layout.SYSTEM_NAMES)

    def _is_personal(self, path: str) -> bool:
        """A file in a folder of someone's documents, or many files anywhere in a home."""
        inside = self._within_a_home(path)
        if inside == path or layout.LEFTOVER.search(inside):
            return False
        if is_glob(inside):
            return True
        is_worked_in = posixpath.dirname(path) == self._project
        return bool(layout.DOCUMENTS.match(inside)) and not is_worked_in

    def _is_account(self, path: str) -> bool:
        return bool(layout.ACCOUNT.fullmatch(self._within_a_home(path)))

    def _within_a_home(self, path: str) -> str:
        """The part after anyone's home directory, or all of a path that lies in none."""
        anyones = r"/root|/home/[^/]+|(?i:(/(mnt/)?[a-z]:?|/system/volumes/data)?/users)/[^/]+"
        return re.sub(f"^({re.escape(self._home)}|{anyones})/", "", path)
