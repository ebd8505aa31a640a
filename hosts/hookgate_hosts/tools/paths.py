"""The paths that a file tool names, in each way that a host may read them."""

import posixpath
import re
from typing import Any
from urllib.parse import unquote

from hookgate_hosts.tools.urls import as_parsed

PATH_KEYS = (
    "file_path", "filePath", "path", "paths", "notebook_path", "absolute_path", "dir_path",
    "source", "destination", "source_path", "destination_path", "file", "filename", "file_name",
    "filepath", "directory", "pdf", "pdfs",
)  # fmt: skip
_FILTERS = ("glob", "include", "include_pattern")
_GLOB_TOOLS = frozenset({"Glob", "glob", "glob_search", "search_files"})
_PATCH_TOOLS = frozenset({"ApplyPatch", "apply_patch", "apply-patch"})
PATCH_KEYS = ("command", "input", "patch")
# Hosts trim each line of a patch, and JavaScript's idea of white space takes in U+FEFF.
_PATCHED_FILE = re.compile(r"^[^\S\n]*\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)", re.M)
_RESPELT = re.compile(r"(?i)[@%\0<\t\n\r]|^[\0- ]*file:")
_FILE_URL = re.compile(r"(?i)file:(?://([^/?#]*))?([^?#]*)")
_DECODINGS = 3  # Gemini CLI decodes a path each time that it resolves it.


def named_paths(
    tool_name: str, kind: str, parameters: dict[str, Any], keys: tuple[str, ...]
) -> list[str]:
    """`keys` are the parameters that hold the paths, if they are not the usual ones."""
    paths = _strings(parameters, keys or PATH_KEYS)
    if tool_name in _PATCH_TOOLS:
        for patch in _strings(parameters, PATCH_KEYS):
            paths += map(str.strip, _PATCHED_FILE.findall(patch.replace("\ufeff", " ")))
    elif kind == "file_read" and not keys:
        filter_keys = (*_FILTERS, "pattern") if tool_name in _GLOB_TOOLS else _FILTERS
        filters = _strings(parameters, filter_keys)
        # One filter is joined to the directory searched. Joining many could take quadratic room.
        paths += [within(paths[0], filters[0])] if len(paths) == len(filters) == 1 else filters
    if any(map(_RESPELT.search, paths)):
        return list(dict.fromkeys(spelling for path in paths for spelling in _spellings(path)))
    return paths


def within(directory: str, path: str) -> str:
    return path if path.startswith("~") else posixpath.join(directory, path)


def _spellings(path: str) -> list[str]:
    """A path as it was written, and each other file that a host may take it to mean.

    Gemini CLI drops NULs and a leading "@" or "@/", and decodes %XX. OpenClaw drops "@" and a
    stray closing tag, and reads file: URLs.
    """
    bare = path.replace("\0", "")
    untagged = bare.rstrip(">")
    if untagged.endswith("</arg_value"):
        bare = untagged.removesuffix("</arg_value")
    found = [path, bare]
    if bare.startswith("@"):
        bare = bare[1:]
        found += [bare, bare.lstrip("/\\")]
    url = _FILE_URL.match(as_parsed(bare))
    if url:
        host, file = url.groups("")
        found.append(file)
        if host and host.lower() != "localhost":  # Many servers only cut off the "file://".
            found.append(host + file)
    for spelling in found.copy():
        for _ in range(_DECODINGS):
            if "%" in spelling:
                spelling = unquote(posixpath.normpath(spelling))
                found.append(spelling)
    return list(filter(None, found))


def _strings(parameters: dict[str, Any], keys: tuple[str, ...]) -> list[str]:
    found = []
    for key in keys:
        value = parameters.get(key)
        if isinstance(value, str):
            found.append(value)
        elif isinstance(value, list):
            found += [item for item in value if isinstance(item, str)]
    return found
