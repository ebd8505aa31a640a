"""Likely mistakes in a plugin, kept for its operator."""

import logging

from hookgate_broker.safe_text import printable

_log = logging.getLogger("hookgate")

MAX_WARNINGS = 20
_MAX_LENGTH = 1000


class PluginWarnings:
    """The warnings that came up while one process was connected. Each is logged once."""

    def __init__(self, plugin_id: str) -> None:
        self.texts: list[str] = []
        self._plugin_id = plugin_id

    def add(self, text: str) -> None:
        text = text[:_MAX_LENGTH]
        if text and len(self.texts) < MAX_WARNINGS and text not in self.texts:
            self.texts.append(text)
            _log.warning("plugin %r: %s", self._plugin_id, printable(text))
