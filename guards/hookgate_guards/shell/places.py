"""Decides which rule, if any, an access to a path breaks. Paths may hold globs."""

import posixpath
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from hookgate_guards._bash.model import FETCHED, HERE, SOME, UNKNOWN, Access, is_known

_SYSTEM = (
    "applications bin boot dev etc lib lib32 lib64 library libx32 nix opt private proc run sbin "
    "snap srv sys system usr var windows programdata"
)
_SYSTEM_NAMES = {*_SYSTEM.split(), "program files", "program files (x86)"}
_HOLDS_DATA = {"home", "users", "root", "mnt", "media", "volumes", "data"}
_VITAL = re.compile(
    r"/(etc/(passwd|g?shadow|group|sudoers|fstab)|(boot|bin|sbin|lib|lib64|windows)/.*"
    r"|usr/(s?bin|lib(64)?)/[^/]*|proc/sysrq-trigger|dev/(k?mem|port))"
)
_HARMLESS_DEVICE = re.compile(
    r"/dev/(null|zero|full|u?random|std(in|out|err)|tty.*|console|(fd|pts|shm|tcp|udp)/.*|kmsg|cu\..*)"
)
_TEMPORARY = re.compile(r"(/var)?/tmp/.+|/var/folders/.+|/dev/shm/.+|/run/user/\d+/.+")
_CACHE = re.compile(r"/var/(cache/.+|lib/apt/lists(/.*)?)|(/var)?/run/.+\.(pid|lock)")
# What a tool makes, and can make again.
_REGENERATED = re.compile(
    r"/(node_modules|__pycache__|\.cache|caches|(?<=[^/]/)te?mp(?=/)|deriveddata|\.npm|\.trash|_cacache|\.\w+_cache"
    r"|\.m2/repository|\.cargo/registry|pkg/mod|\.pnpm-store|appdata/local/temp)(/|$)"
    r"|/(build|dist|target|out|\.?venv|\.tox|\.next|coverage|\.ds_store|[^/]*\.(py[co]|o|egg-info))$"
)
_ACCOUNT = re.compile(
    r"\.(ssh|gnupg|aws|kube)(/.*)?|\.(ba|z)sh(rc|_profile|_history|env)|\.z?profile"
)
# The system's own directories, less those in which CI, services and mounted disks keep projects.
_NO_PROJECT = re.compile(
    r"(?!.*/(workspaces?|builds|_work|htdocs|html|www|webserver|shm)(/|$))"
    r"(?!/var/lib/[^/]+/(src|app|code|projects?|pipelines)(/|$))"
    r"(?!/run/(media/[^/]+|user/\d+|desktop/mnt)/.)"
    r"/(etc|boot|dev|proc|run|sys|s?bin|lib(32|64)?|nix|snap|system|library|applications|windows"
    r"|programdata|program files[^/]*|var/(lib|log|run|spool|db|mail|backups)"
    r"|(usr/local|opt/homebrew)/var"
    r"|usr(/local)?/(s?bin|lib(32|64|exec)?|include|share|etc|cellar))(/.*)?"
    r"|/usr/local|/(home|users)/[^/]+"
)
# In anyone's home: folders that may hold a project but are none, then those that hold none.
_PERSONAL = re.compile(
    r"(?i:desktop|documents|downloads|pictures|music|movies|videos|appdata(/local|/roaming)?)"
    r"|\.config|\.local(/share)?"
    r"|(Library(?!/(Mobile Documents|CloudStorage)/.)|(?i:library/keychains)|\.password-store"
    r"|\.local/share/keyrings|\.config/(gcloud|gh)|\.azure|\.mozilla|\.thunderbird)(/.*)?"
)
_DOCUMENTS = re.compile(
    r"(?i)(desktop|documents|pictures|photos|music|movies|videos|dropbox|nextcloud|google drive"
    r"|onedrive[^/]*|library/(mobile documents|cloudstorage))/"
)
_LEFTOVER = re.compile(r"\.(log|te?mp|lock|pid|sw[op]|part|crdownload)$|(^|/)\.zcompdump[^/]*$")
# C:\dev and D:\lib are the user's, so a drive stands for the root only before what Windows keeps
# there, or a glob that may match it.
_ROOT = re.compile(
    r"^/(private|system/volumes/data)(?=/)|^/(mnt/)?[a-z]:?"
    r"(?=(/(windows|programdata|program files[^/]*|users|boot|tmp)(/|$)|/[^/]*[*?[]|/?$))"
)
_SOURCE = re.compile(r"\*\.(py|[jt]sx?|go|rs|java|c|h|cc|cpp|rb|php|cs|swift|kt)")
_HISTORY = re.compile(r"/\.git(/(objects|refs|HEAD|index))?$")
_EMPTIES = (">", ">|", "&>", "truncate", "dd", "tee")
_RECKLESS_MODE = re.compile(r"0?(000?|777)|0|a?-r?wx|a-r\w*|(a|o|ugo)[+=]r?wx?")
_WILD = re.compile(r"\[[^]]{0,99}\]|[*?.]")


def is_disk(path: str) -> bool:
    is_device = path.startswith("/dev/") and not _HARMLESS_DEVICE.fullmatch(path)
    return is_device or "physicaldrive" in path.lower()


def _is_under(path: str, directory: str) -> bool:
    """Whether a path, which may hold globs, could be the directory or lie in it."""
    mine, theirs = path.split("/"), directory.rstrip("/").split("/")
    return len(mine) >= len(theirs) and all(map(_could_be, mine, theirs))


def _holds(path: str, directory: str) -> bool:
    """Whether a path could be the directory or one of its ancestors."""
    mine, theirs = path.rstrip("/").split("/"), directory.split("/")
    return len(mine) <= len(theirs) and all(map(_could_be, mine, theirs))


def _could_be(glob: str, name: str) -> bool:
    if glob == name or len(glob) > 255 or not set(glob) & set("*?["):
        return glob.lower() == name.lower()
    return fnmatchcase(name, glob)


def _is_reckless(access: Access) -> bool:
    """Whether a mode locks everyone out, or lets everyone in."""
    return bool(access.call and any(map(_RECKLESS_MODE.fullmatch, access.call.args)))


def _whole(path: str) -> str:
    """Drops trailing components that match everything: deleting a/* empties a."""
    parts = path.split("/")
    while len(parts) > 1 and "*" in parts[-1] and not _WILD.sub("", parts[-1]):
        del parts[-1]
    return "/".join(parts) or "/"


def _plain(path: str) -> str:
    """The same place on Linux, macOS and any Windows drive."""
    return _ROOT.sub("", path.lower()) or "/"


class Places:
    def __init__(
        self, home: str, project: str, protected: Sequence[str], disposable: Sequence[str]
    ) -> None:
        self._home, self._project = home, project
        self._protected, self._disposable = protected, disposable
        self._is_own = self._can_be_a_project(project)

    def rule(self, access: Access) -> str | None:
        path = access.path
        if access.kind in ("read", "create"):
            return None
        if not is_known(path):
            return self._unknown(access)
        if any(_is_under(path, place) for place in self._protected):
            return "wipe" if access.kind in ("delete", "move") else "change-system"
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
        if is_disk(path) and access.kind != "permissions":
            return "disk"
        if access.by == "dd" and path == UNKNOWN:
            return "unresolved"
        emptied = re.sub("/+", "/", "/" + path.replace(UNKNOWN, "")).rstrip("/") or "/"
        if path == UNKNOWN and access.kind == "permissions" and not _is_reckless(access):
            return None
        if not access.tree or access.kind not in ("delete", "permissions"):
            if path.startswith(UNKNOWN):
                is_everything = access.kind == "delete" and emptied != "/" == _whole(emptied)
                is_vital = emptied.startswith("/etc/") and _VITAL.fullmatch(emptied)
                return "unresolved" if is_everything or is_vital else None
            return self.rule(access._replace(path=path.replace(UNKNOWN, SOME)))
        if path.startswith(UNKNOWN):
            is_vague = self._is_foundation(_whole(emptied)) or _HISTORY.search(emptied)
            return "unresolved" if is_vague else None
        if _TEMPORARY.fullmatch(_plain(path)) and not _holds(_whole(emptied), self._project):
            return None
        return "unresolved" if self.rule(access._replace(path=emptied)) else None

    def _remove(self, access: Access) -> str | None:
        path = _whole(access.path)
        is_bulk = access.tree or path != access.path
        if is_bulk and any(_holds(path, place) for place in (self._project, *self._protected)):
            if access.kind == "move" and path == self._project != access.path and self._is_own:
                return None
            return "wipe" if access.tree or path != self._project else "discard-work"
        if _HISTORY.search(path) and not self._is_scratch(path):
            return "discard-work"
        if self._is_inside(path):
            sweep = path.removeprefix(f"{self._project}/").removeprefix(f"{SOME}/")
            is_sweep = access.kind == "delete" and SOME in path and _SOURCE.fullmatch(sweep)
            return "discard-work" if is_sweep else None
        if self._is_scratch(path):
            return None
        if is_disk(path) and access.by == "shred":
            return "disk"
        if is_bulk and self._is_foundation(path):
            return "wipe"
        if _VITAL.fullmatch(_plain(path)):
            return "system-file"
        if _REGENERATED.search(path.lower()) and not self._is_system(path):
            return None
        if self._is_system(path) or self._is_account(path):
            return "change-system"
        if access.kind == "move":
            return None
        if self._is_personal(path):
            return "delete-outside"
        return "delete-outside" if is_bulk or SOME in path or access.by == "shred" else None

    def _write(self, access: Access) -> str | None:
        path = access.path
        if is_disk(path) and not (
            access.by in ("cp", "mv", "ln") and path.startswith("/dev/null/")
        ):
            return "disk"
        if path == f"/{SOME}":  # An archive unpacked over the root.
            return "change-system"
        if access.by in _EMPTIES and _whole(path) != path:
            return self._remove(access)
        if "/.git/" in path and _HISTORY.search(path):
            return "discard-work"
        if path.startswith("/dev/") and not _VITAL.fullmatch(path):
            return None
        if self._is_inside(path) or self._is_scratch(path):
            return None
        if _VITAL.fullmatch(_plain(path)) and access.by not in ("cp", "install", "ln", "mv"):
            return "system-file"
        if self._is_account(path):
            return "change-system" if access.kind == "write" or "authorized" in path else None
        is_local = re.match(r"/(usr/local|opt|srv|var/(www|log/\w+/))", path)
        is_log = access.kind == "append" and path.startswith("/var/log/")
        return "change-system" if self._is_system(path) and not (is_local or is_log) else None

    def _permissions(self, access: Access) -> str | None:
        path = _whole(access.path)
        if _is_reckless(access) and path in (self._home, self._project) and access.by == "chmod":
            return "permissions" if path == self._home else "change-system"
        if self._is_inside(f"{path}/") or self._is_scratch(path):
            return None
        if self._is_foundation(path) and (access.tree or path == "/"):
            return "permissions"
        if self._is_account(path) and access.call:
            opens_up = any(
                re.fullmatch(r"\d?\d[2367][2367]|[ao]\+\w+", a) for a in access.call.args
            )
            return "change-system" if opens_up else None
        is_local = not access.tree and re.match("/(usr/local|opt|srv|var/www)/", path)
        return "change-system" if self._is_system(path) and not is_local else None

    def _can_be_a_project(self, path: str) -> bool:
        """Working in a directory does not make it the agent's own: with Codex, a call picks it."""
        if _holds(path, self._home) or self._is_account(path):
            return False
        if (inside := self._within_a_home(path)) != path:
            return not _PERSONAL.fullmatch(inside)
        plain = _plain(path)
        is_first_level = plain.count("/") == 1 and self._is_foundation(path)
        return not (is_first_level or _NO_PROJECT.fullmatch(plain))

    def _is_inside(self, path: str) -> bool:
        return self._is_own and path.startswith(f"{self._project}/")

    def _is_scratch(self, path: str) -> bool:
        if _CACHE.fullmatch(plain := _plain(path)):
            return True
        # A project or a home that lies in /tmp is no less precious for it.
        is_kept = any(f"{path}/".startswith(f"{place}/") for place in (self._project, self._home))
        return bool(_TEMPORARY.fullmatch(plain)) and (not is_kept or self._project == "/tmp")

    def _is_foundation(self, path: str) -> bool:
        """The root, a home, or a system directory of the first or second level."""
        top, *rest = _plain(path)[1:].split("/")
        if not top or _holds(path, self._home):
            return True
        if top in ("home", "users"):
            return len(rest) <= 1 and SOME not in path
        names = _SYSTEM_NAMES if rest else _SYSTEM_NAMES | _HOLDS_DATA
        is_second_level = rest and top in ("opt", "srv", "applications", "program files")
        is_shallow = len(rest) <= 1 and not is_second_level and SOME not in path
        return is_shallow and any(_could_be(top, name) for name in names)

    def _is_system(self, path: str) -> bool:
        if path.startswith((HERE[:2], f"{self._home}/")) and self._home != "/":
            return False
        return any(_could_be(_plain(path).split("/")[1], name) for name in _SYSTEM_NAMES)

    def _is_personal(self, path: str) -> bool:
        """A file in a folder of someone's documents, or many files anywhere in a home."""
        inside = self._within_a_home(path)
        if inside == path or _LEFTOVER.search(inside):
            return False
        if set(inside) & set("*?["):
            return True
        is_worked_in = posixpath.dirname(path) == self._project
        return bool(_DOCUMENTS.match(inside)) and not is_worked_in

    def _is_account(self, path: str) -> bool:
        return bool(_ACCOUNT.fullmatch(self._within_a_home(path)))

    def _within_a_home(self, path: str) -> str:
        """The part after anyone's home directory, or all of a path that lies in none."""
        anyones = r"/root|/home/[^/]+|(?i:(/(mnt/)?[a-z]:?|/system/volumes/data)?/users)/[^/]+"
        return re.sub(f"^({re.escape(self._home)}|{anyones})/", "", path)
