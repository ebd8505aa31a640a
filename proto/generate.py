"""Writes what is derived from the table of hooks. `make proto` runs it in the project's root."""

import re
import typing
from pathlib import Path

from hookgate import events
from hookgate._protocol.hooks import HOOKS
from hookgate_broker.chain.hooks import BUILT_IN, Hook
from hookgate_broker.chain.schemas import Schema

NOTICE = "Generated from the table of hooks by `make proto`. Do not edit."
PYTHON = Path("sdk/python/hookgate/_plugin/overloads.py")
TYPESCRIPT = Path("sdk/node/src/protocol/hook-table.ts")
MANUAL = Path("docs/concepts.md")

_PYTHON_HEAD = f'''\
"""{NOTICE}"""

# ruff: noqa: E501
# fmt: off

from typing import Any, Literal, Protocol, Unpack, overload

from hookgate import events
from hookgate._plugin.signatures import Options, TakesHandler, TakesObserver
'''
_TYPESCRIPT_HEAD = f"""\
// {NOTICE}

import type {{ Message }} from "./hooks.js";
import type {{ JsonObject }} from "./json.js";
import type {{ ModelRequest, ModelResponse, ToolDefinition }} from "./model.js";
import type {{ Answer, Ask, Block }} from "./verdicts.js";
"""
_TYPESCRIPT_TYPES = {"integer": "number", "object": "JsonObject", "array": "unknown[]"}
_COMMON_FIELDS = ("conversationId", "context")


def python_overloads() -> str:
    subscribe = _protocol("Subscribe", "`plugin.on` and `plugin.guard`", "TakesHandler")
    observe = _protocol("Observe", "`plugin.observe`", "TakesObserver")
    return "\n\n".join([_PYTHON_HEAD, subscribe, observe])


def _protocol(name: str, users: str, decorator: str) -> str:
    """A callable type with one overload for each hook, which gives that hook's event its type."""
    cases = [(f'Literal["{hook}"]', f"events.{spec.event}") for hook, spec in HOOKS.items()]
    lines = [f"class {name}(Protocol):", f'    """The type of {users}."""', ""]
    for hook, event in [*cases, ("str", "Any")]:
        signature = f"(self, hook: {hook}, **options: Unpack[Options]) -> {decorator}[{event}]"
        lines += ["    @overload", f"    def __call__{signature}: ..."]
    return "\n".join(lines) + "\n"


def typescript_table() -> str:
    lines = [
        _TYPESCRIPT_HEAD,
        "/** The built-in hooks. Only a hook's rewritable field is not `readonly`. */",
        "export interface BuiltInHooks {",
    ]
    for hook in BUILT_IN.values():
        verdicts = " | ".join(map(str.capitalize, HOOKS[hook.name].verdicts))
        lines += [f"  {hook.name}: {{", "    payload: {"]
        lines += [f"      {_typescript_field(hook, key)};" for key in hook.schema["properties"]]
        lines += ["    };", f"    verdict: {verdicts or 'never'};", "  };"]
    lines += ["}", ""]
    tool_hooks = " | ".join(f'"{hook.name}"' for hook in BUILT_IN.values() if hook.has_tool)
    lines += [f"export type ToolHook = {tool_hooks};", ""]
    lines += ["/** The top-level fields of each hook's payload. */", "// prettier-ignore"]
    lines += ["export const PAYLOAD_FIELDS = new Map(["]
    for hook in BUILT_IN.values():
        fields = ", ".join(f'"{key}"' for key in hook.schema["properties"])
        lines += [f'  ["{hook.name}", [{fields}]],']
    lines += ["]);", ""]
    fail_open = ", ".join(f'"{hook.name}"' for hook in BUILT_IN.values() if hook.fails_open)
    lines += ["/** The hooks whose events pass when the broker fails. */"]
    lines += [f"export const FAIL_OPEN_HOOKS: readonly string[] = [{fail_open}];", ""]
    reserved = ", ".join(f'"{name}"' for name, spec in HOOKS.items() if spec.reserved)
    lines += ["/** The hooks that every broker knows. */", "// prettier-ignore"]
    lines += [f"export const RESERVED_HOOKS: readonly string[] = [{reserved}];", ""]
    return "\n".join(lines)


def _typescript_field(hook: Hook, key: str) -> str:
    schema = hook.schema["properties"][key]
    json_types = schema.get("type", "unknown")
    if isinstance(json_types, str):
        json_types = [json_types]
    types = [_TYPESCRIPT_TYPES.get(json_type, json_type) for json_type in json_types]
    if "properties" in schema:
        types[0] = _inner_class(hook, key).__name__
    elif "items" in schema:
        types[0] = f"{_inner_class(hook, key).__name__}[]"
    name = key if key in hook.schema.get("required", ()) else f"{key}?"
    if key != hook.rewritable:
        name = f"readonly {name}"
        if types[0] == "JsonObject":
            types[0] = "Readonly<JsonObject>"
    return f"{name}: {' | '.join(types)}"


def _inner_class(hook: Hook, key: str) -> type:
    """The class of a field that is an object, or of the items of a field that is a list."""
    view = events.EVENT_TYPES[hook.name]
    hints = typing.get_type_hints(view)
    annotation = next(hints[name] for name in hints if getattr(view, name).key == key)
    inner: type = (typing.get_args(annotation) or [annotation])[0]
    return inner


def manual_table() -> str:
    rows = ["| Hook | Payload | Rewritable | Verdicts | A failure | `match` looks at |"]
    rows.append("|---|---|---|---|---|---|")
    for name, spec in HOOKS.items():
        cells = [
            f"`{name}`",
            _field_list(BUILT_IN[name].schema),
            spec.rewritable or "",
            ", ".join(spec.verdicts),
            "blocks" if spec.on_failure == "block" else "is skipped",
            spec.match or "",
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows) + "\n"


def _field_list(schema: Schema) -> str:
    """The fields, except for the optional ones that every payload may have."""
    names = []
    for key, field in schema["properties"].items():
        is_required = key in schema.get("required", ())
        name = key if is_required else f"{key}?"
        if "properties" in field:
            names.append(f"{name} {{{_field_list(field)}}}")
        elif is_required or key not in _COMMON_FIELDS:
            names.append(name)
    return ", ".join(names)


def main() -> None:
    PYTHON.write_text(python_overloads(), encoding="utf-8")
    TYPESCRIPT.write_text(typescript_table(), encoding="utf-8")
    page = MANUAL.read_text(encoding="utf-8")
    page = re.sub(r"^\| Hook \| Payload .*\n(\|.*\n)+", manual_table(), page, count=1, flags=re.M)
    MANUAL.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
