"""What a built-in guard is told about the config, apart from its own settings.

A guard's subscriptions depend on this, so it must arrive before the guard registers. The guard
cannot read the file itself, which may have been edited since the broker loaded it.
"""

import json
import os
from typing import Any

from hookgate_broker.config.model import Config
from hookgate_broker.store import location
from hookgate_hosts import agents


def variables(plugin_id: str, config: Config) -> dict[str, str]:
    """For a plugin's environment. A reload that changes them restarts the plugin."""
    entry = config.plugins.get(plugin_id)
    if entry is None or not entry.builtin:
        return {}
    given = {"HOOKGATE_TABLES": json.dumps(tables(plugin_id, config.as_written or config))}
    if entry.builtin != "hook_script":  # Its scripts would inherit this.
        # glibc would keep freed memory for each thread, and only one of them runs at a time.
        given["MALLOC_ARENA_MAX"] = "1"
    urls_variable = entry.settings.get("urls_env") if entry.builtin == "notify" else None
    if isinstance(urls_variable, str) and urls_variable in os.environ:
        given[urls_variable] = os.environ[urls_variable]  # A plugin inherits almost nothing.
    return given


def tables(plugin_id: str, config: Config) -> dict[str, Any]:
    """The parts of the config that one guard needs. `Entry` in hookgate_guards reads them."""
    entry = config.plugins[plugin_id]
    custom = [hook for hook in config.hooks.values() if not hook.is_built_in]
    shared: dict[str, Any] = {
        "broker": {"start_timeout": config.broker.start_timeout},
        "hooks": {hook.name: {"verdicts": sorted(hook.verdicts)} for hook in custom},
        "plugins": {plugin_id: {"hooks": entry.hooks}},
        "has_hosts": bool(config.hosts),  # If so, agents may be on other machines.
    }
    if entry.builtin == "shell":
        # A store that is no file may serve other brokers, and their guards.
        shared["is_alone"] = entry.replicas == 1 and bool(location.files(config))
    if entry.builtin == "paths":
        _add_protected_files(shared, config)
    if entry.builtin == "rules":
        shared["plugins"][plugin_id]["settings"] = {"rules": _outline(entry.settings.get("rules"))}
    if entry.builtin == "hook_script":
        shared["plugins"][plugin_id]["settings"] = {"event": str(entry.settings.get("event"))}
    return shared


def _outline(rules: object) -> list[dict[str, str]]:
    """Of the `rules` guard's rules, only what its subscriptions depend on.

    The whole of them might not fit in a variable. The guard itself reports malformed ones.
    """
    outline = []
    for rule in rules if isinstance(rules, list) else ():
        if isinstance(rule, dict):
            keys = ("hook", "mode", "name") if rule.get("mode") == "shadow" else ("hook",)
            part = {key: rule[key] for key in keys if isinstance(rule.get(key), str)}
            if part not in outline:
                outline.append(part)
    return outline


def _add_protected_files(shared: dict[str, Any], config: Config) -> None:
    """The `paths` guard keeps an agent from changing the log, the store, plugins and hooks."""
    shared["log"] = {"path": config.log and config.log.path}
    shared["store"] = {"files": location.files(config), "url_file": config.store.url_file}
    shared["secret_files"] = _secret_files(config)
    shared["tools"] = list(config.tools)
    shared["agents"] = agents.protected_paths()
    moved = [variable for variable in shared["agents"]["moved"] if os.environ.get(variable)]
    shared["agent_folders"] = {variable: os.environ[variable] for variable in moved}
    for name, entry in config.plugins.items():
        if entry.script or entry.command:
            shared["plugins"][name] = {"script": entry.script, "command": entry.command}
        elif entry.builtin == "hook_script" and isinstance(entry.settings.get("command"), list):
            shared["plugins"][name] = {"command": list(map(str, entry.settings["command"]))}


def _secret_files(config: Config) -> list[str]:
    """With these, an agent could answer an approval, or send a notification in our name."""
    tokens = [approver.token_file for approver in config.approvers.values()]
    notifiers = [entry for entry in config.plugins.values() if entry.builtin == "notify"]
    urls = [entry.settings.get("urls_file") for entry in notifiers]
    return [name for name in [*tokens, *urls] if isinstance(name, str)]
