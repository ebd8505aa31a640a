"""What differs for a hook that an administrator installs for every user of a machine."""

import stat
from collections.abc import Iterator, Mapping
from pathlib import Path

from hookgate_hosts.hook.options import CREDENTIAL_FILES
from hookgate_hosts.install import hook_line
from hookgate_hosts.install.settings_file import Settings

# The hook expands "~" for whoever runs it, so each user gets the broker that `setup` gave them.
OWN_BROKER = {"address": "unix:~/.hookgate/gate.sock", "config": "~/.hookgate/hookgate.toml"}
# A user can write receipts, so they must not stand in for a shared broker's decisions.
SHARED_BROKER = {"receipts": "ignore"}


def check_open_to_all(options: Mapping[str, str]) -> None:
    """Raises ValueError if some users could not run the hook, so that it would refuse them all."""
    for program in _programs():
        if closed := closed_to_others(program):
            raise ValueError(
                f"other users cannot run {program}, because {closed} is closed to them: "
                "install hookgate for all users first, as `pipx install --global` does"
            )
    for file in filter(None, map(options.get, CREDENTIAL_FILES)):
        if closed := closed_to_others(Path(file), stat.S_IROTH | stat.S_IRGRP):
            raise ValueError(f"other users cannot read {file}, because {closed} is closed to them")


def closed_to_others(path: Path, readers: int = stat.S_IROTH) -> Path | None:
    """The file, or a folder above it, that keeps other users from reading it."""
    for spelling in (path, path.resolve()):
        for folder in reversed(spelling.parents):
            if not folder.stat().st_mode & stat.S_IXOTH:
                return folder
    return None if path.stat().st_mode & readers else path


def file_problems(settings: Settings) -> Iterator[str]:
    """Modes with which an agent skips its administrator's file."""
    for file in settings.files:
        if not file.original:
            continue
        mode = file.path.stat().st_mode
        if not mode & stat.S_IROTH:
            yield f"users cannot read {file.path}: give it mode 644"
        if mode & (stat.S_IWGRP | stat.S_IWOTH):
            yield f"users can change {file.path}: give it mode 644"


def weaknesses(settings: Settings) -> Iterator[str]:
    """Ways in which a user can still get around the hook."""
    for path in [*(file.path for file in settings.files if file.original), *_programs()]:
        if path.stat().st_uid != 0:
            yield f"the owner of {path} can change the hook: give it to root"
    if settings.layout.managed and settings.layout.managed.gap:
        yield settings.layout.managed.gap
    if "config" in hook_line.installed_options(settings):
        yield "each user's own config decides: to impose one, install with a shared --address"


def _programs() -> list[Path]:
    python, *_, script = hook_line.program(is_managed=True)
    return [Path(script), Path(python)]
