"""Tells what a tool makes, and can make again, from other files that git does not track."""

import os
import re

# Nobody writes these by hand, so they may go even where nothing ignores them.
_ALWAYS = re.compile(
    r"(^|/)(node_modules|__pycache__|\.(pytest|mypy|ruff)_cache|\.tox|\.nox|\.hypothesis"
    r"|htmlcov|\.DS_Store|\.coverage|[^/]*\.(py[co]|egg-info))(/|$)"
)
_IF_IGNORED = re.compile(
    r"(?i)(^|/)(_?build|builds|build[-_][^/]*|cmake-build-[^/]*|dist|target|out|bin|obj|\.?venv"
    r"|coverage|\.nyc_output|[^/]*[._-]cache|caches?|\.?te?mp|logs?|vendor|deps|pods"
    r"|bower_components|deriveddata|_?site|_?generated|gen|\.eggs|\.gradle|\.terraform|\.dart_tool"
    r"|\.(next|nuxt|output|svelte-kit|turbo|vite|angular|expo|docusaurus|build)|storybook-static"
    r"|test-results|playwright-report|cmakefiles|bazel-[^/]*|zig-out)(/|$)"
    r"|\.(o|a|so|lo|la|dylib|dll|exe|pyd|class|jar|war|whl|wasm|map|min\.js|min\.css|mo|beam"
    r"|tsbuildinfo|eslintcache|log|tmp|pid|aux|toc|orig|rej|gcda|gcno)$"
)
# No build makes these, wherever they lie.
_NEVER = re.compile(r"(^|/)\.env(\.[^/]*)?$|\.tfstate$")
_MARKERS = ("CACHEDIR.TAG", "pyvenv.cfg", "CMakeCache.txt")
_PROGRAM_HEADERS = (b"\x7fELF", b"\xcf\xfa\xed\xfe")  # Of Linux and macOS.


def is_always_rebuildable(path: str) -> bool:
    return bool(_ALWAYS.search(path))


def is_rebuildable(path: str, root: str, *, is_ignored: bool) -> bool:
    """`root` is the top of the working tree. The names above it say nothing."""
    name = path.removeprefix(root)
    if is_always_rebuildable(name):
        return True
    if _NEVER.search(name):
        return False
    if os.path.isdir(path) and any(os.path.exists(f"{path}/{marker}") for marker in _MARKERS):
        return True
    return is_ignored and (bool(_IF_IGNORED.search(name)) or _is_compiled(path))


def _is_compiled(path: str) -> bool:
    if not os.path.isfile(path) or not os.access(path, os.R_OK | os.X_OK):
        return False
    with open(path, "rb") as file:
        return file.read(4) in _PROGRAM_HEADERS
