"""Opens an agent's settings, in whichever form that agent keeps them."""

import os
from pathlib import Path

from hookgate_hosts import agents
from hookgate_hosts.agents.base import Agent, Form
from hookgate_hosts.install.codex_config import CodexSettings
from hookgate_hosts.install.json_settings import GroupSettings, HandlerSettings
from hookgate_hosts.install.mcp_config import ProxiedSettings
from hookgate_hosts.install.plugin_file import ListedPluginSettings, PluginSettings
from hookgate_hosts.install.settings_file import Settings, SettingsError
from hookgate_hosts.install.toml_settings import TomlSettings

_CLASSES: dict[Form, type[Settings]] = {
    Form.GROUPS: GroupSettings,
    Form.CODEX: CodexSettings,
    Form.HANDLERS: HandlerSettings,
    Form.PROXIED: ProxiedSettings,
    Form.TOML: TomlSettings,
    Form.PLUGIN: PluginSettings,
    Form.LISTED_PLUGIN: ListedPluginSettings,
}


def open_settings(name: str, path: str | None = None, managed: bool = False) -> Settings:
    """`path` takes the place of the agent's usual file."""
    agent = agents.with_hook_command()[name]
    layout = agent.layout
    if not managed:
        return _CLASSES[layout.form](agent, Path(path or user_path(agent)).absolute(), False)
    if not layout.managed:
        raise SettingsError(
            f"{agent.title} has no settings file in which an administrator can require a hook"
        )
    form = layout.managed.form or layout.form
    return _CLASSES[form](agent, Path(path or layout.managed.path).absolute(), True)


def is_present(agent: Agent) -> bool:
    """Whether this user has the agent, going by its folders. No agent is ever run to find out."""
    signs = [os.path.expandvars(os.path.expanduser(sign)) for sign in agent.layout.signs]
    return any(map(os.path.isdir, signs or [str(user_path(agent).parent)]))


def user_path(agent: Agent) -> Path:
    return Path(agent.layout.user_folder(), agent.layout.file)
