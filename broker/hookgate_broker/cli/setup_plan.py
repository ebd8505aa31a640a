"""What `hookgate setup` finds among the coding agents, and what it would change for each."""

from dataclasses import dataclass, field

from hookgate_hosts import agents
from hookgate_hosts.hook.options import NO_STANDBY
from hookgate_hosts.install import hook_line
from hookgate_hosts.install.forms import is_present, open_settings
from hookgate_hosts.install.settings_file import Settings, SettingsError


@dataclass
class Plan:
    """The agents on this machine. `found` are their settings, changed but not yet saved."""

    found: list[Settings] = field(default_factory=list)
    errors: dict[str, str] = field(default_factory=dict)  # By the agent's title.

    @property
    def changes(self) -> list[Settings]:
        return [settings for settings in self.found if settings.is_changed]


def make(config: str, address: str) -> Plan:
    plan = Plan()
    for name, agent in agents.with_hook_command().items():
        if not is_present(agent):
            continue
        try:
            settings = open_settings(name)
            hook_line.install(settings, _options(settings, config, address))
        except SettingsError as error:
            plan.errors[agent.title] = str(error)
        else:
            plan.found.append(settings)
    return plan


def installed_configs() -> list[str]:
    """The configs that the installed hooks name."""
    configs = []
    for name in agents.with_hook_command():
        try:
            options = hook_line.installed_options(open_settings(name))
        except SettingsError:
            continue  # It is reported when the file is to be changed.
        if "config" in options:
            configs.append(options["config"])
    return configs


def _options(settings: Settings, config: str, address: str) -> dict[str, str]:
    """A hook that is there keeps its times and credentials, and a broker of its own."""
    options = hook_line.usual_options(address) | hook_line.installed_options(settings)
    if options["standby"] != NO_STANDBY:  # The settings may have been copied from another home.
        options["standby"] = hook_line.standby_folder()
    has_own_broker = "config" not in options and options["address"] != address
    if has_own_broker:
        return options
    return options | {"address": address, "config": config}
