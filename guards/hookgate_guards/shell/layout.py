"""What lies where on Linux, macOS and Windows: the system, homes, caches and devices."""

import re

SYSTEM_NAMES = {
    "applications", "bin", "boot", "dev", "etc", "lib", "lib32", "lib64", "library", "libx32",
    "nix", "opt", "private", "proc", "run", "sbin", "snap", "srv", "sys", "system", "usr", "var",
    "windows", "programdata", "program files", "program files (x86)",
}  # fmt: skip
HOLDS_DATA = {"home", "users", "root", "mnt", "media", "volumes", "data"}
# Without these, the system does not start or nobody can log in.
VITAL = re.compile(
    r"/(etc/(passwd|g?shadow|group|sudoers|fstab)|(boot|bin|sbin|lib|lib64|windows)/.*"
    r"|usr/(s?bin|lib(64)?)/[^/]*|proc/sysrq-trigger|dev/(k?mem|port))"
)
_HARMLESS_DEVICE = re.compile(
    r"/dev/(null|zero|full|u?random|std(in|out|err)|tty.*|console|(fd|pts|shm|tcp|udp)/.*|kmsg|cu\..*)"
)
TEMPORARY = re.compile(r"(/var)?/tmp/.+|/var/folders/.+|/dev/shm/.+|/run/user/\d+/.+")
CACHE = re.compile(r"/var/(cache/.+|lib/apt/lists(/.*)?)|(/var)?/run/.+\.(pid|lock)")
# What a tool makes, and can make again.
REGENERATED = re.compile(
    r"/(node_modules|__pycache__|\.cache|caches|(?<=[^/]/)te?mp(?=/)|deriveddata|\.npm|\.trash|_cacache|\.\w+_cache"
    r"|\.m2/repository|\.cargo/registry|pkg/mod|\.pnpm-store|appdata/local/temp)(/|$)"
    r"|/(build|dist|target|out|\.?venv|\.tox|\.next|coverage|\.ds_store|[^/]*\.(py[co]|o|egg-info))$"
)
# In a home: keys, and what a login runs.
ACCOUNT = re.compile(
    r"\.(ssh|gnupg|aws|kube)(/.*)?|\.(ba|z)sh(rc|_profile|_history|env)|\.z?profile"
)
# The system's own directories, less those in which CI, services and mounted disks keep projects.
NO_PROJECT = re.compile(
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
PERSONAL = re.compile(
    r"(?i:desktop|documents|downloads|pictures|music|movies|videos|appdata(/local|/roaming)?)"
    r"|\.config|\.local(/share)?"
    r"|(Library(?!/(Mobile Documents|CloudStorage)/.)|(?i:library/keychains)|\.password-store"
    r"|\.local/share/keyrings|\.config/(gcloud|gh)|\.azure|\.mozilla|\.thunderbird)(/.*)?"
)
DOCUMENTS = re.compile(
    r"(?i)(desktop|documents|pictures|photos|music|movies|videos|dropbox|nextcloud|google drive"
    r"|onedrive[^/]*|library/(mobile documents|cloudstorage))/"
)
LEFTOVER = re.compile(r"\.(log|te?mp|lock|pid|sw[op]|part|crdownload)$|(^|/)\.zcompdump[^/]*$")
# C:\dev and D:\lib are the user's, so a drive stands for the root only before what Windows keeps
# there, or a glob that may match it.
_ROOT = re.compile(
    r"^/(private|system/volumes/data)(?=/)|^/(mnt/)?[a-z]:?"
    r"(?=(/(windows|programdata|program files[^/]*|users|boot|tmp)(/|$)|/[^/]*[*?[]|/?$))"
)
SOURCE = re.compile(r"\*\.(py|[jt]sx?|go|rs|java|c|h|cc|cpp|rb|php|cs|swift|kt)")
HISTORY = re.compile(r"/\.git(/(objects|refs|HEAD|index))?$")


def is_disk(path: str) -> bool:
    is_device = path.startswith("/dev/") and not _HARMLESS_DEVICE.fullmatch(path)
    return is_device or "physicaldrive" in path.lower()


def portable(path: str) -> str:
    """The same place on Linux, macOS and any Windows drive."""
    return _ROOT.sub("", path.lower()) or "/"
