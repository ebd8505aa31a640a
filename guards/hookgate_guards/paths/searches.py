"""Reads what a search looks for and where, from a command line or a host's search tool."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from hookgate.events import ToolEvent
from hookgate_guards._bash import find
from hookgate_guards._bash.model import SOME, Call, Reading, is_known, resolve
from hookgate_guards._bash.options import Options, git_options
from hookgate_guards._bash.tool_event import absolute

Syntax = Literal["fixed", "basic", "extended", "perl"]

_GREPS: dict[str, Syntax] = {
    "grep": "basic", "ggrep": "basic", "rgrep": "basic", "egrep": "extended", "fgrep": "fixed"
}  # fmt: skip
_SHOWS_FILES = (*_GREPS, "rg", "cat", "head", "tail")
# These take files whole, and show none.
COPIERS = ("tar", "zip", "7z", "cp", "mv", "ln", "scp", "rsync", "rclone", "docker")
_SHARED_VALUED = (
    "-e --regexp -f --file -A -B -C -m --max-count --after-context --before-context --context"
)
_GREP_VALUED = f"{_SHARED_VALUED} -d --directories -D --include --exclude --exclude-dir"
_RG_VALUED = (
    f"{_SHARED_VALUED} -g --glob --iglob -t --type -T --type-not -r --replace -j --threads -M "
    "--max-columns -E --encoding -d --max-depth --max-filesize --color --colors --sort --ignore"
)
_NAMES_ONLY = "-l -c -q --files-with-matches --files-without-match --count --quiet --name-only"
# ripgrep's file types that are not simply an extension.
_TYPES = {
    "yaml": "*.{yaml,yml}", "rust": "*.rs", "ruby": "*.rb", "python": "*.py", "js": "*.{js,mjs}",
    "markdown": "*.md", "config": "*.{cfg,conf,config,ini}", "sh": "{*.sh,.*rc,.env*,*.env}",
    "all": "*",
}  # fmt: skip
_SEARCH_TOOL = re.compile(r"(?i)grep|search_?(file_?)?(content|code|text)|(code|text)_?search")
_FOLDER_KEYS = ("path", "paths", "dir_path", "directory", "SearchPath")
_FILTER_KEYS = ("glob", "include", "include_pattern", "includePattern", "file_pattern")


@dataclass
class Search:
    """A reading of many files, which shows the lines that match one of `patterns`."""

    roots: list[str]  # Absolute, and perhaps with a shell's globs.
    patterns: list[str] = field(default_factory=lambda: [""])  # The empty one matches every line.
    syntax: Syntax = "fixed"
    flags: list[str] = field(default_factory=list)  # Those of grep's -i, -v, -w and -x that apply.
    include: list[str] = field(default_factory=list)
    exclude: list[str] = field(default_factory=list)
    # Which files it reads: all, those that git does not ignore, or those that git tracks.
    files: Literal["all", "unignored", "tracked"] = "all"
    reads_hidden: bool = True
    follows_links: bool = False
    max_depth: int | None = None
    shows_lines: bool = True  # Or else only the files' names.
    labels_lines: bool = True  # Whether each line comes with its file's name.
    exclusion: str = "{}"  # How to tell this program to leave out a file.


def in_command(reading: Reading) -> list[Search]:
    searches = list(filter(None, map(_of_call, reading.calls)))
    searches += _through_find(reading)
    searches += _through_git_listing(reading)
    # As in `grep -rl x . | xargs cat`, where the names that one program finds are read by another.
    if any(access.kind == "read" and not is_known(access.path) for access in reading.accesses):
        for search in searches:
            if not search.shows_lines:
                search.shows_lines = True
                search.labels_lines = False
    return searches


def _of_call(call: Call) -> Search | None:
    if call.program in _GREPS:
        options = Options(call.args, _GREP_VALUED)
        recurses = options.has("-r -R --recursive --dereference-recursive")
        if recurses or call.program == "rgrep" or options.value("-d --directories") == "recurse":
            return _grep(call, options)
    elif call.program in ("rg", "ag", "ack"):
        return _ripgrep(call)
    elif call.program == "git":
        return _git_grep(call)
    elif call.program == "diff":
        return _diff(call)
    return None


def _common(options: Options, cwd: str, syntax: Syntax) -> tuple[Search, list[str]]:
    """What grep and its kin share, and the operands after the pattern."""
    patterns = options.values("-e --regexp")
    operands = options.operands
    from_file = any(name in ("-f", "--file") for name, _ in options.given)
    if not patterns and not from_file:
        patterns = operands[:1]
        operands = operands[1:]
    search = Search([resolve(operand, cwd) for operand in operands or ["."]], syntax=syntax)
    if options.has("-F --fixed-strings"):
        search.syntax = "fixed"
    elif options.has("-P --perl-regexp"):
        search.syntax = "perl"
    elif syntax == "basic" and options.has("-E --extended-regexp"):
        search.syntax = "extended"
    # A pattern that cannot be known, or that spans lines, is taken to match.
    if not from_file and all(map(is_known, patterns)) and not options.has("-U -z --multiline"):
        search.patterns = patterns
        for names in ("-i --ignore-case", "-v --invert-match", "-w --word-regexp", "-x"):
            if options.has(names):
                search.flags.append(names[:2])
    search.shows_lines = from_file or not options.has(_NAMES_ONLY)
    search.labels_lines = not options.has("-h --no-filename")
    return search, operands


def _grep(call: Call, options: Options) -> Search:
    search, _ = _common(options, call.cwd, _GREPS[call.program])
    search.include = options.values("--include")
    search.exclude = options.values("--exclude --exclude-dir")
    search.follows_links = options.has("-R --dereference-recursive")
    search.shows_lines &= not options.has("-L")
    search.exclusion = "--exclude={}"
    return search


def _ripgrep(call: Call) -> Search | None:
    options = Options(call.args, _RG_VALUED)
    search, operands = _common(options, call.cwd, "perl")
    if call.stdin is not None and not operands:
        return None  # It filters its input.
    if "--files" in call.args:
        search.shows_lines = False
    if call.program == "ag" or options.has("-S --smart-case"):
        search.flags.append("-i")
    if options.has("--passthru"):
        search.patterns = [""]
    _add_globs(search, options.values("-g --glob --iglob"))
    search.include += map(_type_glob, options.values("-t --type"))
    search.exclude += [value for name, value in options.given if name == "--ignore"]
    unrestricted = len(options.values("-u --unrestricted"))
    is_ripgrep = call.program == "rg"
    search.reads_hidden = (
        call.program == "ack"
        or options.has("-. --hidden")
        or unrestricted >= (2 if is_ripgrep else 1)
    )
    no_ignore = any(name.startswith("--no-ignore") for name, _ in options.given)
    if call.program != "ack" and not unrestricted and not no_ignore:
        search.files = "unignored"
    search.follows_links = options.has("-L --follow")
    search.labels_lines &= not options.has("-I --heading -p --pretty --json")
    search.exclusion = "-g '!{}'" if is_ripgrep else "a narrower folder than that of {}"
    return search


def _type_glob(name: str) -> str:
    return _TYPES.get(name, f"*.{name}")


def _add_globs(search: Search, globs: list[str]) -> None:
    for text in globs:
        if text.startswith("!"):
            search.exclude.append(text[1:])
        else:
            search.include.append(text)


def _git_grep(call: Call) -> Search | None:
    own = git_options(call.args)
    if own.operands[:1] != ["grep"]:
        return None
    cwd = resolve(os.path.join(".", *own.values("-C")), call.cwd)
    options = Options(own.operands[1:], f"{_SHARED_VALUED} --max-depth --threads")
    search, operands = _common(options, cwd, "basic")
    search.roots = []
    for operand in operands:
        exclusion = re.match(r":([!^]|\(exclude\))", operand)
        if exclusion:
            search.exclude.append(operand[exclusion.end() :])
        elif "*" in operand:
            search.include.append(operand)
        elif os.path.lexists(resolve(operand, cwd)):  # Or else it is a revision.
            search.roots.append(resolve(operand, cwd))
    if search.include or not search.roots:
        search.include += [f"{root}/*" for root in search.roots]
        search.roots = [cwd]
    if options.has("--untracked"):
        search.files = "all" if options.has("--no-exclude-standard") else "unignored"
    elif not options.has("--no-index"):
        search.files = "tracked"
    search.exclusion = "-- ':!*{}'"
    return search


def _diff(call: Call) -> Search | None:
    options = Options(call.args, "-x --exclude -U -I")
    if not options.has("-r --recursive"):
        return None
    return Search(
        [resolve(operand, call.cwd) for operand in options.operands],
        exclude=options.values("-x --exclude"),
        shows_lines=not options.has("-q --brief"),
        labels_lines=False,
        exclusion="--exclude={}",
    )


def _through_find(reading: Reading) -> Iterator[Search]:
    """Each program that reads what a `find` selects, through -exec, xargs or a loop."""
    for finder in reading.calls:
        if finder.program not in find.PROGRAMS:
            continue
        selected = {
            resolve(path, finder.cwd)
            for selection in find.selections(finder)
            for path in selection.paths
        }
        for access in reading.accesses:
            if access.kind == "read" and access.path in selected and access.by not in COPIERS:
                yield _found(finder, access.path, access.call)


def _through_git_listing(reading: Reading) -> Iterator[Search]:
    """As in `git ls-files | xargs grep x`."""
    for lister in reading.calls:
        if lister.program != "git" or lister.args[:1] != ("ls-files",):
            continue
        wanted = Options(lister.args[1:]).operands
        # The reader writes the listing as `*`, or as a selection for each operand.
        listed = {resolve(f"{SOME}/{name}", lister.cwd): name for name in wanted}
        listed[resolve("*", lister.cwd)] = "."
        for access in reading.accesses:
            if access.kind == "read" and access.path in listed and access.by in _SHOWS_FILES:
                search = _of_reader(access.call)
                search.roots = [lister.cwd]
                search.files = "tracked"
                name = listed[access.path].rstrip("/")
                search.include = [name, f"{name}/*"]
                search.exclusion = "git grep with -- ':!*{}'"
                yield search


def _of_reader(reader: Call | None) -> Search:
    """What a program shows of the files that another one has chosen for it."""
    if reader and reader.program in _GREPS:
        return _grep(reader, Options(reader.args, _GREP_VALUED))
    if reader and reader.program == "rg":
        search, _ = _common(Options(reader.args, _RG_VALUED), reader.cwd, "perl")
        return search
    return Search([], labels_lines=False)


def _found(finder: Call, selected: str, reader: Call | None) -> Search:
    search = _of_reader(reader)
    folder, name = os.path.split(selected)
    search.roots = [folder.removesuffix(f"/{SOME}")]
    name = name.replace(SOME, "*")
    if finder.program.startswith("fd"):
        options = Options(finder.args, "-E --exclude")
        search.include = [f"*{name}*"]
        search.exclude += options.values("-E --exclude")
        search.reads_hidden = options.has("-H --hidden -u")
        search.exclusion = "--exclude {}"
    else:
        search.include = [name]
        search.exclude += _left_out(finder.args)
        search.exclusion = "! -name {}"
        limit = re.search(r"-maxdepth (\d{1,4})\b", " ".join(finder.args))
        if limit:
            search.max_depth = int(limit[1])
    return search


def _left_out(args: tuple[str, ...]) -> Iterator[str]:
    """The globs in find's `! -name GLOB` and `-path GLOB -prune`."""
    for at in range(1, len(args) - 1):
        is_negated = args[at - 1] in ("!", "-not")
        is_pruned = args[at + 2 : at + 3] == ("-prune",)
        if args[at] in ("-name", "-iname", "-path", "-ipath") and (is_negated or is_pruned):
            yield args[at + 1]


def in_tool(event: ToolEvent, cwd: str) -> list[Search]:
    """Claude Code's Grep, Gemini CLI's grep_search and read_many_files, and their like."""
    parameters = event.parameters
    if event.tool_name.endswith("read_many_files"):
        return [_many_files(absolute(path, cwd)) for path in event.paths]
    if not _SEARCH_TOOL.search(event.tool_name) and "regex" not in parameters:
        return []
    patterns = _texts(event, ("pattern", "regex", "query", "Query"))
    folders = _texts(event, _FOLDER_KEYS)
    if not patterns or not (folders or "grep" in event.tool_name.lower() or _is_local(event)):
        return []
    search = Search([absolute(folder, cwd) for folder in folders or ["."]], patterns, "perl")
    if parameters.get("fixed_strings") or parameters.get("literal"):
        search.syntax = "fixed"
    if parameters.get("multiline"):
        search.patterns = [""]
    # Only Grep is known to mind case unless it is told not to.
    if event.tool_name != "Grep" or parameters.get("-i"):
        search.flags.append("-i")
    for text in _texts(event, _FILTER_KEYS):
        _add_globs(search, re.findall(r"(?:\{[^{}]*\}|[^\s,])+", text))
    search.include += map(_type_glob, _texts(event, ("type",)))
    host = event.context.get("host")
    lists_names = event.tool_name == "Grep" and host in ("claude-code", "copilot")
    mode = parameters.get("output_mode", "files_with_matches" if lists_names else "content")
    names_only = mode in ("files_with_matches", "count") or parameters.get("names_only") is True
    search.shows_lines = not names_only
    search.exclusion = "a folder or a file pattern that does not take in {}"
    return [search]


def _is_local(event: ToolEvent) -> bool:
    return event.tool_kind == "file_read"


def _many_files(path: str) -> Search:
    folder = os.path.dirname(path.partition("*")[0]) if "*" in path else path
    include = [os.path.basename(path)] if "*" in path else []
    advice = "a pattern that does not take in {}"
    return Search([folder], include=include, labels_lines=False, exclusion=advice)


def _texts(event: ToolEvent, keys: tuple[str, ...]) -> list[str]:
    values: list[object] = []
    for key in keys:
        given = event.parameters.get(key)
        values += given if isinstance(given, list) else [given]
    return [value for value in values if isinstance(value, str) and value]
