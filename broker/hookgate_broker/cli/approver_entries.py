"""Adds and removes the tables of [approvers] in a config file. The rest stays as it is."""

import re
import tomllib
from pathlib import Path
from typing import Any

import tomlkit

from hookgate_broker.cli.options import BadInput
from hookgate_hosts.install.settings_file import SettingsError, TextFile

_BOM = "\ufeff"


def add(path: Path, name: str, entry: dict[str, Any]) -> None:
    file = _open(path)
    wanted = _tables(file.original)
    wanted["approvers"][name] = entry
    newline = "\r\n" if "\r\n" in file.original else "\n"
    table = tomlkit.dumps({"approvers": {name: entry}}).replace("\n", newline)
    gap = newline if file.original.endswith("\n") else 2 * newline
    file.text = f"{file.original}{gap}{table}"
    if not _holds(file.text, wanted):  # An inline `approvers = {...}` takes no table after it.
        file.text = _with_inline_entry(file.original, name, entry)
    _save(file, wanted)


def remove(path: Path, name: str) -> None:
    file = _open(path)
    wanted = _tables(file.original)
    del wanted["approvers"][name]
    # Line by line, since tomlkit would also remove the comments above the next table.
    key = re.escape(name)
    header = rf"""^[ \t]*\[ *approvers *\. *(?:{key}|"{key}"|'{key}') *\].*(?:\n|\Z)"""
    keys = r"(?:(?:[ \t]*(?:#.*)?\r?\n)*[ \t]*[^\s#\[].*(?:\n|\Z))*"
    file.text = re.sub(rf"(?:^\r?\n)?{header}{keys}", "", file.original, flags=re.MULTILINE)
    if not _holds(file.text, wanted):
        file.text = _with_inline_entry(file.original, name, None)
    _save(file, wanted)


def _with_inline_entry(text: str, name: str, entry: dict[str, Any] | None) -> str:
    """For approvers that have no table of their own. With None, the entry is removed."""
    document: Any = tomlkit.parse(text.removeprefix(_BOM))
    if entry is None:
        del document["approvers"][name]
    else:
        document["approvers"][name] = entry
    return (_BOM if text.startswith(_BOM) else "") + tomlkit.dumps(document)


def _tables(text: str) -> dict[str, Any]:
    return {"approvers": {}} | tomllib.loads(text.removeprefix(_BOM))


def _holds(text: str, wanted: dict[str, Any]) -> bool:
    try:
        return _tables(text) == wanted
    except tomllib.TOMLDecodeError:
        return False


def _open(path: Path) -> TextFile:
    try:
        return TextFile(path)
    except SettingsError as error:
        raise BadInput(error) from None


def _save(file: TextFile, wanted: dict[str, Any]) -> None:
    if not _holds(file.text, wanted):
        raise BadInput(f"{file.path} has a layout that hookgate cannot edit: change it by hand")
    file.text = file.text or "\n"  # Empty text would delete the file.
    try:
        file.save(for_all_users=False)
    except SettingsError as error:
        raise BadInput(error) from None
