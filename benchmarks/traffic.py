"""Seeded commands and tool results that resemble a coding agent's. No command is ever run.

The commands follow 20,000 that one agent wrote in 500 SWE-bench sessions. Those have a median of
58 characters, a p90 of 900 and a p99 of 5,600, and 21% of them hold a here-document.
"""

import base64
import json
import random
import uuid
from collections.abc import Callable

_WORDS = [
    "account", "basket", "cache", "client", "column", "config", "cursor", "default", "field",
    "filter", "format", "handler", "index", "item", "key", "layout", "model", "order", "parser",
    "price", "query", "record", "request", "result", "schema", "session", "table", "total", "user",
    "value", "view", "widget",
]  # fmt: skip
_FILLERS = ["the", "a", "of", "to", "and", "is", "in", "that", "for", "with", "when", "each"]

MODULES = [f"shop/{folder}_service/{name}_views.py" for folder in _WORDS[:8] for name in _WORDS]

# Each form, with its share in percent. {module} is a tracked file, and {script} a new one.
_COMMANDS = {
    "nl -ba {module} | sed -n '{line},{end}p'": 12,
    "sed -n '{line},{end}p' {module}": 6,
    "cat {module}": 5,
    'grep -n "def {name}" {module}': 9,
    'grep -rn "{name}" shop --include="*.py" | head -n 20': 5,
    "ls -F shop": 3,
    "python {script}": 17,
    "python -m pytest tests/test_{name}.py -x -q": 8,
    "PYTHONPATH=$PWD python {script} 2>&1 | tail -n {line}": 1,
    "sed -i '{line}s/{name}/{name}_id/' {module}": 4,
    "rm {script}": 4,
    "git diff {module}": 2,
    "git checkout {module}": 1,
    'python -c "from shop import {name}; print({name}.__file__)"': 2,
    "cat <<'EOF' > {script}\n{code}EOF": 14,
    "# Check the fix\ncat <<EOF > {script}\n{code}EOF\npython {script}": 7,
}


def _name(rng: random.Random) -> str:
    return "_".join(rng.sample(_WORDS, 2))


def function(rng: random.Random) -> str:
    name = _name(rng)
    argument = rng.choice(_WORDS)
    return (
        f"def {name}({argument}, limit={rng.randrange(100)}):\n"
        f'    if not {argument}.{_name(rng)}:\n        raise ValueError("no {argument}")\n'
        f"    return [item.{_name(rng)} for item in {argument}][:limit]\n\n"
    )


def command(rng: random.Random) -> str:
    [form] = rng.choices(list(_COMMANDS), list(_COMMANDS.values()))
    functions = 1 + int(rng.lognormvariate(1.5, 1.2)) if "{code}" in form else 0
    line = rng.randrange(1, 900)
    return form.format(
        module=rng.choice(MODULES),
        script=f"reproduce_{_name(rng)}.py",
        name=_name(rng),
        line=line,
        end=line + 40,
        code="".join(function(rng) for _ in range(functions)),
    )


def _sentence(rng: random.Random) -> str:
    words = rng.choices(_WORDS + _FILLERS * 3, k=rng.randrange(6, 20))
    return " ".join(words).capitalize() + rng.choice([". ", ". ", ".\n\n"])


def _log_line(rng: random.Random) -> str:
    time = f"2026-03-14T09:{rng.randrange(60):02}:{rng.uniform(0, 59):06.3f}Z"
    request = uuid.UUID(bytes=rng.randbytes(16), version=4)
    return (
        f"{time} INFO [{rng.choice(_WORDS)}] GET /api/{rng.choice(_WORDS)}/{rng.randrange(10**6)} "
        f"200 {rng.randrange(900)}ms request={request} trace={rng.randbytes(16).hex()}\n"
    )


def _locked_package(rng: random.Random) -> str:
    name = "-".join(rng.sample(_WORDS, 2))
    version = ".".join(str(rng.randrange(20)) for _ in range(3))
    entry = {
        "version": version,
        "resolved": f"https://packages.example/{name}/-/{name}-{version}.tgz",
        "integrity": f"sha512-{base64.b64encode(rng.randbytes(64)).decode()}",
        "dependencies": {rng.choice(_WORDS): f"^{version}"},
    }
    return f'"node_modules/{name}": {json.dumps(entry, indent=2)},\n'


TEXTS: dict[str, Callable[[random.Random], str]] = {
    "prose": _sentence,
    "source code": function,
    "a server's log": _log_line,
    "a lock file": _locked_package,
}


def text(kind: str, rng: random.Random, size: int) -> str:
    """Text of one of the kinds in `TEXTS`. It holds no credential."""
    pieces = []
    while size > 0:
        pieces.append(TEXTS[kind](rng))
        size -= len(pieces[-1])
    return "".join(pieces)
