"""Finds the files that hold a supervised plugin's code, and tells which have been edited since.

They are its script, the files that its command names, and the modules that those import from
beside themselves, in Python or JavaScript. Imports are found by pattern, without running or
parsing anything. So a file in any version of the language can be read, and the worst that a
wrong match can cause is a needless restart.
"""

import hashlib
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path

from hookgate_broker.config.model import Config, PluginTable

_MAX_FILES = 1000
_MAX_READ_BYTES = 1 << 20  # A larger file, such as a compiled program, is known by its time.

# A command that names one of these is telling the plugin where to write.
_OUTPUT_SUFFIXES = {".db", ".jsonl", ".log", ".ndjson", ".out", ".pid", ".sqlite", ".sqlite3"}

_PYTHON_IMPORT = re.compile(
    r"(?:^|[;:])[ \t]*(?:from[ \t]+(?P<package>[.\w]+)[ \t]+)?import\b[ \t]*"
    r"(?P<names>\([^()]*\)|[^;#\n]*)",
    re.MULTILINE,
)
_JAVASCRIPT_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]*["'](\.\.?/[^"'\n]*)["']""")
_JAVASCRIPT_SUFFIXES = ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts"


class CodeFiles:
    """A plugin's files as they are now. Make one just before its process starts."""

    def __init__(self, entry: PluginTable, config: Config) -> None:
        self._fingerprints: dict[Path, object] = {}
        for program in _named(entry, config):
            # Python looks for modules beside the script's real file, and on PYTHONPATH.
            roots = [Path(os.path.realpath(program)).parent]
            if entry.command and "-m" in entry.command:
                roots.append(config.directory)
            if "PYTHONPATH" in entry.env:
                roots += map(config.resolve, entry.env["PYTHONPATH"].split(os.pathsep))
            self._follow(program, roots)

    def edited(self) -> list[str]:
        """The files that have changed or gone. It reads them, so keep it off the event loop."""
        known = self._fingerprints.items()
        return sorted(str(path) for path, before in known if _fingerprint(path) != before)

    def _follow(self, program: Path, roots: list[Path]) -> None:
        waiting = [program]
        while waiting and len(self._fingerprints) < _MAX_FILES:
            path = Path(os.path.normpath(waiting.pop()))
            if path not in self._fingerprints and os.path.isfile(path):
                self._fingerprints[path] = _fingerprint(path)
                waiting += _imported(path, roots)


def _fingerprint(path: Path) -> object:
    """Equal for the same contents, so that saving a file with no change restarts nothing."""
    try:
        stat = path.stat()
        if stat.st_size > _MAX_READ_BYTES or not path.is_file():
            return stat.st_size, stat.st_mtime_ns
        return hashlib.sha256(path.read_bytes()).digest()
    except OSError:
        return None


def _named(entry: PluginTable, config: Config) -> Iterator[Path]:
    """The paths that an entry may be naming. Not all of them exist."""
    if entry.script:
        yield config.resolve(entry.script)
    if not entry.command:
        return
    if entry.openclaw_path:
        yield from _openclaw_files(config.resolve(entry.openclaw_path))
    on_path = shutil.which(entry.command[0], path=entry.env.get("PATH"))
    if on_path and "/" not in entry.command[0]:
        yield config.resolve(on_path)
    previous = ""
    for argument in entry.command:
        if previous == "-m":
            yield from _python_files(config.directory, f"{argument}.__main__")
        # A path may follow `--option=`, or be one word of a shell's command line.
        for word in {argument, argument.partition("=")[2], *re.split(r"""[\s"';]+""", argument)}:
            if Path(word).suffix not in _OUTPUT_SUFFIXES and not word.startswith("/dev/"):
                yield config.resolve(word)
        previous = argument


def _openclaw_files(folder: Path) -> Iterator[Path]:
    """An OpenClaw plugin's manifest, and the entries that it has by default or in package.json."""
    package = folder / "package.json"
    yield from (package, folder / "openclaw.plugin.json")
    yield from (folder / f"index{suffix}" for suffix in _JAVASCRIPT_SUFFIXES)
    try:
        text = package.read_text(errors="replace")
    except OSError:
        return
    yield from (folder / name for name in re.findall(r'"([^"\s]+\.[cm]?[jt]s)"', text))


def _imported(path: Path, roots: list[Path]) -> Iterator[Path]:
    """The paths at which a file's imports may be. Not all of them exist."""
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(_MAX_READ_BYTES)
    except OSError:
        return
    directory = Path(os.path.realpath(path)).parent
    if "\0" in text:
        return
    if path.suffix in _JAVASCRIPT_SUFFIXES:
        yield from _javascript_imports(text, directory)
    elif path.suffix in (".py", ""):
        yield from _python_imports(text, directory, roots)


def _python_imports(text: str, directory: Path, roots: list[Path]) -> Iterator[Path]:
    for statement in _PYTHON_IMPORT.finditer(text):
        package = statement["package"] or ""
        dots = len(package) - len(package.lstrip("."))
        bases = [directory.joinpath(*[".."] * (dots - 1))] if dots else roots
        # In `from a import b`, b may be a module too. A `*` leaves only the package.
        for name in re.findall(r"[\w.*]+", statement["names"]):
            for base in bases:
                yield from _python_files(base, f"{package}.{name}")


def _python_files(base: Path, module: str) -> Iterator[Path]:
    """Importing a.b runs a.py or a/__init__.py, and then the same for a/b."""
    for part in filter(None, module.split(".")):
        yield base / f"{part}.py"
        base = base / part
        if not os.path.isdir(base):
            return
        yield base / "__init__.py"


def _javascript_imports(text: str, directory: Path) -> Iterator[Path]:
    for specifier in _JAVASCRIPT_IMPORT.findall(text):
        target = f"{directory}/{specifier}"
        yield Path(target)
        yield Path(re.sub(r"js$", "ts", target))  # TypeScript names a file as it is when built.
        for suffix in *_JAVASCRIPT_SUFFIXES, ".json":
            yield Path(target + suffix)
            yield Path(target, "index" + suffix)
